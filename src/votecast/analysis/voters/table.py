"""Each voter's accuracy."""

import numpy as np
import polars as pl

from votecast.analysis.voters.estimate import Z
from votecast.analysis.voters.seats import Seats


def voter_table(seats: Seats, names: pl.Series) -> pl.DataFrame:
    """Columns voter, votes, accuracy, low and high, sorted by `low`: the surest to be good first.

    Only votes on scored items count. Repeated votes on an item count as their mean, once. The
    interval is Wilson's, on the number of equal items that the voter's weighted items are worth.
    """
    votes, _, weight, squares, right = seats.voter_sums.T
    with np.errstate(invalid="ignore", divide="ignore"):
        accuracy = right / weight
        pull = Z**2 * squares / weight**2
        centre = (accuracy + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * accuracy * (1 - accuracy) + pull**2 / 4) / (1 + pull)
    table = pl.DataFrame(
        {
            "voter": names,
            "votes": votes.astype(np.int64),
            "accuracy": accuracy,
            "low": np.clip(centre - reach, 0, accuracy),
            "high": np.clip(centre + reach, accuracy, 1),
        }
    )
    return table.fill_nan(None).sort(
        pl.col("low").round(12), descending=True, nulls_last=True, maintain_order=True
    )
