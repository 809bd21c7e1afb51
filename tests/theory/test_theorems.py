"""Theorems 1 to 5 as properties of any pool, and the cases where the paper needs correcting."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.theory.oracles import HALF, pools
from votecast.theory import (
    ItemAccuracies,
    MonteCarloMatrix,
    jury_accuracy,
    jury_distribution,
    majority_accuracy,
)

classes = st.lists(st.sampled_from([1, -1]), min_size=8, max_size=8)


def class_shares(pool, truth):
    """For each item, the weight of the voters who say +1, and of those who say -1."""
    for row, true in zip(pool.rows, truth, strict=True):
        said = [true if mark else -true for mark in row]
        yield {c: sum(q for q, s in zip(pool.q, said, strict=True) if s == c) for c in (1, -1)}


@given(pools(8, 8), classes)
def test_theorem_1_the_score_has_the_truths_sign_where_p_is_above_half(pool, truth):
    truth = truth[: len(pool.rows)]
    scores = pool.matrix.ensemble_scores(truth)
    assert scores.tolist() == [float(s[1] - s[-1]) for s in class_shares(pool, truth)]
    assert np.sign(scores * truth).tolist() == [(p > HALF) - (p < HALF) for p in pool.p]


@given(pools(8, 8))
def test_theorem_2_one_vote_bounds_the_limit(pool):
    matrix = pool.matrix
    r, rho = sum(map(Fraction.__mul__, pool.d, pool.p)), pool.mass(lambda p: p > HALF)
    assert (matrix.single, matrix.strict_limit) == (float(r), float(rho))
    assert matrix.limit_bounds == pytest.approx((max(0, 2 * r - 1), min(1, 2 * r)))
    assert matrix.limit_bounds[0] - 1e-15 <= matrix.strict_limit <= matrix.limit_bounds[1]
    assert matrix.strict_limit < 2 * matrix.single <= 2 * matrix.best_single or r == rho == 0
    assert matrix.voter_weights @ matrix.voter_accuracies == pytest.approx(r)  # equation (4)


@given(pools(8, 8), classes)
def test_theorems_3_and_4_margin_and_order_correctness_follow_their_definitions(pool, truth):
    truth = truth[: len(pool.rows)]
    leads = [s[true] - s[-true] for s, true in zip(class_shares(pool, truth), truth, strict=True)]
    assert pool.matrix.margins.tolist() == list(map(float, leads))
    assert pool.matrix.margins == pytest.approx(2 * pool.matrix.item_accuracies - 1)
    assert pool.matrix.order_correct.tolist() == [lead > 0 for lead in leads]


@given(pools(8, 8), st.sampled_from(["split", "wrong"]))
def test_theorem_5_items_move_steadily_to_one_zero_or_half(pool, ties):
    matrix = pool.matrix
    ends = np.array([1 if p > HALF else 0 if p < HALF else 0.5 for p in pool.p])
    gaps = [abs(matrix.amplified(size, ties=ties) - ends) for size in (1, 3, 5, 51, 1001)]
    assert np.all(np.diff(gaps, axis=0) <= 0)
    assert matrix.amplified(10**10, ties=ties) == pytest.approx(ends, abs=1e-5)
    assert matrix.accuracy(10**10, ties=ties) == pytest.approx(matrix.limit, abs=1e-5)
    assert matrix.variance(10**10 + 1) == pytest.approx(matrix.limit_variance())


def test_tie_mass_keeps_the_mean_off_rho_and_the_variance_off_zero():
    matrix = MonteCarloMatrix([[1, 0]])
    assert (matrix.strict_limit, matrix.limit, matrix.accuracy(1001)) == (0, 0.5, 0.5)
    assert matrix.limit_variance(redraw="occurrence", occurrences=10) == 1 / 40


def test_accuracy_rises_over_odd_sizes_only():
    strict = majority_accuracy(0.6, [1, 2, 3, 4], ties="wrong")
    assert strict == pytest.approx([0.6, 0.36, 0.648, 0.4752])


def test_equation_10_multiplies_its_inner_sums():
    assert jury_distribution([2 / 3, 1 / 3]).probabilities == pytest.approx([2 / 9, 5 / 9, 2 / 9])


def test_a_few_votes_can_beat_every_voter_although_the_rule_says_select():
    rows = [np.roll(row, k) for row in ([1, 1, 1, 1, 0], [1, 1, 0, 0, 0]) for k in range(5)]
    matrix = MonteCarloMatrix(rows)
    assert (matrix.rough_rule().advice, matrix.best_single) == ("select", 0.6)
    assert matrix.accuracy(5) == pytest.approx(0.62976)


def test_a_hundred_items_do_not_make_the_distribution_normal():
    items = ItemAccuracies([0.7] * 60 + [0.4] * 40)
    assert items.distribution(101).normal_distance == pytest.approx(0.16, abs=0.005)
    assert items.distribution(1).normal_distance < 0.01


def test_a_jury_can_gain_with_a_voter_worse_than_chance():
    assert jury_accuracy([0.7, 0.7, 0.7, 0.7, 0.45]) > 0.7
