"""Whether two answers are equal as mathematics.

math-verify runs in a process of its own (`math_worker`). Its own time limit relies on signals,
which work only in the main thread and cannot interrupt arithmetic on huge integers.
"""

import atexit
import json
import os
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from votecast.base.errors import VotecastError, import_extra
from votecast.votes.math_notation import notation

TIME_LIMIT = 5.0  # seconds, to parse one answer or to compare two
_PURPOSE = "match='math'"


def require_math() -> None:
    """Raise the error for a missing extra now, and not at the first comparison."""
    if find_spec("math_verify") is None:  # importing it here would cost a second
        import_extra("math_verify", "math", _PURPOSE)


def timed_out() -> int:
    """How many answers and comparisons have hit the time limit so far, and so match nothing."""
    return _worker.timeouts


def math_equal(a: str, b: str) -> bool:
    """Symmetric, but not transitive: '5 cm' and '5 kg' both equal '5', and not each other."""
    first, second = notation(a), notation(b)
    if first.plain == second.plain:
        return True
    if first.latex is None or second.latex is None or _differ(first.unit, second.unit):
        return False
    if first.rational is not None and second.rational is not None:
        return first.rational == second.rational
    return first.latex == second.latex or _formulas_equal(*sorted((first.latex, second.latex)))


def _formulas_equal(a: str, b: str) -> bool:
    values, equations, subjects = zip(*(_asked(one) or [None] * 3 for one in (a, b)), strict=True)
    if all(values):
        alike = values[0] == values[1] and not _differ(*subjects)
    else:
        alike = all(equations) and equations[0] == equations[1]
    return alike and bool(_asked(a, b))


def _differ(a: str | None, b: str | None) -> bool:
    return a is not None and b is not None and a != b


class _Worker:
    """The parent's end of `math_worker`, started when first needed and again after it has died."""

    def __init__(self) -> None:
        self.timeouts = 0
        self._lock = threading.Lock()
        self._process: Any = None

    def ask(self, *formulas: str) -> Any:
        """The reply, or None if the time or the memory ran out."""
        with self._lock:
            reply = b""
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                with suppress(OSError):
                    request = json.dumps([TIME_LIMIT, *formulas]).encode() + b"\n"
                    os.write(self._process.stdin.fileno(), request)
                    reply = self._process.stdout.readline()
            finally:
                if not reply:  # also on Ctrl-C, or a late reply would go to the next question
                    self.stop()
            self.timeouts += not reply
            return json.loads(reply) if reply else None

    def _start(self) -> None:
        self.stop()
        command = [sys.executable, "-P", "-m", "votecast.votes.math_worker"]
        settings = {
            "PYTHONPATH": os.pathsep.join(str(folder) for folder in sys.path if folder),
            "PYTHONHASHSEED": "0",  # SymPy's choices follow the order of its sets
            "OPENBLAS_NUM_THREADS": "1",
        }
        self._process = Popen(
            command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=os.environ | settings
        )
        if not self._process.stdout.readline():
            import_extra("math_verify", "math", _PURPOSE)  # names the fault in a broken install
            raise VotecastError(f"{_PURPOSE} could not start. To see why, run: {' '.join(command)}")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with process:
                process.kill()

    def disown(self) -> None:
        """In a forked child: leave the parent's worker, and its lock, to the parent."""
        self._inherited, self._process = self._process, None
        self._lock = threading.Lock()


_worker = _Worker()
_asked = lru_cache(maxsize=400_000)(_worker.ask)
atexit.register(_worker.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_worker.disown)
