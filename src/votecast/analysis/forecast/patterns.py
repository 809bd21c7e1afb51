"""Items reduced to the few counts that a forecast needs, and grouped where those are equal."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from votecast.base.arrays import Floats, Ints
from votecast.votes.tally import Tally

_LEADING_RIVALS = 4
_MOST_PATTERNS = 1000


@dataclass(frozen=True)
class Patterns:
    """A row for each pattern of counts. A rival is a wrong answer."""

    mass: Floats  # the share of the items' weight that has this pattern
    sizes: Ints
    right: Ints
    wrong: Ints
    rivals: Ints  # how many there are
    leading: Ints  # patterns x 4: the votes of the commonest rivals
    items: float  # how many equally weighted items would carry as much information

    def wins(self, ties: str) -> Floats:
        """The score with all recorded votes. Beyond four tied rivals it is a little high."""
        ahead = (self.right >= self.leading[:, 0]) & (self.right > 0)
        tied = (self.leading == self.right[:, None]).sum(axis=1)
        return ahead / (1 + tied) if ties == "split" else ahead * (tied == 0) * 1.0


def patterns_of(tally: Tally, weights: Floats | None) -> Patterns:
    """Group the items. The patterns are sorted, so the order of the items does not matter."""
    weights = np.ones(len(tally.sizes)) if weights is None else weights / weights.max()
    columns = _counts(tally)
    grouped = (
        pl.DataFrame({**columns, "mass": weights / weights.sum()})
        .group_by(list(columns))
        .sum()
        .filter(pl.col("mass") > 0)
        .sort(list(columns))
    )
    counts = grouped.drop("mass").to_numpy().astype(np.int64)
    mass = grouped["mass"].to_numpy()
    items = float(weights.sum() ** 2 / (weights**2).sum())
    if len(mass) > _MOST_PATTERNS:
        mass, share_kept = _thinned(mass)
        counts, mass = counts[mass > 0], mass[mass > 0]
        items = min(items, share_kept)
    sizes, right, wrong, rivals = counts[:, :4].T
    return Patterns(mass, sizes, right, wrong, rivals, counts[:, 4:], items)


def _counts(tally: Tally) -> dict[str, Ints]:
    rival_counts = np.append(tally.counts[~tally.right], np.zeros(_LEADING_RIVALS, np.int64))
    rivals = np.diff(tally.starts) - (tally.right_counts > 0)
    first = np.cumsum(rivals) - rivals
    columns = {
        "size": np.maximum(tally.sizes, 1),  # no vote counts as one blank
        "right": tally.right_counts,
        "wrong": tally.sizes - tally.blanks - tally.right_counts,
        "rivals": rivals,
    }
    for rank in range(_LEADING_RIVALS):
        columns[f"rival {rank}"] = rival_counts[first + rank] * (rivals > rank)
    return columns


def _thinned(mass: Floats) -> tuple[Floats, float]:
    """Keep heavy patterns whole and an even spread of light ones, at most `_MOST_PATTERNS` in all.

    Also returns the number of items of a plain sample that would be as coarse.
    """
    step = 1 / _MOST_PATTERNS
    for _ in range(20):  # the step at which the patterns kept just fill the allowance
        step *= np.minimum(mass / step, 1).sum() / _MOST_PATTERNS
    light = mass < step
    marks = np.floor(np.cumsum(mass * light) / step + 0.5)
    kept = np.where(light, np.diff(marks, prepend=0) * step, mass)
    return kept / kept.sum(), float(1 / (step * max(mass[light].sum(), step)))
