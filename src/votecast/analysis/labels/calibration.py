"""From a label's log-odds lead to its chance of being right, learned on held-out truths.

References
----------
Platt (1999), Probabilistic outputs for support vector machines.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.sorting import sums_by
from votecast.votes.record import Record

LEAST_TRUTHS = 30
# Normal priors on the intercept, and on the slope per standard deviation of the lead.
_PRIOR_MEAN, _PRIOR_PRECISION = np.array([1.0, 1.0]), np.array([0.2, 2.0])
_OFFSET_PRECISION = 2.0
_LONG_LEAD = 10
_LEAST_SLOPE = 0.05  # so the order of a class's items stays


def enough_truths(record: Record) -> bool:
    counting = record.scored & (record.tally.sizes > record.tally.blanks)
    if record.item_weights is not None:
        counting &= record.item_weights > 0
    return int(np.count_nonzero(counting)) >= LEAST_TRUTHS


@dataclass(frozen=True)
class Calibration:
    """A logistic map with an offset for each class, as voters overuse some and labels follow."""

    slope: float
    intercepts: Floats  # for each class, and last for all rare answers

    def chances(self, leads: Floats, candidates: Ints) -> Floats:
        """0 where there is no label."""
        intercepts = self.intercepts.take(candidates, mode="clip")
        return expit(intercepts + self.slope * _compressed(leads)) * (candidates >= 0)


def calibrate(leads: Floats, candidates: Ints, right: Bools, class_count: int) -> Calibration:
    labelled = candidates >= 0
    scaled, right = _compressed(leads[labelled]), right[labelled]
    classes = np.minimum(candidates[labelled], class_count)
    centre, spread = (scaled.mean(), max(scaled.std(), 0.05)) if len(scaled) else (0.0, 1.0)
    design = np.column_stack([np.ones(len(scaled)), (scaled - centre) / spread])
    fitted, offsets = np.zeros(2), np.zeros(class_count + 1)
    for _ in range(25):  # Newton's steps, in turn for the line and for the offsets
        chances = expit(design @ fitted + offsets[classes])
        gradient = (right - chances) @ design - _PRIOR_PRECISION * (fitted - _PRIOR_MEAN)
        curvature = (design.T * chances * (1 - chances)) @ design + np.diag(_PRIOR_PRECISION)
        fitted += np.linalg.solve(curvature, gradient)
        chances = expit(design @ fitted + offsets[classes])
        pull = sums_by(classes, right - chances, len(offsets)) - _OFFSET_PRECISION * offsets
        stiffness = sums_by(classes, chances * (1 - chances), len(offsets)) + _OFFSET_PRECISION
        offsets += np.clip(pull / stiffness, -1, 1)
    slope = max(fitted[1], _LEAST_SLOPE) / spread
    return Calibration(slope, fitted[0] - slope * centre + offsets)


def _compressed(leads: Floats) -> Floats:
    """So that a few long leads cannot set the scale."""
    return np.arcsinh(leads / _LONG_LEAD)
