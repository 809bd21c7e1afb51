"""From a table's columns to numbers that any learner takes. Nothing here sees the truth."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from votecast.base.arrays import Floats, Ints
from votecast.base.errors import VotecastError
from votecast.base.text import quoted

_MOST_LEVELS = 32  # of a text column, that get an indicator each
_LEAST_ROWS_FOR_ID = 10
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|uuid|index|row|unnamed)([^a-z]|$))|[a-z](Id|ID)$")
_LARGEST = float(np.finfo(np.float32).max)  # trees compute in single precision


def looks_like_id(column: pl.Series) -> bool:
    """Whether a column names or counts the rows. In a sorted table that gives the truth away."""
    values = column.drop_nulls()
    if len(values) < _LEAST_ROWS_FOR_ID or values.n_unique() < 0.95 * len(values):
        return False
    if not column.dtype.is_numeric():
        return True
    numbers = values.to_numpy()
    counts_rows = np.ptp(numbers) < 1.1 * len(numbers)
    return bool((numbers % 1 == 0).all() and (counts_rows or _ID_NAME.search(column.name)))


def check_range(column: pl.Series, place: Callable[[int], str]) -> None:
    if column.dtype.is_numeric() and len(beyond := (column.abs() > _LARGEST).arg_true()):
        raise VotecastError(
            f"{place(beyond[0])}: {column[beyond[0]]} in column {quoted(column.name)} "
            "is too large to learn from. Empty the cell, or --ignore the column."
        )


def feature_matrix(frame: pl.DataFrame, *, for_trees: bool) -> Floats:
    """Trees take gaps as they are. For others, gaps are filled and numbers standardised."""
    columns: list[Floats] = []
    for column in frame:
        if not column.dtype.is_numeric():
            columns += _from_text(column, for_trees)
        elif for_trees:
            columns.append(_for_trees(column.to_numpy()))
        else:
            columns += _standardised(column.to_numpy())
    return np.column_stack(columns).astype(np.float32 if for_trees else np.float64, copy=False)


def dense_ranks(column: pl.Series) -> Ints:
    """1 for the least value, 2 for the next, and 0 where it is missing."""
    return column.rank("dense").fill_null(0).to_numpy()


def _for_trees(numbers: Floats) -> Floats:
    """The numbers, or their ranks where trees would take different values for equal ones."""
    distinct, ranks = np.unique(numbers, return_inverse=True)
    gaps = np.diff(distinct[~np.isnan(distinct)].astype(np.float32))
    if (gaps <= 2e-7).sum() > len(gaps) / 10:  # scikit-learn does not split a gap below 1e-7
        return np.where(np.isnan(numbers), np.nan, ranks)
    return numbers


def _standardised(numbers: Floats) -> list[Floats]:
    missing = np.isnan(numbers)
    filled = np.where(missing, np.nanmedian(numbers), numbers)
    scaled = (filled - filled.mean()) / (filled.std() or 1)
    return [scaled, missing.astype(np.float32)] if missing.any() else [scaled]


def _from_text(column: pl.Series, for_trees: bool) -> list[Floats]:
    """An indicator for each common value. A missing value is a value like any other."""
    ranks = dense_ranks(column)
    counts = np.bincount(ranks)
    levels = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    common = levels[: 1 if len(levels) == 2 else _MOST_LEVELS]
    indicators = [(ranks == level).astype(np.float32) for level in common]
    if for_trees and len(levels) > _MOST_LEVELS:  # by rank, a tree can reach the rare values too
        indicators.append(ranks.astype(np.float32))
    return indicators


def merges_rare_values(column: pl.Series, *, for_trees: bool) -> bool:
    return not (for_trees or column.dtype.is_numeric()) and column.n_unique() > _MOST_LEVELS + 1
