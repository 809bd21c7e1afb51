"""Which columns of a table with a row for each item are its voters."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from votecast.readers import names
from votecast.readers.columns.evidence import Evidence
from votecast.readers.columns.plan import Columns
from votecast.readers.values.marks import ONLY_MARKS, are_marks

_SAMPLE_STEMS = {*names.SAMPLE, *names.EXTRACTED, *names.RAW, *names.ANSWER_LISTS, *names.MARK}
_SAMPLE_STEMS |= {*names.ANSWER_OR_TRUTH, *names.PREDICTED, "", "s", "gen", "try", "column"}
_SAMPLE_STEMS -= {"choice", "class"}  # choice_1, choice_2 are what a question offers
_VOTER_STEMS = {*names.PERSON, *names.MODEL, *_SAMPLE_STEMS} - {"column"}
_NO_VOTERS = {*names.ITEM, *names.MAYBE_ITEM, *names.LAST_RESORT_ITEM, *names.GROUP, *names.TRUTH}
_NO_VOTERS |= {*names.DETAIL, *names.WEIGHT, *names.TOTAL, *names.COUNT, *names.RIGHT_COUNT}
_NO_VOTERS |= {*names.WRONG_COUNT, *names.OTHER_TRUTH}
_NO_VOTERS = (_NO_VOTERS | {*names.MARK, *names.MAYBE_MARK, *names.ANSWER}) - {"c", "k", "n"}
_ASIDES = {*names.DETAIL, *names.MARK, *names.WEIGHT, "score", "scores"} - {"name", "final"}
_NEVER_VOTES = {*names.SUMMARY, *names.MARK, *names.MAYBE_MARK, *names.TRUTH}
_NAMES_OF_THEIR_OWN = {*names.KNOWN, *names.OTHER_TRUTH}
_MOST_COMPARED = 50  # columns; more of them are a family, or all alike
_ENOUGH_ROWS = 20  # to expect a voter to agree with another at least once


def are_numbered(columns: Sequence[str]) -> bool:
    """Whether the names only count samples: run_1, run_2, ... The first may lack its number."""
    stems = [names.stem(name) for name in columns]
    first = names.key(columns[0]) if stems[0] is None else stems[0]
    return {first, *stems[1:]} <= _SAMPLE_STEMS


def family(evidence: Evidence, truth: Columns, extracting: bool, row_per_item: bool) -> Columns:
    """Columns that their names alone show to be voters: answer_1, answer_2, or pred_a, pred_b.

    Where an item has several rows, 'answer_text' and 'answer_letter' more likely spell one vote.
    """
    by_stem, by_word = defaultdict(list), defaultdict(list)
    for name in evidence.free:
        by_stem[names.stem(name)].append(name)
        own_meaning = name in truth or names.key(name) in _NAMES_OF_THEIR_OWN or _is_aside(name)
        if row_per_item and not own_meaning:
            for word in names.words(name):
                by_word[word].append(name)
    answers = [name for name in names.ANSWER if name not in ("choice", "class")]
    answers = [*names.RAW, *answers] if extracting else answers
    for groups, keys in ((by_stem, (*answers, *names.ANSWER_LISTS)), (by_word, answers)):
        for key in keys:
            if len(groups.get(key, ())) > 1:
                return tuple(groups[key])
    return ()


def with_first_member(evidence: Evidence, columns: Columns, truth: Columns) -> Columns:
    """Beside a truth, 'answer' is a vote like 'answer_2' and 'answer_3'."""
    first = [
        name for name in evidence.free if columns and names.key(name) == names.stem(columns[0])
    ]
    if not truth or not first or first[0] in truth or evidence.are_equal(first[0], truth[0]):
        return columns
    numbers = {names.key(name).removeprefix(names.key(first[0])) for name in columns}
    by_pandas = all(name.startswith(f"{first[0]}.") for name in columns)
    return (first[0], *columns) if by_pandas or not numbers & {"0", "1"} else columns


def mark_family(evidence: Evidence) -> Columns:
    found = [name for name in evidence.free if names.words(name) & {*names.MARK, "score"}]
    marked = tuple(name for name in found if evidence.holds_marks(name))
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
            or _is_aside(name)
            or names.is_unnamed(name)
            or evidence.head[name].dtype.is_nested()
        )
    ]


def _is_aside(name: str) -> bool:
    """'final_label' is made from the votes, whereas 'final_answer_2' is one of them."""
    words = names.words(name)
    return bool(words & _ASIDES) or ("final" in words and names.stem(name) is None)


def passed_over(evidence: Evidence, voters: Columns, truth: Columns) -> tuple[Columns, Columns]:
    """Other columns that agree with the votes: more voters, and what is named like a summary."""
    known = (*truth, *voters[:2])
    others = [
        name
        for name in evidence.free
        if name not in (*voters, *truth) and not evidence.head[name].dtype.is_nested()
    ]
    alike = [
        name for name in others[:_MOST_COMPARED] if any(evidence.agree(name, one) for one in known)
    ]
    more = tuple(
        name
        for name in alike
        if names.key(name) not in _NO_VOTERS
        and not names.words(name) & _NEVER_VOTES
        and not any(evidence.are_equal(name, one) for one in truth)
    )
    return more, tuple(name for name in alike if name not in more)


def unrelated(evidence: Evidence, voters: Columns, truth: Columns) -> Columns:
    """Columns of small numbers, such as a flag or a chapter, that agree with votes only by luck."""
    if len(voters) > _MOST_COMPARED or evidence.head.height < 2 * _ENOUGH_ROWS:
        return ()
    stems = [names.stem(name) for name in voters]
    unsure = [
        name
        for name, stem in zip(voters, stems, strict=True)
        if (stem is None or stems.count(stem) == 1)
        and evidence.text(name).count() >= 2 * _ENOUGH_ROWS
        and evidence.text(name).str.contains("^([0-9.]+|true|false)$").all()
    ]
    lone = tuple(
        name
        for name in unsure
        if not any(evidence.agree(name, one) for one in (*truth, *voters)[:6] if one != name)
    )
    return lone if 2 * len(lone) < len(voters) else ()


def has_foreign_values(evidence: Evidence, name: str, others: Columns) -> bool:
    """Whether a fifth of a column's values stand in none of the others."""
    own, *rest = (evidence.text(one).drop_nulls().rename("") for one in (name, *others))
    return 5 * int((~own.is_in(pl.concat(rest).unique().implode())).sum()) >= len(own)


