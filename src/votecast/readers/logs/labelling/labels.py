"""What the exports of labelling tools share: named workers who answer one or more questions."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import counted, quoted
from votecast.readers import limits
from votecast.readers.extract import Extractor
from votecast.readers.files.decoding import text_blocks
from votecast.readers.files.opening import name_of
from votecast.readers.logs.fields import text_of
from votecast.readers.logs.peek import separator
from votecast.readers.logs.shape import Logs, Options, held_part

_TRUTH = re.compile(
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


class Export(NamedTuple):
    name: str
    unit: str
    labels: list[Label]


def truth_among(fields: Mapping[str, Any]) -> str | None:
    """The value of a field of the task's own data that has a usual name for the truth."""
    return next((text_of(fields[key]) for key in fields if _TRUTH.fullmatch(key.lower())), None)


def as_one_answer(values: Sequence[Any]) -> str | None:
    """Several ticks are one answer, in whatever order they were made."""
    return " | ".join(sorted(filter(None, map(text_of, values)))) or None


def csv_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the last line and the cells of each row. MTurk leaves out the last, empty cells."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))
    lines = (line for block in text_blocks(path) for line in io.StringIO(block.decode()))
    first = next(lines, "")
    rows = csv.reader(chain([first], lines), delimiter=separator(first), strict=True)
    try:
        header = [name.strip() for name in next(rows)]
        for cells in rows:
            if any(cells[len(header) :]):
                raise csv.Error("more cells than the header has")
            if any(cell.strip() for cell in cells):
                yield rows.line_num, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise VotecastError(
            f"{name_of(path)}, line {rows.line_num}: not valid CSV ({error}). "
            "Mend the line, or export the file again."
        ) from None


def labelled(tool: str, exports: Sequence[Export], options: Options, notes: Sequence[str]) -> Logs:
    notes = list(notes)
    question = _question(exports, options.scorer, notes)
    parts = []
    for export in exports:
        rows = [
            (item, worker, answers.get(question), marked.get(question) or truth or None, row)
            for item, worker, answers, truth, row, marked in export.labels
        ]
        schema = dict.fromkeys(("item", "voter", "answer", "truth"), pl.String)
        frame = pl.DataFrame(rows, {**schema, "row": pl.Int64}, orient="row")
        if options.extract is not None:
            extractor = Extractor(options.extract)
            answers, truths = frame["answer"], frame["truth"]
            frame = frame.with_columns(extractor.column(answers), extractor.truth_column(truths))
        empty = [name for name in ("voter", "truth") if frame[name].is_null().all()]
        if rows:
            parts.append(held_part(export.name, frame.drop(empty), export.unit))
    named = all(label.worker for export in exports for label in export.labels)
    files = counted(len(exports), "file")
    description = f"Read {files} of {tool}, with the answers to {quoted(question)}."
    return Logs(parts, description, notes, named_voters=named)


def _question(exports: Sequence[Export], asked: str | None, notes: list[str]) -> str:
    """The one named, or else the most answered that is no remark and no box that all must tick."""
    answers: defaultdict[str, list[str]] = defaultdict(list)
    for label in (label for export in exports for label in export.labels):
        for name, answer in label.answers.items():
            if answer:
                answers[name].append(answer)

    def rank(name: str) -> tuple[bool, bool, int, str]:
        return bool(_REMARK.search(name)), len(set(answers[name])) < 2, -len(answers[name]), name

    names = sorted(answers, key=rank)
    if not names:
        advice = "Votes are choices, ratings, numbers or texts for a whole item."
        raise VotecastError(" ".join([f"{exports[0].name} holds no votes.", *notes, advice]))
    chosen = names[0] if asked is None else asked.removeprefix("Answer.")
    others = ", ".join([quoted(name) for name in names if name != chosen][:12])
    if chosen not in names:
        raise VotecastError(
            f"{exports[0].name} has no question {quoted(chosen)}. Give --scorer one of {others}."
        )
    if asked is None and others:
        notes.append(f"Used the question {quoted(chosen)}; --scorer chooses another: {others}.")
    return chosen
