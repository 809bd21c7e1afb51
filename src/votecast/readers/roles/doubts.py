"""What speaks against a reading: roles that do not fit together, and columns that it leaves unused.

A doubt keeps the reading, and names the option that settles it.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from votecast.base.errors import Question, VotecastError
from votecast.base.text import quoted
from votecast.readers import names
from votecast.readers.roles import ids, voter_columns
from votecast.readers.roles.columns import PLAINLY, Columns, flag, leaning, option_text
from votecast.readers.roles.roles import Names, Reading

_ONE_COLUMN = ("truth", "total", "count", "item_weights", "voter_weights", "prompt_tokens")
_MOST_LOOKED_AT = 50  # unused columns
_VOTER_WORDS = {*names.PERSON, *names.RESPONDENT, "lf", "gpt", "claude", "llama", "gemini", "qwen"}
_ASKS = r"\?|^Q\d+$|( \S+){4}|\[.+\]$|\.(jpe?g|png|wav|mp[34])$"
_ITEM_WORDS = {"item", *names.MAYBE_ITEM, "q", "img", "photo", "picture"} - {"id"}
_SPLITTING_WORDS = {*names.GROUP, "turn", "criterion", "aspect", "dimension", "attribute", "part"}
_MARK_WORDS = {*names.MARK, *names.MAYBE_MARK, "graded", "ok", "valid", "accepted", "outcome"}
_SURE_TRUTH_WORDS = {"truth", "gold", "golden", "gt", "groundtruth", "true", "correct", "expected"}


def refuse_misfits(columns: Columns, reading: Reading) -> None:
    roles, layout, name = reading.roles, reading.layout, columns.grid.name
    asked = columns.options.roles
    needs_ids = layout == "long" or (columns.options.has_truth_file and not reading.transposed)
    if needs_ids and not roles.item:
        raise VotecastError(
            f"{name} has no item column, to tell which votes belong together. Name it with "
            f"--item. {columns.listing}"
        )
    misfits = {
        f"{flag(role)} takes one column. {columns.listing}": len(getattr(roles, role)) > 1
        for role in _ONE_COLUMN
    }
    for role in ("correct", "score", "tokens"):
        fits = len(getattr(roles, role)) in (0, len(roles.voted))
        misfits[f"{flag(role)} needs a column for each column of answers."] = (
            not fits and layout != "totals"
        )
    for role in ("voter_weights", "count", "voter")[: 2 if reading.transposed else 3]:
        text = f"it has a row for each item, so no column can hold {flag(role)}."
        misfits[text] = layout not in ("long", "nested") and bool(getattr(roles, role))
    twice = sorted(set(roles.answer) & {*roles.truth, *roles.item, *roles.correct, *roles.score})
    misfits |= {
        "--total goes with one column of --correct, and without --answer.": layout == "totals"
        and (len(roles.correct) != 1 or bool(roles.answer)),
        "numbers of votes have no --score or --tokens.": layout in ("totals", "tallies")
        and bool(roles.score or roles.tokens),
        f"the column {names.listed(twice[:1])} cannot hold the answers and something else too. "
        "Name another column.": bool(twice),
        "--transpose needs a column, or a key, for each item.": reading.transposed
        and layout not in ("wide", "nested"),
        "--transpose needs the truths in a row named 'truth', or in --truth-file, and not in the "
        f"column {names.listed(roles.truth)}.": reading.transposed and bool(roles.truth),
    }
    for text in filter(misfits.get, misfits):
        raise VotecastError(f"{name}: {text}")
    if not (reading.transposed or asked.item or columns.options.has_truth_file):
        _ask_if_transposed(columns, reading)


def _ask_if_transposed(columns: Columns, reading: Reading) -> None:
    """Names may say that a row is a voter; so do answers that agree down the columns."""
    roles = reading.roles
    if reading.layout not in ("wide", "nested") or roles.truth or columns.options.roles.answer:
        return
    if roles.count or (cells := _cells(columns, reading)) is None:
        return
    keyed = reading.layout == "wide" or ids.inner_keys(columns)
    titles = cells["title"].drop_nulls().unique(maintain_order=True).head(200).to_list()
    rows = [text for name in roles.item for text in columns.text(name).drop_nulls().head(200)]

    def mostly(texts: list[str], words: set[str]) -> bool:
        named = (names.stem(text) in words or names.words(text) & words for text in texts)
        return 2 * sum(map(bool, named)) > len(texts)

    voters_across = mostly(titles, {*_VOTER_WORDS, *names.SAMPLE, *names.MODEL, "label"})
    by_name = (bool(keyed) and mostly(rows, _VOTER_WORDS)) + mostly(titles, _ITEM_WORDS)
    by_value = (
        not voters_across and leaning(cells["answer"], cells["title"], cells["row"]) > PLAINLY
    )
    # The keys of a JSON document are called 'item', whatever they are.
    own_name = columns.grid.unit != "record" and any(
        names.key(name) in (*names.ITEM, *names.MAYBE_ITEM) for name in roles.item
    )
    if {*rows} & {*names.TRUTH_ROWS} or by_name > voters_across or (by_value and not own_name):
        as_it_is = ["--item", *roles.item] if roles.item else ["--answer", ",".join(roles.voted)]
        raise Question(
            f"{columns.grid.name} seems to have a row for each voter, and not for each item.",
            {"if a row is a voter": ["--transpose"], "if a row is an item": as_it_is},
        )
    asks = 2 * sum(bool(re.search(_ASKS, title)) for title in titles) > len(titles)
    stamped = any(columns.share(name, r"\d:\d\d:\d\d") > 0.9 for name in roles.item)
    personal = stamped or columns.usual(names.RESPONDENT, names.FORM_DETAIL)
    if by_value or (keyed and not voters_across and (asks or personal)):
        columns.note(
            "This looks like a form's export, with a row for each person, and was read with a row "
            "for each item. If a row is a voter, use --transpose; if not, name --item or --answer.",
            "doubt",
        )


def _cells(columns: Columns, reading: Reading) -> pl.DataFrame | None:
    """Some votes with their row, and their title: a column's name, a key or a place in a list."""
    voted = reading.roles.voted[:200]
    if reading.layout == "wide":
        places, rows = np.divmod(np.arange(len(voted) * columns.height), columns.height)
        titles = pl.Series(voted).gather(places)
        return pl.DataFrame({"row": rows, "title": titles, "answer": columns.stacked(voted)})
    answers = columns.head[voted[0]]
    if answers.dtype != pl.List or answers.dtype.inner.is_nested():  # type: ignore[attr-defined]
        return None
    places = pl.int_ranges(0, answers.list.len(), eager=True)
    titles = next(map(columns.head.__getitem__, ids.inner_keys(columns)), places)
    cells = pl.DataFrame({"title": titles.cast(pl.List(pl.String)), "answer": answers})
    cells = cells.with_row_index("row").filter(titles.list.len() == answers.list.len())
    return cells.explode("title", "answer")


