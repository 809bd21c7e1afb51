"""Figures 1 and 2: the extreme pools, and where they lie between selection and combination."""

import numpy as np
from scipy.linalg import circulant

from votecast.base.arrays import Bools
from votecast.paper.exhibit import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE_BLUE,
    PALE_ORANGE,
    Exhibit,
    Value,
    canvas,
)
from votecast.theory import MonteCarloMatrix
from votecast.theory.strategy import POINTS

_LABELS = {  # what a point means, and where that is written
    "A": ("all voters are right", (0, 11), "center"),
    "B": ("weak voters, perfect vote", (0, 11), "center"),
    "C": ("the vote is always wrong", (0, -19), "center"),
    "D": ("all voters agree", (11, -13), "left"),
    "F": ("a perfect voter is outvoted", (22, -19), "right"),
    "G": ("no one is right", (-8, -19), "left"),
}


def extreme_pools(half: int) -> dict[str, MonteCarloMatrix]:
    """A pool of 2 * half + 1 voters at or near each point of Figure 1."""
    voters = 2 * half + 1

    def taking_turns(right: int, count: int) -> Bools:
        return circulant(np.arange(count) < right)

    marks = {
        "A": np.ones((voters, voters)),
        "B": taking_turns(half + 1, voters),
        "C": taking_turns(half, voters),
        "D": np.repeat([np.ones(voters), np.zeros(voters)], half, axis=0),
        "F": np.column_stack([np.ones(2 * half), taking_turns(half - 1, 2 * half)]),
        "G": np.zeros((voters, voters)),
    }
    return {letter: MonteCarloMatrix(correct) for letter, correct in marks.items()}


def figure_1() -> Exhibit:
    title = "Figure 1. When voting beats the best voter"
    figure, axes = canvas(
        title,
        "Reconstructed from the paper's text, which does not place its points E and H. Each dot "
        "is a pool of 101 voters built for that corner. The dashed edge, with B, can be "
        "approached but not reached. Two classes.",
        (7.2, 7),
    )
    for corners, colour in (("GAB", PALE_BLUE), ("GFA", PALE_ORANGE)):
        axes.fill(*zip(*(POINTS[letter] for letter in corners), strict=True), color=colour)
    for corners, style in (("BAFG", "-"), ("GB", "--"), ("GA", "-"), ("BC", ":")):
        line = zip(*(POINTS[letter] for letter in corners), strict=True)
        axes.plot(*line, style, color=GREY, linewidth=1.1)
    axes.text(
        0.66,
        0.87,
        "voting is useful\n" r"$\rho_\infty > \tau_\infty$",
        color=BLUE,
        ha="center",
        va="center",
        size=11,
    )
    axes.text(
        0.75,
        0.25,
        "voting is harmful\n" r"$\rho_\infty < \tau_\infty$",
        color=ORANGE,
        ha="center",
        va="center",
        size=11,
    )
    axes.text(
        0.16,
        0.72,
        "impossible\n" r"$\rho_\infty \geq 2\tau_\infty$",
        color=GREY,
        ha="center",
        va="center",
        size=11,
    )

    values = []
    for letter, pool in extreme_pools(50).items():
        place, (meaning, offset, side) = pool.place(), _LABELS[letter]
        point = place.best_single, place.limit
        axes.plot(*point, "o", color=INK, markersize=8, markeredgecolor="white")
        label = rf"$\mathbf{{{letter}}}$  {meaning}"
        axes.annotate(label, point, offset, textcoords="offset points", ha=side, size=9)
        for what, published, computed in zip(
            ("best single", "limit"), POINTS[letter], point, strict=True
        ):
            values.append(Value(f"{letter}: {what}", f"{published:g}", computed))
    axes.set(
        xlim=(-0.05, 1.16),
        ylim=(-0.11, 1.1),
        xlabel=r"accuracy of the best voter, $\tau_\infty$",
        ylabel=r"limit of the vote, $\rho_\infty$",
    )
    axes.grid(False)
    return Exhibit("figure-1", title, values, figure, "Pools of 101 voters built for each point.")


def figure_2() -> Exhibit:
    title = "Figure 2. Four ways to average one half"
    figure, panels = canvas(
        title,
        "Reconstructed from the paper's text. The first three are the item accuracies of pools "
        "near B, C and D in Figure 1; the last shows the voter accuracies of a pool at F.",
        (10.5, 3.9),
        columns=4,
        sharey=True,
    )
    pools = extreme_pools(12)
    shapes = {
        "(a) all just above": pools["B"].item_accuracies,
        "(b) all just below": pools["C"].item_accuracies,
        "(c) half at 1, half at 0": pools["D"].item_accuracies,
        "(d) one at 1, rest just below": pools["F"].voter_accuracies,
    }
    for axes, (name, shares) in zip(panels, shapes.items(), strict=True):
        ranks, falling = np.arange(1, len(shares) + 1), np.sort(shares)[::-1]
        colours = np.where(falling > 0.5, BLUE, ORANGE)
        axes.vlines(ranks, 0, falling, colors=colours, alpha=0.3, linewidth=2.5)
        axes.scatter(ranks, falling, s=16, c=colours, zorder=3)
        axes.axhline(0.5, color=INK, linewidth=0.8)
        axes.set(title=name, xlabel="rank $i$", xticks=[], yticks=[0, 0.5, 1])
    panels[0].set_ylabel("$Z$")
    values = [Value(f"{name}: mean", "near 0.5", float(z.mean())) for name, z in shapes.items()]
    return Exhibit("figure-2", title, values, figure)
