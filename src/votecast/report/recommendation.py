"""The one recommendation in words: what to do, what it reaches, and how sure that is."""

from typing import NamedTuple

from votecast.analysis.accuracy import VoteAccuracy
from votecast.analysis.advice import Advice, Alternative
from votecast.analysis.agreement import Agreement
from votecast.analysis.averaging.study import MetricStudy
from votecast.analysis.labels.calibration import enough_truths
from votecast.analysis.leads import LEAST_CLEAR_LEAD
from votecast.analysis.sizing import LEAST_TELLING_SIZE
from votecast.base.estimate import Estimate
from votecast.base.text import amount, counted, percent, points_span, quoted
from votecast.report import averaging
from votecast.report.findings import Findings

NAME_WIDTH = 80
_FIRST_PILOT = 8  # votes an item
# For each way to combine: its name, what it does with so many votes, and what applies it.
_METHODS = {
    "best": ("best-of-n", "Take the answer with the highest score of {}", "label --combine best"),
    "weighted": ("weighted vote", "Take a weighted vote of {}", "calibrate --combine weighted"),
    "skill": ("vote by skill", "Weigh {} by each voter's skill", "label --combine skill"),
    "soft": ("soft vote", "Average the probabilities of {}", ""),
}


class Recommendation(NamedTuple):
    action: str
    headline: str  # a few words
    sentences: list[str]  # at most three


def recommendation(findings: Findings) -> Recommendation:
    outcome, advice = findings.outcome, findings.advice
    if isinstance(outcome, Agreement):
        return Recommendation("record_truths", *_on_agreement(findings, outcome))
    if isinstance(outcome, MetricStudy):
        action = "record_truths" if outcome.recommended is None else "vote"
        return Recommendation(action, averaging.headline(outcome), averaging.lead(outcome))
    assert advice is not None
    headline, *sentences = _WORDING[advice.action](findings, outcome, advice)
    return Recommendation(advice.action, headline, sentences)


def size_range(vote: VoteAccuracy) -> str:
    _, low, high = vote.recommended
    if high is None:
        return f"{low:,} or more"
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def tolerance_text(findings: Findings) -> str:
    tolerance = findings.options.tolerance
    return f"{100 * tolerance:.3g} point{'' if tolerance == 0.01 else 's'}"


def spending_text(findings: Findings, size: int) -> str:
    """', about 1,200 output tokens, costing 0.01', as far as these are known."""
    tokens, cost = findings.spending(size)
    counted_tokens = (
        "" if tokens is None else f", about {float(f'{tokens:.3g}'):,.0f} output tokens"
    )
    return counted_tokens + ("" if cost is None else f", costing {amount(cost)}")


def _reached(vote: VoteAccuracy, accuracy: Estimate) -> str:
    value, low, high = map(percent, accuracy)
    bound = vote.record.marks_only and accuracy != vote.single
    return f"{'at least ' * bound}{value} (95% interval {low} to {high})"


def _about(number: int) -> str:
    return f"about {int(float(f'{max(number, 10):.2g}')):,}"


def _vote(findings: Findings, vote: VoteAccuracy, advice: Advice) -> list[str]:
    size, _, high = vote.recommended
    most, tolerance = vote.trusted_size, tolerance_text(findings)
    spent, reached = spending_text(findings, size), _reached(vote, advice.accuracy)
    if size == 1:
        sure = f"No size up to {most:,} is expected to gain more than {tolerance}"
        if vote.peak and vote.peak.from_size == 1:
            sure = f"Voting does harm here: {vote.peak.to_size:,} votes change that by "
            sure += points_span(vote.peak.estimate)
        elif high != 1:
            sure += f", though the size that is enough could be {size_range(vote)}"
        first = f"Use one vote an item{spent}."
        return ["One vote is enough", first, f"It is right {reached} of the time.", f"{sure}."]

    votes = f"{'at least ' * (high is None)}{size:,} votes"
    gain = points_span(vote.change(1, size).estimate)
    if vote.record.marks_only:
        sure = (
            "These are lower bounds, so only the answers themselves can say whether more would pay"
        )
    elif high is None:
        more = "more voters of this kind" if vote.record.voters else "more"
        sure = f"The curve may still be rising at {most:,} votes, so {more} may pay"
    else:
        sure = (
            f"The size that is enough, within {tolerance} of the best, is likely {size_range(vote)}"
        )
        if vote.peak:
            sure += f", and accuracy falls again by {vote.peak.to_size:,}"
    if advice.more_items:
        more = _about(advice.more_items)
        sure += f"; the gain, {gain}, would be beyond noise with {more} more items"
    return [
        f"Use {votes}",
        f"Use {votes} an item{spent}.",
        f"They reach {reached}, against {percent(vote.single.value)} for one vote.",
        f"{sure}.",
    ]


