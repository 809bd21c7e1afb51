"""Means and medians of ratings, against enumeration and simulation."""

from itertools import combinations, product

import numpy as np
import pytest

import votecast as vc

RATINGS = [[55, 29, 50, 50, 37], [66, 57.5, 65, -3], [10], [80, 20, 45, 47, 90]]
TRUTH = [40, 56, 12.5, 50]


def enumerated(subsets, combine, metric, size):
    losses = [
        np.mean(
            [
                abs(getattr(np, combine)(some) - truth) ** (2 - (metric == "mae"))
                for some in subsets(own, size)
            ]
        )
        for own, truth in zip(RATINGS, TRUTH, strict=True)
    ]
    return np.mean(losses) ** (0.5 if metric == "rmse" else 1)


SUBSETS = {
    "fresh": lambda own, size: combinations(own, min(size, len(own))),
    "pool": lambda own, size: product(own, repeat=size),
}


@pytest.mark.parametrize("draw", SUBSETS)
@pytest.mark.parametrize("metric", ["rmse", "mse", "mae"])
@pytest.mark.parametrize("combine", ["mean", "median"])
def test_errors_equal_those_of_every_subset(combine, metric, draw):
    votes = vc.Votes([[*own, None] for own in RATINGS] + [["NA"]], [*TRUTH, 3])
    curve = vc.curve(votes, combine=combine, metric=metric, draw=draw)
    expected = [enumerated(SUBSETS[draw], combine, metric, size) for size in range(1, 6)]
    exact = combine == "mean" and metric != "mae"
    close = 1e-12 if exact else {"fresh": 0.04, "pool": 0.12}[draw]
    assert curve[metric].to_list() == pytest.approx(expected, rel=close)
    assert curve["kind"][0] == ("exact" if exact else "sampled")
    assert (curve["kind"][1] == "partial") == (draw == "fresh")


def test_the_order_of_votes_changes_nothing():
    turned = vc.Votes([own[::-1] for own in RATINGS], TRUTH)
    plain = vc.Votes(RATINGS, TRUTH)
    assert vc.curve(turned, combine="median").equals(vc.curve(plain, combine="median"))


def test_numbers_far_from_zero_keep_their_precision():
    far = vc.Votes([[1e12 + one for one in own] for own in RATINGS], [1e12 + one for one in TRUTH])
    near = vc.curve(vc.Votes(RATINGS, TRUTH), combine="mean")["rmse"]
    assert vc.curve(far, combine="mean")["rmse"].to_list() == pytest.approx(near, rel=1e-4)


def test_voter_weights_give_the_weighted_mean():
    votes = vc.Votes(
        [[1, 5, 100], [2, 4, 100]], [0, 0], voters=list("abc"), voter_weights=[3, 1, 0]
    )
    report = vc.analyze(votes, combine="mean", metric="mae")
    assert report.limit.value == pytest.approx(2.25)
    assert report.single == pytest.approx(2.25, rel=0.05)
    drawn = vc.curve(votes, combine="mean", metric="mse", sizes=[1, 9])  # by weight, from the pool
    assert drawn["mse"].to_list() == pytest.approx([5.125 + 1.875 / size for size in (1, 9)])
    with pytest.raises(vc.VotecastError, match="unequal weights"):
        vc.curve(votes, combine="mean", draw="fresh")


def test_the_forecast_and_the_standard_error_are_those_of_new_raters():
    rng = np.random.default_rng(0)
    truth = rng.normal(50, 10, 3000)
    ratings = (truth + rng.normal(0, 1, 3000))[:, None] + rng.normal(0, 4, (3000, 3))
    sizes = np.array([1, 3, 16])
    known = vc.curve(vc.Votes(ratings, truth), combine="mean", metric="mse", sizes=sizes)
    assert known["mse"].to_list() == pytest.approx(1 + 16 / sizes, abs=0.5)
    unknown = vc.curve(vc.Votes(ratings), combine="mean", sizes=sizes)
    assert unknown["standard_error"].to_list() == pytest.approx(4 / np.sqrt(sizes), rel=0.03)
    assert known["kind"].to_list() == unknown["kind"].to_list() == ["exact", "exact", "forecast"]


@pytest.mark.parametrize(("law", "close"), [("normal", 0.04), ("laplace", 0.2), ("uniform", 0.2)])
def test_the_medians_standard_error_is_that_of_new_raters(law, close):
    draw = getattr(np.random.default_rng(0), law)
    ratings = [own[: 8 + place % 3] for place, own in enumerate(draw(size=(900, 10)).tolist())]
    curve = vc.curve(vc.Votes(ratings), combine="median", sizes=[1, 3, 4, 6, 9, 12])
    expected = [np.median(draw(size=(20_000, size)), axis=1).std() for size in curve["size"]]
    assert curve["standard_error"][:3].to_list() == pytest.approx(expected[:3], rel=0.04)
    # Beyond half of the votes it assumes normal errors.
    assert curve["standard_error"].to_list() == pytest.approx(expected, rel=close)
    assert curve["kind"][-1] == "forecast"


def test_a_decimal_comma_is_read_and_a_doubtful_comma_is_not():
    assert vc.curve(vc.Votes([["4,5", "3"]], ["4"]), combine="mean")["rmse"][-1] == 0.25
    with pytest.raises(vc.VotecastError, match="'1,000'"):
        vc.curve(vc.Votes([["1,000", "3"]], ["4"]), combine="mean")


@pytest.mark.parametrize(
    ("answers", "truth", "message"),
    [
        ([[1], [2, "good"]], [1, 2], "item '1' has the answer 'good'"),
        ([[1, "inf"]], [1], "the answer 'inf'"),
        ([[1, 2]], ["high"], "the truth 'high'"),
        ([[None]], [1], "Every vote is blank"),
        ([[1], [2]], None, "two numbers"),
    ],
)
def test_what_is_no_number_is_refused(answers, truth, message):
    with pytest.raises(vc.VotecastError, match=message):
        vc.curve(vc.Votes(answers, truth), combine="mean")
