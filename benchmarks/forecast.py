"""Forecasts from a pilot

A pilot is 4 or 8 votes an item, drawn at random from the recorded ones, 40 times for each set. It
forecasts size 64 (for crowds, the fewest votes that an item has), and the error is against the
exact curve of all votes. The peers are resampling the pilot (`draw="pool"`) and a line in 1/size
through the exact curve at half the pilot and at all of it. Errors are mean absolute errors in
points, averaged over sets; widths are ratios to Wilson's interval for the same items.

The method's constants were chosen with the LLM and crowd sets in view, and simulated populations
of these kinds. The four forests played no part in that choice.
"""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl
from sklearn import datasets
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import votecast as vc
from benchmarks.harness import DATA, Row, duration
from tests.forecast.populations import POPULATIONS, pilot, tally_of
from votecast.analysis.forecast.forecast import forecast
from votecast.analysis.plurality import item_curves

PILOTS = 40
TARGETS = {4: 0.65, 8: 0.8}


def counts_of(votes: vc.Votes) -> np.ndarray:
    """Items x (blank, right, rival, rival, ...)."""
    tally = votes._record.tally
    ranks = np.arange(len(tally.counts)) - tally.starts[tally.answer_items]
    counts = np.zeros((len(tally.blanks), ranks.max() + 3), np.int64)
    counts[:, 0] = tally.blanks
    counts[tally.answer_items, np.where(tally.right, 1, ranks + 2)] = tally.counts
    return counts


def recorded_sets(folder: str) -> Iterator[np.ndarray]:
    for path in sorted((DATA / folder).glob("*.csv")):
        frame = pl.read_csv(path, infer_schema=False)
        if "model" in frame.columns:
            frame = frame.with_columns(item=pl.col("model") + "/" + pl.col("item")).drop("model")
        yield counts_of(vc.read(frame))


def forest_sets() -> Iterator[np.ndarray]:
    shallow = DecisionTreeClassifier(max_depth=3)
    for model, (features, labels) in (
        (RandomForestClassifier(), datasets.load_digits(return_X_y=True)),
        (ExtraTreesClassifier(), datasets.load_breast_cancer(return_X_y=True)),
        (BaggingClassifier(shallow), datasets.make_hastie_10_2(n_samples=900, random_state=0)),
        (RandomForestClassifier(), datasets.make_moons(900, noise=0.35, random_state=0)),
    ):
        order = np.random.default_rng(0).permutation(len(labels))
        train, test = np.array_split(order[:800], 2)
        model.set_params(n_estimators=100, random_state=0).fit(features[train], labels[train])
        yield counts_of(vc.from_ensemble(model, features[test], labels[test]))


def simulated_sets() -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    for population in POPULATIONS.values():
        yield rng.multinomial(100, population(rng, 300))


def subsample(counts: np.ndarray, votes: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `votes` of each item's votes without replacement, one answer at a time."""
    drawn, wanted, rest = np.zeros_like(counts), np.full(len(counts), votes), counts.sum(axis=1)
    for answer, column in enumerate(counts.T):
        rest = rest - column
        drawn[:, answer] = rng.hypergeometric(column, rest, wanted)
        wanted = wanted - drawn[:, answer]
    return drawn


def backtest(counts: np.ndarray, votes: int, pilots: int = PILOTS) -> np.ndarray:
    """Mean errors of the forecast, of resampling and of the line; then coverage and width."""
    size, items, z = min(64, counts.sum(axis=1).min()), len(counts), 1.96
    value = item_curves(tally_of(counts), [size]).mean()
    wilson = 2 * z * np.sqrt(value * (1 - value) * items + z * z / 4) / (items + z * z)
    rng, results = np.random.default_rng(votes), []
    for _ in range(pilots):
        tally = tally_of(subsample(counts, votes, rng))
        ahead = forecast(tally, None, np.array([size]), ties="split")
        resampled = item_curves(tally, [size], draw="pool").mean()
        half, whole = item_curves(tally, [votes // 2, votes]).mean(axis=0)
        line = min(whole + (whole - half) * (1 - votes / size), 1)
        errors = 100 * np.abs(np.array([ahead.value[0], resampled, line]) - value)
        low, high = ahead.low[0], ahead.high[0]
        results.append([*errors, low <= value <= high, (high - low) / wilson])
    return np.mean(results, axis=0)


def run() -> Iterator[Row]:
    families = {
        "LLM sets": recorded_sets("llm"),
        "crowd sets": recorded_sets("crowd"),
        "forests": forest_sets(),
        "simulated populations": simulated_sets(),
    }
    for family, generated in families.items():
        sets = list(generated)
        for votes, target in TARGETS.items():
            results = np.array([backtest(counts, votes) for counts in sets])
            error, resampled, line, coverage, width = results.mean(axis=0)
            what = f"{len(sets)} {family}, {votes} votes"
            ratio = error / resampled
            errors = f"{ratio:.2f} ({error:.2f}; resampling {resampled:.2f}, line {line:.2f})"
            held = f"{coverage:.0%} (worst set {results[:, 3].min():.0%})"
            wide = f"{width:.2f} (widest set {results[:, 4].max():.2f})"
            if family == "LLM sets":
                yield Row(
                    f"{what}: error ratio", errors, f"at most {target}", bool(ratio <= target)
                )
                yield Row(f"{what}: coverage", held, "at least 90%", bool(coverage >= 0.9))
                yield Row(f"{what}: width", wide, "at most 2", bool(width <= 2))
            else:
                yield Row(f"{what}: error ratio; coverage; width", f"{errors}; {held}; {wide}")
    for items, votes in ((200, 160), (500, 10_000), (1_000_000, 9)):
        tally = pilot(POPULATIONS["four options"], items, votes)
        start = time.process_time()
        forecast(tally, None, np.array([np.inf]), ties="split")
        spent = duration(time.process_time() - start)
        yield Row(f"Processor time of a forecast, {items:,} items x {votes:,} votes", spent)
