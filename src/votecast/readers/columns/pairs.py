"""Whether a list of pairs holds [voter, answer], or answers of two parts such as points."""

from dataclasses import replace

import polars as pl

from votecast.base.text import quoted
from votecast.readers.columns.evidence import Evidence
from votecast.readers.columns.plan import Plan
from votecast.readers.values.lists import parse_list, parse_pair
from votecast.votes.matching import as_text

_ROWS_LOOKED_AT = 300
_Rows = list[list[tuple[str, str]]]


def with_pairs(plan: Plan, evidence: Evidence) -> Plan:
    columns = plan.columns
    if plan.layout != "nested" or not columns.answer or columns.voter or plan.list_separator:
        return plan
    if any(map(evidence.is_list, columns.truth)):
        return plan
    rows = _pairs(evidence.head[columns.answer[0]].head(_ROWS_LOOKED_AT))
    votes = sum(map(len, rows))
    # A voter seldom votes twice on an item, whereas answers repeat.
    if not votes or sum(len({first for first, _ in row}) for row in rows) < 0.9 * votes:
        return plan
    truths = evidence.text(columns.truth[0]).drop_nulls() if columns.truth else ()
    if _end_in_answers(rows, set(truths)):
        return replace(plan, paired=True, numbered_voters=False)
    note = (
        f"Each pair in {quoted(columns.answer[0])} was taken for one answer. If it is not, write "
        'it as an object, such as {"voter": "ann", "answer": "A"} or {"answer": "A", "count": 3}.'
    )
    return replace(plan, notes=(*plan.notes, note))


def _pairs(column: pl.Series) -> _Rows:
    """Each row's pairs; no rows if some member is no pair."""
    rows: _Rows = []
    for index in range(len(column)):
        (cell,) = column.slice(index, 1).to_list()
        rows.append([])
        for member in (parse_list(cell.strip()) if isinstance(cell, str) else cell) or ():
            if (pair := parse_pair(member)) is None:
                return []
            first, second = ((as_text(value) or "").strip().lower() for value in pair)
            rows[-1].append((first, second))
    return rows


def _end_in_answers(rows: _Rows, truths: set[str]) -> bool:
    """Pairs may also be [answer, voter], [answer, count] or [answer, confidence]."""
    firsts, seconds = ({pair[side] for row in rows for pair in row} for side in (0, 1))
    if truths & firsts and not any(second.isalpha() for second in seconds):
        return False
    if truths:
        return len(truths & seconds) > len(truths & firsts)
    repeat = any(len({second for _, second in row}) < len(row) for row in rows)
    return repeat and any(second[:1].isalpha() for second in seconds)
