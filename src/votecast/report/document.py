"""A report as JSON. Every key is always there; one that does not apply is null."""

from dataclasses import asdict
from typing import Any

from votecast.report.findings import Agreement, Findings, Scores

SCHEMA = 1


def document(findings: Findings) -> dict[str, Any]:
    record, scores, voters = findings.record, findings.scores, findings.voters
    outcome = findings.outcome
    return {
        "schema": SCHEMA,
        "items": len(record.ids),
        "scored_items": int(record.scored.sum()),
        "votes": int(record.tally.sizes.sum()),
        "blanks": int(record.tally.blanks.sum()),
        "match": record.match,
        "draw": findings.draw,
        "ties": findings.ties,
        "tolerance": findings.tolerance,
        "named_voters": record.voters is not None,
        "lower_bound": record.marks_only,
        **_scores(scores),
        "agreement": _agreement(outcome) if isinstance(outcome, Agreement) else None,
        "selection": voters and voters.selection and voters.selection.to_dict(),
        "voters": voters and voters.to_dict(),
        "notes": list(findings.notes),
    }


def _scores(scores: Scores | None) -> dict[str, Any]:
    return {
        "single": scores and scores.single.accuracy,
        "single_low": scores and scores.single.low,
        "single_high": scores and scores.single.high,
        "curve": scores.curve.to_dicts() if scores else [],
        "limit": scores and asdict(scores.limit),
        "best_size": scores and scores.best_size,
        "enough_size": scores and scores.enough_size,
        "still_rising": scores and scores.still_rising,
        "gain": scores and asdict(scores.gain),
        "peak": scores and scores.peak and asdict(scores.peak),
        "item_counts": scores and asdict(scores.counts),
        "target": scores and scores.target and asdict(scores.target),
        "costs": scores and scores.costs and [asdict(step) for step in scores.costs],
    }


def _agreement(agreement: Agreement) -> dict[str, Any]:
    return {
        "curve": agreement.curve.to_dicts(),
        "steady_size": agreement.steady_size,
        "unsettled": agreement.unsettled,
        "tied": agreement.tied,
    }
