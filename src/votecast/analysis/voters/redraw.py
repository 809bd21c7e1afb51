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
    entries, tally = panel.entries, panel.tally.take(np.arange(count))
    items = panel.items[:count]
    present = panel.voter_order[entries.voter_sums[panel.voter_order, 0] > 0]
    rng = np.random.default_rng(2)
    copies = np.zeros((crowds, entries.voter_count), dtype=np.int32)
    for crowd in copies:
        crowd[present] = np.bincount(
            rng.integers(len(present), size=len(present)), None, len(present)
        )
    copies = np.ascontiguousarray(copies.T)

    answers = len(tally.counts)
    shifts = tally.starts[:-1] - panel.first_answers[:count]

    def summed(voter_weights: Floats) -> Floats:
        sums = np.zeros((answers + count, crowds))
        _add_copies(
            items,
            entries.vote_starts,
            entries.vote_voters,
            entries.vote_answers,
            shifts,
            voter_weights,
            copies,
            sums,
        )
        return sums

    counts = summed(np.ones(entries.voter_count)).astype(np.int64)
    weights = None
    if panel.voter_weights is not None:
        weights = summed(np.array(panel.voter_weights, dtype=np.float64))
    return _stacked(tally, counts, weights)


def _stacked(tally: Tally, counts: Ints, weights: Floats | None) -> Tally:
    """Both arrays have a column for each crowd; a row for each answer, then for blanks."""
    answers, crowds = len(tally.counts), counts.shape[1]
    answer, crowd = np.nonzero(counts[:answers])
    rows = tally.answer_items[answer].astype(np.int64) * crowds + crowd
    found = counts[answer, crowd]
    order = np.argsort(rows * (found.max(initial=0) + 1) - found, kind="stable")
    answer, crowd = answer[order], crowd[order]
    blanks = counts[answers:].ravel()
    return Tally(
        starts=np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=len(blanks)))]),
        counts=found[order],
        right=tally.right[answer],
        labels=tally.labels[answer],
        spellings=tally.spellings,
        blanks=blanks,
        weights=None if weights is None else weights[answer, crowd],
        blank_weights=None if weights is None else weights[answers:].ravel(),
    )


@kernel()
def _add_copies(
    items: Ints,
    bounds: Ints,
    voters: Ints,
    answers: Ints,
    shifts: Ints,
    voter_weights: Floats,
    copies: Ints,
    sums: Floats,
) -> None:
    for row in range(len(items)):
        blank = len(sums) - len(items) + row
        for vote in range(bounds[items[row]], bounds[items[row] + 1]):
            voter = voters[vote]
            place = answers[vote] + shifts[row] if answers[vote] >= 0 else blank
            weight = voter_weights[voter]
            for crowd in range(sums.shape[1]):
                sums[place, crowd] += weight * copies[voter, crowd]
