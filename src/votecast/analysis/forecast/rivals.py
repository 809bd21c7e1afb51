"""How large a share the right answer needs, given how the wrong votes scatter.

Wrong votes follow a Pitman-Yor urn, which spans one wrong answer, a few options and open answers.
If the strongest rival draws the part m of them, the right answer wins in the end when its share of
all answers is above m / (1 + m). That is the bar: 1/2 with two answers, and lower with more.
"""

import math

import numpy as np
from scipy.special import gammaln

from votecast.analysis.forecast.patterns import Patterns
from votecast.analysis.forecast.shares import BINS, EDGES
from votecast.base.arrays import Floats, Ints
from votecast.votes.tally import Tally

BARS = EDGES[: BINS // 2 + 1]

# (discount, strength). A negative discount allows only strength / -discount rivals.
_URNS = np.array(
    [(-1.0, 1.0)]
    + [(-each, each * rivals) for rivals in (2, 3, 5, 9) for each in (0.125, 0.25, 0.5, 1, 2, 8)]
    + [(discount, 2.0**power) for discount in (0, 0.25, 0.5) for power in range(-3, 5)]
)
_TWO_ANSWERS = 0.25  # the prior chance of the first urn
_DRAWS_AN_ITEM, _MOST_DRAWS = 80, 16_000
_UNSEEN_RIVALS = 4


def bar_chances(tally: Tally, patterns: Patterns) -> Floats:
    """patterns x bars: where the bar of an item with that pattern lies."""
    rows, in_all = len(patterns.mass), min(_DRAWS_AN_ITEM * patterns.items, _MOST_DRAWS)
    draws = np.ceil(in_all * (patterns.mass + 1 / rows) / 2).astype(np.int64)
    owners = np.repeat(np.arange(rows), draws)
    rng = np.random.default_rng(0)
    urns = _URNS[rng.choice(len(_URNS), len(owners), p=_urn_chances(tally, patterns))]
    strongest = _strongest_rival(patterns, owners, urns, rng)
    place = np.interp(strongest / (1 + strongest), BARS, np.arange(len(BARS)))
    below = np.minimum(place.astype(np.int64), len(BARS) - 2)
    places, size = owners * len(BARS) + below, rows * len(BARS)
    counts = np.bincount(places, 1 - (place - below), size)
    counts += np.bincount(places + 1, place - below, size)
    return counts.reshape(rows, -1) / draws[:, None]


def _urn_chances(tally: Tally, patterns: Patterns) -> Floats:
    """Each urn's posterior chance, from how the wrong votes of every item fell into answers."""
    discount, strength = _URNS.T
    rivals = np.diff(tally.starts) - (tally.right_counts > 0)
    wrong = tally.sizes - tally.blanks - tally.right_counts
    with_more = np.cumsum(np.bincount(rivals)[::-1])[::-1][2:]  # items with over 1, 2, ... rivals
    openings = strength[:, None] + np.outer(discount, np.arange(1, len(with_more) + 1))
    possible = (openings > 0).all(axis=1)
    logs = np.full(len(_URNS), -np.inf)
    logs[possible] = np.log(openings[possible]) @ with_more
    logs += _log_rising(1 - discount, tally.counts[~tally.right] - 1)
    logs -= _log_rising(1 + strength, wrong[wrong > 0] - 1)
    logs[0] += math.log(_TWO_ANSWERS / (1 - _TWO_ANSWERS) * (len(_URNS) - 1))
    chances = np.exp(logs - logs.max())
    return chances / chances.sum()


def _log_rising(starts: Floats, lengths: Ints) -> Floats:
    """For each start s, the sum over `lengths` n of log(s (s + 1) ... (s + n - 1))."""
    distinct, repeats = np.unique(lengths, return_counts=True)
    return (gammaln(starts[:, None] + distinct) - gammaln(starts[:, None])) @ repeats


def _strongest_rival(
    patterns: Patterns, owners: Ints, urns: Floats, rng: np.random.Generator
) -> Floats:
    """Draw the strongest rival's part of the wrong votes, once for each entry of `owners`."""
    discount, strength = urns.T
    counts, rivals = patterns.leading[owners], patterns.rivals[owners]
    leading = rng.standard_gamma(np.where(counts > 0, counts - discount[:, None], 0))
    lesser_votes = patterns.wrong[owners] - counts.sum(axis=1)
    lesser = rng.standard_gamma(lesser_votes - discount * np.maximum(rivals - counts.shape[1], 0))
    unseen = rng.standard_gamma(np.maximum(strength + discount * rivals, 0))
    unseen[rivals == 0] = 1
    total = leading.sum(axis=1) + lesser + unseen
    strongest = leading.max(axis=1)
    for rank in range(1, _UNSEEN_RIVALS + 1):  # break the unseen part like a stick
        rest = np.maximum(strength + discount * (rivals + rank), 1e-9)
        piece = unseen * rng.beta(1 - discount, rest)
        strongest, unseen = np.maximum(strongest, piece), unseen - piece
    return strongest / total
