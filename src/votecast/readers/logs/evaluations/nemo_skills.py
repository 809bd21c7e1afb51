"""The output-rs*.jsonl files of NeMo-Skills: a file for each sample, a line for each item."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from votecast.base.errors import VotecastError
from votecast.base.progress import progress
from votecast.base.text import quoted
from votecast.readers.extract import abridged
from votecast.readers.files.json_records import json_records
from votecast.readers.files.opening import name_of
from votecast.readers.logs.evaluations.runs import Run, Texts, Vote, gathered
from votecast.readers.logs.fields import Malformed, optional, reading, text_of, truths_of
from votecast.readers.logs.shape import Logs, Options, Peek

NAME = "NeMo-Skills"
_FILE_NAME = re.compile(r"output(-rs\d+)?(?:_chunk_(\d+))?\.jsonl")
_GRADERS = ("symbolic_correct", "is_correct", "judgement")


def recognises(peek: Peek) -> bool:
    fields = peek.record.keys()
    if peek.path.name.startswith("output-rs"):
        return "predicted_answer" in fields or "generation" in fields
    return fields >= {"predicted_answer", "symbolic_correct"} or fields >= {
        "predicted_answer",
        "expected_answer",
        "generation",
    }


def read(paths: Sequence[Path], options: Options) -> Logs:
    if options.scorer not in (None, *_GRADERS):
        listed = ", ".join(_GRADERS)
        raise VotecastError(f"For {NAME}, --scorer is one of {listed}, not {options.scorer!r}.")
    texts = Texts(options)
    runs, notes = [], []
    sampled = {path.parent for path in paths if path.name.startswith("output-rs")}
    merged = {path.parent for path in paths if re.match(r"output-rs\d+\.jsonl(?!-)", path.name)}
    with progress("Reading samples", len(paths)) as advance:
        for path in paths:
            if path.name.endswith("-async"):
                notes.append(f"Left out {name_of(path)}: it is unfinished, and in no fixed order.")
            elif path.parent in sampled and re.match(r"output[._]", path.name):
                notes.append(f"Left out {name_of(path)}: it is the greedy run, and no sample.")
            elif path.parent in merged and "_chunk_" in path.name:
                notes.append(f"Left out {name_of(path)}: it is a chunk beside whole samples.")
            else:
                runs.append(_run(path, texts, options.scorer))
            advance(1)
    return gathered(NAME, runs, texts, notes=notes, source="answers from 'predicted_answer'")


def _run(path: Path, texts: Texts, grader: str | None) -> Run:
    folder = path.absolute().parent
    run = Run(name_of(path), model=name_of(folder.parent), task=folder.name)
    named = _FILE_NAME.match(path.name)
    chunk = f"{named[2]}:" if named and named[2] else ""
    questions = []
    for count, (line, record) in enumerate(json_records(path), 1):
        with reading(NAME, f"{run.name}, line {line}"):
            truths = truths_of(optional(record, "expected_answer", object))
            if count == 1:
                run.raw = texts.extractor is not None or "predicted_answer" not in record
            field = "generation" if run.raw else "predicted_answer"
            if field not in record:
                raise Malformed(f"{quoted(field)} is missing")
            text = text_of(record[field])
            answer = texts.reduced(text) if run.raw else text and abridged(text)
            run.votes.append(
                Vote(f"{chunk}{count}", answer, truths, _verdict(record, grader), line)
            )
            question = record.get("problem") or record.get("question") or record.get("id")
            questions.append(abridged(text_of(question) or ""))
    if all(questions) and len(set(questions)) <= len(questions) / 2:  # the files were joined
        joined = zip(run.votes, questions, strict=True)
        run.votes = [vote._replace(item=question) for vote, question in joined]
    else:
        run.questions = {v.item: hash(q) for v, q in zip(run.votes, questions, strict=True)}
    return run


def _verdict(record: dict[str, Any], grader: str | None) -> bool | None:
    if grader is not None and grader not in record:
        raise VotecastError(f"These {NAME} files have no {quoted(grader)}. Leave out --scorer.")
    verdict = record.get(grader or next((key for key in _GRADERS if key in record), ""))
    if isinstance(verdict, str):  # a judge's text: the tool takes its first verdict, and none as no
        said = re.search(r"judgement\*{0,2}\s{0,9}:[\s*]{0,99}(yes)?", verdict, re.IGNORECASE)
        return bool(said and said[1])
    return bool(verdict) if verdict in (0, 1) else None
