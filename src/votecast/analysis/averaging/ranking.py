"""The area under the ROC curve, and average precision, with each item's influence on them."""

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.kernels import kernel


@kernel()
def rank_metric(
    scores: Floats,
    orders: Ints,
    positive: Bools,
    weights: Floats,
    precision: bool,
    influences: Floats,
) -> float:
    """The sum of the metric over the rows of `scores`, which `orders` sorts. It adds influences.

    For the area these are the placements of DeLong, DeLong and Clarke-Pearson (1988).
    """
    items, positives, negatives, total = len(weights), 0.0, 0.0, 0.0
    for item in range(items):
        positives += weights[item] * positive[item]
        negatives += weights[item] * (not positive[item])
    for row in range(len(scores)):
        order, own = orders[row], scores[row]
        hits, misses = positives, negatives  # the weight at or above the current score
        # How the precisions at lower scores move with one more positive, or negative, above them.
        lift = drop = value = 0.0
        start = 0
        while start < items:
            stop, tied_hits, tied_misses = start, 0.0, 0.0
            while stop == start or (stop < items and own[order[stop]] == own[order[start]]):
                tied_hits += weights[order[stop]] * positive[order[stop]]
                tied_misses += weights[order[stop]] * (not positive[order[stop]])
                stop += 1
            if precision:
                share = hits / (hits + misses) if tied_hits else 0.0
                if tied_hits:
                    lift += tied_hits * (1 - share) / (hits + misses)
                    drop += tied_hits * share / (hits + misses)
                of_hit, of_miss = (share + lift) / positives, -drop / positives
            else:
                share = 1 - (misses - tied_misses / 2) / negatives
                of_hit, of_miss = share / positives, (hits - tied_hits / 2) / positives / negatives
            value += tied_hits * share / positives
            for place in range(start, stop):
                item = order[place]
                influences[item] += weights[item] * (of_hit if positive[item] else of_miss)
            hits, misses, start = hits - tied_hits, misses - tied_misses, stop
        of_miss = 0.0 if precision else value / negatives
        for item in range(items):
            influences[item] -= weights[item] * (value / positives if positive[item] else of_miss)
        total += value
    return total
