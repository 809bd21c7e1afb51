"""Keeping only some rows: `--where COLUMN=VALUE` and `--where COLUMN!=VALUE`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import listed, quoted
from votecast.readers.grids.grid import WIDTH, Batch, EmptyTable, Grid, Rows
from votecast.readers.roles.columns import Columns, plain_text
from votecast.readers.roles.roles import Condition, Options, Roles


def selected(grid: Grid, conditions: Sequence[Condition]) -> Grid:
    """A column must have one of the values that it is to equal, and none of the others."""
    if not conditions:
        return grid
    columns = Columns(grid, Options(Roles()))
    own = [one._replace(column=columns.resolve([one.column], "where")[0]) for one in conditions]
    for name in (one.column for one in own if "." not in one.column):
        if columns.is_list(name):
            raise VotecastError(
                f"{grid.name}: --where cannot test {quoted(name)}, which holds lists. Save a row "
                "for each vote, or each vote as an object with that field."
            )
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
            f"such as {listed(values.head(6).to_list())}."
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
            if frame[column].dtype != pl.List:
                frame = frame.filter(plain_text(frame[column]).fill_null("").is_in(values) == equal)
                continue
            # A field of a list of objects: the other fields lose the same members.
            text = pl.element().cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")
            places = frame[column].list.eval((text.is_in(values) == equal).arg_true())
            outer = column.partition(".")[0] + "."
            fields = [one for one in frame if one.name.startswith(outer) and one.dtype == pl.List]
            frame = frame.with_columns(one.list.gather(places, null_on_oob=True) for one in fields)
        return frame
