"""A file that may be a log: its start, to tell which tool wrote it, and its records."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.progress import progress
from votecast.readers import limits
from votecast.readers.files.decoding import text_blocks
from votecast.readers.files.json_records import json_records
from votecast.readers.files.opening import name_of, open_bytes
from votecast.readers.logs.entry import Entry
from votecast.readers.logs.json_stream import JsonStream

PARQUET_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_VALUE_BYTES = 2 * limits.MIB
_MEMBERS = 200


class LogFile:
    """Whatever is wrong with the start of a file is for its reader to report."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, name_of(path)
        self.first: dict[str, Any] = {}  # JSON: the first object. Parquet: the columns' types
        self.columns: list[str] = []  # CSV
        self.start, self._is_list, self._title_lines = b"", False, 0
        with open_bytes(path) as stream, suppress(VotecastError, csv.Error, *PARQUET_FAULTS):
            self.start = stream.peek(4)
            if self.start.startswith(b"PAR1"):
                self.first = pl.scan_parquet(path, glob=False).collect_schema()
            elif self.start.lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n")[:1] in (b"[", b"{"):
                self._look_at(JsonStream(stream, self.name, _VALUE_BYTES, "replace"))
            elif not self.is_zip:
                encoding = "utf-16" if self.start[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
                self._find_header(stream.read(8192).decode(encoding, "replace").splitlines()[:10])

    @property
    def is_zip(self) -> bool:
        return self.start.startswith(b"PK\x03\x04")

    def _find_header(self, lines: list[str]) -> None:
        """The first line that fills three cells: a spreadsheet may have put a title above it."""
        for number, line in enumerate(lines):
            names = [name.strip() for name in next(_cells(iter([line])), [])]
            if sum(map(bool, names)) >= 3:
                self.columns, self._title_lines = names, number
                return

    def _look_at(self, text: JsonStream) -> None:
        if text.next_mark() == "[":
            self._is_list = bool(text.take("["))
        for name in islice(text.members(), _MEMBERS):
            self.first[name] = None  # stays so if the value is too long to look at
            self.first[name] = text.value()

    def entries(self, records: Iterable[tuple[int, Any]], unit: str) -> Iterator[Entry]:
        with progress(f"Reading {self.name}") as advance:
            for row, record in records:
                yield Entry(record, f"{self.name}, {unit} {row}", row)
                advance(1)

    def lines(self) -> Iterator[Entry]:
        """JSON Lines, even if they were gathered into one list."""
        if self._is_list:
            return self.elements("record")
        return self.entries(json_records(self.path), "line")

    def elements(self, unit: str) -> Iterator[Entry]:
        """The elements of a JSON list, or objects that follow one another."""
        with open_bytes(self.path) as stream:
            text = JsonStream(stream, self.name)
            values = (value for _ in iter(text.next_mark, "") for value in text.values())
            yield from self.entries(enumerate(values, 1), unit)

    def rows(self) -> Iterator[Entry]:
        """The cells of each row of a CSV file. MTurk leaves out the last, empty ones."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))
        lines = (line for block in text_blocks(self.path) for line in io.StringIO(block.decode()))
        rows, skipped = (
            _cells(islice(lines, self._title_lines, None), strict=True),
            self._title_lines,
        )
        try:
            header = [name.strip() for name in next(rows)]
            filled = ((skipped + rows.line_num, cells) for cells in rows if "".join(cells).strip())
            for entry in self.entries(filled, "line"):
                if any(entry.value[len(header) :]):
                    raise csv.Error("more cells than the header has")
                yield entry.within(dict(zip(header, entry.value, strict=False)))
        except csv.Error as error:
            raise VotecastError(
                f"{self.name}, line {skipped + rows.line_num}: not valid CSV ({error}). "
                "Mend the line, or export the file again."
            ) from None

    def damaged(self, error: BaseException) -> VotecastError:
        return VotecastError(
            f"Cannot read {self.name}: it is damaged or cut short ({str(error)[:80]!r}). "
            "Copy it again."
        )


def _cells(lines: Iterator[str], *, strict: bool = False) -> Any:
    first = next(lines, "")
    return csv.reader(chain([first], lines), delimiter=max(",;\t", key=first.count), strict=strict)
