"""What a pickled `MonteCarloClassifier` holds: no internal class of ours, and a version.

The members are pickled as themselves, so scikit-learn's load only in the release that saved them.
"""

from dataclasses import fields
from typing import Any

from votecast.ensembles.errors import check_format
from votecast.ensembles.members.out_of_bag import RowMarks
from votecast.ensembles.members.pool import Member, Pool

FORMAT = 1


def to_state(attributes: dict[str, Any]) -> dict[str, Any]:
    plain = dict(attributes)
    pool, marks = plain.pop("_pool", None), plain.pop("_row_marks", None)
    return {
        "format": FORMAT,
        "pool": pool and {**_fields(pool), "members": list(map(_fields, pool.members))},
        "row_marks": marks and _fields(marks),
        "attributes": plain,
    }


def _fields(value: Any) -> dict[str, Any]:
    """Without what a dataclass has cached, and without the deep copies of `asdict`."""
    return {field.name: getattr(value, field.name) for field in fields(value)}


def from_state(state: dict[str, Any]) -> dict[str, Any]:
    check_format("MonteCarloClassifier", state, FORMAT)
    attributes = dict(state["attributes"])
    if (pool := state["pool"]) is not None:
        members = [Member(**member) for member in pool["members"]]
        attributes["_pool"] = Pool(**{**pool, "members": members})
    if (marks := state["row_marks"]) is not None:
        attributes["_row_marks"] = RowMarks(**marks)
    return attributes
