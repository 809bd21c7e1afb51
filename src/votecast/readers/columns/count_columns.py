"""Which columns hold numbers of votes for each answer."""

import re

import numpy as np
import polars as pl

from votecast.base.arrays import Floats
from votecast.readers import names
from votecast.readers.columns.evidence import Evidence
from votecast.readers.columns.plan import Columns
from votecast.readers.columns.voter_columns import are_named_as_voters, candidates

_MOST_ANSWERS = 1000
_COUNT = r"^\s*[0-9]{1,15}(\.0*)?\s*$"
_NAMED_AS_COUNT = re.compile(r"(?i)(n|num|counts?)[_ .].")
_ENOUGH_ROWS = 20  # to tell counts from answers by their values


def tally_columns(evidence: Evidence, truth: Columns, notes: list[str]) -> Columns:
    """Columns that are named after answers and hold numbers of votes, as in 'cat,dog,truth'.

    Where they only may, there are none, and the doubt is added to `notes`.
    """
    truths = pl.Series(dtype=pl.String)
    if truth and not evidence.head[truth[0]].dtype.is_nested():
        truths = evidence.text(truth[0]).drop_nulls()
    columns = [name for name in candidates(evidence) if name not in truth]
    if len(columns) > _MOST_ANSWERS or are_named_as_voters(columns):
        return ()
    if truth and columns and evidence.agree(columns[0], truth[0]):
        return ()  # a voter; this spares looking at all the others
    free = [name for name in evidence.free if name not in (*columns, *truth)]
    columns += [name for name in free if name.lower() in truths]
    counts = tuple(name for name in columns if _holds_counts(evidence, name))
    answers = [answer.lower() for answer in names.counted_answers(counts)]
    if len(counts) < 2 or not truths.is_in(answers).all():
        return ()
    # Numbers also name voters, so then the values must show it.
    by_name = len(truths) and not truths.str.contains(r"^[-+.0-9]+$").any()
    if by_name or (len(truths) and all(map(_NAMED_AS_COUNT.match, counts))):
        return counts
    # Voters who take turns also offset each other, but leave empty cells.
    if any(evidence.text(name).has_nulls() for name in counts):
        return ()
    values = np.array([evidence.text(name).cast(pl.Float64) for name in counts])
    if evidence.head.height >= _ENOUGH_ROWS and _share_a_total(values):
        return counts
    no_answers = len(truths) and not {f"{value:.0f}" for value in np.unique(values)} <= set(answers)
    if no_answers and evidence.head.height > 2 and not np.ptp(values.sum(axis=0)):
        return counts
    if no_answers or _share_a_total(values):
        notes.append(
            f"The values do not settle whether {names.listed(counts)} hold answers or "
            "numbers of votes; they were taken for answers. For numbers of votes, save the table "
            "with the columns item, answer and count."
        )
    return ()


def _holds_counts(evidence: Evidence, name: str) -> bool:
    return not evidence.is_list(name) and evidence.text(name).str.contains(_COUNT).all()


def _share_a_total(counts: Floats) -> bool:
    """One count rises as another falls, whereas voters' answers rise and fall together."""
    return bool(counts.sum(axis=0).var() < 0.25 * counts.var(axis=1).sum())
