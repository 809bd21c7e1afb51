"""Reading sizes off a curve: the best, enough, the one for a target, and what each step costs."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from votecast.analysis.intervals import difference_interval
from votecast.analysis.plurality import item_curves
from votecast.base.arrays import Floats, Ints
from votecast.votes.tally import Tally

# Accuracies this close are equal.
ROUNDING = 1e-12
_SMALLEST_PRICED_GAIN = 0.0005


@dataclass(frozen=True)
class Change:
    """A paired difference in accuracy from one size to another, with its 95% interval."""

    from_size: int
    to_size: int
    change: float
    low: float
    high: float


@dataclass(frozen=True)
class Target:
    accuracy: float
    outlook: str  # "reached", "forecast", "uncertain" (only the interval gets there) or "unlikely"
    size: int | None
    sure_size: int | None  # the first size whose whole interval reaches the target


@dataclass(frozen=True)
class CostStep:
    size: int
    kind: str
    cost: float  # for an item
    cost_per_point: float | None  # for an item, since the step before; None where nothing is gained


def first_size_reaching(curve: pl.DataFrame, column: str, level: float) -> int | None:
    reaching = curve.filter(pl.col(column) >= level - ROUNDING)
    return int(reaching["size"][0]) if len(reaching) else None


def size_within(curve: pl.DataFrame, column: str, tolerance: float) -> int:
    """The smallest size within `tolerance` of the highest value."""
    values = curve[column].to_numpy()
    return int(curve["size"][int(np.argmax(values >= values.max() - tolerance - ROUNDING))])


def changes(
    tally: Tally, weights: Floats | None, steps: list[tuple[int, int]], *, draw: str, ties: str
) -> list[Change]:
    scores = item_curves(tally, np.ravel(steps), draw=draw, ties=ties)
    estimates = np.array(difference_interval(scores[:, 1::2] - scores[:, ::2], weights)).T
    return [Change(*step, *row) for step, row in zip(steps, estimates.tolist(), strict=True)]


def target_of(curve: pl.DataFrame, accuracy: float) -> Target:
    """`curve` runs as far as it is worth looking, forecasts included."""
    size = first_size_reaching(curve, "accuracy", accuracy)
    if size is not None:
        kind = curve.row(by_predicate=pl.col("size") == size, named=True)["kind"]
        outlook = "forecast" if kind == "forecast" else "reached"
    else:
        outlook = "uncertain" if first_size_reaching(curve, "high", accuracy) else "unlikely"
    return Target(accuracy, outlook, size, first_size_reaching(curve, "low", accuracy))


def cost_steps(curve: pl.DataFrame, sizes: list[int], cost: float) -> list[CostStep]:
    """The price of each further point of accuracy, from each of these sizes to the next."""
    points = curve.filter(pl.col("size").is_in(sizes)).select("size", "accuracy", "kind").rows()
    steps = [CostStep(points[0][0], points[0][2], points[0][0] * cost, None)]
    for (smaller, before, _), (size, accuracy, kind) in pairwise(points):
        gain = accuracy - before
        price = (size - smaller) * cost / (100 * gain) if gain >= _SMALLEST_PRICED_GAIN else None
        steps.append(CostStep(size, kind, size * cost, price))
    return steps


def ladder(sizes: Ints, keep: list[int], *, most: int = 12) -> list[int]:
    """A few of the sizes for a table: 1, 3, 5, powers of two, the last, and those to keep."""
    listed = sizes.tolist()
    if len(listed) <= most:
        return listed
    powers = [2**power for power in range(3, listed[-1].bit_length())]
    rungs = [1, 3, 5, *powers[:: len(powers) // 7 + 1]]
    nearest = sizes[np.searchsorted(sizes, rungs).clip(max=len(sizes) - 1)].tolist()
    return sorted({*nearest, listed[-1], *(size for size in keep if size in listed)})
