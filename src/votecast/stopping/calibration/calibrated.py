"""The rule that `calibrate` returns."""

from dataclasses import dataclass, field
from typing import Any

from votecast.base.errors import VotecastError, check_share
from votecast.stopping.calibration.measured import Measured, measured_to_dict
from votecast.stopping.rule import Rule


@dataclass(frozen=True)
class Calibrated(Rule):
    """A rule fitted to a pilot by `calibrate`. Printing it shows what was `measured`.

    After `size` votes it stops if the highest count is at least `boundary[size - 1][second]`,
    where `second` is the next highest. Beyond the end of a row it goes on.
    """

    max_changed: float = field(kw_only=True)
    boundary: tuple[tuple[int, ...], ...] = field(kw_only=True, repr=False)
    measured: Measured = field(kw_only=True, repr=False, compare=False)

    _kind = "calibrated"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep("max_changed", check_share("max_changed", self.max_changed))
        self._keep("boundary", tuple(tuple(row) for row in self.boundary))
        sound = len(self.boundary) == self.budget - 1 and all(
            type(top) is int and top > second
            for row in self.boundary
            for second, top in enumerate(row)
        )
        if not sound:
            raise VotecastError(
                f"The boundary does not fit a budget of {self.budget}. A calibrated rule cannot "
                "be edited: calibrate again."
            )

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "measured": measured_to_dict(self.measured)}

    def __str__(self) -> str:
        from votecast.stopping.calibration.summary import summary

        return summary(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _stops(self, size: int, top: int, second: int, streak: int) -> bool:
        if size >= self.budget:
            return False
        row = self.boundary[size - 1]
        return second < len(row) and top >= row[second]
