"""Whether voters are named, and if so who voted for what."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from votecast.base.arrays import Ints
from votecast.base.errors import VotecastError
from votecast.base.sorting import order_by, run_openers
from votecast.base.text import counted, quoted
from votecast.votes.assemble import Assembly, Locate, one_weight_each
from votecast.votes.codebooks import Codebooks
from votecast.votes.condense import Runner, in_standard_form, voter_checksums
from votecast.votes.parts import Part
from votecast.votes.tally import Ballots, Record
from votecast.votes.vocabulary import natural_order

# Above this many votes, ballots are kept for a sample of the items.
MOST_BALLOTS = 10_000_000
_COLUMNS = ("group", "item", "voter", "answer", "voter_weight", "count")


def ids_count_votes(rows: pl.DataFrame, assembly: Assembly) -> bool:
    """Whether every item's voters are 0, 1, 2, ... or 1, 2, 3, ..., from their checksums alone."""
    sizes = assembly.record.tally.sizes
    if sizes.max() > MOST_BALLOTS:
        return False
    sums = np.zeros(len(sizes) + 1, np.int64)  # the last takes items that were left out
    items = assembly.item_numbers[rows["item"].to_numpy()]
    np.add.at(sums, items, rows["voter_sum"].fill_null(0).to_numpy())
    numbers = pl.int_range(int(sizes.max()) + 1, eager=True).cast(pl.String)
    expected = np.cumsum(voter_checksums(numbers))
    from_zero, from_one = expected[sizes - 1], expected[sizes] - expected[0]
    return np.array_equal(sums[:-1], from_zero) or np.array_equal(sums[:-1], from_one)


def sample_of_items(records: Sequence[Record]) -> pl.Series | None:
    """The ids of the items whose ballots are kept, or None for all."""
    votes = sum(int(record.tally.sizes.sum()) for record in records)
    if votes <= MOST_BALLOTS:
        return None
    ids = pl.concat(record.ids for record in records).unique().sort()
    kept = len(ids) * MOST_BALLOTS // votes
    return ids.gather(np.random.default_rng(0).choice(len(ids), kept, replace=False))


def gather_ballots(
    parts: Sequence[Part], books: Codebooks, run: Runner, sample: pl.Series | None
) -> pl.DataFrame:
    """Read the source again, for a coded row for each vote."""
    frames = [books.encode(frame) for frame in run(partial(_ballot_rows, sample), parts)]
    return pl.concat(frames, how="diagonal")


def _ballot_rows(sample: pl.Series | None, part: Part, batch: pl.DataFrame) -> pl.DataFrame:
    batch = in_standard_form(batch)
    batch = batch.select(name for name in _COLUMNS if name in batch)
    if sample is not None:
        batch = batch.filter(pl.col("item").is_in(sample.implode()))
    if "count" in batch:
        batch = batch[np.repeat(np.arange(len(batch)), batch["count"].to_numpy())].drop("count")
    return batch


def with_voters(
    assembly: Assembly,
    rows: pl.DataFrame,
    voter_ids: pl.Series,
    locate: Locate,
    *,
    named: bool | None,
) -> Record:
    """The record, with ballots if the voters are named. `rows` has a coded row for each vote."""
    record = assembly.record
    if not len(rows):
        return _noting(record, "Items have too many votes to keep track of who cast them.")
    codes = rows["voter"].fill_null(-1).to_numpy()
    absent = np.append((voter_ids == "").to_numpy(), True)[codes]
    if absent.any():
        if named:
            place = locate(voter=None if (codes < 0).any() else "")
            raise VotecastError(f"{place}: the vote has no voter, which named_voters needs.")
        if named is False or absent.all():
            return record
        missing = counted(int(absent.sum()), "vote")
        return _noting(record, f"Voters count as unnamed, as their id is missing on {missing}.")

    ballots = ballots_of(assembly, rows, voter_ids, locate)
    first_times = run_openers(ballots.items, ballots.voters)
    if len(repeats := np.flatnonzero(~first_times)):
        item, voter = (int(column[repeats[0]]) for column in (ballots.items, ballots.voters))
        record = _noting(
            record,
            f"A voter and item are repeated on {counted(len(repeats), 'vote')} (such as voter "
            f"{quoted(ballots.names[voter])} on item {quoted(record.ids[item])}). All were "
            "counted; copies of one vote would distort the curve.",
        )
    if named is None:
        named = not _are_numbered(ballots.items[first_times], ballots.voters[first_times], ballots)
    if not named:
        return record
    if not ballots.complete:
        kept = counted(int(run_openers(ballots.items).sum()), "item")
        record = _noting(record, f"Who voted for what was kept for a random sample of {kept}.")
    return replace(record, ballots=ballots)


def ballots_of(
    assembly: Assembly, rows: pl.DataFrame, voter_ids: pl.Series, locate: Locate
) -> Ballots:
    codes = rows["voter"].to_numpy()
    present = np.flatnonzero(np.bincount(codes))
    present = present[natural_order(voter_ids.gather(present))]
    numbers = np.zeros(len(voter_ids), np.int32)
    numbers[present] = np.arange(len(present))
    names, voters = voter_ids.gather(present), numbers[codes]

    items = assembly.item_numbers[rows["item"].to_numpy()]
    answers = rows["answer"].fill_null(-1).to_numpy()
    order = order_by(items, voters, assembly.vocabulary.numbers[answers])
    weights = None
    if assembly.record.tally.weights is not None:
        weights = one_weight_each("voter", voters, rows["voter_weight"].to_numpy(), names, locate)
    items = items[order]
    complete = len(rows) == int(assembly.record.tally.sizes.sum())
    cells = assembly.cells(items, answers[order])
    return Ballots(items, voters[order], cells, names, weights, complete)


def _are_numbered(items: Ints, voters: Ints, ballots: Ballots) -> bool:
    """As `ids_count_votes`, for ids that are padded with zeros or that stand twice."""
    numbers = ballots.names.cast(pl.Int64, strict=False)
    if numbers.has_nulls() or numbers.n_unique() < len(numbers) or numbers.min() not in (0, 1):
        return False
    places = numbers.to_numpy() - numbers.min()
    return bool((places[voters] < np.bincount(items)[items]).all())


def _noting(record: Record, note: str) -> Record:
    return replace(record, notes=(*record.notes, note))
