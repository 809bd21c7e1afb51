"""A table of any format, before its columns have a meaning."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import polars as pl

from votecast.base.errors import VotecastError, check_choice
from votecast.base.notes import Fact
from votecast.base.text import one_line
from votecast.readers import limits

ROW = "\0row"  # each row's place in its source; no header can hold this name
WIDTH = "\0width"  # each row's number of cells, in a batch of text whose rows may end early

_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Format:
    """What the user said of a file. None leaves a matter to be found out."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    names: tuple[str, ...] = ()  # columns that the user named, and that the header should hold
    whole: frozenset[str] = frozenset()  # the keys of columns whose objects are single values
    late_keys: tuple[str, ...] = ()  # keys that JSON Lines turned out to have, further down

    def __post_init__(self) -> None:
        if self.separator is not None:
            mark = _SEPARATOR_WORDS.get(str(self.separator).lower(), str(self.separator))
            if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n':
                raise VotecastError(
                    "separator must be one punctuation mark, 'tab' or 'space', "
                    f"not {self.separator!r}."
                )
            object.__setattr__(self, "separator", mark)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if not isinstance(self.header, bool | None):
            raise VotecastError(f"header must be True, False or None, not {self.header!r}.")


class Batch(NamedTuple):
    frame: pl.DataFrame  # ROW and the columns that were asked for
    plain: bool = False  # no cell holds a space or a letter beyond ASCII, so none needs tidying


class Rows(Protocol):
    """Reads some columns of every row. It can be pickled, and called more than once."""

    def __call__(self, columns: Sequence[str], ragged: bool) -> Iterator[Batch]:
        """With `ragged`, rows may differ in their cells. Those that a row lacks are null."""


@dataclass(frozen=True)
class Grid:
    name: str
    head: pl.DataFrame  # the first rows, with ROW and every column
    rows: Rows
    whole: bool  # the head holds every row
    unit: str = "line"  # what ROW counts
    facts: list[Fact] = field(default_factory=list)  # reading the rows may add to them
    headless: bool = False
    commas_may_be_decimal: bool = False
    open_ended: bool = False  # later rows may have columns that the head lacks

    @property
    def columns(self) -> list[str]:
        return [name for name in self.head.columns if name != ROW]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        if self.whole and all(name in self.head for name in columns):
            return iter([Batch(self.head.select(named(ROW, *columns)))])
        return self.rows(columns, not self.open_ended)


@dataclass(frozen=True)
class HeldRows:
    """Rows that are in memory."""

    frame: pl.DataFrame

    def __call__(self, columns: Sequence[str], ragged: bool) -> Iterator[Batch]:
        for piece in self.frame.select(named(ROW, *columns)).iter_slices(limits.BATCH_ROWS):
            yield Batch(piece)


@dataclass(frozen=True)
class RowsWithConstants:
    """Rows, with columns that come from the file's path."""

    rows: Rows
    constants: dict[str, str]

    def __call__(self, columns: Sequence[str], ragged: bool) -> Iterator[Batch]:
        added = {name: pl.lit(text) for name, text in self.constants.items() if name in columns}
        for batch in self.rows([name for name in columns if name not in added], ragged):
            yield Batch(batch.frame.with_columns(**added), batch.plain)


def named(*names: str) -> pl.Expr:
    """Columns by name. `pl.col` would take '*' and '^...$' for patterns."""
    return pl.selectors.by_name(list(dict.fromkeys(names))).as_expr()


def check_width(columns: int, name: str) -> None:
    if columns > limits.COLUMNS:
        raise VotecastError(
            f"{name} has {columns:,} columns, more than the limit of {limits.COLUMNS:,}. "
            "Save it with a row for each vote."
        )


class EmptyTable(VotecastError):
    pass


def no_rows(name: str) -> EmptyTable:
    return EmptyTable(f"{name} is empty: it has no rows of data. Export it again.")


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Report whatever a library raises for damaged input, a panic in its Rust included."""
    try:
        yield
    except (VotecastError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        cause = one_line(str(error).strip().partition("\n")[0] or type(error).__name__, 160)
        raise VotecastError(
            f"Cannot read {name} as {kind}: {cause}. If it is damaged or cut short, copy or "
            "export it again."
        ) from error
