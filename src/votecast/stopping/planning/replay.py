"""Replaying one item's votes in random orders, under many plans at once."""

import numpy as np

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.kernels import kernel
from votecast.stopping.planning.candidates import Candidates
from votecast.stopping.planning.models import Item
from votecast.stopping.rounds import shuffled

BLOCK = 64  # orders are replayed as the bits of one word


class Orders:
    """Random orders of each model's votes on one item. All plans meet the same ones.

    Without truth, `reference` is a model and its votes: their winner counts as right.
    """

    def __init__(
        self,
        item: Item,
        count: int,
        budget: int,
        seed: tuple[int, int],
        reference: tuple[int, int] | None,
    ) -> None:
        rng = np.random.default_rng(seed)
        if len(np.unique(np.concatenate(item.urns))) == 1:
            count = BLOCK
        self.answers = np.stack([shuffled(urn, count, budget, rng) for urn in item.urns])
        self.right = np.tile(item.right, (count, 1))
        if reference is not None:
            self.right[:] = False
            self.right[
                np.arange(count), _winners(self.answers[reference[0], :, : reference[1]])
            ] = 1

    def replay(self, candidates: Candidates, costs: Floats) -> Floats:
        """Each candidate's share of right answers, and its mean cost."""
        results = np.zeros((2, len(candidates.orders), len(candidates.stops)))
        costs = np.array(costs, np.float64)
        _replay(self.answers, self.right, candidates.orders, candidates.leads, costs, results)
        return results.reshape(2, -1) / len(self.right)


def _winners(answers: Ints) -> Ints:
    """Of each row; the first seen of tied leaders."""
    rows = np.arange(len(answers))
    counts = np.zeros((len(answers), answers.max() + 2), np.int64)
    np.add.at(counts, (rows[:, None], answers), answers >= 0)
    return answers[rows, counts[rows[:, None], answers].argmax(axis=1)]


@kernel()
def _bits(word: np.uint64) -> int:
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@kernel()
def _replay(
    answers: Ints, right: Bools, orders: Ints, leads: Ints, costs: Floats, results: Floats
) -> None:
    """A vote costs its model's mean on the item: its length has no say in whether it is bought."""
    budget, widest = orders.shape[1], leads.max()
    ahead = np.zeros((budget, widest + 1), np.uint64)  # the orders with at least this lead
    wins = np.zeros(budget, np.uint64)  # those whose leader is right
    turns, taken = np.zeros(budget, np.int64), np.zeros(len(costs), np.int64)
    counts, first = np.zeros(right.shape[1], np.int64), np.zeros(right.shape[1], np.int64)
    for order in range(len(orders)):
        models = orders[order][orders[order] >= 0]
        taken[:] = 0
        for place, model in enumerate(models):
            turns[place] = taken[model]
            taken[model] += 1

        for block in range(0, len(right), BLOCK):
            ahead[:], wins[:] = 0, 0
            for row in range(block, block + BLOCK):
                bit, top, second, leader = np.uint64(1) << np.uint64(row - block), 0, 0, -1
                counts[:] = 0
                for place in range(len(models)):
                    answer = answers[models[place], row, turns[place]]
                    if answer >= 0:
                        count = counts[answer] = counts[answer] + 1
                        if count == 1:
                            first[answer] = place
                        if answer == leader:
                            top = count
                        elif count > top or (count == top and first[answer] < first[leader]):
                            leader, top, second = answer, count, top
                        else:
                            second = max(second, count)
                    ahead[place, min(top - second, widest)] |= bit
                    if right[row, leader]:
                        wins[place] |= bit
            for place in range(len(models)):
                for lead in range(widest, 0, -1):
                    ahead[place, lead - 1] |= ahead[place, lead]

            for stop in range(len(leads)):
                going, won, cost = ~np.uint64(0), np.uint64(0), 0.0
                for place in range(len(models)):
                    cost += _bits(going) * costs[models[place]]
                    if leads[stop, place] >= 0:
                        ending = going & ahead[place, leads[stop, place]]
                        won |= ending & wins[place]
                        going ^= ending
                        if not going:
                            break
                results[0, order, stop] += _bits(won)
                results[1, order, stop] += cost
