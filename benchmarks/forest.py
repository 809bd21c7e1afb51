"""Forest prediction with early exit.

Random forests of 500 full trees. Spambase and letter are fitted on a random half, and the other
half is repeated, shuffled, to 20,000 rows. The noisy set has 5,000 training rows of 20 features
with a fifth of their labels redrawn, and 20,000 new rows. Everything runs on one thread unless the
line says two, and times include input checks. votecast and scikit-learn get float64 rows;
onnxruntime gets float32 rows, and a graph that leaves out the zero weights of the leaves. The time
for one row is the mean over 1,000 rows, one call each. Changed labels are against scikit-learn's.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnxruntime
import polars as pl
from onnx import TensorProto, helper
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import DATA, Row, best_seconds, duration
from votecast import EarlyExitForest

TREES = 500
ROWS = 20_000
LONE_ROWS = 1_000
RISK = 0.001


def run() -> Iterator[Row]:
    for name in ("spambase", "letter", "noisy"):
        X, y, rows = load(name)
        forest = RandomForestClassifier(TREES, n_jobs=-1, random_state=0).fit(X, y)
        yield from measure(name, forest.set_params(n_jobs=None), rows)


def load(name: str) -> tuple[Any, Any, Any]:
    """Training rows, their classes as numbers, and the rows to predict."""
    if name == "noisy":
        X, y = make_classification(5_000 + ROWS, 20, n_informative=10, flip_y=0.2, random_state=0)
        return X[:5_000], y[:5_000], np.ascontiguousarray(X[5_000:])
    rng = np.random.default_rng(0)
    table = pl.read_csv(DATA / "tables" / f"{name}.csv", infer_schema_length=None)
    X = table[:, :-1].to_numpy().astype(float)
    y = np.unique(table[:, -1].to_numpy(), return_inverse=True)[1]
    train, test = np.array_split(rng.permutation(len(y)), 2)
    return X[train], y[train], np.ascontiguousarray(X[rng.permutation(np.resize(test, ROWS))])


def measure(name: str, forest: Any, X: Any) -> Iterator[Row]:
    exact = EarlyExitForest.from_fitted(forest, random_state=0)
    risky = EarlyExitForest.from_fitted(forest, risk=RISK, random_state=0)
    paired = EarlyExitForest.from_fitted(forest, risk=RISK, n_jobs=2, random_state=0)
    onnx_predict, X32 = onnx_predictor(forest), X.astype(np.float32)
    expected = forest.predict(X)

    def outcome(labels: Any, trees: Any) -> str:
        changed = np.sum(labels != expected[: len(labels)])
        return f"{np.mean(trees):.0f} trees, {changed} changed"

    def outcome_of(model: EarlyExitForest, rows: Any = X) -> str:
        return outcome(model.predict(rows), model.trees_used(rows))

    def line(what: str, seconds: float, peer: float, who: str, facts: str, least: float = 0) -> Row:
        measured = f"{duration(seconds)}, {peer / seconds:.1f}x {who}; {facts}"
        if not least:
            return Row(f"{name}: {what}", measured)
        return Row(f"{name}: {what}", measured, f"{least:g}x", peer / seconds >= least)

    sklearn, onnx, proba, certain, likely, packing = best_seconds(
        lambda: forest.predict(X),
        lambda: onnx_predict(X32),
        lambda: exact.predict_proba(X),
        lambda: exact.predict(X),
        lambda: risky.predict(X),
        lambda: EarlyExitForest.from_fitted(forest),
        repeats=3,
    )
    yield Row(f"{name}: scikit-learn", f"{duration(sklearn)}; {outcome(expected, TREES)}")
    yield line("onnxruntime", onnx, sklearn, "scikit-learn", outcome(onnx_predict(X32), TREES))
    facts = outcome(exact.predict_proba(X).argmax(axis=1), TREES)
    yield line("`predict_proba`", proba, sklearn, "scikit-learn", facts, 2.5)
    yield line("`risk=0`", certain, sklearn, "scikit-learn", outcome_of(exact), 4)
    yield line(f"`risk={RISK}`", likely, sklearn, "scikit-learn", outcome_of(risky), 10)

    one, two = best_seconds(lambda: risky.predict(X), lambda: paired.predict(X), repeats=100)
    yield line(f"`risk={RISK}`, two threads", two, one, "one thread", outcome_of(paired), 1.6)

    lone, lone_onnx = best_seconds(row_by_row(risky.predict, X), row_by_row(onnx_predict, X32))
    facts = outcome_of(risky, X[:LONE_ROWS])
    what = f"`risk={RISK}`, one row"
    yield line(what, lone / LONE_ROWS, lone_onnx / LONE_ROWS, "onnxruntime", facts, 2)
    yield Row(f"{name}: `from_fitted`", duration(packing), "under 1 s", packing < 1)


def row_by_row(predict: Callable[[Any], Any], X: Any) -> Callable[[], object]:
    rows = np.split(X[:LONE_ROWS], LONE_ROWS)
    return lambda: [predict(row) for row in rows]


def onnx_predictor(forest: Any) -> Callable[[Any], Any]:
    """The operator that skl2onnx writes, without its zero weights: 25 of 26 in a letter leaf."""
    trees = [tree_attributes(number, member.tree_) for number, member in enumerate(forest)]
    attributes = {key: np.concatenate([tree[key] for tree in trees]).tolist() for key in trees[0]}
    operator = helper.make_node(
        "TreeEnsembleClassifier",
        ["X"],
        ["label", "shares"],
        domain="ai.onnx.ml",
        classlabels_int64s=forest.classes_.tolist(),
        **attributes,
    )
    graph = helper.make_graph(
        [operator],
        "forest",
        [helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, forest.n_features_in_])],
        [helper.make_tensor_value_info("label", TensorProto.INT64, [None])],
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    model = helper.make_model(graph, opset_imports=versions, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda X: session.run(["label"], {"X": X})[0]


def tree_attributes(number: int, tree: Any) -> dict[str, Any]:
    is_leaf = tree.children_left < 0
    shares = tree.value[:, 0] * is_leaf[:, None] / TREES
    if shares.shape[1] == 2:  # the operator takes the second of two classes as its only score
        shares = shares[:, 1:]
    leaves, classes = np.nonzero(shares)
    nearest = tree.threshold.astype(np.float32)
    below = np.nextafter(nearest, np.float32(-np.inf))
    return {
        "nodes_treeids": np.full(tree.node_count, number),
        "nodes_nodeids": np.arange(tree.node_count),
        "nodes_modes": np.where(is_leaf, b"LEAF", b"BRANCH_LEQ"),
        "nodes_featureids": tree.feature.clip(0),
        "nodes_values": np.where(nearest > tree.threshold, below, nearest),
        "nodes_truenodeids": tree.children_left.clip(0),
        "nodes_falsenodeids": tree.children_right.clip(0),
        "class_treeids": np.full(len(leaves), number),
        "class_nodeids": leaves,
        "class_ids": classes,
        "class_weights": shares[leaves, classes],
    }
