"""Each item's winner by score or by weight, as a tally whose leaders are the winners."""

from dataclasses import replace

import numpy as np

from votecast.analysis.combine.rows import Rows, table_for
from votecast.analysis.combine.weighting import Weighting
from votecast.base.errors import VotecastError
from votecast.base.sorting import sums_by
from votecast.votes.record import Record
from votecast.votes.tally import Tally


def weighed_tally(record: Record, combine: str, weighting: Weighting | None = None) -> Tally:
    """With "best", only an item's votes of the highest score count."""
    table, tally = table_for(record, combine), record.tally
    if not table.complete:
        raise VotecastError(
            "Of so many votes, scores and tokens are kept only for a sample of the items. "
            "Split the items over several files, and take one at a time."
        )
    rows = Rows(record, table, np.arange(len(record.ids)))
    given = rows.answers >= 0
    owners = rows.owners[given]
    if combine == "best":
        scores, tops = rows.values("score")[given], np.full(len(record.ids), np.nan)
        np.fmax.at(tops, owners, scores)
        weights = ((scores == tops[owners]) | np.isnan(tops[owners])).astype(np.float64)
    else:
        weighting = weighting or _learned(record)
        if (table.scores if weighting.signal == "score" else table.tokens) is None:
            raise VotecastError(
                f"The rule weighs votes by their {weighting.signal}, which these votes lack. "
                f"Name that column with --{weighting.signal} (in Python {weighting.signal}=)."
            )
        weights = weighting.weights(rows.values(weighting.signal)[given], owners)
    masses = sums_by(rows.answers[given], weights, len(tally.counts))
    average = tally.sum_by_item(masses) / np.maximum(tally.sizes - tally.blanks, 1)
    return replace(tally, weights=masses, blank_weights=tally.blanks * average)


def _learned(record: Record) -> Weighting:
    from votecast.analysis.combine.learn import learn_weighting

    if not record.scored.any():
        raise VotecastError(
            'combine="weighted" learns its weights from truths, and no item has one. Give some '
            'truths, or the rule that calibrate made with combine="weighted" (rule=, --rule).'
        )
    return learn_weighting(record)