def voter_columns(evidence: Evidence, truth: Columns, *, strict: bool) -> tuple[Columns, Columns]:
    """The columns that hold answers, and those of unknown name that seem not to.

    A voter sometimes gives the same answer as another, or as the truth. With `strict` that must
    be seen, however few the rows.
    """
    columns = [name for name in candidates(evidence) if name not in truth]
    sure = {name for name in columns if names.stem(name) in _VOTER_STEMS}
    samples = {name for name in columns if names.stem(name) in _SAMPLE_STEMS}
    if len(samples) > 1:
        kept = samples
    elif len(columns) < 2 or len(sure) == len(columns):
        kept = set(columns)
    else:
        kept = sure | _like_voters(evidence, columns, truth, strict)
        if len(kept) < 2:  # whole responses are never equal
            kept |= set(filter(evidence.holds_responses, columns))
        stems = set(map(names.stem, kept)) - {None}
        kept |= {name for name in columns if names.stem(name) in stems}
    return (
        tuple(name for name in columns if name in kept),
        tuple(name for name in columns if name not in kept),
    )


class _Facts(NamedTuple):
    filled: int
    agreeing: int  # values that stand in another cell of their row
    seen_elsewhere: bool  # every value stands in some other column
    like_truth: bool  # some value is some item's truth
    numeric: bool
    varied: bool


def _like_voters(evidence: Evidence, columns: list[str], truth: Columns, strict: bool) -> set[str]:
    facts = {name: _Facts(*rest) for name, *rest in _agreement(evidence, columns, truth).rows()}
    truths = [facts[name] for name in truth if name in facts]
    kinds = {one.numeric for one in truths or facts.values() if truths or one.agreeing}

    def votes(own: _Facts) -> bool:
        if truths and not own.like_truth and own.numeric not in kinds:
            return False
        if own.agreeing >= max(0.03 * own.filled, 1):
            return True
        if strict or own.numeric not in kinds:
            return False
        return own.seen_elsewhere or (own.filled < _ENOUGH_ROWS and own.varied)

    # A column without facts is empty, so far.
    return {n for n in columns if (votes(facts[n]) if n in facts else not evidence.grid.whole)}


def _agreement(evidence: Evidence, columns: Sequence[str], truth: Columns) -> pl.DataFrame:
    """Each column's name and `_Facts`."""
    cells = pl.concat(
        pl.DataFrame({"value": evidence.text(name), "name": name}).with_row_index("row")
        for name in (*columns, *truth)
    ).drop_nulls()
    number = pl.col("value").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    cells = cells.with_columns(numeric=number.is_not_null())
    cells = cells.with_columns(value=number.cast(pl.String).fill_null(pl.col("value")))
    truths = cells.filter(pl.col("name").is_in(truth))["value"].unique()
    cells = cells.with_columns(
        agrees=pl.len().over("row", "value") > 1,
        elsewhere=pl.col("name").n_unique().over("value") > 1,
    )
    return cells.group_by("name").agg(
        pl.len(),
        pl.col("agrees").sum(),
        pl.col("elsewhere").all(),
        pl.col("value").is_in(truths.implode()).any(),
        pl.col("numeric").mean() > 0.5,
        varied=(pl.col("value").n_unique() > 1) | (pl.col("value").str.len_chars().max() <= 2),
    )


def hold_marks(evidence: Evidence, columns: Columns, truth: Columns, truth_file: bool) -> bool:
    """Whether the voters' columns hold right/wrong marks, and not answers such as 0 and 1."""
    if not all(evidence.holds_marks(name) for name in columns[:1]):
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


def are_named_as_voters(columns: list[str]) -> bool:
    """Bare numbers and 'votes_1' do not count: they may as well name answers."""
    return sum(names.stem(name) in _VOTER_STEMS - {"", "votes"} for name in columns) > 1
