"""Parquet and Arrow files, and frames of Polars, pandas and Dask."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from votecast.readers import limits, names
from votecast.readers.files.opening import is_packed, read_whole
from votecast.readers.grids.grid import ROW, Batch, Grid, check_width, no_rows, reading
from votecast.readers.grids.objects import Whole, column_of, flattened, is_whole, keys_of

_HEAD_ROWS = 50_000
_FRAME = "the frame"


def batches_of(query: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    """A query's rows, `size` at a time. Where it fails, early Polars just ends the stream."""
    if tuple(map(int, pl.__version__.split(".")[:2])) < (1, 38):
        return query.collect().iter_slices(size)
    return query.collect_batches(chunk_size=size, lazy=True)


def library_of(source: object) -> str | None:
    """'polars', 'pandas' or 'dask', if this is a frame of theirs. It imports none of them."""
    for kind in type(source).__mro__:
        library = kind.__module__.partition(".")[0].removesuffix("_expr")
        if kind.__name__ in ("DataFrame", "LazyFrame") and library in ("polars", "pandas", "dask"):
            return library
    return None


def frame_grids(source: Any, whole: Whole = frozenset()) -> list[Grid]:
    """A grid for a frame, or for each partition of a Dask frame. Rows count from 0."""
    if library_of(source) != "dask":
        return [FrameRows(source, _FRAME, whole).grid()]
    partitions = source.to_delayed()
    filled = (frame for frame in (one.compute() for one in partitions) if len(frame))
    head = FrameRows(next(filled, pl.DataFrame()), _FRAME, whole).grid().head
    parts = (
        FrameRows(_alone(partition), f"partition {place}", whole, on_cluster=True)
        for place, partition in enumerate(partitions)
    )
    return [Grid(rows.name, head, rows, whole=False, unit="row") for rows in parts]


@dataclass(frozen=True)
class FrameRows:
    source: Any  # a frame, a Dask partition, or the path of a file, whose rows count from 1
    name: str
    whole: Whole
    kind: str = "a table"  # of a file, "Parquet" or "Arrow"
    on_cluster: bool = False

    def grid(self) -> Grid:
        with reading(self.name, self.kind):
            cut = self._cutter(None)
            size = min(_HEAD_ROWS, _rows_within(limits.HEAD_BYTES * 8, some := cut(0, 100)))
            head = cut(0, size + 1) if len(some) == 100 else some
        if head.is_empty():
            raise no_rows(self.name)
        head = head.with_row_index(ROW, int(isinstance(self.source, Path)))
        return Grid(self.name, head, self, whole=head.height <= size, unit="row")

    def __call__(self, columns: Sequence[str], ragged: bool) -> Iterator[Batch]:
        row = int(isinstance(self.source, Path))
        with reading(self.name, self.kind):
            cut = self._cutter(columns)
            size = _rows_within(limits.BATCH_BYTES * 2, some := cut(0, 100))
            # Polars' own streaming reads far ahead in a file, whatever the rows' size.
            frames: Iterable[Any] = takewhile(len, (cut(at, size) for at in count(0, size)))
            if 0 < len(some) < 100:
                frames = [some]
            elif isinstance(self.source, pl.LazyFrame):  # each cut would run its query again
                table = self._flat(self.source, columns)
                frames = batches_of(table, size)
            for frame in frames:
                yield Batch(frame.with_row_index(ROW, row))
                row += frame.height

    def _cutter(self, wanted: Sequence[str] | None) -> Callable[[int, int], pl.DataFrame]:
        """Gives so many rows from a start, with the wanted columns or with all."""
        source = self.source.compute(scheduler="synchronous") if self.on_cluster else self.source
        if isinstance(source, Path):
            file = io.BytesIO(read_whole(source)) if is_packed(source) else Path(source)
            scan = pl.scan_parquet if self.kind == "Parquet" else pl.scan_ipc
            source = scan(file, glob=False, hive_partitioning=False)
        if library_of(source) == "pandas":
            check_width(source.shape[1], self.name)
            return partial(_pandas_rows, source, wanted, self.whole)
        table = self._flat(source.lazy(), wanted)
        return lambda start, size: table.slice(start, size).collect()

    def _flat(self, source: pl.LazyFrame, wanted: Sequence[str] | None) -> pl.LazyFrame:
        schema = source.collect_schema()
        check_width(len(schema), self.name)
        leaves = [
            leaf
            for place, (name, dtype) in enumerate(schema.items())
            for leaf in _leaves(name, pl.nth(place), dtype, self.whole)
        ]
        known = dict(zip(names.distinct([name for name, _ in leaves]), leaves, strict=True))
        return source.select(known[name][1].alias(name) for name in dict.fromkeys(wanted or known))


