"""The options that every curve has: its sizes, how votes are drawn, and what a tie scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from votecast.base.arrays import Ints
from votecast.base.errors import VotecastError, check_choice, check_count
from votecast.votes.tally import Tally

DRAWS = ("fresh", "pool")
TIES = ("split", "wrong")
LARGEST_SIZE = 1_000_000
MOST_SIZES = 20_000
_DEFAULT_SIZES_UP_TO = 100_000
_THINNED_STEP = 1.05


@dataclass(frozen=True)
class Options:
    """The arguments of `analyze`. Those that depend on the votes are checked against them."""

    sizes: Any = None
    draw: str | None = None
    ties: str = "split"
    tolerance: float = 0.005
    forecast: int | None = None
    target: float | None = None
    cost: float | None = None
    price: float | None = None
    combine: str = "vote"
    metric: str | None = None

    def sizes_for(self, tally: Tally, draw: str) -> tuple[Ints, Ints]:
        """The sizes asked for, and those together with all recorded ones."""
        recorded = checked_sizes(tally, None, draw)
        asked = recorded if self.sizes is None else checked_sizes(tally, self.sizes, draw)
        if self.forecast is not None:
            last = check_count("forecast", self.forecast, most=LARGEST_SIZE)
            asked = np.union1d(asked, sizes_up_to(last) if self.sizes is None else [last])
        return asked, np.union1d(asked, recorded)


def checked_draw(tally: Tally, draw: str | None, ties: str) -> str:
    """The way to draw, with its default filled in. It checks `ties` too."""
    check_choice("ties", ties, TIES)
    if draw is None:
        return "fresh" if tally.weights is None else "pool"
    check_choice("draw", draw, DRAWS)
    if draw == "fresh" and tally.weights is not None:
        raise VotecastError(
            'draw="fresh" treats all votes alike, and these voters have unequal weights. '
            'Use draw="pool", or leave the weights out.'
        )
    return draw


def checked_sizes(tally: Tally, sizes: Any, draw: str) -> Ints:
    """The sizes, rising and each once."""
    most_votes = int(tally.sizes.max())
    if sizes is None:
        return sizes_up_to(min(most_votes, LARGEST_SIZE) if draw == "pool" else most_votes)
    sizes = sizes.tolist() if isinstance(sizes, np.ndarray) else sizes
    several = isinstance(sizes, Iterable) and not isinstance(sizes, str)
    listed = list(islice(sizes, MOST_SIZES + 1)) if several else [sizes]
    if not 0 < len(listed) <= MOST_SIZES:
        raise VotecastError(f"sizes must hold from 1 to {MOST_SIZES:,} sizes, such as [1, 8, 64].")
    wholes = (
        int(size) if isinstance(size, float) and size.is_integer() else size for size in listed
    )
    return np.unique([check_count("A size", size, most=LARGEST_SIZE) for size in wholes])


def checked_cost(name: str, cost: Any, of: str = "one vote") -> float:
    if isinstance(cost, bool) or not isinstance(cost, Real) or not 0 < float(cost) < 1e100:
        raise VotecastError(f"{name} is the price of {of}: a number above 0, not {cost!r}.")
    return float(cost)


def sizes_up_to(largest: int, *, every_up_to: int = 1024) -> Ints:
    """Every size up to `every_up_to`, then odd sizes 5% apart up to 100,000, and the largest."""
    sizes = list(range(1, min(largest, every_up_to) + 1))
    size = every_up_to
    while (size := int(size * _THINNED_STEP) | 1) < min(largest, _DEFAULT_SIZES_UP_TO):
        sizes.append(size)
    return np.unique([*sizes, largest])
