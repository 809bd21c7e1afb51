"""Turning arguments into arrays, or saying what is wrong with them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.errors import VotecastError, check_choice, check_count

MAX_SIZE = 10**12


def as_numbers(name: str, values: ArrayLike) -> NDArray[Any]:
    """An array of booleans, integers or floats."""
    if np.ma.is_masked(values):
        raise VotecastError(f"{name} has masked entries. Fill them in, or leave them out.")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise VotecastError(f"{name} must be numbers, in rows of one length: {error}") from error
    if array.dtype.kind not in "biuf":
        raise VotecastError(f"{name} must be numbers, not text or other values ({array.dtype}).")
    return array


def require(name: str, array: NDArray[Any], good: Bools, wanted: str) -> None:
    """Name the first entry that is not good."""
    if not np.all(good):
        place = np.unravel_index(np.argmin(good), array.shape)
        where = f"{name}[{', '.join(map(str, place))}]" if place else name
        raise VotecastError(f"{where} must be {wanted}, not {array[place]}.")


def as_shares(name: str, values: ArrayLike) -> Floats:
    array = as_numbers(name, values).astype(np.float64)
    require(name, array, (array >= 0) & (array <= 1), "a share from 0 to 1 (0.65 means 65%)")
    return array


def as_share_list(name: str, values: ArrayLike, owner: str) -> Floats:
    array = as_shares(name, values)
    if array.ndim != 1 or not array.size:
        raise VotecastError(
            f"{name} must be a list with one accuracy for each {owner}, and at least one; "
            f"its shape is {array.shape}."
        )
    return array


def as_sizes(values: ArrayLike) -> Ints:
    if isinstance(values, range) and values[10**8 :]:
        raise VotecastError("size lists more than 100,000,000 sizes. Give the range a step.")
    array = as_numbers("size", values)
    whole = np.floor(array) == array if array.dtype.kind == "f" else array.dtype.kind != "b"
    good = whole & (array >= 1) & (array.astype(np.float64) <= MAX_SIZE)
    require("size", array, good, f"a whole number from 1 to {MAX_SIZE:,}")
    return array.astype(np.int64)


def check_size(size: int) -> int:
    return check_count("size", size, most=MAX_SIZE)


def check_ties(ties: str) -> None:
    check_choice("ties", ties, ("split", "wrong"))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Results are cached, so what they were computed from must not change."""
    array.flags.writeable = False
    return array
