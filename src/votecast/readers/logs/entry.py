"""One record of a log, which a damaged file may have given any shape."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from votecast.base.errors import VotecastError
from votecast.base.text import one_line, quoted
from votecast.votes.matching import as_text

Kind = TypeVar("Kind")
# For each column of numbers, the fields that may hold it. The first that is there counts.
Fields = Mapping[str, Sequence[str]]
_KIND_NAMES = {dict: "an object", list: "a list", str: "text", int: "a whole number"}


@dataclass(frozen=True, slots=True)
class Entry:
    """Fields are named by dotted paths. One that is null, or lies in a null, is absent."""

    value: Any
    place: str
    row: int

    def fault(self, cause: str) -> VotecastError:
        return VotecastError(
            f"{one_line(self.place, 400)}: {cause}, which is not how the tool writes it. "
            "Mend or remove the record, or copy the file again."
        )

    def get(self, path: str, kind: type[Kind]) -> Kind | None:
        value = self.value
        for key in path.split("."):
            if not isinstance(value, dict):
                raise self.fault(f"{quoted(key)} is not inside an object")
            if (value := value.get(key)) is None:
                return None
        if not isinstance(value, kind):
            raise self.fault(f"{quoted(path)} is not {_KIND_NAMES[kind]}")
        return value

    def required(self, path: str, kind: type[Kind]) -> Kind:
        if (value := self.get(path, kind)) is None or value == "":
            raise self.fault(f"{quoted(path)} is missing")
        return value

    def text(self, path: str) -> str:
        return text_of(self.get(path, object)) or ""

    def id(self, path: str) -> str:
        return text_of(self.required(path, object)) or ""

    def within(self, value: Any) -> "Entry":
        return Entry(value, self.place, self.row)

    def each(self, path: str) -> list["Entry"]:
        return list(map(self.within, self.get(path, list) or ()))

    def number(self, *paths: str) -> float | None:
        for path in paths:
            if (value := self.get(path, object)) is not None:
                try:
                    return None if math.isnan(number := float(value)) else number  # type: ignore[arg-type]
                except (TypeError, ValueError, OverflowError):
                    raise self.fault(f"{quoted(path)} is not a number") from None
        return None

    def numbers(self, fields: Fields) -> dict[str, float | None]:
        return {column: self.number(*paths) for column, paths in fields.items()}

    def message(self, path: str) -> str:
        """The text of a chat message's content: a string, or typed pieces such as reasoning."""
        if not isinstance(self.get(path, object), list):
            return self.text(path)
        pieces = (one for one in self.each(path) if one.text("type") in ("text", "output_text"))
        return "\n".join(piece.text("text") for piece in pieces)

    def mean_log_probability(self) -> float | None:
        """Of the tokens of a choice."""
        tokens = [token.number("logprob") for token in self.each("logprobs.content")]
        given = tokens or self.get("logprobs.token_logprobs", list) or ()
        known = [one for one in given if isinstance(one, int | float) and math.isfinite(one)]
        return sum(known) / len(known) if known else None


def text_of(value: Any) -> str | None:
    """Any JSON value as text that can be stored: JSON admits halves of surrogate pairs."""
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, sort_keys=True)
    text = as_text(value)
    return (
        text if text is None or text.isascii() else text.encode(errors="backslashreplace").decode()
    )
