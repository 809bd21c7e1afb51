"""Matching true labels with a model's classes. Every label is a class, even "NA" or "None"."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from votecast.base.arrays import Floats, Ints
from votecast.base.errors import VotecastError
from votecast.ensembles.members.pool import Pool


def label_codes(y: Any, classes: NDArray[Any]) -> tuple[Ints, list[Any]]:
    """Each label's index, or -1 where it is missing; and the classes, followed by other labels."""
    values = _one_for_each_row(y)
    try:
        distinct = {label for label in set(values.tolist()) if not _is_missing(label)}
    except TypeError as error:
        raise VotecastError(f"y must hold one label for each row ({error}).") from error
    known = classes.tolist()
    others = sorted(distinct.difference(known), key=str)
    if others and len(others) == len(distinct):
        raise VotecastError(
            f"No label in y ({listed(others)}) is one of the model's classes ({listed(known)}). "
            "Give y as the model was trained on it. The members of a forest or of bagging predict "
            "class indices, so give the ensemble itself and not its estimators_."
        )
    places = {label: place for place, label in enumerate(known + others)}
    codes = np.fromiter((places.get(label, -1) for label in values), np.int64, len(values))
    return codes, known + others


def true_numbers(y: Any) -> Floats:
    """A regressor's truths, with NaN where one is missing."""
    values = _one_for_each_row(y)
    try:
        numbers = np.array([np.nan if _is_missing(value) else value for value in values], float)
    except (TypeError, ValueError) as error:
        raise VotecastError(f"The model is a regressor, so y must be numbers ({error}).") from error
    for row in np.flatnonzero(np.isinf(numbers))[:1]:
        raise VotecastError(f"y is {numbers[row]} in row {row}. Give a finite number, or NaN.")
    return numbers


def class_shares(y: Any, classes: NDArray[Any]) -> Floats:
    """The share of the labels that each class has."""
    codes, labels = label_codes(y, classes)
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    return counts[: len(classes)] / max(counts.sum(), 1)


def training_shares(pool: Pool) -> Floats:
    """The classes' shares of the training rows, as far as the members' roots recall them."""
    if hasattr(pool.ensemble, "class_prior_"):
        return pool.ensemble.class_prior_
    shares = np.zeros(len(pool.classes))
    for member in pool.members:
        if hasattr(member.model, "tree_"):
            own = member.model.classes_
            places = own if member.predicts_indices else np.searchsorted(pool.classes, own)
            shares[places.astype(np.intp)] += member.model.tree_.value[0, 0]
    return shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))


def listed(labels: list[Any], most: int = 4) -> str:
    shown = (label.item() if isinstance(label, np.generic) else label for label in labels[:most])
    return ", ".join(f"{label!r:.40}" for label in shown) + (", ..." if len(labels) > most else "")


def _one_for_each_row(y: Any) -> NDArray[Any]:
    values = np.asarray(y, dtype=object)  # or NumPy would turn a NaN among strings into "nan"
    if values.shape[1:] not in ((), (1,)) or not values.ndim:
        raise VotecastError(f"y must hold one label for each row, but has shape {values.shape}.")
    return values.ravel()


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas' NA is neither equal nor unequal to itself
        return True
