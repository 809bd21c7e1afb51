"""Notes on ids and answers that are kept apart, though they may be one in two spellings."""

import polars as pl

from votecast.readers import names
from votecast.votes.record import Record

_MOST_IDS = 200_000


def lookalike_notes(record: Record) -> list[str]:
    ids = {"item": record.ids, "voter": None if record.voters is None else record.voters.names}
    return _full_stop_notes(record) + [
        f"The {what} ids {names.listed(pair)} look alike, and were taken for different {what}s. "
        "If they are one, spell them the same."
        for what, texts in ids.items()
        if texts is not None and (pair := _first_pair(texts))
    ]


def _full_stop_notes(record: Record) -> list[str]:
    """'cat.' is not 'cat', since matching strips no points."""
    answers = record.tally.spellings
    if len(answers) > _MOST_IDS or not answers.str.ends_with(".").any():
        return []
    answers = pl.concat([answers.gather(record.tally.labels), record.truths.rename(answers.name)])
    answers = answers.drop_nulls().unique().str.strip_chars()
    stopped = answers.filter(answers.str.contains(r"\pL\.$"))
    bare = stopped.str.strip_suffix(".").str.to_lowercase()
    twins = stopped.filter(bare.is_in(answers.str.to_lowercase().implode())).sort()
    return [
        f"{names.listed([twin, twin[:-1]])} differ only in a full stop, and were taken for "
        "different answers. If they are one, spell them the same, or use --extract."
        for twin in twins.head(1)
    ]


def _first_pair(ids: pl.Series) -> list[str]:
    """Two of some distinct texts that differ only in case, Unicode form or a final point."""
    if len(ids) > _MOST_IDS:
        return []
    plain = (
        ids.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".0").str.strip_suffix(".")
    )
    if plain.n_unique() == len(plain):
        return []
    twins = pl.DataFrame({"plain": plain, "id": ids}).filter(plain.is_duplicated())
    return twins.sort("plain", "id")["id"].head(2).to_list()
