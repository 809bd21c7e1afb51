"""Why a model cannot be taken apart into members."""

from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from votecast.base.errors import VotecastError

_BOOSTERS = ("GradientBoosting", "XGB", "LGBM", "CatBoost")
_ACCEPTED = (
    "Give a random forest, extra trees, bagging, voting, AdaBoost or a MonteCarloClassifier, or a "
    "list of fitted models."
)


def check_model(model: Any, subject: str, *, numbers: bool) -> None:
    """Refuse what cannot give one class for each row, or with `numbers`, one class or number."""
    subject = f"{subject} ({type(model).__name__})"
    if hasattr(model, "best_params_"):
        raise VotecastError(f"{subject} kept no model. Search with refit=True.")
    if not hasattr(model, "predict") or isinstance(model, type):
        raise VotecastError(f"{subject} is not a classifier or regressor. {_ACCEPTED}")
    if estimator_type(model) == "regressor" and not numbers:
        raise VotecastError(
            f"{subject} is a regressor: it predicts numbers, which cannot join a vote on classes. "
            "Give only classifiers."
        )
    if estimator_type(model) is not None:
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


def estimator_type(model: Any) -> str | None:
    try:
        return model.__sklearn_tags__().estimator_type
    except (AttributeError, TypeError):  # any object with `predict` may vote
        return None


def refusal(model: Any) -> VotecastError:
    kind, family = type(model).__name__, " ".join(each.__name__ for each in type(model).__mro__)
    if "XGBRF" in family or getattr(model, "boosting_type", None) == "rf":
        return VotecastError(
            f"{kind} is a random forest, but its library adds up the trees' margins and gives no "
            "single tree's prediction. Fit scikit-learn's forest with like settings, and give that."
        )
    if any(word in family for word in _BOOSTERS):
        return VotecastError(
            f"{kind} is gradient boosting: each of its trees corrects the sum of those before it, "
            "and none casts a vote. Choose its number of trees by early stopping on held-out rows."
        )
    if "Stacking" in family:
        return VotecastError(
            f"{kind} combines its members by a further model, which needs them all. To let them "
            "vote instead, give a list of members that were fitted on y itself."
        )
    return VotecastError(f"{kind} is not an ensemble whose members vote. {_ACCEPTED}")
