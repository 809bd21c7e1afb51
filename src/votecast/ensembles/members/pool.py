"""The members of a fitted ensemble, and how each of them must be asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from votecast.base.arrays import Floats, Ints
from votecast.base.errors import VotecastError
from votecast.base.text import counted
from votecast.ensembles.forest.early_exit import EarlyExitForest
from votecast.ensembles.forest.packed_trees import splits_on_categories

# An EarlyExitForest is a pool's ensemble only when it was loaded without scikit-learn's forest.
FORESTS = (RandomForestClassifier, ExtraTreesClassifier, EarlyExitForest)
_BOOSTERS = ("GradientBoosting", "XGB", "LGBM", "CatBoost")
_ACCEPTED = (
    "a random forest, extra trees, a BaggingClassifier, VotingClassifier, AdaBoostClassifier or "
    "MonteCarloClassifier, or a list of fitted classifiers"
)


@dataclass(frozen=True)
class Member:
    name: str
    model: Any
    predicts_indices: bool = False  # of the ensemble's classes, in place of labels
    features: Ints | None = None  # the columns that it was trained on

    def own_columns(self, X: Any) -> Any:
        return X if self.features is None else X[:, self.features]


@dataclass(frozen=True)
class Pool:
    members: Sequence[Member]
    classes: NDArray[Any]  # sorted
    weights: Floats | None = None
    ensemble: Any = None  # None for a list of models
    steps: tuple[Any, ...] = ()  # the transformers in front of the ensemble

    @cached_property
    def _encodes_categories(self) -> bool:
        return isinstance(self.ensemble, FORESTS) and splits_on_categories(self.ensemble)

    @property
    def call_options(self) -> dict[str, bool]:
        """Trees cannot check an X whose categories their forest has encoded."""
        return {"check_input": False} if self._encodes_categories else {}

    def transformed(self, X: Any) -> Any:
        """X as the ensemble gets it."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def for_members(self, X: Any) -> Any:
        """The ensemble's input as its members get it."""
        if self._encodes_categories:
            return self.ensemble._validate_X_predict(X)
        if isinstance(self.ensemble, (*FORESTS, BaggingClassifier, AdaBoostClassifier)):
            dtype = np.float32 if isinstance(self.ensemble, FORESTS) else None
            return validate_data(
                self.ensemble,
                X,
                reset=False,
                accept_sparse="csr",
                dtype=dtype,
                ensure_all_finite=False,
            )
        return self.ensemble._checked(X, reset=False) if hasattr(self.ensemble, "_checked") else X

    def ask(self, place: int, X: Any) -> Ints:
        """One member's vote on each row of `for_members(X)`, as an index into `classes`."""
        member = self.members[place]
        answers = np.asarray(member.model.predict(member.own_columns(X), **self.call_options))
        if answers.ndim == 2 and answers.shape[1] == 1:
            answers = answers[:, 0]
        known = np.arange(len(self.classes)) if member.predicts_indices else self.classes
        codes = np.searchsorted(known, answers).clip(max=len(known) - 1)
        if answers.ndim != 1 or (known[codes] != answers).any():
            raise VotecastError(
                f"The predictions of {member.name} are not one of the ensemble's classes for each "
                "row. Only classifiers with a single output, trained on those classes, can vote."
            )
        return codes


def pool_of(model: Any, X: Any = None) -> Pool:
    """Find the members of `model`. Listed models that name no `classes_` show theirs on `X`."""
    if isinstance(model, FrozenEstimator):
        return pool_of(model.estimator, X)
    if isinstance(model, Pipeline):
        inner = pool_of(model.steps[-1][1])
        front = tuple(step for _, step in model.steps[:-1] if hasattr(step, "transform"))
        return replace(inner, steps=front + inner.steps)
    if isinstance(model, Mapping):
        return _listed_pool([Member(str(name), each) for name, each in model.items()], X)
    if isinstance(model, list | tuple):
        return _listed_pool(numbered("model", model), X)
    if hasattr(model, "best_estimator_"):  # a parameter search
        return pool_of(model.best_estimator_, X)
    _check_votes(model, "The model")
    if isinstance(model, EarlyExitForest):
        if hasattr(model, "estimator_"):
            return pool_of(model.estimator_)
        return Pool(numbered("tree", model._single_trees()), model.classes_, ensemble=model)
    if hasattr(model, "_member_pool"):  # MonteCarloClassifier, which is built on this module
        return model._member_pool()
    return _ensemble_pool(model)


def numbered(noun: str, models: Sequence[Any], *, predicts_indices: bool = False) -> list[Member]:
    names = member_names(noun, len(models))
    return [Member(*pair, predicts_indices) for pair in zip(names, models, strict=True)]


def member_names(noun: str, count: int) -> list[str]:
    """Numbered with leading zeros, so that names sort as places do."""
    return [f"{noun}-{place:0{len(str(count - 1))}}" for place in range(count)]


