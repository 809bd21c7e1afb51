"""Votes that can be averaged: members' probabilities, or numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from votecast.base.arrays import Floats, Ints

MOST_VALUES = 2**27  # a gibibyte


@dataclass(frozen=True)
class Outputs:
    """What each vote says, as a probability for each class or as one number.

    Item k owns votes `starts[k]:starts[k + 1]`, in the order of the members. Vote v says
    `values[rows[v]]`, so votes from one leaf of a tree share a row.
    """

    starts: Ints  # int64, items + 1
    rows: Ints  # int32, for each vote
    values: Floats  # a column for each class, or one column of numbers
    truths: Floats  # for each item: its class's column, or its number; NaN where unknown
    classes: tuple[str, ...] = ()  # none for numbers
    weights: Floats | None = None  # for each vote; None where all weigh the same
    model: str = ""  # the kind of model, such as RandomForestClassifier
    averages: bool = False  # the model predicts with the mean of its members' outputs
    staged: bool = False  # boosting: an item's vote t is the model's output after t members

    @property
    def is_the_models(self) -> bool:
        """Whether all of an item's votes come to the model's own prediction."""
        return self.averages or self.staged

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def items(self) -> Ints:
        """The item of each vote."""
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)
