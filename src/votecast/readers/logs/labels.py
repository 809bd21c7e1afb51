"""What the exports of labelling tools share: named workers who answer one or more questions."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.notes import Note
from votecast.base.text import counted, quoted
from votecast.readers.logs.entry import text_of
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.shape import Logs, Options, held_part
from votecast.readers.replies import Replies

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


def labelled(tool: str, exports: Exports, options: Options, notes: list[Note]) -> Logs:
    question = _question(exports, options.scorer, notes)
    parts, replies = [], Replies()
    for file in filter(exports.get, exports):
        rows = [
            (item, worker, answers.get(question), marked.get(question) or truth or None, row)
            for item, worker, answers, truth, row, marked in exports[file]
        ]
        schema = dict.fromkeys(("item", "voter", "answer", "truth"), pl.String)
        frame = pl.DataFrame(rows, {**schema, "row": pl.Int64}, orient="row")
        frame = replies.extracted(frame, options.extractor) if options.extractor else frame
        parts.append(held_part(file.name, frame, file.unit))
    notes += replies.notes(options.extractor.spec, picked=False) if options.extractor else []
    named = all(label.worker for label in chain(*exports.values()))
    files = counted(len(exports), "file")
    description = f"Read {files} of {tool}, with the answers to {quoted(question)}."
    return Logs(parts, description, notes, named, replies={None: replies})


def _question(exports: Exports, asked: str | None, notes: list[Note]) -> str:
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
        raise VotecastError(" ".join([f"{file} holds no votes.", *notes, advice]))
    chosen = names[0] if asked is None else asked.removeprefix("Answer.")
    others = ", ".join([quoted(name) for name in names if name != chosen][:12])
    if chosen not in names:
        raise VotecastError(
            f"{file} has no question {quoted(chosen)}. Give --scorer one of {others}."
        )
    if asked is None and others:
        notes += [Note(f"Used the question {quoted(chosen)}; --scorer chooses another: {others}.")]
    return chosen
