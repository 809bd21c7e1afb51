"""Numbers as people write them: with decimal commas, thousands marks and markers of no value."""

import re
from collections.abc import Callable, Iterable

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.readers import limits

MISSING = ("", "na", "n/a", "nan", "null", "none", "?", "-", "#n/a", "<na>")
NUMBER_OR_MISSING = (
    r"(?i)^\s*([-+]?[0-9.,\s]+(e[-+]?[0-9]+)?|na|n/a|nan|null|none|\[invalid\])?\s*$"
)

_SPACES = " \u00a0\u202f\u2009'\u2019"
_CURRENCY = " ?[$\u20ac\u00a3\u00a5] ?"
_ACCOUNTANTS_MINUS = r"^\(([0-9.,]+)\)$|^([0-9.,]+)-$"
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(rf"[-+\u2212]?[.,]?\d[\d.,{_SPACES}]*{_EXPONENT}")


def _written_with(decimal: str) -> str:
    thousands = ("," if decimal == "." else ".") + _SPACES
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+|[0-9]+)"
    return rf"^[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}$"


_FORMS = {decimal: _written_with(decimal) for decimal in ".,"}


def is_number(cell: str) -> bool:
    return len(cell) < 400 and _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def decimal_marks(columns: Iterable[pl.Series], *, dressed: bool = False) -> set[str]:
    """The decimal marks for which there is proof: a cell that is a number under that mark alone.

    With `dressed`, a number may have brackets, a per cent sign or a currency sign.
    """
    texts = [column for column in columns if column.dtype == pl.String]
    if not texts:
        return set()
    cells = pl.concat([column.rename("") for column in texts]).unique().str.strip_chars()
    cells = cells.str.strip_chars("()%$\u20ac\u00a3\u00a5 ") if dressed else cells
    point, comma = (cells.str.contains(_FORMS[mark]) for mark in ".,")
    proofs = {".": point & ~comma, ",": comma & ~point & ~cells.str.ends_with(",")}
    return {mark for mark, proof in proofs.items() if proof.any()}


def with_decimal_point(cells: pl.Series, decimal: str) -> pl.Series:
    """Write each number with a point and without thousands marks. Other text stays."""
    trimmed = cells.str.strip_chars()
    bare = trimmed.str.replace_all(f"[{',' if decimal == '.' else '.'}{_SPACES}]", "")
    is_numeric = trimmed.str.contains(_FORMS[decimal]).fill_null(False)
    return bare.str.replace(",", ".", literal=True).zip_with(is_numeric, cells)


def parse_numbers(cells: pl.Series, decimal: str | None) -> tuple[pl.Series, pl.Series]:
    """Each cell as a Float64 or null, and whether it is neither a number nor marked as missing.

    Without a decimal mark, a point is one and a comma is not understood.
    """
    if cells.dtype != pl.String:
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return cells.cast(pl.Float64).fill_nan(None), pl.repeat(False, len(cells), eager=True)
        return cells.clear(len(cells)).cast(pl.Null).cast(pl.Float64), cells.is_not_null()
    if decimal != ",":
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count():
            return numbers.fill_nan(None), pl.repeat(False, len(cells), eager=True)
    text = cells.str.normalize("NFKC").str.strip_chars().str.replace("\u2212", "-", literal=True)
    bare = text.str.replace(_CURRENCY, "").str.replace(_ACCOUNTANTS_MINUS, "-${1}${2}")
    bare = bare.str.strip_suffix("%").str.strip_chars()
    plain = with_decimal_point(bare, decimal or ".")
    if decimal is None:
        plain = bare.zip_with(bare.str.contains(",", literal=True).fill_null(False), plain)
    numbers = plain.cast(pl.Float64, strict=False).fill_nan(None)
    numbers = (numbers / 100).zip_with(text.str.ends_with("%").fill_null(False), numbers)
    bad = numbers.is_null() & ~text.str.to_lowercase().is_in(MISSING).fill_null(True)
    return numbers, bad


def checked_numbers(
    cells: pl.Series, decimal: str | None, place: Callable[[int], str]
) -> pl.Series:
    """A column that must hold numbers. `place` describes the row at an index."""
    numbers, bad = parse_numbers(cells, decimal)
    if bad.any():
        index = bad.arg_true()[0]
        raise not_a_number(str(cells[index]), cells.name, place(index))
    return numbers


def checked_counts(
    cells: pl.Series,
    decimal: str | None,
    place: Callable[[int], str],
    least: int = 0,
    empty: int | None = None,
) -> pl.Series:
    """A column that must hold numbers of votes. An empty cell stands for `empty`."""
    if decimal is None and cells.dtype == pl.String:  # 1.000 may be one vote or a thousand
        for bad in cells.str.contains(r"^\s*[1-9]\d{0,2}\.\d{3}\s*$").arg_true().head(1):
            raise not_a_number(cells[bad], cells.name, place(bad))
    numbers = checked_numbers(cells, decimal, place)
    numbers = numbers if empty is None else numbers.fill_null(empty)
    good = numbers.is_between(least, limits.COUNT) & (numbers == numbers.floor())
    for bad in (~good.fill_null(False)).arg_true().head(1):
        cell = "" if cells[bad] is None else str(cells[bad])
        raise VotecastError(
            f"{place(bad)}: {quoted(cell)} in column {quoted(cells.name)} is no number of votes. "
            f"It must be a whole number from {least} to {limits.COUNT:,}."
        )
    return numbers.cast(pl.Int64)


def not_a_number(cell: str, column: str, place: str) -> VotecastError:
    if is_number(cell.strip()):
        return VotecastError(
            f"{place}: {quoted(cell)} in column {quoted(column)} can be read in more than one "
            "way. Name the decimal mark with --decimal . or --decimal ,"
        )
    return VotecastError(
        f"{place}: {quoted(cell)} in column {quoted(column)} is not a number. Mend that cell."
    )
