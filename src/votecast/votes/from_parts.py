"""From the parts of a source to a record for each group."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.votes import naming
from votecast.votes.assemble import assemble
from votecast.votes.codebooks import Codebooks
from votecast.votes.condense import gather, in_standard_form, place_of
from votecast.votes.matching import Matcher
from votecast.votes.parts import Part
from votecast.votes.runners import runner
from votecast.votes.spoilage import spoilage_notes
from votecast.votes.tally import Record
from votecast.votes.vocabulary import Vocabulary, match_spellings, natural_order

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
    """The key is None where there is no `group` column. `truths` has `item` and `truth`."""
    matcher, books = Matcher(match, blanks), Codebooks()
    sources = [*parts] if truths is None else [*parts, truths]

    def locator(group: str | None) -> Any:
        return partial(place_of, sources, **({} if group is None else {"group": group}))

    with runner(parts, scheduler) as run:
        rows = gather(parts, books, run)
        if not len(rows):
            raise VotecastError(f"{parts[0].name if parts else 'The source'}: there are no votes.")
        if named_voters and "voter_sum" not in rows:
            raise VotecastError(
                f"{parts[0].name}: named_voters needs voter ids. Name their column with "
                "voter= (--voter)."
            )
        groups = _by_group(rows, books)
        if truths is not None:
            truth_rows = _truth_rows(truths, books, rows)
            groups = {
                name: pl.concat([own, truth_rows], how="diagonal") for name, own in groups.items()
            }
        vocabulary, ids = _vocabulary(groups.values(), books, matcher), books.items.texts()
        assemblies = {
            name: assemble(own, ids, vocabulary, locator(name), use_verdicts=use_verdicts)
            for name, own in groups.items()
        }
        records = {name: assembly.record for name, assembly in assemblies.items()}
        if "voter_sum" in rows and (
            named_voters
            or not all(naming.ids_count_votes(groups[name], assemblies[name]) for name in groups)
        ):
            del rows, groups
            sample = naming.sample_of_items(list(records.values()))
            ballots = naming.gather_ballots(parts, books, run, sample)
            own_ballots, voters = _by_group(ballots, books), books.voters.texts()
            for name, assembly in assemblies.items():
                own = own_ballots.get(name, ballots.clear())
                records[name] = naming.with_voters(
                    assembly, own, voters, locator(name), named=named_voters
                )
    return {
        name: replace(
            record,
            notes=(*notes, *record.notes, *spoilage_notes(record)),
            stopped_early=stopped_early,
        )
        for name, record in records.items()
    }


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
    return {
        names[code]: frames[code,] for code in natural_order(names).tolist() if (code,) in frames
    }


def _truth_rows(truths: Part, books: Codebooks, rows: pl.DataFrame) -> pl.DataFrame:
    """The truth file, as rows that stand for no votes."""
    frames = [in_standard_form(batch).select("item", "truth") for batch in truths.batches()]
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


def _vocabulary(groups: Iterable[pl.DataFrame], books: Codebooks, matcher: Matcher) -> Vocabulary:
    texts = books.spellings.texts()
    is_truth = np.zeros(len(texts), bool)
    for rows in groups:
        if "truth" in rows:
            is_truth[rows["truth"].drop_nulls().to_numpy()] = True
    return match_spellings(texts, is_truth, matcher)
