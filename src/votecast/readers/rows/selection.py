"""Keeping only some rows: `--where COLUMN=VALUE` and `--where COLUMN!=VALUE`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.readers import names
from votecast.readers.grids.grid import WIDTH, Batch, EmptyTable, Grid, Rows
from votecast.readers.roles.columns import Columns, plain_text
from votecast.readers.roles.roles import Options, Roles


class Condition(NamedTuple):
    column: str
    equal: bool
    value: str

    @classmethod
    def of(cls, text: str) -> "Condition":
        if (found := re.fullmatch(r"(?s)(.+?)([!=]?)=(.*)", text)) is None:
            raise VotecastError(f"where must be COLUMN=VALUE or COLUMN!=VALUE, not {quoted(text)}.")
        return cls(found[1].strip(), found[2] != "!", found[3].strip().lower())


def selected(grid: Grid, conditions: Sequence[Condition]) -> Grid:
    """A column must have one of the values that it is to equal, and none of the others."""
    if not conditions:
        return grid
    columns = Columns(grid, Options(Roles()))
    own = [one._replace(column=columns.resolve([one.column], "where")[0]) for one in conditions]
    rows = _Selected(grid.rows, own)
    head = rows.kept(grid.head)
    later = () if len(head) or grid.whole else rows(grid.columns, True)
    head = next(
        (batch.frame.drop(WIDTH, strict=False) for batch in later if len(batch.frame)), head
    )
    if not len(head):
        values = columns.text(own[0].column).drop_nulls().unique().sort()
        raise EmptyTable(
            f"--where leaves no row of {grid.name}. The column {quoted(own[0].column)} has values "
            f"such as {names.listed(values.head(6).to_list())}."
        )
    return replace(grid, head=head, rows=rows)


@dataclass(frozen=True)
class _Selected:
    rows: Rows
    conditions: Sequence[Condition]

    def __call__(self, columns: Sequence[str], ragged: bool) -> Iterator[Batch]:
        tested = (condition.column for condition in self.conditions)
        for batch in self.rows(list(dict.fromkeys((*columns, *tested))), ragged):
            yield Batch(self.kept(batch.frame), batch.plain)

    def kept(self, frame: pl.DataFrame) -> pl.DataFrame:
        for column, equal in {condition[:2] for condition in self.conditions}:
            values = [one.value for one in self.conditions if one[:2] == (column, equal)]
            frame = frame.filter(plain_text(frame[column]).fill_null("").is_in(values) == equal)
        return frame
