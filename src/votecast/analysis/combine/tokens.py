"""What votes take in tokens."""

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.base.sorting import sums_by
from votecast.votes.record import Record


def tokens_by_size(record: Record, sizes: Ints) -> Floats | None:
    """The mean output tokens of an item at each size, blanks included; None if none are known.

    A vote without a count takes the average of its item's. Every size is priced in full, though
    some items may have fewer recorded votes.
    """
    table = record.table
    if table is None or table.tokens is None:
        return None
    known = ~np.isnan(table.tokens)
    counts = sums_by(table.items, known, len(record.ids))
    sums = sums_by(table.items[known], table.tokens[known], len(record.ids))
    weights = (counts > 0) * (1.0 if record.item_weights is None else record.item_weights)
    if record.scored.any():
        weights = weights * record.scored
    if not weights.any():
        return None
    return sizes * float(np.average(sums / np.maximum(counts, 1), weights=weights))
