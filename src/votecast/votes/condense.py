"""From parts to counts: equal rows are merged as they stream by, so memory follows the items."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import polars as pl

from votecast.base.errors import VotecastError
from votecast.votes.parts import Part

# Joins the accepted spellings of one truth, so that a truth is always one text.
ALTERNATIVE = "\x1f"
# The answers of votes that have only a mark. No real answer starts with a control character.
RIGHT_MARK, WRONG_MARK = "\x02right", "\x02wrong"
_KEYS = ("group", "item", "answer", "truth", "correct", "item_weight", "voter_weight")
_SUMS = ("count", "voter_sum")
_MERGE_AFTER_ROWS = 4_000_000
_MOST_VOTES_IN_A_ROW = 10**12

Step = Callable[[Part, pl.DataFrame], pl.DataFrame]


class Runner(Protocol):
    """Applies a step to every batch of every part, here or on a cluster, in any order."""

    def __call__(self, step: Step, parts: Sequence[Part]) -> Iterator[pl.DataFrame]: ...


class Codebook:
    """Numbers texts as they are first seen."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        self._kind = pl.Categorical(self._categories)
        # Polars forgets the numbering once no column uses it.
        self._anchor = pl.Series([""], dtype=self._kind)

    def code(self, name: str) -> pl.Expr:
        return pl.col(name).cast(self._kind).to_physical().cast(pl.Int32)

    def texts(self) -> pl.Series:
        return self._categories.to_series()


class Codebooks:
    """Answers and truths share a codebook, so that their codes can be compared."""

    def __init__(self) -> None:
        self.items, self.spellings, self.voters = Codebook(), Codebook(), Codebook()
        self.groups = Codebook()

    def encode(self, frame: pl.DataFrame) -> pl.DataFrame:
        books = {
            "item": self.items,
            "answer": self.spellings,
            "truth": self.spellings,
            "voter": self.voters,
            "group": self.groups,
        }
        return frame.with_columns(book.code(name) for name, book in books.items() if name in frame)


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
    if rows["item"].rle_id()[-1] < 2 * rows["item"].n_unique():
        return rows
    keys = [name for name in _KEYS if name in rows]
    return rows.group_by(keys).agg(pl.col(name).sum() for name in _SUMS if name in rows)


def condense(part: Part, batch: pl.DataFrame) -> pl.DataFrame:
    """One batch's distinct rows, with their counts and a checksum of their voters."""
    batch = in_standard_form(batch)
    _check(part, batch, _faults(batch, ["count"]))
    keys = [name for name in _KEYS if name in batch]
    sums = [(pl.col("count").sum() if "count" in batch else pl.len()).cast(pl.Int64).alias("count")]
    if "voter" in batch:
        batch = batch.with_columns(voter_sum=voter_checksum(pl.col("voter")))
        sums.append(pl.col("voter_sum").sum())
    condensed = batch.group_by(keys).agg(sums)
    faults = _faults(condensed, keys)
    if any(condensed.select(fault.any()).item() for fault in faults.values()):
        _check(part, batch, faults)
    return condensed


def in_standard_form(batch: pl.DataFrame) -> pl.DataFrame:
    """Join lists of truths, and let right/wrong marks stand in for absent answers."""
    if isinstance(batch.schema.get("truth"), pl.List):
        batch = batch.with_columns(pl.col("truth").cast(pl.List(pl.String)).list.join(ALTERNATIVE))
    if "answer" not in batch and "correct" in batch:
        mark = pl.col("correct")
        answer = pl.when(mark).then(pl.lit(RIGHT_MARK)).when(~mark).then(pl.lit(WRONG_MARK))
        batch = batch.with_columns(answer=answer).drop("truth", strict=False)
    return batch


def voter_checksum(voter: pl.Expr) -> pl.Expr:
    """Summed over an item's votes, it tells whether the ids are 0, 1, 2, ... in any order."""
    return (voter.hash() // 2**24).cast(pl.Int64)


def _faults(rows: pl.DataFrame, names: Sequence[str]) -> dict[str, pl.Expr]:
    def bad_weight(name: str) -> pl.Expr:
        return (pl.col(name) < 0) | ~pl.col(name).is_finite()

    count, item = pl.col("count"), pl.col("item")
    weight_rule = "weight is {}. A weight must be a finite number, 0 or more."
    faults = {
        "item": ("the item id is empty. Give every vote its item.", item.fill_null("") == ""),
        "group": (
            "the column to group by is empty. Give every vote its group.",
            pl.col("group").fill_null("") == "",
        ),
        "count": (
            "the number of votes is {}. It must be a whole number from 0 to 10^12.",
            ~count.is_between(0, _MOST_VOTES_IN_A_ROW).fill_null(False),
        ),
        "item_weight": (f"the item {weight_rule}", bad_weight("item_weight")),
        "voter_weight": (f"the voter {weight_rule}", bad_weight("voter_weight").fill_null(True)),
    }
    return {
        message: fault.alias(name)
        for name, (message, fault) in faults.items()
        if name in names and name in rows
    }


def _check(part: Part, batch: pl.DataFrame, faults: dict[str, pl.Expr]) -> None:
    for message, fault in faults.items():
        if len(bad := batch.filter(fault).head(1)):
            row = bad.row(0, named=True)
            value = row[fault.meta.output_name()]
            shown = "missing" if value is None else value
            raise VotecastError(f"{part.place(row.get('row'))}: {message.format(shown)}")


def place_of(parts: Sequence[Part], **values: object) -> str:
    """Where the first row with these values stands. It reads the source again: for errors only."""
    for part in parts:
        for batch in map(in_standard_form, part.batches()):
            tests = [pl.col(name).eq_missing(values[name]) for name in values if name in batch]
            absent = set(values) - {*batch.columns, "group"}
            if not absent and len(found := batch.filter(tests).head(1)):
                return part.place(found.row(0, named=True).get("row"))
    return parts[0].name
