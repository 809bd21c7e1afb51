"""Labels as a row for each item."""

import numpy as np
import polars as pl

from votecast.analysis.labels.calibration import Calibration
from votecast.analysis.labels.classes import Classes
from votecast.analysis.labels.skill import Labels
from votecast.analysis.leads import clearly_leads
from votecast.base.arrays import Ints
from votecast.votes.record import Record


def labels_table(
    record: Record, classes: Classes, labels: Labels, calibration: Calibration | None
) -> pl.DataFrame:
    """The columns of `aggregate`. An item with a truth has that for its label."""
    tally, known = record.tally, record.scored
    owners, answers = tally.answer_items, np.where(known, -1, labels.answers)
    answers[owners[tally.right]] = np.flatnonzero(tally.right)
    spellings = np.append(tally.labels, 0)[answers]
    if (unvoted := (answers < 0) & ~known).any():
        spellings[unvoted] = labels.spellings(tally, classes)[unvoted]
    texts = tally.spellings[spellings]
    if len(missed := np.flatnonzero((answers < 0) & known)):
        texts = texts.scatter(missed, record.truths.gather(missed))

    leaders = labels.leaders & ~known[owners]
    tied = np.bincount(owners[leaders], minlength=len(known)) > 1
    counts = np.append(tally.counts, 0)
    rivals = tally.starts[:-1] + (answers == tally.starts[:-1])
    behind = np.where(rivals < tally.starts[1:], counts[np.minimum(rivals, len(owners))], 0)
    chances = labels.probabilities
    if calibration is not None:
        chances = calibration.chances(labels.leads, labels.candidates)
    chances = np.where(known, 1.0, chances)
    if texts.has_nulls():
        chances[texts.is_null().to_numpy()] = np.nan
    columns = {
        "item": record.ids,
        "answer": texts,
        "support": np.append(tally.shares, 0)[answers],
        "votes": tally.sizes,
        "tied": tied,
        "leaders": _lists(record, texts, np.flatnonzero(leaders & tied[owners])),
        "settled": clearly_leads(1.0 * counts[answers], 1.0 * behind) | known,
        "probability": pl.Series(chances, nan_to_null=True),
    }
    return pl.DataFrame(columns)


def _lists(record: Record, texts: pl.Series, tied: Ints) -> pl.Series:
    """Each item's label as a list of one, or its tied answers, or none."""
    lists = texts.reshape((-1, 1)).cast(pl.List(pl.String))
    if len(tied):
        tally = record.tally
        rows = {"at": tally.answer_items[tied], "tied": tally.spellings.gather(tally.labels[tied])}
        groups = pl.DataFrame(rows).group_by("at").agg("tied")
        places = np.arange(len(lists))
        places[groups["at"].to_numpy()] = len(lists) + np.arange(len(groups))
        lists = lists.append(groups["tied"]).gather(places)
    return lists.list.drop_nulls() if texts.has_nulls() else lists
