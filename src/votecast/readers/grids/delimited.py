"""CSV, TSV and their kin, as saved or typed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, tee

import numpy as np
import polars as pl

from votecast.base.arrays import Bools
from votecast.base.errors import VotecastError
from votecast.base.notes import Fact
from votecast.base.text import counted
from votecast.readers import limits, names
from votecast.readers.files.decoding import Text, check_row_size
from votecast.readers.grids.grid import (
    ROW,
    WIDTH,
    Batch,
    Format,
    Grid,
    check_width,
    named,
    no_rows,
    reading,
)
from votecast.readers.grids.header import LOOKED_AT, data_rows, find_start, known_names
from votecast.readers.grids.splitter import BrokenQuote, Split, split_block, typed_rows
from votecast.readers.values.ids import is_empty

_SEPARATORS = ",\t;| "


def delimited_grid(file: Text, blocks: Iterator[bytes], given: Format) -> Grid:
    """`blocks` are those of the file, small enough for a look at its start."""
    name, facts = file.name, file.facts
    blocks, looked_at = tee(blocks)
    text = _first_text(looked_at)
    told = re.match(r'"?sep=([ -/:-@|~^\t])"?\W*?\n', text)  # a line that is meant for Excel
    skipped = 1 if told else 0
    text = text[told.end() :] if told else text
    separator = given.separator or (told[1] if told else _find_separator(text, given))
    text = _squeezed(text.encode()).decode() if separator == " " else text
    rows, ends = _first_rows(text, separator, LOOKED_AT)
    if not rows and text.strip():
        raise _open_quote(name, skipped + 1)
    check_width(max(map(len, rows), default=0), name)
    titles, first_row = find_start(rows, name, given, facts)
    header, width = _fitted(titles, rows[first_row:], separator)
    skipped += text.count("\n", 0, [0, *ends][first_row])
    source = _Lines(file, name, separator, skipped, header, width)
    batches = source.read(names.distinct(header), True, blocks)
    first = list(islice((batch for batch in batches if batch.frame.height), 2))
    if not first:
        raise no_rows(name)
    return Grid(
        name,
        first[0].frame.drop(WIDTH, strict=False),
        source,
        whole=len(first) == 1,
        facts=facts,
        headless=titles is None,
        commas_may_be_decimal=separator != ",",
    )


def _first_text(blocks: Iterator[bytes]) -> str:
    """The start of the file, with a few whole rows even if their cells are long."""
    start = b""
    for block in blocks:
        start += block
        closed = start.count(b'"') > 10 or start.count(b'"') % 2 == 0
        if (start.count(b"\n") > 10 and closed) or len(start) > limits.ROW_BYTES:
            break
    return start.decode().replace("\r\n", "\n")


def _first_rows(text: str, separator: str, most: int) -> tuple[list[list[str]], list[int]]:
    rows, ends = [], []
    with suppress(BrokenQuote):  # reported with its line when the rows are read
        for cells, end in typed_rows(text, separator):
            rows.append([cell.strip().lstrip("\ufeff") for cell in cells[: limits.COLUMNS + 1]])
            ends.append(end)
            most -= any(rows[-1])
            if not most:
                break
    return rows, ends


def _find_separator(text: str, given: Format) -> str:
    """The mark that gives rows of one width, under a header of known names if there is one."""

    def merit(separator: str) -> tuple[bool, ...]:
        squeezed = _squeezed(text[:100_000].encode()).decode() if separator == " " else text
        rows = [row for row in _first_rows(squeezed, separator, 60)[0] if any(row)]
        if not rows:
            return ()
        width, count = Counter(map(len, rows[len(rows) // 3 :])).most_common(1)[0]
        headed = any(
            len(row) >= width - 1 and len(known_names(row, given)) > 1 for row in rows[:20]
        )
        steady = count >= 0.8 * (len(rows) - len(rows) // 3)
        from_top = all(len(row) == width for row in rows)
        # '1,5;2,5' splits evenly at either mark, but then every cell holds the other one.
        clean = not any(mark in cell for mark in "\t;" for cell in rows[-1] if separator == ",")
        return (width > 1 or headed, separator != " ", headed, steady, from_top, clean)

    present = [mark for mark in _SEPARATORS if mark in text[:100_000]] or [","]
    if len(present) == 1 and present != [" "]:
        return present[0]
    merits = {mark: merit(mark) for mark in present}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][:1] == (True,) and (best != " " or merits[best][3]) else ","


def _squeezed(block: bytes) -> bytes:
    """Columns that are lined up with spaces, with one space between them."""
    block = re.sub(rb"[ \t]{2,}|\t", b" ", block).replace(b"\r\n", b"\n")
    return block.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")


def _fitted(
    header: Sequence[str] | None, rows: Sequence[Sequence[str]], separator: str
) -> tuple[list[str], int]:
    """The header's cells, and the width of a row, which empty cells at its end may add to."""
    rows = [row for row in rows if any(row)]
    usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else 1
    if header is None:
        width = max(map(len, rows), default=1) if _ragged(rows) else usual
        return [""] * width, width
    if usual == len(header) + 1 and _have_row_names(rows, separator):
        return ["", *header], usual
    return list(header), max(usual, len(header))


