"""Who gave which answer, in the form that the model of skill takes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.errors import VotecastError
from votecast.base.sorting import order_by, run_numbers, run_openers
from votecast.votes.record import Record


@dataclass(frozen=True)
class Answered:
    """The votes that are not blank, sorted by item.

    Votes whose voter is unknown go to one further voter, the last, as a row for each answer.
    """

    items: Ints
    answers: Ints  # into the tally
    voters: Ints
    weights: Floats
    item_count: int
    voter_count: int

    @cached_property
    def starts(self) -> Ints:
        return np.append(0, np.cumsum(np.bincount(self.items, minlength=self.item_count)))

    def take(self, rows: Ints | Bools) -> "Answered":
        return replace(
            self,
            items=self.items[rows],
            answers=self.answers[rows],
            voters=self.voters[rows],
            weights=self.weights[rows],
        )


def check_named(record: Record) -> None:
    check_answers(record)
    if record.voters is None:
        raise VotecastError(
            "Skill belongs to a voter, and these voters are unnamed. Name their column with "
            "--voter (in Python voter=). If ids such as 0, 1, 2 are the same individual on every "
            "item, add --named-voters (named_voters=True)."
        )


def check_answers(record: Record) -> None:
    if record.marks_only:
        raise VotecastError(
            "Labels are chosen among answers, and these votes are only marked right or wrong. "
            "Name the column of answers with --answer (in Python answer=)."
        )


def answered_of(record: Record, rows: Bools | None = None) -> Answered:
    """Of all votes, or of these rows of the table. A voter's repeated votes share one weight."""
    tally, table, count = record.tally, record.table, len(record.ids)
    if record.voters is None or table is None or table.voters is None:
        return _unnamed(record, np.arange(len(tally.counts), dtype=np.int32), 0)
    given = table.answers >= 0 if rows is None else rows & (table.answers >= 0)
    items, answers, voters = table.items[given], table.answers[given], table.voters[given]
    weights, firsts = np.ones(len(items)), run_openers(items, voters)
    if not firsts.all():
        runs = run_numbers(firsts)
        weights /= np.bincount(runs)[runs]
    named = Answered(items, answers, voters, weights, count, len(record.voters.names))
    if table.complete or rows is not None:
        return named
    unlisted = np.flatnonzero((np.diff(table.starts) == 0)[tally.answer_items]).astype(np.int32)
    rest = _unnamed(record, unlisted, named.voter_count)
    both = Answered(
        np.append(items, rest.items),
        np.append(answers, rest.answers),
        np.append(voters, rest.voters),
        np.append(weights, rest.weights),
        count,
        rest.voter_count,
    )
    return both.take(order_by(both.items))


def _unnamed(record: Record, answers: Ints, voter: int) -> Answered:
    items, counts = record.tally.answer_items[answers], record.tally.counts[answers]
    voters = np.full(len(answers), voter, np.int32)
    return Answered(items, answers, voters, counts.astype(np.float64), len(record.ids), voter + 1)
