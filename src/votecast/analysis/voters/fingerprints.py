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

_EFFORT = 3_000_000  # rounds times the cost of one, in votes
_ROUNDS = (2, 12)
_MOST_MIRRORS = 32


def content_order(seats: Seats, tally: Tally, voter_weights: Floats | None) -> tuple[Ints, Ints]:
    """The items that have seats, and all voters, each sorted by fingerprint."""
    cell_starts = np.require(tally.starts, np.int64, ("C", "W"))
    item_seeds = _bits(seats.item_weights)
    item_prints = np.zeros(len(item_seeds), dtype=np.uint64)
    scratch = np.zeros(int(np.diff(cell_starts).max()) + 1, dtype=np.uint64)
    ballots = (seats.items, seats.ballot_starts, seats.ballot_voters, seats.ballot_cells)
    affordable = _EFFORT // (len(seats.ballot_voters) + 10 * (len(seats.items) + seats.voter_count))
    rounds = int(np.clip(affordable, *_ROUNDS))

    def refine(prints: Ints, times: int, seeds: Ints = item_seeds) -> Ints:
        for _ in range(times):
            before, prints = _mixed(prints), prints.copy()
            _refine(*ballots, cell_starts, seats.right, seeds, before, scratch, item_prints, prints)
        return prints

    weights = np.ones(seats.voter_count) if voter_weights is None else voter_weights
    prints = refine(_bits(weights), rounds)
    # Voters may mirror each other, as in a rota. Marking any one of them gives the same pattern.
    for _ in range(min(affordable // rounds, _MOST_MIRRORS)):
        order = np.argsort(prints)
        places = refine(prints, 1, np.arange(len(item_seeds), dtype=np.uint64))  # equal for twins
        mirrors = order[1:][(np.diff(prints[order]) == 0) & (np.diff(places[order]) != 0)]
        if not len(mirrors):
            break
        prints = refine(prints + (places == places[mirrors[0]]), rounds)
    voters = np.argsort(prints, kind="stable")
    if affordable >= rounds or (np.diff(prints[voters]) == 0).any():
        refine(np.argsort(voters).astype(np.uint64), 1)  # items follow the order of the voters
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
