import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import votecast as vc

pytestmark = pytest.mark.skipif(
    "categorical_features" not in RandomForestClassifier().get_params(),
    reason="trees split on categories from scikit-learn 1.10 on",
)


def fitted(kind):
    rng = np.random.default_rng(0)
    codes = rng.choice([3, 10, 25, 40, 77], 200)
    X = pd.DataFrame({"shop": codes, "size": rng.random(200)})
    y = np.where(np.isin(codes, [10, 40]) ^ (rng.random(200) < 0.2), "yes", "no")
    options = {"n_estimators": 40, "bootstrap": True, "oob_score": True, "random_state": 0}
    if kind is BaggingClassifier:
        return kind(DecisionTreeClassifier(categorical_features=[0]), **options).fit(X, y), X, y
    X["shop"] = X["shop"].map("shop {}".format).astype("category")
    return kind(categorical_features=["shop"], **options).fit(X, y), X, y


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # from the forest's fit
@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier])
def test_votes_equal_the_forests_shares_and_packing_is_refused(kind):
    forest, X, y = fitted(kind)
    for oob, shares in ((False, forest.predict_proba(X)), (True, forest.oob_decision_function_)):
        found = vc.analyze(vc.from_ensemble(forest, X, y, oob=oob)).item_table()["right_share"]
        assert found.to_numpy() == pytest.approx(np.where(y == "yes", shares[:, 1], shares[:, 0]))
    with pytest.raises(vc.VotecastError, match="categorical_features"):
        vc.EarlyExitForest.from_fitted(forest)
