"""A number with its 95% interval."""

from typing import NamedTuple

from scipy.special import ndtri, stdtrit

Z = float(ndtri(0.975))


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def to_dict(self, name: str) -> dict[str, float]:
        return {name: self.value, "low": self.low, "high": self.high}


def student_quantile(freedom: float) -> float:
    """What stands for Z when the standard error is itself an estimate."""
    return float(stdtrit(freedom, 0.975))
