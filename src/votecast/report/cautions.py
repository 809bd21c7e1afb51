"""Notes on how far the results of an analysis can be trusted."""

import numpy as np

from votecast.analysis.cautions import source_cautions
from votecast.base.text import counted
from votecast.report.findings import Agreement, Scores
from votecast.votes.record import Record

_FEW_ITEMS = 20


def cautions(record: Record, outcome: Scores | Agreement, draw: str) -> list[str]:
    notes = source_cautions(record)
    if isinstance(outcome, Agreement):
        return notes
    if record.marks_only and record.voters is not None:
        notes.append(
            "With marks alone a single voter is favoured: its accuracy is exact, and the vote's is "
            "a lower bound."
        )
    sizes = record.tally.sizes[record.scored]
    if outcome.at(outcome.enough_size)["kind"] == "partial" and not record.stopped_early:
        short = int(np.sum(sizes < outcome.enough_size))
        remedy = (
            "A row has out-of-bag votes from only about a third of the members: train more "
            "members, or use a test set."
            if record.out_of_bag
            else "More votes on those items would settle it."
        )
        notes.append(
            f"The enough size, {outcome.enough_size:,}, is among the partial rows: {short:,} of "
            f"{counted(len(sizes), 'item')} had fewer votes, so the curve may flatten too early. "
            + remedy
        )
    if draw == "pool" and outcome.recorded["size"][-1] > sizes.max():
        notes.append(
            "Sizes beyond the recorded votes draw those votes again. That is exact for this "
            "pool, and is no forecast of what new votes would give."
        )
    if len(sizes) < _FEW_ITEMS:
        notes.append(
            f"With {counted(len(sizes), 'item')}, other items could well need other sizes."
        )
    return notes
