"""How a table writes its values: lists in cells, decimal commas, raw text."""

from dataclasses import replace

import polars as pl

from votecast.readers.answer_columns import list_separator
from votecast.readers.evidence import Evidence
from votecast.readers.extract import Extractor, guess_preset
from votecast.readers.lists import as_lists
from votecast.readers.numbers import decimal_marks
from votecast.readers.plan import Plan, Wishes

QUOTED_LIST = r"""^\s*\[\s*["']"""
_TEXTS_LOOKED_AT = 300


def with_spelling(plan: Plan, evidence: Evidence, wishes: Wishes) -> Plan:
    plan = _with_decimal(_with_lists(plan, evidence), evidence, wishes)
    if wishes.extract is not None and plan.columns.answer:
        return replace(plan, extract=Extractor(wishes.extract).spec)
    if plan.columns.answer and plan.layout != "tallies":
        return replace(plan, extract=_preset(plan, evidence))
    return plan


def _with_lists(plan: Plan, evidence: Evidence) -> Plan:
    columns = plan.columns
    main = (columns.answer or columns.correct)[0]
    if plan.layout != "nested" and evidence.is_list(main):
        return replace(plan, lists_are_answers=True)
    if columns.truth and evidence.share(columns.truth[0], QUOTED_LIST) >= 0.9:
        plan = replace(plan, truth_lists=True)
    if plan.layout == "nested" and not evidence.is_list(main):
        mark = list_separator(evidence, main)
        note = f"Each cell of answers was split at {mark!r}."
        return replace(plan, list_separator=mark, notes=(*plan.notes, note))
    return plan


def _with_decimal(plan: Plan, evidence: Evidence, wishes: Wishes) -> Plan:
    """Commas are decimal where some number proves it, and none has a decimal point."""
    columns, head = plan.columns, evidence.head
    if wishes.decimal is not None:
        return replace(plan, decimal=wishes.decimal, decimal_answers=wishes.decimal == ",")
    amounts = [*columns.item_weights, *columns.voter_weights, *columns.count, *columns.total]
    amounts += columns.correct if plan.layout == "totals" else ()
    amounts += columns.answer if plan.layout == "tallies" else ()
    marks = decimal_marks(head[name] for name in amounts)
    if not evidence.grid.commas_may_be_decimal:
        return replace(plan, decimal="," if marks == {","} else "." if "," not in marks else None)
    answers = [name for name in (*columns.answer, *columns.truth) if not plan.list_separator]
    written = marks | decimal_marks(head[name] for name in answers)
    with_commas = [name for name in answers if evidence.share(name, ",")]
    # In '1,2,3' commas separate labels, and then so may they in '1,2'.
    labels = any(evidence.share(name, r"^\s*\d+,\d{1,2},") for name in with_commas)
    if written == {","} and with_commas and not labels:
        note = "Commas in numbers were read as decimal commas. If they are not, use --decimal ."
        return replace(plan, decimal=",", decimal_answers=True, notes=(*plan.notes, note))
    marks = marks or written
    return replace(plan, decimal=marks.pop() if len(marks) == 1 else None)


def _preset(plan: Plan, evidence: Evidence) -> str | None:
    """The way to extract answers, where the table plainly holds whole responses."""
    columns = [evidence.head[name] for name in plan.columns.answer[:20]]
    if plan.layout == "nested":
        name = evidence.grid.name
        columns = [as_lists(columns[0], plan.list_separator, lambda _: name).explode()]
    texts = [column.rename("") for column in columns if column.dtype == pl.String]
    if not texts or not len(answers := pl.concat(texts).drop_nulls()):
        return None
    distinct = answers.unique()
    raw = distinct.filter(distinct.str.contains(r"(?i)\\boxed|####|answer|\pL{2}[,:.]? \S+ \S+ "))
    if 2 * answers.is_in(raw.implode()).sum() < len(answers):
        return None
    truths = [evidence.head[name] for name in plan.columns.truth]
    truths = [one.explode() if one.dtype == pl.List else one for one in truths]
    known = (
        truths[0].cast(pl.String, strict=False).drop_nulls()
        if truths
        else pl.Series(dtype=pl.String)
    )
    if len(known) and 5 * answers.is_in(known.unique().implode()).sum() >= len(answers):
        return None  # long labels, and not responses
    if not len(known) and len(distinct) <= 20 < len(answers) / 2 and "\\boxed" not in raw[0]:
        return None
    return guess_preset(_spread(answers), _spread(known))


def _spread(texts: pl.Series) -> list[str]:
    """Some of the texts, the same whatever their order."""
    return texts.sort().gather_every(len(texts) // _TEXTS_LOOKED_AT + 1).to_list()
