"""scikit-learn's own checks of its estimator conventions."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from votecast import MonteCarloClassifier, SphereClassifier

ESTIMATORS = [
    *(
        MonteCarloClassifier(n_estimators=3, size=4, redraw=redraw, random_state=0)
        for redraw in ("item", "never", "occurrence")
    ),
    SphereClassifier(random_state=0),
]


def by_design(estimator):
    if getattr(estimator, "redraw", None) != "occurrence":
        return {}
    return {"check_classifiers_train": "predict and predict_proba each draw anew"}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=by_design)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [ESTIMATORS[0], ESTIMATORS[-1]], ids=str)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
