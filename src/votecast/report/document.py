"""A report as JSON. Every key is always there; one that does not apply is null."""

from dataclasses import asdict
from typing import Any

from votecast.analysis.accuracy import VoteAccuracy
from votecast.analysis.agreement import Agreement
from votecast.analysis.averaging.study import MetricStudy
from votecast.analysis.baseline import Baseline
from votecast.base.text import of_kind
from votecast.report import averaging
from votecast.report.findings import Findings
from votecast.report.recommendation import recommendation
from votecast.report.views import all_notes

SCHEMA = 1
_RIVALS = ("methods", "skill", "soft")


def document(findings: Findings) -> dict[str, Any]:
    record, outcome, voters = findings.record, findings.outcome, findings.voters
    notes, rivals = all_notes(findings), findings.rivals
    return {
        "schema": SCHEMA,
        "doubts": list(map(str, of_kind(notes, "doubt"))),
        "recommendation": recommendation(findings)._asdict() | _recipe(findings),
        "recommended": findings.vote and _recommended(findings, findings.vote),
        "items": len(record.ids),
        "clusters": None if record.clusters is None else int(record.clusters.max()) + 1,
        "scored_items": int(record.scored.sum()),
        "votes": int(record.tally.sizes.sum()),
        "blanks": int(record.tally.blanks.sum()),
        "match": record.match,
        "combine": "vote",
        "metric": "accuracy" if findings.vote else "agreement",
        "draw": outcome.draw,
        "ties": findings.options.ties,
        "tolerance": float(findings.options.tolerance),
        "named_voters": record.voters is not None,
        "lower_bound": record.marks_only,
        "curve": findings.curve.to_dicts() if findings.vote else [],
        **_accuracy(findings.vote),
        "agreement": _agreement(findings, outcome) if isinstance(outcome, Agreement) else None,
        "selection": voters and voters.selection and voters.selection.to_dict(),
        "voters": voters and voters.to_dict(),
        **dict.fromkeys(_RIVALS),
        **{key: rival.document(rival.study) for key, rival in rivals.items()},
        "replies": [] if record.replies is None else record.replies.to_dicts(),
        "notes": list(map(str, notes)),
    } | (_other_metric(findings, findings.metric) if findings.metric else {})


def _other_metric(findings: Findings, study: MetricStudy) -> dict[str, Any]:
    found = averaging.document(study)
    found["curve"] = findings.curve.to_dicts()
    if study.recommended:
        spent = _spent(findings, study.recommended.size)
        found["recommended"] = {"accuracy": None, **found["recommended"], **spent}
    return found


def _spent(findings: Findings, size: int) -> dict[str, float | None]:
    return dict(zip(("tokens", "cost"), findings.spending(size), strict=True))


def _recipe(findings: Findings) -> dict[str, Any]:
    """The advice in numbers. `recommended` stays the size of the report's own curve."""
    vote, advice = findings.vote, findings.advice
    way = advice.alternative if advice and advice.action in ("select", "combine") else None
    size = vote.recommended.size if vote and advice and advice.action == "vote" else None
    return {
        "combine": way.combine if way else size and "vote",
        "size": way.size if way else size,
        "voters": list(way.voters) if way and way.voters and not way.stand_ins else None,
        "reaches": advice and advice.accuracy.to_dict("accuracy"),
        "more_items": advice and advice.more_items,
    }


def _recommended(findings: Findings, vote: VoteAccuracy) -> dict[str, Any]:
    size = vote.recommended.size
    return {**vote.recommended._asdict(), "accuracy": vote.at(size).value, **_spent(findings, size)}


def _accuracy(vote: VoteAccuracy | None) -> dict[str, Any]:
    rerun = vote.rerun.items() if vote else []
    return {
        "single": vote and vote.single.value,
        "single_low": vote and vote.single.low,
        "single_high": vote and vote.single.high,
        "limit": vote and vote.limit.to_dict("accuracy"),
        "best_size": vote and vote.best_size,
        "enough_size": vote and vote.enough_size,
        "still_rising": vote and vote.still_rising,
        "gain": vote and asdict(vote.gain),
        "peak": vote and vote.peak and asdict(vote.peak),
        "baseline": vote and vote.baseline and _baseline(vote.baseline),
        "rerun": [{"size": size, **each.to_dict("accuracy")} for size, each in rerun] or None,
        "item_counts": vote and asdict(vote.margins.counts(vote.record.scored)),
        "target": vote and vote.target and asdict(vote.target),
        "costs": vote and vote.costs and [asdict(step) for step in vote.costs],
    }


def _baseline(baseline: Baseline) -> dict[str, Any]:
    return {
        "answer": baseline.answer,
        **baseline.accuracy.to_dict("accuracy"),
        "gain": baseline.gain.to_dict(),
        "classes": [vars(each) | each.accuracy.to_dict("accuracy") for each in baseline.classes],
    }


def _agreement(findings: Findings, agreement: Agreement) -> dict[str, Any]:
    return {
        "curve": findings.curve.to_dicts(),
        "steady_size": agreement.steady_size,
        "unsettled": agreement.unsettled,
        "tied": agreement.tied,
    }
