"""From parts to counted rows, in one pass and in memory that follows the items."""

from collections.abc import Iterable

import polars as pl

from votecast.base.sorting import run_openers
from votecast.votes.ballot_box import BallotBox
from votecast.votes.codebooks import Codebooks
from votecast.votes.condense import Condensed, counted_rows

_MERGE_AFTER_ROWS = 4_000_000


def gather(batches: Iterable[Condensed], books: Codebooks, box: BallotBox) -> pl.DataFrame:
    """The distinct rows of all batches, coded, each with its count. Some may still be equal."""
    frames: list[pl.DataFrame] = []
    merge_at, held = _MERGE_AFTER_ROWS, 0
    for condensed in batches:
        frames.append(books.encode(condensed.rows))
        box.add(condensed, frames[-1])
        held += len(frames[-1])
        if held > merge_at:
            frames = [_merged(pl.concat(frames, how="diagonal"))]
            held = len(frames[0])
            merge_at = max(merge_at, 2 * held)
    return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()


def _merged(rows: pl.DataFrame) -> pl.DataFrame:
    # Where items come one after another little would merge, and trying costs much memory.
    items = rows["item"].to_numpy()
    return rows if run_openers(items).sum() < 2 * items.max() else counted_rows(rows)[0]
