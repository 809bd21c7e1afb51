"""Parquet and Arrow files, and frames of Polars, pandas and Dask."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from votecast.readers import limits, names
from votecast.readers.files.opening import is_packed, name_of, read_whole
from votecast.readers.grids.grid import ROW, Batch, Grid, check_width, no_rows, reading
from votecast.readers.grids.objects import Whole, column_of, flattened, keys_of

_HEAD_ROWS = 50_000
_FRAME = "the frame"


def library_of(source: object) -> str | None:
    """'polars', 'pandas' or 'dask', if this is a frame of theirs. It imports none of them."""
    for kind in type(source).__mro__:
        library = kind.__module__.partition(".")[0].removesuffix("_expr")
        if kind.__name__ in ("DataFrame", "LazyFrame") and library in ("polars", "pandas", "dask"):
            return library
    return None


def frame_grids(source: Any, whole: Whole = frozenset()) -> list[Grid]:
    """A grid for a frame, or for each partition of a Dask frame. Rows count from 0."""
    if library_of(source) == "dask":
        return _dask_grids(source, whole)
    rows = (
        _Pandas(source, whole) if library_of(source) == "pandas" else _Polars(source, _FRAME, whole)
    )
    with reading(_FRAME, "a table"):
        return [_grid(_FRAME, rows.head(), rows)]


def columnar_grid(path: Path, kind: str, whole: Whole) -> Grid:
    rows = _Columnar(path, name_of(path), kind, whole)
    with reading(rows.name, kind):
        return _grid(rows.name, rows.opened().head(), rows)


def _grid(name: str, head: tuple[pl.DataFrame, bool], rows: Any) -> Grid:
    if head[0].is_empty():
        raise no_rows(name)
    return Grid(name, head[0], rows, whole=head[1], unit="row")


def _leaves(name: str, column: pl.Expr, dtype: Any, whole: Whole) -> Iterator[tuple[str, pl.Expr]]:
    """A column's values under dotted names, as `objects.flattened` gives them."""
    if isinstance(dtype, pl.Array):
        column, dtype = column.arr.to_list(), pl.List(dtype.inner)
    if names.inner_key(name) in whole and isinstance(dtype, pl.Struct):
        yield name, pl.when(column.is_not_null()).then(column.struct.json_encode())
    elif isinstance(dtype, pl.Struct):
        for place, field in enumerate(dtype.fields):
            yield from _leaves(f"{name}.{field.name}", column.struct[place], field.dtype, whole)
    elif isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct):
        for inner_name, inner in _leaves(name, pl.element(), dtype.inner, whole):
            yield inner_name, column.list.eval(inner)
    else:
        yield name, column


@dataclass(frozen=True)
class _Polars:
    source: pl.DataFrame | pl.LazyFrame
    name: str
    whole: Whole
    is_file: bool = False  # its rows count from 1, and any slice of them can be read alone

    def _columns(self) -> dict[str, pl.Expr]:
        schema = self.source.collect_schema()
        check_width(len(schema), self.name)
        leaves = [
            leaf
            for place, (name, dtype) in enumerate(schema.items())
            for leaf in _leaves(name, pl.nth(place), dtype, self.whole)
        ]
        unique = names.distinct([name for name, _ in leaves])
        return {name: column.alias(name) for name, (_, column) in zip(unique, leaves, strict=True)}

    def head(self) -> tuple[pl.DataFrame, bool]:
        table = self.source.lazy().select(self._columns().values())
        rows = min(_HEAD_ROWS, _rows_within(limits.HEAD_BYTES * 8, table))
        head = table.head(rows + 1).collect()
        return head.with_row_index(ROW, int(self.is_file)), head.height <= rows

    def __call__(self, columns: Sequence[str], ragged: bool) -> Iterator[Batch]:
        row = int(self.is_file)
        with reading(self.name, "a table"):
            known = self._columns()
            table = self.source.lazy().select(known[name] for name in dict.fromkeys(columns))
            size = _rows_within(limits.BATCH_BYTES * 2, table)
            if isinstance(self.source, pl.DataFrame):
                frames: Any = table.collect().iter_slices(size)
            elif self.is_file:  # Polars' own streaming reads far ahead, whatever the rows' size
                starts = range(0, table.select(pl.len()).collect().item(), size)
                frames = (table.slice(start, size).collect() for start in starts)
            else:
                frames = table.collect_batches(chunk_size=size, lazy=True)
            for frame in frames:
                yield Batch(frame.with_row_index(ROW, row))
                row += frame.height


