"""Numbering the texts of a source as they are first seen."""

import polars as pl


class Codebook:
    def __init__(self) -> None:
        self._kind = pl.Categorical(pl.Categories.random())
        # Polars forgets the numbering once no column uses it.
        self._anchor = pl.Series([""], dtype=self._kind)
        self._length = 1

    def codes(self, texts: pl.Series) -> pl.Series:
        codes = texts.cast(self._kind).to_physical().cast(pl.Int32)
        self._length = max(self._length, int(codes.fill_null(0).to_numpy().max(initial=0)) + 1)
        return codes

    def texts(self) -> pl.Series:
        """The text of each code."""
        codes = pl.int_range(self._length, dtype=pl.UInt32, eager=True)
        return codes.cat.to(self._kind).cast(pl.String)


class Codebooks:
    """Answers and truths share a codebook, so that their codes can be compared."""

    def __init__(self) -> None:
        self.items, self.spellings, self.voters = Codebook(), Codebook(), Codebook()
        self.groups = Codebook()

    def encode(self, frame: pl.DataFrame) -> pl.DataFrame:
        books = {
            "item": self.items,
            "answer": self.spellings,
            "truth": self.spellings,
            "voter": self.voters,
            "group": self.groups,
        }
        return frame.with_columns(
            book.codes(frame[name]) for name, book in books.items() if name in frame
        )
