"""Voting with a live source, until a rule says stop."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.stopping.poll import Answer, Decision, Poll, Vote
from votecast.stopping.rule import Rule, check_amount

__all__ = ["Decision", "Vote", "avote", "together", "vote"]

Result = TypeVar("Result")
Samplers = Callable[[], Result] | Mapping[str, Callable[[], Result]]


def vote(
    sample: Samplers[Vote[Answer] | Answer | None],
    rule: Rule,
    *,
    key: Callable[[Answer], object] | None = None,
) -> Decision[Answer]:
    """Call `sample()` for one answer after another, until `rule` stops.

    `sample` returns an answer, None for a blank, or a `Vote` with a score and tokens. For a plan
    over several models, pass a dict with such a function for each. With `key`, the vote is on
    `key(answer)`, and the whole answer is returned.

    >>> from votecast.rules import Unbeatable
    >>> decision = vote(iter(["4", "5", "4.0", "4", "5"]).__next__, Unbeatable(5))
    >>> decision.answer, decision.size, decision.reason
    ('4', 4, 'unbeatable')
    """
    poll = Poll(rule, key)
    samplers = _by_model(sample, rule)
    while poll.reason is None:
        for model in poll.next_round():
            answer = samplers[model]()
            if not isinstance(answer, str) and inspect.isawaitable(answer):
                if inspect.iscoroutine(answer):
                    answer.close()
                raise VotecastError("sample() is asynchronous. Use: await avote(sample, rule).")
            poll.add(answer)
    return poll.decision()


async def avote(
    sample: Samplers[Awaitable[Vote[Answer] | Answer | None]],
    rule: Rule,
    *,
    key: Callable[[Answer], object] | None = None,
    deadline: float | None = None,
) -> Decision[Answer]:
    """`vote` for an asynchronous source, with the same decision from the same answers.

    A round asks at once for all the votes that must come before a stop is possible, so none is
    wasted. They count in the order requested, because quick answers differ from slow ones. On an
    error or a cancellation, the other calls are cancelled and awaited first.

    After `deadline` seconds the calls under way are cancelled, and the votes that have come
    decide. The reason is then "deadline", and the rule's promise does not hold.
    """
    poll = Poll(rule, key)
    samplers = _by_model(sample, rule)
    arrived: dict[int, tuple[Vote[Answer] | Answer | None, str | None]] = {}

    async def ask(place: int, model: str | None) -> None:
        pending = samplers[model]()
        if not inspect.isawaitable(pending):
            raise VotecastError("sample() is not asynchronous. Use: vote(sample, rule).")
        arrived[place] = await pending, model

    def count_arrived() -> None:
        for place in sorted(arrived):
            poll.add(*arrived.pop(place))

    timer = asyncio.timeout(None if deadline is None else check_amount("deadline", deadline))
    try:
        async with timer:
            while poll.reason is None:
                await together([partial(ask, *each) for each in enumerate(poll.next_round())])
                count_arrived()
    except TimeoutError:
        if not timer.expired():  # the sampler's own
            raise
        count_arrived()
        poll.reason = poll.reason or "deadline"
    return poll.decision()


async def together(calls: Sequence[Callable[[], Awaitable[Result]]]) -> list[Result]:
    """The results of concurrent calls, in order. No call outlives this, however it ends."""
    tasks = [asyncio.ensure_future(call()) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            if isinstance(task, asyncio.Task) and not task.cancelling():
                task.cancel()  # not twice, which would cut short a call's own clean-up
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


def _by_model(sample: Samplers[Result], rule: Rule) -> dict[str | None, Callable[[], Result]]:
    """A sampler for each model that the rule may ask, checked before any vote is paid for."""
    models = rule.models or (None,)
    if not isinstance(sample, Mapping):
        samplers: dict[str | None, Callable[[], Result]] = {models[0]: sample}
    elif rule.models:
        samplers = {model: sample[model] for model in rule.models if model in sample}
    elif len(sample) == 1:
        samplers = {None: next(iter(sample.values()))}
    else:
        raise VotecastError("This rule names no models. Pass one function, or make a plan().")
    if len(samplers) < len(models):
        wanted = ", ".join(f"{quoted(model)}: ask" for model in rule.models)
        raise VotecastError(f"The plan needs a function for each of its models: {{{wanted}}}.")
    for each in samplers.values():
        if not callable(each):
            raise VotecastError(
                f"sample must be a function that returns one answer, not a {type(each).__name__}. "
                "For a list of answers, pass iter(answers).__next__."
            )
    return samplers
