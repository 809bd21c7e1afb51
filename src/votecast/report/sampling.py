"""What a run of `votecast sample` did, as text and as JSON."""

from typing import Any

from votecast.base.text import counted, quoted
from votecast.serving.run import Outcome
from votecast.serving.settings import Settings

_FAILURES_SHOWN = 5


def summary(outcome: Outcome, budget: int) -> str:
    sizes = [decision.size for decision in outcome.decisions.values() if decision]
    settled = f"Settled {len(sizes):,} of {counted(len(outcome.decisions), 'question')}"
    if sizes:
        settled += f" with {counted(sum(sizes), 'vote')}: {sum(sizes) / len(sizes):.1f} each"
        if min(sizes) < budget:
            settled += f", of a budget of {budget:,}"
    failed = f" ({outcome.failed_requests:,} failed)" if outcome.failed_requests else ""
    return (
        f"{settled}.\nThis run bought {counted(outcome.bought, 'vote')} in "
        f"{counted(outcome.requests, 'request')}{failed}, for {outcome.prompt_tokens:,} prompt "
        f"and {outcome.completion_tokens:,} completion tokens."
    )


def notes(outcome: Outcome, settings: Settings) -> list[str]:
    found = []
    if outcome.cut_off and not settings.keep_cut_off:
        found.append(
            f"Cut off, and so blank: {counted(outcome.cut_off, 'reply', 'replies')}. "
            "See --max-tokens and --keep-cut-off."
        )
    if outcome.prose:
        found.append(
            f"Long texts stood as answers in {counted(outcome.prose, 'vote')}, and such texts "
            "seldom agree. See --extract."
        )
    if outcome.repeats >= 30 and not outcome.fresh:
        found.append(
            "Each question got the same reply every time, word for word. If the server does not "
            "sample, more votes add nothing: check --temperature, and any seed or cache."
        )
    if outcome.unmetered:
        found.append(
            f"The token totals lack {counted(outcome.unmetered, 'request')}, for which the server "
            "gave no count."
        )
    failures = list(outcome.failures.items())
    found += [f"Item {quoted(item)} failed: {why}." for item, why in failures[:_FAILURES_SHOWN]]
    if len(failures) > _FAILURES_SHOWN:
        found.append(f"So did {len(failures) - _FAILURES_SHOWN:,} more; --json lists them all.")
    if None in outcome.decisions.values():
        why = f", as {outcome.halted}" if outcome.halted else ""
        found.append(f"Unfinished{why}. Run again to resume.")
    return found


def answer_rows(outcome: Outcome) -> list[dict[str, Any]]:
    """A row for each question, in the order of the questions."""
    return [
        {
            "item": item,
            "answer": decision and decision.answer,
            "size": decision and decision.size,
            "reason": decision.reason if decision else "unfinished",
        }
        for item, decision in outcome.decisions.items()
    ]


def to_dict(outcome: Outcome, settings: Settings) -> dict[str, Any]:
    totals = ("bought", "requests", "failed_requests", "prompt_tokens", "completion_tokens")
    return {
        "schema": 1,
        "finished": None not in outcome.decisions.values(),
        **{name: getattr(outcome, name) for name in totals},
        "answers": answer_rows(outcome),
        "failures": outcome.failures,
        "notes": notes(outcome, settings),
    }
