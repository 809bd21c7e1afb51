"""Reading sizes off a curve: the best, enough, the one for a target, and what each step costs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from votecast.analysis.intervals import difference_interval
from votecast.analysis.plurality import item_curves
from votecast.base.arrays import Floats, Ints
from votecast.votes.tally import Tally

# Accuracies this close are equal.
ROUNDING = 1e-12
_SMALLEST_PRICED_GAIN = 0.0005
# How far beyond the recorded votes a target is looked for.
TARGET_HORIZON = 1024
# It takes this many votes for a majority to overrule one.
LEAST_TELLING_SIZE = 3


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
    cost_per_point: float | None  # for an item, since the last step that gained; None without gain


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


def is_rising(curve: pl.DataFrame, size: int, tolerance: float) -> bool:
    """Whether the doubling up to `size` gained more than the tolerance, and had not levelled off.

    On a curve that closes in as 1 / size, the last quarter brings a third of the last half's gain.
    """
    rows = curve.filter(pl.col("size") <= size)
    sizes, accuracy = rows["size"].to_numpy(), rows["accuracy"].to_numpy()

    def gain_since(earlier: int) -> float:
        return float(accuracy[-2:].max() - accuracy[sizes <= max(earlier, 1)].max() - ROUNDING)

    quarter = min(3 * size // 4, size - 2)
    return gain_since((size + 1) // 2) > tolerance and gain_since(quarter) > tolerance / 3


def target_of(curve: pl.DataFrame, accuracy: float, highest_limit: float) -> Target:
    """`curve` runs as far as it is worth looking, forecasts included."""
    size = first_size_reaching(curve, "accuracy", accuracy)
    if size is not None:
        kind = curve.row(by_predicate=pl.col("size") == size, named=True)["kind"]
        outlook = "forecast" if kind == "forecast" else "reached"
    else:
        possible = highest_limit >= accuracy or first_size_reaching(curve, "high", accuracy)
        outlook = "uncertain" if possible else "unlikely"
    return Target(accuracy, outlook, size, first_size_reaching(curve, "low", accuracy))


def cost_steps(curve: pl.DataFrame, sizes: list[int], cost: float) -> list[CostStep]:
    """The price of each further point of accuracy. Winning back a dip is no gain."""
    points = curve.filter(pl.col("size").is_in(sizes)).select("size", "accuracy", "kind").rows()
    smaller, before, _ = points[0]
    steps = []
    for size, accuracy, kind in points:
        price = None
        if accuracy - before >= _SMALLEST_PRICED_GAIN:
            price = (size - smaller) * cost / (100 * (accuracy - before))
            smaller, before = size, accuracy
        steps.append(CostStep(size, kind, size * cost, price))
    return steps


def ladder(sizes: Ints, keep: list[int], *, most: int = 12) -> list[int]:
    """A few of the sizes for a table: 1, 3, 5, powers of two, the last, and those to keep."""
    listed = sizes.tolist()
    if len(listed) <= most:
        return listed
    powers = [2**power for power in range(3, listed[-1].bit_length())]
    rungs = [1, 3, 5, *powers[:: len(powers) // 9 + 1]]
    nearest = sizes[np.searchsorted(sizes, rungs).clip(max=len(sizes) - 1)].tolist()
    return sorted({*nearest, listed[-1], *(size for size in keep if size in listed)})
