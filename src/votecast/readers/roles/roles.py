"""What the user said of a table, and the reading that was settled on."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact
from votecast.base.text import quoted
from votecast.readers import names

Names = tuple[str, ...]
Layout = Literal["long", "wide", "nested", "totals", "tallies"]


@dataclass(frozen=True)
class Roles:
    """The columns that have each meaning."""

    item: Names = ()
    voter: Names = ()
    answer: Names = ()
    truth: Names = ()
    correct: Names = ()
    total: Names = ()
    count: Names = ()
    item_weights: Names = ()
    voter_weights: Names = ()
    by: Names = ()
    score: Names = ()
    tokens: Names = ()
    prompt_tokens: Names = ()
    cluster: Names = ()
    model: Names = ()

    @property
    def names(self) -> Names:
        return tuple(dict.fromkeys(name for columns in vars(self).values() for name in columns))

    @property
    def voted(self) -> Names:
        """The answers' columns, or else those of the marks that stand in for them."""
        return self.answer or self.correct


class Condition(NamedTuple):
    column: str
    equal: bool
    value: str

    @classmethod
    def of(cls, text: str) -> "Condition":
        if (found := re.fullmatch(r"(?s)(.+?)([!=]?)=(.*)", text)) is None:
            raise VotecastError(f"where must be COLUMN=VALUE or COLUMN!=VALUE, not {quoted(text)}.")
        return cls(found[1].strip(), found[2] != "!", found[3].strip().lower())


@dataclass(frozen=True)
class Options:
    """What was given to `read`, as far as it bears on what a column means."""

    roles: Roles
    ignore: Names = ()
    where: tuple[Condition, ...] = ()
    transpose: bool = False
    truths: pl.DataFrame | None = None  # the first rows of a truth file, without the truths
    named_voters: bool | None = None
    use_verdicts: bool = False
    match: str = "text"
    extract: str | None = None
    decimal: str | None = None
    empty_cells: str | None = None

    @property
    def tested(self) -> Names:
        """The columns that `where` names."""
        return tuple(condition.column for condition in self.where)

    @property
    def has_truth_file(self) -> bool:
        return self.truths is not None


@dataclass(frozen=True)
class Reading:
    """How a table's rows become votes.

    =======  ==========================================================================
    long     a row for each vote
    wide     a row for each item; `answer` or `correct` has a column for each voter
    nested   a row for each item; `answer` or `correct` holds a list
    totals   a row for each item; `correct` of `total` votes are right
    tallies  a row for each item; `answer` has a column for each answer, with its count
    =======  ==========================================================================
    """

    layout: Layout
    roles: Roles  # under the table's own names; without `item`, each row is an item
    optional: Names = ()  # columns of scores and tokens that nobody asked for
    groupings: Names = ()  # unused columns that may tell models or subjects apart
    statuses: Names = ()  # unused columns that may mark work as withdrawn
    transposed: bool = False  # what `roles` calls items are the voters, and the reverse
    numbered_voters: bool = False  # sample numbers, and not individuals
    list_separator: str | None = None  # lists are written as 'A|B|A'
    pair: Names = ()  # the roles of the two values that each member of a list holds
    truth_lists: bool = False  # truths are written as '["a", "b"]'
    lists_are_answers: bool = False  # a list is one answer, such as a set of labels
    first_class: int | None = None  # a truth is the place of its column of counts, from 0 or 1
    decimal: str | None = None  # of weights and counts
    formatted: tuple[tuple[str, str], ...] = ()  # columns with a decimal mark of their own
    skip_empty: bool = False
    extract: str | None = None
    facts: tuple[Fact, ...] = ()

    @property
    def total_is_wrong_votes(self) -> bool:
        return any(names.key(name) in names.WRONG_COUNT for name in self.roles.total)
