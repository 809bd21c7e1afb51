"""The samples_*.jsonl files of lm-evaluation-harness. A document is an item, each repeat a vote."""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from votecast.base.errors import VotecastError
from votecast.base.progress import progress
from votecast.readers.files.json_records import json_records
from votecast.readers.files.opening import name_of
from votecast.readers.logs.evaluations.runs import Run, Texts, Vote, gathered, refuse_scorer
from votecast.readers.logs.fields import (
    Malformed,
    identifier,
    optional,
    reading,
    required,
    text_of,
    truths_of,
)
from votecast.readers.logs.peek import peek
from votecast.readers.logs.shape import Logs, Options, Peek

NAME = "lm-evaluation-harness"
_FILE_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.-]*\d)\.jsonl")


class _NotSampled(Exception):
    """The task ranks fixed choices by their likelihood."""


def recognises(peek: Peek) -> bool:
    return "doc_id" in peek.record and "resps" in peek.record


def read(paths: Sequence[Path], options: Options) -> Logs:
    refuse_scorer(options, NAME)
    texts = Texts(options)
    runs, notes = [], []
    for path in paths:
        try:
            runs.append(_run(path, texts))
        except _NotSampled:
            notes.append(f"Left out {name_of(path)}: it holds likelihoods, and no sampled text.")
    if not runs:
        raise VotecastError(
            f"{name_of(paths[0])} holds the likelihoods of fixed choices, so there are no votes. "
            "Run a generate_until task with `repeats` above 1 and a temperature above 0."
        )
    return gathered(NAME, runs, texts, notes=notes)


def _run(path: Path, texts: Texts) -> Run:
    named = _FILE_NAME.match(path.name)
    run = Run(name_of(path), _model(path, named and named[2]), named[1] if named else path.stem)
    responses: dict[str, int] = {}
    first_item = None
    with progress(f"Reading {run.name}") as advance:
        for line, record in json_records(path):
            with reading(NAME, f"{run.name}, line {line}"):
                item, said = identifier(record, "doc_id"), _responses(record)
                if item in responses:  # once more for each filter
                    if responses[item] != hash(said):
                        raise Malformed(f"document {item} comes again with other responses")
                    continue
                responses[item] = hash(said)
                run.questions[item] = hash(text_of(record.get("doc_hash")))
                truths = _truths(record.get("target"))
                run.votes += (Vote(item, texts.reduced(text), truths, None, line) for text in said)
                if first_item is None or (len(item), item) < first_item:
                    first_item = len(item), item  # its prompt and sampling stand for the run's
                    run.settings = text_of(record.get("arguments")) or ""
            advance(1)
    return run


def _responses(record: Any) -> tuple[str | None, ...]:
    """All that the model said; `filtered_resps` holds only the winner."""
    requests = required(record, "resps", list)
    if not requests or not isinstance(requests[0], list):
        raise Malformed("'resps' is not a list of lists")
    perplexity = "word_perplexity" in record
    if perplexity or any(isinstance(response, list) for response in requests[0]):
        raise _NotSampled
    if len(requests) > 1:
        raise Malformed("'resps' holds the texts of several requests")
    return tuple(map(text_of, requests[0]))


def _truths(target: Any) -> tuple[str, ...]:
    """A list of accepted answers is logged as Python prints it."""
    if isinstance(target, str) and target.startswith(("['", '["')) and len(target) < 100_000:
        faults = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
        with suppress(*faults), warnings.catch_warnings(action="ignore"):
            return truths_of(ast.literal_eval(target))
    return truths_of(target)


def _model(path: Path, date: str | None) -> str:
    """The model is named only in the results file of the same date, and by the folder."""
    for results in sorted(path.parent.glob(f"*_{date}.json")) if date else ():
        with suppress(VotecastError, Malformed):
            if name := optional(dict(peek(results).record), "model_name", str):
                return text_of(name) or ""
    return path.absolute().parent.name
