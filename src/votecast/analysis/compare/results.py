"""What a comparison found."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from votecast.analysis.compare.bands import Side
from votecast.base.files import PathLike
from votecast.base.presenting import presenter
from votecast.base.text import of_kind
from votecast.votes.record import Record


@dataclass(frozen=True)
class Basis:
    """What a result rests on, for its notes. A pair among standings has no records of its own."""

    records: Mapping[str, Record]
    pooled_by_weights: bool = False
    sides: tuple[Side, ...] = ()
    default_sizes: bool = True


class _Shown:
    @property
    def notes(self) -> tuple[str, ...]:
        return presenter("comparison:notes")(self)

    def to_html(self, path: PathLike | None = None) -> str:
        """One page that needs no other file. It is returned, and written to `path` if given."""
        return presenter("comparison:to_html")(self, path)

    def __repr__(self) -> str:
        return presenter("comparison:text_with_notes")(self)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(_Shown):
    """Two sets of votes, a and b, on their common items. Differences are a less b.

    Attributes
    ----------
    names, items, left_out
        What a and b are called, how many items were paired, and how many of each were not.
    curve
        A row for each size: `size`, `accuracy_a`, `accuracy_b`, `difference`, `low`, `high`,
        `ahead` ("a", "b", or null within noise) and `kind`. The 95% intervals are for new items,
        and hold for all rows together.
    equal_cost
        None without costs. Otherwise like `curve`, with `cost`, `size_a` and `size_b` for `size`.
    """

    names: tuple[str, str]
    items: int
    left_out: tuple[int, int]
    curve: pl.DataFrame
    equal_cost: pl.DataFrame | None
    draw: str
    ties: str
    _basis: Basis

    @property
    def verdict(self) -> str:
        """Who is ahead beyond noise: "a", "b", "crossing" or "unclear". Costs count if given."""
        deciding = self.curve if self.equal_cost is None else self.equal_cost
        leaders = set(deciding["ahead"].drop_nulls())
        return "crossing" if len(leaders) == 2 else leaders.pop() if leaders else "unclear"

    @property
    def overtakes(self) -> list[dict[str, Any]]:
        """Each change of a lead that is beyond noise both before and after.

        `leader` ("a" or "b") is ahead on these items from `size` on. On new items the change
        comes after the size `behind_at`, and by the size `ahead_at`.
        """
        sizes, differences = self.curve["size"].to_list(), self.curve["difference"].to_numpy()
        clear = [(row, side) for row, side in enumerate(self.curve["ahead"]) if side]
        found = []
        for (before, loser), (after, leader) in pairwise(clear):
            if loser != leader:
                lead = differences[:after] * (1 if leader == "a" else -1)
                size = sizes[np.flatnonzero(lead <= 1e-12)[-1] + 1]
                ends = {"behind_at": sizes[before], "ahead_at": sizes[after]}
                found.append({"leader": leader, "size": size, **ends})
        return found

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "doubts": list(map(str, of_kind(self.notes, "doubt"))),
            "names": list(self.names),
            "items": self.items,
            "left_out": list(self.left_out),
            "verdict": self.verdict,
            "summary": " ".join(presenter("comparison:answer")(self)),
            "overtakes": self.overtakes,
            "curve": self.curve.to_dicts(),
            "equal_cost": None if self.equal_cost is None else self.equal_cost.to_dicts(),
            "draw": self.draw,
            "ties": self.ties,
            "notes": list(map(str, self.notes)),
        }


@dataclass(frozen=True, repr=False, eq=False)
class Standings(_Shown):
    """Several sets of votes on the items that all have.

    Attributes
    ----------
    groups
        A row for each, most accurate first: `name`, `single`, `accuracy` at `size`, `left_out`.
    pairs
        A `Comparison` of every two. Their intervals hold for all pairs and sizes together.
    """

    items: int
    size: int
    groups: pl.DataFrame
    pairs: tuple[Comparison, ...]
    _basis: Basis

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "doubts": list(map(str, of_kind(self.notes, "doubt"))),
            "items": self.items,
            "size": self.size,
            "summary": " ".join(presenter("comparison:answer")(self)),
            "groups": self.groups.to_dicts(),
            "pairs": [pair.to_dict() for pair in self.pairs],
            "notes": list(map(str, self.notes)),
        }
