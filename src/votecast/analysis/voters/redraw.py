"""The tallies that the same items would have under bootstrap samples of the voters."""

import numpy as np

from votecast.analysis.voters.panel import Panel
from votecast.base.arrays import Floats, Ints
from votecast.base.kernels import kernel
from votecast.votes.tally import Tally


def redraw_voters(panel: Panel, count: int, crowds: int) -> Tally:
    """Row k * crowds + b is the panel's item k, of its first `count`, as crowd b answered it.

    A voter who is drawn twice casts all their votes twice. An item may be left without votes.
    """
    seats, tally = panel.seats, panel.tally.take(np.arange(count))
    items = panel.items[:count]
    present = panel.voter_order[seats.voter_sums[panel.voter_order, 0] > 0]
    rng = np.random.default_rng(2)
    copies = np.zeros((crowds, seats.voter_count), dtype=np.int32)
    for crowd in copies:
        crowd[present] = np.bincount(
            rng.integers(len(present), size=len(present)), None, len(present)
        )
    copies = np.ascontiguousarray(copies.T)

    cells = len(tally.counts)
    shifts = tally.starts[:-1] - panel.first_cells[:count]

    def summed(voter_weights: Floats) -> Floats:
        sums = np.zeros((cells + count, crowds))
        _add_copies(
            items,
            seats.ballot_starts,
            seats.ballot_voters,
            seats.ballot_cells,
            shifts,
            voter_weights,
            copies,
            sums,
        )
        return sums

    counts = summed(np.ones(seats.voter_count)).astype(np.int64)
    weights = None
    if panel.voter_weights is not None:
        weights = summed(np.array(panel.voter_weights, dtype=np.float64))
    return _stacked(tally, counts, weights)


def _stacked(tally: Tally, counts: Ints, weights: Floats | None) -> Tally:
    """`counts` and `weights` have a column for each crowd; a row for each cell, then for blanks."""
    cells, crowds = len(tally.counts), counts.shape[1]
    cell, crowd = np.nonzero(counts[:cells])
    rows = tally.answer_items[cell].astype(np.int64) * crowds + crowd
    found = counts[cell, crowd]
    order = np.argsort(rows * (found.max(initial=0) + 1) - found, kind="stable")
    cell, crowd = cell[order], crowd[order]
    blanks = counts[cells:].ravel()
    return Tally(
        starts=np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=len(blanks)))]),
        counts=found[order],
        right=tally.right[cell],
        labels=tally.labels[cell],
        spellings=tally.spellings,
        blanks=blanks,
        weights=None if weights is None else weights[cell, crowd],
        blank_weights=None if weights is None else weights[cells:].ravel(),
    )


@kernel()
def _add_copies(
    items: Ints,
    bounds: Ints,
    voters: Ints,
    cells: Ints,
    shifts: Ints,
    voter_weights: Floats,
    copies: Ints,
    sums: Floats,
) -> None:
    for row in range(len(items)):
        blank = len(sums) - len(items) + row
        for ballot in range(bounds[items[row]], bounds[items[row] + 1]):
            voter = voters[ballot]
            place = cells[ballot] + shifts[row] if cells[ballot] >= 0 else blank
            weight = voter_weights[voter]
            for crowd in range(sums.shape[1]):
                sums[place, crowd] += weight * copies[voter, crowd]
