"""The compact arrays behind `Votes`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.sorting import sums_by

# Sums of weights this close are a tie: 0.1 + 0.2 against 0.3.
_WEIGHT_ROUNDING = 1e-12


@dataclass(frozen=True)
class Tally:
    """How often each item got each answer.

    A cell is one distinct answer to one item. Item k owns cells `starts[k]:starts[k + 1]`, most
    frequent first; at most one of them is right. Blanks have no cell.
    """

    starts: Ints  # int64, items + 1
    counts: Ints  # int64, for each cell
    right: Bools  # for each cell
    labels: Ints  # for each cell, its commonest spelling, as an index into `spellings`
    spellings: pl.Series
    blanks: Ints  # int64, for each item
    # Summed voter weights, or None where all voters weigh the same.
    weights: Floats | None = None
    blank_weights: Floats | None = None

    @cached_property
    def cell_items(self) -> Ints:
        """The item of each cell."""
        return np.repeat(np.arange(len(self.blanks), dtype=np.int32), np.diff(self.starts))

    @cached_property
    def sizes(self) -> Ints:
        """The recorded votes of each item, blanks included."""
        return self.sum_by_item(self.counts).astype(np.int64) + self.blanks

    @cached_property
    def typical_size(self) -> int:
        """The largest size that at least half of the items have the votes for."""
        return int(np.quantile(self.sizes, 0.5, method="higher"))

    @cached_property
    def right_counts(self) -> Ints:
        return self.sum_by_item(self.counts * self.right).astype(np.int64)

    @property
    def masses(self) -> tuple[Floats, Floats]:
        """What each cell, and each item's blanks, weigh: voter weights if any, or else counts."""
        if self.weights is None or self.blank_weights is None:
            return self.counts.astype(np.float64), self.blanks.astype(np.float64)
        return self.weights, self.blank_weights

    @cached_property
    def shares(self) -> Floats:
        """Each cell's share of its item's votes, blanks included."""
        masses, blanks = self.masses
        totals = self.sum_by_item(masses) + blanks
        return masses / np.where(totals > 0, totals, 1)[self.cell_items]

    @cached_property
    def leads(self) -> Bools:
        """Which cells win the vote of all, alone or tied."""
        if self.weights is None:
            return self.counts == self.counts[self.starts[self.cell_items]]
        tops = self.max_by_item(self.weights)[self.cell_items]
        return (self.weights >= tops * (1 - _WEIGHT_ROUNDING)) & (self.weights > 0)

    def max_by_item(self, values: Floats) -> Floats:
        """The largest of non-negative values, or 0 where all votes are blank."""
        tops = np.zeros(len(self.blanks))
        np.maximum.at(tops, self.cell_items, values)
        return tops

    def sum_by_item(self, values: Floats | Ints | Bools) -> Floats:
        return sums_by(self.cell_items, values, len(self.blanks))

    def cells_of(self, items: Ints) -> Ints:
        """The cells of these items, in their order."""
        lengths = self.starts[items + 1] - self.starts[items]
        shifts = self.starts[items] - (np.cumsum(lengths) - lengths)
        return np.repeat(shifts, lengths) + np.arange(lengths.sum())

    def take(self, items: Ints) -> "Tally":
        cells = self.cells_of(items)
        return Tally(
            starts=np.concatenate([[0], np.cumsum(np.diff(self.starts)[items])]),
            counts=self.counts[cells],
            right=self.right[cells],
            labels=self.labels[cells],
            spellings=self.spellings,
            blanks=self.blanks[items],
            weights=None if self.weights is None else self.weights[cells],
            blank_weights=None if self.blank_weights is None else self.blank_weights[items],
        )


@dataclass(frozen=True)
class Ballots:
    """Who voted for what: an entry for each vote, sorted by item. Kept for named voters only.

    A voter may have voted more than once on an item. Of a very large source only a seeded sample
    of the items has entries, and then `complete` is false.
    """

    items: Ints  # int32, index of the item
    voters: Ints  # int32, index into `names`
    cells: Ints  # int32, index of the tally's cell, or -1 for a blank
    names: pl.Series
    weights: Floats | None = None  # for each voter, or None where all weigh the same
    complete: bool = True


@dataclass(frozen=True)
class Record:
    """All that is known of a set of votes. Items are in one order, whatever the source's was."""

    ids: pl.Series  # text, for each item
    truths: pl.Series  # text or null, for each item
    scored: Bools  # for each item: a truth or verdicts say which answer is right
    tally: Tally
    match: str
    blanks: tuple[str, ...]  # the markers that counted as blanks
    item_weights: Floats | None = None  # None where all items weigh the same
    ballots: Ballots | None = None  # None where voters are unnamed
    marks_only: bool = False  # right/wrong marks stand in for answers: accuracy is a lower bound
    stopped_early: bool = False  # a stopping rule chose how many votes each item got
    out_of_bag: bool = False  # an item has votes only from members that were not trained on it
    notes: tuple[str, ...] = ()
