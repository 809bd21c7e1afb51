"""Everything that the report says about named voters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from votecast.analysis.voters.diversity import Diversity, measure_diversity
from votecast.analysis.voters.entries import entries_of
from votecast.analysis.voters.panel import draw_panel
from votecast.analysis.voters.selection import Selection, select_or_combine
from votecast.analysis.voters.spread import LEAST_VOTERS, Spread, effective_voters, measure_spread
from votecast.analysis.voters.table import voter_table
from votecast.base.arrays import Ints
from votecast.base.errors import VotecastError
from votecast.votes.record import Record

LEAST_SHARED_ITEMS = 4
_MOST_LISTED = 1000


@dataclass(frozen=True)
class VoterStudy:
    """A part is None where the data cannot answer."""

    table: pl.DataFrame  # voter, votes, accuracy, low, high; the surest to be good come first
    selection: Selection | None = None
    diversity: Diversity | None = None
    spread: Spread | None = None
    sampled: bool = False  # the voters were compared on a sample of the items

    def to_dict(self) -> dict[str, Any]:
        """All but the selection. Of a long table, only the two ends are listed."""
        listed = self.table
        if len(listed) > _MOST_LISTED:
            known = listed.drop_nulls("accuracy")
            worst = known.slice(_MOST_LISTED // 2).sort(
                "high", descending=True, maintain_order=True
            )
            listed = pl.concat([known.head(_MOST_LISTED // 2), worst.tail(_MOST_LISTED // 2)])
        return {
            "count": len(self.table),
            "table": listed.to_dicts(),
            "unlisted": len(self.table) - len(listed),
            "diversity": self.diversity and self.diversity.to_dict(),
            "spread": self.spread and self.spread.to_dict(),
        }


def study_voters(
    record: Record, sizes: Sequence[int] | Ints, *, draw: str, ties: str
) -> VoterStudy:
    """Study the named voters of a record, on its scored items. `sizes` are those of its curve."""
    votes, voters = record.table, record.voters
    if votes is None or voters is None:
        raise VotecastError("The voters have no names. If they do, pass named_voters=True.")
    entries = entries_of(record, votes, len(voters.names))
    table = voter_table(entries, voters.names, record.clusters)
    panel = draw_panel(record, votes, voters, entries) if len(entries.items) else None
    if panel is None or np.sum(entries.on(panel.items) > 1) < LEAST_SHARED_ITEMS:
        return VoterStudy(table)
    if panel.clusters is not None and panel.clusters.max() + 1 < LEAST_SHARED_ITEMS:
        return VoterStudy(table)

    selection = select_or_combine(panel, voters.names, ties)
    diversity, spread = measure_diversity(panel), None
    if effective_voters(panel) > LEAST_VOTERS - 0.5:
        spread = measure_spread(panel, diversity, np.asarray(sizes), draw=draw, ties=ties)
    return VoterStudy(table, selection, diversity, spread, panel.sampled)
