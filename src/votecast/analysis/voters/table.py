"""Each voter's accuracy."""

import numpy as np
import polars as pl

from votecast.analysis.intervals import share_interval
from votecast.analysis.voters.seats import Seats


def voter_table(seats: Seats, names: pl.Series) -> pl.DataFrame:
    """Columns voter, votes, accuracy, low and high, sorted by `low`: the surest to be good first.

    Only votes on scored items count. Repeated votes on an item count as their mean, once. The
    interval is on the number of equal items that the voter's weighted items are worth.
    """
    votes, _, weight, squares, right = seats.voter_sums.T
    seen = squares > 0
    columns = np.full((3, len(names)), np.nan)
    columns[:, seen] = share_interval(right[seen] / weight[seen], weight[seen] ** 2 / squares[seen])
    accuracy, low, high = columns
    table = pl.DataFrame(
        {
            "voter": names,
            "votes": votes.astype(np.int64),
            "accuracy": accuracy,
            "low": low,
            "high": high,
        }
    )
    return table.fill_nan(None).sort(
        pl.col("low").round(12), descending=True, nulls_last=True, maintain_order=True
    )
