"""Pickles name only votecast's public classes, and those of format 1 load for good."""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import BaggingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import votecast as vc
from tests.ensembles.cast import cast

STORED = Path(__file__).parents[1] / "stored"
X = np.array([[row, row * row % 7] for row in range(20)], float)
Y = np.array(["in", "out"])[np.arange(20) // 3 % 2]


def spheres():
    model = vc.MonteCarloClassifier(vc.SphereClassifier(), n_estimators=9, size=3, random_state=0)
    return model.fit(X, Y)


def bagged():
    return BaggingClassifier(n_estimators=4, max_features=1, random_state=0)


def reloaded(model):
    return pickle.loads(pickle.dumps(model))


MODELS = {
    "sphere": lambda: vc.SphereClassifier().fit(X, Y),
    "forest": lambda: vc.EarlyExitForest(bagged()).fit(X, Y),
    "own pool": spheres,
    "each occurrence": lambda: spheres().set_params(redraw="occurrence"),
    "given pipeline": lambda: vc.MonteCarloClassifier.from_fitted(
        make_pipeline(StandardScaler(), bagged()).fit(X, Y), weights=[1, 2, 3, 4]
    ),
    "given loaded forest": lambda: vc.MonteCarloClassifier.from_fitted(
        reloaded(vc.EarlyExitForest(bagged()).fit(X, Y))
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_pickle_predicts_alike_and_names_no_internal_module(kind):
    model = MODELS[kind]()
    saved = pickle.dumps(model)
    texts = {text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)}
    assert {text for text in texts if text.startswith("votecast")} == {"votecast"}
    assert_array_equal(pickle.loads(saved).predict(X), model.predict(X))


@pytest.mark.parametrize("kind", [vc.MonteCarloClassifier, vc.SphereClassifier])
def test_a_newer_format_is_refused(kind):
    assert reloaded(kind(random_state=3)).random_state == 3
    with pytest.raises(vc.VotecastError, match=r"format 2.*Upgrade"):
        kind().__setstate__({**kind().__getstate__(), "format": 2})


def test_the_stored_pool_of_spheres_of_format_1_equals_a_new_fit():
    loaded, new = pickle.loads((STORED / "monte-carlo-1.pkl").read_bytes()), spheres()
    assert_array_equal(loaded.predict_proba(X), new.predict_proba(X))
    assert "".join(label[0] for label in loaded.predict(X)) == "iiioiiiiioiiiiiiiiii"
    old_votes, new_votes = (vc.from_ensemble(model, X, Y, oob=True) for model in (loaded, new))
    assert cast(old_votes) == cast(new_votes)
