"""Best-of-n and the weighted vote on one item, by trying every draw."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import numpy as np

import votecast as vc


def mean_over_draws(judge, votes, size, draw):
    """`votes` are (answer, score) pairs; the truth is "t"."""
    size = size if draw == "pool" else min(size, len(votes))
    draws = list(product(votes, repeat=size) if draw == "pool" else combinations(votes, size))
    return sum(judge([vote for vote in drawn if vote[0]]) for drawn in draws) / len(draws)


def best_of(drawn, ties):
    ranked = [(answer, -math.inf if score is None else score) for answer, score in drawn]
    top = [answer for answer, score in ranked if score == max(score for _, score in ranked)]
    share = Fraction(top.count("t"), max(len(top), 1))
    return share if ties == "split" or share == 1 else Fraction(0)


def weighed(drawn, ties):
    """A vote weighs 2 ** score, in exact fractions."""
    known = [Fraction(2) ** score for _, score in drawn if score is not None]
    average, totals = sum(known) / len(known) if known else 1, Counter()
    for answer, score in drawn:
        totals[answer] += average if score is None else Fraction(2) ** score
    leaders = [answer for answer in totals if totals[answer] == max(totals.values())]
    return Fraction("t" in leaders and (ties == "split" or len(leaders) == 1), max(len(leaders), 1))


def verified(strength, items=120, votes=8, seed=0):
    """Answers, truths and scores that are `strength` standard deviations higher when right."""
    rng = np.random.default_rng(seed)
    right = rng.random((items, votes)) < rng.beta(1.2, 1.2, (items, 1))
    answers = np.where(right, "t", rng.choice(["a", "b"], right.shape))
    return answers, ["t"] * items, strength * right + rng.normal(size=right.shape)


def verified_votes(strength, *, clusters=None, **shape):
    answers, truths, scores = verified(strength, **shape)
    return vc.Votes(answers, truths, scores=scores, clusters=clusters)
