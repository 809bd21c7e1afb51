"""Telling a file's format by its content."""

import re
from contextlib import closing
from itertools import chain
from pathlib import Path

from votecast.base.errors import VotecastError
from votecast.readers import limits
from votecast.readers.files.decoding import Text
from votecast.readers.files.opening import name_of, open_bytes
from votecast.readers.grids.delimited import delimited_grid
from votecast.readers.grids.excel import excel_grid
from votecast.readers.grids.frames import FrameRows
from votecast.readers.grids.grid import Format, Grid, no_rows
from votecast.readers.grids.json_tables import json_grid

_JSON = re.compile(rb'(?:\s*+(?://|```|#).*+)*+\s*+(?:\{\s*+["}\']|\[\s*+[{\[\]/])')
_OTHER_FORMATS = {
    b"\x93NUMPY": "a NumPy array. Load it and pass it to votecast.Votes",
    b"SQLite format": "an SQLite database. Export the table as CSV",
    b"%PDF": "a PDF document. Export the table as CSV",
    b"\x80\x04\x95": "a pickle, which can run code. Save the table as Parquet or CSV",
    b"\x80\x05\x95": "a pickle, which can run code. Save the table as Parquet or CSV",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the real file with 'git lfs pull'",
    b"<!DOCTYPE": "a web page. Download the raw file",
    b"<!doctype": "a web page. Download the raw file",
    b"<html": "a web page. Download the raw file",
    b"<?xml": "XML. Export the table as CSV",
}


def open_grid(path: Path, given: Format) -> Grid:
    with open_bytes(path) as stream:
        start = stream.read(512)
    name = name_of(path)
    if not start:
        raise no_rows(name)
    if start.startswith((b"PAR1\x15", b"PAR1\x19", b"ARROW1\0")):
        kind = "Parquet" if start.startswith(b"PAR1") else "Arrow"
        return FrameRows(path, name, given.whole, kind).grid()
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return excel_grid(path, given)
    if start[257:263] in (b"ustar\0", b"ustar "):
        raise VotecastError(f"{name} is a tar archive. Unpack it, and name the folder.")
    for magic, what in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise VotecastError(f"{name} is {what}.")
    text = Text(path, given.encoding)
    with closing(text.blocks(limits.HEAD_BYTES)) as blocks:
        start = next(blocks, b"")
        named_so = {".json", ".jsonl", ".ndjson"} & set(map(str.lower, path.suffixes[-2:]))
        is_json = _JSON.match(start) or (named_so and start.lstrip()[:1] in (b"[", b"{"))
        return (json_grid if is_json else delimited_grid)(text, chain([start], blocks), given)
