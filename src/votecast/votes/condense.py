"""One batch of votes, with its equal rows merged. This is the work that a cluster shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from votecast.base.arrays import Ints
from votecast.base.errors import VotecastError
from votecast.base.sorting import sums_by
from votecast.votes.codebooks import Codebook, number_rows
from votecast.votes.parts import Part

# Joins the accepted spellings of one truth, so that a truth is always one text.
ALTERNATIVE = "\x1f"
# The answers of votes that have only a mark. No real answer starts with a control character.
RIGHT_MARK, WRONG_MARK = "\x02right", "\x02wrong"
_KEYS = ("group", "item", "answer", "truth", "correct", "item_weight", "voter_weight")


@dataclass(frozen=True)
class Condensed:
    """A batch's distinct `rows`, as text, each with its `count`.

    If the batch has voters, `votes` gives for each of its rows the `row` among the distinct ones,
    the `voter` among `voter_names`, and any `count`.
    """

    rows: pl.DataFrame
    votes: pl.DataFrame | None = None
    voter_names: pl.Series | None = None


def condense(part: Part, batch: pl.DataFrame) -> Condensed:
    batch = in_standard_form(batch)
    rows, numbers = counted_rows(batch)
    for message, fault in _faults(rows).items():
        if rows.select(fault.any()).item():
            row = batch.filter(fault).row(0, named=True)
            value = row[fault.meta.output_name()]
            shown = "missing" if value is None else value
            raise VotecastError(f"{part.place(row.get('row'))}: {message.format(shown)}")
    if "voter" not in batch:
        return Condensed(rows)
    voters = Codebook()
    votes = pl.DataFrame({"row": numbers, "voter": voters.codes(batch["voter"])})
    if "count" in batch:
        votes = votes.with_columns(batch["count"])
    return Condensed(rows, votes, voters.texts())


def counted_rows(rows: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """The distinct rows with their counts, and each row's number among them."""
    keys = rows.select(name for name in _KEYS if name in rows)
    numbers, firsts = number_rows(keys)
    counts = sums_by(numbers, rows["count"].to_numpy() if "count" in rows else None)
    return keys[firsts].with_columns(count=pl.Series(counts).cast(pl.Int64)), numbers


def in_standard_form(batch: pl.DataFrame) -> pl.DataFrame:
    """Join lists of truths, and let right/wrong marks stand in for absent answers."""
    if isinstance(batch.schema.get("truth"), pl.List):
        batch = batch.with_columns(pl.col("truth").cast(pl.List(pl.String)).list.join(ALTERNATIVE))
    if "answer" not in batch and "correct" in batch:
        mark = pl.col("correct")
        answer = pl.when(mark).then(pl.lit(RIGHT_MARK)).when(~mark).then(pl.lit(WRONG_MARK))
        batch = batch.with_columns(answer=answer).drop("truth", strict=False)
    return batch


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
