"""Choosing a weighting: the one whose gain over the plain vote, less two standard errors, is most.

Without that guard, weights that fitted noise lost up to two points on real votes.
"""

from dataclasses import dataclass

import numpy as np

from votecast.analysis.combine.contest import FOLDS, folds, units
from votecast.analysis.combine.orders import sampled_gains
from votecast.analysis.combine.rows import Rows
from votecast.analysis.combine.weighting import Weighting
from votecast.base.arrays import Floats, Ints
from votecast.base.sorting import sums_by
from votecast.votes.record import Record

# Slopes for a signal with a standard deviation of 1 within items. The least only breaks ties.
_STRENGTHS = np.outer([0.0001, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1, 1.5, 2, 3, 4, 8], [1, -1]).ravel()
_LARGEST_JUDGED_SIZE = 32
_MOST_ITEMS = 20_000
_ORDERS_IN_ALL, _MOST_ORDERS = 30_000, 512


def judged_sizes(rows: Rows) -> Ints:
    """The sizes over which a method's gain is averaged."""
    return np.arange(2, np.clip(rows.sizes.max(), 2, _LARGEST_JUDGED_SIZE) + 1)


def learn_weighting(record: Record, ties: str = "split") -> Weighting:
    """The weighting that all the truths teach."""
    return learn(Rows.scored(record, "weighted"), ties).weighting


@dataclass(frozen=True)
class Learned:
    weighting: Weighting  # for new items
    held_out_slopes: Floats  # for each item, what the other folds teach


def learn(rows: Rows, ties: str) -> Learned:
    sample = rows.sample(_MOST_ITEMS)
    signal, spread = _signal_and_spread(sample)
    if not spread:
        return Learned(Weighting(signal, 0.0), np.zeros(len(rows.items)))
    slopes = _STRENGTHS / spread
    gains = _mean_gains(sample, [Weighting(signal, slope) for slope in slopes], ties)

    def chosen(among: Ints) -> float:
        bounds = _guarded(*units(rows.record, sample.items[among], gains[among]))
        return float(slopes[bounds.argmax()]) if bounds.max() > 0 else 0.0

    fold_of = folds(rows.record, rows.items)
    sampled = fold_of[np.searchsorted(rows.items, sample.items)]
    by_fold = np.array([chosen(np.flatnonzero(sampled != fold)) for fold in range(FOLDS)])
    return Learned(Weighting(signal, chosen(np.arange(len(gains)))), by_fold[fold_of])


def _signal_and_spread(rows: Rows) -> tuple[str, float]:
    """Scores, unless they never differ within an item; and the pooled standard deviation there."""
    spread = _spread(rows, "score")
    if spread or rows.table.tokens is None:
        return "score", spread
    return "tokens", _spread(rows, "tokens")


def _spread(rows: Rows, signal: str) -> float:
    values = rows.values(signal)
    owners, values = rows.owners[~np.isnan(values)], values[~np.isnan(values)]
    # Measured from the item's first, equal values differ by exactly 0.
    values = values - values[np.searchsorted(owners, owners)]
    if not (scale := np.abs(values).max(initial=0)):
        return 0.0
    counts, values = np.bincount(owners), values / scale
    deviations = values - sums_by(owners, values)[owners] / counts[owners]
    squares = sums_by(owners, deviations**2)
    # A stand-in such as -1e9 on a few items must not flatten the weights of all the others.
    squares = np.minimum(squares, 100 * np.quantile(squares[squares > 0], 0.9, method="lower"))
    return float(scale * np.sqrt(squares.sum() / (len(values) - (counts > 0).sum())))


def _mean_gains(rows: Rows, weightings: list[Weighting], ties: str) -> Floats:
    """Items x weightings."""
    sizes, gains = judged_sizes(rows), []
    orders = min(-(-_ORDERS_IN_ALL // len(rows.items)), _MOST_ORDERS)
    for _, block in rows.blocks(len(weightings), len(weightings) * len(sizes)):
        values = block.values(weightings[0].signal)
        weights = np.array([each.known_weights(values, block.owners) for each in weightings])
        by_size = sampled_gains(block, weights, sizes, orders=orders, draw="fresh", ties=ties)
        gains.append(by_size.mean(axis=2))
    return np.concatenate(gains)


def _guarded(gains: Floats, weights: Floats | None) -> Floats:
    """The mean less two standard errors, for each weighting."""
    if len(gains) < 2:
        return np.zeros(1)
    shares = np.full(len(gains), 1 / len(gains)) if weights is None else weights / weights.sum()
    mean = shares @ gains
    variance = shares**2 @ (gains - mean) ** 2 / max(1 - shares @ shares, 1e-12)
    return mean - 2 * np.sqrt(variance)
