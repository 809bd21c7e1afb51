"""What a reader of one kind of log is given, and what it hands back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from votecast.base.notes import Fact
from votecast.readers.extract import Extractor, abridged
from votecast.readers.logs.entry import Fields, text_of
from votecast.readers.replies import Replies
from votecast.votes.parts import Part
from votecast.votes.record import Record

_WIDE_DISAGREEMENT = 0.1


@dataclass(frozen=True)
class Options:
    extractor: Extractor | None
    scorer: str | None
    whole_lists: bool  # a list is one answer, and its text must be kept whole to be matched
    fields: Fields  # those that --score and --tokens name

    def shortened(self, text: str) -> str:
        return text.strip() if self.whole_lists else abridged(text)

    def truths(self, value: Any) -> tuple[str, ...]:
        """The accepted answers; none where there is no truth."""
        several = isinstance(value, list) and not self.whole_lists
        return tuple(t for t in map(text_of, value if several else [value]) if t and t.strip())


@dataclass(frozen=True)
class Logs:
    parts: Sequence[Part]
    reading: Fact  # how the files were understood
    facts: Sequence[Fact] = ()
    named_voters: bool | None = None
    stopped_early: bool = False
    group_name: str | None = None  # what the parts' `group` column holds, if they have one
    extractor: Extractor | None = None  # what found the answers, for truths from a second file
    # By the name of a group, or of a file. None stands for all.
    replies: Mapping[str | None, Replies] = field(default_factory=dict)
    solved: Mapping[str | None, set[str]] = field(default_factory=dict)  # says the tool

    def reviewed(self, record: Record, group: str | None) -> Record:
        """Add some replies, and a doubt if the tool found right votes where we find none."""
        group = group if group in self.replies else None
        record = replace(record, replies=self.replies.get(group, Replies()).shown(record))
        solved = record.ids.is_in(list(self.solved.get(group, ()))).to_numpy() & record.scored
        missed = solved & (record.tally.right_counts == 0)
        if missed.sum() <= _WIDE_DISAGREEMENT * solved.sum():
            return record
        item = record.ids[int(missed.argmax())]
        doubt = Fact("log_disagrees", solved=solved.sum(), missed=missed.sum(), item=item)
        return record.noting(doubt)


def held_part(name: str, votes: pl.DataFrame, unit: str) -> Part:
    """A part whose votes are already in memory. Columns without a value are dropped."""
    empty = {column.name for column in votes if column.is_null().all()} - {"answer"}
    return Part(name, partial(iter, [votes.drop(empty)]), unit)
