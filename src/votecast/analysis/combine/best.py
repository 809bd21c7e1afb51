"""Best-of-n: each item's exact chance that the answer with the highest score is right."""

import numpy as np

from votecast.analysis.combine.rows import Rows
from votecast.base.arrays import Floats, Ints
from votecast.base.sorting import order_by, run_numbers, run_openers, sums_by

_BLOCK_NUMBERS = 2_000_000


def best_chances(rows: Rows, sizes: Ints, *, draw: str, ties: str) -> Floats:
    """Items x sizes: over the ranks, the chance to be the highest drawn times what that earns."""
    earned = _earned_by_rank(rows, ties)
    chances = np.zeros((len(rows.items), len(sizes)))
    for votes in np.unique(rows.sizes[rows.sizes > 0]):
        items = np.flatnonzero(rows.sizes == votes)
        own = earned[rows.starts[items, None] + np.arange(votes)]
        step = max(1, _BLOCK_NUMBERS // votes)
        for first in range(0, len(sizes), step):
            highest = _highest_rank_chances(int(votes), sizes[first : first + step], draw)
            chances[items, first : first + step] = own @ highest.T
    return chances


def _earned_by_rank(rows: Rows, ties: str) -> Floats:
    """Each item's votes from the highest score down, then those without one, then blanks."""
    scores = np.nan_to_num(rows.values("score"), nan=-np.inf)
    ranks = np.unique(-scores, return_inverse=True)[1] + (rows.answers < 0)
    order = order_by(rows.owners, ranks, rows.right.astype(np.int8))
    right = rows.right[order].astype(np.float64)
    if ties == "wrong":  # among equal scores the wrong votes stand first
        return right
    equals = run_numbers(run_openers(rows.owners, ranks[order]))
    return (sums_by(equals, right) / np.bincount(equals))[equals]


def _highest_rank_chances(votes: int, sizes: Ints, draw: str) -> Floats:
    """Sizes x ranks. Fresh, it is C(below, size - 1) / C(votes, size), as a running product."""
    left = np.arange(votes, 0, -1)
    if draw == "pool":
        return (left / votes) ** sizes[:, None] - ((left - 1) / votes) ** sizes[:, None]
    drawn = np.minimum(sizes, votes)[:, None]
    factors = np.maximum(left + 1.0 - drawn, 0) / left
    factors[:, :1] = drawn / votes
    return np.cumprod(factors, axis=1)
