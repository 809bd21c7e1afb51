"""Voting with a live source, until a rule says stop."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from votecast.base.errors import VotecastError
from votecast.stopping.rule import Rule
from votecast.votes.matching import as_text

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Decision(Generic[Answer]):
    """The outcome of a vote.

    `answer` is the first object that `sample()` returned for the winning answer, or None when all
    votes were blank; of tied leaders, the one seen first wins. `tally` pairs each answer with its
    count, most frequent first. `size` counts the votes used, `blanks` among them. `reason` is
    "budget", or the kind of the rule that stopped the vote, such as "beta".
    """

    answer: Answer | None
    size: int
    reason: str
    tally: tuple[tuple[Answer, int], ...]
    blanks: int


def vote(sample: Callable[[], Answer | None], rule: Rule) -> Decision[Answer]:
    """Call `sample()` for one answer after another, until `rule` stops.

    >>> from votecast.rules import Unbeatable
    >>> decision = vote(iter(["4", "5", "4.0", "4", "5"]).__next__, Unbeatable(5))
    >>> decision.answer, decision.size, decision.reason
    ('4', 4, 'unbeatable')
    """
    _check_source(sample)
    count: Count[Answer] = Count(rule)
    while count.reason is None:
        answer = sample()
        if not isinstance(answer, str) and inspect.isawaitable(answer):
            if inspect.iscoroutine(answer):
                answer.close()
            raise VotecastError("sample() is asynchronous. Use: await avote(sample, rule).")
        count.add(answer)
    return count.decision()


async def avote(sample: Callable[[], Awaitable[Answer | None]], rule: Rule) -> Decision[Answer]:
    """`vote` for an asynchronous source, with the same decision from the same answers.

    It asks at once for all the votes that must come before a stop is possible, so none is wasted.
    They count in the order requested, because quick answers differ from slow ones. On an error or
    a cancellation, the other calls are cancelled and awaited first.
    """
    _check_source(sample)
    count: Count[Answer] = Count(rule)

    async def one_answer() -> Answer | None:
        pending = sample()
        if not inspect.isawaitable(pending):
            raise VotecastError("sample() is not asynchronous. Use: vote(sample, rule).")
        return await pending

    while count.reason is None:
        for answer in await together([one_answer] * count.needed()):
            count.add(answer)
    return count.decision()


async def together(calls: list[Callable[[], Awaitable[Answer]]]) -> list[Answer]:
    """The results of concurrent calls, in order. No call outlives this, however it ends."""
    if len(calls) == 1:
        return [await calls[0]()]
    tasks = [asyncio.ensure_future(call()) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            if isinstance(task, asyncio.Task) and not task.cancelling():
                task.cancel()  # not twice, which would cut short a call's own clean-up
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


def _check_source(sample: object) -> None:
    if not callable(sample):
        raise VotecastError(
            f"sample must be a function that returns one answer, not a {type(sample).__name__}. "
            "For a list of answers, pass iter(answers).__next__."
        )


class Count(Generic[Answer]):
    """The running count of one item's votes. `reason` is None until the rule stops."""

    def __init__(self, rule: Rule) -> None:
        if not isinstance(rule, Rule):
            raise VotecastError(
                f"rule must come from calibrate() or votecast.rules, not be {rule!r:.60}. Try "
                "rules.Fixed(10), rules.Beta(40) or rules.load('rule.json')."
            )
        self.reason: str | None = None
        self.size = 0
        self._rule = rule
        self._matcher = rule._matcher()
        self._places: dict[str, int] = {}
        self._answers: list[Any] = []
        self._counts: list[int] = []
        self._top = self._second = self._streak = 0
        self._leader = self._last = -1

    def add(self, answer: Answer | None) -> None:
        self.size += 1
        key = self._matcher.key(answer)
        if key is None:
            self._streak = 0
        else:
            place = self._places.get(key)
            self._credit(self._place_of(key, answer) if place is None else place)
        if self._rule._stops(self.size, self._top, self._second, self._streak):
            self.reason = self._rule._kind
        elif self.size == self._rule.budget:
            self.reason = "budget"

    def needed(self) -> int:
        """How many more votes must come before a stop is possible."""
        left = self._rule.budget - self.size
        for more in range(1, left):
            size, top, streak = self.size + more, self._top + more, self._streak + more
            if self._rule._stops(size, top, self._second, streak):
                return more
        return left

    def decision(self) -> Decision[Answer]:
        assert self.reason is not None
        tally = sorted(zip(self._answers, self._counts, strict=True), key=lambda pair: -pair[1])
        answer = tally[0][0] if tally else None
        return Decision(answer, self.size, self.reason, tuple(tally), self.size - sum(self._counts))

    def _place_of(self, key: str, answer: Answer | None) -> int:
        """The place of a spelling that is seen for the first time."""
        place = len(self._counts)
        if self._rule.match == "math":
            text = as_text(answer) or ""
            known = (as_text(each) or "" for each in self._answers)
            place = next(
                (i for i, each in enumerate(known) if self._matcher.same(each, text)), place
            )
        if place == len(self._counts):
            self._answers.append(answer)
            self._counts.append(0)
        self._places[key] = place
        return place

    def _credit(self, place: int) -> None:
        count = self._counts[place] = self._counts[place] + 1
        if place == self._leader:
            self._top = count
        elif count > self._top:
            self._leader, self._top, self._second = place, count, self._top
        elif count > self._second:
            self._second = count
        self._streak = self._streak + 1 if place == self._last else 1
        self._last = place
