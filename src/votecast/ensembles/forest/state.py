"""What a pickled `EarlyExitForest` holds: built-in values and plain arrays, under a version.

scikit-learn's pickles are good for one release only, so its estimators are stored as the names
of their classes and their settings. Only a pipeline is pickled as it is.
"""

import warnings
from typing import Any

import numpy as np
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from votecast.ensembles.errors import check_format
from votecast.ensembles.forest.layout import make_nodes, node_parts
from votecast.ensembles.forest.packed_trees import PackedTrees

FORMAT = 2  # 1 had no threshold and no steps

_NODE_FIELDS = ("threshold", "column", "jump")
_ARRAYS = ("roots", "columns", "nan_goes_right", "mixed", "first_mixed", "sum_starts")
_KINDS = {
    kind.__name__: kind
    for kind in (
        BaggingClassifier,
        DecisionTreeClassifier,
        ExtraTreeClassifier,
        ExtraTreesClassifier,
        RandomForestClassifier,
    )
}


def to_state(attributes: dict[str, Any]) -> dict[str, Any]:
    plain = dict(attributes)
    plain.pop("estimator_", None)
    plain.pop("_just_loaded", None)
    estimator, trees = plain.pop("estimator"), plain.pop("_trees", None)
    return {
        "format": FORMAT,
        "estimator": _to_recipe(estimator),
        "trees": None if trees is None else _tree_arrays(trees),
        "order": plain.pop("_order", None),
        "attributes": plain,
    }


def from_state(state: dict[str, Any]) -> dict[str, Any]:
    if state.get("format") == 1:
        attributes = {"threshold": None, "_steps": (), **state["attributes"]}
        state = {**state, "format": FORMAT, "attributes": attributes}
    check_format("EarlyExitForest", state, FORMAT)
    attributes = {**state["attributes"], "estimator": _from_recipe(state["estimator"])}
    if (stored := state["trees"]) is not None:
        attributes["_just_loaded"] = True
        attributes["_order"] = np.array(state["order"])
        attributes["_trees"] = PackedTrees(
            nodes=make_nodes(*(stored[name] for name in _NODE_FIELDS)),
            allows_nan=stored["allows_nan"],
            **{name: np.array(stored[name]) for name in _ARRAYS},
        )
    return attributes


def _tree_arrays(trees: PackedTrees) -> dict[str, Any]:
    return {
        **dict(zip(_NODE_FIELDS, node_parts(trees.nodes), strict=True)),
        **{name: getattr(trees, name) for name in (*_ARRAYS, "allows_nan")},
    }


def _to_recipe(estimator: Any) -> dict[str, Any]:
    kind = type(estimator)
    if kind not in _KINDS.values():
        return {"value": estimator}
    defaults = kind().get_params(deep=False)
    settings = {
        name: _to_recipe(value)
        for name, value in estimator.get_params(deep=False).items()
        if type(value) is not type(defaults[name]) or value != defaults[name]
    }
    return {"kind": kind.__name__, "settings": settings}


def _from_recipe(recipe: dict[str, Any]) -> Any:
    if "value" in recipe:
        return recipe["value"]
    estimator = _KINDS[recipe["kind"]]()
    known = estimator.get_params(deep=False)
    for name, value in recipe["settings"].items():
        if name in known:
            estimator.set_params(**{name: _from_recipe(value)})
        else:
            warnings.warn(
                f"{recipe['kind']} has no setting {name!r} in this release of scikit-learn. "
                "Predictions are as they were, but a new fit goes without it.",
                stacklevel=2,
            )
    return estimator
