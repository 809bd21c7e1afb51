"""Answers that have parts: JSON values and sets of labels."""

import ast
import json
import re
import warnings
from contextlib import suppress
from decimal import Decimal
from typing import Any

from votecast.votes.parts import ALTERNATIVE

_LONGEST_LITERAL = 100_000
_FENCE = re.compile(r"```(?:[a-zA-Z][\w-]*(?=[\s\[{]))?(.*?)```", re.DOTALL)
# The first of these that a text holds parts its labels; the others may stand inside a label.
_SEPARATORS = list(map(re.compile, ["\n", r"\|", ";", ",", r"(?<=.)[#+](?= ?\w)"]))


def parsed(text: str) -> Any:
    """The value that a text spells in JSON or as Python prints it; failing that, the text."""
    if ALTERNATIVE in text:  # a truth that was given as a list
        return [parsed(member) for member in text.split(ALTERNATIVE)]
    text = text.strip()
    if not text.startswith(("{", "[", '"')) and len(fenced := _FENCE.findall(text)) == 1:
        text = fenced[0].strip()
    with suppress(ValueError, RecursionError, ArithmeticError):
        return json.loads(text, parse_float=Decimal, strict=False)
    if text.startswith(("{", "[", "(", "True", "False")) and len(text) < _LONGEST_LITERAL:
        return literal(text)
    return text


def literal(text: str) -> Any:
    """The value that Python prints so; failing that, the text. Nothing in it is run."""
    faults = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
    with suppress(*faults), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text)
    return text


def labels_of(text: str) -> list[Any]:
    """The members of a list, whether it is written as data or as 'cat, dog'."""
    value = parsed(text)
    if isinstance(value, list | tuple | set):
        return list(value)
    if not isinstance(value, str):
        return [text]
    if value[:1] + value[-1:] in ("[]", "{}"):
        value = value[1:-1]
    separator = next((mark for mark in _SEPARATORS if mark.search(value)), _SEPARATORS[0])
    return [label for label in separator.split(value) if label.strip()]
