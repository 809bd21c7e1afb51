"""Logs of Inspect. A sample is an item, and each epoch a vote."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact, any_of
from votecast.base.text import quoted
from votecast.readers.extract import PATTERN_SECONDS, abridged
from votecast.readers.logs import inspect_files
from votecast.readers.logs.entry import Entry, text_of
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.runs import Run, Vote, gathered
from votecast.readers.logs.shape import Logs, Options
from votecast.readers.presets import is_prose, numbers, tidy, without_reasoning

NAME = "Inspect"
_MARKS = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
# Settings that change what the model answers. Logs that differ in one are not pooled.
_SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "reasoning_effort", "reasoning_tokens")
_PROMPT_TOKENS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")


class _Score(NamedTuple):
    answer: str | None
    is_copy: bool  # several scorers give the whole response as its answer
    value: float | None
    is_mark: bool  # right, wrong or partly right, and no number on a scale


class _Log(NamedTuple):
    run: Run
    scores: list[dict[str, _Score] | None]  # for each vote, by scorer; None if the sample failed
    header: Entry
    status: str


def recognises(file: LogFile) -> bool:
    if file.is_zip:
        return inspect_files.is_eval_zip(file)
    spec, samples = file.first.get("eval"), file.first.get("samples")
    if isinstance(spec, dict) and "task" in spec and "model" in spec:
        return True
    return isinstance(samples, list) and any(map(_is_scored_sample, samples))  # without a header


def _is_scored_sample(record: Any) -> bool:
    if not (isinstance(record, dict) and record.keys() >= {"id", "epoch", "target", "scores"}):
        return False
    scores = record["scores"].values() if isinstance(record["scores"], dict) else ()
    return any(isinstance(score, dict) and "value" in score for score in scores)


def read(files: Sequence[LogFile], options: Options) -> Logs:
    facts: list[Fact] = []
    logs = _without_retried([_log(file, options) for file in files], facts)
    used = filter(None, [_settle(log, facts) for log in logs])
    sources = [Fact("from_scorer", scorer=scorer) for scorer in used]
    return gathered(NAME, [log.run for log in logs], facts, sources)


def _log(file: LogFile, options: Options) -> _Log:
    run, header = Run(file.name, options, unit="sample"), Entry({}, f"{file.name}, header", 0)
    file.unit = run.unit
    samples = inspect_files.zipped_samples if file.is_zip else inspect_files.listed_samples
    entries = file.entries(enumerate(samples(file, header.value), 1))
    scores = [_add(run, sample, header) for sample in entries]
    run.model, run.task = header.text("eval.model"), header.text("eval.task")
    config = header.get("eval.model_generate_config", dict) or {}
    config |= header.get("plan.config", dict) or {}
    arguments = [header.get(f"eval.{key}", object) for key in ("task_args", "solver")]
    run.settings = text_of([arguments, [config.get(key) for key in _SAMPLING]]) or ""
    return _Log(
        run, scores, header, header.text("status") or ("started" if run.model else "success")
    )


def _add(run: Run, sample: Entry, header: Entry) -> dict[str, _Score] | None:
    choice = next(iter(sample.each("output.choices")), sample.within({}))
    text = sample.text("output.completion") or choice.message("message.content")
    prompt = [sample.number(f"output.usage.{name}") for name in _PROMPT_TOKENS]
    known = {
        "tokens": sample.number("output.usage.output_tokens"),
        "prompt_tokens": prompt[0] if prompt[0] is None else sum(filter(None, prompt)),
        "score": choice.mean_log_probability(),
    }
    known |= sample.numbers(run.options.fields)
    truth, finish = sample.get("target", object), choice.text("stop_reason")
    vote = run.add(sample, sample.id("id"), text, truth, finish, **known)
    if isinstance(question := sample.get("input", object), str):
        run.questions[vote.item] = hash(question)
    scores = {
        text_of(name) or "": _score(name, sample.within(score), text, vote, header)
        for name, score in (sample.get("scores", dict) or {}).items()
    }
    return None if sample.get("error", object) and not scores else scores


def _score(name: str, score: Entry, text: str, vote: Vote, header: Entry) -> _Score:
    answer, given = score.text("answer").strip(), score.get("value", object)
    value = _value(given)
    is_mark = value in (None, 0, 1) or str(given).lower() in _MARKS
    if not answer and re.fullmatch(r"pattern\d*", name) and score.text("explanation") == text:
        answer = _groups(name, text, header)
    elif answer and answer.casefold() == text.strip().casefold():
        is_truth = tidy(answer).casefold() in (tidy(truth).casefold() for truth in vote.truths)
        if is_prose(answer) or "</think>" in answer or (value == 1 and not is_truth):
            unparsed = score.text("reason") == "invalid_response_format"
            return _Score(None if unparsed else abridged(answer), True, value, is_mark)
    if re.fullmatch(r"match\d*", name) and vote.cut_off:  # it takes the last number, wherever
        answer = "" if vote.broken_off or not without_reasoning(text) else answer
    return _Score(tidy(_unrounded(answer, text)) or None, False, value, is_mark)


def _groups(scorer: str, text: str, header: Entry) -> str:
    """pattern() with several groups logs no answer for a wrong reply, so it is applied again."""
    import regex

    for spec in header.each("eval.scorers"):
        if spec.text("name") == scorer.rstrip("0123456789"):
            flags = regex.IGNORECASE * (spec.get("options.ignore_case", object) is not False)
            with suppress(regex.error, TimeoutError, RecursionError):
                pattern = spec.text("options.pattern")
                if found := regex.search(pattern, text, flags, timeout=PATTERN_SECONDS):
                    return " ".join(filter(None, found.groups()))
    return text.strip()


def _unrounded(answer: str, text: str) -> str:
    """match(numeric=True) logs five digits, so that 123456 and 123457 are both '1.2346e+05'."""
    if not re.fullmatch(r"-?\d+(\.\d+)?e[-+]\d\d|-?\d+\.\d+|-?\d{1,5}", answer):
        return answer
    for number in reversed(numbers(text[-2000:])):
        if (value := _value(number)) is not None and format(value, ".5g") == answer:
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


def _without_retried(logs: list[_Log], facts: list[Fact]) -> list[_Log]:
    """A retry repeats the finished samples of the log before it, under the same task id."""
    latest: dict[str, _Log] = {}
    ranks = [
        (log.status == "success", log.header.text("eval.created"), log.run.name) for log in logs
    ]
    for _, log in sorted(zip(ranks, logs, strict=True), key=lambda pair: pair[0], reverse=True):
        kept = latest.setdefault(log.header.text("eval.task_id") or log.run.name, log)
        if kept is not log:
            facts.append(Fact("retried", file=log.run.name, kept=kept.run.name))
    return list(latest.values())[::-1]


def _settle(log: _Log, facts: list[Fact]) -> str | None:
    """Give the votes their scorer's answers and marks, and another's numbers as their scores."""
    run, options = log.run, log.run.options
    given: dict[str, list[_Score]] = {}
    for scores in filter(None, log.scores):
        for name, score in scores.items():
            given.setdefault(name, []).append(score)
    scales = [name for name in given if not all(score.is_mark for score in given[name])]
    ranked = sorted(given, key=lambda name: (not _carries_answers(given[name]), name in scales))
    scorer = options.scorer or next(iter(ranked), "")
    if options.scorer and run.votes and scorer not in given:
        has = f"Choose from {', '.join(map(quoted, given))}" if given else "It was not scored"
        raise VotecastError(f"{run.name} has no scorer {quoted(scorer)}. {has}.")
    if options.scorer is None and len(ranked) > 1:
        facts.append(Fact("scorer", used=scorer, others=tuple(ranked[1:])))
    scale = next(iter(options.fields.get("score", scales)), "")
    if scale in scales and "score" not in options.fields:
        facts.append(Fact("scores", scorer=scale))

    run.raw = options.extractor is not None or not _carries_answers(given.get(scorer, []))
    values = {score.value for score in given.get(scorer, []) if score.value is not None}
    are_marks = scorer not in scales or (min(values) >= 0 and max(values) == 1)
    votes, run.votes, partly = run.votes, [], 0
    for vote, found in zip(votes, log.scores, strict=True):
        if found is None or not (run.raw or scorer in found):
            continue
        run.votes.append(vote)
        if scale in given:
            vote.score = found[scale].value if scale in found else None
        if are_marks and scorer in found and (value := found[scorer].value) is not None:
            vote.correct, partly = value == 1, partly + (value not in (0, 1))
        if not run.raw:
            answer, vote.truths = found[scorer].answer, tuple(map(tidy, vote.truths))
            vote.answer = answer and options.shortened(answer)
            if re.fullmatch(r"choice\d*", scorer) and vote.truths:  # it wants all, as 'A, C'
                letters = re.findall(r"\d+|[A-Z]", "".join(vote.truths).upper())
                vote.truths = (", ".join(sorted(set(letters))),)
    if log.status != "success":
        facts.append(Fact("unfinished_log", file=run.name, status=log.status))
    facts += any_of(
        Fact("failed_samples", count=len(votes) - len(run.votes), file=run.name),
        Fact("partial_marks", count=partly, file=run.name),
    )
    return None if run.raw else scorer


def _carries_answers(scores: Sequence[_Score]) -> bool:
    """Where a whole response is marked right, the scorer did not extract the answer."""
    given = sum(score.answer is not None and not score.is_copy for score in scores)
    copies = [score for score in scores if score.is_copy]
    return given > len(copies) and not any(score.value == 1 for score in copies)
