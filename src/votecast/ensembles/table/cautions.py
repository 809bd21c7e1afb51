"""Notes on a table that can be learned from, but may not say what its author meant."""

from collections.abc import Iterator, Sequence

import polars as pl

from votecast.base.notes import Note
from votecast.base.text import counted, quoted

FEW_CLASSES = 20
_GAP_MARKERS = ("na", "n/a", "nan", "null", "none", "?", "-")
_WITH_UNIT = r"^[-+]?(\p{Sc} ?[-+]?[0-9][0-9., ]*|[0-9][0-9., ]*(\p{Sc}|%|°?\p{L}{1,3}))$"


def text_notes(columns: Sequence[pl.Series]) -> Iterator[str]:
    """Text that is taken as written, though it looks like a slip or like a number."""
    for column in columns:
        if column.dtype != pl.String:
            continue
        values = column.drop_nulls().unique().sort()
        folded = values.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        if len(alike := folded.filter(folded.is_duplicated())):
            yield (
                f"In column {quoted(column.name)}, {names(values.filter(folded == alike[0]))} "
                "are taken as different values. If they are one, spell them alike."
            )
        with_unit = values.filter(values.str.contains(_WITH_UNIT))
        if len(with_unit) > max(10, len(values) / 2):
            yield (
                f"Column {quoted(column.name)} is taken as text, as in {quoted(with_unit[0])}. "
                "To learn from its numbers, remove the unit."
            )


def truth_notes(truths: pl.Series) -> Iterator[str]:
    classes = truths.unique().sort()
    if truths.dtype.is_numeric():
        if len(classes) > FEW_CLASSES:
            yield Note(
                f"Each of the {len(classes):,} numbers in {quoted(truths.name)} is taken as a "
                "class, so a near miss counts as wrong. If it is a quantity, use --combine mean.",
                "doubt",
            )
        return
    if len(markers := classes.filter(classes.str.to_lowercase().is_in(_GAP_MARKERS))):
        yield (
            f"Taken as a class: {names(markers)}. "
            "If that means an unknown truth, empty those cells."
        )


def leak_notes(features: pl.DataFrame, truths: pl.Series) -> Iterator[str]:
    """Ways in which the table itself shows a row's truth to members that never saw the row."""
    for column in features:
        pairs = pl.DataFrame({"value": column, "truth": truths})
        if truths.dtype.is_numeric():  # two measurements may both be distinct in every row
            copied = column.dtype.is_numeric() and abs(pairs.corr()[0, 1]) > 1 - 1e-9
        else:
            copied = column.n_unique() == truths.n_unique() == pairs.n_unique()
        if copied:
            yield Note(
                f"Column {quoted(column.name)} gives the truth away in every row. "
                "If it is a copy of the truth, leave it out with --ignore.",
                "doubt",
            )
    repeats = features.height - features.n_unique()
    if repeats >= features.height / 20:
        yield (
            f"{counted(repeats, 'row')} of {features.height:,} repeat another row's features. "
            "If they are copies, members have seen them, and out-of-bag scores are too good."
        )


def names(texts: Sequence[str] | pl.Series, most: int = 8) -> str:
    shown = texts if len(texts) <= most else [*texts[: most - 1], texts[-1]]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, shown)) + rest
