"""Which column means what, settled in one order.

1. An option says it.
2. The column has a usual name (`names.py`).
3. It is the only candidate: the one column whose values fit. `ids.py`, `answers.py` and
   `voter_columns.py` say what fits each role.
4. Otherwise the user is asked, and shown the options for each reading (`questions.py`).

`notation.py` then finds how values are written, and `doubts.py` what speaks against the reading.
"""

from dataclasses import replace
from functools import partial

from votecast.base.errors import VotecastError
from votecast.readers import names
from votecast.readers.roles import answers, doubts, ids, questions, voter_columns
from votecast.readers.roles.columns import Columns
from votecast.readers.roles.notation import with_notation
from votecast.readers.roles.roles import Layout, Reading, Roles

_MEASURES = {"score": names.SCORE, "tokens": names.TOKENS, "prompt_tokens": names.PROMPT_TOKENS}


def settle(columns: Columns) -> Reading:
    options = columns.options
    columns.take(columns.resolve(options.ignore, "ignore"))
    asked = _from_options(
        columns, _as_stored(options.roles) if options.transpose else options.roles
    )
    if columns.grid.headless and not asked.voted:
        asked = _from_options(columns, ids.by_position(columns))
    item = columns.roles.item or (() if options.transpose else ids.find_item(columns))
    transposed = options.transpose or ids.truths_name_the_columns(columns, item)
    columns.give("item", ids.row_voter(columns) if transposed else item)
    if not columns.roles.truth:
        columns.give("truth", answers.named_truth(columns))
    weights = (names.ITEM_WEIGHT, names.VOTER_WEIGHT)[:: -1 if transposed else 1]
    for role, vocabulary in zip(("item_weights", "voter_weights"), weights, strict=True):
        columns.give(role, columns.usual(vocabulary)[:1])
    for role in ("answer", "correct"):  # last, so that '*' is what has no other meaning
        columns.give(role, columns.resolve(getattr(asked, role), role))

    layout = _asked_layout(columns) or _found_layout(columns, transposed)
    if transposed and layout == "nested":
        columns.give("voter", ids.inner_keys(columns))
    _find_beside_votes(columns, layout)
    optional = _find_measures(columns, layout)
    reading = Reading(layout, columns.roles, optional, transposed=transposed)
    questions.refuse_misfits(columns, reading)
    reading = with_notation(columns, replace(reading, numbered_voters=_numbered(columns, reading)))
    return replace(
        reading,
        groupings=ids.find_groupings(columns, layout == "long"),
        statuses=doubts.find_statuses(columns),
        facts=(*columns.facts, *doubts.find_doubts(columns, reading)),
    )


def _as_stored(asked: Roles) -> Roles:
    """In a transposed table, the voters stand where items usually do."""
    return replace(
        asked,
        item=asked.voter,
        voter=asked.item,
        item_weights=asked.voter_weights,
        voter_weights=asked.item_weights,
    )


def _from_options(columns: Columns, asked: Roles) -> Roles:
    for role, texts in vars(asked).items():
        if not (role in ("answer", "correct") and any(map(columns.is_pattern, texts))):
            columns.give(role, columns.resolve(texts, role))
    return asked


def _asked_layout(columns: Columns) -> Layout | None:
    roles = columns.roles
    if roles.total:
        columns.give("correct", columns.usual(names.RIGHT_COUNT)[:1])
        return "totals"
    if len(roles.count) > 1 and not roles.answer:
        columns.roles = replace(roles, answer=roles.count, count=())
        return "tallies"
    if len(roles.voted) > 1:
        return "wide"
    if roles.answer:
        return "nested" if answers.holds_votes(columns, roles.answer[0]) else "long"
    return _marks_layout(columns) if roles.correct and not answers.named(columns) else None


