"""Figures 1 and 2: the extreme pools, and where they lie between selection and combination."""

from collections import defaultdict
from itertools import product

import numpy as np

from votecast.base.drawing import styled_axes
from votecast.paper.exhibit import Exhibit, Value, canvas
from votecast.report.matrix_charts import ACCENT, BAD, INK, draw_regions
from votecast.theory import MonteCarloMatrix, extreme_matrix
from votecast.theory.strategy import POINTS

_SHAPES = {
    "a": "all just above",
    "b": "all just below",
    "c": "half above, half below",
    "d": "one at 1, rest just below",
}


def figure_1() -> Exhibit:
    title = "Figure 1. When voting beats the best voter"
    figure, axes = canvas(
        title,
        "Reconstructed from the paper's text, which does not place its points E and H. Each dot "
        "is a matrix built for that point. The dashed edge, with B, can be approached but not "
        "reached. Two classes.",
        (7.2, 7),
    )
    draw_regions(axes).set(xlim=(-0.05, 1.16), ylim=(-0.11, 1.1))
    values = []
    for letter, matrix, meaning, offset, side in (
        ("A", MonteCarloMatrix([[1]]), "all voters are right", (0, 11), "center"),
        ("B", extreme_matrix("a", "a"), "weak voters, perfect vote", (0, 11), "center"),
        ("C", extreme_matrix("b", "b"), "the vote is always wrong", (0, -19), "center"),
        ("D", extreme_matrix("c", "c"), "voting is useless", (11, -13), "left"),
        ("F", extreme_matrix("b", "d"), "a perfect voter is outvoted", (40, -19), "right"),
        ("G", MonteCarloMatrix([[0]]), "no one is right", (-8, -19), "left"),
    ):
        point, (tau, rho) = (matrix.best_single, matrix.strict_limit), POINTS[letter]
        axes.plot(*point, "o", color=INK, markersize=8, markeredgecolor="white")
        label = rf"$\mathbf{{{letter}}}$  {meaning}"
        axes.annotate(label, point, offset, textcoords="offset points", ha=side, size=9)
        values.append(Value(f"{letter}: best single", f"{tau:g}", point[0]))
        values.append(Value(f"{letter}: limit", f"{rho:g}", point[1]))
    return Exhibit("figure-1", title, values, figure, "B, C, D and F are matrices of 100 by 100.")


def figure_2() -> Exhibit:
    title = "Figure 2. Four ways to average one half"
    figure, panels = canvas(
        title,
        "Reconstructed from the paper's text: the accuracies of 100 items or voters, falling. The "
        "scale is stretched around 1/2, where all values but one lie.",
        (11.5, 3.9),
        columns=4,
        sharey=True,
    )
    values = []
    for axes, (shape, meaning) in zip(panels, _SHAPES.items(), strict=True):
        z = extreme_matrix(shape, shape).item_accuracies
        styled_axes(axes, "rank $i$", "$Z$" if shape == "a" else "")
        axes.scatter(np.arange(len(z)) + 1, np.cbrt(z - 0.5), 9, np.where(z > 0.5, ACCENT, BAD))
        axes.axhline(0, color=INK, linewidth=0.8)
        axes.set_title(f"({shape}) {meaning}")
        values.append(Value(f"({shape}) {meaning}: mean", "near 0.5", float(z.mean())))
    ticks = np.array([0, 0.4, 0.49, 0.5, 0.51, 0.6, 1])
    panels[0].set_yticks(np.cbrt(ticks - 0.5), [f"{tick:g}" for tick in ticks])
    return Exhibit("figure-2", title, values, figure)


def sixteen_cases() -> Exhibit:
    title = "The 16 pairs of Figure 2's shapes, in Figure 1"
    figure, axes = canvas(
        title,
        "Each pair names the shape of the items' accuracies, then that of the voters'; the dots "
        "are the matrices of vc.theory.extreme_matrix. No matrix has ab or ba: by equation (4) "
        "both shapes have the mean r, which cannot be above and below 1/2. * The perfect item or "
        "voter weighs four times as much as another; with equal weights no such matrix exists.",
        (7.2, 7.4),
    )
    draw_regions(axes).set(xlim=(-0.05, 1.16), ylim=(-0.11, 1.1))
    values, pairs_at = [], defaultdict(list)
    for items, voters in product(_SHAPES, repeat=2):
        if {items, voters} == {"a", "b"}:
            continue
        matrix = extreme_matrix(items, voters)
        name = items + voters + ("*" if {items, voters} == {"a", "d"} else "")
        point = matrix.best_single, matrix.strict_limit
        axes.plot(*point, "o", color=INK, markersize=6, markeredgecolor="white")
        pairs_at[round(2 * point[0]) / 2, round(2 * point[1]) / 2].append(name)
        values += [
            Value(f"{name}: best single", None, point[0]),
            Value(f"{name}: limit", None, point[1]),
        ]
    letters = {point: rf"$\mathbf{{{letter}}}$  " for letter, point in POINTS.items()}
    for point, names in pairs_at.items():
        label, offset = letters.get(point, "") + ", ".join(names), (12, 8 if point[1] == 1 else -16)
        axes.annotate(label, point, offset, textcoords="offset points")
    note = "Items' shape, then voters'. ab and ba cannot exist; * needs unequal weights."
    return Exhibit("figure-2-cases", title, values, figure, note)
