"""Truths that are kept apart from the votes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from votecast.base.errors import VotecastError
from votecast.readers import names
from votecast.readers.columns.evidence import Evidence
from votecast.readers.columns.id_columns import find_row_item
from votecast.readers.columns.plan import Columns
from votecast.readers.columns.spelling import has_written_lists
from votecast.readers.extract import Extractor
from votecast.readers.grids.formats import open_grid
from votecast.readers.grids.frames import frame_grids, library_of
from votecast.readers.grids.grid import ROW, Format, Grid, HeldRows, Rows
from votecast.readers.grids.objects import column_of
from votecast.readers.rows.shaping import ids, truths_of
from votecast.readers.values.numbers import decimal_marks, with_decimal_point
from votecast.votes.parts import Part

_TRUTH_NAMES = (
    names.TRUTH,
    names.OTHER_TRUTH,
    names.ANSWER_OR_TRUTH,
    (*names.MAYBE_TRUTH, "correct", "answers"),
)


def truth_grid(source: Any, given: Format) -> Grid:
    """A truth file has a form of its own: of the votes' options only the encoding carries over."""
    if isinstance(source, Path):
        own = Format(encoding=given.encoding, names=given.names)
        grid = open_grid(source, own)
        known = {*names.KNOWN, *map(names.key, given.names)}
        if not grid.headless and not known & set(map(names.key, grid.columns)):
            return open_grid(source, replace(own, header=False))
        return grid
    if library_of(source) in ("polars", "pandas"):
        return frame_grids(source)[0]
    pairs = list(source.items())
    columns = [
        column_of(name, [pair[at] for pair in pairs]) for at, name in enumerate(("item", "truth"))
    ]
    frame = pl.DataFrame(columns).with_row_index(ROW)
    return Grid("the truths", frame, HeldRows(frame), whole=True, unit="entry")


def is_in_memory(source: object) -> bool:
    is_series = type(source).__name__ == "Series" and hasattr(source, "items")
    return isinstance(source, Mapping) or is_series or library_of(source) in ("polars", "pandas")


def truth_part(
    grid: Grid,
    item: Columns,
    truth: Columns,
    by: Columns,
    extract: str | None,
    decimal_commas: bool,
) -> tuple[Part, str]:
    """The part, and a sentence on how it was read. `item` and `by` name the votes' columns."""
    evidence = Evidence(grid)
    truth = evidence.take(evidence.resolve(truth, "truth"))
    group = evidence.take(_namesakes(evidence, by))
    if not (same := _namesakes(evidence, item)):
        same = [] if grid.headless else list(find_row_item(evidence))
    item = evidence.take(same or list(evidence.free)[:1])
    for vocabulary in _TRUTH_NAMES:
        truth = truth or tuple(evidence.usual(vocabulary)[:1])
    rest = [name for name in evidence.free if evidence.text(name).count()]
    truth = truth or (tuple(rest) if len(rest) == 1 else ())
    if len(truth) != 1 or not item:
        raise VotecastError(
            f"{grid.name} needs a column of items and a column of truths. Name the second with "
            f"--truth. {evidence.listing}"
        )
    marks = decimal_marks([grid.head[truth[0]]])
    commas = marks == {","} and grid.commas_may_be_decimal
    commas = commas or (decimal_commas and marks != {"."})
    lists = has_written_lists(evidence, truth[0])
    part = Part(
        grid.name, _Truths(grid.rows, item, group, truth[0], lists, commas, extract), grid.unit
    )
    return part, (
        f"Truths are from a second table: items in {names.listed(item)}, truths in "
        f"{names.listed(truth)}."
    )


def _namesakes(evidence: Evidence, columns: Columns) -> list[str]:
    """The truth table's columns of the same names, if it has them all."""
    same = [name for one in columns for name in evidence.free if names.key(name) == names.key(one)]
    return same if len(same) == len(columns) and not evidence.grid.headless else []


@dataclass(frozen=True)
class _Truths:
    rows: Rows
    item: Columns
    group: Columns
    truth: str
    written_lists: bool
    decimal_commas: bool
    extract: str | None

    def __call__(self) -> Iterator[pl.DataFrame]:
        for batch in self.rows([*self.item, *self.group, self.truth], True):
            truths = truths_of(batch.frame[self.truth], self.written_lists)
            if self.extract:
                truths = Extractor(self.extract).truth_column(truths)
            elif self.decimal_commas and truths.dtype == pl.String:
                truths = with_decimal_point(truths, ",")
            items = ids(batch, self.item)
            frame = pl.DataFrame({"row": batch.frame[ROW], "item": items, "truth": truths})
            yield frame.with_columns(group=ids(batch, self.group)) if self.group else frame
