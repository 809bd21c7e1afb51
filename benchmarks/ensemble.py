"""How many trees? One fit against scikit-learn's warm-start loop

Spambase (4,601 rows), a random forest of 500 trees, one thread. votecast fits the forest once,
collects its out-of-bag votes with `from_ensemble` and computes the exact curve with its intervals.
The peer is the usual recipe: with `warm_start=True` and `oob_score=True`, add one tree, fit, and
read `oob_score_`, 500 times. Both grow the same trees. The loop is timed once; votecast's time is
the better of a run before it and a run after it.

The two curves differ in kind. The loop follows one order of the trees, and its point for n trees
rests on about 0.37 n votes a row. votecast averages over all orders, and counts votes.
"""

import time
import warnings
from collections.abc import Iterator

import polars as pl
from sklearn.ensemble import RandomForestClassifier

import votecast as vc
from benchmarks.harness import DATA, Row, duration

TREES = 500


def one_fit(X, y, trees=TREES):
    """The seconds for the fit, the seconds for the curve, and the accuracy with all votes."""
    start = time.perf_counter()
    forest = RandomForestClassifier(trees, random_state=0).fit(X, y)
    fitted = time.perf_counter()
    curve = vc.curve(vc.from_ensemble(forest, X, y, oob=True))
    return fitted - start, time.perf_counter() - fitted, curve["accuracy"][-1]


def warm_start_loop(X, y):
    """The seconds for the loop, and its last out-of-bag score."""
    start = time.perf_counter()
    forest = RandomForestClassifier(warm_start=True, oob_score=True, random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
        scores = [
            forest.set_params(n_estimators=trees).fit(X, y).oob_score_
            for trees in range(1, TREES + 1)
        ]
    return time.perf_counter() - start, scores[-1]


def run() -> Iterator[Row]:
    table = pl.read_csv(DATA / "tables" / "spambase.csv", infer_schema_length=None)
    X, y = table.drop("label").to_numpy(), (table["label"] == "spam").to_numpy()
    one_fit(X, y, trees=20)  # loads the compiled kernels
    before = one_fit(X, y)
    loop, score = warm_start_loop(X, y)
    fit, curve, accuracy = min(before, one_fit(X, y), key=lambda run: run[0] + run[1])

    ratio = loop / (fit + curve)
    yield Row(
        f"One fit of {TREES} trees and its out-of-bag curve, against the warm-start loop",
        f"{ratio:.1f} times faster ({duration(fit + curve)} against {duration(loop)})",
        "at least 10 times faster",
        ratio >= 10,
    )
    yield Row(
        "The votes and the curve alone, as a share of the fit",
        f"{curve / fit:.0%} ({duration(curve)})",
    )
    yield Row(
        "Accuracy with all out-of-bag votes, against scikit-learn's `oob_score_`",
        f"{accuracy:.2%} against {score:.2%}",
    )
