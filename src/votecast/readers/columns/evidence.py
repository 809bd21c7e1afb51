"""The columns of a table that have no meaning yet, and what its first rows say about them."""

import difflib
import math
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.readers import names
from votecast.readers.columns.plan import Columns
from votecast.readers.grids.grid import Grid, named
from votecast.readers.values.marks import are_marks
from votecast.votes.matching import text_column

RESPONSE = r"(?i)\\boxed|####|answer(?: is|[* ]*:)"


class Evidence:
    def __init__(self, grid: Grid) -> None:
        self.grid, self.head = grid, grid.head
        self.free = dict.fromkeys(grid.columns)

    def take(self, columns: Sequence[str]) -> Columns:
        for name in columns:
            self.free.pop(name, None)
        return tuple(columns)

    def usual(self, vocabulary: Sequence[str]) -> list[str]:
        """The free columns with these names, in their order. 'doc.id' is an id if no other is."""
        ranks = {key: rank for rank, key in reversed(list(enumerate(vocabulary)))}
        for spelling in (str, _innermost):
            found = {name: ranks.get(names.key(spelling(name))) for name in self.free}
            ranked = [(rank, name) for name, rank in found.items() if rank is not None]
            if ranked:
                return [name for _, name in sorted(ranked)]
        return []

    def resolve(self, asked: Sequence[str], option: str) -> Columns:
        """The columns that an option names: as written, in any case, by place or by pattern."""
        return tuple(dict.fromkeys(name for text in asked for name in self._resolve(text, option)))

    def _resolve(self, text: str, option: str) -> Sequence[str]:
        columns = self.grid.columns
        if text in columns:
            return [text]
        if self.is_pattern(text):
            found = [name for name in self.free if fnmatchcase(name.lower(), text.lower())]
            if found:
                return found
        elif len(found := [name for name in columns if names.key(name) == names.key(text)]) == 1:
            return found
        if "," in text.strip(","):
            return self.resolve([piece.strip() for piece in text.split(",") if piece], option)
        if text.isdecimal() and len(text) < 9 and 1 <= int(text) <= len(columns):
            return [columns[int(text) - 1]]
        if inner := [name for name in columns if name.startswith(f"{text}.")]:
            answers = [name for name in inner if names.key(name[len(text) :]) in names.ANSWER]
            return answers[:1] or inner
        if self.grid.open_ended and option == "truth":
            self.head = self.head.with_columns(pl.lit(None, pl.String).alias(text))
            return [text]
        close = difflib.get_close_matches(text, columns[:1000], n=1)
        raise VotecastError(
            f"{self.grid.name} has no column {quoted(text)} for {flag(option)}. "
            f"{f'Did you mean {quoted(close[0])}? ' if close else ''}{self.listing}"
        )

    def is_pattern(self, text: str) -> bool:
        return text not in self.head and ("*" in text or "?" in text)

    @property
    def listing(self) -> str:
        columns = self.grid.columns
        if self.grid.headless:
            return (
                f"It seems to have no header, so its columns go by number, 1 to {len(columns)}; "
                "if its first row does hold names, use --header."
            )
        alone = " If that is several columns, use --separator." if len(columns) == 1 else ""
        return f"Its columns are {names.listed(columns)}.{alone}"

    def ambiguous(self, columns: Sequence[str], what: str, option: str) -> VotecastError:
        return VotecastError(
            f"{self.grid.name}: the columns {names.listed(columns)} could each hold {what}. "
            f"Choose with {flag(option)}."
        )

    def text(self, name: str) -> pl.Series:
        """A column's values, as far as they tell one from another; null where empty."""
        column = self.head[name]
        if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
            column = column.cast(pl.List(pl.String), strict=False).list.join(",")
        return text_column(column).str.strip_chars().str.to_lowercase().replace("", None)

    def are_equal(self, one: str, other: str) -> bool:
        return self.text(one).equals(self.text(other))

    def agree(self, one: str, other: str) -> bool:
        """Whether two columns have the same value in a row clearly more often than by chance."""
        pairs = pl.DataFrame({"one": self._value(one), "other": self._value(other)}).drop_nulls()
        if not (rows := pairs.height):
            return False
        left, right = (column.rename("value").value_counts(normalize=True) for column in pairs)
        shares = left.join(right, on="value")
        chance = float((shares["proportion"] * shares["proportion_right"]).sum())
        excess = int((pairs["one"] == pairs["other"]).sum()) / rows - chance
        noise = math.sqrt(max(chance * (1 - chance), 0) / rows)
        return excess > max(0.1 * (1 - chance), 2.5 * noise, 1e-9)

    def _value(self, name: str) -> pl.Series:
        return self.text(name).str.strip_suffix(".0")

    def holds_marks(self, name: str) -> bool:
        column = self.head[name]
        if column.dtype == pl.String and self.is_list(name):
            column = column.str.extract_all(r"""[^\[\],'"\s]+""")
        return are_marks(column)

    def holds_responses(self, name: str) -> bool:
        return self.share(name, RESPONSE) >= 0.5

    def distinct(self, columns: Collection[str]) -> int:
        return pl.DataFrame({name: self.text(name) for name in columns}).n_unique()

    def is_unique(self, columns: Collection[str], share: float = 1.0) -> bool:
        return not columns or self.distinct(columns) >= share * self.head.height

    def is_fixed(self, name: str, within: Collection[str]) -> bool:
        """Whether a column has at most one value for each value of `within`."""
        if not within or name in within:
            return True
        rows = pl.DataFrame([self.text(one).rename(one) for one in {name, *within}]).drop_nulls()
        return rows.n_unique() == rows.select(named(*within)).n_unique()

    def is_list(self, name: str) -> bool:
        """Whether a column holds lists, or text such as '["A", "B"]'."""
        column = self.head[name]
        if column.dtype != pl.String:
            return isinstance(column.dtype, pl.List)
        return self.has(name, "[") and self.share(name, r"(?s)^\s*\[.*\]\s*$") >= 0.9

    def has(self, name: str, text: str) -> bool:
        """Whether some value holds this text. It is far quicker than compiling a pattern."""
        column = self.head[name]
        return column.dtype == pl.String and column.str.contains(text, literal=True).any()

    def share(self, name: str, pattern: str) -> float:
        """The share of a text column's values that match."""
        column = self.head[name]
        if column.dtype != pl.String or not len(values := column.drop_nulls()):
            return 0.0
        return int(values.str.contains(pattern).sum()) / len(values)


def _innermost(name: str) -> str:
    """'id' for 'doc.id' and 'INPUT:id', and 'Answer' for 'Answer (A-D)'."""
    return re.split("[.:]", re.sub(r" \([^()]*\)$", "", name))[-1]


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
