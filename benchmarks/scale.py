"""Large inputs.

Times are for `vc.analyze(vc.read(path))` with its kernels loaded, on both cores; the peer is
`pl.read_csv(path, infer_schema=False)`. Memory is the peak of a whole `votecast analyze` process.
The votes are synthetic: each item has its own accuracy, and its wrong answers fall off
geometrically. In the Parquet folders each item's votes are spread over four shards.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import votecast as vc
from benchmarks.harness import Row, analyze_peak_bytes, best_seconds, duration


def synthetic(items: int, votes: int, first_item: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(first_item)
    right = rng.random((items, votes)) < rng.beta(1.2, 0.7, (items, 1))
    truths = rng.integers(0, 1000, items)
    answers = (truths[:, None] + np.where(right, 0, rng.geometric(0.5, right.shape))) % 1000
    columns = {
        "item": np.repeat(np.arange(items) + first_item, votes),
        "voter": np.tile(np.arange(votes), items),
        "answer": answers.ravel(),
        "truth": np.repeat(truths, votes),
    }
    return pl.DataFrame(columns).cast(pl.String).with_columns(item="q" + pl.col("item"))


def write_shards(folder: Path, millions: int) -> Path:
    folder.mkdir()
    for first in range(0, millions * 10_000, 50_000):
        rows = synthetic(50_000, 100, first)
        for quarter in range(4):
            rows.gather_every(4, quarter).write_parquet(folder / f"{quarter}-{first}.parquet")
    return folder


def analysis_of(path: Path) -> object:
    return lambda: vc.analyze(vc.read(path))


def memory(what: str, path: Path, votes: int, gigabytes: float) -> Row:
    peak = analyze_peak_bytes(path, votes) / 1e9
    return Row(f"{what}: memory", f"{peak:.2f} GB", f"under {gigabytes:g} GB", peak < gigabytes)


def csv_rows(what: str, rows: pl.DataFrame, path: Path) -> Iterator[Row]:
    rows.write_csv(path)
    ours, theirs = best_seconds(
        analysis_of(path), lambda: pl.read_csv(path, infer_schema=False), repeats=3
    )
    measured = f"{ours / theirs:.1f}x Polars' read ({duration(ours)} against {duration(theirs)})"
    yield Row(f"CSV of {what}", measured, "at most 5x", ours <= 5 * theirs)
    yield memory(f"CSV of {what}", path, len(rows), 1.5)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        path, rows = folder / "votes.csv", synthetic(100_000, 100)
        yield from csv_rows("100,000 items x 100 votes", rows, path)
        named = rows.with_columns(voter="w" + pl.col("voter"))
        yield from csv_rows("100,000 items x 100 named voters", named, path)
        yield from csv_rows("1,000,000 items x 10 votes", synthetic(1_000_000, 10), path)

        small, large = write_shards(folder / "small", 10), write_shards(folder / "large", 100)
        yield memory("100 million votes in 80 Parquet shards", large, 10**8, 3)
        short, long = best_seconds(analysis_of(small), analysis_of(large), repeats=1)
        measured = f"{long / short:.1f}x the time ({duration(long)} against {duration(short)})"
        yield Row(
            "100 million votes against 10 million", measured, "at most 12x", long <= 12 * short
        )
