"""Which columns of a table with a row for each item are its voters, or count its answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from votecast.base.notes import Fact
from votecast.readers import names
from votecast.readers.roles import answers, ids
from votecast.readers.roles.columns import Columns
from votecast.readers.roles.roles import Layout, Names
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
_SURE_STEMS = _VOTER_STEMS - _ASIDES
_NEVER_VOTES = {*names.SUMMARY, *names.MARK, *names.MAYBE_MARK, *names.TRUTH}
_NAMES_OF_THEIR_OWN = {*names.KNOWN, *names.OTHER_TRUTH}
_BINARY = {"0", "1", "0.0", "1.0", "true", "false"}
_MOST_COMPARED = 50  # columns; more of them are a family, or all alike
_MOST_ANSWERS = 1000
_ENOUGH_ROWS = 20  # to expect a voter to agree with another, and to tell counts from answers


def wide_layout(columns: Columns) -> Layout | None:
    """Give the voters' columns their role, if the table has a row for each item."""
    singles, options = answers.named(columns), columns.options
    if ids.has_voter(columns) and (
        singles or columns.roles.voter or not columns.is_unique(columns.key)
    ):
        return None
    row_per_item = columns.is_unique(columns.key, share=0.9)
    if singles and not (row_per_item and candidates(columns)):
        return None
    # 'answers.ann.label' stands among the votes, unlike 'label' and 'answers.gold.label'.
    labels = [
        name
        for name in columns.usual(names.ANSWER_OR_TRUTH)
        if names.voter_in(name) == name or names.key(names.item_in(name)) in names.TRUTH
    ]
    truth = columns.roles.truth or tuple(labels[:1])
    if not (truth or options.has_truth_file):
        truth = tuple(answers.maybe_truths(columns, ("correct", "right"))[:1])
    counts, sure = _count_columns(columns, truth)
    if sure:
        columns.give("truth", truth)
        columns.give("answer", counts)
        return "tallies"

    voters, left_out = _family(columns, truth, row_per_item), set[str]()
    named_so = bool(voters) or sum(names.stem(name) in _VOTER_STEMS for name in columns.free) > 1
    marks = [
        name for name in columns.free if not names.words(name).isdisjoint((*names.MARK, "score"))
    ]
    if not named_so and len(marks := list(filter(columns.holds_marks, marks))) > 1:
        columns.give("correct", marks)
        return "wide"
    other_answers = bool(set(singles) - set(truth))
    if not voters and (named_so or (row_per_item and (columns.roles.item or truth))):
        voters, left_out = _alike(columns, truth, strict=not columns.roles.item or other_answers)
    if left_out and not (columns.roles.item or named_so):
        return None
    if row_per_item and (len(voters) > 1 or (truth and not other_answers)):
        voters = _set_against_values(columns, voters, left_out, truth)
    if len(voters) < 2:
        return None

    columns.give("truth", truth)
    marked = _hold_marks(columns, voters, truth)
    columns.give("correct" if marked else "answer", voters)
    if counts:
        columns.facts.append(Fact("answers_or_counts", columns=counts))
    if not (marked or columns.has_truth) and columns.holds_marks(voters[0]):
        columns.facts.append(Fact("maybe_marks"))
    if marked and not columns.stacked(voters)["value"].drop_nulls().is_in(ONLY_MARKS).all():
        columns.facts.append(Fact("maybe_answers"))
    if left_out := left_out - set(voters):
        columns.facts.append(Fact("no_voters", columns=tuple(sorted(left_out))))
    return "wide"


def item_columns(columns: Columns) -> list[str]:
    """Where a row is a voter, every column is an item but those that describe the voter."""
    about_voter = {*_NO_VOTERS, *names.PERSON, *names.RESPONDENT, *names.FORM_DETAIL}
    about_voter |= {*names.ABOUT_A_PERSON, *map(names.key, columns.options.tested)}
    found = [name for name in columns.free if names.key(name) not in about_voter]
    found = [name for name in found if names.inner_key(name) in names.ANSWER] or found
    if others := sorted(columns.free.keys() - found):
        columns.facts.append(Fact("no_items", columns=tuple(others)))
    return found


def beside_each(columns: Columns, vocabulary: Sequence[str]) -> list[str]:
    """A column such as 'tokens_2' or 'ann_score' for each voter's column, or none."""

    def owner(name: str, own_words: Sequence[str]) -> frozenset[str]:
        number = _number(name)
        return frozenset([number] if number.isdecimal() else names.words(name) - {*own_words})

    found = {
        owner(name, vocabulary): name
        for name in columns.free
        if names.stem(name) in vocabulary or not names.words(name).isdisjoint(vocabulary)
    }
    wanted = [owner(name, names.ANSWER) for name in columns.roles.voted] if found else []
    return (
        [found[one] for one in wanted]
        if sorted(map(sorted, wanted)) == sorted(map(sorted, found))
        else []
    )


