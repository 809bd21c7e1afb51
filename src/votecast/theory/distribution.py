"""Results that are more than a number: a distribution of accuracy, and an estimate."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from votecast.base.arrays import Bools, Floats
from votecast.base.errors import check_share
from votecast.base.text import counted

# Probabilities near the smallest float have lost digits, so smaller tails are computed in logs.
_TOO_SMALL = 1e-280


class Estimate(float):
    """A float that knows how it was found.

    An exact value has `runs` None and `standard_error` 0. A simulated one says so when printed.
    """

    standard_error: float
    runs: int | None

    def __new__(
        cls, value: float, standard_error: float = 0.0, runs: int | None = None
    ) -> "Estimate":
        estimate = super().__new__(cls, value)
        estimate.standard_error, estimate.runs = standard_error, runs
        return estimate

    def __repr__(self) -> str:
        if self.runs is None:
            return super().__repr__()
        return (
            f"{self:.4g} (standard error {self.standard_error:.2g}; {self.runs:,} simulated runs)"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """The chances of an accuracy: `values` in rising order, and their `probabilities`.

    `runs` is None when they are exact. Otherwise they are shares of that many simulated runs, and
    a probability P has the standard error sqrt(P (1 - P) / runs).
    """

    values: Floats
    probabilities: Floats
    runs: int | None = None
    # (bound, upper) -> the logarithm of a tail that is too small for a float.
    _log_far_tail: Callable[[float, bool], float] | None = field(default=None, kw_only=True)

    @property
    def mean(self) -> float:
        return float(self.probabilities @ self.values)

    @property
    def variance(self) -> float:
        # Measuring from the likeliest value keeps a tiny variance clear of the mean's rounding.
        offsets = self.values - self.values[self.probabilities.argmax()]
        return float(self.probabilities @ (offsets - self.probabilities @ offsets) ** 2)

    def at_least(self, accuracy: float, *, log: bool = False) -> float:
        """The chance of this accuracy or more, summed directly so that a tiny one is right."""
        bound = check_share("accuracy", accuracy)
        return self._tail(self.values >= bound, bound, upper=True, log=log)

    def at_most(self, accuracy: float, *, log: bool = False) -> float:
        """The chance of this accuracy or less, summed directly so that a tiny one is right."""
        bound = check_share("accuracy", accuracy)
        return self._tail(self.values <= bound, bound, upper=False, log=log)

    @property
    def normal_probabilities(self) -> Floats:
        """The normal approximation: each value gets the normal mass that is nearest to it."""
        from scipy.special import ndtr

        if self.variance == 0:
            return self.probabilities.copy()
        edges = np.concatenate([[-np.inf], (self.values[:-1] + self.values[1:]) / 2, [np.inf]])
        z = (edges - self.mean) / math.sqrt(self.variance)
        return np.where(z[:-1] > 0, -np.diff(ndtr(-z)), np.diff(ndtr(z)))

    @property
    def normal_distance(self) -> float:
        """Total variation: the most by which the normal approximation misjudges any event."""
        return float(np.abs(self.probabilities - self.normal_probabilities).sum() / 2)

    def _tail(self, inside: Bools, bound: float, *, upper: bool, log: bool) -> float:
        tail, rest = (float(self.probabilities[part].sum()) for part in (inside, ~inside))
        if rest < tail:
            return math.log1p(-rest) if log else 1 - rest
        if tail < _TOO_SMALL and self._log_far_tail is not None:
            logarithm = self._log_far_tail(bound, upper)
            return logarithm if log else math.exp(logarithm)
        return tail if not log else math.log(tail) if tail else -math.inf

    def __repr__(self) -> str:
        method = "exact" if self.runs is None else f"{self.runs:,} simulated runs"
        return (
            f"Distribution(mean {self.mean:.6g}, variance {self.variance:.6g}, "
            f"{counted(len(self.values), 'value')}, {method})"
        )


def simulated(accuracies: Floats) -> Distribution:
    values, counts = np.unique(accuracies, return_counts=True)
    return Distribution(values, counts / len(accuracies), runs=len(accuracies))
