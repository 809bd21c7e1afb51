"""Reading sizes off a curve: the best, enough, the one for a target, and what each step costs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.estimate import Estimate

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

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.change, self.low, self.high)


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


def size_within(sizes: Ints, curve: Floats, tolerance: float) -> int:
    """The smallest size within `tolerance` of the highest value."""
    return int(sizes[np.argmax(curve >= curve.max() - tolerance - ROUNDING)])


def is_rising(sizes: Ints, curves: Floats, tolerance: float) -> Bools:
    """Whether the last doubling gained more than the tolerance, and had not levelled off.

    On a curve that closes in as 1 / size, the last quarter brings a third of the last half's gain.
    """
    size, last = int(sizes[-1]), curves[..., -2:].max(axis=-1)

    def gain_since(earlier: int) -> Floats:
        return last - curves[..., sizes <= max(earlier, sizes[0])].max(axis=-1) - ROUNDING

    quarter = min(3 * size // 4, size - 2)
    return (gain_since((size + 1) // 2) > tolerance) & (gain_since(quarter) > tolerance / 3)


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
