"""What weights gain over the plain vote, as a mean over seeded orders of each item's votes.

Both walk the same orders, so their difference has far less noise than either.
"""

import numpy as np

from votecast.analysis.combine.rows import Rows
from votecast.analysis.combine.weighting import ROUNDING
from votecast.base.arrays import Floats, Ints
from votecast.base.kernels import kernel
from votecast.base.threads import thread_map

# A call of the kernel takes about this many votes down their orders.
_STEPS_A_CALL = 5_000_000


def sampled_gains(
    rows: Rows, weights: Floats, sizes: Ints, *, orders: int, draw: str, ties: str
) -> Floats:
    """Items x weightings x sizes, from `weights` of weightings x rows with NaN for missing."""
    answers = rows.answers - rows.record.tally.starts[rows.items][rows.owners]
    answers = np.where(rows.answers < 0, -1, answers).astype(np.int64)
    truths = np.full(len(rows.items), -1)
    truths[rows.owners[rows.right]] = answers[rows.right]
    # Weights can only matter where a right and a wrong answer meet.
    contested = np.intersect1d(rows.owners[rows.right], rows.owners[~rows.right & (answers >= 0)])
    weights = np.vstack([np.ones(len(answers)), weights])
    wins = np.zeros((len(rows.items), len(weights), len(sizes)))
    columns = np.ascontiguousarray(sizes, np.int64)
    seeds, options = rows.items.astype(np.uint64), (orders, draw == "pool", ties == "split")

    def walk(items: Ints) -> None:
        _count_wins(items, seeds, rows.starts, answers, truths, weights, columns, *options, wins)

    depths = sizes[-1] if draw == "pool" else np.minimum(rows.sizes[contested], sizes[-1])
    steps = int(np.broadcast_to(depths, len(contested)).sum()) * orders * len(weights)
    calls = min(steps // _STEPS_A_CALL, len(contested)) + 1
    list(thread_map(walk, np.array_split(contested, calls)))
    return (wins[:, 1:] - wins[:, :1]) / orders


@kernel()
def _count_wins(
    items: Ints,
    seeds: Ints,
    starts: Ints,
    answers: Ints,
    truths: Ints,
    weights: Floats,
    sizes: Ints,
    orders: int,
    pool: bool,
    split: bool,
    wins: Floats,
) -> None:
    for item in items:
        first, votes, truth = starts[item], starts[item + 1] - starts[item], truths[item]
        depth = sizes[-1] if pool else min(sizes[-1], votes)
        deck, swaps = np.empty(votes, np.int64), np.empty(depth, np.int64)
        drawn, seen = np.empty(depth, np.int64), np.empty(votes, np.int64)
        # By answer: the weight of its votes, and how many of them have none.
        sums, unknown = np.zeros(votes), np.zeros(votes)
        for place in range(votes):
            deck[place] = first + place
        for order in range(orders):
            state = _mixed(_mixed(seeds[item]) + np.uint64(order))
            for step in range(depth):
                state = _mixed(state)
                least = 0 if pool else step
                swaps[step] = least + (np.int64(state >> np.uint64(33)) * (votes - least) >> 31)
                drawn[step] = deck[swaps[step]]
                deck[swaps[step]] = drawn[step] if pool else deck[step]
            for step in range(depth):
                deck[swaps[step]] = first + swaps[step]

            for weighting in range(len(weights)):
                step, distinct, known, total = 0, 0, 0, 0.0
                top, top_unknown = 0.0, 0.0  # the most of either that any rival has
                for column in range(len(sizes)):
                    while step < min(sizes[column], depth):
                        answer, weight = answers[drawn[step]], weights[weighting, drawn[step]]
                        step += 1
                        if answer < 0:
                            continue
                        if sums[answer] + unknown[answer] == 0:
                            seen[distinct] = answer
                            distinct += 1
                        if np.isnan(weight):
                            unknown[answer] += 1
                            top_unknown = max(top_unknown, unknown[answer] * (answer != truth))
                        else:
                            sums[answer] += weight
                            known, total = known + 1, total + weight
                            top = max(top, sums[answer] * (answer != truth))
                    average = total / known if known else 1.0
                    own = sums[truth] + unknown[truth] * average
                    if own == 0 or own < top * (1 - ROUNDING):
                        continue
                    leaders = 1.0
                    if top + top_unknown * average >= own * (1 - ROUNDING):
                        for answer in seen[:distinct]:
                            rival = (sums[answer] + unknown[answer] * average) * (answer != truth)
                            if rival >= own * (1 - ROUNDING):
                                tied = split and own >= rival * (1 - ROUNDING)
                                leaders += 1 if tied else np.inf
                    wins[item, weighting, column] += 1 / leaders
                for answer in seen[:distinct]:
                    sums[answer] = unknown[answer] = 0


@kernel(inline="always")
def _mixed(word: np.uint64) -> np.uint64:
    """A step of SplitMix64."""
    word = word + np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)
