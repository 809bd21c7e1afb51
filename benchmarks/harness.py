"""What every benchmark shares. A benchmark is a module with `run() -> Iterable[Row]`."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Row:
    """A line of the table in docs/benchmarks.md. A line without a target is for information."""

    what: str
    measured: str
    target: str = ""
    met: bool | None = None


def best_seconds(*contenders: Callable[[], object], repeats: int = 5) -> list[float]:
    """The best time of each contender. They take turns, after one run each to warm up."""
    best = [float("inf")] * len(contenders)
    for turn in range(repeats + 1):
        for place, contender in enumerate(contenders):
            start = time.perf_counter()
            contender()
            if turn:
                best[place] = min(best[place], time.perf_counter() - start)
    return best


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
