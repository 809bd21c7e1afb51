"""How a result reaches its wording, which lives in `report/`, above it.

Users call `str(result)` and `result.plot()`, so those methods must find their presenter. They do
so here, by name and only when called. Nothing that computes may use this.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any


def presenter(name: str) -> Callable[..., Any]:
    """The function that `name`, such as "comparison:text", stands for in `votecast.report`."""
    return resolve_name(f"votecast.report.{name}")
