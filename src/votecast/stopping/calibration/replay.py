"""Replaying recorded votes in random orders, under every rule of a family at once."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.base.kernels import kernel
from votecast.base.progress import progress
from votecast.stopping.calibration.family import RULES
from votecast.votes.tally import Tally

_LARGEST_URN = 100_000


class Profile(NamedTuple):
    """All of an item that a replay depends on."""

    counts: tuple[int, ...]  # of its answers, highest first
    blanks: int
    right: int = 0  # the count of the right answer


@dataclass(frozen=True)
class Replay:
    """Means over orders. Each array has a row for each item and a column for each rule."""

    size: Floats
    changed: Floats  # the answer is not among the leaders of the same order's full budget
    right: Floats
    fixed_changed: Floats  # a column for each fixed size instead


def profiles_of(tally: Tally) -> list[Profile]:
    counts, starts = tally.counts.tolist(), tally.starts.tolist()
    others = zip(tally.blanks.tolist(), tally.right_counts.tolist(), strict=True)
    return [
        Profile(tuple(counts[starts[item] : starts[item + 1]]), blanks, right)
        for item, (blanks, right) in enumerate(others)
    ]


def replay(profiles: Sequence[Profile], levels: Ints, orders: int, seed: int = 0) -> Replay:
    """An item's orders are seeded by its own counts: neither other items nor truth move them."""
    distinct = {profile: row for row, profile in enumerate(dict.fromkeys(profiles))}
    by_rule = np.zeros((len(distinct), 3, RULES + 1))
    by_size = np.zeros((len(distinct), len(levels) - 1))
    with progress("Replaying", len(distinct)) as advance:
        for profile, row in distinct.items():
            counts = np.array([*profile.counts, profile.blanks], np.int64)
            # Answers with equal counts are alike, so they share the credit of the right one.
            credit = (counts[:-1] == profile.right) / max(profile.counts.count(profile.right), 1)
            times = orders if np.count_nonzero(counts) > 1 else 1
            start = zlib.crc32(counts.astype("<i8").tobytes(), seed)
            _replay(_urn(counts, start), credit, levels, times, start, by_rule[row], by_size[row])
            by_rule[row] = by_rule[row].cumsum(axis=1) / times
            by_size[row] /= times
            advance(1)
    rows = [distinct[profile] for profile in profiles]
    size, changed, right = (by_rule[rows, part, :RULES] for part in range(3))
    return Replay(size, changed, right, by_size[rows])


def _urn(counts: Ints, seed: int) -> Ints:
    """The answer of each vote. Of an item with very many, a sample does as well."""
    if counts.sum() > _LARGEST_URN:
        counts = np.random.default_rng(seed).multinomial(_LARGEST_URN, counts / counts.sum())
    return np.repeat(np.arange(len(counts), dtype=np.int64), counts)


@kernel()
def _replay(
    urn: Ints, credit: Floats, levels: Ints, orders: int, seed: int, steps: Floats, fixed: Floats
) -> None:
    """Add each order's outcome to `steps`, as differences from one rule to the next."""
    np.random.seed(seed)  # noqa: NPY002 (Numba's own generator, not the user's)
    budget, blank = len(fixed), len(credit)
    order = urn[:budget]  # a view: the front of the urn is shuffled in place
    final, seen = np.zeros(blank + 1, np.int64), np.zeros(blank + 1, np.int64)
    for _ in range(orders):
        best = 0
        for drawn in range(budget):
            place = drawn + int(np.random.random() * (len(urn) - drawn))  # noqa: NPY002
            answer = urn[place]
            urn[place], urn[drawn] = urn[drawn], answer
            final[answer] += 1
            if answer != blank:
                best = max(best, final[answer])

        top = second = stopped = 0
        leader = blank
        for size in range(1, budget + 1):
            answer = order[size - 1]
            if answer != blank:
                seen[answer] += 1
                if answer == leader:
                    top += 1
                elif seen[answer] > top:
                    leader, top, second = answer, top + 1, top
                else:
                    second = max(second, seen[answer])
            changed = 1.0 if (0 if leader == blank else final[leader]) < best else 0.0
            fixed[size - 1] += changed
            level = levels[size, top, second]
            if level > stopped:
                right = 0.0 if leader == blank else credit[leader]
                for part, value in enumerate((1.0 * size, changed, right)):
                    steps[part, stopped] += value
                    steps[part, level] -= value
                stopped = level
        for answer in order:
            final[answer] = seen[answer] = 0
