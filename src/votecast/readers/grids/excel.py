"""Workbooks: .xlsx, .xls, .xlsb and .ods."""

import io
import zipfile
from pathlib import Path
from typing import Any

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact
from votecast.base.text import listed, quoted
from votecast.readers import limits, names
from votecast.readers.files.opening import check_whole_size, name_of, read_whole
from votecast.readers.grids.grid import ROW, Format, Grid, HeldRows, named, no_rows, reading
from votecast.readers.grids.header import LOOKED_AT, data_rows, find_start, known_names

_CONTENTS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")


def excel_grid(path: Path, given: Format) -> Grid:
    import fastexcel

    name = name_of(path)
    data = read_whole(path)
    with reading(name, "a workbook"):
        if data.startswith(b"PK"):
            _check_archive(data, name)
        book = fastexcel.read_excel(data)
        sheet, facts = _choose_sheet(book, name, given)
        cells = _cells(book, sheet)
    if len(book.sheet_names) > 1:
        name = f"{name}, sheet {quoted(sheet)}"
    header, first_row = find_start(_first_rows(cells), name, given, facts)
    cells.columns = names.distinct(header or [""] * cells.width)
    titles = dict(zip(cells.columns, header or [""] * cells.width, strict=True))
    frame = data_rows(
        cells.with_row_index(ROW, 1).slice(first_row), titles, False, f"{name}, row", facts
    )
    if frame.is_empty():
        raise no_rows(name)
    return Grid(
        name,
        frame,
        HeldRows(frame),
        whole=True,
        unit="row",
        facts=facts,
        headless=header is None,
        commas_may_be_decimal=True,
    )


def _check_archive(data: bytes, name: str) -> None:
    """Refuse what would fill the memory: a sheet is held as the full rectangle that it spans."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not set(_CONTENTS) & set(archive.namelist()):
            raise VotecastError(f"{name} is a zip archive, and not a workbook. Unpack it first.")
        size = sum(member.file_size for member in archive.infolist())
        check_whole_size(size, name)
        if size > limits.unpacked_limit(len(data)):
            raise VotecastError(
                f"{name} unpacks to {limits.in_mib(size)}, beyond the limit for a workbook of its "
                "size. Save the sheet as CSV."
            )
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                _check_span(archive.read(member), name)


def _check_span(sheet: bytes, name: str) -> None:
    cells = pl.Series([sheet.decode(errors="replace")])
    filled = r"""<(?:\w+:)?c [^>]*?\br=["'][A-Za-z]+[0-9]+["'][^>/]*>"""
    found = cells.str.extract_all(filled).explode().str.extract(r"""\br=["'](\w+)""")
    if found.drop_nulls().is_empty():
        return
    row = found.str.extract(r"([0-9]+)$").cast(pl.Float64).sort()[-1]
    letters = found.str.extract(r"([A-Za-z]+)[0-9]+$").str.to_uppercase().unique()
    last = max(letters, key=lambda text: (len(text), text))[:8]
    column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(last)))
    most = min(limits.SHEET_CELLS, max(limits.SPARSE_SHEET_CELLS, 100 * len(found)))
    if row * column > most:
        raise VotecastError(
            f"{name} has a sheet that reaches to cell {last}{row:.0f}, beyond the limit of "
            f"{most:,} cells for a sheet with {len(found):,} values. Delete stray cells far "
            "from the table."
        )


def _choose_sheet(book: Any, name: str, given: Format) -> tuple[str, list[Fact]]:
    sheets: list[str] = book.sheet_names
    if given.sheet is not None:
        for same in (str, str.casefold):
            for sheet in sheets:
                if same(sheet.strip()) == same(str(given.sheet).strip()):
                    return sheet, []
        raise VotecastError(
            f"{name} has no sheet named {quoted(str(given.sheet))}. Its sheets are "
            f"{listed(sheets)}."
        )
    if len(sheets) == 1:
        return sheets[0], []
    merits = {sheet: _merit(book, sheet, given) for sheet in sheets}
    best = [sheet for sheet in sheets if merits[sheet] == max(merits.values())]
    if len(best) > 1 and any(merits[best[0]]):
        raise VotecastError(
            f"{name} has tables on the sheets {listed(best)}. Choose one with --sheet."
        )
    others = [sheet for sheet in sheets if sheet != best[0] and any(merits[sheet])]
    return best[0], [Fact("sheet", sheet=best[0], others=tuple(others))] if others else []


def _merit(book: Any, sheet: str, given: Format) -> tuple[bool, bool, bool, bool]:
    """Whether a sheet is shown, has known column names, has a table, and has anything."""
    loaded = book.load_sheet(sheet, header_row=None, dtypes="string")
    rows = _first_rows(loaded.to_polars())
    table = sum(len(row) - row.count("") > 1 for row in rows) > 1
    headed = table and any(len(known_names(row, given)) > 1 for row in rows[:20])
    return table and loaded.visible == "visible", headed, table, any(map(any, rows))


def _first_rows(cells: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip() for cell in row] for row in cells.head(LOOKED_AT).iter_rows()]


def _cells(book: Any, sheet: str) -> pl.DataFrame:
    """Every cell as text, from the sheet's first row."""
    texts, numbers = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    columns = [
        _in_full(text, number)
        for text, number in zip(texts, numbers, strict=True)
        if text.null_count() < len(text)
    ]
    frame = pl.DataFrame(columns)
    dates = named(*frame.columns).str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    return frame.with_columns(dates) if columns else frame


def _in_full(text: pl.Series, number: pl.Series) -> pl.Series:
    """As text, a number comes rounded to nine decimals. Put back the 15 digits that Excel shows."""
    shown = text.cast(pl.Float64, strict=False)
    rounded = ((shown != number) & shown.is_not_null()).fill_null(False).arg_true()
    if rounded.is_empty():
        return text
    return text.clone().scatter(rounded, [f"{value:.15g}" for value in number.gather(rounded)])
