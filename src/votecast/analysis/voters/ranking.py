"""Ranking voters by how far they are ahead of the others on the items that they answered."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from votecast.analysis.voters.entries import Entries
from votecast.base.arrays import Floats, Ints
from votecast.base.kernels import kernel

# Every voter starts with this many items of average work, so that 3 of 3 does not beat 90 of 100.
PRIOR_ITEMS = 10
# Sums are kept in whole units. They are then exact: taking items out leaves no trace of them.
_UNITS = 2.0**26


@dataclass(frozen=True)
class Evidence:
    """What some items say of each voter."""

    sums: Floats  # for each voter: the weight of their items, and their lead over the item's mean
    weight: float
    items: int

    def without(self, part: "Evidence") -> "Evidence":
        return Evidence(self.sums - part.sums, self.weight - part.weight, self.items - part.items)

    def skill(self) -> Floats:
        """The mean lead, shrunk to zero. Where all answered every item it ranks by accuracy."""
        return self.sums[:, 1] / (self.sums[:, 0] + PRIOR_ITEMS * self.weight / self.items)

    def shows_differences(self, entries: Entries) -> bool:
        """Whether the leads are beyond chance, at 1%. If all answered all, it is Cochran's Q."""
        voters = entries.on(entries.items)
        total, squares = entries.item_sums[entries.items].T
        noise = np.sum(squares - total**2 / voters) / max(np.sum(voters - 1), 1)
        shared = np.sum(voters - 1) / np.sum(voters)  # a voter is part of the mean that it leads
        work = entries.voter_sums[:, 3]
        leads, count = self.sums[work > 0, 1] / _UNITS, np.count_nonzero(work)
        chance = noise * work[work > 0] * shared * count / max(count - 1, 1)
        return bool(noise > 1e-12 and chdtrc(count - 1, np.sum(leads**2 / chance)) < 0.01)


def gather_evidence(entries: Entries, items: Ints) -> Evidence:
    sums = np.zeros((entries.voter_count, 2))
    weight = _add_leads(
        items,
        entries.starts,
        entries.voters,
        entries.shares,
        entries.item_weights,
        entries.item_sums,
        sums,
    )
    return Evidence(sums, weight, len(items))


@kernel()
def _add_leads(
    items: Ints,
    starts: Ints,
    voters: Ints,
    shares: Floats,
    weights: Floats,
    item_sums: Floats,
    sums: Floats,
) -> float:
    total = 0.0
    for item in items:
        weight = max(np.rint(_UNITS * weights[item]), 1.0)
        mean = np.rint(weight * item_sums[item, 0] / (starts[item + 1] - starts[item]))
        total += weight
        for entry in range(starts[item], starts[item + 1]):
            voter = voters[entry]
            sums[voter, 0] += weight
            sums[voter, 1] += np.rint(weight * shares[entry]) - mean
    return total
