"""From files and frames that are tables to the parts that hold their votes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import counted, quoted
from votecast.readers import names
from votecast.readers.columns.plan import Asked, Plan, Wishes
from votecast.readers.columns.recognise import recognise
from votecast.readers.columns.spelling import with_spelling
from votecast.readers.files.opening import name_of
from votecast.readers.grids.formats import open_grid
from votecast.readers.grids.grid import Batch, EmptyTable, Format, Grid, RowsWithConstants
from votecast.readers.rows.shaping import Seen, Shaper, ids, voter_places
from votecast.readers.rows.survey import Planned, with_empty_cells_settled, with_groups_checked
from votecast.votes.parts import Part

_HEAD_BYTES_KEPT = 16 * 2**20  # over all shards


@dataclass(frozen=True)
class Tables:
    """Tables whose columns have their meaning."""

    plans: list[Plan]
    shapers: list[Shaper]
    pooling_notes: list[str]

    @property
    def parts(self) -> list[Part]:
        return [Part(shaper.name, shaper, shaper.unit) for shaper in self.shapers]

    def notes(self, asked_extract: bool) -> list[str]:
        """Call this once the parts have been read: some notes count what reading saw."""
        seen = [shaper.seen for shaper in self.shapers]
        notes = [*self.pooling_notes, *(note for one in seen for note in one.notes)]
        notes += [note for plan in self.plans for note in plan.notes]
        if how := self.plans[0].extract:
            failed = sum(one.failed_extractions for one in seen)
            texts = sum(one.texts for one in seen)
            how = f"Answers were extracted with {how!r}"
            how += (
                "." if asked_extract else ", as they are raw text; --extract chooses another way."
            )
            failures = f" It failed on {failed:,} of {counted(texts, 'text')}"
            failures += ", which count as blanks." if failed else "."
            notes.append(how + failures if texts else how)
        if empty := sum(one.rows_without_votes for one in seen):
            notes.append(f"Left out {counted(empty, 'row')} without any vote.")
        return list(dict.fromkeys(notes))


def file_grids(files: Sequence[Path], given: Format, notes: list[str]) -> Iterator[Grid]:
    """Open each file. Among several, an empty one is passed over."""
    constants = _path_columns(files, given)
    empty = []
    for path, own in zip(files, constants, strict=True):
        try:
            grid = open_grid(path, given)
        except EmptyTable:
            empty.append(name_of(path))
            if len(empty) == len(files):
                raise
            continue
        keys = set(map(names.key, grid.columns))
        if own := {name: text for name, text in own.items() if names.key(name) not in keys}:
            head = grid.head.with_columns(**{name: pl.lit(text) for name, text in own.items()})
            grid = replace(grid, head=head, rows=RowsWithConstants(grid.rows, own))
        yield grid
    if empty:
        notes.append(f"Passed over {counted(len(empty), 'empty file')}: {names.listed(empty, 3)}.")


def _path_columns(files: Sequence[Path], given: Format) -> list[dict[str, str]]:
    """Folders named like 'model=a' stand for a column, and so does 'file' if it is asked for."""
    pairs = [(re.fullmatch(r"(\w+)=(.+)", part) for part in path.parent.parts) for path in files]
    columns = [{found[1]: unquote(found[2]) for found in own if found} for own in pairs]
    values = Counter(name for name, _ in {pair for own in columns for pair in own.items()})
    telling = {name for name in values if values[name] > 1 or name in given.names}
    columns = [{name: own[name] for name in own if name in telling} for own in columns]
    if "file" in given.names:
        distinct = len({path.name for path in files}) == len(files)
        for path, own in zip(files, columns, strict=True):
            own["file"] = path.name if distinct else name_of(path)
    return columns


def planned_tables(grids: Iterable[Grid], asked: Asked, wishes: Wishes) -> Tables:
    tables = _planned(_with_few_heads(grids), asked, wishes)
    _check_alike(tables)
    tables = with_empty_cells_settled(with_groups_checked(tables), wishes.empty_cells)
    shapers = [
        Shaper(
            grid.rows,
            plan,
            grid.name,
            grid.unit,
            Seen(grid.notes),
            places=voter_places(grid, plan),
            id_prefix=f"{grid.name}:" if len(tables) > 1 else "",
        )
        for grid, plan in tables
    ]
    return Tables([plan for _, plan in tables], shapers, _pooling_notes(tables))


def _pooling_notes(tables: Planned) -> list[str]:
    """Where a row holds all of an item's votes, a second row may well be another model's."""
    plan = tables[0][1]
    if plan.layout == "long":
        return []
    if not plan.columns.item:
        note = "There is no item column, so each row of each table is an item of its own."
        return [note] if len(tables) > 1 else []
    heads = {id(grid.head): (grid.head, own.columns) for grid, own in tables}.values()
    items = pl.concat(ids(Batch(head), (*own.item, *own.by)).rename("") for head, own in heads)
    repeated = items.filter(items.is_duplicated()).drop_nulls().sort()
    remedy = ", such as --by file" if len(tables) > 1 else ""
    return [
        f"Some items, such as {quoted(item)}, have several rows, whose votes were pooled. If the "
        f"rows come from different models, use --by{remedy}."
        for item in repeated.head(1)
    ]


def _with_few_heads(grids: Iterable[Grid]) -> list[Grid]:
    kept: list[Grid] = []
    size, seen = 0.0, set()
    for grid in grids:
        if size > _HEAD_BYTES_KEPT and _kind(grid) in seen:
            grid = replace(grid, head=grid.head.clear(), whole=False)
        size += grid.head.estimated_size()
        seen.add(_kind(grid))
        kept.append(grid)
    return kept


def _kind(grid: Grid) -> tuple[object, ...]:
    nested = frozenset((name, dtype.is_nested()) for name, dtype in grid.head.schema.items())
    return nested, grid.headless, grid.commas_may_be_decimal


def _planned(grids: Sequence[Grid], asked: Asked, wishes: Wishes) -> Planned:
    """Shards with the same columns get one plan, from their first rows together."""
    kinds: dict[object, list[Grid]] = {}
    for grid in grids:
        kinds.setdefault(_kind(grid), []).append(grid)
    plans = {}
    for kind, alike in kinds.items():
        together = alike[0]
        if len(alike) > 1:
            heads = {id(grid.head): grid.head.select(together.head.columns) for grid in alike}
            whole = all(grid.whole for grid in alike)
            together = replace(together, head=_stacked(list(heads.values())), whole=whole)
        plan, evidence = recognise(together, asked, wishes)
        plans[kind] = with_spelling(plan, evidence, wishes)
    return [(grid, plans[_kind(grid)]) for grid in grids]


def _stacked(heads: list[pl.DataFrame]) -> pl.DataFrame:
    try:
        return pl.concat(heads, how="vertical_relaxed")
    except pl.exceptions.PolarsError:  # types that have nothing in common
        return heads[0]


def _check_alike(tables: Planned) -> None:
    """A stray table among the votes, such as their truths, must not be counted as votes."""

    def outline(plan: Plan) -> tuple[object, ...]:
        columns = plan.columns
        voter = bool(columns.voter) or plan.layout != "long"
        return (
            voter,
            bool(columns.item),
            bool(columns.answer),
            bool(columns.voter_weights),
            plan.extract,
        )

    first, plan = tables[0]
    for grid, other in tables:
        if outline(other) != outline(plan):
            raise VotecastError(
                f"{first.name} and {grid.name} are not the same kind of table: the first has "
                f"{names.listed(first.columns, 6)}, and the second {names.listed(grid.columns, 6)}"
                f"{'' if other.extract == plan.extract else ', and they need one --extract'}. "
                "Name only the files of votes, and a file of truths with --truth-file."
            )
