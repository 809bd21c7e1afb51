"""The hard vote of every tree of a fitted forest."""

from typing import Any

import numpy as np

from votecast.base.arrays import Ints
from votecast.ensembles.forest.packed_trees import is_forest, pack_trees, splits_on_categories
from votecast.ensembles.forest.row_blocks import checked_rows, for_each_block
from votecast.ensembles.forest.tree_kernels import write_codes


def is_tree_ensemble(model: Any) -> bool:
    """Whether `model` is a fitted forest with one output, whose trees can be packed."""
    return (
        is_forest(model)
        and bool(getattr(model, "estimators_", None))
        and model.estimators_[0].n_outputs_ == 1
        and not splits_on_categories(model)
    )


def tree_votes(model: Any, X: Any, *, n_jobs: int | None = None) -> Ints:
    """Rows x trees: each tree's vote as an index into `model.classes_`.

    The trees are in the order of `model.estimators_`. They are packed anew on every call, so pass
    all rows at once.
    """
    X = checked_rows(model, X)
    trees = pack_trees(model, hard=True)
    votes = np.empty((X.shape[0], len(trees.roots)), np.int32)
    for_each_block(
        trees, X, lambda rows, forest, keys: write_codes(forest, keys, votes[rows]), n_jobs
    )
    return votes
