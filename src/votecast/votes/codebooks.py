"""Numbering the texts and the rows of a source as they are first seen.

They are told apart by two 64-bit hashes. That is several times faster than comparing texts, and
among a billion different ones the chance of any clash is about 1 in 10^20.
"""

import polars as pl

from votecast.base.arrays import Ints
from votecast.base.numbering import Numbering

_SEEDS = (0x243F6A8885A308D3, 0x13198A2E03707344)
NULL = 0  # the code of null in every codebook


def number_rows(rows: pl.DataFrame) -> tuple[Ints, Ints]:
    """Each row's number among the distinct rows, and where each of those first stands."""
    return Numbering().number(*(rows.hash_rows(seed).to_numpy() for seed in _SEEDS))


class Codebook:
    def __init__(self) -> None:
        self._numbering = Numbering()
        self._texts: list[pl.Series] = []
        self.codes(pl.Series([None], dtype=pl.String))

    def codes(self, texts: pl.Series) -> Ints:
        codes, new = self._numbering.number(*(texts.hash(seed).to_numpy() for seed in _SEEDS))
        if len(new):
            self._texts.append(texts.gather(new) + "")  # a copy, or it keeps the whole batch alive
        return codes

    def texts(self) -> pl.Series:
        """The text of each code."""
        return pl.concat(self._texts, rechunk=True)


class Codebooks:
    """Answers and truths share a codebook, so that their codes can be compared."""

    def __init__(self) -> None:
        self.items, self.spellings = Codebook(), Codebook()
        self.voters, self.groups = Codebook(), Codebook()

    def encode(self, frame: pl.DataFrame) -> pl.DataFrame:
        books = {
            "item": self.items,
            "answer": self.spellings,
            "truth": self.spellings,
            "group": self.groups,
        }
        return frame.with_columns(
            pl.Series(name, book.codes(frame[name]))
            for name, book in books.items()
            if name in frame
        )
