"""Stopping early.

Each file of LLM votes is a set; in the AIME files every model's question is an item. The budget is
40. A rule is calibrated at `max_changed=0.01` on a random half of the items and scored on the other
half, over 200 splits, with 2,000 new random orders of each item's votes. Cells give votes an item,
changed answers and accuracy.

"Beta tuned" is the Beta rule with its threshold chosen on the same half, under the same allowance
for overfitting, and like ours it also stops on a lead that cannot be overtaken. "Beta 0.95" and
"window 5" are as published. The prior behind the calibrated family was chosen among twelve that
were tried on the LLM sets, which flatters it there; the crowd sets, with a budget of 20, had no
part in that.
"""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import cycle

import numpy as np
import polars as pl
from scipy.special import betainc

import votecast as vc
from benchmarks.harness import DATA, Row, duration
from votecast.stopping.calibration.family import RULES, family, nested
from votecast.stopping.calibration.replay import Profile, profiles_of, replay
from votecast.stopping.calibration.risk_control import RiskControl, worst_changed

BUDGET, MAX_CHANGED, SPLITS = 40, 0.01, 200


def read_profiles(path) -> list[Profile]:
    frame = pl.read_csv(path, infer_schema=False)
    if "model" in frame.columns:
        frame = frame.with_columns(item=pl.col("model") + "/" + pl.col("item"))
    return profiles_of(vc.read(frame.select("item", "answer", "truth"))._record.tally)


def beta_doubts(budget: int) -> np.ndarray:
    _, top, second = np.indices((budget + 1, budget + 1, budget // 2 + 1))
    return betainc(top + 1, second + 1, 0.5)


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


def tuned(profiles: list[Profile], levels: np.ndarray) -> np.ndarray:
    """What `calibrate` does, with each item replayed once for all splits."""
    changed, scored = replay(profiles, levels, 4000).changed, scores(profiles, levels)
    worst = worst_changed(levels, min(sum(each.counts) + each.blanks for each in profiles))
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
    doubts, betas = beta_doubts(BUDGET), beta_family(BUDGET)
    for path in sorted((DATA / "llm").glob("*.csv")):
        profiles = read_profiles(path)
        singles[path.stem] = np.mean([p.right / (sum(p.counts) + p.blanks) for p in profiles])
        results[path.stem] = {
            "**ours**": tuned(profiles, family(BUDGET)),
            "Beta tuned": tuned(profiles, betas),
            "Beta 0.95": untuned(profiles, doubts <= 0.05),
            "window 5": window(profiles),
            "fixed 40": untuned(profiles, doubts < 0),
        }
        cells = (f"{name}: {cell(result)}" for name, result in results[path.stem].items())
        yield Row(f"{path.stem}, {len(profiles)} items", "<br>".join(cells))
    yield from targets(results, singles)

    for path in sorted((DATA / "crowd").glob("*.csv")):
        profiles = read_profiles(path)
        ours, beta = tuned(profiles, family(20)), tuned(profiles, beta_family(20))
        cells = f"**ours**: {cell(ours)}<br>Beta tuned: {cell(beta)}"
        yield Row(f"crowd {path.stem}, {len(profiles)} items", cells)

    calibrated = vc.calibrate(vc.read(DATA / "llm" / "gpqa-phi4.csv"))
    kinds = (vc.rules.Fixed, vc.rules.Unbeatable, vc.rules.Beta, vc.rules.Window, vc.rules.Proven)
    slowest = max(map(decision_seconds, [calibrated, *(kind(BUDGET) for kind in kinds)]))
    yield Row("a decision, slowest rule", f"{duration(slowest)} a vote", "< 20 µs", slowest < 2e-5)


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
