"""The tables of a report: as text cells for people, and the full table of items as a frame."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from votecast.analysis.aggregate import winners_table
from votecast.analysis.items import margins_table
from votecast.base.arrays import Ints
from votecast.base.text import percent
from votecast.report.findings import Findings


@dataclass(frozen=True)
class Cells:
    header: list[str]
    rows: list[list[str]]


def size_cells(findings: Findings) -> Cells:
    """A few rows of the curve. The last column holds remarks."""
    outcome, scores = findings.outcome, findings.scores
    measure = "agreement" if scores is None else "accuracy"
    header = ["votes", "at least" if findings.record.marks_only and scores else measure]
    header += ["95% interval", *(["pass@k"] if scores else [])]
    costs = {step.size: step for step in (scores and scores.costs) or []}
    if costs:
        header += ["cost an item", "a further point"]
    rows: list[list[str]] = []
    for row in outcome.curve.filter(pl.col("size").is_in(outcome.shown_sizes)).to_dicts():
        size = row["size"]
        cells = [f"{size:,}", percent(row[measure]), _span(row["low"], row["high"])]
        remarks = [] if row["kind"] == "exact" else [row["kind"]]
        if scores:
            cells.append("" if row["pass_at_k"] is None else percent(row["pass_at_k"]))
            remarks += ["enough"] * (size == scores.enough_size and findings.tells_enough)
            remarks += ["peak"] * (size == scores.best_size and scores.peak is not None)
        if costs:
            price = costs[size].cost_per_point
            unpriced = "no gain" if rows else ""
            cells += [_money(costs[size].cost), unpriced if price is None else _money(price)]
        rows.append([*cells, ", ".join(remarks)])
    return Cells([*header, ""], rows)


def group_cells(groups: dict[str, Findings]) -> Cells:
    """A row for each group."""
    rows = []
    for name, findings in groups.items():
        row = [name, f"{len(findings.record.ids):,}"]
        if (scores := findings.scores) is None:
            rows.append([*row, "no truth", "", "", ""])
            continue
        limit, enough = scores.limit, "unknown"
        if findings.tells_enough:
            enough = f"{scores.enough_size:,}{'+' * scores.still_rising}"
        row += [enough, percent(scores.single.accuracy), percent(limit.accuracy)]
        rows.append([*row, _span(limit.low, limit.high)])
    return Cells(["group", "items", "enough", "one vote", "limit", "95% interval"], rows)


def item_table(findings: Findings, items: Ints | None = None) -> pl.DataFrame:
    """Each item's winner and, where there are truths, how the truth stands."""
    record = findings.record
    if items is None:
        items, winners = np.arange(len(record.ids)), winners_table(record.ids, record.tally)
    else:
        winners = winners_table(record.ids.gather(items), record.tally.take(items))
    if findings.scores is None:
        return winners
    return winners.hstack(margins_table(record, findings.scores.margins, items))


def _span(low: float, high: float) -> str:
    return f"{100 * low:.1f} to {100 * high:.1f}"


def _money(amount: float) -> str:
    if amount >= 100:
        return f"{amount:,.0f}"
    return np.format_float_positional(amount, precision=3, fractional=False, trim="-")
