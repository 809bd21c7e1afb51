"""What a pickled `MonteCarloClassifier` holds: no internal class of ours, and a version.

The members are pickled as themselves, so scikit-learn's load only in the release that saved them.
"""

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
        "pool": pool and {**vars(pool), "members": [vars(member) for member in pool.members]},
        "row_marks": marks and vars(marks),
        "attributes": plain,
    }


def from_state(state: dict[str, Any]) -> dict[str, Any]:
    check_format("MonteCarloClassifier", state, FORMAT)
    attributes = dict(state["attributes"])
    if (pool := state["pool"]) is not None:
        members = [Member(**member) for member in pool["members"]]
        attributes["_pool"] = Pool(**{**pool, "members": members})
    if (marks := state["row_marks"]) is not None:
        attributes["_row_marks"] = RowMarks(**marks)
    return attributes
