"""Votes that are right or wrong together: the beta-binomial law.

Each item has its own chance of a right vote, drawn from the beta law with the mean p under which
two votes on one item have the given correlation. Its parameters are p and 1 - p, each times
(1 - correlation) / correlation.
"""

from numbers import Real

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.base.errors import VotecastError, check_share

MAX_CORRELATED_SIZE = 1_000_000
_MAX_TERMS = 10**8
_LEAST_CORRELATION = 1e-15  # below it the beta law's parameters are too large for SciPy


def check_correlation(correlation: float, name: str = "correlation") -> float:
    if isinstance(correlation, Real) and float(correlation) < 0:
        raise VotecastError(
            f"{name} must be from 0 to 1, not {correlation}: many voters cannot all be negatively "
            "correlated. For a measured value just below 0, use 0."
        )
    return check_share(name, correlation)


def correlated_tails(
    p: Floats, size: Ints, correlation: float, ties: str, *, log: bool
) -> tuple[Floats, Floats]:
    """Accuracy and error, each summed directly."""
    p, sizes = np.broadcast_arrays(p, size)
    if sizes.max(initial=1) > MAX_CORRELATED_SIZE or sizes.sum() > _MAX_TERMS:
        raise VotecastError(
            f"With a correlation a size can be at most {MAX_CORRELATED_SIZE:,}, and all sizes "
            f"together {_MAX_TERMS:,}. Use smaller ones, or the limit, which larger ones approach."
        )
    if ties == "split":
        sizes = sizes - 1 + sizes % 2  # a coin for ties makes 2m votes worth 2m - 1
    logs = np.empty((2, *p.shape))
    for case in np.ndindex(p.shape):
        logs[:, *case] = _log_tails(float(p[case]), int(sizes[case]), correlation)
    right, wrong = logs if log else np.exp(logs)
    return right, wrong


def _log_tails(p: float, size: int, correlation: float) -> Floats:
    from scipy.special import logsumexp

    if p in (0, 1) or correlation == 1:  # all votes are the same
        with np.errstate(divide="ignore"):
            return np.array([np.log(p), np.log1p(-p)])
    k = np.arange(size)
    # Pr(k + 1 right) / Pr(k right), in a form that stays exact as the correlation nears 0.
    steps = np.log((size - k) / (k + 1)) + np.log(p * (1 - correlation) + k * correlation)
    steps -= np.log((1 - p) * (1 - correlation) + (size - k - 1) * correlation)
    half = size // 2
    # Both sides are measured from the middle, where the terms of a small tail are largest.
    right = logsumexp(np.cumsum(steps[half:]))
    wrong = logsumexp(np.append(0, -np.cumsum(steps[:half][::-1])))
    return -np.logaddexp(0, [wrong - right, right - wrong])


def correlated_limit(p: Floats, correlation: float) -> Floats:
    """The share of the items whose own chance is above 1/2."""
    from scipy.special import betainc

    if correlation == 1:
        return p
    scale = (1 - correlation) / max(correlation, _LEAST_CORRELATION)
    settled = (p == 0) | (p == 0.5) | (p == 1)
    return np.where(settled, p, betainc((1 - p) * scale, p * scale, 0.5))
