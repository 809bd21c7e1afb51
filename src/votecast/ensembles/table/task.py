"""What a table gives to learn from: its usable rows and columns, and what is amiss with them."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import counted, meant_by, quoted
from votecast.ensembles.table.cautions import (
    FEW_CLASSES,
    leak_notes,
    names,
    text_notes,
    truth_notes,
)
from votecast.ensembles.table.features import check_range, dense_ranks, looks_like_id
from votecast.votes.matching import text_column


@dataclass(frozen=True)
class Task:
    """Rows sorted by value and columns by name, so that the file's order changes nothing."""

    features: pl.DataFrame
    truths: pl.Series  # text
    rows: pl.Series  # each row's place among the table's data rows, from 1
    notes: tuple[str, ...]


class Table(Protocol):
    """What is needed of a table that was read."""

    @property
    def frame(self) -> pl.DataFrame: ...  # Float64 or String; null is missing

    @property
    def text(self) -> pl.DataFrame: ...  # the same cells as written

    def place(self, index: int) -> str: ...


def task_from_table(
    table: Table, truth: str, *, ignore: Sequence[str] = (), keep: Sequence[str] = ()
) -> Task:
    """Leave out rows without truth, the columns in `ignore`, and ids unless they are in `keep`."""
    frame = table.frame
    truth = _find_column(frame, truth, "--truth")
    ignored = {_find_column(frame, name, "--ignore") for name in ignore}
    if truth in ignored:
        raise VotecastError(
            f"--ignore names {quoted(truth)}, the truth. Leave that out: it is never a feature."
        )
    ignored.add(truth)
    kept = {_find_column(frame, name, "--keep") for name in keep}
    for column in frame:
        if column.name not in ignored:
            check_range(column, table.place)

    # Among numbers "NA" is a gap. Among words it is a word, as in a column of continents.
    has_numbers = frame[truth].dtype.is_numeric() and frame[truth].count() > 0
    values = frame[truth] if has_numbers else table.text[truth]
    known = values.is_not_null()
    notes = []
    if len(unknown := (~known).arg_true()):
        markers = table.text[truth].filter(~known).drop_nulls().unique().sort().to_list()
        notes.append(
            f"Left out: {counted(len(unknown), 'row')} without a truth "
            f"(the first at {table.place(unknown[0])})."
            + (f" Among numbers, {names(markers)} counts as no truth." if markers else "")
        )
    values, rows = values.filter(known), known.arg_true() + 1
    truths = _labels(values, table.text[truth].filter(known))
    _check_classes(values, truths)

    candidates = [column.filter(known) for column in frame if column.name not in ignored]
    features, left_out = _usable_columns(candidates, kept)
    notes += [
        *left_out,
        *text_notes([values, *candidates]),
        *truth_notes(values),
        *leak_notes(features, truths),
    ]

    order = np.lexsort([dense_ranks(column) for column in (*features, truths)])
    return Task(features[order], truths.gather(order), rows.gather(order), tuple(notes))


def _find_column(frame: pl.DataFrame, name: str, option: str) -> str:
    alike = meant_by(name, frame.columns)
    if len(alike) == 1:
        return alike[0]
    close = difflib.get_close_matches(name, frame.columns, n=1)
    hint = f"Did you mean {quoted(close[0])}?" if close else f"It has {names(frame.columns)}."
    raise VotecastError(f"{option} names {quoted(name)}, but the table has no such column. {hint}")


def _labels(values: pl.Series, written: pl.Series) -> pl.Series:
    """Codes such as 007 stay as written; 1.0 and 1 are one class."""
    return written if written.str.contains("^-?[0-9]+$").all() else text_column(values)


def _check_classes(values: pl.Series, truths: pl.Series) -> None:
    name, classes = quoted(values.name), truths.n_unique()
    if classes < 2:
        found = f"only the class {quoted(truths[0])}" if classes else "no value"
        raise VotecastError(f"Column {name} has {found}. A classifier needs two classes or more.")
    mostly_distinct = classes > max(len(truths) / 2, 2)
    fractions = values.dtype.is_numeric() and (values % 1 != 0).any()
    if values.dtype.is_numeric() and (mostly_distinct or (fractions and classes > FEW_CLASSES)):
        raise VotecastError(
            f"Column {name} has {classes:,} different numbers in {len(truths):,} rows, so it is "
            "a quantity and not a class. Members vote on classes: cut it into a few ranges, "
            "or name another column with --truth."
        )
    if mostly_distinct:
        raise VotecastError(
            f"Column {name} has {classes:,} different values in {len(truths):,} rows, too many "
            "to be learned as classes. Name the column of classes with --truth."
        )


def _usable_columns(columns: list[pl.Series], keep: set[str]) -> tuple[pl.DataFrame, list[str]]:
    constant = [column.name for column in columns if column.n_unique() == 1]
    ids = [column.name for column in columns if column.name not in keep and looks_like_id(column)]
    notes = []
    if ids:
        notes.append(
            f"Left out as ids, with a value of their own in nearly every row: {names(ids)}. "
            "To learn from one, name it with --keep."
        )
    if constant:
        notes.append(f"Left out as the same in every row: {names(constant)}.")
    usable = [column for column in columns if column.name not in {*ids, *constant}]
    if not usable:
        raise VotecastError(
            " ".join(["Beside the truth, the table has no column to learn from.", *notes])
        )
    return pl.DataFrame(sorted(usable, key=lambda column: column.name.casefold())), notes
