"""Keeping who voted for what while a source streams by, in bounded memory."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from votecast.base.arrays import Ints
from votecast.votes.codebooks import Codebook
from votecast.votes.condense import Condensed

MOST_BALLOTS = 10_000_000
_KEPT_COLUMNS = ("group", "item", "answer", "voter_weight")


@dataclass(frozen=True)
class Cast:
    """Coded `rows`, and `votes`: for each vote its `row` among those and its `voter` code."""

    rows: pl.DataFrame
    votes: pl.DataFrame


class BallotBox:
    """Whenever it is too full it halves the share of items that it keeps.

    An item's lot is a hash of its id, so the final sample does not depend on the order of rows.
    """

    def __init__(self, voters: Codebook) -> None:
        self.nameless = 0  # votes without a voter's id
        self.voters = voters
        self._casts: list[Cast] = []
        self._halvings = 0

    def add(self, condensed: Condensed, coded: pl.DataFrame) -> None:
        """`coded` is `condensed.rows` in the codes of the whole source."""
        votes, names = condensed.votes, condensed.voter_names
        if votes is None or names is None:
            self.nameless += int(coded["count"].sum())
            return
        missing = (names.fill_null("") == "").to_numpy()
        voters = votes["voter"].to_numpy()
        if missing[1:].any() or voters.min(initial=1) == 0:
            self.nameless += _count(votes.filter(missing[voters]))
        rows = coded.select(name for name in _KEPT_COLUMNS if name in coded)
        rows = rows.with_columns(lot=condensed.rows["item"].hash())
        cast = Cast(rows, votes.with_columns(voter=self.voters.codes(names)[voters]))
        self._casts.append(self._sampled(cast))
        while sum(_count(cast.votes) for cast in self._casts) > MOST_BALLOTS:
            self._halvings += 1
            self._casts = list(map(self._sampled, self._casts))

    def _sampled(self, cast: Cast) -> Cast:
        if not self._halvings:
            return cast
        kept = (cast.rows["lot"] < 2**64 >> self._halvings).to_numpy()
        numbers = np.cumsum(kept, dtype=np.int32) - 1
        votes = cast.votes.filter(kept[cast.votes["row"].to_numpy()])
        return Cast(
            cast.rows.filter(kept), votes.with_columns(row=numbers[votes["row"].to_numpy()])
        )

    def opened(self) -> Cast | None:
        """All that was kept, or None if no part has voter ids. The box is left empty."""
        casts, self._casts = self._casts, []
        if not casts:
            return None
        offsets = np.cumsum([0, *(len(cast.rows) for cast in casts)]).tolist()
        shifted = (
            cast.votes.with_columns(pl.col("row") + offset)
            for cast, offset in zip(casts, offsets, strict=False)
        )
        votes = pl.concat(shifted, how="diagonal", rechunk=True)
        if "count" in votes:
            votes = votes.drop("count")[np.repeat(np.arange(len(votes)), _counts(votes))]
        return Cast(pl.concat((cast.rows for cast in casts), how="diagonal").drop("lot"), votes)


def _counts(votes: pl.DataFrame) -> Ints:
    return votes["count"].fill_null(1).to_numpy()


def _count(votes: pl.DataFrame) -> int:
    return int(_counts(votes).sum()) if "count" in votes else len(votes)
