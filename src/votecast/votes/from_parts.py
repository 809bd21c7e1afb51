"""From the parts of a source to a record for each group."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.sorting import order_by, run_openers
from votecast.base.text import counted, quoted
from votecast.votes.assemble import Assembly, Locate, assemble
from votecast.votes.ballot_box import BallotBox, Cast
from votecast.votes.codebooks import Codebooks
from votecast.votes.condense import in_standard_form, place_of
from votecast.votes.gather import gather
from votecast.votes.matching import Matcher
from votecast.votes.naming import noting, with_voters
from votecast.votes.parts import Part
from votecast.votes.runners import condensed_batches
from votecast.votes.spoilage import spoilage_notes
from votecast.votes.tally import Record
from votecast.votes.vocabulary import Vocabulary, match_spellings

MOST_GROUPS = 10_000


def records_from_parts(
    parts: Sequence[Part],
    *,
    match: str = "text",
    blanks: Iterable[str] | None = None,
    named_voters: bool | None = None,
    use_verdicts: bool = False,
    truths: Part | None = None,
    notes: Sequence[str] = (),
    stopped_early: bool = False,
    scheduler: Any = None,
) -> dict[str | None, Record]:
    """The key is None where there is no `group` column.

    `truths` has `item` and `truth`, and may have `group`; without it they hold for every group.
    """
    matcher, books = Matcher(match, blanks), Codebooks()
    box = BallotBox(books.voters)
    with closing(condensed_batches(parts, scheduler)) as batches:
        rows = gather(batches, books, box)
    if not len(rows):
        raise VotecastError(f"{parts[0].name if parts else 'The source'}: there are no votes.")
    groups = _by_group(rows, books)
    if truths is not None:
        groups = _with_truths(groups, _truth_rows(truths, books, rows), books)
    del rows

    sources = [*parts] if truths is None else [*parts, truths]
    locators: dict[str | None, Locate] = {
        name: partial(place_of, sources, **({} if name is None else {"group": name}))
        for name in groups
    }
    vocabulary, ids = _vocabulary(groups.values(), books, matcher), books.items.texts()
    assemblies = {
        name: assemble(groups.pop(name), ids, vocabulary, locate, use_verdicts=use_verdicts)
        for name, locate in locators.items()
    }
    return {
        name: replace(
            record,
            notes=(*notes, *record.notes, *spoilage_notes(record)),
            stopped_early=stopped_early,
        )
        for name, record in _named(assemblies, box, books, locators, named_voters).items()
    }


def _named(
    assemblies: dict[str | None, Assembly],
    box: BallotBox,
    books: Codebooks,
    locators: dict[str | None, Locate],
    named: bool | None,
) -> dict[str | None, Record]:
    records = {name: assembly.record for name, assembly in assemblies.items()}
    cast, voter_ids = box.opened(), books.voters.texts()
    if cast is not None and not box.nameless:
        casts = _casts_by_group(cast, books)
        nothing = Cast(cast.rows.clear(), cast.votes.clear())
        return {
            name: with_voters(one, casts.get(name, nothing), voter_ids, locators[name], named=named)
            for name, one in assemblies.items()
        }
    missing = f"their id is missing on {counted(box.nameless, 'vote')}"
    if named:
        place = next(iter(locators.values()))(voter=None)
        raise VotecastError(
            f"{place}: the voters cannot be named, as {missing}. Give every vote its voter, and "
            "name that column with voter= (--voter)."
        )
    if named is None and voter_ids.str.len_bytes().sum():
        note = f"Voters count as unnamed, as {missing}."
        return {name: noting(record, note) for name, record in records.items()}
    return records


def _by_group(rows: pl.DataFrame, books: Codebooks) -> dict[str | None, pl.DataFrame]:
    if "group" not in rows:
        return {None: rows}
    if rows["group"].has_nulls():
        raise VotecastError("Some files lack the column to group by. Give it to all.")
    if (count := rows["group"].n_unique()) > MOST_GROUPS:
        raise VotecastError(
            f"The column to group by has {count:,} values, and the limit is {MOST_GROUPS:,}. "
            "It should name a model or a subject, not an item."
        )
    names = books.groups.texts()
    frames = rows.partition_by("group", as_dict=True, include_key=False)
    named = {names[code]: frame for (code,), frame in frames.items()}
    return {name: named[name] for name in sorted(named, key=_as_listed)}


def _as_listed(name: str) -> tuple[str, str]:
    """Alphabetically, with 'model-8b' before 'model-14b'."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name.casefold()), name


def _casts_by_group(cast: Cast, books: Codebooks) -> dict[str | None, Cast]:
    if "group" not in cast.rows:
        return {None: cast}
    groups, vote_rows = cast.rows["group"].to_numpy(), cast.votes["row"].to_numpy()
    order, places = order_by(groups), np.arange(len(groups), dtype=np.int32)
    places[order] = places - np.maximum.accumulate(places * run_openers(groups[order]))
    votes = _by_group(
        cast.votes.with_columns(group=groups[vote_rows], row=places[vote_rows]), books
    )
    rows = _by_group(cast.rows, books)
    return {name: Cast(rows[name], own) for name, own in votes.items()}


def _truth_rows(truths: Part, books: Codebooks, rows: pl.DataFrame) -> pl.DataFrame:
    """The truth file, as rows that stand for no votes."""
    frames = [in_standard_form(batch).drop("row", strict=False) for batch in truths.batches()]
    given = pl.concat(frames).filter(pl.col("item") != "") if frames else pl.DataFrame()
    if not len(given):
        raise VotecastError(f"{truths.name}: there are no truths.")
    coded = books.encode(given).with_columns(count=pl.lit(0, pl.Int64))
    if not coded["item"].is_in(rows["item"].unique().implode()).any():
        voted = books.items.texts().gather(rows["item"]).min()
        raise VotecastError(
            f"{truths.name} has none of the items that were voted on: its ids are like "
            f"{quoted(given['item'][0])}, and theirs like {quoted(str(voted))}. Ids are compared "
            "as text."
        )
    return coded


def _with_truths(
    groups: dict[str | None, pl.DataFrame], truths: pl.DataFrame, books: Codebooks
) -> dict[str | None, pl.DataFrame]:
    given = _by_group(truths, books)
    return {
        name: pl.concat([rows, given.get(name, given.get(None, rows.clear()))], how="diagonal")
        for name, rows in groups.items()
    }


def _vocabulary(groups: Iterable[pl.DataFrame], books: Codebooks, matcher: Matcher) -> Vocabulary:
    texts = books.spellings.texts()
    is_truth = np.zeros(len(texts), bool)
    for rows in groups:
        if "truth" in rows:
            is_truth[rows["truth"].drop_nulls().to_numpy()] = True
    return match_spellings(texts, is_truth, matcher)
