"""Without a truth: the chance that a vote of each size agrees with the vote of all."""

from dataclasses import replace

import numpy as np
import polars as pl

from votecast.analysis.curve import size_kinds
from votecast.analysis.leads import strongest
from votecast.analysis.plurality import curve_moments
from votecast.base.arrays import Floats, Ints
from votecast.votes.tally import Tally


def agreement_curve(
    tally: Tally, weights: Floats | None, sizes: Ints, *, draw: str, ties: str
) -> pl.DataFrame:
    """`size`, `agreement`, `low`, `high` and `kind`. Any of several tied leaders agrees."""
    winners, _ = strongest(tally, tally.leads)
    as_if_right = replace(tally, right=np.arange(len(tally.counts)) == winners[tally.answer_items])
    moments = curve_moments(as_if_right, weights, sizes, draw=draw, ties=ties, rescore=_any_leader)
    agreement, low, high = moments.interval()
    kinds = size_kinds(tally, sizes, draw).tolist()
    return pl.DataFrame(
        {"size": sizes, "agreement": agreement, "low": low, "high": high, "kind": kinds}
    )


def _any_leader(block: Tally, chances: Floats) -> Floats:
    """Tied leaders win equally often. Where all votes are blank, every vote agrees on no answer."""
    leaders = block.sum_by_item(block.leads)[:, None]
    return np.where(leaders > 0, np.minimum(leaders * chances, 1), 1)
