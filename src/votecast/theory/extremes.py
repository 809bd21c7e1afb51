"""The 16 extreme cases of Figure 2: a shape for the items' accuracies, and one for the voters'."""

import numpy as np

from votecast.base.arrays import Bools, Ints
from votecast.base.errors import VotecastError, check_choice
from votecast.theory.matrix import MonteCarloMatrix

SHAPES = ("a", "b", "c", "d")

_SIDE = 100  # items, and voters
_HEAVY = 4  # the least weight with which shape (d) can have a mean of 0.51


def extreme_matrix(items: str, voters: str) -> MonteCarloMatrix:
    """A matrix of about 100 by 100 whose p(x) have the shape `items` and whose r_j have `voters`.

    The shapes are Figure 2's: "a", all just above 1/2; "b", all just below; "c", half just above
    and half just below; "d", one at 1 and the rest just below. "a" with "b" raises an error, since
    both have the mean r. "a" with "d" exists only if the perfect item or voter weighs more than
    the others, and here it weighs four times as much.

    >>> extreme_matrix(items="b", voters="d").place().nearest
    'F'

    References
    ----------
    Esposito and Saitta (2004), section 3.1.
    """
    check_choice("items", items, SHAPES)
    check_choice("voters", voters, SHAPES)
    pair = {items, voters}
    if pair == {"a", "b"}:
        raise VotecastError(
            "No matrix has shape 'a' with shape 'b'. By equation (4) the accuracies of the items "
            "and of the voters have the same mean, which cannot be both above and below 1/2."
        )
    lean = 1 if "a" in pair else 0 if pair == {"c"} else -1
    correct = _with_sums(_right_counts(items, lean), _right_counts(voters, lean))
    # The perfect rows or columns are equal, so the first stands for them all.
    d, q = (np.ones(_SIDE, np.int64) for _ in range(2))
    for shape, weights in ((items, d), (voters, q)):
        if shape == "d" and lean > 0:
            weights[0], weights[1:_HEAVY] = _HEAVY, 0
    return MonteCarloMatrix(correct[d > 0][:, q > 0], item_weights=d[d > 0], voter_weights=q[q > 0])


def _right_counts(shape: str, lean: int) -> Ints:
    """Falling counts of right votes, whose mean is `lean` above half."""
    half = _SIDE // 2
    if shape == "c":
        return half + lean + np.repeat([1, -1], half) * (1 + abs(lean))
    perfect = 0 if shape != "d" else _HEAVY if lean > 0 else 1
    each, spare = divmod(_SIDE * (half + lean - perfect), _SIDE - perfect)
    return np.repeat([_SIDE, each + 1, each], [perfect, spare, _SIDE - perfect - spare])


def _with_sums(rows: Ints, columns: Ints) -> Bools:
    """Each row takes its ones from the columns that still need the most."""
    correct = np.zeros((len(rows), len(columns)), np.bool_)
    for row, count in zip(correct, rows, strict=True):
        row[np.argsort(correct.sum(axis=0) - columns, kind="stable")[:count]] = True
    return correct
