"""Whether two answers are equal as mathematics.

math-verify runs in a process of its own (`math_worker`). Its own time limit relies on signals,
which work only in the main thread and cannot interrupt arithmetic on huge integers.
"""

import atexit
import json
import os
import queue
import re
import subprocess
import sys
import threading
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from importlib.util import find_spec
from typing import IO, Any, NamedTuple, cast

from votecast.base.errors import VotecastError, import_extra
from votecast.votes.math_notation import notation

TIME_LIMIT = 5.0  # seconds, to parse one answer or to compare two
_START_LIMIT = 120.0
_PURPOSE = "match='math'"
_RATIONAL = re.compile(
    r"(?P<decimal>-?(?:\d+(?:\.\d+)?|\.\d+))"
    r"|(?P<sign>-?)(?:(\d+)/([1-9]\d*)|\\frac\{(\d+)\}\{([1-9]\d*)\})",
    re.ASCII,
)


def require_math() -> None:
    """Raise the error for a missing extra now, and not at the first comparison."""
    if find_spec("math_verify") is None:  # importing it here would cost a second
        import_extra("math_verify", "math", _PURPOSE)


def timed_out() -> int:
    """How many answers and comparisons have hit the time limit so far, and so match nothing."""
    return _worker.timeouts


def math_equal(a: str, b: str) -> bool:
    """Symmetric, but not transitive: '5 cm' and '5 kg' both equal '5', and not each other."""
    first, second = _answer(a), _answer(b)
    if first.plain == second.plain:
        return True
    if first.latex is None or second.latex is None or _differ(first.unit, second.unit):
        return False
    if first.rational is not None and second.rational is not None:
        return first.rational == second.rational
    return first.latex == second.latex or _formulas_equal(*sorted((first.latex, second.latex)))


class _Answer(NamedTuple):
    plain: str
    latex: str | None
    unit: str | None
    rational: Fraction | None  # most answers are, and need no parser


@lru_cache(maxsize=200_000)
def _answer(text: str) -> _Answer:
    tidy = notation(text)
    found = _RATIONAL.fullmatch(tidy.latex or "")
    if found is None:
        return _Answer(*tidy, None)
    ratio = "/".join(filter(None, found.groups()[2:]))
    return _Answer(*tidy, Fraction(found["decimal"] or found["sign"] + ratio))


class _Signatures(NamedTuple):
    value: str | None = None
    equation: str | None = None
    subject: str | None = None


@lru_cache(maxsize=200_000)
def _signatures(latex: str) -> _Signatures:
    return _Signatures(*(_worker.ask(latex) or ()))


def _formulas_equal(a: str, b: str) -> bool:
    first, second = _signatures(a), _signatures(b)
    if first.value and second.value:
        alike = first.value == second.value and not _differ(first.subject, second.subject)
    else:
        alike = first.equation is not None and first.equation == second.equation
    return alike and _verified(a, b)


@lru_cache(maxsize=200_000)
def _verified(a: str, b: str) -> bool:
    return bool(_worker.ask(a, b))


def _differ(a: str | None, b: str | None) -> bool:
    return a is not None and b is not None and a != b


class _Worker:
    """The parent's end of `math_worker`, started when first needed and again after a kill."""

    def __init__(self) -> None:
        self.timeouts = 0
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, *formulas: str) -> Any:
        """The reply, or None if the time or the memory ran out."""
        with self._lock:
            reply = b""
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                with suppress(queue.Empty, OSError):
                    self._requests.write(json.dumps(formulas).encode() + b"\n")
                    reply = self._replies.get(timeout=TIME_LIMIT)
            finally:
                if not reply:  # also on Ctrl-C, or a late reply would go to the next question
                    self.stop()
            self.timeouts += not reply
            return json.loads(reply) if reply else None

    def _start(self) -> None:
        self.stop()
        require_math()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "votecast.votes.math_worker", str(TIME_LIMIT)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join(str(folder) for folder in sys.path if folder),
                "PYTHONHASHSEED": "0",  # SymPy's choices follow the order of its sets
                "OPENBLAS_NUM_THREADS": "1",
            },
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        pipe = self._process.stdout
        threading.Thread(target=_pass_on, args=(pipe, self._replies), daemon=True).start()
        with suppress(queue.Empty):
            if self._replies.get(timeout=_START_LIMIT):
                return
        import_extra("math_verify", "math", _PURPOSE)  # names the fault in a broken install
        raise VotecastError(
            f"{_PURPOSE} could not start its worker process. "
            f"To see why, run: {sys.executable} -m votecast.votes.math_worker 5"
        )

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.wait()
            cast(IO[bytes], process.stdin).close()

    def disown(self) -> None:
        """In a forked child: leave the parent's worker, and its lock, to the parent."""
        self._inherited, self._process = self._process, None
        self._lock = threading.Lock()


def _pass_on(pipe: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    with pipe:  # unbuffered, as a buffer's lock would be held across a fork or at exit
        pending = b""
        while chunk := pipe.read(1 << 16):
            *complete, pending = (pending + chunk).split(b"\n")
            for line in complete:
                lines.put(line)
    lines.put(b"")


_worker = _Worker()
atexit.register(_worker.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_worker.disown)
