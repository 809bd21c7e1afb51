"""The familiar rules, which need no pilot."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache

from votecast.base.errors import check_count, check_share
from votecast.stopping.rule import Rule


@dataclass(frozen=True)
class Fixed(Rule):
    """Always take `budget` votes."""

    _kind = "fixed"

    def _stops(self, size: int, top: int, second: int, streak: int) -> bool:
        return False


@dataclass(frozen=True)
class Unbeatable(Rule):
    """Stop when the rest of the budget could not even tie the leader. No answer ever changes."""

    _kind = "unbeatable"

    def _stops(self, size: int, top: int, second: int, streak: int) -> bool:
        return 0 < self.budget - size < top - second


@dataclass(frozen=True)
class Beta(Rule):
    """Adaptive-Consistency's rule: stop when 1 - I_{1/2}(top + 1, second + 1) >= `confidence`.

    That is the posterior chance, under a flat prior, that the leader is likelier than the
    runner-up. It is not a bound on errors.
    """

    confidence: float = field(default=0.95, kw_only=True)

    _kind = "beta"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep("confidence", check_share("confidence", self.confidence, zero=False, one=False))

    def _stops(self, size: int, top: int, second: int, streak: int) -> bool:
        return top > second and second <= _most_second(self.budget, self.confidence)[top + second]


@lru_cache(maxsize=64)
def _most_second(budget: int, confidence: float) -> list[int]:
    """For each top + second, the highest second that stops, or -1.

    With n = top + second + 1, I_{1/2}(top + 1, second + 1) = sum_{i <= second} C(n, i) / 2^n.
    The sum is carried along the boundary in whole numbers.
    """
    doubt = 1 - Fraction(str(confidence))
    most = []
    nearest, tail, term = 0, 1, 1  # the lowest second that does not stop; its sum; its last term
    for n in range(1, budget + 2):
        while tail * doubt.denominator <= doubt.numerator << n:
            nearest += 1
            term = term * (n - nearest + 1) // nearest
            tail += term
        most.append(nearest - 1)
        tail = 2 * tail - term
        term = term * (n + 1) // (n + 1 - nearest)
    return most


@dataclass(frozen=True)
class Window(Rule):
    """Take votes `width` at a time, and stop after a window in which all give the same answer.

    The answer is the winner of all votes taken, not of that window alone.
    """

    width: int = field(default=5, kw_only=True)

    _kind = "window"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep("width", check_count("width", self.width, most=self.budget))

    def _stops(self, size: int, top: int, second: int, streak: int) -> bool:
        return streak >= self.width and size % self.width == 0
