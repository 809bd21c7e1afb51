"""Walking through a JSON document that is too large to hold, one member or element at a time.

Streaming parsers such as ijson refuse NaN, which Inspect writes for a score that is missing.
"""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from votecast.base.errors import VotecastError
from votecast.readers import limits

RECORD_BYTES = 200 * limits.MIB  # one sample with its whole transcript, or one labelled task
_CHUNK = 1 << 16
_DECODER = json.JSONDecoder(strict=False)
_MARK = re.compile(r"\S")


class JsonStream:
    def __init__(
        self,
        source: io.BufferedReader,
        name: str,
        limit: int = RECORD_BYTES,
        errors: str = "strict",
    ) -> None:
        self._source, self._name, self._limit = source, name, limit
        self._decoder = codecs.getincrementaldecoder(json.detect_encoding(source.peek(4)))(errors)
        self._text, self._at, self._lines_passed = "", 0, 0

    def next_mark(self) -> str:
        """The next character that is not white space, which stays unread; '' at the end."""
        while not (mark := _MARK.search(self._text, self._at)):
            if not self._read_more():
                return ""
        self._at = mark.start()
        return mark[0]

    def take(self, marks: str) -> str:
        if not (mark := self.next_mark()) or mark not in marks:
            raise self._invalid(f"expecting {' or '.join(map(repr, marks))}", self._at)
        self._at += 1
        return mark

    def members(self) -> Iterator[str]:
        """The names in an object. After each, take its value with `value()` or `values()`."""
        for _ in self._separated("{", "}"):
            name = str(self.value())
            self.take(":")
            yield name

    def values(self) -> Iterator[Any]:
        """The elements of a list, or one value that is none."""
        for _ in self._separated("[", "]") if self.next_mark() == "[" else [None]:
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
        mark = self.take(closing) if self.next_mark() == closing else ","
        while mark == ",":
            yield
            mark = self.take("," + closing)

    def _read_more(self) -> bool:
        pending = len(self._text) - self._at
        if pending > self._limit:
            raise self._invalid(f"a record is over {limits.in_mib(self._limit)} long", self._at)
        # Reads grow with the value, and towards 1 MiB, so that few values are parsed twice.
        more = self._source.read(max(_CHUNK, pending, min(2 * len(self._text), limits.MIB)))
        try:
            text = self._decoder.decode(more)
        except UnicodeError:
            raise self._invalid("some bytes after this line are not Unicode", self._at) from None
        if more:
            self._lines_passed += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + text, 0
        return bool(more)

    def _invalid(self, fault: str, position: int) -> VotecastError:
        line = self._lines_passed + self._text.count("\n", 0, position) + 1
        return VotecastError(
            f"{self._name}, line {line}: not valid JSON ({fault}). "
            "The file is damaged or cut short: copy it again."
        )
