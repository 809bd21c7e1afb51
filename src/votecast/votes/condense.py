"""From parts to counts: equal rows are merged as they stream by, so memory follows the items."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
import polars as pl

from votecast.base.arrays import Ints
from votecast.base.errors import VotecastError
from votecast.base.sorting import run_openers
from votecast.votes.codebooks import Codebooks
from votecast.votes.parts import Part

# Joins the accepted spellings of one truth, so that a truth is always one text.
ALTERNATIVE = "\x1f"
# The answers of votes that have only a mark. No real answer starts with a control character.
RIGHT_MARK, WRONG_MARK = "\x02right", "\x02wrong"
_KEYS = ("group", "item", "answer", "truth", "correct", "item_weight", "voter_weight")
_MERGE_AFTER_ROWS = 4_000_000

Step = Callable[[Part, pl.DataFrame], pl.DataFrame]


class Runner(Protocol):
    """Applies a step to every batch of every part, here or on a cluster, in any order."""

    def __call__(self, step: Step, parts: Sequence[Part]) -> Iterator[pl.DataFrame]: ...


def gather(parts: Sequence[Part], books: Codebooks, run: Runner) -> pl.DataFrame:
    """The distinct rows of all parts, coded, each with its count. A few may still be equal."""
    frames: list[pl.DataFrame] = []
    merge_at, held = _MERGE_AFTER_ROWS, 0
    for condensed in run(condense, parts):
        frames.append(books.encode(condensed))
        held += len(condensed)
        if held > merge_at:
            frames = [_merged(pl.concat(frames, how="diagonal"))]
            held = len(frames[0])
            merge_at = max(merge_at, 2 * held)
    return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()


def _merged(rows: pl.DataFrame) -> pl.DataFrame:
    # Where items come one after another little would merge, and trying costs much memory.
    items = rows["item"].to_numpy()
    return rows if run_openers(items).sum() < 2 * items.max() else _summed(rows)


def condense(part: Part, batch: pl.DataFrame) -> pl.DataFrame:
    """One batch's distinct rows, with their counts and a checksum of their voters."""
    batch = in_standard_form(batch)
    if "voter" in batch:
        batch = batch.with_columns(voter_sum=voter_checksums(batch["voter"]))
    condensed = _summed(batch)
    for message, fault in _faults(condensed).items():
        if condensed.select(fault.any()).item():
            row = batch.filter(fault).row(0, named=True)
            value = row[fault.meta.output_name()]
            shown = "missing" if value is None else value
            raise VotecastError(f"{part.place(row.get('row'))}: {message.format(shown)}")
    return condensed


def _summed(rows: pl.DataFrame) -> pl.DataFrame:
    """A `group_by` with sums, at a fraction of its cost on text."""
    keys = rows.select(name for name in _KEYS if name in rows).rechunk()
    twins = _twins(keys)
    kept = np.flatnonzero(twins == np.arange(len(rows), dtype=np.int32))

    def total(name: str) -> Ints:
        sums = np.zeros(len(rows), np.int64)
        np.add.at(sums, twins, rows[name].fill_null(0).to_numpy() if name in rows else 1)
        return sums[kept]

    sums = ["count", *(["voter_sum"] if "voter_sum" in rows else [])]
    return keys[kept].hstack([pl.Series(name, total(name)) for name in sums])


def _twins(keys: pl.DataFrame) -> Ints:
    """For each row, the one that stands for it and its equals."""
    hashes, rows = keys.hash_rows().to_numpy(), np.arange(len(keys), dtype=np.int32)
    bits = len(keys).bit_length()
    table, twins = np.empty(1 << bits, np.int32), rows.copy()
    waiting, own = rows, hashes
    # In each round a slot goes to one hash. Rows that lose it try again with other bits.
    for shift in range(0, 64 - bits, 8):
        slots = (own.view(np.int64) >> shift) & (len(table) - 1)
        table[slots] = waiting
        twins[waiting] = holders = table[slots]
        lost = hashes[holders] != own
        waiting, own = waiting[lost], own[lost]
    for column in keys:  # hashes only propose: a row that differs from its twin stays apart
        differs = column.ne_missing(column.gather(twins)).arg_true().to_numpy()
        twins[differs] = differs
    return twins


def in_standard_form(batch: pl.DataFrame) -> pl.DataFrame:
    """Join lists of truths, and let right/wrong marks stand in for absent answers."""
    if isinstance(batch.schema.get("truth"), pl.List):
        batch = batch.with_columns(pl.col("truth").cast(pl.List(pl.String)).list.join(ALTERNATIVE))
    if "answer" not in batch and "correct" in batch:
        mark = pl.col("correct")
        answer = pl.when(mark).then(pl.lit(RIGHT_MARK)).when(~mark).then(pl.lit(WRONG_MARK))
        batch = batch.with_columns(answer=answer).drop("truth", strict=False)
    return batch


def voter_checksums(voters: pl.Series) -> Ints:
    """Summed over an item's votes, they tell whether the ids are 0, 1, 2, ... in any order."""
    return (voters.hash().to_numpy() >> 24).view(np.int64)


def _faults(rows: pl.DataFrame) -> dict[str, pl.Expr]:
    """For each message, the rows that deserve it."""

    def empty(name: str) -> pl.Expr:
        return pl.col(name).fill_null("") == ""

    def bad_weight(name: str) -> pl.Expr:
        return (pl.col(name) < 0) | ~pl.col(name).is_finite()

    weight_rule = "weight is {}. A weight must be a finite number, 0 or more."
    faults = {
        "the item id is empty. Give every vote its item.": empty("item"),
        "the column to group by is empty. Give every vote its group.": empty("group"),
        f"the item {weight_rule}": bad_weight("item_weight"),
        f"the voter {weight_rule}": bad_weight("voter_weight").fill_null(True),
    }
    return {text: fault for text, fault in faults.items() if fault.meta.output_name() in rows}


def place_of(parts: Sequence[Part], **values: object) -> str:
    """Where the first row with these values stands. It reads the source again: for errors only."""
    for part in parts if values else ():
        for batch in map(in_standard_form, part.batches()):
            tests = [pl.col(name).eq_missing(values[name]) for name in values if name in batch]
            absent = set(values) - {*batch.columns, "group"}
            if not absent and len(found := batch.filter(True, *tests).head(1)):
                return part.place(found.row(0, named=True).get("row"))
    return parts[0].name
