"""The hard vote of every tree of a fitted forest."""

from typing import Any

import numpy as np
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.validation import validate_data

from votecast.base.arrays import Ints


def is_tree_ensemble(model: Any) -> bool:
    """Whether `model` is a fitted random forest, extra trees or bagged trees, with one output."""
    kinds = (RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier)
    trees = getattr(model, "estimators_", None) if isinstance(model, kinds) else None
    return bool(trees) and all(
        type(tree) in (DecisionTreeClassifier, ExtraTreeClassifier) and tree.n_outputs_ == 1
        for tree in trees or ()
    )


def tree_votes(model: Any, X: Any, *, n_jobs: int | None = None) -> Ints:
    """Rows x trees: each tree's vote as an index into `model.classes_`."""
    X = validate_data(
        model, X, dtype=np.float32, accept_sparse="csr", reset=False, ensure_all_finite="allow-nan"
    )
    subsets = getattr(model, "estimators_features_", None)
    votes = np.empty((X.shape[0], len(model.estimators_)), np.int32)
    for place, tree in enumerate(model.estimators_):
        votes[:, place] = tree.predict(X if subsets is None else X[:, subsets[place]])
    return votes
