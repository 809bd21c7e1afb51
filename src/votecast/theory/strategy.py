"""Selection against combination: the place in Figure 1, and the paper's rule.

All of it is in-sample: the best voter is chosen and scored on the same items, which overrates it.
`figure_place` and `rough_rule` need only summary numbers, so they serve incomplete votes too.
"""

import math
from dataclasses import dataclass

import numpy as np

from votecast.base.arrays import Floats

# Accuracies that were summed in floating point count as equal within this.
ROUNDING = 1e-12

# Figure 1's points, as (tau, rho). The paper's text does not place E and H.
POINTS = {
    "A": (1.0, 1.0),
    "B": (0.5, 1.0),
    "C": (0.5, 0.0),
    "D": (0.5, 0.5),
    "F": (1.0, 0.0),
    "G": (0.0, 0.0),
}


@dataclass(frozen=True)
class Place:
    """A point of Figure 1: the best voter's accuracy (tau) against the limit (rho).

    `voting` is "useful" above the diagonal, "useless" on it and "harmful" below it, each in
    comparison with the best voter. `nearest` is the letter of the closest labelled point.
    """

    best_single: float
    limit: float
    voting: str
    nearest: str


@dataclass(frozen=True)
class RoughRule:
    """The paper's rule: "select", "combine", or "compare" the sizes that the two need.

    `share_reaching` is chi, the chance that one drawn voter is as good as the limit.
    """

    advice: str
    share_reaching: float
    reason: str


@dataclass(frozen=True)
class PreciseRule:
    """The draws that each strategy needs to reach a target; None where it does not reach it.

    `advice` is "select", "combine", "either", or "neither" when none succeeds within `max_size`.
    `runs` is None if the size for combination is exact, and otherwise the number of simulated
    ensembles behind it.
    """

    advice: str
    selection_size: int | None
    combination_size: int | None
    runs: int | None


def figure_place(
    limit: float,
    voter_accuracies: Floats,
    voter_weights: Floats | None = None,
    *,
    tolerance: float = ROUNDING,
) -> Place:
    """Where a pool lies in Figure 1. A voter of weight 0 is never drawn, and does not count."""
    accuracies = np.asarray(voter_accuracies)
    drawn = accuracies if voter_weights is None else accuracies[np.asarray(voter_weights) > 0]
    best, limit = float(drawn.max()), float(limit)
    gain = limit - best
    voting = "useless" if abs(gain) <= tolerance else "useful" if gain > 0 else "harmful"
    nearest = min(POINTS, key=lambda letter: math.dist(POINTS[letter], (best, limit)))
    return Place(best, limit, voting, nearest)


def rough_rule(
    single: float,
    limit: float,
    voter_accuracies: Floats,
    voter_weights: Floats | None = None,
    *,
    tolerance: float = ROUNDING,
) -> RoughRule:
    """If rho < r select; else if chi = 0 combine; else compare. It speaks of large sizes only."""
    reaching = np.asarray(voter_accuracies) >= limit - tolerance
    chi = float(np.average(reaching, weights=voter_weights))
    if limit < single - tolerance:
        return RoughRule("select", chi, "the limit is below the accuracy of one vote")
    if chi == 0:
        return RoughRule("combine", chi, "no voter reaches the limit")
    return RoughRule("compare", chi, "some voters reach the limit, so the cheaper way wins")


def selection_size(chi: float, risk: float) -> int | None:
    """The fewest draws that miss a share `chi` of the pool with a chance of at most `risk`."""
    if chi == 0:
        return None
    if chi == 1:
        return 1
    return math.ceil(math.log(risk) / math.log1p(-chi) * (1 - ROUNDING))


def cheaper(selection: int | None, combination: int | None, max_size: int) -> str:
    if combination is None:  # it might yet succeed beyond the sizes that were tried
        return "select" if selection is not None and selection <= max_size else "neither"
    if selection == combination:
        return "either"
    return "select" if selection is not None and selection < combination else "combine"