def pair_by_number(columns: Columns) -> None:
    """The option for 'reward_2' means the vote in 'run_2', in whatever order the columns stand."""
    wanted = list(map(_number, columns.roles.answer))
    for role in ("correct", "score", "tokens"):
        found = {_number(name): name for name in getattr(columns.roles, role)}
        if sorted(found) == sorted(wanted) and len(found) == len(getattr(columns.roles, role)):
            columns.roles = replace(columns.roles, **{role: tuple(found[one] for one in wanted)})


def _number(name: str) -> str:
    """'12' for 'run_12'."""
    return names.key(name).removeprefix(names.stem(name) or "")


def are_numbered(voters: Sequence[str]) -> bool:
    """Whether the names only count samples: run_1, run_2, ... The first may lack its number."""
    stems = [names.stem(name) for name in voters]
    first = names.key(voters[0]) if stems[0] is None else stems[0]
    return {first, *stems[1:]} <= _SAMPLE_STEMS


def candidates(columns: Columns) -> list[str]:
    return [
        name
        for name in columns.free
        if names.stem(name) in _SURE_STEMS
        or not (
            names.key(name) in _NO_VOTERS
            or _is_aside(name)
            or names.is_unnamed(name)
            or columns.is_nested(name)
        )
    ]


def _is_aside(name: str) -> bool:
    """'final_label' is made from the votes, whereas 'final_answer_2' is one of them."""
    words = names.words(name)
    return bool(words & _ASIDES) or ("final" in words and names.stem(name) is None)


def _family(columns: Columns, truth: Names, row_per_item: bool) -> Names:
    """Columns that their names alone show to be voters: answer_1, answer_2, or pred_a, pred_b.

    Where an item has several rows, 'answer_text' and 'answer_letter' more likely spell one vote.
    """
    by_stem, by_word = defaultdict(list), defaultdict(list)
    for name in columns.free:
        by_stem[names.stem(name)].append(name)
        own_meaning = name in truth or names.key(name) in _NAMES_OF_THEIR_OWN or _is_aside(name)
        for word in names.words(name) if row_per_item and not own_meaning else ():
            by_word[word].append(name)
    words = [name for name in names.ANSWER if name not in ("choice", "class")]
    words = [*names.RAW, *words] if columns.options.extract else words
    families = (*map(by_stem.get, (*words, *names.ANSWER_LISTS)), *map(by_word.get, words))
    family = next((one for one in families if one and len(one) > 1), [])

    # Beside a truth, 'answer' is a vote like 'answer_2' and 'answer_3'.
    firsts = [name for name in columns.free if family and names.key(name) == names.stem(family[0])]
    for first in firsts[:1] if truth else ():
        numbers = {names.key(name).removeprefix(names.key(first)) for name in family}
        by_pandas = all(name.startswith(f"{first}.") for name in family)
        if not columns.are_equal(first, truth[0]) and (by_pandas or not numbers & {"0", "1"}):
            return (first, *family)
    return tuple(family)


def _alike(columns: Columns, truth: Names, *, strict: bool) -> tuple[Names, set[str]]:
    """The columns that hold answers, and those of unknown name that seem not to.

    A voter sometimes gives the same answer as another, or as the truth. With `strict` that must
    be seen, however few the rows.
    """
    found = [name for name in candidates(columns) if name not in truth]
    sure = {name for name in found if names.stem(name) in _VOTER_STEMS}
    kept = {name for name in found if names.stem(name) in _SAMPLE_STEMS}
    if len(kept) < 2 and (len(found) < 2 or len(sure) == len(found)):
        kept = set(found)
    elif len(kept) < 2:
        kept = sure | _like_voters(columns, found, truth, strict)
        if len(kept) < 2:  # whole responses are never equal
            kept |= set(filter(columns.holds_responses, found))
        stems = set(map(names.stem, kept)) - {None}
        kept |= {name for name in found if names.stem(name) in stems}
    return tuple(name for name in found if name in kept), set(found) - kept


class _Profile(NamedTuple):
    filled: int
    agreeing: int  # values that stand in another cell of their row
    seen_elsewhere: bool  # every value stands in some other column
    like_truth: bool  # some value is some item's truth
    numeric: bool
    varied: bool


def _like_voters(columns: Columns, found: list[str], truth: Names, strict: bool) -> set[str]:
    profiles = {
        name: _Profile(*rest) for name, *rest in _profiles(columns, [*found, *truth], truth).rows()
    }
    truths = [profiles[name] for name in truth if name in profiles]
    kinds = {one.numeric for one in truths or profiles.values() if truths or one.agreeing}

    def votes(own: _Profile) -> bool:
        if truths and not own.like_truth and own.numeric not in kinds:
            return False
        if own.agreeing >= max(0.03 * own.filled, 1):
            return True
        if strict or own.numeric not in kinds:
            return False
        return own.seen_elsewhere or (own.filled < _ENOUGH_ROWS and own.varied)

    # A column without a profile is empty, so far.
    return {n for n in found if (votes(profiles[n]) if n in profiles else not columns.grid.whole)}


def _profiles(columns: Columns, found: Sequence[str], truth: Names) -> pl.DataFrame:
    """Each column's name and `_Profile`."""
    cells = columns.stacked(found).drop_nulls()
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


