"""Everything that the report says about named voters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from votecast.analysis.voters.diversity import Diversity, measure_diversity
from votecast.analysis.voters.panel import Panel, draw_panel
from votecast.analysis.voters.seats import take_seats
from votecast.analysis.voters.selection import Selection, select_or_combine
from votecast.analysis.voters.spread import LEAST_VOTERS, Spread, effective_voters, measure_spread
from votecast.analysis.voters.table import voter_table
from votecast.base.arrays import Ints
from votecast.base.errors import VotecastError
from votecast.base.text import counted
from votecast.votes.record import Record

_LEAST_SHARED_ITEMS = 4
_MOST_LISTED = 1000


@dataclass(frozen=True)
class VoterStudy:
    """A part is None where the data cannot answer, and then a note says why."""

    table: pl.DataFrame  # voter, votes, accuracy, low, high; the surest to be good come first
    selection: Selection | None = None
    diversity: Diversity | None = None
    spread: Spread | None = None
    notes: tuple[str, ...] = ()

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

    def sentences(self) -> list[str]:
        """On diversity and spread. The selection has sentences of its own."""
        return [line for part in (self.diversity, self.spread) if part for line in part.sentences()]


def study_voters(
    record: Record, sizes: Sequence[int] | Ints, *, draw: str, ties: str
) -> VoterStudy:
    """Study the named voters of a record, on its scored items. `sizes` are those of its curve."""
    votes, voters = record.table, record.voters
    if votes is None or voters is None:
        raise VotecastError("The voters have no names. If they do, pass named_voters=True.")
    seats = take_seats(record, votes, len(voters.names))
    table = voter_table(seats, voters.names)
    panel = draw_panel(record, votes, voters, seats) if len(seats.items) else None
    if panel is None or np.sum(seats.on(panel.items) > 1) < _LEAST_SHARED_ITEMS:
        note = (
            f"Voters were not compared: that takes at least {_LEAST_SHARED_ITEMS} items that "
            "each have a truth and two different voters."
        )
        return VoterStudy(table, notes=(note,))

    selection = select_or_combine(panel, voters.names, ties)
    diversity, spread = measure_diversity(panel), None
    if effective_voters(panel) > LEAST_VOTERS - 0.5:
        spread = measure_spread(panel, diversity, np.asarray(sizes), draw=draw, ties=ties)
    notes = _notes(record, panel, selection, spread)
    return VoterStudy(table, selection, diversity, spread, notes)


def _notes(
    record: Record, panel: Panel, selection: Selection, spread: Spread | None
) -> tuple[str, ...]:
    notes = []
    if panel.sampled:
        error = 50 * (selection.gain.high - selection.gain.low)
        notes.append(
            f"Voters were compared on a seeded sample of {len(panel.items):,} of the "
            f"{counted(panel.scored, 'scored item')}. The intervals include the error of "
            f"sampling: for the gain of selecting it is about {error:.1f} points."
        )
    if spread is None:
        notes.append(
            f"The spread over new voters is not given: that takes at least {LEAST_VOTERS} voters "
            "with a fair share of the votes."
        )
    elif spread.last_items < len(panel.items):
        notes.append(
            f"The spread over new voters comes from a seeded sample of "
            f"{counted(spread.last_items, 'item')}, which makes it err on the wide side."
        )
    if record.stopped_early:
        notes.append(
            "A stopping rule chose who voted, so voters who were asked late saw harder items."
        )
    return tuple(notes)
