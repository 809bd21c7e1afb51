"""What a chat completion holds: its choices, their tool calls and scores, and its usage."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_BROKEN_OFF = ("error", "abort")  # values of finish_reason that mean a failure of the server
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Choice:
    sent: dict[str, Any]  # as the server sent it
    text: str | None
    finish: str | None
    calls: list[dict[str, Any]]  # the name and the arguments of each tool call
    logprobs: list[float]  # of each token

    @property
    def score(self) -> float | None:
        """The mean log-probability."""
        mean = sum(self.logprobs) / len(self.logprobs) if self.logprobs else math.nan
        return mean if math.isfinite(mean) else None


@dataclass(frozen=True)
class Reply:
    body: dict[str, Any]
    choices: list[Choice]  # those that are votes; at least one


def choices_in(body: Any) -> list[Choice]:
    """The choices that are votes. One that failed or is malformed does not spoil the others."""
    sent = body.get("choices") if isinstance(body, dict) else None
    choices = []
    for each in sent if isinstance(sent, list) else ():
        with suppress(*MALFORMED):
            choice = _choice(each)
            # A model that ends without a word has cast a blank. No word and no end is no vote.
            is_cast = choice.text or choice.calls or choice.finish
            if is_cast and choice.finish not in _BROKEN_OFF and not each.get("error"):
                choices.append(choice)
    return choices


def _choice(sent: dict[str, Any]) -> Choice:
    message = sent.get("message") or {}
    calls = message.get("tool_calls") or ()
    if not calls and message.get("function_call"):
        calls = [message["function_call"]]
    logprobs = []
    with suppress(*MALFORMED):
        logprobs = [float(token["logprob"]) for token in sent["logprobs"]["content"]]
    text, finish = _text(message.get("content")), _text(sent.get("finish_reason"))
    return Choice(sent, text, finish, [call_in(call) for call in calls], logprobs)


def call_in(call: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments that are not valid JSON are None. A custom tool takes plain text."""
    call = call.get("function") or call.get("custom") or call
    arguments = call.get("input", call.get("arguments") or {})
    if isinstance(arguments, str) and "input" not in call:
        try:
            arguments = json.loads(arguments, strict=False)
        except (ValueError, RecursionError):
            arguments = None
    return {"name": call["name"], "arguments": arguments}


def _text(content: Any) -> str | None:
    if isinstance(content, list):  # some servers send parts, with the reasoning among them
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return None if content is None else encodable(content)


def encodable(text: str) -> str:
    """Half of a surrogate pair is valid JSON, but no table can hold it."""
    return text.encode(errors="replace").decode()


def tokens_in(usage: Any) -> tuple[int | None, int | None]:
    """The prompt's tokens and the output's. Gemini counts its thinking in the total only."""
    counts = usage if isinstance(usage, dict) else {}
    prompt, output, total = (
        count if type(count := counts.get(f"{name}_tokens")) is int and count >= 0 else None
        for name in ("prompt", "completion", "total")
    )
    if prompt is not None and total is not None:
        output = max(output or 0, total - prompt)
    return prompt, output


def add_usage(total: dict[str, Any], usage: Any) -> None:
    """Add every number of `usage` to `total`, those in its details too."""
    for name, value in usage.items() if isinstance(usage, dict) else ():
        if type(value) in (int, float) and not isinstance(total.get(name), dict):
            total[name] = total.get(name, 0) + value
        elif isinstance(value, dict) and isinstance(total.setdefault(name, {}), dict):
            add_usage(total[name], value)
