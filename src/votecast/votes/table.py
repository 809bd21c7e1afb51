"""From the single votes of one group to its table, and whether its voters are named."""

from dataclasses import replace

import numpy as np
import polars as pl

from votecast.base.arrays import Floats, Ints
from votecast.base.notes import Note
from votecast.base.sorting import order_by, run_openers
from votecast.base.text import counted, quoted
from votecast.votes.assemble import Assembly, one_weight_each
from votecast.votes.gather import MEASURES, sort_key
from votecast.votes.parts import Locate
from votecast.votes.record import Record, Table, Voters
from votecast.votes.vocabulary import natural_order


def with_table(
    assembly: Assembly,
    votes: pl.DataFrame,
    texts: dict[str, pl.Series],
    locate: Locate,
    *,
    named: bool | None,
) -> Record:
    """The record, with a row for each vote if anything tells an item's equal votes apart."""
    record = assembly.record
    if "count" in votes:
        votes = votes[np.repeat(np.arange(len(votes)), votes["count"].fill_null(1).to_numpy())]
    if not len(votes):
        return record.noting(Note("Items have too many votes to keep track of each one."))
    items, sizes = _looked_up(assembly.item_numbers, votes["item"]), record.tally.sizes
    complete = len(votes) == sizes.sum()
    sizes = sizes if complete else np.bincount(items, minlength=len(sizes))
    starts = np.append(0, np.cumsum(sizes))
    voters = models = None
    if "voter" in votes:
        record, voters = _with_voters(record, votes, items, starts, texts["voter"], locate, named)
    if "model" in votes:
        names, models = _numbered(votes["model"], texts["model"].fill_null(""))
        record, models = replace(record, models=tuple(names)), models if len(names) > 1 else None
    measures = [votes[name] for name in MEASURES if name in votes and votes[name].count()]
    if voters is None and models is None and not measures:
        return record

    spellings = _looked_up(assembly.vocabulary.numbers, votes["answer"])
    keys = [key for key in (items, voters, models, spellings) if key is not None]
    order = order_by(*keys, *map(sort_key, measures))
    numbers: dict[str, Floats] = {column.name: column.to_numpy()[order] for column in measures}
    table = Table(
        starts=starts,
        answers=assembly.answers(items[order], spellings[order]),
        voters=None if voters is None else voters[order],
        models=None if models is None else models[order],
        scores=numbers.get("score"),
        tokens=numbers.get("tokens"),
        prompt_tokens=numbers.get("prompt_tokens"),
        complete=complete,
    )
    if not table.complete:
        kept = counted(int(np.count_nonzero(sizes)), "item")
        what = "Scores and tokens were" if voters is None else "Who voted for what was"
        record = record.noting(Note(f"{what} kept for a random sample of {kept}."))
    return replace(record, table=table)


def _looked_up(values: Ints, places: pl.Series | Ints) -> Ints:
    """`values[places]`, without NumPy's copy of the places in 64 bits."""
    return pl.Series(values).gather(pl.Series(places).reinterpret(signed=False)).to_numpy()


def _numbered(column: pl.Series, texts: pl.Series) -> tuple[pl.Series, Ints]:
    """The texts that a column of codes uses, in their order, and each row's place among them."""
    codes = column.fill_null(0)
    present = codes.unique().to_numpy()
    present = present[natural_order(texts.gather(present))]
    places = np.zeros(len(texts), np.int32)
    places[present] = np.arange(len(present))
    return texts.gather(present), _looked_up(places, codes)


def _with_voters(
    record: Record,
    votes: pl.DataFrame,
    items: Ints,
    starts: Ints,
    texts: pl.Series,
    locate: Locate,
    named: bool | None,
) -> tuple[Record, Ints | None]:
    """The record and each vote's voter, or None if the ids only number each item's votes."""
    names, voters = _numbered(votes["voter"], texts)
    counting = None if named else _places_in_count(names)
    if counting is not None:
        rows = _looked_up(starts.astype(np.int32), items) + _looked_up(counting, voters)
        if _fill_each_item(rows):
            return record, None
    weights = None
    if record.tally.weights is not None:
        weights = one_weight_each("voter", voters, votes["voter_weight"].to_numpy(), names, locate)

    pairs = np.sort(items.astype(np.int64) << 32 | voters)
    first_times = run_openers(pairs)
    if len(repeats := pairs[~first_times]):
        item, voter = divmod(int(repeats[0]), 2**32)
        note = (
            f"A voter and item are repeated on {counted(len(repeats), 'vote')} (such as voter "
            f"{quoted(names[voter])} on item {quoted(record.ids[item])}). All were "
            "counted; copies of one vote would distort the curve."
        )
        record = record if "count" in votes else record.noting(Note(note))  # counts mean repeats
        own_items, own_voters = np.divmod(pairs[first_times], 2**32)
        if (
            counting is not None
            and (counting[own_voters] < np.bincount(own_items)[own_items]).all()
        ):
            named = False
    if named is False:
        return record, None
    return replace(record, voters=Voters(names, weights)), voters


def _places_in_count(names: pl.Series) -> Ints | None:
    """If the names are 0, 1, 2, ... or 1, 2, 3, ..., the place of each in that count."""
    numbers = names.cast(pl.Float64, strict=False).to_numpy()
    first = numbers.min()
    if first in (0, 1) and np.array_equal(np.sort(numbers), first + np.arange(len(names))):
        return (numbers - first).astype(np.int32)
    return None


def _fill_each_item(rows: Ints) -> bool:
    """Whether the votes, each put at its own number within its item, leave no row empty."""
    filled = np.zeros(max(len(rows), int(rows.max()) + 1), bool)
    filled[rows] = True
    return bool(filled[: len(rows)].all())
