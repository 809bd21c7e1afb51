"""MonteCarloClassifier among scikit-learn's other tools."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tests.ensembles.releases import polars_names
from votecast import MonteCarloClassifier, SphereClassifier, VotecastError

X, CODES = load_iris(return_X_y=True)
Y = np.array(["None", "NA", "c"])[CODES]
FRAMES = [pd.DataFrame, pl.DataFrame]


def small(estimator=None, **options):
    return MonteCarloClassifier(estimator, **{"n_estimators": 7, "random_state": 0, **options})


def test_each_member_equals_a_fit_on_its_own_sample():
    model = small(GaussianNB()).fit(X, Y)
    for member, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        assert len(rows) == len(X) > len(set(rows))
        assert (member.theta_ == GaussianNB().fit(X[rows], Y[rows]).theta_).all()


def test_nested_estimators_get_their_own_seeds():
    model = small(make_pipeline(StandardScaler(), DecisionTreeClassifier(random_state=5))).fit(X, Y)
    assert len({member[-1].random_state for member in model.estimators_}) == 7


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("learner", [small(), small(SphereClassifier())], ids=["trees", "spheres"])
def test_a_grid_search_over_a_pipeline_with_frames_and_text_labels(frame, learner):
    table, labels = frame(dict(zip("abcd", X[:100].T, strict=True))), Y[:100]
    output = frame.__module__.split(".")[0]
    pipeline = make_pipeline(StandardScaler().set_output(transform=output), learner)
    grid = {"montecarloclassifier__size": [1, 9]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(table, labels)
    assert search.best_score_ > 0.85
    assert set(search.predict(table)) == {"None", "NA"}


@pytest.mark.parametrize("frame", [pd.DataFrame, pytest.param(pl.DataFrame, marks=polars_names)])
def test_a_base_pipeline_gets_text_columns_by_name(frame):
    table = frame({"colour": ["red", "blue"] * 15, "noise": np.arange(30.0)})
    encode = make_column_transformer((OneHotEncoder(), ["colour"]))
    labels = ["stop", "go"] * 15
    model = small(make_pipeline(encode, LogisticRegression())).fit(table, labels)
    assert model.predict(table).tolist() == labels


def test_a_base_pipeline_gets_documents():
    documents, labels = ["cheap pills now", "see you at noon"] * 10, ["spam", "mail"] * 10
    model = small(make_pipeline(CountVectorizer(), MultinomialNB())).fit(documents, labels)
    assert model.predict(["pills", "at noon"]).tolist() == ["spam", "mail"]


def test_a_sample_of_one_class_does_not_stop_the_fit():
    model = small(LogisticRegression(), n_estimators=12).fit([[0], [1], [9]], ["a", "a", "b"])
    lone = [len(member.classes_) == 1 for member in model.estimators_]
    assert any(lone)
    assert model.predict([[0]]).tolist() == ["a"]


def test_a_huge_size_gives_the_weighted_shares_of_a_fitted_ensemble():
    boosted = AdaBoostClassifier(n_estimators=6, random_state=0).fit(X, Y)
    answers = np.column_stack([member.predict(X) for member in boosted.estimators_])
    chances = boosted.estimator_weights_ / boosted.estimator_weights_.sum()
    expected = np.column_stack([(answers == label) @ chances for label in boosted.classes_])
    model = MonteCarloClassifier.from_fitted(boosted, size=10**12, random_state=0)
    assert model.predict_proba(X) == pytest.approx(expected, abs=1e-5)


def test_a_fitted_pipeline_of_bagging_keeps_its_steps_and_feature_subsets():
    bagging = BaggingClassifier(n_estimators=4, max_features=2, random_state=0)
    pipeline = make_pipeline(StandardScaler(), bagging).fit(X, Y)
    model = MonteCarloClassifier.from_fitted(pipeline, weights=[0, 0, 1, 0])
    own = pipeline[0].transform(X)[:, bagging.estimators_features_[2]]
    assert (model.predict(X) == bagging.classes_[bagging.estimators_[2].predict(own)]).all()


def test_a_list_fitted_on_a_frame_predicts_on_a_frame():
    table = pd.DataFrame(X, columns=list("abcd"))
    bayes = GaussianNB().fit(table, Y)
    assert (MonteCarloClassifier.from_fitted([bayes]).predict(table) == bayes.predict(table)).all()


def test_a_fitted_forest_tells_which_class_was_more_frequent():
    forest = RandomForestClassifier(20, random_state=0).fit(X[35:110], Y[35:110])
    model = MonteCarloClassifier.from_fitted(forest)
    assert model.class_prior_ == pytest.approx([50 / 75, 15 / 75, 10 / 75], abs=0.04)


@pytest.mark.parametrize("as_list", [False, True])
def test_a_fitted_pool_survives_a_grid_search(as_list):
    fitted = small().fit(X[::2], Y[::2])
    model = MonteCarloClassifier.from_fitted(fitted.estimators_ if as_list else fitted)
    search = GridSearchCV(model, {"size": [1, 15]}, cv=2, error_score="raise").fit(X[1::2], Y[1::2])
    assert search.best_score_ > 0.85
    assert search.best_estimator_.estimators_[0].tree_ is fitted.estimators_[0].tree_


@pytest.mark.parametrize("model", [small(), SphereClassifier()])
def test_scikit_learns_complaints_about_input_are_votecast_errors(model):
    with pytest.raises(VotecastError, match="continuous"):
        model.fit(X, X[:, 0])
    with pytest.raises(VotecastError, match="3 features"):
        model.fit(X, CODES > 0).predict(X[:, :3])


def test_a_bad_cell_is_refused_though_no_sample_holds_its_row():
    model = small(n_estimators=1).fit(X, Y)
    unseen = np.setdiff1d(np.arange(len(X)), model.estimators_samples_[0])[0]
    spoiled = X.astype(object)
    spoiled[unseen, 0] = "five"
    with pytest.raises(VotecastError, match="five"):
        model.fit(spoiled, Y)


def test_threads_give_the_same_pool():
    alone, together = (small(n_jobs=jobs).fit(X, Y) for jobs in (None, 2))
    between = (X[1:] + X[:-1][::-1]) / 2
    assert (alone.predict_proba(between) == together.predict_proba(between)).all()


def test_a_dask_cluster_fits_the_same_pool_in_its_workers():
    from distributed import Client, LocalCluster

    class Stamped(DecisionTreeClassifier):
        def fit(self, X, y):
            self.process_ = os.getpid()
            return super().fit(X, y)

    alone = small(Stamped(max_features=1), n_estimators=12).fit(X, Y)
    cluster = LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, parallel_config(backend="dask"):
        workers = set(client.run(os.getpid).values())
        # Our warning filters name Polars, and scikit-learn fails on a half-imported one.
        client.run(exec, "import polars")
        spread = clone(alone).fit(X, Y)
    assert {member.process_ for member in spread.estimators_} <= workers - {os.getpid()}
    for here, there in zip(alone.estimators_, spread.estimators_, strict=True):
        assert np.array_equal(here.tree_.threshold, there.tree_.threshold)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "size must be a whole number"),
        ({"size": 10**16}, "size can be at most"),
        ({"n_estimators": 10**12}, "n_estimators can be at most"),
        ({"redraw": "always"}, "redraw must be one of"),
        ({"random_state": "a"}, "seed"),
        ({"weights": [1, 2]}, "7 members"),
        ({"weights": [0] * 7}, "not all 0"),
        ({"estimator": LinearRegression()}, "must be a scikit-learn classifier"),
        ({"estimator": DecisionTreeClassifier}, "must be a scikit-learn classifier"),
        ({"estimator": SVC(kernel="precomputed")}, "precomputed"),
        ({"estimator": [GaussianNB()]}, "FrozenEstimator"),
        ({"estimator": FrozenEstimator(GaussianNB().fit(X, Y))}, "not an ensemble"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(VotecastError, match=message):
        small(**options).fit(X, Y)
