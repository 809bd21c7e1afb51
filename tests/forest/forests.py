"""Generated forests, and rows that sit where a wrong comparison would show."""

import numpy as np
from hypothesis import strategies as st
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier


def table(rows=120, features=5, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    return rng.normal(size=(rows, features)) + y[:, None] * (rng.random(features) - 0.3), y


@st.composite
def fitted_forests(draw):
    """A fitted forest and rows to try it on."""
    seed = draw(st.integers(0, 10**6))
    rng = np.random.default_rng(seed)
    X, y = table(
        draw(st.sampled_from([60, 25, 4])),
        draw(st.integers(1, 6)),
        draw(st.sampled_from([2, 3, 7, 1])),
        seed,
    )
    if draw(st.booleans()):
        X = X.round()  # equal rows with different labels make mixed leaves, and ties
    X *= draw(st.sampled_from([1, 1e-5, 1e30]))
    missing = draw(st.sampled_from([0, 0.2]))
    X[rng.random(X.shape) < missing] = np.nan

    growth = draw(
        st.sampled_from([{}, {"max_depth": 2}, {"min_samples_leaf": 3}, {"max_leaf_nodes": 5}])
    )
    shared = {"n_estimators": draw(st.sampled_from([30, 1, 2, 5, 6, 19])), "random_state": seed}
    kind = draw(st.sampled_from([RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier]))
    if kind is BaggingClassifier:
        tree = draw(st.sampled_from([DecisionTreeClassifier, ExtraTreeClassifier]))(**growth)
        subsets = {"max_features": 0.7, "bootstrap_features": draw(st.booleans())}
        forest = kind(tree, **subsets, **shared)
    else:
        weights = draw(st.sampled_from([None, "balanced", "balanced_subsample"]))
        forest = kind(class_weight=weights, **growth, **shared)
    forest.fit(X, np.array(list("gfedcba"))[y])
    return forest, rows_on_thresholds(forest, X, rng)


def rows_on_thresholds(forest, X, rng, count=150):
    """Rows made of thresholds, their neighbours in float64 and float32, zeros and NaN."""
    marks = [[0.0, -0.0, np.nan, *column] for column in X.T]
    subsets = getattr(forest, "estimators_features_", None)
    for place, member in enumerate(forest.estimators_):
        tree = member.tree_
        for node in np.flatnonzero((tree.children_left >= 0) & np.isfinite(tree.threshold)):
            feature = tree.feature[node] if subsets is None else subsets[place][tree.feature[node]]
            for mark in (tree.threshold[node], np.float32(tree.threshold[node])):
                ends = mark.dtype.type(-np.inf), mark.dtype.type(np.inf)
                marks[feature] += [mark, *(np.nextafter(mark, end) for end in ends)]
    return np.column_stack([rng.choice(np.array(column, float), count) for column in marks])


def forest_of_shares(shares):
    """A forest of one-leaf trees: tree t gives every row the class shares `shares[t]`."""
    trees, classes = np.shape(shares)
    forest = ExtraTreesClassifier(trees, random_state=0)
    forest.fit(np.zeros((classes, 1)), np.arange(classes))
    for member, leaf in zip(forest.estimators_, shares, strict=True):
        member.tree_.value[0, 0] = leaf
    return forest
