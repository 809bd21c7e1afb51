"""Ids stay text, so a note points out those that may be one id in two spellings."""

import polars as pl

from votecast.readers import names
from votecast.votes.tally import Record

_MOST_IDS = 200_000


def lookalike_notes(record: Record) -> list[str]:
    ids = {"item": record.ids, "voter": None if record.ballots is None else record.ballots.names}
    return [
        f"The {what} ids {names.listed(pair)} look alike, and were taken for different {what}s. "
        "If they are one, spell them the same."
        for what, texts in ids.items()
        if texts is not None and (pair := _first_pair(texts))
    ]


def _first_pair(ids: pl.Series) -> list[str]:
    if len(ids) > _MOST_IDS:
        return []
    plain = ids.str.normalize("NFKC").str.to_lowercase().str.replace(r"\.0*$", "")
    twins = pl.DataFrame({"plain": plain, "id": ids}).filter(plain.is_duplicated())
    return twins.sort("plain", "id")["id"].head(2).to_list()