def _set_against_values(columns: Columns, voters: Names, left_out: set[str], truth: Names) -> Names:
    """Add the columns that agree with the votes, and drop those that are nothing like them."""
    used = {*voters, *truth}
    others = [n for n in columns.free if n not in used and not columns.is_nested(n)]
    samples = len(voters) > 1 and are_numbered(voters)  # 'greedy' is no sample like 'run_1'
    known = (*truth, *voters[:2])
    for name in others[:_MOST_COMPARED]:
        if any(columns.agree(name, one) for one in known):
            summary = names.key(name) in _NO_VOTERS or names.words(name) & _NEVER_VOTES
            if samples or summary or any(columns.are_equal(name, one) for one in truth):
                left_out.add(name)
            else:
                voters += (name,)
    for name in _unrelated(columns, voters, truth):
        rest = tuple(one for one in voters if one != name)
        if columns.share_among(name, (*rest, *truth)) <= 0.8:
            voters = rest
            left_out.add(name)
        else:
            columns.facts.append(Fact("unrelated_voter", column=name))
    return voters


def _unrelated(columns: Columns, voters: Names, truth: Names) -> list[str]:
    """Columns of small numbers, such as a flag or a chapter, that agree with votes only by luck."""
    if len(voters) > _MOST_COMPARED:
        return []
    families = Counter(map(names.stem, voters))
    lone = [
        name
        for name in voters
        if (names.stem(name) is None or families[names.stem(name)] == 1)
        and columns.text(name).count() >= 2 * _ENOUGH_ROWS
        and columns.text(name).str.contains("^([0-9.]+|true|false)$").all()
        and not any(columns.agree(name, one) for one in (*truth, *voters)[:6] if one != name)
    ]
    return lone if 2 * len(lone) < len(voters) else []


def _hold_marks(columns: Columns, voters: Names, truth: Names) -> bool:
    """Whether the voters' columns hold right/wrong marks, and not answers such as 0 and 1."""
    if columns.options.has_truth_file or not columns.holds_marks(voters[0]):
        return False
    distinct = columns.stacked(voters)["value"].drop_nulls().unique()
    values = set(distinct) if are_marks(distinct) else {""}
    if not truth:
        return values <= ONLY_MARKS or (values <= _BINARY and are_numbered(voters))
    known = columns.text(truth[0]).drop_nulls()
    like_marks = are_marks(known) or 2 * known.is_in(values).sum() >= len(known)
    varied = len(values) > 1 and known.n_unique() > 2
    return values <= _BINARY | ONLY_MARKS and varied and not like_marks


def _count_columns(columns: Columns, truth: Names) -> tuple[Names, bool]:
    """Columns that may hold the votes for the answer in their name, and whether they surely do."""
    single = truth and not columns.head[truth[0]].dtype.is_nested()
    truths = set(columns.text(truth[0]).drop_nulls()) if single else set()
    found = [name for name in candidates(columns) if name not in truth]
    voters = sum(names.stem(name) in _VOTER_STEMS - {"", "votes"} for name in found[:_MOST_ANSWERS])
    if len(found) > _MOST_ANSWERS or voters > 1:
        return (), False
    if truth and found and columns.agree(found[0], truth[0]):
        return (), False  # a voter; this spares looking at all the others
    found += [
        name for name in columns.free if name.lower() in truths and name not in (*found, *truth)
    ]
    whole = r"^[0-9]{1,15}(\.0*)?$"
    counts = tuple(n for n in columns.singles(found) if columns.text(n).str.contains(whole).all())
    if len(counts) < 2:
        return (), False
    titles = {answer.lower() for answer in names.counted_answers(counts)}
    # Numbers also name voters, so then the values must show it.
    by_name = not any(re.fullmatch(r"[-+.0-9]+", one) for one in truths)
    by_name = by_name or all(re.match(r"(?i)(n|num|counts?)[_ .].", name) for name in counts)
    if truths and truths <= titles and by_name:
        return counts, True
    # Voters who take turns also offset each other, but leave empty cells.
    if any(columns.text(name).has_nulls() for name in counts):
        return (), False
    values = np.array([columns.text(name).cast(pl.Float64) for name in counts])
    # One count rises as another falls, whereas voters' answers rise and fall together.
    of_sum, of_each = values.sum(axis=0).var(), values.var(axis=1).sum()
    offset = bool(of_sum < 0.25 * of_each)
    uneven = of_sum < 0.6 * of_each and columns.height >= _ENOUGH_ROWS and not values.min()
    if not truths <= titles:
        return (counts if uneven or (offset and columns.height > 4) else ()), False
    no_answers = bool(truths) and not {f"{value:.0f}" for value in np.unique(values)} <= titles
    one_total = columns.height > 2 and not np.ptp(values.sum(axis=0))
    sure = (offset and columns.height >= _ENOUGH_ROWS) or (no_answers and one_total)
    return (counts if no_answers or offset or (uneven and not truths) else ()), sure