def _rows_within(size: int, table: pl.LazyFrame) -> int:
    """How many rows take about `size` bytes."""
    some = table.head(100).collect()
    row_bytes = max(some.estimated_size() / max(some.height, 1), 1)
    return int(min(max(size / row_bytes, 100), limits.BATCH_ROWS))


@dataclass(frozen=True)
class _Columnar:
    path: Path
    name: str
    kind: str
    whole: Whole

    def opened(self) -> _Polars:
        source = io.BytesIO(read_whole(self.path)) if is_packed(self.path) else Path(self.path)
        scan = pl.scan_parquet if self.kind == "Parquet" else pl.scan_ipc
        return _Polars(
            scan(source, glob=False, hive_partitioning=False), self.name, self.whole, is_file=True
        )

    def __call__(self, columns: Sequence[str], ragged: bool) -> Iterator[Batch]:
        with reading(self.name, self.kind):
            yield from self.opened()(columns, ragged)


@dataclass(frozen=True)
class _Pandas:
    source: Any
    whole: Whole

    def _columns(self, rows: slice) -> dict[str, Any]:
        """The columns by their names as text. An index that says something is among them."""
        frame = self.source.iloc[rows]
        check_width(frame.shape[1], _FRAME)
        levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        titles = [_title(label) for label in frame.columns]
        columns = [frame.iloc[:, place] for place in range(frame.shape[1])]
        for level in levels:
            telling = level.name is not None or level.dtype.kind not in "iu"
            title = "index" if level.name is None else _title(level.name)
            if telling and title not in titles:
                titles.append(title)
                columns.append(level.to_series())
        return dict(zip(names.distinct(titles), columns, strict=True))

    def _converted(self, rows: slice, wanted: Sequence[str] | None) -> pl.DataFrame:
        columns = self._columns(rows)
        converted = {
            column.name: column
            for name in columns
            if wanted is None or any(f"{one}.".startswith(f"{name}.") for one in wanted)
            for column in _from_pandas(name, columns[name], self.whole)
        }
        height = len(range(len(self.source))[rows])
        absent = pl.Series(dtype=pl.String).clear(height)
        frame = pl.DataFrame({name: converted.get(name, absent) for name in wanted or converted})
        return frame.with_row_index(ROW, rows.start)

    def head(self) -> tuple[pl.DataFrame, bool]:
        rows = max(min(_HEAD_ROWS, 1_000_000 // max(self.source.shape[1], 1)), 100)
        return self._converted(slice(0, rows), None), len(self.source) <= rows

    def __call__(self, columns: Sequence[str], ragged: bool) -> Iterator[Batch]:
        size = min(limits.BATCH_ROWS, 8 * limits.BATCH_ROWS // len(columns) + 1)
        with reading(_FRAME, "a table"):
            for start in range(0, len(self.source), size):
                yield Batch(self._converted(slice(start, start + size), columns))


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


@dataclass(frozen=True)
class _Partition:
    delayed: Any
    whole: Whole
    on_cluster = True

    def __call__(self, columns: Sequence[str], ragged: bool) -> Iterator[Batch]:
        return _Pandas(self.delayed.compute(scheduler="synchronous"), self.whole)(columns, ragged)


def _dask_grids(source: Any, whole: Whole) -> list[Grid]:
    partitions = source.to_delayed()
    first = next((frame for frame in (one.compute() for one in partitions) if len(frame)), None)
    if first is None:
        raise no_rows(_FRAME)
    head, _ = _Pandas(first, whole).head()
    return [
        Grid(
            f"partition {place}",
            head,
            _Partition(_alone(partition), whole),
            whole=False,
            unit="row",
        )
        for place, partition in enumerate(partitions)
    ]


def _alone(partition: Any) -> Any:
    """A partition without the tasks of the others, which would travel with it when pickled."""
    from dask.delayed import Delayed
    from dask.optimization import cull

    return Delayed(partition.key, cull(dict(partition.dask), [partition.key])[0])
