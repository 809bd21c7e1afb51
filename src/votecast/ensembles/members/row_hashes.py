"""A 64-bit hash of each row's values: the same in any batch, container, process or session."""

from collections.abc import Iterator
from hashlib import blake2b
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

Hashes: TypeAlias = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mixed(values: Hashes) -> Hashes:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014). It keeps 0 at 0."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def stream(seeds: Hashes, length: int) -> Hashes:
    """The first `length` numbers that SplitMix64 gives from each seed, as seeds x length."""
    return mixed(seeds[:, np.newaxis] + _GOLDEN * np.arange(1, length + 1, dtype=np.uint64))


def row_hashes(X: Any, precision: DTypeLike = np.float64) -> Hashes:
    """Hash the rows of an array, a sparse matrix or a dataframe, with numbers at `precision`.

    A row's hash is a sum over its cells, to which a zero adds nothing. So a sparse row and its
    dense copy agree.
    """
    hashes = np.zeros(X.shape[0], np.uint64)
    width = X.shape[1] if len(X.shape) > 1 else 1
    factors = stream(np.zeros(1, np.uint64), width)[0] | np.uint64(1)
    if sparse.issparse(X):
        cells = X.tocoo(copy=True)
        cells.sum_duplicates()
        bits = _number_bits(cells.data, precision)
        np.add.at(hashes, cells.row, mixed(mixed(bits) * factors[cells.col]))
        return hashes
    for factor, column in zip(factors, _columns(X), strict=True):
        hashes += mixed(mixed(_bits(column, precision)) * factor)
    return hashes


def _columns(X: Any) -> Iterator[NDArray[Any]]:
    if isinstance(X, np.ndarray):
        yield from X.reshape(len(X), -1).T
    else:
        by_position = getattr(X, "iloc", X)
        for place in range(X.shape[1]):
            yield by_position[:, place].to_numpy()


def _bits(column: NDArray[Any], precision: DTypeLike) -> Hashes:
    if column.dtype.kind in "biuf":
        return _number_bits(column, precision)
    values = column.tolist()
    numbers = [value if isinstance(value, Real | np.bool_) else np.nan for value in values]
    bits = _number_bits(np.array(numbers, np.float64), precision)
    texts = {
        row: str(value)
        for row, value in enumerate(values)
        if value is not None and not isinstance(value, Real | np.bool_)
    }
    digests = {text: _digest(text) for text in set(texts.values())}
    bits[list(texts)] = np.array([digests[text] for text in texts.values()], np.uint64)
    return bits


def _number_bits(numbers: NDArray[Any], precision: DTypeLike) -> Hashes:
    with np.errstate(over="ignore"):
        values = numbers.astype(precision).astype(np.float64) + 0.0  # turns -0.0 into 0.0
    values[np.isnan(values)] = np.nan  # NaN has many bit patterns
    return values.view(np.uint64)


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())
