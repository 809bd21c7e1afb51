"""Which fitted models are forests that can be packed, and finding the forest inside them."""

from typing import Any

from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from votecast.base.errors import VotecastError

_FORESTS = (RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier)


def unwrapped(model: Any) -> Any:
    """What a frozen model or a fitted search predicts with."""
    if isinstance(model, FrozenEstimator):
        return unwrapped(model.estimator)
    return unwrapped(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def opened(model: Any) -> tuple[tuple[Any, ...], Any]:
    """The steps in front of a model, and the model at their end."""
    model = unwrapped(model)
    if not isinstance(model, Pipeline):
        return (), model
    *front, last = (step for _, step in model.steps)
    later, end = opened(last)
    return (*(step for step in front if step not in (None, "passthrough")), *later), end


def transformers(steps: tuple[Any, ...]) -> tuple[Any, ...]:
    """The steps that new rows pass: a sampler acts only in training."""
    return tuple(step for step in steps if not hasattr(step, "fit_resample"))


def is_forest(model: Any) -> bool:
    """Whether `model`, fitted or not, predicts by the mean class shares of decision trees."""
    if not any(_predicts_as(model, kind) for kind in _FORESTS):
        return False
    members = map(opened, getattr(model, "estimators_", None) or [model.estimator])
    return all(
        not transformers(steps) and (tree is None or _predicts_as(tree, DecisionTreeClassifier))
        for steps, tree in members
    )


def _predicts_as(model: Any, kind: Any) -> bool:
    return isinstance(model, kind) and all(
        getattr(type(model), method) is getattr(kind, method)
        for method in ("predict", "predict_proba")
    )


def check_forest(model: Any) -> None:
    if is_forest(model):
        return
    kind = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
    if (member := getattr(model, "estimator", None)) is not None:
        kind += f" of {type(member).__name__}"
    remedy = "A search must be fitted, with refit, and go to from_fitted."
    if not hasattr(model, "refit"):
        remedy = (
            "It settles a mean of class shares from scikit-learn's trees; boosted trees and "
            "XGBoost's forests add up scores instead."
        )
    raise VotecastError(
        "EarlyExitForest needs a RandomForestClassifier, an ExtraTreesClassifier or a "
        f"BaggingClassifier of decision trees, not {kind}. {remedy}"
    )


def check_outputs(outputs: int) -> None:
    if outputs > 1:
        raise VotecastError(
            f"EarlyExitForest predicts one label a row, but this is a multi-output problem with "
            f"{outputs} outputs. Fit one forest for each column of y."
        )
