"""The one type for a value with its interval."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self


class Estimate(NamedTuple):
    """One number with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, numbers: Iterable[Any]) -> Self:
        """From three numbers of any type, such as NumPy's."""
        return cls(*map(float, numbers))

    def to_dict(self, name: str = "value") -> dict[str, float]:
        return {name: self.value, "low": self.low, "high": self.high}
