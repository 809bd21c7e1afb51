"""Ionosphere and Pima, from a folder or from OpenML."""

import socket
import warnings
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn import datasets

from votecast.base.arrays import Floats
from votecast.base.errors import VotecastError
from votecast.base.progress import announce
from votecast.base.text import one_line, quoted

_WAIT_SECONDS = 15
_MAX_BYTES = 5_000_000
_MAX_ROWS = 2_000
_LEAST_OF_A_CLASS = 5


@dataclass(frozen=True)
class Source:
    name: str
    file: str
    openml_id: int
    shape: tuple[int, int]


IONOSPHERE = Source("Ionosphere", "ionosphere.csv", 59, (351, 34))
PIMA = Source("Pima", "pima.csv", 37, (768, 8))


@dataclass(frozen=True)
class Table:
    name: str
    X: Floats
    y: NDArray[np.str_]


class Unavailable(Exception):
    """A table cannot be had, so its figures are left out."""


def load(source: Source, folder: Path | None) -> Table:
    """With a folder, the network is never used."""
    if folder is None:
        return _fetch(source)
    path = folder / source.file
    if not path.is_file():
        raise Unavailable(f"there is no {path}")
    X, y = _read(path)
    counts = np.unique(y, return_counts=True)[1]
    if len(counts) != 2 or counts.min() < _LEAST_OF_A_CLASS or len(y) > _MAX_ROWS:
        raise VotecastError(
            f"{path} is not {source.name}: that has {source.shape[0]} rows and two classes, in "
            f"the last column. This has {len(y):,} rows and {len(counts):,} values there. "
            "Replace the file, or remove it to leave its figures out."
        )
    if X.shape != source.shape:
        announce(
            f"{path} has {len(X):,} rows and {X.shape[1]:,} features, where {source.name} has "
            f"{source.shape[0]} and {source.shape[1]}. Its figures will differ from the paper's."
        )
    return Table(source.name, X, y)


def _fetch(source: Source) -> Table:
    announce(f"Getting {source.name} from OpenML.")
    patience = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_WAIT_SECONDS)  # scikit-learn would wait for ever
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A network error occurred")
            # The default parser needs pandas.
            X, y = datasets.fetch_openml(
                data_id=source.openml_id,
                return_X_y=True,
                as_frame=False,
                parser="liac-arff",
                n_retries=1,
            )
    except (OSError, HTTPException, EOFError, ValueError) as error:
        raise Unavailable(
            f"OpenML did not deliver it ({one_line(str(error), 100)}); "
            f"pass --data with a folder that holds {source.file}"
        ) from error
    finally:
        socket.setdefaulttimeout(patience)
    return Table(source.name, np.asarray(X, np.float64), np.asarray(y, str))


def _read(path: Path) -> tuple[Floats, NDArray[Any]]:
    """Numbers and then the class, with or without a header."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise VotecastError(f"{path} is far larger than the paper's table. Replace it.")
        cells = pl.read_csv(path.read_bytes(), has_header=False, infer_schema=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        reason = one_line(str(error).partition("\n")[0], 100)
        raise VotecastError(f"Cannot read {path} as CSV: {reason}.") from error
    if cells.width < 2:
        raise VotecastError(f"{path} has one column. Part the features and the class with commas.")
    cells = cells.select(pl.all().str.strip_chars().fill_null(""))
    text = cells.to_numpy().astype(str)
    X = cells[:, :-1].cast(pl.Float64, strict=False).to_numpy()
    rows = (text != "").any(axis=1)
    rows[0] &= np.isfinite(X[0]).any()  # a header holds no number
    bad = np.column_stack([~(np.abs(X) < 1e30), text[:, -1] == ""]) & rows[:, None]
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise VotecastError(
            f"{path}, line {row + 1}, column {column + 1}: found {quoted(text[row, column])}. "
            "Every row needs numbers, and then its class in the last column."
        )
    return X[rows], text[rows, -1]
