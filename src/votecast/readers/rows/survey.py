"""Questions that only all the rows can answer."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from votecast.base.errors import Question
from votecast.base.notes import Fact
from votecast.base.text import listed, quoted
from votecast.readers import names
from votecast.readers.grids.grid import WIDTH, Batch, Grid
from votecast.readers.roles.roles import Reading
from votecast.readers.rows.shaping import voter_places
from votecast.readers.values.ids import ids, is_empty
from votecast.votes.matching import text_column

Tables = Sequence[tuple[Grid, Reading]]

_MOST_STATUSES = 1000
_YES = ("true", "1", "yes", "y")
_NO = ("false", "0", "00", "no", "n", "fail", "failed")


def with_groups_checked(tables: Tables) -> Tables:
    """Refuse to pool models or subjects. Models that vote once on each item are its voters."""
    for column in dict.fromkeys(name for _, reading in tables for name in reading.groupings):
        holding = [(grid, reading) for grid, reading in tables if column in reading.groupings]
        grid, reading = holding[0]
        may_vote = reading.layout == "long" and not (reading.roles.voter or reading.roles.count)
        may_vote = may_vote and names.inner_key(column) in names.MODEL
        example, once_each = _spread_over(holding, column, may_vote)
        if example is not None and not (may_vote and once_each):
            raise _pooling_question(grid, reading, column, example)
        if example is not None:
            tables = [(grid, _with_voter(reading, column)) for grid, reading in tables]
    return tables


def _with_voter(reading: Reading, voter: str) -> Reading:
    if voter not in reading.groupings:
        return reading
    return replace(reading, roles=replace(reading.roles, voter=(voter,)), numbered_voters=False)


def _spread_over(tables: Tables, column: str, count_rows: bool) -> tuple[list[str] | None, bool]:
    """Some values of a column if an item has several; and whether no pair has a second row."""
    values: set[str] = set()
    pairs: list[pl.DataFrame] = []
    rows = held = 0
    for grid, reading in tables:
        key = (*reading.roles.item, *reading.roles.by)
        for batch in grid.batches([*key, column]):
            value = ids(batch, (column,)).replace("", None)
            values.update(value.drop_nulls().unique().sort().head(3))
            # Rows without ids are items of their own, but may still belong to different models.
            if not reading.roles.item and names.key(column) not in names.MODEL:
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


def _pooling_question(grid: Grid, reading: Reading, column: str, example: list[str]) -> Question:
    def options(option: str, *columns: str) -> list[str]:
        return [word for name in columns for word in (option, name)]

    roles = reading.roles
    choices = {"to take each apart": options("--by", *roles.by, column)}
    if reading.layout in ("long", "nested"):
        choices["to let them vote together"] = options("--voter", column, *roles.voter)
    if roles.item:
        choices["if they are different items"] = options("--item", column, *roles.item)
    return Question(
        f"{grid.name}: the same items occur under several values of {quoted(column)}, such as "
        f"{listed(example)}, and pooling them would mix their votes.",
        choices,
    )


def with_empty_cells_settled(tables: Tables, empty_cells: str | None) -> Tables:
    """An empty cell in a voter's column is a blank, unless voters plainly took only some items."""
    if tables[0][1].layout != "wide" or empty_cells is not None:
        return [(grid, replace(one, skip_empty=empty_cells == "skip")) for grid, one in tables]
    empty = cells = full_rows = 0
    for grid, reading in tables:
        voted, places = reading.roles.voted, np.sort(voter_places(grid, reading))
        for frame, plain in grid.rows(voted, True):
            columns = list(map(frame.get_column, voted))
            nulls_only = plain or all(column.dtype.is_integer() for column in columns)
            texts = pl.concat(
                columns if nulls_only and plain else map(text_column, columns), rechunk=True
            )
            gaps = (texts.is_null() if nulls_only else is_empty(texts)).to_numpy()
            gaps = gaps.reshape(len(voted), frame.height).sum(axis=0)
            if WIDTH in frame:  # cells after a row's end are not empty: they are not there
                gaps -= len(voted) - np.searchsorted(places, frame[WIDTH].to_numpy())
            empty += int(gaps.sum())
            cells += frame.height * len(voted)
            full_rows += int((gaps == 0).sum())
    if not empty:
        return tables
    sparse = 2 * empty > cells or (not full_rows and 5 * empty >= cells)
    skip = sparse and not tables[0][1].numbered_voters
    fact = (
        Fact("empty_is_no_vote", share=empty / cells)
        if skip
        else Fact("empty_is_blank", count=empty)
    )
    return [(grid, replace(one, skip_empty=skip, facts=(*one.facts, fact))) for grid, one in tables]


def withdrawn_work(tables: Tables) -> list[Fact]:
    """Doubts on votes that a column marks as rejected, cancelled or the like."""
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for grid, reading in tables:
        for batch in grid.batches(reading.statuses) if reading.statuses else ():
            for name in reading.statuses:
                cells = batch.frame[name]
                cells = text_column(cells.explode() if cells.dtype == pl.List else cells)
                seen = cells.str.strip_chars().fill_null("").rename("").value_counts()
                found[name].update(dict(seen.top_k(_MOST_STATUSES, by="count").rows()))
    facts = []
    for name, counts in sorted(found.items()):
        values = sorted(value for value in counts if _withdraws(name, value, counts))
        if values and len(values) < len(counts):
            kept = [f"{name}!={value}" for value in values]
            if len(values) > 3:
                kept = [f"{name}={value}" for value in sorted(counts.keys() - values)]
            count = sum(map(counts.__getitem__, values))
            facts.append(
                Fact("withdrawn", count=count, values=(*values,), column=name, conditions=(*kept,))
            )
    return facts[:3]


def _withdraws(column: str, value: str, values: Collection[str]) -> bool:
    """'rejected' in any column, true or a reason in 'rejected', and false in 'approved'."""
    key, words = names.key(value), names.words(column)
    if words & {*names.WITHDRAWN}:  # beside 'chosen', every row has a 'rejected' text
        return key in _YES or (key not in (*_NO, "") and "" in values)
    denied = key in _NO and bool(words & {*names.UPHELD})
    return denied or key in (*names.WITHDRAWN, *names.FAILURE)


def pooled_rows(tables: Tables) -> list[Fact]:
    """Where a row holds all of an item's votes, a second row may well be another model's."""
    reading = tables[0][1]
    if reading.layout == "long" or reading.transposed:
        return []
    if not reading.roles.item:
        return [Fact("rows_are_items")] if len(tables) > 1 else []
    heads = {id(grid.head): (grid, own.roles) for grid, own in tables}.values()
    items = pl.concat(
        ids(
            Batch(grid.head),
            (*own.item, *own.by, *(one for one in own.voter if grid.head[one].dtype != pl.List)),
        ).rename("")
        for grid, own in heads
    )
    return [
        Fact("rows_in_several_files" if len(tables) > 1 else "several_rows", item=item)
        for item in items.filter(items.is_duplicated()).drop_nulls().sort().head(1)
    ]
