"""The answer in plain sentences, for the terminal and the page alike."""

from typing import Any

from votecast.analysis.sizing import Change, Target, first_size_reaching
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
    if not findings.tells_enough:
        return "Stopped early" if findings.record.stopped_early else "Too few votes to tell"
    if scores.still_rising:
        return f"Still rising at {counted(scores.gain.to_size, 'vote')}"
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
        lines += [*_on_early_gain(scores), _on_all_votes(findings, scores), *_on_peak(scores)]
        lines.append(_on_items(findings, scores))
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
    if record.ballots is not None:
        voters = f"{counted(len(record.ballots.names), 'voter')} taken as named"
    weighted = "weighted " if record.item_weights is not None else ""
    return (
        f"{counted(len(record.ids), weighted + 'item')}, {counted(int(tally.sizes.sum()), 'vote')} "
        f"({each} an item), {counted(int(tally.blanks.sum()), 'blank')}; {voters}; "
        f"match {record.match}, draw {findings.draw}, ties {findings.ties}."
    )


def _is_blind(row: dict[str, Any]) -> bool:
    return bool(row["low"] == 0 and row["high"] == 1)


def _reach(findings: Findings, row: dict[str, Any]) -> str:
    bound = "at least " if findings.record.marks_only else ""
    return f"{bound}{percent(row['accuracy'])} ({percent(row['low'])} to {percent(row['high'])})"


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
    if not findings.tells_enough:
        return (
            f"With at most {counted(most, 'vote')} an item, the data cannot say how many are "
            "enough. Record 4 or more."
        )
    if enough == 1:
        return f"One vote is enough: no size up to {most:,} gains more than {_tolerance(findings)}."
    reach = _reach(findings, scores.at(enough))
    if scores.still_rising:
        return (
            f"{enough:,} votes are enough to come within {_tolerance(findings)} of the best "
            f"recorded size: they reach {reach}. But the curve is still rising at {most:,}, so "
            "more may pay."
        )
    return (
        f"{enough:,} votes are enough: they reach {reach}, within {_tolerance(findings)} of the "
        "best size."
    )


def _on_early_gain(scores: Scores) -> list[str]:
    """On a long flat curve the last half point takes most of the votes."""
    single, best = scores.single.accuracy, scores.at(scores.best_size)["accuracy"]
    size = first_size_reaching(scores.recorded, "accuracy", single + 0.8 * (best - single))
    if size is None or 3 * size > scores.enough_size:
        return []
    reach = percent(scores.at(size)["accuracy"])
    return [f"Four fifths of the gain come with the first {size:,} votes, which reach {reach}."]


def _on_all_votes(findings: Findings, scores: Scores) -> str:
    gain, limit = scores.gain, scores.limit
    bound = "at least " if findings.record.marks_only else ""
    tends = f"{percent(limit.low)} to {percent(limit.high)}"
    if findings.draw == "pool":
        return (
            f"{gain.to_size:,} draws differ from one by {_change(gain)}. Endless draws tend to "
            f"{bound}{percent(limit.accuracy)} ({tends})."
        )
    return (
        f"All recorded votes reach {bound}{percent(limit.accuracy)}, {_change(gain)} on one vote. "
        f"Endless votes are forecast to reach {tends}."
    )


def _on_peak(scores: Scores) -> list[str]:
    peak = scores.peak
    if peak is None:
        return []
    if peak.from_size == 1:
        return ["Voting does harm here: the fall from one vote is beyond noise."]
    return [
        f"Accuracy peaks at {peak.from_size:,} votes, and changes by {_change(peak)} from there "
        f"to {peak.to_size:,}."
    ]


def _on_items(findings: Findings, scores: Scores) -> str:
    counts, items = scores.counts, counted(int(findings.record.scored.sum()), "item")
    close = f"on {counts.too_close:,} the votes are too few or too divided to tell"
    if not counts.clearly_wrong:
        return f"Of {items}, none is clearly beyond the help of more votes; {close}."
    verb = "may not" if findings.record.marks_only else "will not"
    return (
        f"More votes {verb} fix {counts.clearly_wrong:,} of {items}, where the truth is clearly "
        f"behind; {close}."
    )


def _on_target(findings: Findings, scores: Scores, target: Target) -> str:
    level = f"{100 * target.accuracy:.6g}%"
    if target.size is None:
        if findings.record.marks_only:
            return f"The lower bound does not reach {level}; only the answers can tell if votes do."
        if _is_blind(vars(scores.limit)):
            return f"These votes are too few to tell whether any size reaches {level}."
        if target.outlook == "unlikely":
            return f"No size is likely to reach {level}."
        return f"No size is expected to reach {level}, though the interval does not rule it out."
    needs = "is forecast to take" if target.outlook == "forecast" else "takes"
    sure = "the interval stays partly below it at every size"
    if target.sure_size is not None:
        sure = f"the whole interval is above it from {counted(target.sure_size, 'vote')}"
    return f"Reaching {level} {needs} {counted(target.size, 'vote')}; {sure}."


def _on_agreement(findings: Findings, agreement: Agreement) -> list[str]:
    items = counted(len(findings.record.ids), "item")
    return [
        "No item has a truth, so this tells how steady the vote is, not whether it is right.",
        f"One vote agrees with the vote of all {percent(agreement.single)} of the time.",
        f"With {counted(agreement.steady_size, 'vote')}, agreement comes within "
        f"{_tolerance(findings)} of its highest. It runs high near the recorded number of votes, "
        "which it is measured against.",
        f"{agreement.unsettled:,} of {items} are still unsettled, {agreement.tied:,} of them tied: "
        "more votes could change their answer.",
    ]
