"""What speaks against a reading: roles that do not fit together, and columns that it leaves unused.

A doubt keeps the reading, and names the option that settles it.
"""

import re
from collections.abc import Iterator

from votecast.base.errors import Question, VotecastError
from votecast.base.text import quoted
from votecast.readers import names
from votecast.readers.roles import ids, voter_columns
from votecast.readers.roles.columns import Columns, flag, option_text
from votecast.readers.roles.roles import Names, Reading

_ONE_COLUMN = ("truth", "total", "count", "item_weights", "voter_weights", "prompt_tokens")
_MOST_LOOKED_AT = 50  # unused columns
_VOTER_WORDS = {*names.PERSON, *names.RESPONDENT}
_ITEM_WORDS = {"item", *names.MAYBE_ITEM} - {"id"}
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
        and not (roles.voted and (layout == "wide" or (layout == "nested" and roles.voter))),
    }
    for text in filter(misfits.get, misfits):
        raise VotecastError(f"{name}: {text}")
    if not (reading.transposed or asked.item or columns.options.has_truth_file):
        _ask_if_transposed(columns, reading)


def _ask_if_transposed(columns: Columns, reading: Reading) -> None:
    roles = reading.roles
    if reading.layout not in ("wide", "nested") or roles.truth or columns.options.roles.answer:
        return
    keys = roles.voted if reading.layout == "wide" else ids.column_titles(columns).drop_nulls()
    titles = [*keys[:200]]
    rows = [text for name in roles.item for text in columns.text(name).drop_nulls().head(200)]

    def mostly(texts: list[str], words: set[str]) -> bool:
        named = (names.stem(text) in words or names.words(text) & words for text in texts)
        return 2 * sum(map(bool, named)) > len(texts)

    keyed = reading.layout == "wide" or bool(roles.voter)
    if keyed and (
        not set(rows).isdisjoint(names.TRUTH_ROWS)
        or (mostly(rows, _VOTER_WORDS) + mostly(titles, _ITEM_WORDS)) > mostly(titles, _VOTER_WORDS)
    ):
        as_it_is = ["--item", *roles.item] if roles.item else ["--answer", "*"]
        raise Question(
            f"{columns.grid.name} seems to have a row for each voter, and not for each item.",
            {"if a row is a voter": ["--transpose"], "if a row is an item": as_it_is},
        )
    asks = sum(bool(re.search(r"\?|^Q\d+$|( \S+){4}", title)) for title in titles)
    if keyed and (2 * asks > len(titles) or columns.usual(names.RESPONDENT, names.FORM_DETAIL)):
        columns.note(
            "This looks like a form's export, with a row for each person, and was read with a row "
            "for each item. If a row is a voter, use --transpose; if not, name --item or --answer.",
            "doubt",
        )


def note_doubts(columns: Columns, reading: Reading) -> None:
    for doubt in (
        *_truth_or_voter(columns, reading),
        *_splitting(columns, reading),
        *_marks(columns, reading),
    ):
        columns.note(doubt, "doubt")
    for remark in (*_voters(columns, reading), *_weights(columns)):
        columns.note(remark)


def _unused(columns: Columns, words: set[str]) -> list[str]:
    """Free columns with one of these words in their name, or its plural."""
    return [
        name
        for name in list(columns.free)[:_MOST_LOOKED_AT]
        if any(word in words or word.removesuffix("s") in words for word in names.words(name))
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


def _splitting(columns: Columns, reading: Reading) -> Iterator[str]:
    """Judgements of several pairs of models, or turns, on one question are several items."""
    roles = reading.roles
    if reading.layout != "long" or len(roles.item) > 1:
        return
    found = [
        name
        for name in columns.singles(_unused(columns, _SPLITTING_WORDS))
        if names.inner_key(name) not in names.GROUP  # all rows are searched for those
        and names.last_word(name) not in (*names.ANSWER, *names.DETAIL, *names.SCORE)
        and not columns.is_fixed(name, columns.key)
        and columns.distinct(name) <= columns.height / 3
        and not any(columns.share_among(name, [one]) for one in roles.voted)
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
    for name in _unused(columns, _MARK_WORDS):
        if columns.is_list(name) == (reading.layout == "nested") and columns.holds_marks(name):
            yield (
                f"The column {quoted(name)} was not used. If it marks votes as right or wrong, "
                f"use {option_text('correct', name)}; if not, {option_text('ignore', name)}."
            )


def _voters(columns: Columns, reading: Reading) -> Iterator[str]:
    """Voters come again on other items, and seldom on the same."""
    if reading.layout != "long" or reading.roles.voter or columns.is_unique(columns.key):
        return
    for name in columns.singles(list(columns.free)[:_MOST_LOOKED_AT]):
        by_name = name in _unused(columns, _VOTER_WORDS | {"id"})
        if (
            (by_name or columns.text(name).str.contains(r"^\pL.{0,30}$").all())
            and names.inner_key(name) not in (*names.GROUP, *names.DETAIL, *names.ANSWER)
            and 1 < columns.distinct(name) <= columns.height / 2
            and columns.is_unique([*columns.key, name], share=0.95)
        ):
            yield (
                f"The column {quoted(name)} was not used. If it names the voters, use "
                f"{option_text('voter', name)}."
            )


def _weights(columns: Columns) -> Iterator[str]:
    if not (columns.roles.item_weights or columns.roles.voter_weights):
        for name in columns.usual(names.WEIGHT)[:1]:
            yield (
                f"The column {quoted(name)} was not used. To use it, name it with --item-weights "
                "or --voter-weights."
            )


def find_statuses(columns: Columns) -> Names:
    return tuple(columns.singles(_unused(columns, {"status", "state", "review", *names.WITHDRAWN})))


def ask_if_never_right(columns: Columns) -> None:
    """No answer equals a truth. Where we chose the columns, one of them is likely to be wrong."""
    roles, asked, name = columns.roles, columns.options.roles, columns.grid.name
    if not (roles.truth and len(roles.answer) == 1):
        return
    (truth,), (answer,) = roles.truth, roles.answer
    cause = f"{name}: no answer in {quoted(answer)} equals a truth in {quoted(truth)}."
    rivals = [
        other
        for other in list(columns.free)[:_MOST_LOOKED_AT]
        if columns.share_among(other, [truth]) >= 0.5
        and not columns.is_fixed(other, columns.key)
        and not columns.head[other].dtype.is_numeric()
        and not columns.text(other).str.contains("^[0-9.]+$").all()
    ]
    if rivals and not asked.answer:
        choices = {f"for answers in {quoted(one)}": ["--answer", one] for one in (*rivals, answer)}
        raise Question(cause, choices)
    items = columns.distinct(*roles.item) if roles.item else columns.height
    classes = items >= 4 and 2 * columns.distinct(truth) <= items + 1
    classes = classes and 4 * columns.values(answer).n_unique() <= len(columns.values(answer))
    if classes and not asked.truth and not names.words(truth) & _SURE_TRUTH_WORDS:
        choices = {"if it is the truth": ["--truth", truth], "if it is not": ["--ignore", truth]}
        raise Question(cause, choices)
