"""Exports of Label Studio: JSON, JSON-MIN and CSV. A task is an item, each annotation a vote."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from votecast.base.errors import VotecastError
from votecast.base.text import counted, quoted
from votecast.readers.files.opening import name_of
from votecast.readers.logs.fields import (
    Malformed,
    identifier,
    optional,
    reading,
    required,
    text_of,
)
from votecast.readers.logs.json_stream import json_stream
from votecast.readers.logs.labelling.labels import (
    Export,
    Label,
    as_one_answer,
    csv_rows,
    labelled,
    truth_among,
)
from votecast.readers.logs.peek import peek
from votecast.readers.logs.shape import Logs, Options, Peek

NAME = "Label Studio"
_FLAT = {"id", "annotator", "annotation_id"}
_BOOKKEEPING = _FLAT | {"created_at", "updated_at", "lead_time", "agreement", "history"}
_CONTROLS = ("choices", "rating", "number", "text", "taxonomy", "selected", "datetime")
_REGION = {"start", "x", "points", "rle"}


def recognises(peek: Peek) -> bool:
    if {*peek.record, *peek.columns} >= _FLAT:
        return True
    annotations = peek.record.get("annotations")
    if not isinstance(annotations, list):
        return False
    if not annotations:
        return "data" in peek.record
    return isinstance(annotations[0], dict) and isinstance(annotations[0].get("result"), list)


def read(paths: Sequence[Path], options: Options) -> Logs:
    exports, skipped = [], 0
    for path in paths:
        start, name = peek(path), name_of(path)
        if "annotations" in start.record:
            export = Export(name, "task", [])
            for row, task in _documents(path):
                with reading(NAME, f"{name}, task {row}"):
                    skipped += _add_task(export.labels, task, row)
        elif start.record:
            export = _flat(Export(name, "record", []), _documents(path), options.scorer)
        else:
            export = _flat(Export(name, "line", []), csv_rows(path), options.scorer)
        exports.append(export)
    notes = [f"Left out {counted(skipped, 'cancelled annotation')}."] if skipped else []
    return labelled(NAME, exports, options, notes)


def _documents(path: Path) -> Iterator[tuple[int, Any]]:
    """The elements of a JSON list, or objects that follow one another."""
    with json_stream(path) as text:
        row = 0
        while mark := text.next_mark():
            for value in text.elements() if mark == "[" else [text.value()]:
                row += 1
                yield row, value


def _add_task(labels: list[Label], task: Any, row: int) -> int:
    """Returns how many annotations were cancelled. One marked as ground truth is no vote."""
    annotations = required(task, "annotations", list)
    item, truth = identifier(task, "id"), truth_among(optional(task, "data", dict) or {})
    done = [one for one in annotations if not optional(one, "was_cancelled", object)]
    marked = [_answers(one) for one in done if one.get("ground_truth")]
    if any(answers != marked[0] for answers in marked):
        raise Malformed("two different annotations are marked as ground truth")
    labels += (
        Label(item, _worker(one.get("completed_by")), _answers(one), truth, row, *marked[:1])
        for one in done
        if not one.get("ground_truth")
    )
    return len(annotations) - len(done)


def _worker(user: Any) -> str | None:
    return text_of(user.get("id", user.get("email")) if isinstance(user, dict) else user) or None


def _answers(annotation: Any) -> dict[str, str | None]:
    answers = {}
    for result in optional(annotation, "result", list) or ():
        control, value = optional(result, "from_name", str), optional(result, "value", dict)
        if value:
            answers[text_of(control) or next(iter(value))] = _answer(value)
    return answers


def _answer(value: dict[str, Any]) -> str | None:
    """None for a span or a box, which is no answer about the whole item."""
    if not _REGION.isdisjoint(value):
        return None
    given = next((value[key] for key in _CONTROLS if key in value), None)
    return as_one_answer(given if isinstance(given, list) else [given])


def _flat(export: Export, rows: Iterable[tuple[int, Any]], asked: str | None) -> Export:
    """Here answers lie among the task's data, and only answers can differ within a task."""
    first_seen: defaultdict[str, dict[str, int]] = defaultdict(dict)
    varying = {asked} if asked else set()
    for row, record in rows:
        with reading(NAME, f"{export.name}, {export.unit} {row}"):
            item = identifier(record, "id")
        if record.get("annotation_id") in (None, ""):  # a task that nobody has labelled
            continue
        cells = {name: _cell(cell) for name, cell in record.items() if name not in _BOOKKEEPING}
        hashes = {name: hash(cell) for name, cell in cells.items() if cell}
        first = first_seen.setdefault(item, hashes)
        varying |= {name for name, _ in first.items() ^ hashes.items()}
        worker = _worker(record.get("annotator"))
        export.labels.append(Label(item, worker, cells, truth_among(cells), row))
    if export.labels and not varying:
        listed = ", ".join(map(quoted, list(export.labels[0].answers)[:12]))
        raise VotecastError(
            f"{export.name}: no two annotations of a task differ, so answers cannot be told from "
            f"the task's data. Name their column with --scorer: {listed}."
        )
    for place, label in enumerate(export.labels):
        answers = {name: label.answers.get(name) for name in varying}
        truth = truth_among(
            {key: cell for key, cell in label.answers.items() if key not in varying}
        )
        export.labels[place] = label._replace(answers=answers, truth=truth)
    return export


def _cell(cell: Any) -> str | None:
    """One choice is written plainly; ratings and several choices as JSON."""
    if isinstance(cell, str) and cell.startswith(('{"', '[{"')):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    values = cell if isinstance(cell, list) else [cell]
    return as_one_answer([_answer(one) if isinstance(one, dict) else one for one in values])
