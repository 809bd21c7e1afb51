"""The distinct spellings of a source, each matched once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from votecast.base.arrays import Bools, Ints
from votecast.base.sorting import ranks_of
from votecast.votes.matching import Matcher
from votecast.votes.parts import ALTERNATIVE, RIGHT_MARK, WRONG_MARK


@dataclass(frozen=True)
class Vocabulary:
    """Spellings sorted by their key, blanks first, so that one answer's spellings are neighbours.

    Spelling 0 is null. Key 0 is the blank, and as a truth's key it means that there is none.
    """

    spellings: pl.Series
    keys: Ints  # for each spelling
    truth_keys: Ints  # for each spelling; a list of accepted truths has a key of its own
    accepted: dict[int, tuple[int, ...]]  # for the key of each such list, its members' keys
    numbers: Ints  # the spelling for each code of the source
    matcher: Matcher

    @cached_property
    def is_mark(self) -> Bools:
        return self.spellings.is_in([RIGHT_MARK, WRONG_MARK]).fill_null(False).to_numpy()

    @cached_property
    def shown(self) -> pl.Series:
        shown = self.spellings.str.strip_chars().str.replace_all(ALTERNATIVE, " | ")
        return shown.replace({RIGHT_MARK: "(right)", WRONG_MARK: "(wrong)"})


def match_spellings(
    texts: pl.Series, groups: Sequence[pl.DataFrame], matcher: Matcher
) -> Vocabulary:
    """`texts` are in the order of the codes, null first. `groups` hold the counted rows."""
    is_truth, is_answer = (_used(groups, column, len(texts)) for column in ("truth", "answer"))
    may_list = is_truth & (not matcher.lists_are_answers)
    lists = {
        int(code): [one for one in texts[int(code)].split(ALTERNATIVE) if one.strip()]
        for code in np.flatnonzero(
            may_list & texts.str.contains(ALTERNATIVE).fill_null(False).to_numpy()
        )
    }
    members = [member for members in lists.values() for member in members]
    truths, voted = [*texts.filter(is_truth), *members], texts.filter(is_answer)
    matcher = matcher.given_truths(truths, voted, _winning_markers(texts, is_truth, groups))

    table = (
        pl.DataFrame({"text": [*texts, *members]}, schema={"text": pl.String})
        .with_columns(key=pl.Series(map(matcher.key, [*texts, *members]), dtype=pl.String))
        .with_row_index("code")
        .sort("key", "text")
        .with_columns(pl.col("key").rle_id().cast(pl.Int32))
    )
    numbers = ranks_of(table["code"].to_numpy())
    keys = table["key"].to_numpy()

    truth_keys = keys.copy()
    list_keys: dict[tuple[int, ...], int] = {}
    member_keys = iter(keys[numbers[len(texts) :]].tolist())
    for code, listed in lists.items():
        accepted = tuple(sorted({next(member_keys) for _ in listed} - {0})) or (0,)
        if len(accepted) > 1:
            accepted = (list_keys.setdefault(accepted, len(keys) + len(list_keys)),)
        truth_keys[numbers[code]] = accepted[0]
    accepted_by_key = {key: accepted for accepted, key in list_keys.items()}
    return Vocabulary(table["text"], keys, truth_keys, accepted_by_key, numbers, matcher)


def _used(groups: Sequence[pl.DataFrame], column: str, codes: int) -> Bools:
    used = np.zeros(codes, bool)
    for rows in groups:
        used[rows[column].drop_nulls().to_numpy() if column in rows else 0] = True
    used[0] = False
    return used


def _winning_markers(
    texts: pl.Series, is_truth: Bools, groups: Sequence[pl.DataFrame]
) -> Iterator[str]:
    """The truths such as NA that most votes on their items give: they are classes."""
    markers = texts.str.strip_chars().str.to_lowercase()
    for marker in set(markers.filter(is_truth)) & {"na", "nan", "null"}:
        codes = (markers == marker).arg_true().cast(pl.Int32).implode()
        own = pl.col("truth").is_in(codes).any().over("item")
        lead = pl.col("count").filter(own).dot(2 * pl.col("answer").filter(own).is_in(codes) - 1)
        if sum(rows.select(lead).item() or 0 for rows in groups if "truth" in rows) > 0:
            yield marker


def natural_order(ids: pl.Series) -> Ints:
    """The one order of ids: shorter first, so that 2 comes before 10, and then as text."""
    frame = ids.to_frame("id").select(pl.arg_sort_by(pl.col("id").str.len_bytes(), "id"))
    return frame.to_series().to_numpy().astype(np.int64)