def _have_row_names(rows: Sequence[Sequence[str]], separator: str) -> bool:
    """R gives its row names no header. Where a value may hold the separator, ask for more proof."""
    firsts = [row[0] for row in rows]
    if len(rows) < 3 or len(set(firsts)) < len(rows) or not all(row[-1] for row in rows):
        return False
    if separator == ",":
        return firsts == [str(place + 1) for place in range(len(rows))]
    return separator != " " or all(map(str.isdecimal, firsts))


def _ragged(rows: Sequence[Sequence[str]]) -> bool:
    return len(set(map(len, rows))) > 2


def _open_quote(name: str, line: int) -> VotecastError:
    return VotecastError(
        f"{name}, line {line}: a quote is opened and never closed, so later rows would be lost. "
        'Close it, and write a quote within a quoted cell as "".'
    )


@dataclass(frozen=True)
class _Lines:
    file: Text
    name: str
    separator: str
    skipped: int  # lines above the data
    header: list[str]
    width: int

    def __call__(self, columns: Sequence[str], ragged: bool) -> Iterator[Batch]:
        return self.read(columns, ragged, self.file.blocks(limits.BATCH_BYTES))

    def read(
        self, columns: Sequence[str], ragged: bool, blocks: Iterator[bytes]
    ) -> Iterator[Batch]:
        every = names.distinct(self.header + [""] * (self.width - len(self.header)))
        places = {name: place for place, name in enumerate(every)}
        needed = [places[name] for name in columns]
        # The first column tells a row of totals.
        wanted = sorted({0, *needed, *range(len(self.header), self.width)})
        if len(wanted) * 2 > self.width:  # then Polars checks the rows' widths, at no cost
            wanted = list(range(self.width))
        header = {every[at]: self.header[at] if at < len(self.header) else "" for at in wanted}
        for split, line, plain in self._splits(wanted, blocks):
            frame = split.frame
            frame.columns = list(header)
            if split.lines is None:
                frame = frame.with_row_index(ROW, line)
            else:
                rows = pl.Series(ROW, split.lines + line)
                frame = frame.with_columns(rows, pl.Series(WIDTH, split.widths))
                self._check_widths(frame, np.asarray(split.widths) > self.width)
                self._note_swallowed_rows(frame, split)
            frame = data_rows(frame, header, plain, f"{self.name}, line", self.file.facts)
            if split.widths is not None and not ragged:
                self._check_widths(frame, frame[WIDTH].to_numpy() <= max(needed))
            for name in every[len(self.header) :]:
                for row in frame[ROW].filter(~is_empty(frame[name])).head(1):
                    raise VotecastError(
                        f"{self.name}, line {row}: there are more cells than the header has names. "
                        "Put quotes around a value that holds the separator, or name every column."
                    )
            widths = [WIDTH] if ragged and split.widths is not None else []
            yield Batch(frame.select(named(ROW, *columns, *widths)), plain)

    def _splits(
        self, wanted: Sequence[int], blocks: Iterator[bytes]
    ) -> Iterator[tuple[Split, int, bool]]:
        line, rest = 1, b""
        for block in blocks:
            start = 0
            while line <= self.skipped and start < len(block):
                start = block.index(b"\n", start) + 1
                line += 1
            block = rest + (_squeezed(block[start:]) if self.separator == " " else block[start:])
            if not block:
                continue
            try:
                with reading(self.name, "a table"):
                    split = split_block(block, self.separator, self.width, wanted)
            except BrokenQuote as broken:
                raise _open_quote(self.name, line + broken.args[0]) from None
            spaces = {" ", "\t", '"'} - {self.separator}  # '""' is an empty cell, and not null
            plain = block.isascii() and not any(mark.encode() in block for mark in spaces)
            yield split, line, plain
            line, rest = line + split.line_count, split.rest
            check_row_size(len(rest), f"{self.name}, line {line}")
        if rest:
            raise _open_quote(self.name, line)

    def _note_swallowed_rows(self, frame: pl.DataFrame, split: Split) -> None:
        """Two stray quotes make one cell of all the rows between them."""
        long = frame.filter(np.diff(np.asarray(split.lines), append=split.line_count) > 1)
        for cells in long.drop(ROW, WIDTH) if len(long) and self.width > 1 else ():
            feeds, marks = (
                cells.str.count_matches(one, literal=True) for one in ("\n", self.separator)
            )
            prose = cells.str.contains(f"{self.separator} ", literal=True)
            for line in (
                long[ROW].filter((feeds > 0) & (marks == feeds * (self.width - 1)) & ~prose).head(1)
            ):
                if not any(fact.name == "stray_quote" for fact in self.file.facts):
                    self.file.facts.append(Fact("stray_quote", file=self.name, line=line))

    def _check_widths(self, frame: pl.DataFrame, wrong: Bools) -> None:
        if not wrong.any():
            return
        line, width = frame.select(named(ROW, WIDTH)).row(int(wrong.argmax()))
        remedy = (
            "Put quotes around a value that holds the separator"
            if width > self.width
            else "Add a separator for each empty cell, or remove the line if the file was cut short"
        )
        raise VotecastError(
            f"{self.name}, line {line}: there {'is' if width == 1 else 'are'} "
            f"{counted(width, 'cell')} in a table of {counted(self.width, 'column')}. {remedy}. "
            f"If the separator is not {self.separator!r}, name it with --separator."
        )