def _rows_within(size: int, some: pl.DataFrame) -> int:
    """How many rows take about `size` bytes."""
    row_bytes = max(some.estimated_size() / max(some.height, 1), 8 * some.width, 1)
    return int(min(max(size / row_bytes, 100), limits.BATCH_ROWS))


def _leaves(name: str, column: pl.Expr, dtype: Any, whole: Whole) -> Iterator[tuple[str, pl.Expr]]:
    """A column's values under dotted names, as `objects.flattened` gives them."""
    if isinstance(dtype, pl.Array):
        column, dtype = column.arr.to_list(), pl.List(dtype.inner)
    if isinstance(dtype, pl.Struct) and is_whole(name.rpartition(".")[2], whole):
        yield name, pl.when(column.is_not_null()).then(column.struct.json_encode())
    elif isinstance(dtype, pl.Struct):
        for place, field in enumerate(dtype.fields):
            yield from _leaves(f"{name}.{field.name}", column.struct[place], field.dtype, whole)
    elif isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct):
        for inner_name, inner in _leaves(name, pl.element(), dtype.inner, whole):
            yield inner_name, column.list.eval(inner)
    else:
        yield name, column


def _pandas_rows(
    source: Any, wanted: Sequence[str] | None, whole: Whole, start: int, size: int
) -> pl.DataFrame:
    """An index that says something is among the columns."""
    frame = source.iloc[start : start + size]
    titles = [_title(label) for label in frame.columns]
    columns = [column for _, column in frame.items()]
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        title = "index" if level.name is None else _title(level.name)
        if (level.name is not None or level.dtype.kind not in "iu") and title not in titles:
            titles.append(title)
            columns.append(level.to_series())
    stems = {name.partition(".")[0] for name in wanted or ()}
    converted = {
        column.name: column
        for name, cells in zip(names.distinct(titles), columns, strict=True)
        if wanted is None or name.partition(".")[0] in stems
        for column in _from_pandas(name, cells, whole)
    }
    absent = pl.Series(dtype=pl.String).clear(len(frame))
    return pl.DataFrame({name: converted.get(name, absent) for name in wanted or converted})


def _title(label: object) -> str:
    levels = label if isinstance(label, tuple) else (label,)
    return "_".join(str(level) for level in levels if level != "")


def _from_pandas(name: str, column: Any, whole: Whole) -> list[pl.Series]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return [pl.Series(name, column.to_numpy(), nan_to_null=True)]
    if getattr(column.dtype, "storage", "") == "pyarrow" and column.dtype.type is str:
        return [pl.Series(name, column.reset_index(drop=True))]
    values = column.astype(object).where(column.notna(), None).tolist()
    if not any(isinstance(value, dict | list | np.ndarray) for value in values):
        return [column_of(name, values)]
    values = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
    records = [flattened({name: value}, whole) for value in values if value is not None]
    flat = iter(records)
    rows = [{} if value is None else next(flat) for value in values]
    return [column_of(key, [row.get(key) for row in rows]) for key in keys_of(records)]


def _alone(partition: Any) -> Any:
    """A partition without the tasks of the others, which would travel with it when pickled."""
    from dask.delayed import Delayed
    from dask.optimization import cull

    return Delayed(partition.key, cull(dict(partition.dask), [partition.key])[0])
