"""Choosing the boldest rule that keeps the promise on new items: conformal risk control.

A rule passes if it would keep the promise on the pilot plus one more item, the worst that there is
for that rule. It then passes on the pilot plus the real next item too, and as that item is like any
of the pilot's, its expected loss is within the promise.
"""

from dataclasses import dataclass

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.stopping.replay import Profile, replay

_ORDERS = 4000


@dataclass(frozen=True)
class RiskControl:
    """`changed` is items x rules, and `worst` has a value for each rule. The last is safe."""

    changed: Floats
    worst: Floats
    weights: Floats
    max_changed: float

    def rule(self) -> int:
        total, weight = self._totals(falling(self.changed))
        return int(np.argmax(total <= self.max_changed * weight))

    def rules_without_each(self) -> Ints:
        """For each item, the rule that all the other items give."""
        losses = falling(self.changed)
        total, weight = self._totals(losses)
        own = self.weights[:, None]
        return np.argmax(total - own * losses <= self.max_changed * (weight - own), axis=1)

    def _totals(self, losses: Floats) -> tuple[Floats, float]:
        heaviest = self.weights.max()
        worst = np.maximum(self.worst, losses.max(axis=0))
        return self.weights @ losses + heaviest * worst, self.weights.sum() + heaviest


def falling(changed: Floats) -> Floats:
    """The proof needs losses that never rise towards safer rules, so each is raised to fit."""
    return np.maximum.accumulate(changed[:, ::-1], axis=1)[:, ::-1]


def worst_changed(levels: Ints, recorded: int) -> Floats:
    """The most that each rule changes any item with `recorded` votes, sought among near-ties."""
    budget = len(levels) - 1
    near_ties = _near_ties(recorded, budget)
    worst = falling(replay(near_ties, levels, _ORDERS).changed).max(axis=0)
    # Short of the last rule, no change in so many orders does not show that there is none.
    worst[:-1] += 1 / _ORDERS
    return worst


def _near_ties(recorded: int, budget: int) -> list[Profile]:
    """Few or many answers that are level, or one vote from it, among few or many blanks."""
    most = max(2, min(recorded, 2 * budget))
    profiles = [Profile((1,), recorded - 1)]
    for answers in np.unique(np.geomspace(2, most, 12).round().astype(int)).tolist():
        for share in (1.0, 0.6, 0.3, 0.15):
            for lead in (0, 1):
                each = int(share * (recorded - lead)) // answers
                if each:
                    counts = (each + lead, *[each] * (answers - 1))
                    left = recorded - sum(counts)
                    profiles.append(Profile(counts, left))
                    if 0 < left <= each:
                        profiles.append(Profile((*counts, left), 0))
    return profiles
