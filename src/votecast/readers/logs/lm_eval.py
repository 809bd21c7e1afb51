"""The samples_*.jsonl files of lm-evaluation-harness. A document is an item, each repeat a vote."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact
from votecast.readers.logs.entry import Entry, text_of
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.runs import Run, gathered
from votecast.readers.logs.shape import Logs, Options
from votecast.readers.presets import own_reply, stated_choice
from votecast.votes.structured import parsed

NAME = "lm-evaluation-harness"
_FILE_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.-]*\d)\.jsonl")
_VERDICTS = ("exact_match", "math_verify", "acc")  # of a filter's winner, and not of each vote
_LETTERS = "ABCDEFGHIJ"


def recognises(file: LogFile) -> bool:
    return "doc_id" in file.first and "resps" in file.first


def read(files: Sequence[LogFile], options: Options) -> Logs:
    facts: list[Fact] = []
    runs = [run for file in files if (run := _run(file, options, facts))]
    if not runs:
        raise VotecastError(
            f"{files[0].name} holds the likelihoods of fixed choices, so there are no votes. "
            "Run a generate_until task with `repeats` above 1 and a temperature above 0."
        )
    return gathered(NAME, runs, facts)


def _run(file: LogFile, options: Options, facts: list[Fact]) -> Run | None:
    named = _FILE_NAME.match(file.path.name)
    task, folder = named[1] if named else file.path.stem, file.path.absolute().parent
    # The model and the task's settings are only in the results file of the same date.
    beside = sorted(folder.glob(f"*_{named[2]}.json")) if named else []
    results = Entry({k: v for one in beside for k, v in LogFile(one).first.items()}, str(folder), 0)
    config = results.within((results.get("configs", dict) or {}).get(task) or {})
    run = Run(file.name, options, results.text("model_name"), folder.name, task)
    responses: dict[str, int] = {}
    guesses: dict[str, str | None] = {}
    choices, first_item = config.get("doc_to_choice", object), None
    for entry in file.records():
        item, said = entry.id("doc_id"), _responses(entry)
        if said is None:
            facts.append(Fact("likelihoods", file=file.name))
            return None
        run.solved |= {item for metric in _VERDICTS if entry.value.get(metric) == 1}
        if item in responses:  # once more for each filter
            if responses[item] != hash(said):
                raise entry.fault(f"document {item} comes again with other responses")
            continue
        responses[item], run.questions[item] = hash(said), hash(entry.text("doc_hash"))
        target = entry.get("target", object)
        if isinstance(target, str) and target.startswith(("['", '["')):  # as Python prints a list
            target = parsed(target)
        elif chosen := _chosen(entry, choices):
            target = chosen
        elif not config.value or choices is not None:
            guesses[item] = _guessed_choice(entry, said)
        for text in said:
            run.add(entry, item, text, target)
        if first_item is None or (len(item), item) < first_item:
            first_item = len(item), item  # its prompt and sampling stand for the run's
            run.settings = entry.text("arguments")
    if sum(map(bool, guesses.values())) > len(responses) / 2:
        for vote in run.votes:
            index = vote.truths[0] if vote.truths else ""
            letter = _LETTERS[int(index)] if re.fullmatch("[0-9]", index) else index
            vote.truths = options.truths(guesses.get(vote.item) or letter)
        facts.append(Fact("numbered_choices", file=file.name))
    return run


def _responses(entry: Entry) -> tuple[str, ...] | None:
    """All that the model said; `filtered_resps` holds only the winner."""
    requests = entry.required("resps", list)
    if not requests or not isinstance(requests[0], list):
        raise entry.fault("'resps' is not a list of lists")
    if "word_perplexity" in entry.value or any(isinstance(one, list) for one in requests[0]):
        return None
    if len(requests) > 1:
        raise entry.fault("'resps' holds the texts of several requests")
    return tuple(text_of(one) or "" for one in requests[0])


def _chosen(entry: Entry, choices: Any) -> str | None:
    """Under `doc_to_choice` the target is an index: into a list, or one that the document has."""
    with suppress(VotecastError, LookupError, TypeError, ValueError):
        if isinstance(choices, str):
            field = choices.strip("{} ")
            choices = parsed(field) if field.startswith("[") else entry.get(f"doc.{field}", list)
        listed = list(choices.values()) if isinstance(choices, dict) else choices
        return text_of(listed[int(entry.text("target"))]) if isinstance(listed, list) else None
    return None


def _guessed_choice(entry: Entry, said: Sequence[str]) -> str | None:
    """The choice that the target would number, in the form in which the replies give theirs."""
    if not re.fullmatch("[0-9]", entry.text("target")):
        return None
    replies = [own_reply(text).strip() for text in said]
    if any(map(stated_choice, replies)):
        return _chosen(entry, list(_LETTERS))
    doc = entry.get("doc", object)
    choices = doc.get("choices") if isinstance(doc, dict) else None
    named = isinstance(choices, list) and any(r in choices and not r.isdigit() for r in replies)
    return _chosen(entry, choices) if named else None
