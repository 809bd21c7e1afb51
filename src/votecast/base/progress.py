"""Telling a waiting user what is going on, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from votecast.base.text import printable

LOGGER = logging.getLogger("votecast")
_QUIET_SECONDS = 0.7


def announce(message: str) -> None:
    """Say something in passing: the command line prints it, and a program may log it."""
    LOGGER.info(message)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. A bar appears only on a terminal, and only for long work."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    show_from = time.monotonic() + _QUIET_SECONDS
    done = 0.0
    update: Callable[[float], None] | None = None

    with ExitStack() as cleanup:

        def advance(amount: float) -> None:
            nonlocal done, update
            done += amount
            if update is None and on_terminal and time.monotonic() >= show_from:
                update = cleanup.enter_context(_bar(description, total))
            if update is not None:
                update(done)

        yield advance


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    from rich import progress as bars
    from rich.console import Console

    amount = "{task.completed:,.0f}" if total is None else "{task.percentage:.0f}%"
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn(amount),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda done: bar.update(task, completed=done)
