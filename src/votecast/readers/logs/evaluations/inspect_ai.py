"""Logs of Inspect. A sample is an item, and each epoch a vote."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from votecast.base.errors import VotecastError
from votecast.base.progress import progress
from votecast.base.text import counted, quoted
from votecast.readers.extract import abridged
from votecast.readers.files.opening import name_of
from votecast.readers.logs.evaluations import inspect_files
from votecast.readers.logs.evaluations.runs import Run, Texts, Vote, gathered
from votecast.readers.logs.fields import (
    identifier,
    message_text,
    optional,
    reading,
    text_of,
    truths_of,
)
from votecast.readers.logs.shape import Logs, Options, Peek
from votecast.readers.presets import is_prose, numbers, tidy

NAME = "Inspect"
_MARKS = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
# Settings that change what the model answers. Logs that differ in one are not pooled.
_SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "reasoning_effort", "reasoning_tokens")


class _Score(NamedTuple):
    answer: str | None
    is_copy: bool  # several scorers give the whole response as its answer
    value: float | None


class _Sample(NamedTuple):
    vote: Vote  # with the raw text
    scores: dict[str, _Score]
    failed: bool


@dataclass
class _Log:
    run: Run
    samples: list[_Sample]
    task_id: str
    created: str
    status: str


def recognises(peek: Peek) -> bool:
    if peek.is_zip:
        return inspect_files.is_eval_zip(peek.path)
    spec = peek.record.get("eval")
    if isinstance(spec, dict) and "task" in spec and "model" in spec:
        return True
    samples = peek.record.get("samples")  # a log may have been stripped of its header
    return isinstance(samples, list) and any(map(_is_scored_sample, samples))


def _is_scored_sample(record: Any) -> bool:
    if not (isinstance(record, dict) and record.keys() >= {"id", "epoch", "target", "scores"}):
        return False
    scores = record["scores"].values() if isinstance(record["scores"], dict) else ()
    return any(isinstance(score, dict) and "value" in score for score in scores)


def read(paths: Sequence[Path], options: Options) -> Logs:
    texts = Texts(options)
    notes: list[str] = []
    logs = _without_retried([_log(path, texts) for path in paths], notes)
    used: dict[str, None] = {}
    for log in logs:
        scorer = _scorer(log, options, notes)
        _fill(log, scorer, options, notes)
        if not log.run.raw:
            used[quoted(str(scorer))] = None
    source = f"the answers of the scorer {' or '.join(used)}"
    runs = [log.run for log in logs]
    return gathered(NAME, runs, texts, notes=list(dict.fromkeys(notes)), source=source)


def _log(path: Path, texts: Texts) -> _Log:
    run = Run(name_of(path), unit="sample")
    header: dict[str, Any] = {}
    samples = []
    with progress(f"Reading {run.name}") as advance:
        for row, (place, record) in enumerate(inspect_files.samples(path, header), 1):
            with reading(NAME, f"{run.name}, {place}"):
                samples.append(_sample(record, row, texts))
                if isinstance(question := record.get("input"), str):
                    run.questions[samples[-1].vote.item] = hash(question)
            advance(1)
    with reading(NAME, f"{run.name}, header"):
        run.model = text_of(optional(header, "eval.model", object)) or run.model
        run.task = text_of(optional(header, "eval.task", object)) or run.task
        config = optional(header, "eval.model_generate_config", dict) or {}
        config |= optional(header, "plan.config", dict) or {}
        arguments = [optional(header, f"eval.{key}", object) for key in ("task_args", "solver")]
        run.settings = text_of([arguments, [config.get(key) for key in _SAMPLING]]) or ""
        task_id = optional(header, "eval.task_id", str) or run.name
        created = optional(header, "eval.created", str) or ""
        status = optional(header, "status", str) or ("started" if run.model else "success")
        return _Log(run, samples, task_id, created, status)


def _sample(record: Any, row: int, texts: Texts) -> _Sample:
    item = identifier(record, "id")
    text = text_of(optional(record, "output.completion", str))
    if text is None:  # as in older logs
        choices = optional(record, "output.choices", list)
        text = message_text(optional(choices[0], "message.content", object)) if choices else ""
    scores = {
        text_of(name) or "": _score(score, text)
        for name, score in (optional(record, "scores", dict) or {}).items()
    }
    vote = Vote(item, texts.reduced(text), truths_of(record.get("target")), None, row)
    return _Sample(vote, scores, failed=bool(record.get("error")) and not scores)


def _score(score: Any, text: str) -> _Score:
    answer = (text_of(optional(score, "answer", object)) or "").strip()
    value = _value(optional(score, "value", object))
    if is_prose(answer) and answer.casefold() == text.strip().casefold():
        unparsed = score.get("reason") == "invalid_response_format"
        return _Score(None if unparsed else abridged(answer), True, value)
    return _Score(abridged(tidy(_unrounded(answer, text))) or None, False, value)


def _unrounded(answer: str, text: str) -> str:
    """match(numeric=True) logs five digits, so that 123456 and 123457 are both '1.2346e+05'."""
    if not re.fullmatch(r"-?\d+(\.\d+)?e[-+]\d\d|-?\d+\.\d+|-?\d{1,5}", answer):
        return answer
    for number in reversed(numbers(text[-2000:])):
        if "/" not in number and format(float(number), ".5g") == answer:
            # A shorter answer may be another scorer's own, and is left as it is.
            return number if "e" in answer or len(re.sub(r"\D", "", answer)) >= 5 else answer
    return answer


def _value(value: Any) -> float | None:
    """A score as a number, as Inspect's own metrics take it; None if it is no single number."""
    if isinstance(value, str) and value.lower() in _MARKS:
        return _MARKS[value.lower()]
    with suppress(TypeError, ValueError, OverflowError):
        return float(value) if math.isfinite(float(value)) else None
    return None


