"""From a fitted scikit-learn ensemble to `Votes`: a row is an item, and a member is a voter."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from votecast.base.arrays import Floats
from votecast.base.errors import VotecastError
from votecast.base.notes import Fact
from votecast.base.progress import progress
from votecast.base.text import counted
from votecast.ensembles.members.collected import Collected, Predictions
from votecast.ensembles.members.labels import label_codes, listed, true_numbers
from votecast.ensembles.members.out_of_bag import in_bag, is_training_data
from votecast.ensembles.members.pool import BOOSTING, Pool, pool_of
from votecast.votes.votes import Votes


def from_ensemble(model: Any, X: Any, y: ArrayLike | None = None, *, oob: bool = False) -> Votes:
    """Ask each member of a fitted ensemble for its vote on each row of X.

    Members' probabilities are kept for `combine="soft"`, and a regressor's numbers for "mean" and
    "median". That takes 4 bytes a vote, and 8 for each class of each mixed leaf that a row
    reaches, or of each vote of a member that is no tree. Beyond 1 GiB of these, a note says that
    only the hard votes were kept.

    Parameters
    ----------
    model
        A random forest, extra trees, bagging, voting or AdaBoost, as a classifier or regressor, of
        scikit-learn or imbalanced-learn, or a `MonteCarloClassifier`. It may be frozen, at the end
        of a `Pipeline` or the best of a parameter search. Or a list or dict of fitted models.
        The weights of voting become voter weights. AdaBoost's curve follows its stages.
    X, y
        The rows and their truths. Items are named by position, from 0. None or NaN is a missing
        truth; any other label, even "NA", is a class.
    oob
        X and y are the training data, and a row gets votes only from the members that were not
        trained on it: about 37% of them. No test set is needed.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> votes = from_ensemble(RandomForestClassifier(200).fit(X, y), X, y, oob=True)
    """
    pool = pool_of(model, X, numbers=True)
    truths, labels = (None, pool.classes.tolist()) if y is None else _truths(pool, y)
    try:
        X = pool.transformed(X)
        inputs = pool.for_members(X)
        rows = inputs.shape[0] if hasattr(inputs, "shape") else len(inputs)
        if truths is not None and len(truths) != rows:
            raise VotecastError(
                f"X has {counted(rows, 'row')}, but y has {counted(len(truths), 'label')}. "
                "Give one label for each row."
            )
        collected = Collected(rows, [member.name for member in pool.members], labels)
        facts = _ask_members(pool, X, inputs, collected, oob)
    except VotecastError:
        raise
    except ValueError as error:
        raise VotecastError(f"The model cannot predict X: {error}") from error
    return collected.votes(
        np.full(rows, np.nan) if truths is None else truths,
        ids=np.arange(rows),
        weights=pool.weights,
        facts=[*facts, *_model_facts(pool), *_unknown_label_facts(pool, truths, labels)],
        oob=oob,
        model="" if pool.ensemble is None else type(pool.ensemble).__name__,
        averages=pool.averages,
        staged=isinstance(pool.ensemble, BOOSTING),
    )


def _truths(pool: Pool, y: ArrayLike) -> tuple[Floats, list[Any]]:
    """Each row's number, or index into the labels; and the classes, followed by other labels."""
    if not len(pool.classes):
        return true_numbers(y), []
    truths, labels = label_codes(y, pool.classes)
    known = len(pool.classes)
    distinct = len(np.unique(truths[truths >= 0]))
    # A forest's trees have floats as classes, which gives them away even if y lacks a class.
    renamed = distinct == known or (distinct < known and pool.classes.dtype.kind == "f")
    are_indices = pool.ensemble is None and labels[:known] == list(range(known))
    if are_indices and len(labels) > known and renamed:
        raise VotecastError(
            f"The listed models predict {listed(labels[:known])}, but y also has "
            f"{listed(labels[known:])}. The members of a forest or of bagging predict class "
            "indices, so give the ensemble itself and not its estimators_."
        )
    return np.where(truths < 0, np.nan, truths), labels


def _ask_members(pool: Pool, X: Any, inputs: Any, collected: Collected, oob: bool) -> list[Fact]:
    """Fill `collected`, and return what is to be said of these rows."""
    seen, verified = in_bag(pool, inputs) if oob else (None, True)
    stages = _stages(pool, X) if isinstance(pool.ensemble, BOOSTING) else None
    with progress("Asking the members", len(pool.members)) as advance:
        for place in range(len(pool.members)):
            if stages is not None:
                votes, stage = pool.ask(place, inputs) if len(pool.classes) else None, next(stages)
                collected.add(place, slice(None), Predictions(votes, stage, np.arange(len(stage))))
            elif seen is None:
                collected.add(place, slice(None), pool.predictions(place, inputs))
            elif len(rows := np.flatnonzero(~seen[place])):
                collected.add(place, rows, pool.predictions(place, _safe_indexing(inputs, rows)))
            advance(1)
    if oob:
        return list(_out_of_bag_facts(pool, verified))
    if stages is not None:
        return [Fact("boosted")]
    return [Fact("training_data")] if is_training_data(pool, inputs) else []


def _stages(pool: Pool, X: Any) -> Iterator[Floats]:
    """A boosted model's output after each member."""
    if len(pool.classes):
        return pool.ensemble.staged_predict_proba(X)
    return (numbers[:, None] for numbers in pool.ensemble.staged_predict(X))


def _out_of_bag_facts(pool: Pool, verified: bool) -> Iterator[Fact]:
    if not verified:
        yield Fact("bag_unverified")
    if pool.steps:
        yield Fact("steps_saw_all")


def _model_facts(pool: Pool) -> Iterator[Fact]:
    if pool.averages and len(pool.classes):
        yield Fact("model_averages", model=type(pool.ensemble).__name__)


def _unknown_label_facts(pool: Pool, truths: Floats | None, labels: list[Any]) -> Iterator[Fact]:
    known = len(pool.classes)
    if truths is not None and len(labels) > known:
        yield Fact("unknown_labels", count=(truths >= known).sum(), labels=listed(labels[known:]))
