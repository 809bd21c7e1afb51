"""The output-rs*.jsonl files of NeMo-Skills: a file for each sample, a line for each item."""

import re
from collections.abc import Sequence

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact
from votecast.base.text import quoted
from votecast.readers.extract import abridged
from votecast.readers.files.opening import name_of
from votecast.readers.logs.entry import Entry
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.runs import Run, gathered
from votecast.readers.logs.shape import Logs, Options

NAME = "NeMo-Skills"
_GRADERS = ("symbolic_correct", "is_correct", "judgement")
_NUMBERS = {
    "score": ["reward_model_score"],
    "tokens": ["num_generated_tokens"],
    "prompt_tokens": ["num_input_tokens", "input_sequence_length"],
}


def recognises(file: LogFile) -> bool:
    fields = file.first.keys()
    if file.path.name.startswith("output-rs"):
        return "predicted_answer" in fields or "generation" in fields
    graded = "symbolic_correct" in fields or fields >= {"expected_answer", "generation"}
    return graded and "predicted_answer" in fields


def read(files: Sequence[LogFile], options: Options) -> Logs:
    if options.scorer not in (None, *_GRADERS):
        listed = ", ".join(_GRADERS)
        raise VotecastError(f"For {NAME}, --scorer is one of {listed}, not {options.scorer!r}.")
    runs, facts, paths = [], [], [file.path for file in files]
    sampled = {path.parent for path in paths if path.name.startswith("output-rs")}
    merged = {path.parent for path in paths if re.match(r"output-rs\d+\.jsonl(?!-)", path.name)}
    for file, path in zip(files, paths, strict=True):
        if path.name.endswith("-async"):
            facts.append(Fact("unordered_file", file=file.name))
        elif path.parent in sampled and re.match(r"output[._]", path.name):
            facts.append(Fact("greedy_run", file=file.name))
        elif path.parent in merged and "_chunk_" in path.name:
            facts.append(Fact("chunk", file=file.name))
        else:
            runs.append(_run(file, options))
    return gathered(NAME, runs, facts, [Fact("from_field", field="predicted_answer")])


def _run(file: LogFile, options: Options) -> Run:
    folder = file.path.absolute().parent
    run = Run(file.name, options, folder=name_of(folder.parent), task=folder.name)
    run.raw = options.extractor is not None or "predicted_answer" not in file.first
    field = "generation" if run.raw else "predicted_answer"
    chunk = re.match(r"output(?:-rs\d+)?_chunk_(\d+)\.jsonl", file.path.name)
    questions = []
    for count, entry in enumerate(file.records(), 1):
        text, truth = entry.text("generation"), entry.get("expected_answer", object)
        if field not in entry.value:
            raise entry.fault(f"{quoted(field)} is missing")
        item = f"{chunk[1]}:{count}" if chunk else str(count)
        numbers = entry.numbers({**_NUMBERS, **options.fields})
        answer, finish = entry.text("predicted_answer") or None, entry.text("finish_reason")
        vote = run.add(entry, item, text, truth, finish, answer=answer, **numbers)
        vote.correct = _verdict(entry, options.scorer)
        questions.append(
            abridged(entry.text("problem") or entry.text("question") or entry.text("id"))
        )
    joined = all(questions) and len(set(questions)) <= len(questions) / 2
    for vote, question in zip(run.votes, questions, strict=True):
        vote.item = question if joined else vote.item
        run.questions[vote.item] = hash(question)
    return run


def _verdict(entry: Entry, grader: str | None) -> bool | None:
    record = entry.value
    if grader is not None and grader not in record:
        raise VotecastError(f"These {NAME} files have no {quoted(grader)}. Leave out --scorer.")
    verdict = record.get(grader or next((key for key in _GRADERS if key in record), ""))
    if isinstance(verdict, str):  # a judge's text: the tool takes its first verdict, and none as no
        said = re.search(r"judgement\*{0,2}\s{0,9}:[\s*]{0,99}(yes)?", verdict, re.IGNORECASE)
        return bool(said and said[1])
    return bool(verdict) if verdict in (0, 1) else None
