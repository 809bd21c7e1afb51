"""How a table writes its values: lists in cells, decimal commas, raw text."""

from dataclasses import replace

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.readers import names
from votecast.readers.columns.answer_columns import list_separator
from votecast.readers.columns.evidence import RESPONSE, Evidence
from votecast.readers.columns.pairs import with_pairs
from votecast.readers.columns.plan import Plan, Wishes
from votecast.readers.extract import Extractor, guess_preset
from votecast.readers.grids.grid import ROW
from votecast.readers.rows.shaping import truths_of
from votecast.readers.values.lists import as_lists
from votecast.readers.values.numbers import decimal_marks

_NUMBER_OR_BLANK = r"(?i)^\s*([-+]?[0-9.,\s]+(e[-+]?[0-9]+)?|na|n/a|nan|null|none|\[invalid\])?\s*$"
_TUPLE = r"""^\s*\((?:[^()]*|['"].*)\)\s*$"""
_OBJECT = r"""^\s*(?:\[\s*|Counter\()?\{\s*["']?[^"':]*["']?\s*:"""
_SENTENCE = "[a-z]{2}[,:.]? [^ ]+ [^ ]+ "
_TEXTS_LOOKED_AT = 300


def with_spelling(plan: Plan, evidence: Evidence, wishes: Wishes) -> Plan:
    plan = with_pairs(_with_lists(plan, evidence, bool(wishes.extract)), evidence)
    plan = _with_decimal(plan, evidence, wishes)
    if wishes.extract is not None and plan.columns.answer:
        return replace(plan, extract=Extractor(wishes.extract).spec)
    if plan.columns.answer and plan.layout != "tallies" and not plan.paired:
        return replace(plan, extract=_preset(plan, evidence))
    return plan


def has_written_lists(evidence: Evidence, truth: str) -> bool:
    """'["NY", "New York"]' lists accepted spellings, whereas '[1, 2]' is an interval."""
    return evidence.has(truth, "[") and evidence.share(truth, r"""^\s*\[\s*["']""") >= 0.9


def _holds_objects(evidence: Evidence, name: str) -> bool:
    return evidence.has(name, "{") and evidence.share(name, _OBJECT) >= 0.9


def _with_lists(plan: Plan, evidence: Evidence, extracting: bool) -> Plan:
    columns = plan.columns
    main = (columns.answer or columns.correct)[0]
    if plan.layout != "nested" and evidence.is_list(main):
        return replace(plan, lists_are_answers=True)
    if columns.truth and has_written_lists(evidence, columns.truth[0]):
        plan = replace(plan, truth_lists=True)
    if plan.layout == "nested" and not extracting and _holds_objects(evidence, main):
        raise VotecastError(
            f"{evidence.grid.name}: the cells of {quoted(main)} hold objects written as text. "
            'Save the table as JSON Lines, or write each cell as a list such as ["A", "B"].'
        )
    if plan.layout == "nested" and not (
        evidence.is_list(main) or evidence.share(main, _TUPLE) > 0.9
    ):
        mark = list_separator(evidence, main)
        note = f"Each cell of answers was split at {mark!r}."
        return replace(plan, list_separator=mark, notes=(*plan.notes, note))
    return plan


def _with_decimal(plan: Plan, evidence: Evidence, wishes: Wishes) -> Plan:
    """Commas are decimal where some number proves it, and none has a decimal point."""
    columns, head = plan.columns, evidence.head
    answers = [*(() if plan.layout == "tallies" else columns.answer), *columns.truth]
    if wishes.decimal is not None:
        formatted = tuple((name, wishes.decimal) for name in answers)
        return replace(plan, decimal=wishes.decimal, formatted=formatted)
    amounts = [*columns.item_weights, *columns.voter_weights, *columns.count, *columns.total]
    amounts += columns.correct if plan.layout == "totals" else ()
    amounts += columns.answer if plan.layout == "tallies" else ()
    marks = decimal_marks((head[name] for name in amounts), dressed=True)
    plan = _with_formatted(plan, evidence, [] if plan.list_separator else answers, marks)
    marks = marks or {mark for _, mark in plan.formatted}
    if not marks and not evidence.grid.commas_may_be_decimal:
        marks = {"."}
    return replace(plan, decimal=marks.pop() if len(marks) == 1 else None)


