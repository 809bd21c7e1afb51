"""One run of `votecast sample`: buy the votes that the rule wants and the file lacks."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from votecast.base.errors import VotecastError
from votecast.base.progress import announce, progress
from votecast.base.text import counted
from votecast.readers.extract import Extractor
from votecast.readers.logs.evaluations.samples import CUT_OFF
from votecast.serving.journal import Journal, open_journal
from votecast.serving.questions import Question
from votecast.serving.server import Connection, Failure, Reply, Server
from votecast.serving.settings import Settings
from votecast.stopping.classic import Fixed
from votecast.stopping.live import Count, Decision, together
from votecast.stopping.rule import Rule

_HOPELESS = 10  # questions that fail with no vote in between
_EARLY_WARNING = 100  # repeated replies; said at once, while there is money to save
_LONGEST_ANSWER = 80  # characters; a longer one is prose


@dataclass
class Outcome:
    """`decisions` covers the whole file; the counts cover this run."""

    decisions: dict[str, Decision[str] | None]  # None for a question that is not settled
    failures: dict[str, str] = field(default_factory=dict)
    halted: str | None = None
    bought: int = 0
    requests: int = 0
    failed_requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    unmetered: int = 0  # replies that came without token counts
    cut_off: int = 0
    prose: int = 0  # whole replies that stood as answers
    repeats: int = 0  # replies equal to the one before, for the same question
    fresh: int = 0  # replies that differed from it


def run_sampling(
    questions: Sequence[Question], rule: Rule, settings: Settings, link: Connection, output: Path
) -> Outcome:
    extractor = None if settings.extract is None else Extractor(settings.extract)
    if extractor:
        settings = replace(settings, extract=extractor.spec)
        questions = [_with_short_truth(question, extractor) for question in questions]
    # A fixed size is not stored, so that a later run can raise it.
    stored = {**asdict(settings), "rule": None if isinstance(rule, Fixed) else rule._settings()}
    server = Server(link)
    with open_journal(output, stored, questions) as journal:
        if recorded := sum(map(len, journal.answers.values())):
            announce(f"Resuming: {output} holds {counted(recorded, 'vote')}.")
        outcome = Outcome({question.item: None for question in questions})
        run = _Run(rule, settings, link, extractor, server, journal, outcome)
        with progress("Sampling", len(questions) * rule.budget) as advance:
            asyncio.run(run.settle_all(questions, advance))
    if server.refused:
        kept = f" The votes so far are in {output}." if any(journal.answers.values()) else ""
        raise VotecastError(f"The server refused: {server.halted}{kept}")
    outcome.requests, outcome.failed_requests = server.requests, server.failed_requests
    outcome.halted = server.halted
    return outcome


def _with_short_truth(question: Question, extractor: Extractor) -> Question:
    if isinstance(question.truth, list):
        return replace(question, truth=[extractor.truth(each) or each for each in question.truth])
    return replace(question, truth=extractor.truth(question.truth))


@dataclass
class _Run:
    rule: Rule
    settings: Settings
    link: Connection
    extractor: Extractor | None
    server: Server
    journal: Journal
    outcome: Outcome
    _failed_in_a_row: int = 0
    _last_texts: dict[str, int] = field(default_factory=dict)

    async def settle_all(
        self, questions: Sequence[Question], advance: Callable[[float], None]
    ) -> None:
        async def work(waiting: Iterator[Question]) -> None:
            for question in waiting:
                self.outcome.decisions[question.item] = await self._settle(question, advance)

        try:
            await together([partial(work, iter(questions))] * self.link.concurrency)
        finally:
            await self.server.close()

    async def _settle(
        self, question: Question, advance: Callable[[float], None]
    ) -> Decision[str] | None:
        """Votes are numbered when requested and counted in that order, whenever they arrive."""
        count: Count[str] = Count(self.rule)
        answers = self.journal.answers.setdefault(question.item, {})
        while count.reason is None:
            voters = range(count.size, count.size + count.needed())
            missing = [voter for voter in voters if voter not in answers]
            advance(len(voters) - len(missing))
            step = self.link.per_request
            shares = iter([missing[at : at + step] for at in range(0, len(missing), step)])
            buyers = min(len(missing), self.link.concurrency)
            await together([partial(self._buy, question, shares, advance)] * buyers)
            if any(voter not in answers for voter in missing):
                return None
            for voter in voters:
                count.add(answers[voter])
        advance(self.rule.budget - count.size)
        return count.decision()

    async def _buy(
        self, question: Question, shares: Iterator[list[int]], advance: Callable[[float], None]
    ) -> None:
        request = self.settings.request(question)
        for voters in shares:
            # A server that ignores `n` sends one choice, and is asked again for the rest.
            while voters and question.item not in self.outcome.failures:
                try:
                    reply = await self.server.ask(request, len(voters))
                except Failure as failure:
                    self._note_failure(question, failure)
                    return
                if reply is None:
                    return
                self._record(question, voters, reply)
                advance(len(reply.choices))
                voters = voters[len(reply.choices) :]

    def _note_failure(self, question: Question, failure: Failure) -> None:
        self._failed_in_a_row += question.item not in self.outcome.failures
        self.outcome.failures[question.item] = str(failure)
        if failure.retry and not any(self.journal.answers.values()):
            self.server.halt("no request has succeeded")
        elif self._failed_in_a_row >= _HOPELESS:
            self.server.halt(f"{_HOPELESS} questions failed in a row")

    def _record(self, question: Question, voters: list[int], reply: Reply) -> None:
        votes: list[dict[str, Any]] = [
            {
                "item": question.item,
                "voter": voter,
                "answer": self._answer(text, finish),
                "truth": question.truth,
                "text": text,
                "finish": finish,
                "question": question.digest,
            }
            for voter, (text, finish) in zip(voters, reply.choices, strict=False)
        ]
        votes[0]["tokens"] = [reply.prompt_tokens, reply.completion_tokens]  # of the whole request
        self.journal.add(votes)
        self._failed_in_a_row = 0
        self._add_to_totals(votes, reply)

    def _answer(self, text: str | None, finish: str | None) -> str | None:
        """A reply that was cut off has none: its last number is not a result."""
        if text is None or (finish in CUT_OFF and not self.settings.keep_cut_off):
            return None
        return self.extractor(text) if self.extractor else text.strip() or None

    def _add_to_totals(self, votes: list[dict[str, Any]], reply: Reply) -> None:
        outcome = self.outcome
        outcome.bought += len(votes)
        outcome.prompt_tokens += reply.prompt_tokens or 0
        outcome.completion_tokens += reply.completion_tokens or 0
        outcome.unmetered += reply.completion_tokens is None
        for vote in votes:
            outcome.cut_off += vote["finish"] in CUT_OFF
            outcome.prose += not self.extractor and len(vote["answer"] or "") > _LONGEST_ANSWER
            before, now = self._last_texts.get(vote["item"]), hash(vote["text"])
            self._last_texts[vote["item"]] = now
            outcome.repeats += before == now
            outcome.fresh += before not in (None, now)
            if before == now and outcome.repeats == _EARLY_WARNING and not outcome.fresh:
                announce("So far, no question's replies differ. Is the server sampling?")
