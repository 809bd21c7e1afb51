"""Why a request gave no vote, read from the many shapes that servers give their errors."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from votecast.base.text import one_line

# "passing" is worth a retry. "prompt" is known to be the question's own fault, and "refused" may
# be. "key", "credit" and "address" would fail any request.
Cause = Literal["passing", "prompt", "refused", "key", "credit", "address"]

# Gemini speaks of "quota" and "billing" in a plain rate limit, so those words prove nothing.
_NO_CREDIT_CODE = re.compile(
    r"insufficient_(quota|balance|credit|fund)|credit|billing|budget|(spend|usage)_limit"
)
_NO_CREDIT_TEXT = re.compile(r"credit balance|insufficient (account )?(balance|credit|fund)")
_BAD_PROMPT = re.compile(
    r"flagged|moderation|safety|guardrail|content.?(management.)?(filter|policy)|invalid_prompt"
    r"|context.?(length|size|window)|too.long|maximum.model.length"
)
_BAD_KEY = re.compile(r"api.?key")
_WAIT_IN_WORDS = re.compile(
    r"(?:again|retry) (?:in|after) ((?:\d[\d.]{0,15} ?[a-z]{1,12} ?){1,3})", re.IGNORECASE
)
_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d+)?) ?(ms|milli|s|m|h)")
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(eq=False)
class Failure(Exception):
    """A request gave no vote. `error` is what the server said, in OpenAI's shape."""

    message: str
    cause: Cause = "passing"
    status: int | None = None  # None where the server gave no error of its own
    error: Mapping[str, Any] | None = None
    wait: float = 0.0  # seconds that the server asks for

    def __str__(self) -> str:
        said = one_line(self.message, 300)
        return said if self.status is None else f"HTTP {self.status} ({said})"

    @property
    def parameter(self) -> str | None:
        return (self.error or {}).get("param")

    def blames(self, parameter: str) -> bool:
        """Whether this is a refusal that names one of the request's parameters."""
        named = f"{self.parameter} {self.message}"
        return self.cause == "refused" and bool(re.search(rf"\b{re.escape(parameter)}\b", named))


class Unreachable(Failure):
    """No connection could be made, which is never the fault of a question."""


def failure_from(status: int, body: Any, headers: Mapping[str, str], secret: str) -> Failure:
    """`body` is parsed JSON or plain text. Some servers repeat the key, which is `secret`."""

    def safe(value: object) -> str:
        return str(value).replace(secret, "[key]") if secret else str(value)

    found = _error_in(body)
    if status < 300:  # an error inside a 200 may tell the status that it stands for
        code = str(found.get("code"))
        status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else status
    message = safe(found.get("message") or found.get("detail") or body or "no message")[:2000]
    error: dict[str, Any] = {"message": message}
    for name in ("type", "param", "code"):
        error[name] = None if found.get(name) is None else safe(found[name])
    return Failure(message, _cause(status, error), status, error, _wait(headers, found, message))


def _error_in(body: Any) -> Mapping[str, Any]:
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if not isinstance(body, dict):
        return {}
    error = body.get("error") or body
    return error if isinstance(error, dict) else {**body, "message": error}


def _cause(status: int, error: Mapping[str, Any]) -> Cause:
    code, text = f"{error['type']} {error['code']}".lower(), error["message"].lower()
    if status == 402 or _NO_CREDIT_CODE.search(code) or _NO_CREDIT_TEXT.search(text):
        return "credit"
    if status == 401:
        return "key"
    if status in (404, 405) or 300 <= status < 400:
        return "address"
    is_too_large = status == 413 or "request too large" in text  # for a whole minute's tokens
    if not is_too_large and (status in (408, 409, 429) or status >= 500):
        return "passing"
    if is_too_large or _BAD_PROMPT.search(f"{code} {text}"):
        return "prompt"
    if status < 300:
        return "passing"
    return "key" if _BAD_KEY.search(f"{code} {text}") else "refused"


def _wait(headers: Mapping[str, str], error: Mapping[str, Any], message: str) -> float:
    """The longest wait that the headers, the details or the message ask for."""
    details = error.get("details")
    spelled = [
        f"{headers.get('retry-after-ms')}ms",
        f"{headers.get('retry-after')}s",
        f"{error.get('retry_after')}s",
        *_WAIT_IN_WORDS.findall(message),
        *(str(one.get("retryDelay")) for one in _objects(details)),
    ]
    waits = [
        sum(float(number) * _SECONDS[unit] for number, unit in _AMOUNT.findall(text.lower()))
        for text in spelled
        if text[:1].isdigit()
    ]
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        waits.append(date.timestamp() - time.time())
    return max([0.0, *waits])


def _objects(value: Any) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