def _with_formatted(plan: Plan, evidence: Evidence, answers: list[str], marks: set[str]) -> Plan:
    """Find answers and truths that a spreadsheet wrote as 12,5 or as 1,234.5."""
    head = evidence.head
    with_commas = [name for name in answers if evidence.has(name, ",")]
    with_commas = [name for name in with_commas if evidence.share(name, _NUMBER_OR_BLANK) >= 0.8]
    # In '1,2,3' commas separate labels, and then so may they in '1,2'.
    if not with_commas or any(evidence.share(name, r"^\s*\d+,\d\d?,") for name in with_commas):
        return plan
    own = {name: decimal_marks([head[name]]) for name in answers}
    proofs = marks.union(*own.values())
    if "," in proofs and (evidence.grid.commas_may_be_decimal or "." not in proofs):
        follow = "." not in proofs
        formatted = [(name, ",") for name in answers if follow or own[name] == {","}]
        note = "Commas in numbers were read as decimal commas. If they are not, use --decimal ."
    else:
        grouped = [name for name in with_commas if not evidence.share(name, r"^\s*-?\d{4}")]
        differs = any(evidence.share(name, r"^\s*-?\d{4}") for name in answers)
        formatted = [(name, ".") for name in grouped if differs and "," not in proofs]
        note = "Commas in numbers such as 1,234 were read as marking thousands."
    return replace(plan, formatted=tuple(formatted), notes=plan.notes + (note,) * bool(formatted))


def _preset(plan: Plan, evidence: Evidence) -> str | None:
    """The way to extract answers, where the table plainly holds whole responses."""
    answers = _first_answers(plan, evidence)
    if 2 * (answers.str.len_bytes() > 5).sum() < len(answers):
        return None
    truths = _first_truths(plan, evidence)
    first = plan.columns.answer[0]
    named_raw = any(word.removesuffix("s") in names.RAW for word in names.words(first))
    # Without truths to compare with, a sentence may as well be a long label.
    signs = f"{RESPONSE}|{_SENTENCE}" if named_raw or len(truths) else RESPONSE
    distinct = answers.unique()
    raw = distinct.filter(distinct.str.contains(signs))
    if raw.is_empty() or 2 * answers.is_in(raw.implode()).sum() < len(answers):
        return None
    if 5 * answers.is_in(truths.unique().implode()).sum() >= len(answers):
        return None
    return guess_preset(_spread(answers), _spread(truths))


def _first_answers(plan: Plan, evidence: Evidence) -> pl.Series:
    grid = evidence.grid
    columns = [evidence.head[name] for name in plan.columns.answer[:20]]
    if plan.layout == "nested":
        rows = evidence.head[ROW]
        lists = as_lists(
            columns[0], plan.list_separator, lambda at: f"{grid.name}, {grid.unit} {rows[at]}"
        )
        columns = [lists.explode()]
    return _texts(columns)


def _first_truths(plan: Plan, evidence: Evidence) -> pl.Series:
    columns = [truths_of(evidence.head[name], plan.truth_lists) for name in plan.columns.truth]
    return _texts([one.explode() if one.dtype == pl.List else one for one in columns])


def _texts(columns: list[pl.Series]) -> pl.Series:
    texts = [column for column in columns if column.dtype == pl.String]
    return pl.concat([pl.Series(dtype=pl.String), *texts]).drop_nulls()


def _spread(texts: pl.Series) -> list[str]:
    """Some of the texts, the same whatever their order."""
    return texts.sort().gather_every(len(texts) // _TEXTS_LOOKED_AT + 1).to_list()
