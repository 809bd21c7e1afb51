"""The items that accuracy is measured on."""

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.base.errors import VotecastError
from votecast.votes.record import Record
from votecast.votes.tally import Tally


def scored_items(record: Record) -> tuple[Tally, Floats | None, Ints]:
    """The tally, the weights and the places of the items whose right answer is known."""
    items = np.flatnonzero(record.scored)
    if not len(items):
        raise VotecastError(
            "Accuracy needs the truth, and no item has one. Name it with truth= or truth_file=. "
            "Without it, vc.analyze tells how often a vote agrees with the vote of all."
        )
    weights = None if record.item_weights is None else record.item_weights[items]
    if weights is not None and not weights.any():
        raise VotecastError("Every item with a truth has weight 0. Some must have weight.")
    return record.tally if record.scored.all() else record.tally.take(items), weights, items
