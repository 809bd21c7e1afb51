"""How much a vote weighs, given its score or its length. Applying it needs no truth."""

import sys
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.base.errors import VotecastError, check_choice
from votecast.base.sorting import sums_by

Answer = TypeVar("Answer", bound=Hashable)
Numbers = Sequence[float | None] | Floats | None

SIGNALS = ("score", "tokens")
# Sums of weights this close are a tie.
ROUNDING = 1e-12
# Keeps the lightest vote above zero, so that it still wins where it is alone.
_LEAST_LOG_WEIGHT = -600.0


def signal_values(signal: str, scores: Numbers, tokens: Numbers) -> Floats | None:
    """Each vote's score, or minus the log of its tokens. None and NaN are missing."""
    given = scores if signal == "score" else tokens
    if given is None:
        return None
    values = np.asarray(given, np.float64)
    values = np.where(np.isfinite(values), values, np.nan)
    return values if signal == "score" else -np.log(np.maximum(values, 1))


@dataclass(frozen=True)
class Weighting:
    """A vote weighs exp(slope * score), or with the signal "tokens", tokens ** -slope.

    A vote without that number weighs the average of the item's answers that have one. With a slope
    of 0 this is the plain vote.
    """

    signal: str
    slope: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Any) -> "Weighting":
        if not isinstance(stored, dict) or set(stored) != {"signal", "slope"}:
            raise VotecastError('A weighting must have the keys "signal" and "slope", and no more.')
        check_choice("The weighting's signal", stored["signal"], SIGNALS)
        slope = stored["slope"]
        if type(slope) not in (int, float) or not abs(slope) <= sys.float_info.max:
            raise VotecastError(f"The weighting's slope must be a finite number, not {slope!r}.")
        return cls(stored["signal"], float(slope))

    def totals(
        self,
        answers: Sequence[Answer | None],
        scores: Numbers = None,
        tokens: Numbers = None,
    ) -> dict[Answer, float]:
        """Each answer's share of the weight of one item's votes. None is a blank."""
        values = signal_values(self.signal, scores, tokens)
        given = [place for place, answer in enumerate(answers) if answer is not None]
        own = np.full(len(given), np.nan) if values is None else values[given]
        weights = self.weights(own, np.zeros(len(given), np.int64))
        totals: dict[Answer, float] = {}
        for answer, weight in zip((a for a in answers if a is not None), weights, strict=True):
            totals[answer] = totals.get(answer, 0.0) + float(weight / weights.sum())
        return totals

    def leaders(
        self,
        answers: Sequence[Answer | None],
        scores: Numbers = None,
        tokens: Numbers = None,
    ) -> list[Answer]:
        """The answers with the most weight: several in a tie, and none if all votes are blank."""
        totals = self.totals(answers, scores, tokens)
        least = max(totals.values(), default=0) * (1 - ROUNDING)
        return [answer for answer, total in totals.items() if total >= least]

    def weights(self, values: Floats, items: Ints) -> Floats:
        """The weight of each answering vote, from its `signal_values` and its item."""
        weights = self.known_weights(values, items)
        known = ~np.isnan(weights)
        sums, counts = sums_by(items, np.nan_to_num(weights)), sums_by(items, known)
        averages = np.where(counts > 0, sums / np.maximum(counts, 1), 1)
        return np.where(known, weights, averages[items])

    def known_weights(self, values: Floats, items: Ints) -> Floats:
        """NaN where the value is missing. The heaviest vote of each item weighs 1."""
        signed = np.sign(self.slope) * values
        tops = np.full(items.max(initial=0) + 1, -np.inf)
        np.fmax.at(tops, items, signed)
        with np.errstate(over="ignore"):
            return np.exp(np.maximum(abs(self.slope) * (signed - tops[items]), _LEAST_LOG_WEIGHT))
