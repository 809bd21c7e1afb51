"""What calibrating and planning both ask of a pilot."""

import numpy as np

from votecast.base.arrays import Floats
from votecast.base.errors import VotecastError
from votecast.base.sorting import sums_by
from votecast.base.text import counted
from votecast.votes.record import Record

LARGEST_BUDGET = 512  # a calibration's table grows with its cube


def needed(budget: int) -> str:
    return (
        f"A pilot needs {counted(budget, 'vote')} an item, as `votecast sample --size {budget}` "
        "records"
    )


def check_pilot(record: Record, budget: int) -> None:
    if record.stopped_early:
        raise VotecastError(
            "These votes were stopped early by a rule, so they do not show what the full budget "
            f"would have said. {needed(budget)}."
        )
    if record.marks_only:
        raise VotecastError(
            "These votes are only right/wrong marks, and a live rule sees answers. "
            f"{needed(budget)}, with the answer of each vote."
        )
    if record.tally.weights is not None:
        raise VotecastError("A stopping rule counts all votes alike. Leave out the voter weights.")
    if not len(record.tally.counts):
        raise VotecastError("Every vote of the pilot is blank. Check how answers are extracted.")


def item_weights(record: Record) -> Floats:
    weights = record.item_weights
    return np.ones(len(record.ids)) if weights is None else weights / weights.max()


def mean_tokens(record: Record, column: str = "tokens") -> Floats | None:
    """Of a vote on each item, if any are recorded. An item without them gets the average."""
    tokens = getattr(record.table, column, None)
    if record.table is None or tokens is None or np.isnan(tokens).all():
        return None
    sums, counts = (
        sums_by(record.table.items, each, len(record.ids))
        for each in (np.nan_to_num(tokens), ~np.isnan(tokens))
    )
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nanmean(tokens))


def listed_truths(record: Record) -> int:
    """A list is shown as 'a | b'. So is one answer of several ticks, but votes spell that."""
    listed = record.truths.filter(record.truths.str.contains(" | ", literal=True))
    voted = record.tally.spellings.gather(np.unique(record.tally.labels))
    return int((~listed.is_in(voted.implode())).sum())
