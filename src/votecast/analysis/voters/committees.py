"""The vote of the best-ranked few among an item's voters."""

import numpy as np

from votecast.analysis.voters.panel import Panel
from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.kernels import kernel

_LARGEST = 7


def committee_sizes(panel: Panel) -> list[int]:
    """1, and the odd sizes that are small beside an item's voters: 3 of 4, 5 of 9, 7 of 13."""
    usual = np.median(panel.entries.on(panel.items))
    largest = min(_LARGEST, max(3, int(usual + 1) // 2)) if usual > 3 else 1
    return list(range(1, largest + 1, 2))


def score_committees(
    panel: Panel, skill: Floats, sizes: list[int], ties: str
) -> tuple[Floats, Ints]:
    """Each item's score (items x sizes) from its most skilled voters alone, and its best voter.

    No two voters may have the same skill. Members have an equal weight, and keep all their votes.
    """
    entries = panel.entries
    scores = np.zeros((len(panel.items), sizes[-1]))
    firsts = np.empty(len(panel.items), dtype=np.int32)
    _score(
        panel.items,
        entries.starts,
        entries.voters,
        entries.vote_starts,
        entries.vote_voters,
        entries.vote_answers,
        entries.right,
        skill,
        ties == "split",
        np.zeros(sizes[-1]),
        np.zeros(sizes[-1], dtype=np.int64),
        np.zeros((int(np.diff(panel.tally.starts).max()) + 1, 2), dtype=np.int64),
        scores,
        firsts,
    )
    return scores[:, np.array(sizes) - 1], firsts


@kernel()
def _score(
    items: Ints,
    starts: Ints,
    voters: Ints,
    bounds: Ints,
    vote_voters: Ints,
    answers: Ints,
    right: Bools,
    skill: Floats,
    split: bool,
    top_skill: Floats,
    top_entries: Ints,
    heard: Ints,
    scores: Floats,
    firsts: Ints,
) -> None:
    """Members join best first. `heard` lists the answers that they voted for, with their counts."""
    largest = len(top_entries)
    for row in range(len(items)):
        item = items[row]
        members, bar = 0, -np.inf
        for entry in range(starts[item], starts[item + 1]):
            value = skill[voters[entry]]
            if value > bar:
                place = min(members, largest - 1)
                while place > 0 and top_skill[place - 1] < value:
                    top_skill[place], top_entries[place] = (
                        top_skill[place - 1],
                        top_entries[place - 1],
                    )
                    place -= 1
                top_skill[place], top_entries[place] = value, entry
                members = min(members + 1, largest)
                if members == largest:
                    bar = top_skill[largest - 1]
        firsts[row] = voters[top_entries[0]]

        repeats = bounds[item + 1] - bounds[item] - (starts[item + 1] - starts[item])
        distinct = lead = leaders = right_votes = 0
        for member in range(largest):
            if member < members:
                entry = top_entries[member]
                # Entries follow first votes, so none of this voter's votes comes earlier.
                first = bounds[item] + entry - starts[item]
                for vote in range(first, bounds[item + 1] if repeats else first + 1):
                    answer = answers[vote]
                    if answer < 0 or vote_voters[vote] != voters[entry]:
                        continue
                    place = 0
                    while place < distinct and heard[place, 0] != answer:
                        place += 1
                    if place == distinct:
                        heard[place, 0], heard[place, 1] = answer, 0
                        distinct += 1
                    heard[place, 1] += 1
                    right_votes += right[answer]
                    if heard[place, 1] > lead:
                        lead, leaders = heard[place, 1], 1
                    elif heard[place, 1] == lead:
                        leaders += 1
            if right_votes == lead > 0 and (split or leaders == 1):
                scores[row, member] = 1 / leaders
