"""The form in which every source hands over its votes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Part:
    """One file, shard or frame: rows of votes. They are read again only to place an error.

    `batches()` yields frames of at most about a million rows, a row for each vote. Only `item`
    and one of `answer` and `correct` are required; an item's rows may lie in several parts.

    ============  =======================  =====================================================
    item          String                   the id as written; null is an error
    answer        String                   as written; null is a blank
    voter         String
    truth         String or List(String)   a list holds the accepted spellings of one answer
    correct       Boolean                  a grader's verdict
    count         Int64                    how many votes the row stands for (default 1)
    item_weight   Float64
    voter_weight  Float64
    group         String                   each group is analysed apart
    row           integer                  the row's place in the source, for messages
    ============  =======================  =====================================================

    A part is pickled when a cluster reads it. If `batches` has `adopt`, that is given the `seen` of
    the copy that did the reading.
    """

    name: str
    batches: Callable[[], Iterator[pl.DataFrame]]
    unit: str = "line"  # what `row` counts

    def place(self, row: int | None) -> str:
        return self.name if row is None else f"{self.name}, {self.unit} {row}"
