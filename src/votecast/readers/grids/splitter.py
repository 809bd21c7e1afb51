"""Splitting a block of delimited text into cells.

Polars splits text whose quotes follow RFC 4180. It misreads other text without a word, and pads
short rows, so each block is checked first. What people typed is split here, more slowly.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from votecast.base.arrays import Ints
from votecast.base.errors import VotecastError
from votecast.readers.files.decoding import count_byte

_QUOTE, _FEED, _RETURN = 34, 10, 13
_QUOTED = re.compile(r' *"((?:[^"]++|"")*+)" *')
_OPENING = re.compile(r' *"')


class Split(NamedTuple):
    frame: pl.DataFrame  # the wanted columns, named by their place
    lines: Ints | None  # where each row starts, from 0; None when each line is a row
    widths: Ints | None  # each row's number of cells, 0 if all are empty; None when all are full
    line_count: int
    rest: bytes  # a row that goes on in the next block


class BrokenQuote(VotecastError):
    """Its argument is the line within the block."""


def split_block(block: bytes, separator: str, width: int, wanted: Sequence[int]) -> Split:
    end = _regular_end(block, separator) if b'"' in block else len(block)
    if end is None:
        return _split_typed(block, separator, width, wanted)
    block, rest = block[:end], block[end:]
    if len(wanted) == width:
        with suppress(pl.exceptions.PolarsError):  # a row is too long; the widths will show which
            frame = _read(block, separator, width)
            if _all_full(block, separator, frame):
                return Split(frame, None, None, frame.height, rest)
    some = sorted({*wanted, width - 1})
    frame = _read(block, separator, width, columns=some, truncate_ragged_lines=True)
    none_short = not frame[:, -1].has_nulls() and count_byte(block, "\n") == frame.height
    frame = frame[:, : len(wanted)]
    if none_short and count_byte(block, separator) == frame.height * (width - 1):
        return Split(frame, None, None, frame.height, rest)
    lines, widths, line_count = _shape(block, separator)
    return Split(frame, lines, widths, line_count, rest)


def _read(block: bytes, separator: str, width: int, **options: Any) -> pl.DataFrame:
    """Polars needs a full first row, and takes text that starts with 'x^' for zlib."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    first = block[: block.find(b"\n")]
    as_it_is = first.count(separator.encode()) == width - 1 and b'"' not in first
    if not (as_it_is and first[:1].isalnum() and not first.startswith(b"x")):
        block = separator.join(schema).encode() + b"\n" + block
        as_it_is = False
    return pl.read_csv(
        block, separator=separator, schema=schema, has_header=not as_it_is, **options
    )


def _all_full(block: bytes, separator: str, frame: pl.DataFrame) -> bool:
    """Whether each line is a full row, given that no row is too long."""
    has_quotes = b'"' in block
    if has_quotes and count_byte(block, "\n") != frame.height:
        return False
    if not frame[:, -1].has_nulls():
        return True
    return not has_quotes and count_byte(block, separator) == frame.height * (frame.width - 1)


def _regular_end(block: bytes, separator: str) -> int | None:
    """Where the last complete row ends; None if a quote stands in the middle of a cell."""
    codes = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    is_edge = np.zeros(256, np.bool_)
    is_edge[[ord(separator), _QUOTE, _FEED, _RETURN]] = True
    # A block ends with a line feed, so index -1 stands in for the start of the first line.
    if not (is_edge[codes[quotes[::2] - 1]].all() and is_edge[codes[quotes[1::2] + 1]].all()):
        return None
    end = len(block)
    while (before := int(np.searchsorted(quotes, end))) % 2:
        end = block.rfind(b"\n", 0, quotes[before - 1]) + 1
    return end


def _shape(block: bytes, separator: str) -> tuple[Ints, Ints, int]:
    """Each row's first line and number of cells, and the number of lines."""
    codes = np.frombuffer(block, np.uint8)
    feeds = np.flatnonzero(codes == _FEED)
    separators = codes == ord(separator)
    last_lines = np.arange(len(feeds))
    if b'"' in block:
        outside = ~np.logical_xor.accumulate(codes == _QUOTE)
        separators &= outside
        last_lines = last_lines[outside[feeds]]
    ends = feeds[last_lines]
    counts = np.diff(np.searchsorted(np.flatnonzero(separators), ends), prepend=0)
    lengths = np.diff(ends, prepend=-1) - 1 - (codes[ends - 1] == _RETURN)
    lines = np.concatenate([[0], last_lines + 1])[:-1]
    return lines, np.where(lengths > counts, counts + 1, 0), len(feeds)


def _split_typed(block: bytes, separator: str, width: int, wanted: Sequence[int]) -> Split:
    text = block.decode().replace("\r\n", "\n")
    columns: dict[int, list[str | None]] = {place: [] for place in wanted}
    lines, widths = [], []
    line = end = 0
    for cells, row_end in typed_rows(text, separator):
        for place, column in columns.items():
            column.append(cells[place] or None if place < len(cells) else None)
        lines.append(line)
        widths.append(len(cells) if any(cells) else 0)
        line += text.count("\n", end, row_end)
        end = row_end
    frame = pl.DataFrame([pl.Series(str(at), column, pl.String) for at, column in columns.items()])
    return Split(
        frame, np.array(lines, np.int64), np.array(widths, np.int64), line, text[end:].encode()
    )


def typed_rows(text: str, separator: str) -> Iterator[tuple[list[str], int]]:
    """Yield each row's cells and its end, up to a row whose quote is still open.

    Spaces may stand around a quoted cell, and a quote within a cell is an ordinary character.
    """
    cell_end = re.compile(f"[{re.escape(separator)}\n]")
    start = 0
    while (end := text.find("\n", start)) >= 0:
        if text.find('"', start, end) < 0:
            cells = text[start:end].split(separator)
        else:
            cells, end = [], start - 1
            while not cells or text[end] != "\n":
                cell = _cell_at(text, end + 1, separator, cell_end)
                if cell is None:
                    return
                cells.append(cell[0])
                end = cell[1]
        start = end + 1
        yield cells, start


def _cell_at(
    text: str, start: int, separator: str, cell_end: re.Pattern[str]
) -> tuple[str, int] | None:
    if _OPENING.match(text, start):
        quoted = _QUOTED.match(text, start)
        if quoted is None:
            return None
        end = quoted.end(1) + 1 if separator == " " else quoted.end()
        if text[end] in (separator, "\n"):
            return quoted[1].replace('""', '"'), end
        if "\n" in quoted[1] and separator != "\t":  # tab-separated files often quote nothing
            raise BrokenQuote(text.count("\n", 0, start))
    found = cell_end.search(text, start)
    end = found.start() if found else len(text) - 1
    return text[start:end], end
