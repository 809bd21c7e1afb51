"""Figure 6: the best of T trees against their vote, on items that they were not trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from votecast.base.arrays import Bools, Floats
from votecast.base.progress import progress
from votecast.ensembles.classifiers.monte_carlo import MonteCarloClassifier
from votecast.ensembles.members.member_votes import from_ensemble
from votecast.paper.exhibit import BLUE, GREEN, INK, ORANGE, Exhibit, Value, canvas, size_axis
from votecast.paper.tables import Table
from votecast.theory import MonteCarloMatrix

TREES = 301
SPLITS = 10
_HALVINGS = 10
_SIZES = np.array([1, 3, 5, 7, 9, 11, 15, 21, 31, 41, 51, 71, 101])
_STRATEGIES = {
    "combination": (BLUE, "--"),
    "selection as in the paper": (ORANGE, "-"),
    "selection scored on other items": (GREEN, "-."),
}


@dataclass(frozen=True)
class _Outcome:
    item_accuracies: Floats  # of all splits together, falling
    errors: Floats  # strategies x sizes
    standard_errors: Floats


def figure_6(tables: list[Table]) -> Exhibit:
    title = "Figure 6. Combine the trees, or select the best?"
    figure, rows = canvas(
        title,
        f"A reconstruction: the paper gives no protocol. {TREES} bootstrap trees on each of "
        f"{SPLITS} stratified splits, trained on two thirds of the items and scored on the rest. "
        "Bands are one standard error over the splits. The paper chooses and scores the best tree "
        "on the same items, which flatters it. The green curve chooses it on half of the held-out "
        "items and scores it on the other half.",
        (10.5, 1.6 + 3.2 * len(tables)),
        rows=len(tables),
        columns=2,
        squeeze=False,
    )
    values = []
    for table, (left, right) in zip(tables, rows, strict=True):
        outcome = _experiment(table)
        _draw(table.name, outcome, left, right)
        ends = zip(_STRATEGIES, outcome.errors[:, -1], outcome.standard_errors[:, -1], strict=True)
        values += [
            Value(f"{table.name}: {strategy}", None, float(error), float(spread))
            for strategy, error, spread in ends
        ]
    rows[0, 1].legend(loc="upper right", handlelength=3)
    note = f"Error at size {_SIZES[-1]}, with its standard error over {SPLITS} splits of one table."
    return Exhibit("figure-6", title, values, figure, note)


def _experiment(table: Table) -> _Outcome:
    splits = StratifiedShuffleSplit(SPLITS, train_size=2 / 3, random_state=0)
    rng = np.random.default_rng(0)
    shares, errors = [], []
    with progress(f"Growing trees on {table.name}", SPLITS) as advance:
        for seed, (train, test) in enumerate(splits.split(table.X, table.y)):
            pool = MonteCarloClassifier(n_estimators=TREES, random_state=seed)
            pool.fit(table.X[train], table.y[train])
            matrix = from_ensemble(pool, table.X[test], table.y[test]).matrix()
            in_sample = [1 - matrix.best_of(size).mean for size in _SIZES]
            halves = [rng.permutation(len(test)) % 2 == 0 for _ in range(_HALVINGS)]
            held_out = [
                selection_error(matrix.correct[chosen], matrix.correct[~chosen])
                for half in halves
                for chosen in (half, ~half)
            ]
            errors.append([matrix.error(_SIZES), in_sample, np.mean(held_out, axis=0)])
            shares.append(matrix.item_accuracies)
            advance(1)
    spread = np.std(errors, axis=0, ddof=1) / np.sqrt(SPLITS)
    return _Outcome(np.sort(np.concatenate(shares))[::-1], np.mean(errors, axis=0), spread)


def selection_error(choose_on: Bools, score_on: Bools) -> Floats:
    """At each size, the expected error on some items of the drawn voter that is best on others."""
    seen, unseen = MonteCarloMatrix(choose_on), MonteCarloMatrix(score_on)
    _, ranks = np.unique(seen.voter_accuracies, return_inverse=True)
    worth = np.bincount(ranks, unseen.voter_accuracies) / np.bincount(ranks)
    return np.array([1 - seen.best_of(size).probabilities @ worth for size in _SIZES])


def _draw(name: str, outcome: _Outcome, left: Any, right: Any) -> None:
    p = outcome.item_accuracies
    ranks = np.linspace(0, 100, len(p))
    for side, colour in ((p > 0.5, BLUE), (p <= 0.5, ORANGE)):
        left.fill_between(ranks, 0.5, p, where=side, color=colour, alpha=0.16, linewidth=0)
        left.plot(ranks[side], p[side], color=colour)
    left.axhline(0.5, color=INK, linewidth=0.8)
    left.set(
        title=f"{name}: {np.mean(p > 0.5):.0%} of the items can be amplified",
        xlabel="held-out items, easiest first (%)",
        ylabel="share of trees that are right, $p(x)$",
        yticks=[0, 0.25, 0.5, 0.75, 1],
    )
    curves = zip(_STRATEGIES.items(), outcome.errors, outcome.standard_errors, strict=True)
    for (label, (colour, style)), error, spread in curves:
        right.fill_between(
            _SIZES, error - spread, error + spread, color=colour, alpha=0.13, linewidth=0
        )
        right.plot(_SIZES, error, style, color=colour, label=label)
    size_axis(right, [1, 3, 11, 31, 101])
    right.set(title=f"{name}: expected error", ylabel="error")
    right.margins(y=0.12)