def _without_retried(logs: list[_Log], notes: list[str]) -> list[_Log]:
    """A retry repeats the finished samples of the log before it, under the same task id."""
    latest = {}
    for log in sorted(logs, key=lambda log: (log.status == "success", log.created, log.run.name)):
        latest[log.task_id] = log
    for log in logs:
        if (kept := latest[log.task_id]) is not log:
            notes.append(f"Left out {log.run.name}: {kept.run.name} is a retry or a copy of it.")
    return list(latest.values())


def _scorer(log: _Log, options: Options, notes: list[str]) -> str | None:
    names = list(dict.fromkeys(name for sample in log.samples for name in sample.scores))
    if options.scorer is not None:
        if log.samples and options.scorer not in names:
            has = f"Choose from {', '.join(map(quoted, names))}" if names else "It was not scored"
            raise VotecastError(f"{log.run.name} has no scorer {quoted(options.scorer)}. {has}.")
        return options.scorer
    chosen = next((name for name in names if _carries_answers(log, name)), next(iter(names), None))
    if chosen is not None and len(names) > 1:
        others = ", ".join(quoted(name) for name in names if name != chosen)
        notes.append(f"Used the scorer {quoted(chosen)}; --scorer chooses another: {others}.")
    return chosen


def _carries_answers(log: _Log, scorer: str) -> bool:
    """Where a right answer is only ever the whole response, the scorer did not extract it."""
    scores = [sample.scores[scorer] for sample in log.samples if scorer in sample.scores]
    given = sum(score.answer is not None and not score.is_copy for score in scores)
    right_copies = any(score.is_copy and score.value == 1 for score in scores)
    return given > sum(score.is_copy for score in scores) and not right_copies


def _fill(log: _Log, scorer: str | None, options: Options, notes: list[str]) -> None:
    run, name = log.run, scorer or ""
    run.raw = options.extract is not None or not _carries_answers(log, name)
    left_out = partly = 0
    for vote, scores, failed in log.samples:
        score = scores.get(name)
        if failed or (score is None and not run.raw):
            left_out += 1
            continue
        if score is not None:
            partly += score.value not in (None, 0, 1)
            vote = vote._replace(correct=None if score.value is None else score.value == 1)
            if not run.raw:
                vote = _with_scorers_answer(vote, score, name)
        run.votes.append(vote)
    if log.status != "success":
        notes.append(f"{run.name} did not finish: its status is {quoted(log.status)}.")
    if left_out:
        notes.append(
            f"{run.name}: left out {counted(left_out, 'sample')} that failed or has no score."
        )
    if partly:
        notes.append(f"{run.name}: {counted(partly, 'score')} other than 0 or 1 taken as wrong.")


def _with_scorers_answer(vote: Vote, score: _Score, scorer: str) -> Vote:
    truths = tuple(map(tidy, vote.truths))
    if re.fullmatch(r"choice\d*", scorer) and truths:  # it wants all of its targets, as 'A, C'
        truths = (", ".join(sorted(set(re.findall(r"\d+|[A-Z]", "".join(truths).upper())))),)
    return vote._replace(answer=score.answer, truths=truths)
