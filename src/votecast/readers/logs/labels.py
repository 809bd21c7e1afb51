"""What the exports of labelling tools share: named workers who answer one or more questions."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact
from votecast.base.text import listed, quoted
from votecast.readers.logs.entry import text_of
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.shape import Logs, Options, held_part
from votecast.readers.replies import Replies
from votecast.readers.values.ids import tidy

TRUTH = re.compile(
    r"(ground[ _]?)?truth|gold([ _]?(label|answer))?|(true|correct)[ _]?(label|answer)"
)
_REMARK = re.compile(r"comment|feedback|remark|reason|explanation|notes?$", re.IGNORECASE)


class Label(NamedTuple):
    item: str
    worker: str | None
    answers: dict[str, str | None]  # by question
    truth: str | None
    row: int
    true_answers: Mapping[str, str | None] = {}  # by question, where the tool marks them


Exports = dict[LogFile, list[Label]]


def truth_among(fields: Mapping[str, Any]) -> str | None:
    """The value of a field of the task's own data that has a usual name for the truth."""
    return next((text_of(fields[key]) for key in fields if TRUTH.fullmatch(key.lower())), None)


def as_one_answer(values: Sequence[Any]) -> str | None:
    """Several ticks are one answer, in whatever order they were made."""
    return " | ".join(sorted(filter(None, map(text_of, values)))) or None


def labelled(tool: str, exports: Exports, options: Options, facts: list[Fact]) -> Logs:
    question = _question(exports, options.scorer, facts)
    parts, replies = [], Replies()
    for file in filter(exports.get, exports):
        rows = [
            (item, worker, answers.get(question), marked.get(question) or truth or None, row)
            for item, worker, answers, truth, row, marked in exports[file]
        ]
        schema = dict.fromkeys(("item", "voter", "answer", "truth"), pl.String)
        frame = pl.DataFrame(rows, {**schema, "row": pl.Int64}, orient="row")
        frame = frame.with_columns(tidy(frame["item"]), tidy(frame["voter"]))
        frame = replies.extracted(frame, options.extractor) if options.extractor else frame
        parts.append(held_part(file.name, frame, file.unit))
    facts += replies.facts(options.extractor.spec, picked=False) if options.extractor else []
    named = all(label.worker for label in chain(*exports.values()))
    ways = (Fact("from_question", question=question),)
    reading = Fact("logs", files=len(exports), tool=tool, ways=ways)
    return Logs(parts, reading, facts, named, replies={None: replies})


def _question(exports: Exports, asked: str | None, facts: list[Fact]) -> str:
    """The one named, or else the most answered that is no remark and no box that all must tick."""
    answers: defaultdict[str, list[str]] = defaultdict(list)
    for label in chain(*exports.values()):
        for name, answer in label.answers.items():
            if answer:
                answers[name].append(answer)

    def rank(name: str) -> tuple[bool, bool, int, str]:
        return bool(_REMARK.search(name)), len(set(answers[name])) < 2, -len(answers[name]), name

    names, file = sorted(answers, key=rank), next(iter(exports)).name
    if not names:
        advice = "Votes are choices, ratings, numbers or texts for a whole item."
        raise VotecastError(" ".join([f"{file} holds no votes.", *map(str, facts), advice]))
    chosen = names[0] if asked is None else asked.removeprefix("Answer.")
    others = tuple(name for name in names if name != chosen)
    if chosen not in names:
        raise VotecastError(
            f"{file} has no question {quoted(chosen)}. Give --scorer one of {listed(others)}."
        )
    if asked is None and others:
        facts += [Fact("question", used=chosen, others=others)]
    return chosen
