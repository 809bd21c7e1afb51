"""Training a pool on a table, for its out-of-bag votes."""

import warnings
from typing import Any

from joblib import parallel_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, ExtraTreeClassifier

from votecast.base.errors import VotecastError, check_choice, check_count
from votecast.base.text import counted, quoted
from votecast.ensembles.member_votes import member_votes
from votecast.ensembles.monte_carlo import MonteCarloClassifier
from votecast.ensembles.sphere import SphereClassifier
from votecast.ensembles.table_features import feature_matrix, merges_rare_values
from votecast.ensembles.table_task import Task
from votecast.votes.votes import Votes

LEARNERS = {
    "forest": DecisionTreeClassifier(max_features="sqrt"),
    "extra-trees": ExtraTreeClassifier(),
    "tree": DecisionTreeClassifier(),
    "stump": DecisionTreeClassifier(max_depth=1),
    "logistic": LogisticRegression(max_iter=500),
    "neighbor": KNeighborsClassifier(1),
    "sphere": SphereClassifier(),
}
_MOST_MEMBERS = 100_000
_MOST_PREDICTIONS = 200_000_000  # rows x members; fully grown trees then take several gigabytes


def out_of_bag_votes(task: Task, *, learner: str, members: int, seed: int) -> Votes:
    """Train each member on a bootstrap sample, and let it vote on the rows that it did not see."""
    check_choice("--learner", learner, LEARNERS)
    check_count("--seed", seed, least=0, most=2**32 - 1)
    _check_members(members, task.features.height)
    estimator = _estimator(learner, task)
    for_trees = isinstance(estimator, BaseDecisionTree)
    X, y = feature_matrix(task.features, for_trees=for_trees), task.truths.to_numpy().astype(str)
    model = MonteCarloClassifier(
        estimator, n_estimators=members, n_jobs=-1, random_state=seed, verbose=True
    )
    with warnings.catch_warnings(), parallel_config(backend="threading"):
        # The first is said in our own words, the second is counted below.
        warnings.filterwarnings("ignore", "The number of unique classes")
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(X, y)

    notes = list(task.notes)
    if merged := [c.name for c in task.features if merges_rare_values(c, for_trees=for_trees)]:
        notes.append(f"The rarer values of {', '.join(map(quoted, merged))} are taken as one.")
    if unsettled := sum(map(_stopped_short, model.estimators_)):
        notes.append(f"Training stopped before it converged in {counted(unsettled, 'member')}.")
    return member_votes(model, X, y, oob=True, items=task.rows.cast(str).to_list(), notes=notes)


def _check_members(members: int, rows: int) -> None:
    check_count("--members", members, most=_MOST_MEMBERS)
    if members * rows > _MOST_PREDICTIONS:
        raise VotecastError(
            f"{counted(members, 'member')} on {rows:,} rows would need too much memory. Use "
            f"--members {max(_MOST_PREDICTIONS // rows, 1)} or fewer, or a sample of the rows."
        )


def _estimator(learner: str, task: Task) -> Any:
    if learner != "sphere":
        return LEARNERS[learner]
    counts = task.truths.alias("class").value_counts().sort("count", "class")
    if counts.height != 2:
        raise VotecastError(
            f"A sphere parts two classes, and the truth has {counts.height:,}. "
            "Choose another --learner."
        )
    return SphereClassifier(positive=counts["class"][0])  # the rarer class


def _stopped_short(member: Any) -> bool:
    return isinstance(member, LogisticRegression) and bool(member.n_iter_.max() >= member.max_iter)