def _held_out(vote: VoteAccuracy, better: Alternative, against: str) -> list[str]:
    return [
        f"That reaches {_reached(vote, better.accuracy)} on items held out of the choice.",
        f"It beats {against} by {points_span(better.gain)}.",
    ]


def _select(findings: Findings, vote: VoteAccuracy, advice: Advice) -> list[str]:
    better = advice.alternative
    assert better is not None
    count = len(better.voters)
    best = "best voter" if count == 1 else f"best {count} voters"
    names = ", ".join(quoted(name, NAME_WIDTH) for name in better.voters)
    headline, first = f"Use only the {best}", f"Use only the {best}: {names}"
    if better.stand_ins:
        headline = f"Count only each item's {best}"
        first = (
            f"Keep all voters, but on each item count only the {best} of those who answered it, "
            "by the ranking that --full gives"
        )
    command = f"label --combine {'best_voter' if count == 1 else 'best_few'}"
    first += _done_by(command if enough_truths(vote.record) else "")
    return [headline, first, *_held_out(vote, better, "the vote of all")]


def _done_by(command: str) -> str:
    return f" (`votecast {command}` does it)." if command else "."


def _combine(findings: Findings, vote: VoteAccuracy, advice: Advice) -> list[str]:
    better = advice.alternative
    assert better is not None
    name, how, command = _METHODS[better.combine]
    votes, against = "all votes", "the plain vote"
    if better.size is not None:
        votes = f"{counted(better.size, 'vote')} an item{spending_text(findings, better.size)}"
    if better.judged_up_to is not None:
        against += f", on average over sizes up to {better.judged_up_to:,},"
    first = how.format(votes) + _done_by(command)
    return [
        f"Use {'the ' * (better.combine != 'best')}{name}",
        first,
        *_held_out(vote, better, against),
    ]


def _beat_baseline(findings: Findings, vote: VoteAccuracy, advice: Advice) -> list[str]:
    baseline = vote.baseline
    assert baseline is not None
    always = f"always answering {quoted(baseline.answer)}"
    verdict = f"does not {'clearly ' * (advice.accuracy.value > baseline.accuracy.value)}beat"
    first = f"Do not pay for votes for the sake of accuracy: voting {verdict} {always}."
    if advice.more_items:
        more = _about(advice.more_items)
        first = f"The data cannot tell whether voting beats {always}: record {more} more items."
    best, last = "the best use of these votes gives", "Better voters are needed"
    if advice.alternative is None:
        size = vote.recommended.size
        best = f"{counted(size, 'vote')} give{'s' * (size == 1)}"
        last = f"The difference is {points_span(baseline.gain)}"
    if baseline.classes and baseline.classes[0].items > 2 * baseline.classes[-1].items:
        last += "; if the rarer classes matter, judge by --metric balanced_accuracy"
    reached = _reached(vote, advice.accuracy)
    gives = f"That gives {percent(baseline.accuracy.value)}, and {best} {reached}."
    return [f"Voting {verdict} {always}", first, gives, f"{last}."]


