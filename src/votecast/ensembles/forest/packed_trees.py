"""The trees of a fitted forest, packed into a few flat arrays for `tree_kernels`.

A node is a threshold, a column and a jump. Its left child lies `jump` nodes further on and its
right child next to that, so one step is `node += jump + (key > threshold)`.

A leaf has no jump and the threshold `LEAF + code`, which no key exceeds. A code below the number
of classes is the one class of a pure leaf. The codes after that count the tree's mixed leaves.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.errors import VotecastError
from votecast.ensembles.forest.exit_bounds import SHARE_ERROR
from votecast.ensembles.forest.tree_kernels import LEAF, ZERO_KEY, Forest

_FORESTS = (RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier)
_CODES = 2**32 - LEAF


@dataclass(eq=False)
class PackedTrees:
    nodes: Any
    roots: Ints
    columns: Ints  # the features that any tree reads; a node's column is a place in this list
    nan_goes_right: Bools  # for each node
    allows_nan: bool
    mixed: Floats  # mixed leaves x classes
    first_mixed: Ints  # where each tree's leaves begin in `mixed`
    depth: int  # of a typical row's leaf
    sum_starts: Ints  # scikit-learn adds the trees in runs that begin here, then adds the runs
    ordinary: bool = field(init=False)  # whether all shares are from 0 to 1
    _for_nan: Any = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        # Negative sample weights give other shares, and a tree that drew no weight gives NaN.
        spread = self.mixed.max(initial=1.0) - self.mixed.min(initial=0.0)
        self.ordinary = bool(spread <= 1 + SHARE_ERROR)

    def for_kernels(self, *, nan: bool) -> Forest:
        """The `forest` that kernels take. Rows with NaN have keys twice as wide, and own nodes."""
        if nan and self._for_nan is None:
            nodes = self.nodes.copy()
            nodes["column"][self.nan_goes_right] += len(self.columns)
            self._for_nan = nodes
        nodes = self._for_nan if nan else self.nodes
        return nodes, self.roots, self.depth, self.first_mixed, self.mixed

    def one_by_one(self) -> list[Self]:
        """Each tree as a forest of its own, in views of these arrays."""
        nodes = pairwise([*self.roots.tolist(), len(self.nodes)])
        mixed = pairwise([*self.first_mixed.tolist(), len(self.mixed)])
        start = np.zeros(1, np.uint32)
        return [
            replace(
                self,
                nodes=self.nodes[slice(*own_nodes)],
                nan_goes_right=self.nan_goes_right[slice(*own_nodes)],
                mixed=self.mixed[slice(*own_mixed)],
                roots=start,
                first_mixed=start,
                sum_starts=start,
            )
            for own_nodes, own_mixed in zip(nodes, mixed, strict=True)
        ]


def is_forest(model: Any) -> bool:
    """Whether `model`, fitted or not, predicts by the mean class shares of decision trees."""
    if not any(_predicts_as(model, kind) for kind in _FORESTS):
        return False
    members = getattr(model, "estimators_", None) or [model.estimator]
    return all(tree is None or _predicts_as(tree, DecisionTreeClassifier) for tree in members)


def splits_on_categories(model: Any) -> bool:
    """From scikit-learn 1.10 on, a fitted tree may test a set of categories, not a threshold."""
    members = getattr(model, "estimators_", [])
    return any(getattr(tree, "is_categorical_", None) is not None for tree in members)


def _predicts_as(model: Any, kind: Any) -> bool:
    return isinstance(model, kind) and all(
        getattr(type(model), method) is getattr(kind, method)
        for method in ("predict", "predict_proba")
    )


def pack_trees(model: Any, *, hard: bool = False) -> PackedTrees:
    """Pack a fitted forest with one output. With `hard`, every leaf counts as its largest class."""
    if splits_on_categories(model):
        raise VotecastError(
            "These trees split on categorical_features, and only thresholds can be packed. "
            "Encode those columns as numbers in a Pipeline, and fit with categorical_features=None."
        )
    trees, classes = model.estimators_, len(model.classes_)
    subsets = getattr(model, "estimators_features_", [None] * len(trees))
    packed = [_pack_tree(*pair, classes, hard) for pair in zip(trees, subsets, strict=True)]
    thresholds, features, jumps, nan_goes_right, mixed = zip(*packed, strict=True)

    feature, jump = np.concatenate(features), np.concatenate(jumps)
    is_read = np.zeros(model.n_features_in_, bool)
    is_read[feature] = True
    column = (np.cumsum(is_read) - 1)[feature]
    return PackedTrees(
        nodes=make_nodes(np.concatenate(thresholds), column, jump),
        roots=_starts([len(part) for part in jumps]),
        columns=np.flatnonzero(is_read).astype(np.uint32),
        nan_goes_right=np.concatenate(nan_goes_right),
        allows_nan=get_tags(trees[0]).input_tags.allow_nan,
        mixed=np.concatenate(mixed),
        first_mixed=_starts([len(part) for part in mixed]),
        depth=round(np.mean([_mean_depth(tree.tree_) for tree in trees[:20]])),
        sum_starts=_sum_starts(model),
    )


def make_nodes(threshold: Ints, column: Ints, jump: Ints) -> Any:
    """Nodes of 8 bytes, or of 12 where a column (doubled, for NaN) or a jump needs 32 bits."""
    if len(jump) >= 2**32:
        raise VotecastError(f"A forest of {len(jump):,} nodes is too large. Use fewer trees.")
    small = "u2" if max(2 * int(column.max()) + 1, int(jump.max())) < 2**16 else "u4"
    layout = np.dtype([("threshold", "u4"), ("column", small), ("jump", small)], align=True)
    nodes = np.empty(len(jump), layout)
    nodes["threshold"], nodes["column"], nodes["jump"] = threshold, column, jump
    return nodes


def _pack_tree(
    member: Any, subset: Ints | None, classes: int, hard: bool
) -> tuple[Ints, Ints, Ints, Bools, Floats]:
    tree = member.tree_
    splits = np.flatnonzero(tree.children_left >= 0)
    # The children of the r-th split go to places 2r + 1 and 2r + 2. scikit-learn numbers a
    # parent before its children, so every jump is forwards.
    source = np.zeros(tree.node_count, np.intp)
    source[1::2], source[2::2] = tree.children_left[splits], tree.children_right[splits]
    left = np.zeros(tree.node_count, np.intp)
    left[splits] = np.arange(1, tree.node_count, 2)
    is_split = left[source] > 0
    jump = np.where(is_split, left[source] - np.arange(tree.node_count), 0)

    feature = np.where(is_split, tree.feature[source], 0)
    threshold = _threshold_keys(tree.threshold[source])
    labels = member.classes_.astype(np.intp)  # a bagged tree may have met only some classes
    codes, mixed = _leaf_codes(tree.value[source[~is_split], 0], labels, classes, hard)
    threshold[~is_split] = LEAF + codes
    return (
        threshold,
        (feature if subset is None else subset[feature]).astype(np.uint32),
        jump.astype(np.uint32),
        is_split & (tree.missing_go_to_left[source] == 0),
        mixed,
    )


def _threshold_keys(thresholds: Floats) -> Ints:
    """Keys of the largest float32 at or below each threshold, which splits float32s alike."""
    largest = np.finfo(np.float32).max  # an infinite threshold parts NaN from all the rest
    nearest = thresholds.clip(-largest, largest).astype(np.float32)
    bits = nearest.view(np.int32).astype(np.int64)
    keys = ZERO_KEY + np.where(bits >= 0, bits, -(bits & 0x7FFF_FFFF))
    return (keys - (nearest > thresholds)).astype(np.uint32)


def _leaf_codes(shares: Floats, labels: Ints, classes: int, hard: bool) -> tuple[Ints, Floats]:
    largest = shares.argmax(axis=1)
    codes = labels[largest]
    if hard:
        return codes, np.empty((0, classes))
    is_mixed = shares[np.arange(len(shares)), largest] != 1
    # One count over the whole tree nearly always shows that nothing stands beside the ones.
    if np.count_nonzero(shares) - np.count_nonzero(shares[is_mixed]) > np.sum(~is_mixed):
        is_mixed |= np.count_nonzero(shares, axis=1) > 1
    mixed = np.zeros((is_mixed.sum(), classes))
    if classes + len(mixed) > _CODES:
        raise VotecastError(
            f"A tree with {len(mixed):,} mixed leaves is too large. Set max_leaf_nodes to "
            f"at most {_CODES - classes:,}."
        )
    mixed[:, labels] = shares[is_mixed]
    codes[is_mixed] = classes + np.arange(len(mixed))
    return codes, mixed


def _mean_depth(tree: Any) -> float:
    return tree.n_node_samples[1:].sum() / max(tree.n_node_samples[0], 1)


def _sum_starts(model: Any) -> Ints:
    """Bagging adds a run of trees in each job. A forest's threads add in no fixed order."""
    count = len(model.estimators_)
    jobs = effective_n_jobs(model.n_jobs) if isinstance(model, BaggingClassifier) else 1
    return _starts([len(run) for run in np.array_split(np.arange(count), min(jobs, count))])


def _starts(sizes: list[int]) -> Ints:
    return np.cumsum([0, *sizes[:-1]]).astype(np.uint32)
