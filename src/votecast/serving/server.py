"""Asking an OpenAI-compatible server: limits, retries, and what counts as a reply."""

import asyncio
import json
import math
import os
import random
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from votecast.base.errors import VotecastError, check_count, import_extra
from votecast.base.progress import announce
from votecast.base.text import one_line

FIRST_PAUSE = 0.5  # seconds before a retry; it doubles each time
LONGEST_PAUSE = 30.0
LONGEST_RETRY_AFTER = 600.0
_BROKEN_OFF = ("error", "abort")  # values of finish_reason that mean a failure of the server
_REFUSALS = {
    401: "Check the key in {variable}.",
    402: "Check the account's credit.",
    403: "Check that the key in {variable} may use this model.",
    404: "Check --model, and --base-url, which usually ends in /v1.",
    405: "Check --base-url, which usually ends in /v1.",
}


@dataclass(frozen=True)
class Connection:
    """How to reach the server. None of it shapes a vote, so it may change from run to run."""

    base_url: str
    key_variable: str = "OPENAI_API_KEY"
    concurrency: int = 8
    per_request: int = 1
    timeout: float = 600.0
    retries: int = 5
    max_requests: int | None = None

    def __post_init__(self) -> None:
        try:
            address = urlsplit(self.base_url)
            sound = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            sound = False
        if not sound or not self.base_url.isprintable():
            raise VotecastError("--base-url must be an address such as http://127.0.0.1:8000/v1.")
        check_count("--concurrency", self.concurrency, most=1000)
        check_count("--per-request", self.per_request)
        check_count("--retries", self.retries, least=0, most=100)
        if self.max_requests is not None:
            check_count("--max-requests", self.max_requests, least=0)
        if not 0 < self.timeout < math.inf:
            raise VotecastError(f"--timeout must be a number of seconds, not {self.timeout}.")

    def key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.key_variable != Connection.key_variable:
            # The name is not repeated, in case the key itself was given in its place.
            raise VotecastError("--key-variable must name an environment variable that is set.")
        if not (key.isascii() and key.isprintable()):
            raise VotecastError(
                f"The key in {self.key_variable} has stray characters. Set it anew."
            )
        return key


@dataclass(frozen=True)
class Reply:
    choices: list[tuple[str | None, str | None]]  # the text and why it ended; at least one
    prompt_tokens: int | None
    completion_tokens: int | None


class Failure(Exception):
    """A request gave no vote."""

    def __init__(self, message: str, *, retry: bool = True) -> None:
        super().__init__(message)
        self.retry = retry


class Server:
    """Once `halted` gives a reason, requests under way may finish, and no other starts."""

    def __init__(self, connection: Connection) -> None:
        self.requests = self.failed_requests = 0
        self.halted: str | None = None
        self.refused = False  # the halt is for a mistake of the user's
        self._connection = connection
        self._key = connection.key()
        self._openai = import_extra("openai", "openai", "votecast sample")
        # The client's own retries are off, as they would escape the cap on requests.
        self._client = self._openai.AsyncOpenAI(
            base_url=connection.base_url, api_key=self._key or "none", max_retries=0, timeout=None
        )
        self._slots = asyncio.Semaphore(connection.concurrency)
        self._halt = asyncio.Event()
        self._quiet_until = 0.0
        self._told: set[str] = set()

    async def close(self) -> None:
        await self._client.close()

    def halt(self, reason: str) -> None:
        self.halted = self.halted or reason
        self._halt.set()

    async def ask(self, request: dict[str, Any], votes: int) -> Reply | None:
        """Up to `votes` choices, or None after a halt. Raises `Failure` when retries run out."""
        attempt = 0
        async with self._slots:  # held through pauses, so that a struggling server gets less load
            while await self._may_send():
                try:
                    return _reply(await self._send(request, votes), votes)
                except Failure as failure:
                    self.failed_requests += 1
                    if not failure.retry or attempt == self._connection.retries:
                        raise
                    self._tell(f"Retrying after {failure}")
                pause = min(FIRST_PAUSE * 2**attempt, LONGEST_PAUSE)
                await self._wait(pause * random.uniform(0.75, 1.0))
                attempt += 1
        return None

    async def _may_send(self) -> bool:
        while not self.halted and (left := self._quiet_until - time.monotonic()) > 0:
            await self._wait(left)
        if self.requests == self._connection.max_requests:
            self.halt(f"--max-requests {self.requests} was reached")
        return not self.halted

    async def _wait(self, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self._halt.wait()
        except TimeoutError:
            pass

    async def _send(self, request: dict[str, Any], votes: int) -> bytes:
        self.requests += 1
        create = self._client.chat.completions.with_raw_response.create
        try:
            async with asyncio.timeout(self._connection.timeout):
                return (await create(**request, **({"n": votes} if votes > 1 else {}))).content
        except TimeoutError:
            raise Failure(f"no reply within --timeout {self._connection.timeout:g} s") from None
        except self._openai.APIStatusError as error:
            raise self._status_failure(error) from None
        except self._openai.APIError as error:
            detail = self._safe(str(error.__cause__ or "") or str(error))
            raise Failure(f"a failed connection to --base-url ({detail})") from None
        except UnicodeEncodeError:
            raise Failure("text that is not valid Unicode", retry=False) from None

    def _status_failure(self, error: Any) -> Failure:
        status, body = error.status_code, error.body
        said = body.get("message") or body.get("detail") or body if isinstance(body, dict) else body
        message = f"HTTP {status} ({self._safe(str(said or 'no message'))})"
        remedy = _REFUSALS.get(402 if error.code == "insufficient_quota" else status)
        if remedy:
            self.refused = True
            self.halt(f"{message}. {remedy.format(variable=self._connection.key_variable)}")
            return Failure(message, retry=False)
        seconds = _retry_after(error.response.headers.get("retry-after", ""))
        if seconds > LONGEST_RETRY_AFTER:
            self.halt(f"the server asks for a wait of {seconds:,.0f} s")
        self._quiet_until = max(self._quiet_until, time.monotonic() + seconds)
        return Failure(message, retry=status in (408, 409, 429) or status >= 500)

    def _safe(self, text: str) -> str:
        """Some servers repeat the key in their errors."""
        return one_line(text.replace(self._key, "[key]") if self._key else text, 200)

    def _tell(self, message: str) -> None:
        if message not in self._told and len(self._told) < 5:
            self._told.add(message)
            announce(f"{message}.")


def _retry_after(header: str) -> float:
    """The header holds seconds or a date."""
    try:
        return max(0.0, float(header))
    except ValueError:
        try:
            return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
        except (ValueError, OverflowError):
            return 0.0


def _reply(body: bytes, votes: int) -> Reply:
    try:
        reply = json.loads(body)
        choices = [
            (_text(choice["message"].get("content")), _text(choice.get("finish_reason")))
            for choice in sorted(reply["choices"], key=lambda choice: choice.get("index") or 0)
        ]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise Failure("a reply that is not a chat completion") from None
    # A model that ends without a word has cast a blank. No text and no ending is no vote at all.
    cast = [(text, end) for text, end in choices if (text or end) and end not in _BROKEN_OFF]
    if not cast:
        raise Failure("an empty reply")
    usage = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
    prompt, completion = (
        count if type(count := usage.get(name)) is int else None
        for name in ("prompt_tokens", "completion_tokens")
    )
    return Reply(cast[:votes], prompt, completion)


def _text(content: Any) -> str | None:
    if isinstance(content, list):  # some servers send parts, with the reasoning among them
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    # Half of a surrogate pair is valid JSON, but no table can hold it.
    return None if content is None else content.encode(errors="replace").decode()
