"""Figures 3 and 6: the two experiments on real tables, by protocols of our own."""

import numpy as np
from sklearn import config_context
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.tree import DecisionTreeRegressor

from votecast import plots
from votecast.base.arrays import Bools, Ints
from votecast.base.progress import progress
from votecast.ensembles.classifiers.sphere import SphereClassifier
from votecast.ensembles.members.member_votes import from_ensemble
from votecast.paper.exhibit import ABOVE_LEGEND, Exhibit, Value, canvas
from votecast.paper.tables import Table
from votecast.report.matrix_charts import SIZES, STRATEGIES, draw_strategies
from votecast.theory import MonteCarloMatrix
from votecast.theory.selection import strategy_errors

TREES = 301
SPLITS = 10


def figure_3(table: Table) -> Exhibit:
    title = "Figure 3. Spheres on Ionosphere: every voter beats chance, and voting harms"
    figure, (left, right) = canvas(
        title,
        "The paper says only that each sphere is centred on a positive item; the rest is our "
        "protocol. One sphere for each item of the rarer class, reaching just short of the nearest "
        "item of the other class; scored on all items. Bagging and the Monte Carlo learner share "
        "their mean. Odd sizes, exact.",
        (10.5, 4.8),
        columns=2,
    )
    labels, counts = np.unique(table.y, return_counts=True)
    spheres = SphereClassifier(positive=labels[counts.argmin()]).fit_all(table.X, table.y)
    matrix = from_ensemble(spheres, table.X, table.y).matrix()
    plots.curve(matrix, ax=left)
    anew, shared = (np.array(line.get_ydata()) for line in plots.variance(matrix, ax=right).lines)
    ratios = np.divide(shared, anew, out=np.ones(len(anew)), where=anew > 0)
    values = [
        Value("accuracy of the worst voter", "above 0.5", float(matrix.voter_accuracies.min())),
        Value("single", "above the limit", matrix.single),
        Value("limit", None, matrix.limit),
        Value("error in the limit", "near 0.4", 1 - matrix.limit),
        Value("bagging's variance over Monte Carlo's, at most", "above 1", float(ratios.max())),
    ]
    return Exhibit("figure-3", title, values, figure)


def figure_6(tables: list[Table]) -> Exhibit:
    title = "Figure 6. Combine the trees, or select the best?"
    figure, rows = canvas(
        title,
        f"The paper gives no protocol; this one is ours. {TREES} bootstrap trees on each of "
        f"{SPLITS} stratified splits, trained on two thirds of the items and scored on the rest. "
        "Bands are one standard error over the splits. We score the best tree in two ways: on the "
        "held-out items that chose it, which flatters it, and on one half of them after choosing "
        "it on the other.",
        (11.5, 1.6 + 3.4 * len(tables)),
        rows=len(tables),
        columns=2,
        squeeze=False,
    )
    values = []
    for table, (left, right) in zip(tables, rows, strict=True):
        marks = _held_out_marks(table)
        errors = [strategy_errors(MonteCarloMatrix(each), SIZES) for each in marks]
        mean, spread = np.mean(errors, axis=0), np.std(errors, axis=0, ddof=1) / np.sqrt(SPLITS)
        plots.items(MonteCarloMatrix(np.concatenate(marks)), ax=left)
        left.set_title(table.name, pad=ABOVE_LEGEND)
        draw_strategies(mean, right, spread)
        values += [
            Value(f"{table.name}: {strategy}", None, float(mean[row, -1]), float(spread[row, -1]))
            for row, strategy in enumerate(STRATEGIES)
        ]
    note = f"Error at size {SIZES[-1]}, with its standard error over {SPLITS} splits of one table."
    return Exhibit("figure-6", title, values, figure, note)


def _held_out_marks(table: Table) -> list[Bools]:
    """For each split, which tree is right on which held-out item.

    Checking the input takes longer than growing so small a tree, so the checks are skipped. On
    two classes a regression tree splits as Gini's does, and it has fewer of them.
    """
    X, y = table.X.astype(np.float32), table.y == table.y[0]
    rng = np.random.RandomState(0)

    def marks_of_a_tree(train: Ints, test: Ints) -> Bools:
        rows, times = np.unique(rng.choice(train, len(train)), return_counts=True)
        tree = DecisionTreeRegressor(random_state=rng)
        tree.fit(X[rows], y[rows], times.astype(float), check_input=False)
        return (tree.tree_.predict(X[test]).ravel() > 0.5) == y[test]

    marks = []
    with (
        progress(f"Growing trees on {table.name}", SPLITS) as advance,
        config_context(skip_parameter_validation=True, assume_finite=True),
    ):
        for split in StratifiedShuffleSplit(SPLITS, train_size=2 / 3, random_state=0).split(X, y):
            marks.append(np.column_stack([marks_of_a_tree(*split) for _ in range(TREES)]))
            advance(1)
    return marks
