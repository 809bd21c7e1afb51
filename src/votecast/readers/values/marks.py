"""Right/wrong marks, as graders and spreadsheets write them."""

from collections.abc import Callable

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.readers.values.numbers import is_missing
from votecast.votes.matching import Matcher, text_column

_RIGHT = "right correct pass passed \u2713 \u2714 \u2705"
_WRONG = "wrong incorrect fail failed \u2717 \u2718 \u274c"
ONLY_MARKS = frozenset(f"{_RIGHT} {_WRONG}".split())  # unlike 1 and true, they are seldom answers

_MARKS = {
    **dict.fromkeys(f"1e0 true t yes y c wahr vrai verdadero ja oui {_RIGHT}".split(), True),
    **dict.fromkeys(f"0 false f no n i falsch faux falso nein non {_WRONG}".split(), False),
}
_MATCHER = Matcher("text", blanks=())


def _mark(text: str) -> bool | None:
    return _MARKS.get((_MATCHER.key(text.replace(",", ".")) or "").rstrip(".\ufe0f"))


def _spellings(column: pl.Series) -> list[str]:
    texts = text_column(column.unique().drop_nulls())
    return [text for text in texts if not is_missing(text.strip())]


def are_marks(column: pl.Series) -> bool:
    column = column.explode() if isinstance(column.dtype, pl.List) else column
    if column.dtype.is_nested() or column.n_unique() > 40:
        return False
    spellings = _spellings(column)
    return bool(spellings) and all(_mark(text) is not None for text in spellings)


def parse_marks(column: pl.Series, place: Callable[[int], str]) -> pl.Series:
    """True, False or null for each cell. `place` describes the row at an index."""
    if column.dtype == pl.Boolean:
        return column
    texts = text_column(column)
    marks = {text: _mark(text) for text in _spellings(texts)}
    if strays := [text for text, mark in marks.items() if mark is None]:
        index = texts.is_in(strays).arg_true()[0]
        raise VotecastError(
            f"{place(index)}: {quoted(texts[index])} is not a right/wrong mark. Use 1 and 0, or "
            "true and false. For numbers of right votes add --total; for the right answer use "
            "--truth."
        )
    return texts.replace_strict(
        pl.Series(list(marks), dtype=pl.String),
        pl.Series(list(marks.values()), dtype=pl.Boolean),
        default=None,
    )
