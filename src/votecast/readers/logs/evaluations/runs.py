"""What the logs of sampled models share: from the votes of each file to `Logs`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import counted, one_line, percent, quoted
from votecast.readers.extract import Candidates, Extractor, abridged, choose_preset
from votecast.readers.logs.shape import Logs, Options, held_part
from votecast.readers.presets import PRESETS, short_truth

_SCHEMA = pl.Schema(
    {
        "item": pl.String(),
        "answer": pl.String(),
        "truth": pl.List(pl.String),
        "correct": pl.Boolean(),
        "row": pl.Int64(),
    }
)


class Vote(NamedTuple):
    item: str
    answer: Candidates | str | None  # candidates while it is raw text that awaits a preset
    truths: tuple[str, ...]
    correct: bool | None
    row: int


@dataclass
class Run:
    """The votes of one model on one task, from one file."""

    name: str
    model: str = ""
    task: str = ""
    settings: str = ""  # runs are pooled only where these are equal
    unit: str = "line"
    raw: bool = True  # whether the answers were taken from raw text, and not from the tool
    whole_replies: bool = False  # where no preset suits, even prose is an answer as it stands
    votes: list[Vote] = field(default_factory=list)
    questions: dict[str, int] = field(default_factory=dict)  # a hash of each item's question


class Texts:
    """Reduces each raw text at once, so that memory does not grow with its length."""

    def __init__(self, options: Options) -> None:
        self.extractor = None if options.extract is None else Extractor(options.extract)
        self._shared: dict[Candidates, Candidates] = {}

    def reduced(self, text: str | None) -> Candidates | str | None:
        if self.extractor is not None:
            answer = self.extractor(text)
            return answer and abridged(answer)
        candidates = Candidates.of(text or "")
        return candidates if candidates.prose else self._shared.setdefault(candidates, candidates)


def refuse_scorer(options: Options, tool: str) -> None:
    if options.scorer is not None:
        raise VotecastError(
            f"--scorer does not apply to {tool}, which keeps no scorer's answer for each vote. "
            "Leave it out, and choose how answers are found with --extract."
        )


def gathered(
    tool: str, runs: Sequence[Run], texts: Texts, *, notes: Sequence[str] = (), source: str = ""
) -> Logs:
    """`source` says where the answers of runs that are not raw come from."""
    if not any(run.votes for run in runs):
        name = runs[0].name if runs else "The log"
        raise VotecastError(" ".join([f"{name} holds no votes of {tool}.", *notes]))
    group_name, groups = _grouped([run for run in runs if run.votes])
    parts, all_notes = [], list(notes)
    ways: dict[str, Extractor | None] = {}
    for label, members in groups.items():
        _check_same_questions(members)
        way = _Way(members, texts.extractor)
        for run in members:
            frame = way.frame(run)
            if group_name:
                frame = frame.with_columns(group=pl.lit(label))
            parts.append(held_part(run.name, frame, run.unit))
        ways[way.description or source] = way.extractor
        all_notes += [f"{one_line(label, 80)}: {note}" if label else note for note in way.notes()]
    files = len({run.name for run in runs})
    pooled = ", pooled" if files > 1 and not group_name else ""
    description = f"Read {counted(files, 'file')} of {tool}{pooled}, with {' or '.join(ways)}."
    extractor = next(iter(ways.values())) if len(ways) == 1 else None
    return Logs(
        parts,
        description,
        all_notes,
        named_voters=False,
        group_name=group_name,
        extractor=extractor,
    )


def _grouped(runs: Sequence[Run]) -> tuple[str | None, dict[str, list[Run]]]:
    alike: defaultdict[tuple[str, str, str], list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.name):
        alike[run.model, run.task, run.settings].append(run)
    models, tasks = {key[0] for key in alike}, {key[1] for key in alike}
    variants = Counter(key[:2] for key in alike)
    groups = {}
    for (model, task, _), members in alike.items():
        words = [model] * (len(models) > 1) + [task] * (len(tasks) > 1)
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

    def __init__(self, runs: Sequence[Run], given: Extractor | None) -> None:
        self._votes = [vote for run in runs if run.raw for vote in run.votes]
        self._given = self.extractor = given
        self._marks_only = False
        self.description = ""
        if self._votes and given is None:
            self._choose(runs[0])
        if self._votes and self.extractor is not None:
            self.description = f"answers extracted by {quoted(self.extractor.spec)}"

    def _choose(self, run: Run) -> None:
        seen = Counter(vote.answer for vote in self._votes if isinstance(vote.answer, Candidates))
        truths = {vote.item: vote.truths for vote in self._votes}
        preset = choose_preset(seen, (truth for some in truths.values() for truth in some))
        prose = sum(count for text, count in seen.items() if text.prose)
        if preset is not None:
            self.extractor = Extractor(preset)
        elif prose <= len(self._votes) / 2 or run.whole_replies:
            self.description = "each whole text as the answer"
        elif any(vote.correct is not None for vote in self._votes):
            self._marks_only = True
            self.description = "right/wrong marks in place of answers"
        else:
            example = min(text.whole for text in seen if text.prose)
            raise VotecastError(
                f"{run.name} holds raw texts, such as {quoted(example)}, and no preset suits them "
                f"and their truths. Say where the answer is with --extract: {', '.join(PRESETS)}, "
                "or a regular expression such as 'Answer: (.+)'. '(?s).+' takes the whole text."
            )

    def _answer(self, vote: Vote) -> str | None:
        if isinstance(vote.answer, Candidates):
            return vote.answer.under(self.extractor.spec if self.extractor else None)
        return vote.answer

    def frame(self, run: Run) -> pl.DataFrame:
        items, _, truths, correct, rows = zip(*run.votes, strict=True)
        shorten = self.extractor.truth if self.extractor and run.raw else short_truth
        distinct = {some: place for place, some in enumerate(dict.fromkeys(truths))}
        short = [[abridged(shorten(truth) or truth) for truth in some] or None for some in distinct]
        truth = pl.Series(short, dtype=_SCHEMA["truth"]).gather([distinct[some] for some in truths])
        columns = [items, [self._answer(vote) for vote in run.votes], truth, correct, rows]
        frame = pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), schema=_SCHEMA)
        if self._marks_only and run.raw:
            return frame.drop("answer", "truth").drop_nulls("correct")
        if max(map(len, distinct)) == 1:
            frame = frame.with_columns(pl.col("truth").list.first())
        return frame.drop(name for name in ("truth", "correct") if frame[name].is_null().all())

    def notes(self) -> Iterator[str]:
        if self._marks_only:
            unmarked = sum(vote.correct is None for vote in self._votes)
            yield "No preset suits the texts, so only marks are used. --extract can find answers."
            if unmarked:
                yield f"Left out {counted(unmarked, 'text')} without a mark."
        if self._votes and self.extractor is not None:
            failed = sum(not self._answer(vote) for vote in self._votes)
            outcome = (
                f"found no answer in {failed:,} of {counted(len(self._votes), 'text')} "
                f"({percent(failed / len(self._votes))})"
            ) + ", which count as blanks" * bool(failed)
            spec = quoted(self.extractor.spec)
            if self._given is None:
                yield f"Picked the preset {spec}; --extract chooses another. It {outcome}."
            elif failed:
                yield f"Extraction by {spec} {outcome}."
