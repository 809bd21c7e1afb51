"""The paper's definitions, followed literally in exact fractions."""

import itertools
import math
from collections import Counter
from fractions import Fraction

from hypothesis import strategies as st

from votecast.theory import MonteCarloMatrix

HALF = Fraction(1, 2)


def credit(right, size, ties):
    return 1 if 2 * right > size else HALF if 2 * right == size and ties == "split" else 0


def majority(p, size, ties):
    a, b = p.numerator, p.denominator
    ways = (math.comb(size, t) * a**t * (b - a) ** (size - t) for t in range(size + 1))
    return Fraction(sum(way * credit(t, size, ties) for t, way in enumerate(ways))) / b**size


def log_of(fraction):
    if fraction > HALF:
        return math.log1p(-float(1 - fraction))
    return math.log(fraction.numerator) - math.log(fraction.denominator) if fraction else -math.inf


def independent_sum(chances, weights):
    law = {Fraction(0): Fraction(1)}
    for chance, weight in zip(chances, weights, strict=True):
        grown = Counter()
        for value, mass in law.items():
            grown[value] += mass * (1 - chance)
            grown[value + weight] += mass * chance
        law = +grown
    return law


def variance_of(law):
    mean = sum(value * mass for value, mass in law.items())
    return sum((value - mean) ** 2 * mass for value, mass in law.items())


def as_dict(distribution):
    pairs = zip(distribution.values.tolist(), distribution.probabilities.tolist(), strict=True)
    return {value: chance for value, chance in pairs if chance}


def as_floats(law):
    return {float(value): float(mass) for value, mass in law.items() if mass}


class Exact:
    def __init__(self, rows, d, q):
        self.rows, self.counts = rows, d
        self.d = [Fraction(weight, sum(d)) for weight in d]
        self.q = [Fraction(weight, sum(q)) for weight in q]
        self.p = [sum(w * mark for w, mark in zip(self.q, row, strict=True)) for row in rows]
        # The library gets what a user would type: rounded shares.
        self.matrix = MonteCarloMatrix(
            rows, item_weights=list(map(float, self.d)), voter_weights=list(map(float, self.q))
        )

    def __repr__(self):
        return f"Exact({self.rows}, {self.d}, {self.q})"

    def mass(self, test):
        return sum(d for d, p in zip(self.d, self.p, strict=True) if test(p))

    def shared(self, size, ties):
        law = Counter()
        for drawn in itertools.combinations_with_replacement(range(len(self.q)), size):
            orders = math.factorial(size) // math.prod(map(math.factorial, Counter(drawn).values()))
            chance = orders * math.prod(self.q[j] for j in drawn)
            credits = [credit(sum(row[j] for j in drawn), size, ties) for row in self.rows]
            for value, mass in independent_sum(credits, self.d).items():
                law[value] += chance * mass
        return +law


@st.composite
def pools(draw, items=5, voters=4):
    def weights(count):
        return draw(st.lists(st.integers(0, 5), min_size=count, max_size=count).filter(any))

    height, width = draw(st.integers(1, items)), draw(st.integers(1, voters))
    row = st.lists(st.integers(0, 1), min_size=width, max_size=width)
    rows = draw(st.lists(row, min_size=height, max_size=height))
    return Exact(rows, weights(height), weights(width))
