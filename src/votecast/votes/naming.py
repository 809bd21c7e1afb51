"""Whether voters are named, and if so who voted for what."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from votecast.base.arrays import Ints, read_only
from votecast.base.sorting import order_by, run_openers
from votecast.base.text import counted, quoted
from votecast.votes import naming_kernels as kernels
from votecast.votes.assemble import Assembly, Locate, one_weight_each
from votecast.votes.ballot_box import Cast
from votecast.votes.tally import Ballots, Record
from votecast.votes.vocabulary import natural_order


@dataclass(frozen=True)
class _Voting:
    """The votes of one record, in the order of the source."""

    arrays: tuple[Ints, Ints, Ints]  # each vote's row, each vote's voter code, each row's item
    starts: Ints  # where each item's votes would start if they were sorted
    voters: Ints  # for each code, its place in `names`
    names: pl.Series

    @classmethod
    def of(cls, assembly: Assembly, cast: Cast, voter_ids: pl.Series) -> "_Voting":
        row_items = assembly.item_numbers[cast.rows["item"].to_numpy()]
        arrays = read_only(cast.votes["row"]), read_only(cast.votes["voter"]), row_items
        sizes, voted = np.zeros(len(assembly.record.ids), np.int64), np.zeros(len(voter_ids), bool)
        kernels.count_votes(*arrays, sizes, voted)
        present = np.flatnonzero(voted)[natural_order(voter_ids.filter(voted))]
        voters = np.zeros(len(voter_ids), np.int32)
        voters[present] = np.arange(len(present))
        return cls(arrays, np.append(0, np.cumsum(sizes)), voters, voter_ids.gather(present))


def with_voters(
    assembly: Assembly, cast: Cast, voter_ids: pl.Series, locate: Locate, *, named: bool | None
) -> Record:
    """The record, with ballots if the voters are named."""
    record = assembly.record
    if not len(cast.votes):
        return noting(record, "Items have too many votes to keep track of who cast them.")
    voting = _Voting.of(assembly, cast, voter_ids)
    seats = None if named else _seats(voting.names)
    taken = np.zeros(len(cast.votes), bool)
    if seats is not None and kernels.take_seats(
        *voting.arrays, seats[voting.voters], voting.starts, taken
    ):
        return record

    ballots = _ballots(assembly, cast.rows, voting, locate)
    first_times = run_openers(ballots.items, ballots.voters)
    if len(repeats := np.flatnonzero(~first_times)):
        item, voter = (int(column[repeats[0]]) for column in (ballots.items, ballots.voters))
        record = noting(
            record,
            f"A voter and item are repeated on {counted(len(repeats), 'vote')} (such as voter "
            f"{quoted(ballots.names[voter])} on item {quoted(record.ids[item])}). All were "
            "counted; copies of one vote would distort the curve.",
        )
        items, voters = ballots.items[first_times], ballots.voters[first_times]
        if seats is not None and (seats[voters] < np.bincount(items)[items]).all():
            return record
    if named is False:
        return record
    if not ballots.complete:
        kept = counted(int(run_openers(ballots.items).sum()), "item")
        record = noting(record, f"Who voted for what was kept for a random sample of {kept}.")
    return replace(record, ballots=ballots)


def _seats(names: pl.Series) -> Ints | None:
    """If the names are 0, 1, 2, ... or 1, 2, 3, ..., the place of each in that count."""
    numbers = names.cast(pl.Float64, strict=False).to_numpy()
    first = numbers.min()
    if first in (0, 1) and np.array_equal(np.sort(numbers), first + np.arange(len(names))):
        return (numbers - first).astype(np.int32)
    return None


def _ballots(assembly: Assembly, rows: pl.DataFrame, voting: _Voting, locate: Locate) -> Ballots:
    tally, (vote_rows, codes, row_items) = assembly.record.tally, voting.arrays
    weights = None
    if tally.weights is not None:
        given = rows["voter_weight"].to_numpy()[vote_rows]
        weights = one_weight_each("voter", voting.voters[codes], given, voting.names, locate)
    row_cells = assembly.cells(row_items, rows["answer"].to_numpy())
    filed, starts = np.empty((2, len(codes)), np.int32), voting.starts
    items = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
    if not kernels.file_by_item(
        *voting.arrays, row_cells, voting.voters, starts, starts.copy(), filed
    ):
        # Counted from its item's first, a cell is a small number, which keeps the sort key short.
        ranks = (filed[1] + 1 - tally.starts[items]).clip(min=0)
        filed = filed.take(order_by(items, filed[0], ranks), axis=1)
    voters, cells = filed
    return Ballots(items, voters, cells, voting.names, weights, len(items) == tally.sizes.sum())


def noting(record: Record, note: str) -> Record:
    return replace(record, notes=(*record.notes, note))
