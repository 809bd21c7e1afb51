"""The answers that recur across items, for which each voter gets a confusion matrix.

All other answers are rare. They share one row and one column of that matrix, so thousands of
distinct answers cost no more than a few.
"""

from dataclasses import dataclass

import numpy as np

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.sorting import ranks_of, sums_by
from votecast.votes.matching import Matcher
from votecast.votes.record import Record
from votecast.votes.tally import Tally

UNKNOWN = -1
_FEW_CLASSES = 20  # more than these must each have `_VOTES_TO_LEARN` from the average voter
_VOTES_TO_LEARN = 5
_MOST_CLASSES = 100
_MOST_ENTRIES = 6_000_000  # in all voters' matrices together
_LEAST_ITEMS = 3
_LEAST_COVERED = 0.9  # where the classes hold less of the votes, the answers are open ones
_MOST_VARIETY = 100


@dataclass(frozen=True)
class Classes:
    """An item's candidates are numbered: the classes, a rare answer that nobody gave, and then
    the item's own rare answers."""

    spellings: Ints  # of each class, the most frequent first
    candidates: Ints  # for each answer of the tally
    rare_counts: Ints  # for each item
    variety: float  # among how many rare answers a wrong vote seems to choose; 0 if there are none
    truths: Ints  # for each item: its true candidate, or UNKNOWN

    def __len__(self) -> int:
        return len(self.spellings)


def classes_of(record: Record, voter_count: int) -> Classes:
    tally, key = record.tally, Matcher(record.match, ()).key
    spelled = sums_by(tally.labels, tally.counts, len(tally.spellings))
    used = np.flatnonzero(spelled)
    used = used[np.argsort(-spelled[used], kind="stable")]
    numbers: dict[str | None, int] = {}
    of_spelling = np.zeros(len(spelled), np.int32)
    texts = tally.spellings[used].to_list()
    of_spelling[used] = [numbers.setdefault(key(text), len(numbers)) for text in texts]
    distinct = of_spelling[tally.labels]

    votes = sums_by(distinct, tally.counts)
    recurring = votes * (np.bincount(distinct) >= _LEAST_ITEMS)
    order = np.argsort(-recurring, kind="stable")
    count = _class_count(recurring[order], votes.sum(), voter_count)
    places = np.minimum(ranks_of(order), count)
    candidates = places[distinct]
    rare = candidates == count
    rare_counts = np.bincount(tally.answer_items[rare], minlength=len(record.ids))
    earlier = np.repeat(np.cumsum(rare_counts) - rare_counts, rare_counts)
    candidates[rare] += 1 + np.arange(len(earlier)) - earlier

    truths = np.where(record.scored, count, UNKNOWN).astype(np.int32)
    truths[tally.answer_items[tally.right]] = candidates[tally.right]
    if len(unvoted := np.flatnonzero(truths == count)):
        found = [numbers.get(key(text), -1) for text in record.truths.gather(unvoted)]
        truths[unvoted] = np.append(places, count)[found]
    commonest = used[np.unique(of_spelling[used], return_index=True)[1]]
    rivals = len(votes) - max(count, 1)
    variety = _variety(tally, rare, rivals) if rivals or not count else 0.0
    return Classes(commonest[order[:count]], candidates, rare_counts, variety, truths)


def _class_count(votes: Floats, total: float, voter_count: int) -> int:
    wanted = max(_FEW_CLASSES, int(np.sum(votes >= _VOTES_TO_LEARN * voter_count)))
    affordable = int(np.sqrt(_MOST_ENTRIES / voter_count)) - 1
    count = min(wanted, int(np.sum(votes > 0)), _MOST_CLASSES, affordable)
    return count if count > 1 and votes[:count].sum() >= _LEAST_COVERED * total else 0


def _variety(tally: Tally, rare: Bools, most: int) -> float:
    """One over the chance that two rare votes agree, of those against an item's first answer."""
    losing = rare & (np.arange(len(rare)) != tally.starts[tally.answer_items])
    counts = (tally.counts * losing).astype(np.float64)
    totals = tally.sum_by_item(counts)
    pairs, agreeing = totals @ (totals - 1), counts @ (counts - 1)
    return float(max(min((pairs + 10) / (agreeing + 1), most, _MOST_VARIETY), 1))
