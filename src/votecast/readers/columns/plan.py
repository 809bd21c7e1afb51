"""What the user said of a table's columns, and what was made of them."""

from dataclasses import dataclass
from typing import Literal

from votecast.base.text import counted, quoted
from votecast.readers import names

Columns = tuple[str, ...]
Layout = Literal["long", "wide", "nested", "totals", "tallies"]


@dataclass(frozen=True)
class Asked:
    """The column options of `read`, as given."""

    item: Columns = ()
    voter: Columns = ()
    answer: Columns = ()
    truth: Columns = ()
    correct: Columns = ()
    total: Columns = ()
    count: Columns = ()
    item_weights: Columns = ()
    voter_weights: Columns = ()
    by: Columns = ()
    score: Columns = ()
    tokens: Columns = ()
    prompt_tokens: Columns = ()
    cluster: Columns = ()

    @property
    def names(self) -> Columns:
        return tuple(name for columns in vars(self).values() for name in columns)


@dataclass(frozen=True)
class Wishes:
    """The other options of `read` that bear on what a column means."""

    truth_file: bool = False
    use_verdicts: bool = False
    extract: str | None = None
    decimal: str | None = None
    empty_cells: str | None = None


@dataclass(frozen=True)
class Plan:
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
    columns: Asked  # under the table's own names; without `item`, each row is an item
    suspects: Columns = ()  # unused columns that may tell models or subjects apart
    numbered_voters: bool = False  # sample numbers, and not individuals
    list_separator: str | None = None  # lists are written as 'A|B|A'
    paired: bool = False  # a list holds [voter, answer] pairs
    truth_lists: bool = False  # truths are written as '["a", "b"]'
    lists_are_answers: bool = False  # a list is one answer, such as a set of labels
    decimal: str | None = None  # of weights and counts
    formatted: tuple[tuple[str, str], ...] = ()  # answers and truths as 1.234,5, with their mark
    skip_empty: bool = False
    extract: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def total_is_wrong_votes(self) -> bool:
        return any(names.key(name) in names.WRONG_COUNT for name in self.columns.total)

    @property
    def description(self) -> str:
        columns = self.columns
        marks = "right/wrong marks"
        voted = columns.answer or columns.correct
        what = "answers" if columns.answer else marks
        what = "[voter, answer] pairs" if self.paired else what
        other_count = "of wrong votes" if self.total_is_wrong_votes else "of all votes"
        other_count += f" in {names.listed(columns.total)}"
        facts = {
            "long": f"{what} in {names.listed(voted)}",
            "wide": f"{what} in {counted(len(voted), 'column')} ({_span(voted)})",
            "nested": f"a list of {what} in {names.listed(voted)}",
            "totals": f"numbers of right votes in {names.listed(voted)}, {other_count}",
            "tallies": f"the number of votes for each answer in {_span(voted)}",
        }
        roles = {
            "voters": columns.voter,
            "truths": columns.truth,
            "verdicts": columns.correct if columns.answer else (),
            "numbers of votes": columns.count,
            "item weights": columns.item_weights,
            "voter weights": columns.voter_weights,
            "scores": columns.score,
            "tokens": columns.tokens,
            "prompt tokens": columns.prompt_tokens,
            "clusters": columns.cluster,
            "groups": columns.by,
        }
        listed = [
            *([f"items in {names.listed(columns.item)}"] if columns.item else []),
            facts[self.layout],
            *(f"{role} in {names.listed(used)}" for role, used in roles.items() if used),
        ]
        row = "vote" if self.layout == "long" else "item"
        return f"Read a row for each {'answer' if columns.count else row}: {', '.join(listed)}."


def _span(columns: Columns) -> str:
    ordered = sorted(columns, key=lambda name: (names.stem(name) or name, len(name), name))
    if (
        len(ordered) > 4
        and len(set(map(names.stem, ordered))) == 1
        and names.stem(ordered[0]) is not None
    ):
        return f"{quoted(ordered[0])} to {quoted(ordered[-1])}"
    return names.listed(ordered)
