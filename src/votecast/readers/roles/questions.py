"""When a reading is refused: its roles do not fit together, or another is at least as likely."""

import re

import polars as pl

from votecast.base.errors import Question, VotecastError
from votecast.base.notes import Fact
from votecast.base.text import listed, quoted
from votecast.readers import names
from votecast.readers.roles import ids
from votecast.readers.roles.columns import PLAINLY, Columns, flag, leaning
from votecast.readers.roles.roles import Reading

_ONE_COLUMN = ("truth", "total", "count", "item_weights", "voter_weights", "prompt_tokens")
_VOTER_WORDS = {*names.PERSON, *names.RESPONDENT, "lf", "gpt", "claude", "llama", "gemini", "qwen"}
_ASKS = r"\?|^Q\d+$|( \S+){4}|\[.+\]$|\.(jpe?g|png|wav|mp[34])$"
_ITEM_NAMES = {*names.ITEM, *names.MAYBE_ITEM}
_ITEM_WORDS = {"item", *names.MAYBE_ITEM, "q", "img", "photo", "picture"} - {"id"}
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
        f"the column {listed(twice[:1])} cannot hold the answers and something else too. "
        "Name another column.": bool(twice),
        "--transpose needs a column, or a key, for each item.": reading.transposed
        and layout not in ("wide", "nested"),
        "--transpose needs the truths in a row named 'truth', or in --truth-file, and not in the "
        f"column {listed(roles.truth)}.": reading.transposed and bool(roles.truth),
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
    titles = [*map(names.item_in, cells["name"].drop_nulls().unique(maintain_order=True)[:200])]
    rows = [text for name in roles.item for text in columns.text(name).drop_nulls().head(200)]

    def mostly(texts: list[str], words: set[str]) -> bool:
        named = (names.stem(text) in words or names.words(text) & words for text in texts)
        return 2 * sum(map(bool, named)) > len(texts)

    voters_across = mostly(titles, {*_VOTER_WORDS, *names.SAMPLE, *names.MODEL, "label"})
    by_name = (bool(keyed) and mostly(rows, _VOTER_WORDS)) + mostly(titles, _ITEM_WORDS)
    # The keys of a JSON document are called 'item', whatever they are.
    nameless = columns.grid.unit == "record" and roles.item == ("item",)
    own_name = not nameless and any(names.key(one) in _ITEM_NAMES for one in roles.item)
    # A list may be sorted, and marks go with a voter's skill.
    telling = (keyed or nameless) and roles.answer and not voters_across
    lean = leaning(cells["value"], cells["name"], cells["row"]) if telling else 0
    by_value = lean > (1 if not own_name and len(titles) > 2 * columns.height else PLAINLY)
    if (
        {*rows} & {*names.TRUTH_ROWS}
        or by_name > voters_across
        or (lean > PLAINLY and (nameless or (ids.has_voter(columns) and not own_name)))
    ):
        row = roles.item or columns.singles(roles.voter)
        as_it_is = (
            ["--item", row[0]] if row else ["--answer", "*" if roles.voted[1:] else roles.voted[0]]
        )
        raise Question(
            f"{columns.grid.name} seems to have a row for each voter, and not for each item.",
            {"if a row is a voter": ["--transpose"], "if a row is an item": as_it_is},
        )
    asks = 2 * sum(bool(re.search(_ASKS, title)) for title in titles) > len(titles)
    stamped = any(columns.share(name, r"\d:\d\d:\d\d") > 0.9 for name in roles.item)
    personal = stamped or columns.usual(names.RESPONDENT, names.FORM_DETAIL)
    if by_value or (keyed and not voters_across and (asks or personal)):
        columns.facts.append(Fact("maybe_transposed"))


def _cells(columns: Columns, reading: Reading) -> pl.DataFrame | None:
    """Some votes with their row, and their name: a column's name, a key or a place in a list."""
    voted = reading.roles.voted[:200]
    if reading.layout == "wide":
        return columns.stacked(voted)
    answers = columns.head[voted[0]]
    if answers.dtype != pl.List or answers.dtype.inner.is_nested():  # type: ignore[attr-defined]
        return None
    places = pl.int_ranges(0, answers.list.len(), eager=True)
    titles = next(map(columns.head.__getitem__, ids.inner_keys(columns)), places)
    cells = pl.DataFrame({"name": titles.cast(pl.List(pl.String)), "value": answers})
    cells = cells.with_row_index("row").filter(titles.list.len() == answers.list.len())
    return cells.explode("name", "value")


def ask_if_never_right(columns: Columns) -> None:
    """No answer equals a truth. Where we chose the columns, one of them is likely to be wrong."""
    roles, asked, name = columns.roles, columns.options.roles, columns.grid.name
    if not (roles.truth and roles.answer):
        return
    truth, answer = roles.truth[0], roles.answer[0]
    cause = f"{name}: no answer in {quoted(answer)} equals a truth in {quoted(truth)}."
    rivals = [
        other
        for other in columns.unused()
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
