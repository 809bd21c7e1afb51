"""Batch results of Amazon Mechanical Turk. A HIT is an item, each assignment a vote."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from votecast.base.text import counted
from votecast.readers.files.opening import name_of
from votecast.readers.logs.fields import Malformed, identifier, reading, text_of
from votecast.readers.logs.labelling.labels import (
    Export,
    Label,
    as_one_answer,
    csv_rows,
    labelled,
    truth_among,
)
from votecast.readers.logs.shape import Logs, Options, Peek

NAME = "MTurk"
_GROUP = "radio buttons"  # the question that buttons with names of their own make up


def recognises(peek: Peek) -> bool:
    answers = any(column.startswith("Answer.") for column in peek.columns)
    return answers and {"HITId", "WorkerId"} <= set(peek.columns)


def read(paths: Sequence[Path], options: Options) -> Logs:
    exports, rejected = [], 0
    lone: set[str] = set()
    for path in paths:
        export = Export(name_of(path), "line", [])
        for line, row in csv_rows(path):
            if row.get("AssignmentStatus", "").strip().lower() == "rejected":
                rejected += 1
                continue
            with reading(NAME, f"{export.name}, line {line}"):
                item, worker = identifier(row, "HITId"), identifier(row, "WorkerId")
                truth = truth_among(_prefixed(row, "Input."))
                export.labels.append(Label(item, worker, _answers(row, lone), truth, line))
        exports.append(export)
    if (options.scorer or _GROUP).removeprefix("Answer.") not in lone:
        _join_radio_buttons([label for export in exports for label in export.labels], lone)
    notes = [f"Left out {counted(rejected, 'rejected assignment')}."] if rejected else []
    return labelled(NAME, exports, options, notes)


def _prefixed(row: dict[str, str], prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): cell for key, cell in row.items() if key.startswith(prefix)}


def _answers(row: dict[str, str], lone: set[str]) -> dict[str, str | None]:
    """Crowd forms write a true or false for each button: 'mood.happy', 'mood.sad'.

    A button that shares its name with no other is added to `lone`.
    """
    fields: dict[str, Any] = _prefixed(row, "Answer.")
    if packed := fields.pop("taskAnswers", None):
        try:
            fields.update(_flattened(json.loads(packed)[0]))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise Malformed("'Answer.taskAnswers' is not a JSON list of answers") from None
    answers = {}
    buttons: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for name, value in fields.items():
        answers[name] = as_one_answer(value) if isinstance(value, list) else text_of(value)
        question, dot, button = name.partition(".")
        if dot and str(value).lower() in ("true", "false"):
            buttons[question][button] = str(value).lower() == "true"
    for question, pressed in buttons.items():
        if len(pressed) > 1:
            answers[question] = as_one_answer([button for button in pressed if pressed[button]])
            for button in pressed:
                del answers[f"{question}.{button}"]
        else:
            lone.update(f"{question}.{button}" for button in pressed)
    return answers


def _join_radio_buttons(labels: Sequence[Label], lone: set[str]) -> None:
    """In a crowd-radio-group each button has its own name: 'cat.on', 'dog.on', or 'first.cat'.

    They are one question if nobody pressed two. A box that all must tick is none of them.
    """
    ticks = [{b for b in lone if str(label.answers.get(b)).lower() == "true"} for label in labels]
    buttons = lone - lone.intersection(*ticks)
    if len(buttons) < 2 or any(len(ticked & buttons) > 1 for ticked in ticks):
        return
    words = {button: button.partition(".")[2] for button in buttons}
    if len(set(words.values())) < len(words):
        words = {button: button.partition(".")[0] for button in buttons}
    for label, ticked in zip(labels, ticks, strict=True):
        for button in buttons:
            label.answers.pop(button, None)
        label.answers[_GROUP] = as_one_answer([words[button] for button in ticked & buttons])


def _flattened(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
