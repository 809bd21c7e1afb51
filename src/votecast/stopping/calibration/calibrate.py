"""From a pilot of recorded votes to the cheapest rule that keeps a promise."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from votecast.analysis.intervals import Estimate, difference_interval, mean_interval
from votecast.analysis.patterns import distinct_patterns
from votecast.analysis.plurality import item_curves
from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.errors import VotecastError, check_count, check_share
from votecast.base.text import counted, percent, quoted
from votecast.stopping.calibration.calibrated import Calibrated
from votecast.stopping.calibration.family import LARGEST_BUDGET, boundary, family
from votecast.stopping.calibration.measured import FixedSize, Measured
from votecast.stopping.calibration.replay import Replay, profiles_of, replay
from votecast.stopping.calibration.risk_control import RiskControl, worst_changed
from votecast.votes.record import Record
from votecast.votes.tally import Tally
from votecast.votes.votes import Votes, record_of

_MOST_ITEMS = 20_000
_REPLAYS = 2_000_000  # over all items
_MOST_ORDERS = 4000  # for one item


def calibrate(votes: Votes, *, budget: int = 40, max_changed: float = 0.01) -> Calibrated:
    """The cheapest rule that changes at most `max_changed` of the answers that `budget` votes give.

    An answer is changed if it is not among the full budget's leaders. The share holds for new
    items from the pilot's source, on average over pilots. Each item needs `budget` recorded votes;
    truth is optional, and only adds accuracy. Print the result to see what it costs.
    """
    record = record_of(votes)
    budget = check_count("budget", budget, most=LARGEST_BUDGET)
    max_changed = check_share("max_changed", max_changed, one=False)  # 1 is a slip for 1%
    _check_pilot(record, budget)

    items = _pilot_items(record)
    tally = record.tally.take(items)
    weights = np.ones(len(items)) if record.item_weights is None else record.item_weights[items]
    levels = family(budget)
    replayed = replay(profiles_of(tally), levels, min(_MOST_ORDERS, _REPLAYS // len(items)))
    worst = _worst_changed(budget, int(tally.sizes.min()))
    control = RiskControl(replayed.changed, worst, weights / weights.max(), max_changed)
    notes = _notes(record, control, replayed)
    return Calibrated(
        budget,
        match=record.match,
        blanks=record.blanks,
        max_changed=max_changed,
        boundary=boundary(levels, control.rule()),
        measured=_measure(tally, record.scored[items], control, replayed, notes),
    )


@lru_cache(maxsize=16)
def _worst_changed(budget: int, recorded: int) -> Floats:
    return worst_changed(family(budget), recorded)


def _check_pilot(record: Record, budget: int) -> None:
    needed = (
        f"Calibration needs a pilot with at least {counted(budget, 'vote')} on every item, as "
        f"`votecast sample --size {budget}` records"
    )
    if record.stopped_early:
        raise VotecastError(
            "These votes were stopped early by a rule, so they do not show what the full budget "
            f"would have said. {needed}."
        )
    if record.marks_only:
        raise VotecastError(
            "These votes are only right/wrong marks, and a live rule sees answers. "
            f"{needed}, with the answer of each vote."
        )
    if record.tally.weights is not None:
        raise VotecastError("A stopping rule counts all votes alike. Leave out the voter weights.")
    sizes = record.tally.sizes
    if short := np.count_nonzero(sizes < budget):
        fewest = int(sizes.argmin())
        raise VotecastError(
            f"The budget is {budget}, but there are fewer votes on {short:,} of "
            f"{counted(len(sizes), 'item')} (item {quoted(record.ids[fewest])} has "
            f"{sizes[fewest]}). {needed}. Record more, or lower the budget"
            + (f" to {sizes[fewest]}." if sizes[fewest] else ".")
        )
    if not len(record.tally.counts):
        raise VotecastError("Every vote of the pilot is blank. Check how answers are extracted.")


def _pilot_items(record: Record) -> Ints:
    """The items to replay, chosen and ordered by their counts and never by their position."""
    tally = record.tally
    weights = np.ones(len(record.ids)) if record.item_weights is None else record.item_weights
    _, patterns = distinct_patterns(replace(tally, right=np.zeros_like(tally.right)))
    # Truth only orders items that a rule cannot tell apart, so it does not move the rule.
    items = np.lexsort((record.scored, tally.right_counts, weights, patterns))
    items = items[weights[items] > 0]
    if len(items) <= _MOST_ITEMS:
        return items
    return items[np.sort(np.random.default_rng(0).choice(len(items), _MOST_ITEMS, replace=False))]


def _measure(
    tally: Tally, scored: Bools, control: RiskControl, replayed: Replay, notes: tuple[str, ...]
) -> Measured:
    weights, budget = control.weights, replayed.fixed_changed.shape[1]
    held_out = np.arange(len(weights)), control.rules_without_each()
    span = max(budget - 1, 1)
    size = 1 + span * np.array(mean_interval((replayed.size[held_out] - 1) / span, weights))

    accuracy = accuracy_change = None
    fixed_accuracy = [None] * budget
    if scored.any():
        # Only the difference from the full budget is left to the replay; the rest is exact.
        exact = item_curves(tally.take(np.flatnonzero(scored)), np.arange(1, budget + 1))
        difference = (replayed.right[held_out] - replayed.right[:, -1])[scored]
        right = np.clip(exact[:, -1] + difference, 0, 1)
        accuracy = Estimate.of(mean_interval(right, weights[scored]))
        accuracy_change = Estimate.of(difference_interval(right - exact[:, -1], weights[scored]))
        fixed_accuracy = np.average(exact, axis=0, weights=weights[scored]).tolist()

    fixed_changed = np.average(replayed.fixed_changed, axis=0, weights=weights).tolist()
    return Measured(
        items=len(weights),
        size=Estimate(*np.minimum(size, budget).tolist()),
        changed=Estimate.of(mean_interval(replayed.changed[held_out], weights)),
        accuracy=accuracy,
        accuracy_change=accuracy_change,
        fixed=tuple(map(FixedSize, range(1, budget + 1), fixed_changed, fixed_accuracy)),
        notes=notes,
    )


def _items_with_listed_truths(record: Record) -> int:
    """A list is shown as 'a | b'. So is one answer of several ticks, but votes spell that."""
    listed = record.truths.filter(record.truths.str.contains(" | ", literal=True))
    voted = record.tally.spellings.gather(np.unique(record.tally.labels))
    return int((~listed.is_in(voted.implode())).sum())


def _notes(record: Record, control: RiskControl, replayed: Replay) -> tuple[str, ...]:
    notes = []
    items = len(control.weights)
    if items == _MOST_ITEMS < len(record.ids):
        notes.append(f"The pilot is a seeded sample of {items:,} of the {len(record.ids):,} items.")
    sizes = np.average(replayed.size, axis=0, weights=control.weights)
    changed = np.average(replayed.changed, axis=0, weights=control.weights)
    saving = 1 - sizes[np.argmax(changed <= control.max_changed)] / sizes[control.rule()]
    if saving > 0.15 and control.max_changed > 0 and items < _MOST_ITEMS:
        notes.append(
            f"The rule allows for harder items than the {items:,} seen. If these are typical, a "
            f"much larger pilot would save up to {percent(saving, 0)} of its votes."
        )
    if listed := _items_with_listed_truths(record):
        notes.append(
            f"On {counted(listed, 'item')} the pilot counts several accepted truths as one answer. "
            "A live vote cannot, and may cost and change more. To allow for that, calibrate "
            "without the truths."
        )
    if record.voters is not None:
        notes.append("Voters are named: the promise holds if they are asked in random order.")
    return tuple(notes)
