"""Section 2's main theorem as a tool: repeat a randomised function, and keep its usual answer."""

import inspect
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from votecast.base.errors import VotecastError, check_share
from votecast.theory.majority import size_needed

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Amplified(Generic[Arguments, Answer]):
    """Called like `function`, it gives the most frequent answer of `size` runs.

    It stops as soon as one answer has more than half of them, which changes no result.
    """

    function: Callable[Arguments, Answer]
    size: int

    def __call__(self, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        counts: Counter[Hashable] = Counter()
        answers: dict[Hashable, Answer] = {}
        for _ in range(self.size):
            answer = self.function(*args, **kwargs)
            key = answer_key(answer)
            answers.setdefault(key, answer)
            counts[key] += 1
            if counts[key] > self.size // 2:
                break
        return answers[counts.most_common(1)[0][0]]


def amplify(
    function: Callable[Arguments, Answer], advantage: float, confidence: float = 0.99
) -> Amplified[Arguments, Answer]:
    """Make a function that is right with a chance of 1/2 + `advantage` right with `confidence`.

    The promise holds for every input on which the function is that often right, has only one
    right answer, and makes independent runs. `check_conditions` tests these on recorded runs.

    >>> amplify(round, advantage=0.15, confidence=0.99).size
    57

    References
    ----------
    Esposito and Saitta (2004), section 2, after Brassard and Bratley (1988).
    """
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise VotecastError(
            f"amplify needs a plain function, not {function!r}. For an async one, use vc.avote."
        )
    if not isinstance(advantage, Real) or not 0.5 < 0.5 + float(advantage) <= 1:
        raise VotecastError(
            f"advantage must be above 0 and at most 0.5, not {advantage!r}. It is the chance of a "
            "right answer less 1/2: 0.15 for a function that is right 65% of the time."
        )
    size = size_needed(0.5 + float(advantage), check_share("confidence", confidence))
    if size is None:
        raise VotecastError("No number of runs makes a fallible function sure. Lower confidence.")
    return Amplified(function, size)


def answer_key(answer: Any) -> Hashable:
    """Equal answers get equal keys, also where they are lists, sets, dicts or arrays."""
    if isinstance(answer, np.ndarray):
        return answer_key(answer.tolist())
    if isinstance(answer, list | tuple):
        return tuple(map(answer_key, answer))
    if isinstance(answer, Mapping):
        return frozenset((name, answer_key(value)) for name, value in answer.items())
    if isinstance(answer, set):
        return frozenset(answer)
    if not isinstance(answer, Hashable):
        raise VotecastError(
            f"Answers of type {type(answer).__name__} cannot be counted. Use numbers, text or "
            "other hashable values, or lists, sets, dicts or arrays of them."
        )
    return answer
