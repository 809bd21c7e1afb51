"""Voters who copy one another, such as one model under two names. Together they count once.

Two experts also agree on nearly everything, so agreement alone proves nothing. If errors are
independent, Cohen's kappa of two voters is about the product r(v) r(w) of their reliabilities, and
any two outsiders x and y tell r(v)^2 = kappa(v, x) kappa(v, y) / kappa(x, y). Copies agree with
each other although that shows them to be unreliable.

References
----------
Jaffe, Fetaya, Nadler, Jiang and Kluger (2016), Unsupervised ensemble learning with dependent
classifiers.
"""

from dataclasses import dataclass

import numpy as np

from votecast.analysis.labels.answered import Answered
from votecast.analysis.labels.classes import Classes
from votecast.base.arrays import Bools, Floats, Ints, read_only
from votecast.base.kernels import kernel

_BUSIEST = 100
_MOST_VOTES = 500_000  # beyond them, items are taken at even steps
_LEAST_SHARED = 20
_LEAST_KAPPA = 0.8
_MOST_RELIABLE = 0.7  # r^2


@dataclass(frozen=True)
class Copies:
    voters: Ints  # those who have a copy
    kappa: Floats  # between them; 0 for two who are not copies of each other

    def weights(self, answered: Answered) -> Floats:
        """A vote is shared with the voter's copies on the same item."""
        if not len(self.voters):
            return answered.weights
        places = np.full(answered.voter_count, -1, np.int8)
        places[self.voters] = np.arange(len(self.voters))
        rows = np.flatnonzero(places[answered.voters] >= 0)
        items, voters = answered.items[rows], places[answered.voters[rows]]
        sharing = np.ones(len(answered.items))
        for place, kappa in enumerate(self.kappa):
            present = np.zeros(answered.item_count, bool)
            present[items[voters == place]] = True
            sharing[rows] += present[items] * kappa[voters]
        return answered.weights / sharing


def find_copies(answered: Answered, classes: Classes) -> Copies:
    busiest = np.argsort(-np.bincount(answered.voters), kind="stable")[:_BUSIEST]
    size = len(busiest)
    places = np.full(answered.voter_count, -1)
    places[busiest] = np.arange(size)
    pairs, habits = np.zeros((2, size, size)), np.zeros((size, len(classes) + 1))
    arrays = (answered.starts, answered.answers, answered.voters, classes.candidates)
    step = len(answered.items) // _MOST_VOTES + 1
    starts, answers, voters, candidates = map(read_only, arrays)
    heard = np.zeros((2, size), np.int64)
    _count_pairs(starts, answers, voters, candidates, places, step, heard, pairs, habits)

    shared, agreed = pairs + pairs.transpose(0, 2, 1)
    habits = habits[:, :-1] / np.maximum(habits.sum(axis=1, keepdims=True), 1)
    chance, count = np.minimum(habits @ habits.T, 0.999), np.maximum(shared, 1)
    agreement, compared = agreed / count, shared >= _LEAST_SHARED
    kappa = (agreement - chance) / (1 - chance)
    error = np.sqrt((agreement * (1 - agreement) + 1 / count) / count) / (1 - chance)
    alike = compared & (kappa - 2 * error > _LEAST_KAPPA)
    if alike.any():
        unreliable = _unreliable(kappa, shared, compared & ~alike)
        alike &= unreliable & unreliable[:, None]
    kept = np.flatnonzero(alike.any(axis=1))
    return Copies(busiest[kept], (kappa * alike)[kept][:, kept])


def _unreliable(kappa: Floats, shared: Floats, apart: Bools) -> Bools:
    """Whether r^2 is surely low, from sums over each voter's pairs of outsiders."""

    def over_pairs(ends: Floats, between: Floats) -> Floats:
        return np.asarray(((ends @ (between * apart)) * ends).sum(axis=1))

    outsiders = apart.astype(np.float64)
    error = np.sqrt(2 * over_pairs(outsiders, shared))
    among_them = over_pairs(outsiders, shared * kappa) - 3 * error
    with_voter = over_pairs(outsiders * kappa, shared)
    return np.maximum(with_voter, 0) < _MOST_RELIABLE * among_them


@kernel()
def _count_pairs(
    starts: Ints,
    answers: Ints,
    voters: Ints,
    candidates: Ints,
    places: Ints,
    step: int,
    heard: Ints,
    pairs: Floats,
    habits: Floats,
) -> None:
    """For each two voters, the items that they share and agree on. Repeats are passed over."""
    for item in range(0, len(starts) - 1, step):
        count = 0
        for vote in range(starts[item], starts[item + 1]):
            place, answer = places[voters[vote]], answers[vote]
            if place < 0 or (count and heard[0, count - 1] == place):
                continue
            habits[place, min(candidates[answer], habits.shape[1] - 1)] += 1
            for other in range(count):
                pairs[0, place, heard[0, other]] += 1
                pairs[1, place, heard[0, other]] += heard[1, other] == answer
            heard[0, count], heard[1, count] = place, answer
            count += 1
