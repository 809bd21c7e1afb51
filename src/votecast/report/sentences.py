"""The answer in plain sentences, for the terminal and the page alike."""

from typing import Any

from votecast.analysis.leads import LEAST_CLEAR_LEAD
from votecast.analysis.sizing import (
    LEAST_TELLING_SIZE,
    TARGET_HORIZON,
    Change,
    Target,
    first_size_reaching,
)
from votecast.base.text import counted, percent, points
from votecast.report.findings import Agreement, Findings, Scores


def headline(findings: Findings) -> str:
    """The advice in a few words."""
    scores = findings.outcome
    if isinstance(scores, Agreement):
        return f"{scores.unsettled:,} of {counted(len(findings.record.ids), 'item')} unsettled"
    selection = findings.voters and findings.voters.selection
    if selection and selection.advice == "select":
        return "The best voters beat the vote of all"
    if findings.record.stopped_early:
        return "Stopped early"
    if scores.single.accuracy == 0:
        return "No vote is right"
    if scores.typical_size < LEAST_TELLING_SIZE:
        return "Too few votes to tell"
    if not findings.tells_enough:
        return "Marks alone cannot tell"
    if scores.rising_at is not None:
        return f"Still rising at {counted(scores.rising_at, 'vote')}"
    return (
        "One vote is enough"
        if scores.enough_size == 1
        else f"{scores.enough_size:,} votes are enough"
    )


def answer(findings: Findings) -> list[str]:
    scores = findings.outcome
    if isinstance(scores, Agreement):
        return _on_agreement(findings, scores)
    if findings.record.stopped_early:
        return _on_stopped_votes(findings, scores)
    single = scores.single
    lines = [
        f"One vote is right {percent(single.accuracy)} of the time "
        f"(95% interval {percent(single.low)} to {percent(single.high)}).",
        _on_enough(findings, scores),
    ]
    if scores.gain.to_size > 1:
        lines += [*_on_early_gain(findings, scores), _on_all_votes(findings, scores)]
        lines += [*_on_peak(findings, scores), _on_items(findings, scores)]
    last = scores.curve.row(-1, named=True)
    if last["kind"] == "forecast" and _is_blind(last):
        lines.append(
            "No forecast is possible until some items have 2 answers; 4 or more are better."
        )
    elif last["kind"] == "forecast":
        lines.append(f"Forecast: {last['size']:,} votes would reach {_reach(findings, last)}.")
    if scores.target is not None:
        lines.append(_on_target(findings, scores, scores.target))
    return lines


def setting(findings: Findings) -> str:
    """What was analysed, and under which assumptions."""
    record, tally = findings.record, findings.record.tally
    fewest, most = int(tally.sizes.min()), int(tally.sizes.max())
    each = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    voters = "voters taken as unnamed"
    if record.voters is not None:
        voters = f"{counted(len(record.voters.names), 'voter')} taken as named"
    weighted = "weighted " if record.item_weights is not None else ""
    return (
        f"{counted(len(record.ids), weighted + 'item')}, {counted(int(tally.sizes.sum()), 'vote')} "
        f"({each} an item), {counted(int(tally.blanks.sum()), 'blank')}; {voters}; "
        f"match {record.match}, draw {findings.draw}, ties {findings.ties}."
    )


def _is_blind(row: dict[str, Any]) -> bool:
    return bool(row["low"] == 0 and row["high"] == 1)


def _reach(findings: Findings, row: dict[str, Any]) -> str:
    span = f"{percent(row['low'])} to {percent(row['high'])}"
    return f"{_at_least(findings, row['accuracy'])} ({span})"


def _at_least(findings: Findings, accuracy: float) -> str:
    return f"{'at least ' * findings.record.marks_only}{percent(accuracy)}"


def _change(change: Change) -> str:
    return f"{points(change.change)} points ({points(change.low)} to {points(change.high)})"


def _tolerance(findings: Findings) -> str:
    return f"{100 * findings.tolerance:.3g} point{'' if findings.tolerance == 0.01 else 's'}"


def _on_stopped_votes(findings: Findings, scores: Scores) -> list[str]:
    each = findings.record.tally.sizes.mean()
    reach = _reach(findings, scores.at(scores.gain.to_size))
    return [
        f"A stopping rule used {each:.1f} votes an item, and their winners reach {reach}.",
        "Such votes cannot say how many are enough: the curve below is biased.",
    ]


def _on_enough(findings: Findings, scores: Scores) -> str:
    most, enough = scores.gain.to_size, scores.enough_size
    if scores.single.accuracy == 0:
        return "No vote is right, so no size is enough."
    if scores.typical_size < LEAST_TELLING_SIZE:
        return (
            f"Most items have no more than {counted(scores.typical_size, 'vote')}, so the data "
            "cannot say how many are enough. Record 4 or more."
        )
    if not findings.tells_enough:
        return (
            "The lower bound does not rise with more votes, but accuracy may. Only the answers "
            "themselves can say how many are enough."
        )
    if enough == 1:
        return f"One vote is enough: no size up to {most:,} gains more than {_tolerance(findings)}."
    reach = _reach(findings, scores.at(enough))
    subject = f"{enough:,} votes are enough{' for the lower bound' * findings.record.marks_only}"
    if scores.rising_at is None:
        return f"{subject}: they reach {reach}, within {_tolerance(findings)} of the best size."
    where = "" if scores.rising_at == most else ", where most items run out of votes"
    return (
        f"{subject} to come within {_tolerance(findings)} of the best recorded size: they reach "
        f"{reach}. But the curve is still rising at {scores.rising_at:,}{where}, so more may pay."
    )


