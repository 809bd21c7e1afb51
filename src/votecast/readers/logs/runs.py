"""What the logs of sampled models share: from the votes of each file to `Logs`."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact, any_of
from votecast.base.text import quoted
from votecast.readers import presets
from votecast.readers.extract import WAYS, Candidates, Extractor, choose_preset, share
from votecast.readers.logs.entry import Entry
from votecast.readers.logs.shape import Logs, Options, held_part
from votecast.readers.replies import Replies, cut_off_facts, ends_in_reasoning, excerpt
from votecast.votes.parts import ALTERNATIVE

_COLUMNS = {
    **dict.fromkeys(("item", "answer", "reply"), pl.String),
    **dict.fromkeys(("score", "tokens", "prompt_tokens"), pl.Float64),
    **{"correct": pl.Boolean, "row": pl.Int64},
}
_MANY_OBJECTS = 0.2
# Servers have many words for a reply that did not end by itself, and few for one that did.
_FINISHED = {
    *("stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "complete", "completed"),
    *("tool_calls", "tool_use", "function_call", "unknown"),
}


def is_cut_off(finish: object) -> bool:
    return bool(finish) and str(finish).strip().lower() not in _FINISHED


@dataclass(slots=True)
class Vote:
    item: str
    row: int
    truths: tuple[str, ...]
    reply: str  # an excerpt
    cut_off: bool
    broken_off: bool  # cut off before it stated a number, so that its last one is no result
    answer: str | None = None
    candidates: Candidates | None = None  # while the text awaits a preset
    correct: bool | None = None
    score: float | None = None
    tokens: float | None = None
    prompt_tokens: float | None = None


class Request(NamedTuple):
    """Servers count tokens for all the votes of a request together."""

    prompt_tokens: float | None
    tokens: float | None
    votes: list[Vote]


def share_tokens(requests: Sequence[Request]) -> list[Fact]:
    shared = False
    for prompt_tokens, tokens, votes in requests:
        for vote in votes:
            vote.prompt_tokens = vote.prompt_tokens or prompt_tokens
            if vote.tokens is None and tokens:  # 0 stands for a count that was not told
                vote.tokens, shared = tokens / len(votes), shared or len(votes) > 1
    return [Fact("shared_tokens")] * shared


@dataclass
class Run:
    """The votes of one model on one task, from one file."""

    name: str
    options: Options
    model: str = ""
    folder: str = ""  # stands for a model that the log does not name
    task: str = ""
    settings: str = ""  # runs are pooled only where these are equal
    unit: str = "line"
    raw: bool = True  # whether the answers are taken from raw text, and not from the tool
    whole_replies: bool = False  # where no preset suits, even prose is an answer as it stands
    votes: list[Vote] = field(default_factory=list)
    questions: dict[str, int] = field(default_factory=dict)  # a hash of each item's question
    solved: set[str] = field(default_factory=set)  # items on which the tool found a right vote

    def add(
        self, entry: Entry, item: str, text: str, truth: Any, finish: object = None, **known: Any
    ) -> Vote:
        """Reduces the text at once, so that memory does not grow with its length."""
        options, cut_off = self.options, is_cut_off(finish) or ends_in_reasoning(text)
        said = presets.own_reply(text) if cut_off else ""
        broken_off = presets.is_prose(said) and not presets.stated_number(said)
        vote = Vote(item, entry.row, options.truths(truth), excerpt(text), cut_off, broken_off)
        for name, value in known.items():
            setattr(vote, name, value)
        if self.raw and options.extractor is None:
            vote.candidates = Candidates.of(text, options.shortened, " ".join(vote.truths))
        elif self.raw and options.extractor is not None:
            vote.answer = options.extractor(text)
        vote.answer = vote.answer and options.shortened(vote.answer)
        self.votes.append(vote)
        return vote


def gathered(
    tool: str, runs: Sequence[Run], facts: Sequence[Fact], sources: Sequence[Fact] = ()
) -> Logs:
    """`sources` say where the answers of runs that are not raw come from."""
    if not any(run.votes for run in runs):
        name = runs[0].name if runs else "The log"
        raise VotecastError(" ".join([f"{name} holds no votes of {tool}.", *map(str, facts)]))
    group_name, groups = _grouped([run for run in runs if run.votes])
    parts, facts, ways = [], list(facts), dict[Fact, Extractor | None]()
    replies: defaultdict[str | None, Replies] = defaultdict(Replies)
    solved: defaultdict[str | None, set[str]] = defaultdict(set)
    for label, members in groups.items():
        _check_same_questions(members)
        way = _Way(members)
        for run in members:
            frame, seen = way.frame(run)
            frame = frame.with_columns(group=pl.lit(label if group_name else None, pl.String))
            parts.append(held_part(run.name, frame, run.unit))
            for key in {label or None, run.name}:
                replies[key] += seen
                solved[key] |= run.solved
        ways |= dict.fromkeys([way.source] if way.source else sources, way.extractor)
        facts += [fact.of_group(label) for fact in way.facts(replies[label or None])]
    files = len({run.name for run in runs})
    reading = Fact("logs", files=files, tool=tool, ways=tuple(ways))
    extractor = next(iter(ways.values())) if len(ways) == 1 else None
    return Logs(parts, reading, facts, False, False, group_name, extractor, replies, solved)


def _grouped(runs: Sequence[Run]) -> tuple[str | None, dict[str, list[Run]]]:
    alike: defaultdict[tuple[str, str, str], list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.name):
        alike[run.model or run.folder, run.task, run.settings].append(run)
    models, tasks = {key[0] for key in alike}, {key[1] for key in alike}
    variants = Counter(key[:2] for key in alike)
    groups = {}
    for (model, task, _), members in alike.items():
        words = [model or "unnamed"] * (len(models) > 1) + [task] * (len(tasks) > 1)
        words += [members[0].name] * (variants[model, task] > 1)
        groups[" / ".join(words)] = members
    if len(alike) == 1:
        return None, groups
    return {len(models): "model", len(tasks): "task"}.get(len(alike), "run"), groups


def _check_same_questions(runs: Sequence[Run]) -> None:
    first_seen: dict[str, tuple[int, str]] = {}
    for run in runs:
        for item, question in run.questions.items():
            known, name = first_seen.setdefault(item, (question, run.name))
            if known != question:
                raise VotecastError(
                    f"Item {quoted(item)} is a different question in {run.name} than in {name}, "
                    "so their votes cannot be pooled. Analyse the files one at a time."
                )


class _Way:
    """How the raw texts of pooled runs become answers. One preset serves them all."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._votes = [vote for run in runs for vote in run.votes]
        self._raw = [vote for run in runs if run.raw for vote in run.votes]
        self._given = self.extractor = runs[0].options.extractor
        self._whole_lists = runs[0].options.whole_lists
        self._facts: list[Fact] = []
        self._marks_only = False
        self.source: Fact | None = None
        if self._raw and self._given is None:
            self._choose(runs[0])
        if self._raw and self.extractor is not None:
            self.source = Fact("from_extraction", spec=self.extractor.spec)

    def _choose(self, run: Run) -> None:
        seen = Counter(vote.candidates for vote in self._raw if vote.candidates)
        truths = {vote.item: vote.truths for vote in self._raw}
        preset = choose_preset(seen, (truth for some in truths.values() for truth in some))
        marked = sum(vote.correct is not None for vote in self._raw)
        programs = share(seen, lambda text: text.code) > 0.5
        prose = programs or share(seen, lambda text: text.prose) > 0.5
        if preset is not None and not (preset == "stated" and marked):
            self.extractor = Extractor(preset)
        elif marked and prose:
            self._marks_only, self.source = True, Fact("from_marks")
            self._facts += [Fact("marks_of_programs" if programs else "marks_of_prose")]
            self._facts += any_of(Fact("unmarked_texts", count=len(self._raw) - marked))
        elif not prose or run.whole_replies or (self._whole_lists and not programs):
            self.source = Fact("from_whole_texts")
            self._facts += [Fact("logged_programs")] * programs
        else:
            what = "programs" if programs else "texts that no preset suits"
            example = min(text.whole for text in seen if text.prose or text.code)
            raise VotecastError(
                f"{run.name} holds {what}, such as {quoted(example)}, and no mark for each. Say "
                f"where the answer is with --extract: {WAYS}. '(?s).+' takes the whole text."
            )

    def _answer(self, vote: Vote) -> str | None:
        preset = self.extractor.spec if self.extractor else None
        if vote.broken_off and preset == "last-number":
            return None
        if vote.candidates is None:
            return vote.answer
        if preset is None and vote.correct:  # as includes() accepts 'It is Paris.'
            held = (one for one in vote.truths if _holds(vote.candidates.whole, one))
            return next(held, vote.candidates.whole)
        return vote.candidates.under(preset)

    def frame(self, run: Run) -> tuple[pl.DataFrame, Replies]:
        for vote in run.votes if run.raw else ():
            vote.answer = self._answer(vote)
        columns = {name: [getattr(vote, name) for vote in run.votes] for name in _COLUMNS}
        frame = pl.DataFrame(columns, _COLUMNS).with_columns(model=pl.lit(run.model or None))
        replies = Replies()
        if self._marks_only and run.raw:
            return frame.drop("answer", "reply").drop_nulls("correct"), replies
        if self.extractor or not run.raw:
            replies.add(frame)
        shorten = self.extractor.truth if self.extractor and run.raw else presets.short_truth
        short = {
            some: ALTERNATIVE.join(run.options.shortened(shorten(one) or one) for one in some)
            for some in {vote.truths for vote in run.votes}
        }
        truth = pl.Series([short[vote.truths] or None for vote in run.votes], dtype=pl.String)
        truth = truth if max(map(len, short)) <= 1 else truth.str.split(ALTERNATIVE)
        return frame.drop("reply").with_columns(truth=truth), replies

    def facts(self, replies: Replies) -> list[Fact]:
        facts = cut_off_facts(sum(vote.cut_off for vote in self._votes), len(self._votes))
        if self._raw and self.extractor is not None:
            facts = replies.facts(self.extractor.spec, picked=self._given is None) + facts
        objects = sum(presets.is_json(vote.answer or "") for vote in self._votes)
        if objects > _MANY_OBJECTS * len(self._votes) and not (
            self._whole_lists or self._marks_only
        ):
            facts.append(Fact("logged_objects"))
        return self._facts + facts


def _holds(text: str, words: str) -> bool:
    return bool(re.search(rf"(?i)(?<![\w.-]){re.escape(words.strip())}(?!\.?\w)", text))
