"""Dawid and Skene's model of how each voter errs, held half-way to the vote.

Each round learns the voters' confusion matrices from the mean of two beliefs about an item: its
posterior and its shares of votes. The shares keep a few voters who err alike from teaching the
model that they are never wrong. Voters who tell little of the truth lose their part in the shares,
or those who always give one answer would pull every belief towards it.

References
----------
Dawid and Skene (1979), Maximum likelihood estimation of observer error-rates using the EM
algorithm.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from votecast.analysis.labels.answered import Answered, answered_of
from votecast.analysis.labels.classes import UNKNOWN, Classes, classes_of
from votecast.analysis.labels.copies import find_copies
from votecast.base.arrays import Bools, Floats, Ints, read_only
from votecast.base.kernels import kernel
from votecast.votes.record import Record
from votecast.votes.tally import Tally

_HELD = 0.5  # the part of a belief that the shares of votes give
_PSEUDO_VOTES = 2
_TRUTH_WEIGHT = 5
_SMALL_MATRIX = 5  # classes
_MOST_ROUNDS = 20
_SETTLED = 0.001  # how far the probability of the average item's label still moves
_LEAST_PART = 0.01
_TIE = 1e-9


@dataclass(frozen=True)
class Labels:
    """One candidate for each item; -1 where all votes are blank."""

    candidates: Ints
    answers: Ints  # the same in the tally; -1 where nobody gave it
    leaders: Bools  # for each answer of the tally: it is the label, or ties with it
    leads: Floats  # log-odds against the likeliest other candidate
    probabilities: Floats

    def are_right(self, tally: Tally, classes: Classes) -> Bools:
        """On items with a truth."""
        unvoted = (self.answers < 0) & (self.candidates == classes.truths)
        return np.append(tally.right, False)[self.answers] | unvoted

    def spellings(self, tally: Tally, classes: Classes) -> Ints:
        """Into the tally's spellings, whose first is null."""
        unvoted = np.append(classes.spellings, 0)[np.minimum(self.candidates, len(classes))]
        return np.where(self.answers < 0, unvoted, np.append(tally.labels, 0)[self.answers])


@dataclass(frozen=True)
class Posterior:
    """What the votes say of each item. Its own truth enters only through the voters' skill."""

    tally: Tally
    classes: Classes
    gaps: Floats  # for each answer of the tally, its log-odds against the item's likeliest
    likeliest: Ints
    leads: Floats
    tops: Floats  # the probability of the likeliest

    @property
    def chances(self) -> Floats:
        """The probability of each answer of the tally."""
        return np.exp(self.gaps) * self.tops[self.tally.answer_items]

    def labels(self, among: Bools | None = None) -> Labels:
        """The likeliest candidate of each item, or the likeliest among these answers."""
        owners = self.tally.answer_items
        gaps = np.zeros(len(self.tops))
        if among is None:
            leaders = self.gaps > -_TIE
        else:
            gaps[owners[among]] = -np.inf
            np.maximum.at(gaps, owners[among], self.gaps[among])
            leaders = among & (self.gaps > gaps[owners] - _TIE)
        rows = np.flatnonzero(leaders)
        firsts = rows[np.diff(owners[rows], prepend=-1) > 0]
        answers, candidates = np.full(len(gaps), -1), self.likeliest.copy()
        answers[owners[firsts]] = firsts
        candidates[owners[firsts]] = self.classes.candidates[firsts]
        leads = np.where(gaps > -_TIE, self.leads, gaps)
        return Labels(candidates, answers, leaders, leads, self.tops * np.exp(gaps))


class SkillModel:
    def __init__(self, tally: Tally, answered: Answered, classes: Classes) -> None:
        self.tally, self.answered, self.classes = tally, answered, classes
        self.copies = find_copies(answered, classes)
        self._weights = self.copies.weights(answered)
        # Rows are what was said: a class, a wrong rare answer, the right rare answer. Columns
        # are what is true: a class, a rare answer.
        count = len(classes)
        self._right = np.eye(count + 2, count + 1)
        self._right[count:, count] = 0, 1
        wrong = 1 - self._right
        wrong[count], wrong[count + 1] = classes.variety > 0, 0
        self._wrong = wrong / wrong.sum(axis=0)

    def fit(self, known: Bools) -> Posterior:
        """Use the truths of these items, and of no others."""
        answered, classes, items = self.answered, self.classes, len(known)
        votes = (answered.starts, answered.answers, answered.voters, self._weights)
        truths = np.where(known, classes.truths, UNKNOWN)
        answers = (self.tally.starts, classes.candidates, classes.rare_counts, truths)
        sweep: Callable[..., float] = _sweep
        given = [read_only(each) for each in (*votes, *answers)]
        gaps, likeliest = np.zeros(len(self.tally.counts)), np.full(items, -1, np.int32)
        leads, tops = np.zeros(items), np.zeros(items)
        scratch = np.zeros((2, len(classes) + 1 + int(classes.rare_counts.max())))
        # Without classes, the truth is one more rare answer beside the wrong ones.
        rare = classes.variety + (len(classes) == 0)
        logs: Floats = np.zeros((answered.voter_count, *self._right.shape))
        parts: Floats = np.ones(answered.voter_count)
        prior = np.zeros(len(classes) + 1)
        for turn in range(_MOST_ROUNDS + 1):
            counts, sizes = np.zeros(logs.shape), np.ones(len(prior))
            outputs = (counts, sizes, gaps, likeliest, leads, tops)
            held = _HELD if turn else 1.0
            moved = sweep(*given, logs, prior, parts, rare, held, scratch, *outputs)
            if turn and moved <= _SETTLED * np.count_nonzero(tops):
                break
            (logs, parts), prior = self._learn(counts), np.log(sizes)
            prior[-1] -= np.log(max(rare, 1))
        return Posterior(self.tally, classes, gaps, likeliest, leads, tops)

    def _learn(self, counts: Floats) -> tuple[Floats, Floats]:
        """Each voter's log confusion matrix, and their part in the shares of votes.

        A voter's skill leans to the crowd's, and each column to that skill.
        """
        totals = np.einsum("vst->vt", counts)
        votes, right = totals.sum(axis=1), counts.reshape(len(counts), -1) @ self._right.ravel()
        crowd = (right.sum() + 1) / (votes.sum() + 2)
        skill = (right + _PSEUDO_VOTES * crowd) / (votes + _PSEUDO_VOTES)
        even = np.multiply.outer(skill, self._right - self._wrong) + (self._wrong + 1e-12)
        logs = np.log((counts + _PSEUDO_VOTES * even) / (totals + _PSEUDO_VOTES)[:, None])
        # A large matrix with few votes would only repeat each vote's own item back to it.
        if (count := len(self.classes)) > _SMALL_MATRIX:
            needed = 2 * count * (count - _SMALL_MATRIX)
            logs += (np.log(even) - logs) * (needed / (needed + votes))[:, None, None]
        logs[:, -2] -= np.log(max(self.classes.variety, 1))
        said, true = np.einsum("vst->vs", counts)[:, :count], totals[:, :count]
        above, room = beyond_chance(votes, right, said, true)
        usual = max(above.sum() / (room.sum() + 1), _LEAST_PART)
        told = (above / usual + 1) / (room + 1)  # 1 for the average voter, and for a new one
        return logs, np.clip(2 * told, _LEAST_PART, 1)


