"""Ids as text: trimmed, and with each accented letter in one form."""

from collections.abc import Sequence

import polars as pl

from votecast.readers.grids.grid import Batch
from votecast.votes.matching import text_column

_JOIN = " / "  # between the values of several columns that make one id


def ids(batch: Batch, columns: Sequence[str]) -> pl.Series:
    pieces = [
        text_column(column)
        if batch.plain or column.dtype.is_numeric()
        else tidy(text_column(column))
        for column in map(batch.frame.get_column, columns)
    ]
    if len(pieces) == 1:
        return pieces[0]
    joined = pl.concat_str([pl.lit(piece.replace("", None)) for piece in pieces], separator=_JOIN)
    return pl.select(joined).to_series()


def tidy(texts: pl.Series) -> pl.Series:
    """Looking is several times as quick as trimming, and ids are seldom padded."""
    if texts.str.len_bytes().sum() != texts.str.len_chars().sum():
        return texts.str.normalize("NFC").str.strip_chars().str.strip_chars("\ufeff\u200b")
    padded = (texts < "!").any() or (texts.str.tail(1) < "!").any()
    return texts.str.strip_chars() if padded else texts


def is_empty(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().fill_null("") == ""
