"""How far the curve would move if a new crowd of the same kind answered the same items."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from votecast.analysis.plurality import item_curves, item_limits
from votecast.analysis.voters.estimate import student_quantile
from votecast.analysis.voters.panel import Panel
from votecast.analysis.voters.redraw import redraw_voters
from votecast.base.arrays import Floats, Ints
from votecast.base.text import counted, percent
from votecast.votes.tally import Tally

LEAST_VOTERS = 5
_HANDFUL = (1, 3, 5, 9, 15, 25)
_CROWDS = (30, 100)
_CROWD_EFFORT = 2_000_000  # crowds times voters
_ITEM_EFFORT = 4_000_000  # crowds times the cost of the items, in votes
_LEAST_ITEMS = 30


@dataclass(frozen=True)
class SpreadRow:
    size: int
    accuracy: float
    low: float  # a new crowd's accuracy lies from low to high at least 95% of the time
    high: float
    standard_error: float  # of one crowd's accuracy, on these items


@dataclass(frozen=True)
class Spread:
    rows: tuple[SpreadRow, ...]
    crowds: int  # how many bootstrap samples of the voters were drawn
    items: int  # and on how many items they were scored

    def to_dict(self) -> dict[str, Any]:
        return {"rows": list(map(asdict, self.rows)), "crowds": self.crowds, "items": self.items}

    def sentences(self) -> list[str]:
        last = self.rows[-1]
        return [
            f"New voters of the same kind would score from {percent(last.low)} to "
            f"{percent(last.high)} on these items with {counted(last.size, 'vote')}, "
            f"where these score {percent(last.accuracy)}."
        ]


def effective_voters(panel: Panel) -> float:
    """How many equally busy voters would spread the work as evenly as these do."""
    work = panel.seats.voter_sums[:, 2]
    if panel.voter_weights is not None:
        work = work * (panel.voter_weights / panel.voter_weights.max())
    work = work[panel.voter_order]
    return float(work.sum() ** 2 / np.sum(work**2)) if work.any() else 0.0


def measure_spread(panel: Panel, sizes: Ints, *, draw: str, ties: str) -> Spread:
    """A bootstrap over voters. It works on arcsin sqrt(accuracy), where errors vary least."""
    most = int(panel.tally.sizes.max())
    shown = _handful(sizes, most, draw)
    crowds = int(np.clip(_CROWD_EFFORT // panel.seats.voter_count, *_CROWDS))
    count = _affordable_items(panel, shown, crowds, draw)
    redrawn = redraw_voters(panel, count, crowds)

    # An item counts as often as its voters were drawn, so one left without voters drops out.
    drawn = _mass(redrawn).reshape(count, crowds)
    weights = panel.seats.item_weights[panel.items[:count]] / _mass(panel.tally)[:count]
    weights = drawn * weights[:, None]
    values = np.zeros((count * crowds, len(shown)))
    answered = np.flatnonzero(drawn)
    values[answered] = _curves(redrawn.take(answered), shown, most, draw, ties)
    kept = weights.any(axis=0)
    values, weights = values.reshape(count, crowds, -1)[:, kept], weights[:, kept]

    voters = effective_voters(panel)
    variance = _angle_variance(values, weights / weights.sum(axis=0), count / len(panel.items))
    error = np.sqrt(variance * voters / (voters - 1))
    # The recorded crowd and the new one each have this error: hence the root of 2.
    reach = student_quantile(1 / (1 / (voters - 1) + 1 / (crowds - 1))) * np.sqrt(2) * error
    accuracy = np.clip(panel.mean(_curves(panel.tally, shown, most, draw, ties)), 0, 1)
    angle = np.arcsin(np.sqrt(accuracy))
    low = np.minimum(np.sin(np.maximum(angle - reach, 0)) ** 2, accuracy)
    high = np.maximum(np.sin(np.minimum(angle + reach, np.pi / 2)) ** 2, accuracy)
    columns = (shown, accuracy, low, high, error * np.sin(2 * angle))
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return Spread(tuple(SpreadRow(*row) for row in rows), crowds, count)


def _handful(sizes: Ints, most: int, draw: str) -> Ints:
    """A few small sizes of the curve, and that of all votes. There are no forecasts here."""
    sizes = np.unique(np.asarray(sizes, dtype=np.int64))
    small = sizes[sizes <= (min(_HANDFUL[-1], most) if draw == "fresh" else _HANDFUL[-1])]
    if len(small) > len(_HANDFUL):
        small = small[np.minimum(np.searchsorted(small, _HANDFUL), len(small) - 1)]
    if draw == "fresh":
        return np.union1d(small, [most])
    return np.unique(small) if len(small) else np.array(_HANDFUL[-1:])


def _affordable_items(panel: Panel, sizes: Ints, crowds: int, draw: str) -> int:
    answers = np.diff(panel.tally.starts)
    costs = panel.tally.sizes / 20 + 10 * answers**2
    count = int(np.searchsorted(np.cumsum(costs), _ITEM_EFFORT / crowds))
    return min(max(count, _LEAST_ITEMS), len(panel.items))


def _mass(tally: Tally) -> Floats:
    """The weight of each item's votes."""
    if tally.weights is None or tally.blank_weights is None:
        return tally.sizes.astype(np.float64)
    return tally.sum_by_item(tally.weights) + tally.blank_weights


def _curves(tally: Tally, sizes: Ints, most: int, draw: str, ties: str) -> Floats:
    if draw == "pool":
        return item_curves(tally, sizes, draw=draw, ties=ties)
    limits = item_limits(tally, ties)[:, None]
    if len(sizes) == 1:
        return limits
    return np.hstack([item_curves(tally, sizes[:-1], draw=draw, ties=ties), limits])


def _angle_variance(values: Floats, weights: Floats, fraction: float) -> Floats:
    """Over crowds, for each size. `values` is items x crowds x sizes, for a `fraction` of items."""
    curves = np.clip(np.einsum("kbs,kb->bs", values, weights), 0, 1)
    variance = np.arcsin(np.sqrt(curves)).var(axis=0, ddof=1)
    if fraction == 1:
        return variance
    # Each item's own noise would average out over more items; what they share would not. The
    # shared part is a difference of estimates, so one standard error is added to it.
    own = ((values - curves) * weights[:, :, None]).var(axis=1).sum(axis=0)
    own = np.minimum(own / np.maximum(curves.var(axis=0), 1e-300), 1)
    return variance * np.minimum(1 - own * (1 - fraction) + np.sqrt(2 / len(curves)), 1)
