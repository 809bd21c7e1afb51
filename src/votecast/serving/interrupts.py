"""Stopping gently, since requests under way are paid for."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def first_interrupt(act: Callable[[], None]) -> Iterator[None]:
    """Call `act` on the first Ctrl-C or SIGTERM. A second one has its usual effect."""
    loop = asyncio.get_running_loop()
    with ExitStack() as restore:

        def handle(*_: object) -> None:
            restore.close()
            loop.call_soon_threadsafe(act)

        with suppress(ValueError):  # only the main thread gets signals
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(signal.signal, number, signal.signal(number, handle))
        yield
