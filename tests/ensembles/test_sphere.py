import numpy as np
import polars as pl
import pytest

from votecast import SphereClassifier, VotecastError

X = np.array([[0.0, 0], [3, 4], [6, 8], [0, 1], [20, 20]])
Y = np.array(["in", "out", "in", "in", "out"])


def test_spheres_match_distances_worked_by_hand():
    spheres = SphereClassifier(positive="in").fit_all(X, Y)
    assert [sphere.center_.tolist() for sphere in spheres] == [[0, 0], [6, 8], [0, 1]]
    assert [sphere.radius_ for sphere in spheres] == pytest.approx([5, 5, 18**0.5])
    assert spheres[0].predict([[0, 4.999], [0, 5], [0, 0]]).tolist() == ["in", "out", "in"]


def test_fit_draws_each_positive_row_and_no_other():
    centres = {tuple(SphereClassifier(random_state=seed).fit(X, Y).center_) for seed in range(20)}
    assert centres == {(3, 4), (20, 20)}  # "out" sorts second, so it is positive


def test_no_negative_row_is_inside_whatever_the_memory_order():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(60, 37)), np.arange(60) % 2
    for sphere in SphereClassifier().fit_all(np.asfortranarray(rows), labels):
        assert not sphere.predict(rows)[labels == 0].any()


def test_a_centre_that_is_also_negative_gives_an_empty_sphere():
    sphere = SphereClassifier().fit([[1.0], [1.0]], [0, 1])
    assert sphere.predict([[1.0]]).tolist() == [0]


def test_ionosphere_gives_the_reference_values_of_figure_3(shared):
    table = pl.read_csv(shared / "data/tables/ionosphere.csv", infer_schema_length=None)
    rows, labels = table.drop("label").to_numpy(), table["label"].to_numpy()
    spheres = SphereClassifier(positive="b").fit_all(rows, labels)
    right = np.column_stack([sphere.predict(rows) == labels for sphere in spheres])
    assert right.shape == (351, 126)
    assert right.mean(axis=0).min() == pytest.approx(0.644, abs=5e-4)
    assert right.mean() == pytest.approx(0.653, abs=5e-4)
    assert (right.mean(axis=1) <= 0.5).mean() == pytest.approx(0.359, abs=5e-4)


def test_an_unknown_positive_class_is_refused():
    with pytest.raises(VotecastError, match="'in' or 'out', not 'b'"):
        SphereClassifier(positive="b").fit(X, Y)
