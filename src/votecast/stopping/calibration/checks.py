"""The few sizes at which a rule with a limit on rounds looks at the count."""

import numpy as np

from votecast.base.arrays import Floats


def best_checks(stops: Floats, rounds: int) -> tuple[int, ...]:
    """The ends of all rounds but the last that waste fewest votes, by dynamic programming.

    `stops[size]` is the share of items that a free rule ends there, up to the budget. Each is
    taken to wait for the end of its round.
    """
    sizes, ended = np.arange(len(stops)), np.cumsum(stops)
    # The votes of the items that end in a round from one size to a later one, or the same.
    spent = np.where(sizes[:, None] <= sizes, (ended - ended[:, None]) * sizes, np.inf)
    least, starts = spent[0], []
    for _ in range(min(rounds, len(stops)) - 1):
        starts.append((least[:, None] + spent).argmin(axis=0))
        least = least[starts[-1]] + spent[starts[-1], sizes]
    ends = [len(stops) - 1]
    for start in reversed(starts):
        ends.append(int(start[ends[-1]]))
    return tuple(sorted(set(ends) - {0, len(stops) - 1}))
