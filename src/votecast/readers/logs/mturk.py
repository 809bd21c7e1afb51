"""Batch results of Amazon Mechanical Turk. A HIT is an item, each assignment a vote."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from votecast.base.notes import Fact, any_of
from votecast.readers.logs.entry import Entry, text_of
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.labels import Exports, Label, as_one_answer, labelled, truth_among
from votecast.readers.logs.shape import Logs, Options

NAME = "MTurk"
_IDS = ("HITId", "WorkerId")
_GROUP = "radio buttons"  # the question that buttons with names of their own make up


def recognises(file: LogFile) -> bool:
    return any(column.startswith("Answer.") for column in file.columns_with(*_IDS))


def read(files: Sequence[LogFile], options: Options) -> Logs:
    exports: Exports = {file: [] for file in files}
    rejected, lone = 0, set[str]()
    for file, labels in exports.items():
        for row in file.rows(*_IDS):
            if row.text("AssignmentStatus").strip().lower() == "rejected":
                rejected += 1
                continue
            answers, truth = _answers(row, lone), truth_among(_prefixed(row, "Input."))
            labels.append(Label(row.id("HITId"), row.id("WorkerId"), answers, truth, row.row))
    if (options.scorer or _GROUP).removeprefix("Answer.") not in lone:
        _join_radio_buttons(list(chain(*exports.values())), lone)
    return labelled(NAME, exports, options, any_of(Fact("rejected", count=rejected)))


def _prefixed(row: Entry, prefix: str) -> dict[str, Any]:
    return {key[len(prefix) :]: cell for key, cell in row.value.items() if key.startswith(prefix)}


def _answers(row: Entry, lone: set[str]) -> dict[str, str | None]:
    """Crowd forms write a true or false for each button: 'mood.happy', 'mood.sad'.

    A button that shares its name with no other is added to `lone`.
    """
    fields = _prefixed(row, "Answer.")
    if packed := fields.pop("taskAnswers", None):
        try:
            fields.update(_flattened(json.loads(packed)[0]))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise row.fault("'Answer.taskAnswers' is not a JSON list of answers") from None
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
