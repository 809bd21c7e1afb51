"""A rule with a proven bound on its errors, for any number of possible answers.

Let m be a likeliest answer and j a less likely one, with chance p <= 1/2. The rule stops on j only
if the counts of j and m reach the boundary. Striking out votes for m until both have chance p
makes that no less likely, and leaves a fair walk of Binomial(budget, 2p) steps. The boundary lets
a fair walk cross within k steps with a chance of at most

    risk * sum_{i >= 1} 2^-i k(k-1)...(k-i+1) / (budget (budget-1)...(budget-i+1)),

whose mean over that binomial is below risk * p / (1 - p). As p <= p_m and the rivals' chances sum
to at most 1 - p_m, the sum over all rivals is below `risk`.
"""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from votecast.base.arrays import Floats
from votecast.base.errors import VotecastError, check_share
from votecast.stopping.rule import Rule


@dataclass(frozen=True)
class Proven(Rule):
    """On any item, the chance of a "proven" stop on any but a likeliest answer is at most `risk`.

    Votes must be independent draws from one source. An item that uses up the budget without such a
    stop gets the reason "budget", and no promise.
    """

    risk: float = field(default=0.05, kw_only=True)

    _kind = "proven"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep("risk", check_share("risk", self.risk, zero=False, one=False))
        if _most_second(self.budget, self.risk)[-1] < 0:
            raise VotecastError(
                f"With a budget of {self.budget}, not even unanimous votes prove an answer at a "
                f"risk of {self.risk:g}. Raise the budget or the risk."
            )

    def _stops(self, size: int, top: int, second: int, streak: int) -> bool:
        return second <= _most_second(self.budget, self.risk)[top + second]


@lru_cache(maxsize=64)
def _most_second(budget: int, risk: float) -> list[int]:
    """For each top + second, the highest second that stops, or -1."""
    allowed = risk * _spending(budget)
    most = [-1]
    spent = 0.0
    walking = np.zeros(budget + 1)  # the chance of each count of m, among walks that go on
    walking[0] = 1.0
    for steps in range(1, budget + 1):
        walking[1:] = walking[1:] + walking[:-1]
        walking /= 2
        # Rising by one at most, the boundary holds every state that has fewer votes for m.
        second = most[-1]
        if 2 * (second + 1) < steps and spent + walking[second + 1] <= allowed[steps]:
            second += 1
            spent += walking[second]
            walking[second] = 0.0
        most.append(second)
    return most


def _spending(budget: int) -> Floats:
    """The share of the risk that may be spent within each number of steps."""
    steps = np.arange(budget + 1)
    term, total = np.ones(budget + 1), np.zeros(budget + 1)
    for i in range(min(budget, 60)):  # terms halve, and leaving some out errs on the safe side
        term *= np.maximum(steps - i, 0) / (2 * (budget - i))
        total += term
    return total
