"""Stopping early.

Each file of LLM votes is a set; in the AIME files every model's question is an item. The budget is
40. A rule is calibrated at `max_changed=0.01` on a random half of the items and scored on the other
half, over 200 splits, with 2,000 new random orders of each item's votes. Cells give votes an item,
changed answers and accuracy.

"Beta tuned" is the Beta rule with its threshold chosen on the same half, under the same allowance
for overfitting, and like ours it also stops on a lead that cannot be overtaken. "Beta 0.95" and
"window 5" are as published.

The prior behind the calibrated family was chosen among twelve that were tried on the LLM sets,
which flatters it there. The other sets had no part in that: the crowds, with a budget of 20; the 40
trees of a forest on up to 400 held-out rows of each table; and 400 simulated items with 40 votes
each, whose chances of each answer come from the Dirichlet law that is named, but for a share of
easy items that always get one answer.

The rules of both families cost about the same for the same share of changed answers, but neither
offers every share. On an easy set, going from two equal votes to three is a large step in cost, and
the two families take it at slightly different shares. Which is cheaper then depends on the set.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import cycle, product
from statistics import geometric_mean

import numpy as np
import polars as pl
from scipy.special import betainc
from sklearn.ensemble import RandomForestClassifier

import votecast as vc
from benchmarks.harness import DATA, Row, duration
from votecast.stopping.calibration.family import RULES, family, nested
from votecast.stopping.calibration.replay import Profile, profiles_of, replay
from votecast.stopping.calibration.risk_control import RiskControl, worst_changed

BUDGET, MAX_CHANGED, SPLITS = 40, 0.01, 200
LAWS = ((1, 1), (3, 1, 1, 1), (2, 0.5, 0.3, 0.2, 0.1, 0.1))


def read_profiles(path) -> list[Profile]:
    frame = pl.read_csv(path, infer_schema=False)
    if "model" in frame.columns:
        frame = frame.with_columns(item=pl.col("model") + "/" + pl.col("item"))
    return profiles_of(vc.read(frame.select("item", "answer", "truth"))._record.tally)


def beta_doubts(budget: int) -> np.ndarray:
    _, top, second = np.indices((budget + 1, budget + 1, budget // 2 + 1))
    return betainc(top + 1, second + 1, 0.5)


@cache
def beta_family(budget: int) -> np.ndarray:
    """Every threshold that makes a difference, from the boldest on."""
    doubts = beta_doubts(budget)
    top, second = np.indices(doubts.shape[1:])
    thresholds = np.unique(doubts[0][(top > second) & (top + second <= budget)])[::-1][: RULES - 1]
    return nested(np.searchsorted(-thresholds, -doubts, side="right").astype(np.uint8))


def scores(profiles: list[Profile], levels: np.ndarray) -> np.ndarray:
    """Votes, changed and right, for each item and rule, on orders that no fit has seen."""
    replayed = replay(profiles, levels, 2000, seed=1)
    return np.stack([replayed.size, replayed.changed, replayed.right], axis=-1)


@cache
def worst_of(kind: Callable, budget: int, recorded: int) -> np.ndarray:
    return worst_changed(kind(budget), recorded)


def tuned(profiles: list[Profile], kind: Callable, budget: int = BUDGET) -> np.ndarray:
    """What `calibrate` does with a kind of family, with each item replayed once for all splits."""
    levels = kind(budget)
    changed, scored = replay(profiles, levels, 4000).changed, scores(profiles, levels)
    worst = worst_of(kind, budget, min(sum(each.counts) + each.blanks for each in profiles))
    rng, results = np.random.default_rng(0), []
    for _ in range(SPLITS):
        pilot, rest = np.array_split(rng.permutation(len(profiles)), 2)
        rule = RiskControl(changed[pilot], worst, np.ones(len(pilot)), MAX_CHANGED).rule()
        results.append(scored[rest, rule].mean(axis=0))
    return np.mean(results, axis=0)


def untuned(profiles: list[Profile], stops: np.ndarray) -> np.ndarray:
    levels = (stops * RULES).astype(np.uint8)
    levels[-1] = RULES
    return scores(profiles, levels)[:, 0].mean(axis=0)


def window(profiles: list[Profile]) -> np.ndarray:
    """The window depends on the order of votes, so it goes through `vote`."""
    rng, rule, results = np.random.default_rng(0), vc.rules.Window(BUDGET, width=5), []
    for counts, blanks, right in profiles:
        urn = np.repeat([*map(str, range(len(counts))), ""], [*counts, blanks])
        truth = str(counts.index(right)) if right else "no vote"
        for _ in range(10_000 // len(profiles)):
            order = rng.permutation(urn)[:BUDGET].tolist()
            decision, full = vc.vote(iter(order).__next__, rule), Counter(filter(None, order))
            changed = full[decision.answer] < max(full.values(), default=0)
            results.append((decision.size, changed, decision.answer == truth))
    return np.mean(results, axis=0)


def cell(result: np.ndarray) -> str:
    return f"{result[0]:.2f}, {result[1]:.2%}, {result[2]:.1%}"


def decision_seconds(rule: vc.rules.Rule) -> float:
    """Processor time for a vote, with matching and the set-up of each decision."""
    answers = np.random.default_rng(0).choice(["42", "42.0", "41", "x+1", ""], 1000).tolist()
    sample, start = cycle(answers).__next__, time.process_time()
    votes = sum(vc.vote(sample, rule).size for _ in range(2000))
    return (time.process_time() - start) / votes


def run() -> Iterator[Row]:
    results, singles = {}, {}
    doubts = beta_doubts(BUDGET)
    for path in sorted((DATA / "llm").glob("*.csv")):
        profiles = read_profiles(path)
        singles[path.stem] = np.mean([p.right / (sum(p.counts) + p.blanks) for p in profiles])
        results[path.stem] = {
            "**ours**": tuned(profiles, family),
            "Beta tuned": tuned(profiles, beta_family),
            "Beta 0.95": untuned(profiles, doubts <= 0.05),
            "window 5": window(profiles),
            "fixed 40": untuned(profiles, doubts < 0),
        }
        cells = (f"{name}: {cell(result)}" for name, result in results[path.stem].items())
        yield Row(f"{path.stem}, {len(profiles)} items", "<br>".join(cells))
    yield from targets(results, singles)

    yield from unseen_sets()

    calibrated = vc.calibrate(vc.read(DATA / "llm" / "gpqa-phi4.csv"))
    kinds = (vc.rules.Fixed, vc.rules.Unbeatable, vc.rules.Beta, vc.rules.Window, vc.rules.Proven)
    slowest = max(map(decision_seconds, [calibrated, *(kind(BUDGET) for kind in kinds)]))
    yield Row("a decision, slowest rule", f"{duration(slowest)} a vote", "< 20 µs", slowest < 2e-5)


def forest_profiles(path) -> list[Profile]:
    table = pl.read_csv(path, infer_schema_length=None)
    X, y = table.drop("label").to_numpy(), table["label"].to_numpy()
    rows = np.random.default_rng(0).permutation(len(y))
    test, train = np.split(rows, [min(400, len(y) // 2)])
    forest = RandomForestClassifier(BUDGET, random_state=0).fit(X[train], y[train])
    return profiles_of(vc.from_ensemble(forest, X[test], y[test])._record.tally)


def simulated_profiles(law: tuple[float, ...], easy: float) -> list[Profile]:
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(law, 400)
    chances[rng.random(400) < easy] = np.eye(len(law))[0]
    answers = [rng.choice(len(law), BUDGET, p=row) for row in chances]
    return profiles_of(vc.Votes(answers, [0] * 400)._record.tally)


def unseen_sets() -> Iterator[Row]:
    """Sets that had no part in the choice of the prior."""
    sets = {}
    for path in sorted((DATA / "crowd").glob("*.csv")):
        sets[f"crowd {path.stem}"] = read_profiles(path), 20
    for path in sorted((DATA / "tables").glob("*.csv")):
        sets[f"forest on {path.stem}"] = forest_profiles(path), BUDGET
    for law, easy in product(LAWS, (0, 0.5, 0.9)):
        sets[f"Dirichlet{law}, {easy:.0%} easy"] = simulated_profiles(law, easy), BUDGET
    ratios, changed = {}, []
    for name, (profiles, budget) in sets.items():
        ours, beta = tuned(profiles, family, budget), tuned(profiles, beta_family, budget)
        ratios[name] = beta[0] / ours[0]
        changed.append(ours[1])
        cells = f"**ours**: {cell(ours)}<br>Beta tuned: {cell(beta)}"
        yield Row(f"{name}, {len(profiles)} items", cells)
    yield Row("changed, worst unseen set", f"{max(changed):.2%}", "≤ 2%", max(changed) <= 0.02)
    mean, worst = geometric_mean(ratios.values()), min(ratios, key=ratios.get)
    what = "Beta tuned's votes over ours"
    yield Row(f"{what}, geometric mean of unseen sets", f"{mean:.3f}x", "> 1x", mean > 1)
    cheaper = f"{sum(ratio >= 1 for ratio in ratios.values())} of {len(ratios)}"
    yield Row("unseen sets on which ours is no dearer", cheaper)
    yield Row(f"{what}, worst unseen set", f"{ratios[worst]:.3f}x, on {worst}")


def targets(results: dict, singles: dict) -> Iterator[Row]:
    def sizes(rule: str) -> np.ndarray:
        return np.array([each[rule][0] for each in results.values()])

    changed = np.array([each["**ours**"][1] for each in results.values()])
    yield Row("changed, mean of sets", f"{changed.mean():.2%}", "≤ 1%", changed.mean() <= 0.01)
    yield Row("changed, worst set", f"{changed.max():.2%}", "≤ 2%", changed.max() <= 0.02)
    ours = sizes("**ours**")
    for name, ratio in zip(results, sizes("Beta 0.95") / ours, strict=True):
        if singles[name] > 0.8:
            least = 1.7 if name == "math500-gpt-oss" else 1.25
            what = f"Beta 0.95's votes over ours, {name}"
            yield Row(what, f"{ratio:.2f}x", f"≥ {least}x", ratio >= least)
    for rule in ("Beta 0.95", "Beta tuned"):
        ratio = sizes(rule).mean() / ours.mean()
        yield Row(f"{rule}'s votes over ours, all sets", f"{ratio:.3f}x", "> 1x", ratio > 1)
    ratios = sizes("Beta tuned") / ours
    worst = f"{ratios.min():.3f}x, on {list(results)[ratios.argmin()]}"
    yield Row("Beta tuned's votes over ours, worst set", worst, "≥ 1x", ratios.min() >= 1)
