"""How far ahead a row's leader must be for the row to exit. docs/early-exit.md has the proof."""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from votecast.base.arrays import Floats, Ints

SHARE_ERROR = 1e-9  # how far rounding may have taken a leaf's shares outside [0, 1]
_LOG_MARGIN = 1e-6  # well above the rounding error of the logarithms of binomials


@lru_cache(maxsize=64)
def exit_plan(trees: int, classes: int, risk: float | None) -> tuple[Ints, Floats]:
    """The checkpoints, in trees asked, and the lead over every other class that exits at each.

    The last checkpoint is the whole forest, where only a lead too small to survive another order
    of summation falls short. With no `risk`, not even 0, no lead is trusted.
    """
    if risk is None:
        return np.array([trees]), np.array([np.nan])
    log_factorials = gammaln(np.arange(1, trees + 3))
    # A sum of T shares is off by less than T * T * eps / 2, and a lead rests on four sums.
    rounding = 8 * trees**2 * np.finfo(float).eps + 2 * trees * SHARE_ERROR

    def lead(asked: int) -> float:
        if risk == 0 or asked == trees:
            return trees - asked + rounding
        log_evidence = np.log(max(classes - 1, 1)) - np.log(risk) + _LOG_MARGIN
        likely = _convincing_lead(trees, asked, log_evidence, log_factorials)
        return min(trees - asked, max(likely, 0.0)) + rounding

    start = 1 if risk else trees // 2 + 1
    checkpoints = [next(asked for asked in range(start, trees + 1) if lead(asked) <= asked)]
    while (asked := checkpoints[-1]) < trees:
        # A check costs about as much as a tree, and a wider gap asks trees in vain.
        checkpoints.append(min(trees, asked + max(4, asked // 48)))
    return np.array(checkpoints), np.array([lead(asked) for asked in checkpoints])


def _convincing_lead(trees: int, asked: int, log_evidence: float, log_factorials: Floats) -> float:
    """The lead at which the evidence, taken as linear between whole votes, reaches a level."""
    votes, logs = log_evidence_against_tie(trees, asked, log_factorials)
    above = np.searchsorted(logs, log_evidence)
    if above == len(votes):
        return np.inf
    low, high = np.exp(logs[above - 1 : above + 1] - log_evidence)
    return 2 * (votes[above - 1] + (1 - low) / (high - low)) - asked


def log_evidence_against_tie(trees: int, asked: int, log_factorials: Floats) -> tuple[Ints, Floats]:
    """Each count of votes a that a tied forest can give one side in n trees, and log M_n(a).

    With H = ceil(T / 2) and L = T - H, M_n(a) is the mean over A = H + 1, ..., T of the
    likelihood ratio C(A, a) C(T - A, n - a) / (C(H, a) C(L, n - a)). The numerators add up to the
    sum over j <= a of C(H + 1, j) C(L, n + 1 - j).
    """

    def log_choose(total: int, chosen: Ints) -> Floats:
        rest = total - chosen
        logs = log_factorials[total] - log_factorials[chosen] - log_factorials[np.abs(rest)]
        return np.where(rest >= 0, logs, -np.inf)

    low = trees // 2
    high = trees - low
    votes = np.arange(max(0, asked - low), min(asked, high) + 1)
    terms = log_choose(high + 1, votes) + log_choose(low, asked + 1 - votes)
    tied = log_choose(high, votes) + log_choose(low, asked - votes)
    return votes, np.logaddexp.accumulate(terms) - np.log(low) - tied
