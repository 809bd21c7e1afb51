"""The rule that `calibrate` returns."""

from dataclasses import dataclass, field
from typing import Any

from votecast.analysis.combine.weighting import Weighting
from votecast.base.errors import VotecastError, check_count, check_share
from votecast.base.presenting import presenter
from votecast.stopping.calibration.measured import Measured
from votecast.stopping.rule import Rule


@dataclass(frozen=True)
class Bounded(Rule):
    """A rule given by its table, before anything is measured."""

    boundary: tuple[tuple[int, ...], ...] = field(kw_only=True, repr=False)

    _kind = "calibrated"

    def _stops(self, size: int, top: int, second: int, streak: int) -> bool:
        if size >= self.budget:
            return False
        row = self.boundary[size - 1]
        return second < len(row) and top >= row[second]


@dataclass(frozen=True)
class Calibrated(Bounded):
    """A rule fitted to a pilot by `calibrate`. Printing it shows what was `measured`.

    After `size` votes it stops if the highest count is at least `boundary[size - 1][second]`,
    where `second` is the next highest. Beyond the end of a row it goes on. With a `weighting` it
    stops in the same way, and then the answer with the most weight wins.
    """

    max_changed: float = field(kw_only=True)
    max_rounds: int | None = field(default=None, kw_only=True)
    weighting: Weighting | None = field(default=None, kw_only=True)
    measured: Measured = field(kw_only=True, repr=False, compare=False)

    _newer = ("max_rounds", "weighting")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep("max_changed", check_share("max_changed", self.max_changed))
        self._keep("boundary", tuple(tuple(row) for row in self.boundary))
        rounds = self.budget if self.max_rounds is None else self.max_rounds
        sound = (
            len(self.boundary) == self.budget - 1
            and sum(map(bool, self.boundary)) < check_count("max_rounds", rounds)
            and all(
                type(top) is int and top > second
                for row in self.boundary
                for second, top in enumerate(row)
            )
        )
        if not sound:
            raise VotecastError(
                f"The boundary does not fit a budget of {self.budget} and its rounds. A calibrated "
                "rule cannot be edited: calibrate again."
            )

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "measured": self.measured.to_dict()}

    def __str__(self) -> str:
        return str(presenter("calibration:text")(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))