def note_doubts(columns: Columns, reading: Reading) -> None:
    for doubt in (
        *_truth_or_voter(columns, reading),
        *_other_items(columns, reading),
        *_splitting(columns, reading),
        *_marks(columns, reading),
    ):
        columns.note(doubt, "doubt")
    for remark in (*_voters(columns, reading), *_truths(columns, reading), *_weights(columns)):
        columns.note(remark)


def _unused(columns: Columns, words: set[str] | None = None) -> list[str]:
    """Free columns; with `words`, those with one of them in their name, or its plural."""
    return [
        name
        for name in list(columns.free)[:_MOST_LOOKED_AT]
        if not words
        or any(word in words or word.removesuffix("s") in words for word in names.words(name))
    ]


def _truth_or_voter(columns: Columns, reading: Reading) -> Iterator[str]:
    """In 'id,label,bob,cyd' and 'id,answer,answer_2' the second column may be one more voter."""
    roles = reading.roles
    if columns.options.roles.truth or not roles.answer or reading.layout == "nested":
        return
    for truth in (name for name in roles.truth if names.key(name) in names.ANSWER_OR_TRUTH):
        numbers = {names.key(name).removeprefix(names.key(truth)) for name in roles.answer}
        first_of_family = all(map(str.isdecimal, numbers)) and (
            "." in roles.answer[0] or not numbers & {"0", "1"}
        )
        words = {*names.PERSON, *names.MODEL, *names.ANSWER}
        named = voter_columns.are_numbered(roles.answer) or all(
            words & names.words(one) for one in roles.answer
        )
        if first_of_family or (reading.layout == "wide" and not named):
            yield (
                f"The column {quoted(truth)} was taken for the truth. If it is, say so with "
                f"{option_text('truth', truth)}; if it is one more voter, use "
                f"{option_text('answer', f'{truth},*')}."
            )


def _other_items(columns: Columns, reading: Reading) -> Iterator[str]:
    roles = reading.roles
    if reading.layout != "long" or columns.has_truth or columns.options.roles.item or roles.voter:
        return
    for name in ids.crossing(columns, columns.key):
        if columns.goes_with(roles.voted[0], [name], roles.item) and _is_even(columns, [name]):
            yield (
                f"Answers agree more within {quoted(name)} than within {names.listed(roles.item)}, "
                f"which was taken for the item. Name the item: {option_text('item', name)} or "
                f"{option_text('item', *roles.item)}."
            )


def _is_even(columns: Columns, within: Sequence[str]) -> bool:
    """Whether most values have the same number of rows, as planned votes do."""
    sizes = columns.rows(within).hash_rows().unique_counts()
    return sizes.unique_counts().to_numpy().max() >= 0.8 * len(sizes)


