"""The accuracy of every size of vote."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from votecast.analysis.options import checked_draw, checked_sizes
from votecast.analysis.plurality import curve_moments
from votecast.analysis.scored import scored_items
from votecast.base.arrays import Floats, Ints
from votecast.votes.tally import Tally
from votecast.votes.votes import Votes, record_of


def curve(
    votes: Votes,
    *,
    sizes: int | Iterable[int] | None = None,
    draw: str | None = None,
    ties: str = "split",
) -> pl.DataFrame:
    """The exact accuracy of the most frequent answer among `size` votes, with a 95% interval.

    Parameters
    ----------
    sizes
        By default every size up to the most votes that an item has, thinned above 1,024.
    draw
        "fresh" averages over all subsets of the recorded votes, which is unbiased for new votes
        from the same source. "pool" draws from them with replacement, by voter weight, and is the
        default only where voter weights differ.
    ties
        "split" scores 1/m when the truth is one of m leaders; "wrong" scores 0.

    Returns
    -------
    A row for each size, rising: `size`, `accuracy`, `low`, `high` and `kind`. The interval is for
    new items. `kind` is "exact"; "partial" where some items have fewer votes and keep their
    all-votes value; or "forecast" beyond the recorded votes.

    Examples
    --------
    >>> votes = Votes([["2", "2", "1", "1", "1"]], ["1"])
    >>> curve(votes)["accuracy"].round(3).to_list()
    [0.6, 0.6, 0.7, 0.7, 1.0]
    """
    tally, weights, _ = scored_items(record_of(votes))
    draw = checked_draw(tally, draw, ties)
    return curve_of(tally, weights, checked_sizes(tally, sizes, draw), draw=draw, ties=ties)


def curve_of(
    tally: Tally, weights: Floats | None, sizes: Ints, *, draw: str, ties: str
) -> pl.DataFrame:
    kinds = size_kinds(tally, sizes, draw)
    recorded, beyond = sizes[kinds != "forecast"], sizes[kinds == "forecast"]
    estimates = []
    if len(recorded):
        estimates.append(curve_moments(tally, weights, recorded, draw=draw, ties=ties).interval())
    if len(beyond):
        from votecast.analysis.forecast.forecast import forecast

        estimates.append(forecast(tally, weights, beyond.astype(np.float64), ties=ties))
    accuracy, low, high = np.concatenate(estimates, axis=1)
    return pl.DataFrame(
        {"size": sizes, "accuracy": accuracy, "low": low, "high": high, "kind": kinds.tolist()}
    )


def size_kinds(tally: Tally, sizes: Ints, draw: str) -> np.ndarray:
    if draw == "pool":
        return np.full(len(sizes), "exact")
    beyond = np.where(sizes > tally.sizes.max(), "forecast", "partial")
    return np.where(sizes > tally.sizes.min(), beyond, "exact")