def _record_items(findings: Findings, vote: VoteAccuracy, advice: Advice) -> list[str]:
    size = vote.recommended.size
    few = counted(vote.units, "item" if vote.clusters is None else "cluster")
    best = f"So far the best guess is {counted(size, 'vote')}{spending_text(findings, size)}"
    return [
        "Too few items to tell",
        f"The data cannot tell how many votes pay: record {_about(advice.more_items or 0)} more "
        "items with a truth.",
        f"{best}, for {_reached(vote, advice.accuracy)}.",
        f"That rests on only {few}, where the size that is enough is {size_range(vote)}.",
    ]


def _record_votes(findings: Findings, vote: VoteAccuracy, advice: Advice) -> list[str]:
    typical = vote.tally.typical_size
    return [
        "Too few votes to tell",
        f"The data cannot say how many votes are enough: record about {_FIRST_PILOT - typical} "
        "more for each item.",
        f"One vote is right {_reached(vote, vote.single)} of the time.",
        f"Most items have no more than {counted(typical, 'vote')}, and it takes three to "
        "overrule one.",
    ]


def _record_answers(findings: Findings, vote: VoteAccuracy, advice: Advice) -> list[str]:
    return [
        "Marks alone cannot tell",
        "Record the answers, not only their marks: only they can say how many votes are enough.",
        f"One vote is right {_reached(vote, vote.single)} of the time.",
        "The lower bound does not rise with more votes, but accuracy may.",
    ]


def _record_fixed_size(findings: Findings, vote: VoteAccuracy, advice: Advice) -> list[str]:
    return [
        "Stopped early",
        "To learn how many votes are enough, record a fixed number for each item.",
        f"A stopping rule used {vote.record.tally.sizes.mean():.1f} votes an item, and their "
        f"winners reach {_reached(vote, advice.accuracy)}.",
        "Such votes cannot say how many are enough: the curve below is biased.",
    ]


def _check_truths(findings: Findings, vote: VoteAccuracy, advice: Advice) -> list[str]:
    return [
        "No vote is right",
        "Check the truths, and how answers are matched to them (--truth, --extract, --match).",
        "No vote is right, so no size is enough.",
    ]


_WORDING = {
    "vote": _vote,
    "select": _select,
    "combine": _combine,
    "beat_baseline": _beat_baseline,
    "record_items": _record_items,
    "record_votes": _record_votes,
    "record_answers": _record_answers,
    "record_fixed_size": _record_fixed_size,
    "check_truths": _check_truths,
}


def _on_agreement(findings: Findings, agreement: Agreement) -> tuple[str, list[str]]:
    items, typical = counted(len(findings.record.ids), "item"), findings.record.tally.typical_size
    steady = (
        f"One vote agrees with the vote of all {percent(agreement.single)} of the time, and with "
        f"{counted(agreement.steady_size, 'vote')} agreement is within {tolerance_text(findings)} "
        "of its highest."
    )
    if typical < LEAST_TELLING_SIZE:
        steady = (
            f"Most items have no more than {counted(typical, 'vote')}, so agreement is high by "
            f"construction and says little: record {LEAST_CLEAR_LEAD} or more."
        )
    settled = "Every item is settled: its winner leads by more than chance"
    if agreement.unsettled:
        settled = (
            f"More votes could change the answer on {agreement.unsettled:,} of {items}, which are "
            f"still unsettled ({agreement.tied:,} tied)"
        )
    if typical < LEAST_CLEAR_LEAD:
        settled += (
            f"; settling one takes at least {LEAST_CLEAR_LEAD} votes, and so far they are "
            f"unanimous on {counted(agreement.unanimous, 'item')}"
        )
    first = (
        "No item has a truth, so the data cannot tell whether the vote is right: check about 100 "
        "items by hand, and give their truths with --truth-file"
    )
    first += "; `votecast label` gives the likeliest labels." if findings.record.voters else "."
    return f"{agreement.unsettled:,} of {items} unsettled", [first, steady, f"{settled}."]
