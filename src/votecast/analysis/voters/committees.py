"""The vote of the best-ranked few among an item's voters."""

import numpy as np

from votecast.analysis.voters.panel import Panel
from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.kernels import kernel

_LARGEST = 7


def committee_sizes(panel: Panel) -> list[int]:
    """1, and the odd sizes that are small beside an item's voters: 3 of 4, 5 of 9, 7 of 13."""
    usual = np.median(panel.seats.on(panel.items))
    largest = min(_LARGEST, max(3, int(usual + 1) // 2)) if usual > 3 else 1
    return list(range(1, largest + 1, 2))


def score_committees(
    panel: Panel, skill: Floats, sizes: list[int], ties: str
) -> tuple[Floats, Ints]:
    """Each item's score (items x sizes) from its most skilled voters alone, and its best voter.

    No two voters may have the same skill. Members have an equal weight, and keep all their votes.
    """
    seats = panel.seats
    scores = np.zeros((len(panel.items), sizes[-1]))
    chairs = np.empty(len(panel.items), dtype=np.int32)
    _score(
        panel.items,
        seats.starts,
        seats.voters,
        seats.ballot_starts,
        seats.ballot_voters,
        seats.ballot_cells,
        seats.right,
        skill,
        ties == "split",
        np.zeros(sizes[-1]),
        np.zeros(sizes[-1], dtype=np.int64),
        np.zeros((int(np.diff(panel.tally.starts).max()) + 1, 2), dtype=np.int64),
        scores,
        chairs,
    )
    return scores[:, np.array(sizes) - 1], chairs


@kernel()
def _score(
    items: Ints,
    starts: Ints,
    voters: Ints,
    bounds: Ints,
    ballot_voters: Ints,
    cells: Ints,
    right: Bools,
    skill: Floats,
    split: bool,
    top_skill: Floats,
    top_seats: Ints,
    heard: Ints,
    scores: Floats,
    chairs: Ints,
) -> None:
    """Members join best first. `heard` lists the cells that they voted for, with their counts."""
    largest = len(top_seats)
    for row in range(len(items)):
        item = items[row]
        members, bar = 0, -np.inf
        for seat in range(starts[item], starts[item + 1]):
            value = skill[voters[seat]]
            if value > bar:
                place = min(members, largest - 1)
                while place > 0 and top_skill[place - 1] < value:
                    top_skill[place], top_seats[place] = top_skill[place - 1], top_seats[place - 1]
                    place -= 1
                top_skill[place], top_seats[place] = value, seat
                members = min(members + 1, largest)
                if members == largest:
                    bar = top_skill[largest - 1]
        chairs[row] = voters[top_seats[0]]

        repeats = bounds[item + 1] - bounds[item] - (starts[item + 1] - starts[item])
        answers = lead = leaders = right_votes = 0
        for member in range(largest):
            if member < members:
                seat = top_seats[member]
                # Seats follow first votes, so none of this voter's ballots comes earlier.
                first = bounds[item] + seat - starts[item]
                for ballot in range(first, bounds[item + 1] if repeats else first + 1):
                    cell = cells[ballot]
                    if cell < 0 or ballot_voters[ballot] != voters[seat]:
                        continue
                    place = 0
                    while place < answers and heard[place, 0] != cell:
                        place += 1
                    if place == answers:
                        heard[place, 0], heard[place, 1] = cell, 0
                        answers += 1
                    heard[place, 1] += 1
                    right_votes += right[cell]
                    if heard[place, 1] > lead:
                        lead, leaders = heard[place, 1], 1
                    elif heard[place, 1] == lead:
                        leaders += 1
            if right_votes == lead > 0 and (split or leaders == 1):
                scores[row, member] = 1 / leaders
