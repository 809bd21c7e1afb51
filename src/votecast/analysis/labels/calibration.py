"""From a label's log-odds lead to its chance of being right, learned on held-out truths.

References
----------
Platt (1999), Probabilistic outputs for support vector machines.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from votecast.base.arrays import Bools, Floats

LEAST_TRUTHS = 30
# Normal priors on the intercept, and on the slope per standard deviation of the lead.
_PRIOR_MEAN, _PRIOR_PRECISION = np.array([1.0, 1.0]), np.array([0.2, 2.0])
_LONG_LEAD = 10
_LEAST_SLOPE = 0.05  # so the order of the items stays


def calibration(leads: Floats, right: Bools) -> Callable[[Floats], Floats]:
    """A logistic map. Long leads are compressed, so that a few of them cannot set its scale."""
    scaled = np.arcsinh(leads / _LONG_LEAD)
    centre, spread = scaled.mean(), max(scaled.std(), 0.05)
    design = np.column_stack([np.ones(len(leads)), (scaled - centre) / spread])
    fitted = np.zeros(2)
    for _ in range(25):
        chances = expit(design @ fitted)
        gradient = (right - chances) @ design - _PRIOR_PRECISION * (fitted - _PRIOR_MEAN)
        curvature = (design.T * chances * (1 - chances)) @ design + np.diag(_PRIOR_PRECISION)
        fitted += np.linalg.solve(curvature, gradient)
    intercept, slope = fitted[0], max(fitted[1], _LEAST_SLOPE)
    return lambda leads: expit(
        intercept + slope * (np.arcsinh(leads / _LONG_LEAD) - centre) / spread
    )
