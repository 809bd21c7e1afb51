"""Drawing members of a pool with replacement, from a seed for each row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.ensembles.members.row_hashes import Hashes, stream

# Up to this size members are drawn one by one; above it, a row's counts are drawn at once.
_ONE_BY_ONE = 1024
_DRAWS_IN_MEMORY = 1 << 21


class Draw(NamedTuple):
    """One member, the rows that drew it, and how often each did."""

    member: int
    rows: Ints
    times: Ints


def draws_by_row(seeds: Hashes, chances: Floats, size: int) -> Iterator[Draw]:
    """Draw `size` members for each seed. A row's draws depend on its own seed alone."""
    draw, width = (_one_by_one, size) if size <= _ONE_BY_ONE else (_at_once, len(chances))
    batch = max(1, _DRAWS_IN_MEMORY // width)
    for start in range(0, len(seeds), batch):
        members, rows, times = draw(seeds[start : start + batch], chances, size)
        edges = np.searchsorted(members, np.arange(len(chances) + 1))
        for member in np.flatnonzero(np.diff(edges)):
            own = slice(edges[member], edges[member + 1])
            yield Draw(int(member), start + rows[own], times[own])


def shared_draws(seed: int, chances: Floats, size: int, rows: int) -> Iterator[Draw]:
    """Draw `size` members once, for all rows."""
    counts = np.random.default_rng(seed).multinomial(size, chances)
    for member in np.flatnonzero(counts):
        yield Draw(int(member), np.arange(rows), np.full(rows, counts[member]))


def _one_by_one(seeds: Hashes, chances: Floats, size: int) -> tuple[Ints, Ints, Ints]:
    uniform = (stream(seeds, size) >> np.uint64(11)) * 2.0**-53
    if np.ptp(chances) == 0:
        drawn = (uniform * len(chances)).astype(np.int64)
    else:
        bounds = np.cumsum(chances)
        drawn = np.searchsorted(bounds / bounds[-1], uniform, side="right")
    pairs = drawn * len(seeds) + np.arange(len(seeds))[:, np.newaxis]
    distinct, times = np.unique(pairs, return_counts=True)
    members, rows = np.divmod(distinct, len(seeds))
    return members, rows, times


def _at_once(seeds: Hashes, chances: Floats, size: int) -> tuple[Ints, Ints, Ints]:
    counts = np.array([np.random.default_rng(seed).multinomial(size, chances) for seed in seeds])
    members, rows = np.nonzero(counts.T)
    return members, rows, counts[rows, members]
