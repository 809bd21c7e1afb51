"""From a fitted scikit-learn ensemble to `Votes`: a row is an item, and a member is a voter."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier

from votecast.base.arrays import Floats, Ints
from votecast.base.errors import VotecastError
from votecast.base.progress import progress
from votecast.base.text import counted
from votecast.ensembles.forest.tree_votes import is_tree_ensemble, tree_votes
from votecast.ensembles.members.labels import label_codes, listed
from votecast.ensembles.members.out_of_bag import in_bag, is_training_data
from votecast.ensembles.members.pool import FORESTS, Pool, pool_of
from votecast.votes.from_arrays import record_from_codes
from votecast.votes.matching import as_text
from votecast.votes.votes import Votes

NO_VOTE = -2


def from_ensemble(model: Any, X: Any, y: ArrayLike | None = None, *, oob: bool = False) -> Votes:
    """Ask each member of a fitted ensemble for its vote on each row of X.

    Parameters
    ----------
    model
        A random forest, extra trees, `BaggingClassifier`, `VotingClassifier`,
        `AdaBoostClassifier` or `MonteCarloClassifier`, which may be frozen, at the end of a
        `Pipeline` or the best of a parameter search; or a list or dict of fitted classifiers.
        The weights of voting and of AdaBoost become voter weights.
    X, y
        The rows and their true labels. Items are named by position, from 0. A label of None or
        NaN is missing; any other, even "NA", is a class.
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
    pool = pool_of(model, X)
    truths, labels = (None, pool.classes.tolist()) if y is None else _truths(pool, y)
    codes, remarks = _ask_members(pool, X, oob)
    if truths is not None and len(truths) != len(codes):
        raise VotecastError(
            f"X has {counted(len(codes), 'row')}, but y has {counted(len(truths), 'label')}. "
            "Give one label for each row."
        )
    remarks += [*_model_notes(pool), *_unknown_label_notes(pool, truths, labels)]
    names = [member.name for member in pool.members]
    return votes_from_codes(
        codes, labels, truths, voters=names, weights=pool.weights, notes=remarks, oob=oob
    )


def votes_from_codes(
    codes: Ints,
    labels: Sequence[Any],
    truths: Ints | None,
    *,
    voters: Sequence[str],
    weights: Floats | None = None,
    rows: Ints | None = None,
    notes: Sequence[str],
    oob: bool,
) -> Votes:
    """Rows x members of indices into `labels`, or NO_VOTE. `rows` numbers the items."""
    rows = np.arange(len(codes)) if rows is None else rows
    voted = (codes != NO_VOTE).any(axis=1)
    if not voted.all():
        left_out = counted(int((~voted).sum()), "row")
        advice = "More members would give every row out-of-bag votes."
        if not voted.any():
            raise VotecastError(f"Every member was trained on every row. {advice}")
        notes = [*notes, f"Left out: {left_out} that every member was trained on. {advice}"]
        codes, rows, truths = codes[voted], rows[voted], None if truths is None else truths[voted]
    record = record_from_codes(
        codes,
        [as_text(label) or "" for label in labels],
        truths,
        voters=voters,
        voter_weights=weights,
        items=[str(row) for row in rows.tolist()],
        notes=notes,
        out_of_bag=oob,
    )
    return Votes._of(record)


def _truths(pool: Pool, y: ArrayLike) -> tuple[Ints, list[Any]]:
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
    return truths, labels


def _ask_members(pool: Pool, X: Any, oob: bool) -> tuple[Ints, list[str]]:
    """Rows x members of class indices, and what is to be said of these rows."""
    try:
        X = pool.transformed(X)
        inputs = pool.for_members(X)
        seen, verified = in_bag(pool, inputs) if oob else (None, True)
        of_trees = is_tree_ensemble(pool.ensemble)
        codes = tree_votes(pool.ensemble, X) if of_trees else _one_by_one(pool, inputs)
    except VotecastError:
        raise
    except ValueError as error:
        raise VotecastError(f"The model cannot predict X: {error}") from error
    if seen is not None:
        codes[seen] = NO_VOTE
        return codes, list(_out_of_bag_notes(pool, verified))
    if is_training_data(pool, inputs):
        return codes, [
            "X is the model's training data, so these accuracies are too high. Use oob=True, "
            "or rows that the model has not seen."
        ]
    return codes, []


def _one_by_one(pool: Pool, inputs: Any) -> Ints:
    columns = []
    with progress("Asking the members", len(pool.members)) as advance:
        for place in range(len(pool.members)):
            columns.append(pool.ask(place, inputs).astype(np.int32))
            advance(1)
    return np.column_stack(columns)


def _out_of_bag_notes(pool: Pool, verified: bool) -> Iterator[str]:
    if not verified:
        yield (
            "These members cannot tell whether X holds the training rows in their order. "
            "If it does not, the votes are not out of bag."
        )
    if pool.steps:
        yield (
            "The pipeline's earlier steps were fitted on all rows. If one of them used the truth, "
            "as feature selection does, out-of-bag accuracy is too high."
        )


def _model_notes(pool: Pool) -> Iterator[str]:
    ensemble = pool.ensemble
    bags_probabilities = isinstance(ensemble, BaggingClassifier) and hasattr(
        pool.members[0].model, "predict_proba"
    )
    soft = getattr(ensemble, "voting", None) == "soft"
    if isinstance(ensemble, FORESTS) or bags_probabilities or soft:
        yield (
            f"{type(ensemble).__name__} averages its members' probabilities, so its own "
            "predictions may differ from the hard vote counted here."
        )
    if isinstance(ensemble, AdaBoostClassifier):
        yield (
            "AdaBoost's members are drawn here from the finished pool, by their weights. "
            "For the accuracy of boosting fewer rounds, use its staged_score."
        )


def _unknown_label_notes(pool: Pool, truths: Ints | None, labels: list[Any]) -> Iterator[str]:
    known = len(pool.classes)
    if truths is not None and len(labels) > known:
        yield (
            f"No member can be right on {counted(int((truths >= known).sum()), 'row')}, whose "
            f"label the model was not trained on ({listed(labels[known:])})."
        )