def checked_weights(weights: Any, members: int) -> Floats:
    try:
        values = np.array(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise VotecastError(f"weights must be numbers, one for each member: {error}.") from error
    if values.shape != (members,):
        raise VotecastError(
            f"The pool has {counted(members, 'member')}, but weights has shape {values.shape}. "
            "Give one weight for each member."
        )
    if not np.isfinite(values).all() or (values < 0).any() or not values.any():
        raise VotecastError("weights must be finite, at least 0, and not all 0.")
    return values


def _ensemble_pool(model: Any) -> Pool:
    weights = None
    if isinstance(model, FORESTS):
        members = numbered("tree", model.estimators_, predicts_indices=True)
    elif isinstance(model, BaggingClassifier):
        plain = numbered("member", model.estimators_, predicts_indices=True)
        members = [
            replace(member, features=_columns_used(model, features))
            for member, features in zip(plain, model.estimators_features_, strict=True)
        ]
    elif isinstance(model, AdaBoostClassifier):
        members = numbered("member", model.estimators_)
        weights = model.estimator_weights_[: len(members)]  # boosting may have stopped early
    elif isinstance(model, VotingClassifier):
        members, weights = _voting_members(model)
    else:
        raise VotecastError(_refusal(model))
    checked = None if weights is None else checked_weights(weights, len(members))
    return Pool(members, model.classes_, checked, model)


def _columns_used(bagging: Any, features: Ints) -> Ints | None:
    everything = np.array_equal(features, np.arange(bagging.n_features_in_))
    return None if everything else features


def _voting_members(model: Any) -> tuple[list[Member], list[float] | None]:
    kept = [place for place, (_, each) in enumerate(model.estimators) if each != "drop"]
    labels = set(model.classes_.tolist())
    members = []
    for place, fitted in zip(kept, model.estimators_, strict=True):
        # A frozen member skipped the training on indices, and still answers in labels.
        in_labels = labels.issuperset(np.asarray(getattr(fitted, "classes_", [None])).tolist())
        trained_here = not (_is_frozen(fitted) and in_labels)
        members.append(Member(model.estimators[place][0], fitted, predicts_indices=trained_here))
    return members, None if model.weights is None else [model.weights[place] for place in kept]


def _is_frozen(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _is_frozen(model.steps[-1][1])
    return isinstance(model, FrozenEstimator)


def _listed_pool(members: list[Member], X: Any) -> Pool:
    if not members:
        raise VotecastError("The list of models is empty. Give at least one fitted classifier.")
    labels: set[Any] = set()
    for member in members:
        _check_votes(member.model, f"In the list, {member.name}")
        if hasattr(member.model, "classes_"):
            labels.update(np.asarray(member.model.classes_).tolist())
        elif X is not None:
            labels.update(np.unique(member.model.predict(X)).tolist())
        else:
            raise VotecastError(f"In the list, {member.name} has no classes_. Set that attribute.")
    try:
        return Pool(members, np.array(sorted(labels)))
    except TypeError as error:
        kinds = " and ".join(sorted({type(label).__name__ for label in labels}))
        raise VotecastError(
            f"The listed models have labels of different types ({kinds}). "
            "Train them all on the same labels."
        ) from error


def _check_votes(model: Any, subject: str) -> None:
    """Refuse what cannot cast one vote for a class on each row."""
    subject = f"{subject} ({type(model).__name__})"
    if not hasattr(model, "predict") or isinstance(model, type):
        raise VotecastError(f"{subject} is not a classifier. Give {_ACCEPTED}.")
    if _estimator_type(model) == "regressor":
        raise VotecastError(
            f"{subject} is a regressor: it predicts numbers, which are averaged and not voted on. "
            f"Give {_ACCEPTED}."
        )
    if _estimator_type(model) is not None:
        try:
            check_is_fitted(model)
        except NotFittedError as error:
            raise VotecastError(
                f"{subject} is not fitted. Call its fit first. A parameter search or "
                "cross-validation forgets a fit unless it is wrapped in FrozenEstimator."
            ) from error
    classes = getattr(model, "classes_", [])
    if getattr(model, "n_outputs_", 1) > 1 or (len(classes) and np.ndim(classes[0])):
        raise VotecastError(f"{subject} predicts several outputs. Fit one model for each output.")


def _estimator_type(model: Any) -> str | None:
    try:
        return model.__sklearn_tags__().estimator_type
    except AttributeError:  # any object with `predict` may vote
        return None


def _refusal(model: Any) -> str:
    kind = type(model).__name__
    if any(word in parent.__name__ for parent in type(model).__mro__ for word in _BOOSTERS):
        return (
            f"{kind} is gradient boosting: each of its trees corrects the sum of those before it, "
            "and none casts a vote. Choose its number of trees by early stopping on held-out rows."
        )
    return f"{kind} is not an ensemble whose members vote. Give {_ACCEPTED}."
