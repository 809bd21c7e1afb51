"""A jury: independent voters, each with its own accuracy, and each asked once.

The paper draws voters with replacement instead, which makes them all equal to their mean.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from votecast.base.arrays import Bools, Floats
from votecast.base.errors import VotecastError
from votecast.theory.checks import as_share_list, check_ties
from votecast.theory.distribution import Distribution
from votecast.theory.independent import check_events, independent_accuracy
from votecast.theory.weights import Weights

_MAX_LISTED = 20


def jury_distribution(accuracies: ArrayLike) -> Distribution:
    """The share of the voters who are right; `probabilities[k]` is the chance that k are.

    >>> jury_distribution([0.5, 0.5]).probabilities.tolist()
    [0.25, 0.5, 0.25]
    """
    p = as_share_list("accuracies", accuracies, "voter")
    check_events(len(p), "voters")
    once_each = Weights(np.ones(len(p), np.int64), len(p))
    return independent_accuracy(p, 1, "split", once_each, np.random.default_rng(0))


def jury_accuracy(accuracies: ArrayLike, *, ties: str = "split", log: bool = False) -> float:
    """The chance that the majority is right. `ties` and `log` are as in `majority_accuracy`.

    >>> round(jury_accuracy([0.9, 0.6, 0.6]), 3)
    0.792
    """
    return _verdicts(accuracies, ties, log)[0]


def jury_error(accuracies: ArrayLike, *, ties: str = "split", log: bool = False) -> float:
    """One minus `jury_accuracy`, computed directly so that a tiny error keeps its digits."""
    return _verdicts(accuracies, ties, log)[1]


def _verdicts(accuracies: ArrayLike, ties: str, log: bool) -> tuple[float, float]:
    check_ties(ties)
    law = jury_distribution(accuracies)
    size = len(law.values) - 1
    # A split tie is the average of counting it as wrong and counting it as right.
    bars = {size // 2 + 1, (size + 1) // 2} if ties == "split" else {size // 2 + 1}
    right = [law.at_least(bar / size, log=log) for bar in bars]
    wrong = [law.at_most((bar - 1) / size, log=log) for bar in bars]
    if not log:
        return sum(right) / len(bars), sum(wrong) / len(bars)
    accuracy, error = (
        float(np.logaddexp.reduce(logs)) - math.log(len(bars)) for logs in (right, wrong)
    )
    if accuracy < error:
        return accuracy, math.log1p(-math.exp(accuracy))
    return math.log1p(-math.exp(error)), error


def jury_outcomes(accuracies: ArrayLike) -> tuple[Bools, Floats]:
    """Every way for the voters to be right or wrong, fewest mistakes first, and its chance.

    >>> right, chances = jury_outcomes([0.75, 0.5])
    >>> right.tolist(), chances.tolist()
    ([[True, True], [False, True], [True, False], [False, False]], [0.375, 0.125, 0.375, 0.125])
    """
    p = as_share_list("accuracies", accuracies, "voter")
    if len(p) > _MAX_LISTED:
        raise VotecastError(
            f"Outcomes are listed for at most {_MAX_LISTED} voters, not {len(p):,}. "
            "jury_distribution gives the chance of each number of right votes."
        )
    codes = np.arange(1 << len(p), dtype=np.int32)
    codes = codes[np.argsort(np.bitwise_count(codes), kind="stable")]
    right = np.column_stack([(codes >> voter) & 1 == 0 for voter in range(len(p))])
    return right, np.where(right, p, 1 - p).prod(axis=1)
