"""What a table gives to learn from: its usable rows and columns, and what is amiss with them."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact
from votecast.base.text import listed, meant_by, quoted
from votecast.ensembles.table.cautions import (
    FEW_CLASSES,
    leak_facts,
    text_facts,
    truth_facts,
)
from votecast.ensembles.table.features import check_range, dense_ranks, looks_like_id
from votecast.votes.matching import text_column


@dataclass(frozen=True)
class Task:
    """Rows sorted by value and columns by name, so that the file's order changes nothing."""

    features: pl.DataFrame
    truths: pl.Series  # text for classes, or the numbers of a quantity
    rows: pl.Series  # each row's place among the table's data rows, from 1
    facts: tuple[Fact, ...]


class Table(Protocol):
    """What is needed of a table that was read."""

    @property
    def frame(self) -> pl.DataFrame: ...  # Float64 or String; null is missing

    @property
    def text(self) -> pl.DataFrame: ...  # the same cells as written

    def place(self, index: int) -> str: ...


def task_from_table(
    table: Table,
    truth: str,
    *,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    quantity: bool | None = None,
) -> Task:
    """Leave out rows without truth, the columns in `ignore`, and ids unless they are in `keep`.

    `quantity` says whether the truth is to be taken as one. By default its values tell.
    """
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
        if column.name not in ignored or (column.name == truth and column.n_unique() > 2):
            check_range(column, table.place)

    # Among numbers "NA" is a gap. Among words it is a word, as in a column of continents.
    has_numbers = frame[truth].dtype.is_numeric() and frame[truth].count() > 0
    values = frame[truth] if has_numbers else table.text[truth]
    known = values.is_not_null()
    facts = []
    if len(unknown := (~known).arg_true()):
        markers = table.text[truth].filter(~known).drop_nulls().unique().sort().to_list()
        facts.append(Fact("rows_without_truth", count=len(unknown), place=table.place(unknown[0])))
        facts += [Fact("markers_among_numbers", markers=tuple(markers))] if markers else []
    values, rows = values.filter(known), known.arg_true() + 1
    truths = _labels(values, table.text[truth].filter(known))
    if _is_quantity(values, truths, quantity):
        truths = values
        facts.append(Fact("regression", column=truth))
    else:
        facts += truth_facts(values)

    candidates = [column.filter(known) for column in frame if column.name not in ignored]
    features, left_out = _usable_columns(candidates, kept)
    facts += [
        *left_out,
        *text_facts([values, *candidates]),
        *leak_facts(features, truths),
    ]

    order = np.lexsort([dense_ranks(column) for column in (*features, truths)])
    return Task(features[order], truths.gather(order), rows.gather(order), tuple(facts))


def _find_column(frame: pl.DataFrame, name: str, option: str) -> str:
    alike = meant_by(name, frame.columns)
    if len(alike) == 1:
        return alike[0]
    close = difflib.get_close_matches(name, frame.columns, n=1)
    hint = f"Did you mean {quoted(close[0])}?" if close else f"It has {listed(frame.columns)}."
    raise VotecastError(f"{option} names {quoted(name)}, but the table has no such column. {hint}")


def _labels(values: pl.Series, written: pl.Series) -> pl.Series:
    """Codes such as 007 stay as written; 1.0 and 1 are one class."""
    return written if written.str.contains("^-?[0-9]+$").all() else text_column(values)


def _is_quantity(values: pl.Series, truths: pl.Series, asked: bool | None) -> bool:
    """Refuse a truth that is neither a quantity nor a few classes, or is not what was asked."""
    name, classes = quoted(values.name), truths.n_unique()
    if classes < 2:
        found = f"only the class {quoted(truths[0])}" if classes else "no value"
        raise VotecastError(f"Column {name} has {found}. A model needs two or more to learn from.")
    numeric, mostly_distinct = values.dtype.is_numeric(), classes > max(len(truths) / 2, 2)
    if not numeric and (asked or mostly_distinct):
        word = values.filter(values.cast(pl.Float64, strict=False).is_null()).to_list()[:1]
        many = f" Its {classes:,} different values are too many to be classes." * mostly_distinct
        raise VotecastError(
            f"Column {name} is no quantity, since it has text such as {listed(word)}.{many} "
            "Correct it, or name another column with --truth."
        )
    found_one = numeric and (mostly_distinct or (classes > FEW_CLASSES and (values % 1 != 0).any()))
    if found_one and asked is False:
        raise VotecastError(
            f"Column {name} has {classes:,} different numbers in {len(truths):,} rows, so it is "
            "a quantity and not a class. Use --combine mean, with --metric rmse, mse or mae, or "
            "cut it into a few ranges."
        )
    return bool(asked or found_one)


def _usable_columns(columns: list[pl.Series], keep: set[str]) -> tuple[pl.DataFrame, list[Fact]]:
    constant = [column.name for column in columns if column.n_unique() == 1]
    ids = [column.name for column in columns if column.name not in keep and looks_like_id(column)]
    facts = [Fact("id_columns", columns=tuple(ids))] if ids else []
    facts += [Fact("constant_columns", columns=tuple(constant))] if constant else []
    usable = [column for column in columns if column.name not in {*ids, *constant}]
    if not usable:
        raise VotecastError(
            " ".join(["Beside the truth, the table has no column to learn from.", *map(str, facts)])
        )
    return pl.DataFrame(sorted(usable, key=lambda column: column.name.casefold())), facts
