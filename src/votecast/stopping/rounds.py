"""The delay of a rule, found by running it live on recorded votes."""

from collections.abc import Mapping

import numpy as np

from votecast.analysis.intervals import mean_interval
from votecast.base.arrays import Floats, Ints
from votecast.base.estimate import Estimate
from votecast.stopping.poll import Poll, Verbatim
from votecast.stopping.rule import Rule

_RUNS, _MOST_VOTES = 2000, 200_000  # over all items


def schedule(items: int, budget: int) -> tuple[slice, int]:
    """The items to run, which are all unless they are very many, and the runs of each."""
    runs = min(_RUNS, _MOST_VOTES // budget)
    return slice(None, None, -(-items // runs)), max(1, min(runs // items, 100))


def shuffled(urn: Ints, orders: int, size: int, rng: np.random.Generator) -> Ints:
    """Orders x size, without replacement. Too short an urn is gone through again."""
    passes = -(-size // len(urn))
    mixed = rng.permuted(np.broadcast_to(urn, (orders, passes, len(urn))), axis=2)
    return mixed.reshape(orders, -1)[:, :size]


def run(rule: Rule, orders: Mapping[str | None, Ints]) -> Ints:
    """The votes and the rounds of each order, of answers numbered from 0 with -1 for a blank."""
    results = []
    for order in zip(*(each.tolist() for each in orders.values()), strict=True):
        answers = dict(zip(orders, map(iter, order), strict=True))
        poll: Poll[str] = Poll(rule)
        while poll.reason is None:
            for model in poll.next_round():
                answer = next(answers[model])
                poll.add(None if answer < 0 else Verbatim(answer))
        results.append((poll.size, poll.rounds))
    return np.array(results).T


def delay(rounds: Ints, weights: Floats, clusters: Ints | None) -> tuple[Estimate, int]:
    """The mean and the 95th percentile of rounds, given as items x runs."""
    shares = np.cumsum(np.bincount(rounds.ravel(), np.repeat(weights, rounds.shape[1])))
    mean = amount_interval(rounds.mean(axis=1), 1, rounds.max(), weights, clusters)
    return mean, int(np.argmax(shares >= 0.95 * shares[-1]))


def amount_interval(
    amounts: Floats, least: float, most: float, weights: Floats, clusters: Ints | None
) -> Estimate:
    """`mean_interval` for amounts between two bounds."""
    shares = np.clip((amounts - least) / (most - least or 1), 0, 1)
    return Estimate.of(
        least + (most - least) * np.array(mean_interval(shares, weights, clusters=clusters))
    )