def _found_layout(columns: Columns, transposed: bool) -> Layout:
    """Votes are looked for in lists, in a column for each voter, in one column, then in marks."""
    if lists := answers.list_columns(columns):
        columns.give("answer", [answers.best(columns, lists)])
        return "nested"
    if transposed:
        columns.give("answer", voter_columns.item_columns(columns))
        return "wide"
    totals = _count_columns(columns)
    # 'n' and 'c' are no voters where there are no others, and no truth.
    only_totals = (
        totals and not columns.has_truth and totals >= {*voter_columns.candidates(columns)}
    )
    if not only_totals and (layout := voter_columns.wide_layout(columns)):
        return layout
    if not totals and (found := answers.single_columns(columns)):
        columns.give("answer", [answers.best(columns, found)])
        return "long"

    counts = columns.usual(names.RIGHT_COUNT)[:1] if _totals(columns) else []
    columns.give("correct", [name for name in counts if not columns.holds_marks(name)])
    columns.give("correct", columns.usual(names.MARK)[:1] or counts or answers.graded(columns))
    if not columns.roles.correct:
        raise VotecastError(
            f"{columns.grid.name} has no answer column. Name it with --answer (several, or a "
            "pattern such as 'run_*', for a column per voter), or right/wrong marks with "
            f"--correct. If a row is a voter, as in a form, use --transpose. {columns.listing}"
        )
    return _marks_layout(columns)


def _totals(columns: Columns) -> list[str]:
    return columns.usual(names.TOTAL, names.WRONG_COUNT)[:1]


def _count_columns(columns: Columns) -> set[str]:
    """The numbers of right votes and of all votes, if each item has a row with both."""
    both = [*columns.usual(names.RIGHT_COUNT)[:1], *_totals(columns)]
    whole = [name for name in both if columns.text(name).str.contains(r"^[0-9.]+$").all()]
    fit = len(whole) == 2 and columns.is_unique(columns.key) and not columns.holds_marks(whole[0])
    return set(whole) if fit else set()


def _marks_layout(columns: Columns) -> Layout:
    (marks,) = columns.roles.correct
    if columns.is_list(marks):
        return "nested"
    if _totals(columns) and (columns.is_unique(columns.key) or not columns.holds_marks(marks)):
        columns.give("total", _totals(columns))
        return "totals"
    return "long"


def _find_beside_votes(columns: Columns, layout: Layout) -> None:
    one_column = layout in ("long", "nested")
    if one_column and not columns.roles.voter:
        columns.give("voter", ids.find_voter(columns))
    if columns.roles.answer and not columns.has_truth:
        columns.give("truth", answers.fixed_truth(columns))
    if columns.roles.answer and one_column:
        marks = columns.usual(names.MARK)
        if columns.options.use_verdicts or not columns.has_truth:
            marks += answers.graded(columns)
        fitting = [name for name in marks if columns.is_list(name) == (layout == "nested")]
        columns.give("correct", list(filter(columns.holds_marks, fitting))[:1])
    if one_column:
        answers.find_counts(columns, layout)
    roles = columns.roles
    named = [*roles.voter, *roles.by, *columns.usual(names.MODEL)]
    models = [name for name in columns.singles(named) if names.inner_key(name) in names.MODEL]
    columns.roles = replace(roles, model=tuple(models[:1]))


def _find_measures(columns: Columns, layout: Layout) -> tuple[str, ...]:
    """Scores and tokens by their usual names, where each vote has one."""
    found: list[str] = []
    if layout == "wide":
        voter_columns.pair_by_number(columns)
    for role, vocabulary in _MEASURES.items():
        if getattr(columns.roles, role) or layout in ("totals", "tallies"):
            continue
        fits = partial(answers.holds_measures, columns, role=role)
        usual = list(filter(fits, columns.usual(vocabulary)))
        if role == "prompt_tokens":  # one number may stand for all of a row's votes
            usual = (usual if layout == "nested" else columns.singles(usual))[:1]
        elif layout == "wide":
            usual = voter_columns.beside_each(columns, vocabulary)
        else:
            usual = [name for name in usual if columns.is_list(name) == (layout == "nested")][:1]
        if all(map(fits, usual)):
            columns.give(role, usual)
            found += usual
    return tuple(found)


def _numbered(columns: Columns, reading: Reading) -> bool:
    if reading.transposed:
        return False
    if reading.layout == "wide":
        return voter_columns.are_numbered(columns.roles.voted)
    keys = list(map(names.inner_key, columns.roles.voter))
    return not keys or any(key in names.SAMPLE for key in keys)
