"""Questions that only all the rows can answer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import counted, percent, quoted
from votecast.readers import names
from votecast.readers.columns.plan import Plan
from votecast.readers.grids.grid import WIDTH, Grid
from votecast.readers.rows.shaping import ids, is_empty, voter_places
from votecast.votes.matching import text_column

Planned = Sequence[tuple[Grid, Plan]]


def with_groups_checked(tables: Planned) -> Planned:
    """Refuse to pool models or subjects. Models that vote once on each item are its voters."""
    suspects = dict.fromkeys(name for _, plan in tables for name in plan.suspects)
    for suspect in suspects:
        holding = [(grid, plan) for grid, plan in tables if suspect in plan.suspects]
        grid, plan = holding[0]
        may_vote = plan.layout == "long" and not (plan.columns.voter or plan.columns.count)
        may_vote = may_vote and names.key(suspect.rpartition(".")[2]) in names.MODEL
        example, once_each = _spread_over(holding, suspect, may_vote)
        if example is None:
            continue
        if not (may_vote and once_each):
            raise VotecastError(_pooling_message(grid, plan, suspect, example))
        tables = [(grid, _with_voter(plan, suspect)) for grid, plan in tables]
    return tables


def _with_voter(plan: Plan, voter: str) -> Plan:
    if voter not in plan.suspects:
        return plan
    return replace(plan, columns=replace(plan.columns, voter=(voter,)), numbered_voters=False)


def _spread_over(tables: Planned, suspect: str, count_rows: bool) -> tuple[list[str] | None, bool]:
    """Some values of `suspect` if an item has several; and whether no pair has a second row."""
    values: set[str] = set()
    pairs: list[pl.DataFrame] = []
    rows = held = 0
    for grid, plan in tables:
        key = (*plan.columns.item, *plan.columns.by)
        for batch in grid.batches([*key, suspect]):
            value = ids(batch, (suspect,)).replace("", None)
            values.update(value.drop_nulls().unique().sort().head(3))
            # Rows without ids are items of their own, but may still belong to different models.
            if not plan.columns.item and names.key(suspect) not in names.MODEL:
                continue
            item = ids(batch, key).hash() if key else value.is_null().hash()
            some = pl.DataFrame({"item": item, "value": value.hash()}).filter(value.is_not_null())
            rows += some.height
            pairs.append(some.unique())
            if len(values) > 1 and sum(map(len, pairs)) > 2 * held:
                pairs = [pl.concat(pairs).unique()]
                held = pairs[0].height
                if pairs[0]["item"].n_unique() < held and (held < rows or not count_rows):
                    return sorted(values)[:2], False
    if len(values) < 2 or not pairs:
        return None, False
    every = pl.concat(pairs).unique()
    spread = every["item"].n_unique() < every.height
    return sorted(values)[:2] if spread else None, every.height == rows


def _pooling_message(grid: Grid, plan: Plan, suspect: str, example: list[str]) -> str:
    def options(option: str, columns: Sequence[str]) -> str:
        return " ".join(
            f"--{option} {name if name.isidentifier() else quoted(name)}" for name in columns
        )

    columns = plan.columns
    remedies = [f"{options('by', (*columns.by, suspect))} to take each apart"]
    if plan.layout in ("long", "nested"):
        remedies.append(f"{options('voter', (suspect, *columns.voter))} to let them vote together")
    if columns.item:
        remedies.append(f"{options('item', (suspect, *columns.item))} if they are different items")
    return (
        f"{grid.name}: the same items occur under several values of {quoted(suspect)}, such as "
        f"{names.listed(example)}, and pooling them would mix their votes. "
        f"Use {'; or '.join(remedies)}."
    )


def with_empty_cells_settled(tables: Planned, empty_cells: str | None) -> Planned:
    """An empty cell in a voter's column is a blank, unless voters plainly took only some items."""
    if tables[0][1].layout != "wide" or empty_cells is not None:
        return [(grid, replace(plan, skip_empty=empty_cells == "skip")) for grid, plan in tables]
    empty = cells = full_rows = 0
    for grid, plan in tables:
        voted = plan.columns.answer or plan.columns.correct
        places = np.sort(voter_places(grid, plan))
        for batch in grid.rows(voted, True):
            frame = batch.frame
            nulls_only = batch.plain or all(frame[name].dtype.is_integer() for name in voted)
            gaps = np.zeros(frame.height, np.int64)
            for name in voted:
                column = frame[name]
                gaps += (
                    column.is_null() if nulls_only else is_empty(text_column(column))
                ).to_numpy()
            if WIDTH in frame:  # cells after a row's end are not empty: they are not there
                gaps -= len(voted) - np.searchsorted(places, frame[WIDTH].to_numpy())
            empty += int(gaps.sum())
            cells += frame.height * len(voted)
            full_rows += int((gaps == 0).sum())
    if not empty:
        return tables
    sparse = 2 * empty > cells or (not full_rows and 5 * empty >= cells)
    skip = sparse and not tables[0][1].numbered_voters
    note = (
        f"{percent(empty / cells, 0)} of the voters' cells are empty, and were taken for items "
        "that a voter was not given. If they are failed answers, use --empty-cells blank."
        if skip
        else f"An empty cell counts as a blank vote ({counted(empty, 'cell')}). If it means that "
        "no vote was cast, use --empty-cells skip."
    )
    return [
        (grid, replace(plan, skip_empty=skip, notes=(*plan.notes, note))) for grid, plan in tables
    ]
