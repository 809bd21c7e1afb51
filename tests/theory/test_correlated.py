from fractions import Fraction
from math import comb, log, prod

import numpy as np
import pytest

import votecast as vc
from votecast.theory import majority_accuracy, majority_error, majority_limit, size_needed


def urn_accuracy(p, size, correlation, tie):
    """Polya's urn in exact fractions: each vote drawn makes its own kind more likely."""
    step = correlation / (1 - correlation)

    def rising(start, count):
        return prod(start + turn * step for turn in range(count))

    return sum(
        comb(size, k) * rising(p, k) * rising(1 - p, size - k) * (1 if 2 * k > size else tie)
        for k in range((size + 1) // 2, size + 1)
    ) / rising(1, size)


@pytest.mark.parametrize("correlation", ["1e-12", "0.001", "0.2", "0.999"])
@pytest.mark.parametrize(("ties", "tie"), [("split", Fraction(1, 2)), ("wrong", 0)])
def test_both_tails_match_the_urn(correlation, ties, tie):
    sizes, settings = [1, 2, 3, 10, 41], {"ties": ties, "correlation": float(correlation)}
    for p in ("0", "0.02", "0.5", "0.65", "0.99", "1"):
        exact = [urn_accuracy(Fraction(p), size, Fraction(correlation), tie) for size in sizes]
        right, wrong = (f(float(p), sizes, **settings) for f in (majority_accuracy, majority_error))
        np.testing.assert_allclose(right, [float(each) for each in exact], rtol=1e-11)
        np.testing.assert_allclose(wrong, [float(1 - each) for each in exact], rtol=1e-11)


def test_the_ends_are_the_independent_jury_and_one_voter():
    nearly = majority_error(0.9, 10_001, correlation=1e-300, log=True)
    assert nearly == pytest.approx(majority_error(0.9, 10_001, log=True), rel=1e-12)
    assert majority_accuracy(0.7, 100, correlation=1, log=True) == pytest.approx(log(0.7))
    for correlation in (0, 1e-300):
        limits = majority_limit([0, 0.4, 0.5, 0.6, 1], correlation=correlation)
        assert limits.tolist() == [0, 0, 0.5, 1, 1]


def test_accuracy_rises_to_the_ceiling_and_no_size_passes_it():
    ceiling = majority_limit(0.75, correlation=0.2)
    assert ceiling == pytest.approx(1 - 0.5**3)  # the beta law with parameters 3 and 1
    accuracy = majority_accuracy(0.75, [1, 3, 11, 101, 100_001], correlation=0.2)
    assert (np.diff(accuracy) > 0).all() and 0 < ceiling - accuracy[-1] < 1e-5
    assert size_needed(0.75, 0.875, correlation=0.2) is None
    size = size_needed(0.75, 0.872, correlation=0.2)
    short, enough = majority_accuracy(0.75, [size - 2, size], correlation=0.2)
    assert short < 0.872 <= enough


def test_it_is_the_correlation_that_a_report_measures():
    rng = np.random.default_rng(0)
    right = rng.random((4000, 9)) < rng.beta(3, 1, (4000, 1))
    votes = vc.Votes(np.where(right, "yes", "no"), ["yes"] * 4000, named_voters=True)
    measured = vc.analyze(votes).to_dict()["voters"]["diversity"]["correlation"]
    assert measured["value"] == pytest.approx(0.2, abs=0.025)  # four standard errors
    expected = majority_accuracy(right.mean(), 9, correlation=measured["value"])
    assert np.mean(right.sum(axis=1) > 4) == pytest.approx(expected, abs=0.01)
