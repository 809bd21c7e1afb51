"""Select or combine: keep the best few voters, or the vote of all?"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from votecast.analysis.intervals import difference_interval, mean_interval
from votecast.analysis.plurality import item_limits
from votecast.analysis.voters.held_out import HeldOut, across_splits, hold_out
from votecast.analysis.voters.in_sample import InSample, apply_rough_rule
from votecast.analysis.voters.panel import Panel
from votecast.base.arrays import Floats, Ints
from votecast.base.estimate import Estimate
from votecast.base.text import percent, points, quoted

Advice = Literal["select", "combine", "either"]

_LEAST_OWN_ITEMS = 5


@dataclass(frozen=True)
class Contender:
    """A way of selecting, scored on items that had no part in the choice."""

    voters: tuple[str, ...]  # whom it picks when given all items, best first
    accuracy: Estimate
    gain: Estimate  # over the vote of all, on the same items
    items: int
    stand_ins: bool  # these voters miss some items, where the next best take their place

    def to_dict(self) -> dict[str, Any]:
        return {
            "voters": list(self.voters),
            **self.accuracy.to_dict("accuracy"),
            "gain": self.gain.value,
            "gain_low": self.gain.low,
            "gain_high": self.gain.high,
            "items": self.items,
            "stand_ins": self.stand_ins,
        }

    def describe(self) -> str:
        names = ", ".join(quoted(name, 24) for name in self.voters)
        best = "best voter" if len(self.voters) == 1 else f"best {len(self.voters)} voters"
        if self.stand_ins:
            return f"each item's {best} ({names} where they voted)"
        return f"the {best} ({names})"


@dataclass(frozen=True)
class Selection:
    vote: Estimate  # the accuracy of the vote of all
    single: Contender
    committee: Contender | None  # None where items have three voters or fewer
    own_items: Contender | None  # a best voter who missed some items, on the rest
    in_sample: InSample
    items: int
    splits: int

    @property
    def contender(self) -> Contender:
        """The one that the advice rests on: the best of those with the most favourable verdict."""
        both = [self.single] if self.committee is None else [self.single, self.committee]
        best = max(both, key=lambda each: (each.gain.low > 0, each.gain.high >= 0, each.gain.value))
        if self.own_items is not None and self.own_items.gain.low > 0 >= best.gain.low:
            return self.own_items
        return best

    @property
    def gain(self) -> Estimate:
        """Of selecting over voting: negative where the vote is ahead."""
        return self.contender.gain

    @property
    def advice(self) -> Advice:
        return "select" if self.gain.low > 0 else "combine" if self.gain.high < 0 else "either"

    def to_dict(self) -> dict[str, Any]:
        named = {"single": self.single, "committee": self.committee, "own_items": self.own_items}
        return {
            "advice": self.advice,
            **self.gain.to_dict("gain"),
            "contender": next(name for name, each in named.items() if each is self.contender),
            "vote": self.vote.to_dict("accuracy"),
            **{name: each and each.to_dict() for name, each in named.items()},
            "in_sample": self.in_sample.to_dict(),
            "items": self.items,
            "splits": self.splits,
        }

    def sentences(self) -> list[str]:
        """The advice, the evidence for it, and what the paper's rule says."""
        first = self.contender
        few = "few voters" if first is self.committee else "voter"
        own = first is self.own_items
        where = ", on the items that it saw" if own else ""
        advice = {
            "select": f"Select: keeping only the best {few} beats the vote of all{where}.",
            "combine": "Combine: the vote of all beats keeping only the best voters.",
            "either": f"Either: these items show no clear gap between the vote and the best {few}.",
        }[self.advice]
        evidence = (
            f"On {'their own ' if own else ''}items that had no part in the choice, "
            f"{first.describe()} scored {percent(first.accuracy.value)} against the vote's "
            f"{percent(max(first.accuracy.value - first.gain.value, 0))}: "
            f"{points(first.gain.value)} points (95% interval {points(first.gain.low)} to "
            f"{points(first.gain.high)})"
        )
        for other in (self.single, self.committee):
            if other is not None and other is not first and not own:
                evidence += f"; {other.describe()} scored {percent(other.accuracy.value)}"
        return [advice, f"{evidence}.", self.in_sample.sentence()]


def select_or_combine(panel: Panel, names: pl.Series, ties: str) -> Selection:
    vote = item_limits(panel.tally, ties)
    held = hold_out(panel, ties)

    def contender(scores: Floats, voters: Ints) -> Contender:
        gains = difference_interval(scores - vote[:, None], panel.weights)
        return Contender(
            voters=tuple(names.gather(voters)),
            accuracy=across_splits(*mean_interval(scores, panel.weights), least=0),
            gain=across_splits(*gains, least=-1),
            items=len(scores),
            stand_ins=bool(np.any(panel.seats.voter_sums[voters, 1] < len(panel.seats.items))),
        )

    single = contender(held.single, held.best[:1])
    return Selection(
        vote=Estimate.of(mean_interval(vote, panel.weights)),
        single=single,
        committee=None if held.committee is None else contender(held.committee, held.best),
        own_items=_on_own_items(panel, held, vote, single.voters) if single.stand_ins else None,
        in_sample=apply_rough_rule(panel, float(panel.mean(vote)), names),
        items=len(panel.items),
        splits=held.single.shape[1],
    )


def _on_own_items(
    panel: Panel, held: HeldOut, vote: Floats, voters: tuple[str, ...]
) -> Contender | None:
    """Stand-ins would hide an expert who answered only a few of the items."""
    counts = held.by_the_best.sum(axis=0)
    if counts.min() < _LEAST_OWN_ITEMS:
        return None
    accuracies, gains = [], []
    for scores, own in zip(held.single.T, held.by_the_best.T, strict=True):
        weights = None if panel.weights is None else panel.weights[own]
        accuracies.append(mean_interval(scores[own], weights))
        gains.append(difference_interval(scores[own] - vote[own], weights))
    return Contender(
        voters=voters,
        accuracy=across_splits(*np.transpose(accuracies), least=0),
        gain=across_splits(*np.transpose(gains), least=-1),
        items=round(counts.mean()),
        stand_ins=False,
    )
