"""An order of items and voters that follows from the votes, not from ids or positions.

Seeded splits of that order give the same result however the source was arranged. The method is
colour refinement: an answer is hashed from its voters, an item from its answers, a voter from
their answers and items, round after round. Equal fingerprints mean interchangeable, in practice.
"""

import numpy as np

from votecast.analysis.voters.seats import Seats
from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.kernels import kernel
from votecast.votes.tally import Tally

_EFFORT = 5_000_000  # votes times rounds
_ROUNDS = (2, 12)


def content_order(seats: Seats, tally: Tally, voter_weights: Floats | None) -> tuple[Ints, Ints]:
    """The items that have seats, and all voters, each sorted by fingerprint."""
    cell_starts = np.require(tally.starts, np.int64, ("C", "W"))
    item_seeds = _bits(seats.item_weights)
    item_prints = np.zeros(len(item_seeds), dtype=np.uint64)
    voter_prints = _bits(np.ones(seats.voter_count) if voter_weights is None else voter_weights)
    scratch = np.zeros(int(np.diff(cell_starts).max()) + 1, dtype=np.uint64)

    def refine(prints: Ints) -> Ints:
        refined = prints.copy()
        _refine(
            seats.items,
            seats.ballot_starts,
            seats.ballot_voters,
            seats.ballot_cells,
            cell_starts,
            seats.right,
            item_seeds,
            _mixed(prints),
            scratch,
            item_prints,
            refined,
        )
        return refined

    for _ in range(int(np.clip(_EFFORT // len(seats.ballot_voters), *_ROUNDS))):
        voter_prints = refine(voter_prints)
    voters = np.argsort(voter_prints, kind="stable")
    if (np.diff(voter_prints[voters]) == 0).any():
        # Voters that mirror each other may come in either order, if their items follow suit.
        refine(np.argsort(voters).astype(np.uint64))
    return seats.items[np.argsort(item_prints[seats.items])], voters


def _bits(weights: Floats) -> Ints:
    """Single precision hides the rounding of weights that were divided by their sum."""
    return (weights / weights.max()).astype(np.float32).view(np.uint32).astype(np.uint64)


def _mixed(value: Ints) -> Ints:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    value = value + np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


_mix = kernel()(_mixed)


@kernel()
def _refine(
    items: Ints,
    bounds: Ints,
    voters: Ints,
    cells: Ints,
    cell_starts: Ints,
    right: Bools,
    item_seeds: Ints,
    voter_prints: Ints,
    answers: Ints,
    item_prints: Ints,
    refined: Ints,
) -> None:
    """One round. Sums ignore order. `answers` has the item's blanks in place 0, then its cells."""
    for item in items:
        shift = cell_starts[item] - 1
        places = cell_starts[item + 1] - shift
        answers[0] = 2
        for place in range(1, places):
            answers[place] = right[shift + place]
        for ballot in range(bounds[item], bounds[item + 1]):
            answers[cells[ballot] - shift if cells[ballot] >= 0 else 0] += voter_prints[
                voters[ballot]
            ]
        whole = item_seeds[item]
        for place in range(places):
            whole += _mix(answers[place])
        item_prints[item] = whole
        for place in range(places):
            answers[place] = _mix(answers[place] + whole)
        for ballot in range(bounds[item], bounds[item + 1]):
            refined[voters[ballot]] += answers[cells[ballot] - shift if cells[ballot] >= 0 else 0]
