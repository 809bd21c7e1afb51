"""Signs that a table, though it can be learned from, may not say what its author meant."""

from collections.abc import Iterator, Sequence

import polars as pl

from votecast.base.notes import Fact

FEW_CLASSES = 20
_GAP_MARKERS = ("na", "n/a", "nan", "null", "none", "?", "-")
_WITH_UNIT = r"^[-+]?(\p{Sc} ?[-+]?[0-9][0-9., ]*|[0-9][0-9., ]*(\p{Sc}|%|°?\p{L}{1,3}))$"


def text_facts(columns: Sequence[pl.Series]) -> Iterator[Fact]:
    """Text that is taken as written, though it looks like a slip or like a number."""
    for column in columns:
        if column.dtype != pl.String:
            continue
        values = column.drop_nulls().unique().sort()
        folded = values.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        if len(alike := folded.filter(folded.is_duplicated())):
            spellings = tuple(values.filter(folded == alike[0]))
            yield Fact("similar_values", column=column.name, values=spellings)
        with_unit = values.filter(values.str.contains(_WITH_UNIT))
        if len(with_unit) > max(10, len(values) / 2):
            yield Fact("units", column=column.name, example=with_unit[0])


def truth_facts(truths: pl.Series) -> Iterator[Fact]:
    classes = truths.unique().sort()
    if truths.dtype.is_numeric():
        if len(classes) > FEW_CLASSES:
            yield Fact("numbers_as_classes", count=len(classes), column=truths.name)
        return
    if len(markers := classes.filter(classes.str.to_lowercase().is_in(_GAP_MARKERS))):
        yield Fact("marker_as_class", markers=tuple(markers))


def leak_facts(features: pl.DataFrame, truths: pl.Series) -> Iterator[Fact]:
    """Ways in which the table itself shows a row's truth to members that never saw the row."""
    for column in features:
        pairs = pl.DataFrame({"value": column, "truth": truths})
        if truths.dtype.is_numeric():  # two measurements may both be distinct in every row
            copied = column.dtype.is_numeric() and abs(pairs.corr()[0, 1]) > 1 - 1e-9
        else:
            copied = column.n_unique() == truths.n_unique() == pairs.n_unique()
        if copied:
            yield Fact("leak", column=column.name)
    repeats = features.height - features.n_unique()
    if repeats >= features.height / 20:
        yield Fact("repeated_rows", count=repeats, rows=features.height)
