"""Walking through a JSON document that is too large to hold, one member or element at a time.

Streaming parsers such as ijson refuse NaN, which Inspect writes for a score that is missing.
"""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from votecast.base.errors import VotecastError
from votecast.readers import limits
from votecast.readers.files.opening import name_of, open_bytes

RECORD_BYTES = 256 * limits.MIB  # one sample with its whole transcript, or one labelled task
_CHUNK = 1 << 16
_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"\s*")


@contextmanager
def json_stream(
    path: Path, *, limit: int = RECORD_BYTES, errors: str = "strict"
) -> Iterator["JsonStream"]:
    with open_bytes(path) as stream:
        encoding = json.detect_encoding(stream.read(4))
    with io.TextIOWrapper(open_bytes(path), encoding, errors) as text:
        yield JsonStream(text, name_of(path), limit)


class JsonStream:
    """After each key from `keys()`, take its value with `value()` or `elements()`."""

    def __init__(self, source: TextIO, name: str, limit: int) -> None:
        self._source, self._name, self._limit = source, name, limit
        self._text = ""
        self._at = 0
        self._lines_passed = 0

    def next_mark(self) -> str:
        """The next character that is not white space, which stays unread; '' at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, marks: str) -> str:
        mark = self.next_mark()
        if not mark or mark not in marks:
            raise self._invalid(f"expecting {' or '.join(map(repr, marks))}", self._at)
        self._at += 1
        return mark

    def keys(self) -> Iterator[str]:
        for _ in self._separated("{", "}"):
            if self.next_mark() != '"':
                raise self._invalid("expecting a name in quotes", self._at)
            key = self.value()
            self.take(":")
            yield key

    def elements(self) -> Iterator[Any]:
        for _ in self._separated("[", "]"):
            yield self.value()

    def value(self) -> Any:
        self.next_mark()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if not (cut and self._read_more()):
                    raise self._invalid(error.msg.removesuffix(" at"), error.pos) from None
            except (RecursionError, ValueError):
                raise self._invalid("nested too deep, or a number too long", self._at) from None
            else:
                if end < len(self._text) - 4 or not self._read_more():  # a number may go on
                    self._at = end
                    return value

    def _separated(self, opening: str, closing: str) -> Iterator[None]:
        self.take(opening)
        if self.next_mark() == closing:
            self.take(closing)
            return
        yield
        while self.take("," + closing) == ",":
            yield

    def _read_more(self) -> bool:
        pending = len(self._text) - self._at
        if pending > self._limit:
            raise VotecastError(
                f"{self._name}, line {self._line(self._at)}: a record is longer than the limit "
                f"of {limits.in_mib(self._limit)}. Look for a quote that is never closed."
            )
        # Reads grow with the value, and towards 1 MiB, so that few values are parsed twice.
        size = max(_CHUNK, pending, min(2 * len(self._text), limits.MIB))
        try:
            more = self._source.read(size)
        except UnicodeError:
            raise VotecastError(
                f"{self._name}, after line {self._line(self._at)}: the text is not valid "
                "Unicode. Copy the file again, or save it as UTF-8."
            ) from None
        if more:
            self._lines_passed += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _line(self, position: int) -> int:
        return self._lines_passed + self._text.count("\n", 0, position) + 1

    def _invalid(self, fault: str, position: int) -> VotecastError:
        return VotecastError(
            f"{self._name}, line {self._line(position)}: not valid JSON ({fault}). "
            "The file is damaged or cut short: copy it again."
        )
