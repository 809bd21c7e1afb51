"""The meaning of columns that have no names, where the values leave no doubt."""

from dataclasses import replace

import polars as pl

from votecast.base.errors import VotecastError
from votecast.readers.columns.evidence import Evidence
from votecast.readers.columns.plan import Asked


def with_positions(evidence: Evidence, asked: Asked) -> Asked:
    """Fill in the usual order, item, voter, answer, truth, if the first rows bear it out."""
    columns = [name for name in evidence.free if evidence.text(name).count()]
    roles = _roles(evidence, columns) if 2 <= len(columns) <= 4 else None
    if roles is None:
        raise VotecastError(
            f"{evidence.grid.name} seems to have no header, and its values do not show what its "
            f"{len(columns)} columns mean. Name them by number, as in --item 1 --voter 2 "
            "--answer 3 --truth 4, or with a column for each voter as in --item 1 --truth 2 "
            "--answer '*'. If its first row does hold names, use --header."
        )
    found = {role: (name,) for role, name in zip(roles, columns, strict=True)}
    return replace(asked, **found)


def _roles(evidence: Evidence, columns: list[str]) -> tuple[str, ...] | None:
    item, second, *rest = columns
    if evidence.is_unique([item]) and evidence.grid.whole:
        return None
    if not rest:
        return ("item", "answer")
    second_is_voter = evidence.is_unique([item, second], share=0.9)
    last_is_truth = evidence.is_fixed(columns[-1], [item])
    if len(rest) == 2:
        fits = (
            second_is_voter
            and last_is_truth
            and _agree(evidence, *rest) > _agree(evidence, second, rest[1])
        )
        return ("item", "voter", "answer", "truth") if fits else None
    if last_is_truth and not second_is_voter and _agree(evidence, second, rest[0]):
        return ("item", "answer", "truth")
    # Voters agree on an item more than one voter agrees with themselves over the items.
    on_items, on_voters = (_sameness(evidence, rest[0], within) for within in (item, second))
    swapped = on_voters > on_items and evidence.head.height >= 50
    doubtful = last_is_truth and _agree(evidence, second, rest[0])
    return ("item", "voter", "answer") if second_is_voter and not (swapped or doubtful) else None


def _agree(evidence: Evidence, one: str, other: str) -> int:
    return int((evidence.text(one) == evidence.text(other)).sum())


def _sameness(evidence: Evidence, answer: str, within: str) -> float:
    """The chance that two rows with the same value of `within` have the same answer."""
    rows = pl.DataFrame({"key": evidence.text(within), "answer": evidence.text(answer)})
    same, every = (
        int(
            rows.group_by(keys)
            .len()
            .select(pl.col("len").cast(pl.Int64).dot(pl.col("len") - 1))
            .item()
        )
        for keys in (["key", "answer"], ["key"])
    )
    return same / max(every, 1)
