"""Looking at the start of a file. Whatever is wrong with it is for its reader to report."""

import csv
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from votecast.base.errors import VotecastError
from votecast.readers import limits
from votecast.readers.files.opening import open_bytes
from votecast.readers.logs.json_stream import JsonStream, json_stream
from votecast.readers.logs.shape import Peek

_VALUE_BYTES = 2 * limits.MIB
_MEMBERS = 200


def peek(path: Path) -> Peek:
    with open_bytes(path) as stream:
        start = stream.read(8192)
    if start.startswith(b"PK\x03\x04"):
        return Peek(path, is_zip=True)
    if start.startswith(b"PAR1"):
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            return Peek(path, schema=pl.scan_parquet(path, glob=False).collect_schema())
        return Peek(path)
    record: dict[str, Any] = {}
    with suppress(VotecastError), json_stream(path, limit=_VALUE_BYTES, errors="replace") as text:
        if text.next_mark() not in ("[", "{"):
            return Peek(path, columns=_header(start))
        _first_members(text, record)
    return Peek(path, record=record)


def _first_members(text: JsonStream, record: dict[str, Any]) -> None:
    if text.next_mark() == "[":
        text.take("[")
    for key in islice(text.keys(), _MEMBERS):
        record[key] = None  # stays so if the value is too long to look at
        record[key] = text.value()


def _header(start: bytes) -> list[str]:
    encoding = "utf-16" if start[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    line = next(iter(start.decode(encoding, "replace").splitlines()), "")
    with suppress(csv.Error):
        return [name.strip() for name in next(csv.reader([line], delimiter=separator(line)), [])]
    return []


def separator(header: str) -> str:
    return max(",;\t", key=header.count)
