"""Taking fields from a parsed record, which a damaged file may have given any shape."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from votecast.base.errors import VotecastError
from votecast.base.text import one_line, quoted
from votecast.votes.matching import as_text

Kind = TypeVar("Kind")
_KIND_NAMES = {dict: "an object", list: "a list", str: "text", int: "a whole number"}


class Malformed(Exception):
    """A record is not as its tool writes it. `reading` adds the place."""


@contextmanager
def reading(tool: str, place: str) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise VotecastError(
            f"{one_line(place, 400)}: {error}, which is not how {tool} writes it. "
            "Mend or remove the record, or copy the file again."
        ) from None


def optional(record: Any, path: str, kind: type[Kind]) -> Kind | None:
    """The field at a dotted path; None where it, or an object on the way, is absent or null."""
    value = record
    for key in path.split("."):
        if not isinstance(value, dict):
            raise Malformed(f"{quoted(key)} is not inside an object")
        if (value := value.get(key)) is None:
            return None
    if not isinstance(value, kind):
        raise Malformed(f"{quoted(path)} is not {_KIND_NAMES[kind]}")
    return value


def required(record: Any, path: str, kind: type[Kind]) -> Kind:
    value = optional(record, path, kind)
    if value is None:
        raise Malformed(f"{quoted(path)} is missing")
    return value


def text_of(value: Any) -> str | None:
    """Any JSON value as text that can be stored: JSON admits halves of surrogate pairs."""
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, sort_keys=True)
    text = value if isinstance(value, str) else as_text(value)
    if text is None or text.isascii():
        return text
    return text.encode(errors="backslashreplace").decode()


def identifier(record: Any, path: str) -> str:
    text = text_of(required(record, path, object))
    if not text:
        raise Malformed(f"{quoted(path)} is empty")
    return text


def truths_of(value: Any) -> tuple[str, ...]:
    """The accepted answers; none where there is no truth."""
    texts = map(text_of, value if isinstance(value, list) else [value])
    return tuple(text for text in texts if text and text.strip())


def message_text(content: Any) -> str:
    """The text of a chat message's content: a string, or typed pieces such as reasoning."""
    if not isinstance(content, list):
        return text_of(content) or ""
    pieces = (piece for piece in content if optional(piece, "type", str) in ("text", "output_text"))
    return "\n".join(text_of(piece.get("text")) or "" for piece in pieces)
