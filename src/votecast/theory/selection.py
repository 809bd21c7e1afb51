"""Figure 6: the expected error of the vote of T drawn voters, and of the best one of them."""

import numpy as np

from votecast.base.arrays import Bools, Floats, Ints
from votecast.theory.matrix import MonteCarloMatrix
from votecast.theory.shared_draws import distinct_rows

_HALVINGS = 10


def strategy_errors(matrix: MonteCarloMatrix, sizes: Ints) -> Floats:
    """Three rows: combination, selection on the same items, and selection on other items.

    The last is a mean over seeded halvings of the items, and NaN if there is only one item.
    """
    everything = matrix.item_weights > 0
    kinds = distinct_rows(matrix.correct)[1]
    items = np.lexsort((matrix.item_weights, kinds))  # so that the rows' own order does not matter
    items = items[everything[items]]
    rng, held_out = np.random.default_rng(0), []
    for _ in range(_HALVINGS if len(items) > 1 else 0):
        half = np.zeros_like(everything)
        half[rng.permutation(items)[::2]] = True
        held_out.append(selection_error(matrix, half, ~half, sizes))
        held_out.append(selection_error(matrix, ~half, half, sizes))
    return np.array(
        [
            matrix.error(sizes),
            selection_error(matrix, everything, everything, sizes),
            np.mean(held_out, axis=0) if held_out else np.full(len(sizes), np.nan),
        ]
    )


def selection_error(
    matrix: MonteCarloMatrix, choose_on: Bools, score_on: Bools, sizes: Ints
) -> Floats:
    """The expected error on some items of the drawn voter that is best on others."""
    drawn = matrix.voter_weights > 0
    seen, unseen = (
        np.average(matrix.correct[items][:, drawn], axis=0, weights=matrix.item_weights[items])
        for items in (choose_on, score_on)
    )
    ranks, q = np.unique(seen.round(12), return_inverse=True)[1], matrix.voter_weights[drawn]
    masses = np.bincount(ranks, q)
    none_better = np.cumsum(masses).clip(max=1) ** sizes[:, None]  # F(v)^T
    return 1 - np.diff(none_better, prepend=0) @ (np.bincount(ranks, q * unseen) / masses)
