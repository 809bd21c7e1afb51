"""Exports of Label Studio: JSON, JSON-MIN and CSV. A task is an item, each annotation a vote."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact, any_of
from votecast.base.text import quoted
from votecast.readers.logs.entry import Entry, text_of
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.labels import TRUTH, Exports, Label, as_one_answer, labelled, truth_among
from votecast.readers.logs.shape import Logs, Options

NAME = "Label Studio"
_FLAT = {"id", "annotator", "annotation_id"}
_BOOKKEEPING = _FLAT | {"created_at", "updated_at", "lead_time", "agreement", "history"}
_CONTROLS = ("choices", "rating", "number", "text", "taxonomy", "selected", "datetime")
_REGION = {"start", "x", "points", "rle"}


def recognises(file: LogFile) -> bool:
    if file.first.keys() >= _FLAT or file.columns_with(*_FLAT):
        return True
    annotations = file.first.get("annotations")
    if not isinstance(annotations, list):
        return False
    if not annotations:
        return "data" in file.first
    return isinstance(annotations[0], dict) and isinstance(annotations[0].get("result"), list)


def read(files: Sequence[LogFile], options: Options) -> Logs:
    exports: Exports = {file: [] for file in files}
    cancelled = 0
    for file, labels in exports.items():
        if "annotations" in file.first:
            cancelled += sum(_add_task(labels, task) for task in file.records())
        else:
            _add_flat(labels, file, options.scorer)
    return labelled(NAME, exports, options, any_of(Fact("cancelled", count=cancelled)))


def _add_task(labels: list[Label], task: Entry) -> int:
    """Returns how many annotations were cancelled. One marked as ground truth is no vote."""
    count, item = len(task.required("annotations", list)), task.id("id")
    truth = truth_among(task.get("data", dict) or {})
    done = [one for one in task.each("annotations") if not one.get("was_cancelled", object)]
    marked = [_answers(one) for one in done if one.value.get("ground_truth")]
    if any(answers != marked[0] for answers in marked):
        raise task.fault("two different annotations are marked as ground truth")
    labels += (
        Label(item, _worker(one, "completed_by"), _answers(one), truth, task.row, *marked[:1])
        for one in done
        if not one.value.get("ground_truth")
    )
    return count - len(done)


def _worker(entry: Entry, field: str) -> str | None:
    user = entry.get(field, object)
    return text_of(user.get("id", user.get("email")) if isinstance(user, dict) else user) or None


def _answers(annotation: Entry) -> dict[str, str | None]:
    return {
        result.text("from_name") or next(iter(value)): _answer(value)
        for result in annotation.each("result")
        if (value := result.get("value", dict))
    }


def _answer(value: dict[str, Any]) -> str | None:
    """None for a span or a box, which is no answer about the whole item."""
    if not _REGION.isdisjoint(value):
        return None
    given = next((value[key] for key in _CONTROLS if key in value), None)
    return as_one_answer(given if isinstance(given, list) else [given])


def _add_flat(labels: list[Label], file: LogFile, asked: str | None) -> None:
    """Here answers lie among the task's data, and only answers can differ within a task."""
    first_seen: defaultdict[str, dict[str, int]] = defaultdict(dict)
    varying = {asked} if asked else set()
    for entry in file.records() if file.first else file.rows(*_FLAT):
        item, record = entry.id("id"), entry.value
        if record.get("annotation_id") in (None, ""):  # a task that nobody has labelled
            continue
        cells = {name: _cell(cell) for name, cell in record.items() if name not in _BOOKKEEPING}
        hashes = {name: hash(cell) for name, cell in cells.items() if cell}
        first = first_seen.setdefault(item, hashes)
        differing = (name for name, _ in first.items() ^ hashes.items())
        varying |= {name for name in differing if not TRUTH.fullmatch(name.lower())}
        labels.append(Label(item, _worker(entry, "annotator"), cells, None, entry.row))
    if labels and not varying:
        listed = ", ".join(map(quoted, list(labels[0].answers)[:12]))
        raise VotecastError(
            f"{file.name}: no two annotations of a task differ, so answers cannot be told from "
            f"the task's data. Name their column with --scorer: {listed}."
        )
    for place, label in enumerate(labels):
        answers = {name: label.answers.get(name) for name in varying}
        data = {name: cell for name, cell in label.answers.items() if name not in varying}
        labels[place] = label._replace(answers=answers, truth=truth_among(data))


def _cell(cell: Any) -> str | None:
    """One choice is written plainly; ratings and several choices as JSON."""
    if isinstance(cell, str) and cell.startswith(('{"', '[{"')):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    values = cell if isinstance(cell, list) else [cell]
    return as_one_answer([_answer(one) if isinstance(one, dict) else one for one in values])
