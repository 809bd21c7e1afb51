"""Notes on how far results can be trusted, and their order."""

from collections.abc import Iterable, Mapping
from typing import get_args

import numpy as np

from votecast.analysis.accuracy import VoteAccuracy
from votecast.analysis.advice import FEW_ITEMS
from votecast.base.notes import Kind, Note
from votecast.base.text import counted, listed, of_kind, percent
from votecast.report.facts.wording import notes_of
from votecast.votes.record import Record

POOL_BY_WEIGHT = (
    "Voter weights differ, so votes are drawn by weight and with replacement (draw pool), and one "
    "voter may be drawn twice. Without weights each votes once."
)


def in_order(notes: Iterable[str]) -> tuple[Note, ...]:
    """The reading, doubts, then remarks."""
    listed = list(dict.fromkeys(notes))
    return tuple(Note(note, kind) for kind in get_args(Kind) for note in of_kind(listed, kind))


def merged(notes: Mapping[str, Iterable[str]]) -> tuple[Note, ...]:
    """The notes of several sets of votes, each once, and named unless all have it."""
    owners: dict[Note, list[str]] = {}
    for name, own in notes.items():
        for note in in_order(own):
            owners.setdefault(note, []).append(name)
    return in_order(
        note if len(names) == len(notes) else Note(f"{listed(names, 3, 80)}: {note}", note.kind)
        for note, names in owners.items()
    )


def source_notes(record: Record) -> list[str]:
    """What every result drawn from this source must carry."""
    notes: list[str] = [*notes_of(record.facts)]
    if record.marks_only:
        notes.append(
            "There are only right/wrong marks, so all wrong votes count as one answer. Beyond "
            "one vote every accuracy is a lower bound: wrong answers that differ split their vote."
        )
    if record.stopped_early:
        notes.append(
            "These votes were stopped early, so the curve is biased: an item's votes ended when "
            "they happened to agree. For a curve, sample a fixed size."
        )
    return notes


def curve_notes(vote: VoteAccuracy) -> list[str]:
    record, sizes, size, notes = vote.record, vote.tally.sizes, vote.recommended.size, []
    if vote.draw == "pool" and vote.options.draw is None:
        whole = vote.limit.value
        notes.append(f"{POOL_BY_WEIGHT} The weighted vote of all reaches {percent(whole)}.")
    if vote.draw == "fresh" and size > sizes.min() and not record.stopped_early:
        remedy = (
            "A row has out-of-bag votes from only about a third of the members: train more "
            "members, or use a test set."
            if record.out_of_bag
            else "More votes on those items would settle it."
        )
        notes.append(
            f"At size {size:,} the curve is partial: {np.sum(sizes < size):,} of "
            f"{counted(len(sizes), 'item')} had fewer votes, so it may flatten too early. {remedy}"
        )
    if vote.draw == "pool" and vote.last_size > sizes.max():
        notes.append(
            "Sizes beyond the recorded votes draw those votes again. That is exact for this "
            "pool, and is no forecast of what new votes would give."
        )
    if vote.units < FEW_ITEMS:
        few = counted(vote.units, "item" if vote.clusters is None else "cluster")
        notes.append(f"With {few}, other items could well need other sizes.")
    return notes
