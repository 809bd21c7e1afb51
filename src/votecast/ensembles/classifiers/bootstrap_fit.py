"""Fitting a pool of members, each on its own bootstrap sample of the rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.tree import BaseDecisionTree
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

from votecast.base.arrays import Ints


def member_seeds(rng: np.random.RandomState, members: int) -> Ints:
    return rng.randint(2**32, size=members, dtype=np.int64)


def bootstrap_rows(seed: int, rows: int) -> Ints:
    # RandomState promises the same stream in every NumPy, so a stored model keeps its samples.
    return np.random.RandomState(seed).randint(rows, size=rows)


def fit_members(
    estimator: Any, X: Any, y: NDArray[Any], seeds: Ints, n_jobs: int | None
) -> Iterator[Any]:
    """Yield a fitted member for each seed, in order, through joblib's current back end."""
    is_tree = isinstance(estimator, BaseDecisionTree)
    if is_tree and isinstance(X, np.ndarray) and X.dtype == object:
        X = X.astype(np.float64)  # so that a bad cell is refused even if no sample holds its row
    prefer = "threads" if is_tree else None  # trees free the GIL
    parallel = Parallel(n_jobs=n_jobs, prefer=prefer, return_as="generator")
    yield from parallel(delayed(fit_member)(estimator, X, y, int(seed)) for seed in seeds)


def fit_member(estimator: Any, X: Any, y: NDArray[Any], seed: int) -> Any:
    """A copy of `estimator`, fitted on the rows `bootstrap_rows(seed, len(y))`."""
    rows = bootstrap_rows(seed, len(y))
    labels = y[rows]
    member = _seeded(clone(estimator), seed)
    # Many learners refuse a sample of one class, from which there is only one thing to learn.
    if not is_regressor(member) and (labels == labels[0]).all() and (y != labels[0]).any():
        member = DummyClassifier()
    member.fit(_safe_indexing(X, rows), labels)
    return member


def _seeded(member: Any, seed: int) -> Any:
    """Give the member, and each estimator nested in it, a random state of its own."""
    names = sorted(name for name in member.get_params() if name.split("__")[-1] == "random_state")
    states = np.random.SeedSequence(seed).generate_state(len(names)) >> 1
    return member.set_params(**dict(zip(names, states.tolist(), strict=True)))
