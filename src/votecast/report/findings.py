"""What an analysis found. Text, JSON, HTML and charts are all made from this."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from votecast.analysis.items import ItemCounts, Margins
from votecast.analysis.sizing import LEAST_TELLING_SIZE, Change, CostStep, Target
from votecast.votes.record import Record

if TYPE_CHECKING:
    from votecast.analysis.voters.study import VoterStudy


@dataclass(frozen=True)
class Accuracy:
    """An accuracy with its 95% interval."""

    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class Scores:
    """What needs the truth."""

    curve: pl.DataFrame  # the sizes asked for, with pass@k
    recorded: pl.DataFrame  # every size that needs no forecast, asked for or not
    single: Accuracy
    limit: Accuracy
    best_size: int
    enough_size: int
    gain: Change  # from one vote to the largest recorded size
    peak: Change | None  # the fall after the best size, if it is beyond noise
    typical_size: int  # half of the items have this many votes
    rising_at: int | None  # the size at which votes ran out while the curve still rose
    margins: Margins
    counts: ItemCounts
    target: Target | None
    costs: list[CostStep] | None
    shown_sizes: list[int]

    @property
    def still_rising(self) -> bool:
        return self.rising_at is not None

    def at(self, size: int) -> dict[str, Any]:
        return self.recorded.row(by_predicate=pl.col("size") == size, named=True)


@dataclass(frozen=True)
class Agreement:
    """What can be said without the truth."""

    curve: pl.DataFrame
    steady_size: int  # the smallest that agrees with the vote of all, within the tolerance
    single: float
    unsettled: int
    unanimous: int
    tied: int
    shown_sizes: list[int]


@dataclass(frozen=True)
class Findings:
    record: Record
    draw: str
    ties: str
    tolerance: float
    outcome: Scores | Agreement
    voters: "VoterStudy | None"
    notes: tuple[str, ...]

    @property
    def scores(self) -> Scores | None:
        return self.outcome if isinstance(self.outcome, Scores) else None

    @property
    def tells_enough(self) -> bool:
        """Whether the enough size is advice."""
        scores = self.scores
        if scores is None or self.record.stopped_early or scores.typical_size < LEAST_TELLING_SIZE:
            return False
        if scores.single.accuracy == 0:
            return False
        # A lower bound that never rises says nothing of what the answers would do.
        return not (self.record.marks_only and scores.enough_size == 1)
