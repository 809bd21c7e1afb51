"""Choosing the boldest rule that keeps the promise on new items: conformal risk control.

A rule passes if it would keep the promise on the pilot plus one more item, the worst that there is
for that rule. It then passes on the pilot plus the real next item too, and as that item is like any
of the pilot's, its expected loss is within the promise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.stopping.calibration.family import RULES, Family
from votecast.stopping.calibration.replay import Profile, replay

_LEAST_ORDERS, _MOST_ORDERS = 200, 4000
_STEPS = 2


@dataclass(frozen=True)
class RiskControl:
    """`changed` is items x rules, and `worst` has a value for each rule. The last is safe."""

    changed: Floats
    worst: Floats
    weights: Floats
    max_changed: float

    def rule(self) -> int:
        total, weight = self._totals(falling(self.changed))
        return int(np.argmax(total <= self.max_changed * weight))

    def rules_without_each(self) -> Ints:
        """For each item, the rule that all the other items give."""
        losses = falling(self.changed)
        total, weight = self._totals(losses)
        own = self.weights[:, None]
        return np.argmax(total - own * losses <= self.max_changed * (weight - own), axis=1)

    def _totals(self, losses: Floats) -> tuple[Floats, float]:
        heaviest = self.weights.max()
        worst = np.maximum(self.worst, losses.max(axis=0))
        return self.weights @ losses + heaviest * worst, self.weights.sum() + heaviest


def falling(changed: Floats) -> Floats:
    """The proof needs losses that never rise towards safer rules, so each is raised to fit."""
    return np.maximum.accumulate(changed[:, ::-1], axis=1)[:, ::-1]


def worst_changed(family: Family, recorded: int) -> Floats:
    """The most that each rule changes any item with `recorded` votes.

    The search starts from near-ties, and then moves single votes of the worst items found. Under
    a weighting one heavy vote can overturn any lead, so only the last rule has a bound below 1.
    """
    if family.weighted:
        return np.append(np.ones(RULES - 1), 0)
    orders = max(_LEAST_ORDERS, int(_MOST_ORDERS * family.effort))
    profiles = _near_ties(recorded, family.budget)
    changed = replay(profiles, family, orders).changed
    for _ in range(_STEPS):
        worst_items = {profiles[row] for row in changed.argmax(axis=0)}
        untried = sorted({near for item in worst_items for near in _moves(item)} - set(profiles))
        profiles += untried
        changed = np.vstack([changed, replay(untried, family, orders).changed])
    worst = falling(changed).max(axis=0)
    # Short of the last rule, no change in so many orders does not show that there is none.
    worst[:-1] += 1 / orders
    return worst


def _near_ties(recorded: int, budget: int) -> list[Profile]:
    """Two close answers, one among strays, or many that are level; with few or many blanks."""
    most = max(2, min(recorded - 1, 2 * budget))
    profiles = {Profile((1,), recorded - 1)}
    for top in _spread(2, (recorded + 1) // 2, 30):
        profiles.add(Profile((top, top - 1), recorded - 2 * top + 1))
    for top in _spread(2, recorded // 2, 6):
        singles = min(recorded - top, most)
        profiles.add(Profile((top, *[1] * singles), recorded - top - singles))
    for answers in _spread(2, most, 10):
        for share, lead in product((1.0, 0.5, 0.2), (0, 1)):
            if each := int(share * (recorded - lead)) // answers:
                counts = (each + lead, *[each] * (answers - 1))
                profiles.add(Profile(counts, recorded - sum(counts)))
    return sorted(profiles)


def _spread(first: int, last: int, count: int) -> set[int]:
    return {round(n) for n in np.geomspace(first, last, count).tolist()} if first <= last else set()


def _moves(item: Profile) -> Iterator[Profile]:
    """Move one vote among the first two answers, the last, a new one and the blanks."""
    urn = [*item.counts, 0, item.blanks]
    places = {0, 1, max(len(urn) - 3, 0), len(urn) - 2, len(urn) - 1}
    for source, target in permutations(places, 2):
        if urn[source]:
            moved = [n - (place == source) + (place == target) for place, n in enumerate(urn)]
            yield Profile(tuple(sorted(filter(None, moved[:-1]), reverse=True)), moved[-1])
