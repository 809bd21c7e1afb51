"""What is asked of a curve, in the form in which every way to combine votes gets it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CurveRequest:
    """The arguments of `curve`. `sizes` and `draw` are still to be checked against the votes."""

    combine: str = "vote"
    metric: str = "accuracy"
    sizes: Any = None
    draw: str | None = None
    ties: str = "split"