def beyond_chance(
    votes: Floats, right: Floats, said: Floats, true: Floats
) -> tuple[Floats, Floats]:
    """How many more votes are right than the same answers in a random order, and could be.

    `said` and `true` count each voter's votes by class. The ratio is Youden's J: 0 for a guesser
    and 1 without errors, however rare a class is.
    """
    said_chance, true_chance = (np.einsum("vc,vc->v", each, true) for each in (said, true))
    scale = np.maximum(votes, 1e-9)
    return right - said_chance / scale, votes - true_chance / scale


def model_of(record: Record, rows: Bools | None = None) -> SkillModel:
    """For all votes, or for these rows of the table."""
    answered = answered_of(record, rows)
    return SkillModel(record.tally, answered, classes_of(record, answered.voter_count))


@kernel()
def _sweep(
    starts: Ints,
    answers: Ints,
    voters: Ints,
    weights: Floats,
    answer_starts: Ints,
    candidates: Ints,
    rare_counts: Ints,
    truths: Ints,
    logs: Floats,
    prior: Floats,
    parts: Floats,
    rare: float,
    held: float,
    scratch: Floats,
    counts: Floats,
    sizes: Floats,
    gaps: Floats,
    likeliest: Ints,
    leads: Floats,
    tops: Floats,
) -> float:
    """Each item's posterior, and the counts that it adds to its voters' matrices."""
    other, moved = len(prior) - 1, 0.0
    scores, beliefs = scratch[0], scratch[1]
    for item in range(len(truths)):
        if starts[item] == starts[item + 1]:
            continue
        width, total = other + 1 + rare_counts[item], 0.0
        for each in range(width):
            scores[each], beliefs[each] = prior[each] if each <= other else 0.0, 0.0
        for vote in range(starts[item], starts[item + 1]):
            voter, weight, own = voters[vote], weights[vote], candidates[answers[vote]]
            said = min(own, other)
            for true in range(other + 1):
                scores[true] += weight * logs[voter, said, true]
            if own > other:
                scores[own] += weight * (logs[voter, other + 1, other] - logs[voter, other, other])
            beliefs[own] += weight * parts[voter]
            total += weight * parts[voter]

        unseen = max(rare - rare_counts[item], 0.0)
        top, second = -np.inf, scores[other] if unseen else -np.inf
        for each in range(width):
            if each > other:
                scores[each] += scores[other]
            if each != other:
                second = max(second, min(top, scores[each]))
                if scores[each] > top:
                    top, likeliest[item] = scores[each], each
        for answer in range(answer_starts[item], answer_starts[item + 1]):
            gaps[answer] = scores[candidates[answer]] - top
        odds = 0.0
        for each in range(width):
            if each == other:
                scores[each] = unseen * np.exp(min(scores[each] - top, 50.0)) if unseen else 0.0
            else:
                scores[each] = 1.0 if scores[each] == top else np.exp(scores[each] - top)
            odds += scores[each]
        moved += abs(1 / odds - tops[item])
        tops[item], leads[item] = 1 / odds, min(top - second, 1e6)

        known, some_rare = truths[item] != UNKNOWN, 0.0
        by_votes, by_skill = held / total, (1 - held) / odds
        for each in range(width):
            beliefs[each] = by_votes * beliefs[each] + by_skill * scores[each]
            if known:
                beliefs[each] = each == truths[item]
            sizes[min(each, other)] += beliefs[each]
            some_rare += beliefs[each] * (each >= other)
        for vote in range(starts[item], starts[item + 1]):
            voter, own = voters[vote], candidates[answers[vote]]
            said, weight = min(own, other), weights[vote] * (_TRUTH_WEIGHT if known else 1)
            for true in range(other):
                counts[voter, said, true] += weight * beliefs[true]
            counts[voter, said, other] += weight * some_rare
            if own > other:
                counts[voter, other, other] -= weight * beliefs[own]
                counts[voter, other + 1, other] += weight * beliefs[own]
    return moved
