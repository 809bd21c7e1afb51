"""Figure 3: every voter beats chance, and voting still harms."""

import numpy as np

from votecast.ensembles.classifiers.sphere import SphereClassifier
from votecast.ensembles.members.member_votes import from_ensemble
from votecast.paper.exhibit import (
    BLUE,
    GREY,
    ORANGE,
    PALE_BLUE,
    PALE_ORANGE,
    Exhibit,
    Value,
    canvas,
    size_axis,
)
from votecast.paper.tables import Table


def figure_3(table: Table) -> Exhibit:
    labels, counts = np.unique(table.y, return_counts=True)
    spheres = SphereClassifier(positive=labels[counts.argmin()]).fit_all(table.X, table.y)
    matrix = from_ensemble(spheres, table.X, table.y).matrix()
    sizes = np.arange(1, 102, 2)
    mean = matrix.accuracy(sizes)
    anew, shared = (
        np.array([matrix.variance(int(size), redraw=redraw) for size in sizes])
        for redraw in ("occurrence", "never")
    )

    title = "Figure 3. Spheres on Ionosphere: voting harms"
    figure, (left, right) = canvas(
        title,
        "A reconstruction: the paper gives no protocol. One sphere for each item of the rarer "
        "class, reaching just short of the nearest item of the other class; scored on all items. "
        "Bagging and the Monte Carlo learner share their mean. Odd sizes, exact.",
        (10.5, 4.8),
        columns=2,
    )
    for variance, colour, fill, style, label in (
        (shared, ORANGE, PALE_ORANGE, ":", "bagging: one draw for all items"),
        (anew, BLUE, PALE_BLUE, "-", "Monte Carlo: a new draw for each item"),
    ):
        low, high = mean - np.sqrt(variance), mean + np.sqrt(variance)
        left.fill_between(sizes, low, high, color=fill, linewidth=0)
        left.plot(sizes, np.column_stack([low, high]), style, color=colour, linewidth=1.1)
        right.plot(sizes, variance, style, color=colour, label=label)
    left.plot(sizes, mean, color=BLUE)
    left.axhline(
        matrix.limit, color=GREY, linestyle="--", linewidth=1, label=f"limit {matrix.limit:.3f}"
    )
    left.set(title="Mean accuracy, with one standard deviation", ylabel="accuracy")
    right.set(title="Variance", ylabel="variance")
    for axes in (left, right):
        size_axis(axes, [1, 3, 11, 31, 101])
        axes.legend(loc="upper right")

    ratios = np.divide(shared, anew, out=np.ones(len(sizes)), where=anew > 0)
    values = [
        Value("accuracy of the worst voter", "above 0.5", float(matrix.voter_accuracies.min())),
        Value("single", "above the limit", matrix.single),
        Value("limit", None, matrix.limit),
        Value("error in the limit", "near 0.4", 1 - matrix.limit),
        Value("bagging's variance over Monte Carlo's, at most", "above 1", float(ratios.max())),
    ]
    return Exhibit("figure-3", title, values, figure)