def _splitting(columns: Columns, reading: Reading) -> Iterator[str]:
    """Judgements of several pairs of models, or turns, on one question are several items."""
    roles, key = reading.roles, columns.key
    if reading.layout != "long" or len(roles.item) > 1:
        return
    by_name = _unused(columns, _SPLITTING_WORDS)

    def by_value(name: str) -> bool:
        own = [*key, name]
        return (
            not columns.is_unique(own, share=0.6)
            and _is_even(columns, own)
            and columns.goes_with(roles.voted[0], own, key)
        )

    found = [
        name
        for name in columns.singles(by_name if columns.has_truth else _unused(columns))
        if names.inner_key(name) not in names.GROUP  # all rows are searched for those
        and names.last_word(name) not in (*names.ANSWER, *names.DETAIL, *names.SCORE)
        and not columns.is_fixed(name, key)
        and columns.distinct(name) <= columns.height / 3
        and not any(columns.share_among(name, [one]) for one in roles.voted)
        and (name in by_name or by_value(name))
    ]
    if found:
        yield (
            f"Votes with different {names.listed(found)} were pooled as votes on one item. If they "
            f"are different items, use {option_text('item', *roles.item, *found)}; if not, "
            f"{option_text('ignore', *found)}."
        )


def _marks(columns: Columns, reading: Reading) -> Iterator[str]:
    if columns.has_truth or reading.roles.correct or reading.layout not in ("long", "nested"):
        return
    nested = reading.layout == "nested"
    for name in _unused(columns, None if nested else _MARK_WORDS):
        if columns.is_list(name) == nested and columns.holds_marks(name):
            yield (
                f"The column {quoted(name)} was not used. If it marks votes as right or wrong, "
                f"use {option_text('correct', name)}; if not, {option_text('ignore', name)}."
            )


def _voters(columns: Columns, reading: Reading) -> Iterator[str]:
    """Voters come again on other items, and seldom on the same."""
    if reading.layout != "long" or reading.roles.voter or columns.is_unique(columns.key):
        return
    by_name = _unused(columns, _VOTER_WORDS | {"id"})
    for name in ids.crossing(columns, columns.key):
        if name in by_name or columns.text(name).str.contains(r"^\pL.{0,30}$").all():
            yield (
                f"The column {quoted(name)} was not used. If it names the voters, use "
                f"{option_text('voter', name)}."
            )


def _truths(columns: Columns, reading: Reading) -> Iterator[str]:
    if reading.layout != "long" or columns.has_truth or reading.roles.correct:
        return
    for name in columns.singles(_unused(columns)):
        fixed = columns.is_fixed(name, columns.key) and not names.words(name) & {*names.SUMMARY}
        if fixed and columns.agree(name, reading.roles.answer[0]):
            yield (
                f"The column {quoted(name)} was not used. If it holds the truths, use "
                f"{option_text('truth', name)}."
            )


def _weights(columns: Columns) -> Iterator[str]:
    if not (columns.roles.item_weights or columns.roles.voter_weights):
        for name in columns.usual(names.WEIGHT)[:1]:
            yield (
                f"The column {quoted(name)} was not used. To use it, name it with --item-weights "
                "or --voter-weights."
            )


def find_statuses(columns: Columns) -> Names:
    words = {"status", "state", "review", "qc", *names.WITHDRAWN, *names.UPHELD}
    return tuple(
        name for name in _unused(columns, words) if "." in name or not columns.is_list(name)
    )


def ask_if_never_right(columns: Columns) -> None:
    """No answer equals a truth. Where we chose the columns, one of them is likely to be wrong."""
    roles, asked, name = columns.roles, columns.options.roles, columns.grid.name
    if not (roles.truth and roles.answer):
        return
    truth, answer = roles.truth[0], roles.answer[0]
    cause = f"{name}: no answer in {quoted(answer)} equals a truth in {quoted(truth)}."
    rivals = [
        other
        for other in _unused(columns)
        if columns.share_among(other, [truth]) >= 0.5
        and not columns.is_fixed(other, columns.key)
        and not columns.head[other].dtype.is_numeric()
        and not columns.text(other).str.contains("^[0-9.]+$").all()
    ]
    if rivals and not asked.answer and len(roles.answer) == 1:
        choices = {f"for answers in {quoted(one)}": ["--answer", one] for one in (*rivals, answer)}
        raise Question(cause, choices)
    items = columns.distinct(*roles.item) if roles.item else columns.height
    # A model may miss every number, but hardly every one of a few classes.
    given = columns.values(answer)
    words = given.n_unique() <= 10 and not given.str.contains("[0-9]").any()
    classes = items >= 4 and (words or 2 * columns.distinct(truth) <= items + 1)
    classes = classes and 4 * given.n_unique() <= len(given)
    if classes and not asked.truth and not names.words(truth) & _SURE_TRUTH_WORDS:
        choices = {"if it is the truth": ["--truth", truth], "if it is not": ["--ignore", truth]}
        raise Question(cause, choices)
