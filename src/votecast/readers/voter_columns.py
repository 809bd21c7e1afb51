"""Which columns of a table with a row for each item are its voters."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from votecast.readers import names
from votecast.readers.evidence import Evidence
from votecast.readers.marks import ONLY_MARKS, are_marks
from votecast.readers.plan import Columns

_SAMPLE_STEMS = {*names.SAMPLE, *names.EXTRACTED, *names.RAW, *names.ANSWER_LISTS, *names.MARK}
_SAMPLE_STEMS |= {"", "s", "gen", "answer", "ans", "vote", "pred", "prediction", "column", "try"}
_VOTER_STEMS = {*names.PERSON, *names.MODEL, *_SAMPLE_STEMS} - {"column"}
_NO_VOTERS = {*names.ITEM, *names.MAYBE_ITEM, *names.LAST_RESORT_ITEM, *names.GROUP, *names.TRUTH}
_NO_VOTERS |= {*names.DETAIL, *names.WEIGHT, *names.TOTAL, *names.COUNT, *names.RIGHT_COUNT}
_NO_VOTERS = (_NO_VOTERS | {*names.MARK, *names.MAYBE_MARK, *names.ANSWER}) - {"c", "k", "n"}
_ASIDES = {*names.DETAIL, *names.MARK, *names.WEIGHT, "score", "scores"} - {"name", "final"}
_ENOUGH_ROWS = 20  # to expect a voter to agree with another at least once


def are_numbered(columns: Sequence[str]) -> bool:
    """Whether the names only count samples: run_1, run_2, ..."""
    return all(names.stem(name) in _SAMPLE_STEMS for name in columns)


def family(evidence: Evidence, extracting: bool) -> Columns:
    """Columns that their names alone show to be voters: answer_1, answer_2, or pred_a, pred_b."""
    by_stem, by_word = defaultdict(list), defaultdict(list)
    for name in evidence.free:
        by_stem[names.stem(name)].append(name)
        if names.key(name) not in names.KNOWN and not names.words(name) & _ASIDES:
            for word in names.words(name):
                by_word[word].append(name)
    answers = [name for name in names.ANSWER if name not in ("choice", "class")]
    answers = [*names.RAW, *answers] if extracting else answers
    for groups, keys in ((by_stem, (*answers, *names.ANSWER_LISTS)), (by_word, answers)):
        for key in keys:
            if len(groups.get(key, ())) > 1:
                return tuple(groups[key])
    return ()


def mark_family(evidence: Evidence) -> Columns:
    found = [name for name in evidence.free if names.words(name) & {*names.MARK, "score"}]
    marked = tuple(name for name in found if are_marks(evidence.head[name]))
    return marked if len(marked) > 1 else ()


def has_voter_names(evidence: Evidence) -> bool:
    return sum(names.stem(name) in _VOTER_STEMS for name in evidence.free) > 1


def candidates(evidence: Evidence) -> list[str]:
    return [
        name
        for name in evidence.free
        if names.stem(name) in _VOTER_STEMS - _ASIDES
        or not (
            names.key(name) in _NO_VOTERS
            or names.words(name) & _ASIDES
            or names.is_unnamed(name)
            or evidence.head[name].dtype.is_nested()
        )
    ]


def voter_columns(evidence: Evidence, truth: Columns, *, strict: bool) -> tuple[Columns, Columns]:
    """The columns that hold answers, and those of unknown name that seem not to.

    A voter sometimes gives the same answer as another, or as the truth. With `strict` that must
    be seen, however few the rows.
    """
    columns = candidates(evidence)
    sure = {name for name in columns if names.stem(name) in _VOTER_STEMS}
    if len(columns) < 2 or len(sure) == len(columns):
        return tuple(columns), ()
    facts = {name: rest for name, *rest in _agreement(evidence, columns, truth).iter_rows()}
    kinds = {numeric for _, agreeing, _, numeric in facts.values() if agreeing}
    kinds = kinds or {facts[name][3] for name in truth if name in facts}

    def votes(name: str) -> bool:
        if name not in facts:  # it is empty, so far
            return not evidence.grid.whole
        filled, agreeing, like_truth, numeric = facts[name]
        if filled >= _ENOUGH_ROWS or strict:
            return bool(agreeing >= 0.03 * filled and (like_truth or not facts.keys() & truth))
        return bool(agreeing) or numeric in kinds

    kept = {name: name in sure or votes(name) for name in columns}
    return (
        tuple(name for name in columns if kept[name]),
        tuple(name for name in columns if not kept[name]),
    )


def _agreement(evidence: Evidence, columns: Sequence[str], truth: Columns) -> pl.DataFrame:
    """For each column: its values, those that recur in their row, and what they look like."""
    cells = pl.concat(
        pl.DataFrame({"value": evidence.text(name), "name": name}).with_row_index("row")
        for name in (*columns, *truth)
    ).drop_nulls()
    number = pl.col("value").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    cells = cells.with_columns(numeric=number.is_not_null())
    cells = cells.with_columns(value=number.cast(pl.String).fill_null(pl.col("value")))
    truths = cells.filter(pl.col("name").is_in(truth))["value"].unique()
    cells = cells.with_columns(agrees=pl.len().over("row", "value") > 1)
    return cells.group_by("name").agg(
        pl.len(),
        pl.col("agrees").sum(),
        pl.col("value").is_in(truths.implode()).any(),
        pl.col("numeric").mean() > 0.5,
    )


def hold_marks(evidence: Evidence, columns: Columns, truth: Columns, truth_file: bool) -> bool:
    """Whether the voters' columns hold right/wrong marks, and not answers such as 0 and 1."""
    if not all(are_marks(evidence.head[name]) for name in columns[:1]):
        return False
    values = pl.concat([evidence.text(name).rename("") for name in columns]).drop_nulls().unique()
    if truth_file or not are_marks(values):
        return False
    if truth:
        known = evidence.text(truth[0]).drop_nulls()
        binary = set(values) <= {"0", "1", "0.0", "1.0", "true", "false", *ONLY_MARKS}
        like_marks = are_marks(known) or 2 * known.is_in(values.implode()).sum() >= len(known)
        return binary and len(values) > 1 and known.n_unique() > 2 and not like_marks
    binary = set(values) <= {"0", "1", "0.0", "1.0", "true", "false"}
    return set(values) <= ONLY_MARKS or (binary and are_numbered(columns))


def tally_columns(evidence: Evidence, truth: Columns) -> Columns:
    """Columns that are named after answers and hold numbers of votes, as in 'cat,dog,truth'."""
    if not truth or evidence.head[truth[0]].dtype.is_nested():
        return ()
    truths = evidence.text(truth[0]).drop_nulls()
    if truths.is_empty() or truths.str.contains(r"^[-+.0-9]+$").any():
        return ()
    columns = candidates(evidence)
    columns += [name for name in evidence.free if name not in columns and name.lower() in truths]
    if not truths.is_in([name.lower() for name in columns]).all():
        return ()
    whole = r"^[0-9]+(\.0*)?$"
    counts = tuple(name for name in columns if evidence.text(name).str.contains(whole).all())
    return counts if len(counts) > 1 and truths.is_in([n.lower() for n in counts]).all() else ()
