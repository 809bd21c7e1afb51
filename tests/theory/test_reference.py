"""Every value of reference/paper.json, through the public interface.

Each section is rebuilt whole and compared with its keys, so a key that nothing computes fails.
"""

import json
from fractions import Fraction

import numpy as np
import pytest

from votecast import theory

# Sections and keys that belong to other parts, and are checked there.
ELSEWHERE = {"plurality_truth_first_random_ties"}
MOONS = {"moons_printed_and_old_defaults", "moons_sklearn_1_9_1"}


def decoded(node):
    if isinstance(node, dict):
        return float(node["dec"]) if "dec" in node else {k: decoded(v) for k, v in node.items()}
    return [decoded(value) for value in node] if isinstance(node, list) else node


@pytest.fixture(scope="module")
def reference(shared):
    return decoded(json.loads((shared / "reference" / "paper.json").read_text()))


def assert_same(found, expected, place=""):
    if isinstance(expected, dict):
        assert set(found) == set(expected), place
        for key in expected:
            assert_same(found[key], expected[key], f"{place}/{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{place}/{index}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-10, abs=0), place
    else:
        assert found == expected, place


def by_fraction(distribution):
    assert distribution.runs is None
    pairs = zip(distribution.values, distribution.probabilities, strict=True)
    return {str(Fraction(value).limit_denominator(1000)): chance for value, chance in pairs}


def lecture(given):
    right, chances = theory.jury_outcomes([0.65] * 3)
    return {
        "rows_by_number_wrong": [chances[(~right).sum(axis=1) == n][0] for n in range(4)],
        "error_3": theory.majority_error(0.65, 3),
        "exactly_13_of_25": theory.jury_distribution([0.65] * 25).probabilities[12],
        "error_25": theory.majority_error(0.65, 25),
        "curve_25": {e: theory.majority_error(1 - float(e), 25) for e in given["curve_25"]},
        **{key: given[key] for key in MOONS},  # in tests/paper
    }


def figure5(given):
    items = theory.ItemAccuracies(given["p"], item_weights=given["d"])
    sizes = np.arange(1, 1002)
    return {
        "p": items.item_accuracies,
        "d": items.item_weights,
        "r": items.single,
        "rho": items.strict_limit,
        "E_odd": {size: items.accuracy(int(size)) for size in given["E_odd"]},
        "E_even_tie_wrong": {
            size: items.accuracy(int(size), ties="wrong") for size in given["E_even_tie_wrong"]
        },
        "peak_T": sizes[items.accuracy(sizes).argmax()],
        "peak": items.accuracy(sizes).max(),
        "peak_T_over_all_T_tie_wrong": sizes[items.accuracy(sizes, ties="wrong").argmax()],
    }


def weighted(given):
    matrix = theory.MonteCarloMatrix(
        given["M_rows_are_items"], item_weights=given["d"], voter_weights=given["q"]
    )
    anew = {"redraw": "occurrence", "occurrences": given["N_prime"]}

    def at(size):
        parts = matrix.bias_variance(size, ties="wrong")
        return {
            "pi": matrix.amplified(size, ties="wrong"),
            "E": matrix.accuracy(size, ties="wrong"),
            "E_coin": matrix.accuracy(size),
            "VAR": matrix.variance(size, ties="wrong", **anew),
            "VAR_star": matrix.variance(size, ties="wrong", redraw="item"),
            "VAR_shared": matrix.variance(size, ties="wrong", redraw="never"),
            "theta_by_number_correct": matrix.distribution(
                size, ties="wrong", **anew
            ).probabilities,
            "dist_star": by_fraction(matrix.distribution(size, ties="wrong", redraw="item")),
            "dist_shared": by_fraction(matrix.distribution(size, ties="wrong", redraw="never")),
            "eta": matrix.selection_chance(size),
            "dist_best_of_T": by_fraction(matrix.best_of(size)),
            "E_best_of_T": matrix.best_of(size).mean,
            "bias": parts.bias,
            "variance_unbiased": parts.harmful_variance,
            "variance_biased": parts.helpful_variance,
        }

    return {
        "M_rows_are_items": matrix.correct,
        "d": matrix.item_weights,
        "q": matrix.voter_weights,
        "N_prime": len(matrix.distribution(1, **anew).values) - 1,
        "p": matrix.item_accuracies,
        "r_j": matrix.voter_accuracies,
        "r": matrix.single,
        "tau": matrix.best_single,
        "rho": matrix.strict_limit,
        "tie_mass": matrix.tie_mass,
        "chi": matrix.share_reaching(),
        "margin": matrix.margins,
        "limit_E": matrix.limit,
        "limit_VAR": matrix.limit_variance(**anew),
        "limit_VAR_star": matrix.limit_variance(redraw="item"),
        "by_T": {size: at(int(size)) for size in given["by_T"]},
    }


def tails(given):
    return [
        {
            "T": case["T"],
            "p": case["p"],
            "error": theory.majority_error(float(case["p"]), case["T"]),
            "log_error": theory.majority_error(float(case["p"]), case["T"], log=True),
            "accuracy": theory.majority_accuracy(float(case["p"]), case["T"]),
        }
        for case in given
    ]


def precise_rule(given):
    def solved(case):
        matrix = theory.MonteCarloMatrix(case["M"], item_weights=case["d"], voter_weights=case["q"])
        rule = matrix.precise_rule(case["target"], risk=case["delta"])
        assert rule.runs is None
        return {
            **{key: case[key] for key in ("M", "d", "q", "target", "delta")},
            "T_selection": rule.selection_size,
            "T_combination_shared": rule.combination_size,
        }

    return [solved(case) for case in given]


SECTIONS = {
    "lecture": lecture,
    "figure5": figure5,
    "weighted_with_tie": weighted,
    "weighted_no_tie": weighted,
    "tails": tails,
    "precise_rule": precise_rule,
}


@pytest.mark.parametrize("section", SECTIONS)
def test_section_matches_the_reference(reference, section):
    assert_same(SECTIONS[section](reference[section]), reference[section], section)


def test_no_section_goes_unchecked(reference):
    assert set(reference) == {"_about", *SECTIONS, *ELSEWHERE}
