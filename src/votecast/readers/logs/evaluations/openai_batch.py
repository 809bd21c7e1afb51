"""Output files of OpenAI's batch API. A request is an item, each of its choices a vote."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from votecast.base.errors import VotecastError
from votecast.base.progress import progress
from votecast.base.text import counted, quoted
from votecast.readers.files.json_records import json_records
from votecast.readers.files.opening import name_of
from votecast.readers.logs.evaluations.runs import Run, Texts, Vote, gathered, refuse_scorer
from votecast.readers.logs.evaluations.samples import CUT_OFF
from votecast.readers.logs.fields import (
    identifier,
    message_text,
    optional,
    reading,
    required,
    text_of,
)
from votecast.readers.logs.shape import Logs, Options, Peek

NAME = "OpenAI batch output"
# 'q7-sample-3' and 'q7_3' number the samples of q7; 'request-3' is a request of its own.
_NUMBERED = re.compile(
    r"(.+?)[-_:#/|]+(?:sample|rep|repeat|run|seed|trial|vote|epoch|s)[-_=]?\d+|(.*\d)[-_:#/|]+\d+",
    re.IGNORECASE,
)


def recognises(peek: Peek) -> bool:
    if not {"custom_id", "response"} <= peek.record.keys():
        return False
    return peek.record["response"] is None or isinstance(peek.record["response"], dict)


def read(paths: Sequence[Path], options: Options) -> Logs:
    refuse_scorer(options, NAME)
    texts = Texts(options)
    runs: dict[tuple[str, str], Run] = {}
    seen: set[tuple[str, str]] = set()
    failed = repeated = cut_off = most_choices = 0
    for path in paths:
        name = name_of(path)
        with progress(f"Reading {name}") as advance:
            for line, record in json_records(path):
                advance(1)
                with reading(NAME, f"{name}, line {line}"):
                    item, said = identifier(record, "custom_id"), _texts(record, name)
                    request = text_of(record.get("id")) or f"{name} {line}"
                    failed += not said
                    repeated += bool(said) and (request, item) in seen
                    if not said or (request, item) in seen:
                        continue
                    seen.add((request, item))
                    cut_off += _cut_off(record["response"]["body"])
                    model = text_of(optional(record, "response.body.model", str)) or ""
                run = runs.setdefault((name, model), Run(name, model))
                run.votes += (Vote(item, texts.reduced(text), (), None, line) for text in said)
                most_choices = max(most_choices, len(said))
    notes = [f"Left out {counted(failed, 'request')} that failed."] if failed else []
    notes += [f"Left out {counted(repeated, 'line')} seen before."] if repeated else []
    if cut_off:
        notes.append(
            f"Cut off by the token limit or a filter: {counted(cut_off, 'reply', 'replies')}. "
            "Answers are taken from what there is, which may not be the result."
        )
    found = list(runs.values()) or [Run(name_of(paths[0]))]
    if most_choices == 1:
        notes += _join_numbered_requests(found)
    return gathered(NAME, found, texts, notes=notes)


def _texts(record: Any, name: str) -> list[str]:
    """The texts of a chat completion, a plain completion or a response; none if it failed."""
    body = optional(record, "response.body", dict)
    status = optional(record, "response.status_code", int)
    if record.get("error") or body is None or body.get("error") or status not in (None, 200):
        return []
    if "choices" not in body and ("data" in body or "results" in body):
        raise VotecastError(
            f"{name} holds embeddings, images or moderations, which are no votes. Read a batch of "
            "chat completions, completions or responses."
        )
    if "output" in body:
        outputs = required(body, "output", list)
        messages = [output for output in outputs if optional(output, "type", str) == "message"]
        return ["\n".join(message_text(message.get("content")) for message in messages)]
    return [
        message_text(optional(choice, "message.content", object) or choice.get("text"))
        for choice in required(body, "choices", list)
    ]


def _cut_off(body: Any) -> int:
    if "output" in body:
        return int(body.get("status") == "incomplete")
    return sum(choice.get("finish_reason") in CUT_OFF for choice in body["choices"])


def _join_numbered_requests(runs: Sequence[Run]) -> list[str]:
    """With one choice to a request, the samples of an item can only be told by their ids."""
    ids = sorted({vote.item for run in runs for vote in run.votes})
    found = [_NUMBERED.fullmatch(one) if len(one) <= 500 else None for one in ids]
    stems = {match[0]: match[1] or match[2] for match in found if match}
    if len(stems) < len(ids) or not 2 <= len(set(stems.values())) <= len(ids) / 1.5:
        return []
    for run in runs:
        run.votes = [vote._replace(item=stems[vote.item]) for vote in run.votes]
    return [f"Took ids such as {quoted(ids[0])} for numbered samples of {quoted(stems[ids[0]])}."]