def _on_early_gain(findings: Findings, scores: Scores) -> list[str]:
    """On a long flat curve the last half point takes most of the votes."""
    single, best = scores.single.accuracy, scores.at(scores.best_size)["accuracy"]
    size = first_size_reaching(scores.recorded, "accuracy", single + 0.8 * (best - single))
    if size is None or 3 * size > scores.enough_size or not findings.tells_enough:
        return []
    reach = _at_least(findings, scores.at(size)["accuracy"])
    return [f"Four fifths of the gain come with the first {size:,} votes, which reach {reach}."]


def _on_all_votes(findings: Findings, scores: Scores) -> str:
    gain, limit = scores.gain, vars(scores.limit)
    if findings.draw == "pool":
        # Endless draws break a tied pool by chance, which only split ties score alike.
        end = "Endless draws tend to" if findings.ties == "split" else "The whole pool reaches"
        return (
            f"{gain.to_size:,} draws differ from one by {_change(gain)}. "
            f"{end} {_reach(findings, limit)}."
        )
    span = f"{percent(limit['low'])} to {percent(limit['high'])}"
    endless = f"Endless votes are forecast to reach {span}"
    if _is_blind(limit):
        endless = "They are too few to tell what endless votes would reach"
    elif findings.record.marks_only:
        endless = f"With endless votes the lower bound is forecast at {span}"
    return (
        f"All recorded votes reach {_at_least(findings, limit['accuracy'])}, {_change(gain)} on "
        f"one vote. {endless}."
    )


def _on_peak(findings: Findings, scores: Scores) -> list[str]:
    peak, bound = scores.peak, findings.record.marks_only
    if peak is None or (bound and peak.from_size == 1):
        return []
    if peak.from_size == 1:
        return ["Voting does harm here: the fall from one vote is beyond noise."]
    return [
        f"{'The lower bound' if bound else 'Accuracy'} peaks at {peak.from_size:,} votes, and "
        f"changes by {_change(peak)} from there to {peak.to_size:,}."
    ]


def _on_items(findings: Findings, scores: Scores) -> str:
    counts, items = scores.counts, counted(int(findings.record.scored.sum()), "item")
    close = ""
    if counts.too_close:
        close = f"; on {counts.too_close:,} the votes are too few or too divided to tell"
    if not counts.clearly_wrong:
        return f"Of {items}, none is clearly beyond the help of more votes{close}."
    verb, reason = "will not", "the truth is clearly behind"
    if findings.record.marks_only:
        verb, reason = "may not", "most votes are clearly wrong"
    return f"More votes {verb} fix {counts.clearly_wrong:,} of {items}, where {reason}{close}."


def _on_target(findings: Findings, scores: Scores, target: Target) -> str:
    level = f"{100 * target.accuracy:.6g}%"
    if target.size is None:
        if findings.record.marks_only:
            return f"The lower bound does not reach {level}; only the answers can tell if votes do."
        if _is_blind(vars(scores.limit)):
            return f"These votes are too few to tell whether any size reaches {level}."
        if target.outlook == "unlikely":
            return f"No size is likely to reach {level}."
        sought = max(TARGET_HORIZON, scores.gain.to_size, scores.curve["size"][-1])
        return (
            f"No size up to {sought:,} is expected to reach {level}, though the intervals do not "
            "rule it out."
        )
    needs = "is forecast to take" if target.outlook == "forecast" else "takes"
    if findings.record.marks_only and target.size > 1:
        needs += " at most"
    sure = "the interval stays partly below it"
    if target.sure_size is not None:
        sure = f"the whole interval is above it at {counted(target.sure_size, 'vote')}"
        if findings.draw == "fresh" and target.sure_size > scores.gain.to_size:
            sure = f"by the forecast, {sure}"
    return f"Reaching {level} {needs} {counted(target.size, 'vote')}; {sure}."


def _on_agreement(findings: Findings, agreement: Agreement) -> list[str]:
    items, typical = counted(len(findings.record.ids), "item"), findings.record.tally.typical_size
    lines = ["No item has a truth, so this tells how steady the vote is, not whether it is right."]
    if typical < LEAST_TELLING_SIZE:
        lines.append(
            f"Most items have no more than {counted(typical, 'vote')}, so agreement is high by "
            "construction and says little. Record 5 or more."
        )
    else:
        lines += [
            f"One vote agrees with the vote of all {percent(agreement.single)} of the time.",
            f"With {counted(agreement.steady_size, 'vote')}, agreement comes within "
            f"{_tolerance(findings)} of its highest. It runs high near the recorded number of "
            "votes, which it is measured against.",
        ]
    if not agreement.unsettled:
        return [*lines, "Every item is settled: its winner leads by more than chance."]
    lines.append(
        f"More votes could change the answer on {agreement.unsettled:,} of {items}, which are "
        f"still unsettled ({agreement.tied:,} tied)."
    )
    if typical < LEAST_CLEAR_LEAD:
        lines.append(
            f"Settling an item takes at least {LEAST_CLEAR_LEAD} votes. So far the votes are "
            f"unanimous on {counted(agreement.unanimous, 'item')}."
        )
    return lines
