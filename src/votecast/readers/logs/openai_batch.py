"""Output files of OpenAI's batch API. A request is an item, each of its choices a vote."""

import re
from collections.abc import Sequence

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact, any_of
from votecast.readers.logs.entry import Entry
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.runs import Request, Run, gathered, share_tokens
from votecast.readers.logs.shape import Logs, Options

NAME = "OpenAI batch output"
_NUMBERS = {
    "tokens": ["usage.completion_tokens", "usage.output_tokens"],
    "prompt_tokens": ["usage.prompt_tokens", "usage.input_tokens"],
}
# 'q7-sample-3' and 'q7_3' number the samples of q7; 'request-3' is a request of its own.
_NUMBERED = re.compile(
    r"(.+?)[-_:#/|]+(?:sample|rep|repeat|run|seed|trial|vote|epoch|s)[-_=]?\d+|(.*\d)[-_:#/|]+\d+",
    re.IGNORECASE,
)


def recognises(file: LogFile) -> bool:
    return "custom_id" in file.first and isinstance(file.first.get("response", 0), dict | None)


def read(files: Sequence[LogFile], options: Options) -> Logs:
    runs: dict[tuple[str, str], Run] = {}
    seen: set[tuple[str, str]] = set()
    requests: list[Request] = []
    failed = repeated = 0
    for file in files:
        for entry in file.records():
            item, body = entry.id("custom_id"), entry.within(entry.get("response.body", dict) or {})
            said, request = _replies(entry, body), (entry.text("id") or entry.place, item)
            failed += not said
            repeated += bool(said) and request in seen
            if not said or request in seen:
                continue
            seen.add(request)
            model, numbers = body.text("model"), body.numbers(_NUMBERS)
            run = runs.setdefault((file.name, model), Run(file.name, options, model))
            votes = [
                run.add(entry, item, text, None, finish, score=choice.mean_log_probability())
                for text, finish, choice in said
            ]
            requests.append(Request(numbers["prompt_tokens"], numbers["tokens"], votes))
    facts = any_of(Fact("failed_requests", count=failed), Fact("repeated_lines", count=repeated))
    found = list(runs.values()) or [Run(files[0].name, options)]
    if all(len(request.votes) == 1 for request in requests):
        facts += _join_numbered(found)
    return gathered(NAME, found, facts + share_tokens(requests))


def _replies(entry: Entry, body: Entry) -> list[tuple[str, str, Entry]]:
    """The text, the finish and the rest of each choice of a request; none if it failed."""
    status = entry.get("response.status_code", int)
    if entry.value.get("error") or body.value.get("error") or status not in (None, 200):
        return []
    if "choices" not in body.value and ("data" in body.value or "results" in body.value):
        raise VotecastError(
            f"{entry.place} holds embeddings, images or moderations, which are no votes. Read a "
            "batch of chat completions, completions or responses."
        )
    if "output" in body.value:
        messages = (output for output in body.each("output") if output.text("type") == "message")
        return [("\n".join(one.message("content") for one in messages), body.text("status"), body)]
    if body.value:
        body.required("choices", list)
    return [
        (one.message("message.content") or one.text("text"), one.text("finish_reason"), one)
        for one in body.each("choices")
    ]


def _join_numbered(runs: Sequence[Run]) -> list[Fact]:
    """With one choice to a request, the samples of an item can only be told by their ids."""
    ids = sorted({vote.item for run in runs for vote in run.votes})
    found = [_NUMBERED.fullmatch(one) if len(one) <= 500 else None for one in ids]
    stems = {match[0]: match[1] or match[2] for match in found if match}
    if len(stems) < len(ids) or not 2 <= len(set(stems.values())) <= len(ids) / 1.5:
        return []
    for vote in (vote for run in runs for vote in run.votes):
        vote.item = stems[vote.item]
    return [Fact("numbered_requests", request=ids[0], item=stems[ids[0]])]
