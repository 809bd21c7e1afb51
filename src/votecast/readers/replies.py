"""What extraction made of a source's replies: counts for a note, and a few replies to show."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from votecast.base.notes import Fact, any_of
from votecast.readers.extract import Extractor
from votecast.readers.presets import without_reasoning
from votecast.votes.record import Record

_KEPT = 300  # replies with an answer, and as many without, for each group
_SHOWN = {"blank": 2, "wrong": 3, "outvoted": 2, "right": 1, "won": 1}
_START, _END = 24, 64  # the characters of a reply that are shown
_MANY_CUT_OFF = 0.1
_SCHEMA = dict.fromkeys(("group", "item", "answer", "reply"), pl.String)


def excerpt(text: str) -> str:
    """The start and the end of a reply, where answers stand, on one line."""
    text = without_reasoning(text) or text
    if len(text) > _START + len(" … ") + _END:
        text = f"{text[:_START]} … {text[-_END:]}"
    return " ".join(text.split())


def ends_in_reasoning(text: str | None) -> bool:
    return bool(text and text.strip() and not without_reasoning(text))


def cut_off_facts(count: int, replies: int) -> list[Fact]:
    many = count > _MANY_CUT_OFF * replies
    return any_of(Fact("many_cut_off" if many else "cut_off", count=count, replies=replies))


@dataclass
class Replies:
    """Those of several parts are joined with `+`. What is kept does not depend on their order."""

    texts: int = 0
    failed: int = 0
    cut_off: int = 0
    kept: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_SCHEMA))

    def extracted(self, votes: pl.DataFrame, extractor: Extractor) -> pl.DataFrame:
        """A part's batch with answers in place of its raw texts, and truths in the same form."""
        texts = votes["answer"].cast(pl.String).rename("reply")
        truths = [extractor.truth_column(votes["truth"])] if "truth" in votes else []
        votes = votes.with_columns(extractor.column(votes["answer"]), *truths)
        replies = votes.with_columns(texts).filter(texts.str.contains(r"\S"))
        failed = replies.filter(pl.col("answer").is_null())["reply"]
        self.cut_off += sum(map(ends_in_reasoning, failed))
        self.add(replies)
        return votes

    def add(self, replies: pl.DataFrame) -> None:
        """Take in rows of `item`, `answer`, `reply` and perhaps `group`."""
        self.texts += len(replies)
        self.failed += replies["answer"].null_count()
        rows = replies.select(pl.col(name).cast(pl.String) for name in _SCHEMA if name in replies)
        self.kept = _few(pl.concat([self.kept, rows], how="diagonal"), _KEPT)

    def __add__(self, other: "Replies") -> "Replies":
        counts = self.texts + other.texts, self.failed + other.failed, self.cut_off + other.cut_off
        return Replies(*counts, _few(pl.concat([self.kept, other.kept]), _KEPT))

    def facts(self, spec: str, *, picked: bool) -> list[Fact]:
        facts = [Fact("preset", spec=spec)] if picked else []
        if failed := self.failed:
            share = failed / self.texts
            facts += [
                Fact("not_extracted", spec=spec, failed=failed, texts=self.texts, share=share)
            ]
        return facts + cut_off_facts(self.cut_off, self.texts)

    def shown(self, record: Record, group: str | None = None) -> pl.DataFrame | None:
        """A few rows of `item`, `reply`, `answer`, `truth` and `outcome`, the troubled ones first.

        On an item without a truth, an answer has "won" or is "outvoted".
        """
        kept = self.kept if group is None else self.kept.filter(pl.col("group") == group)
        if kept.is_empty():
            return None
        tally, owners = record.tally, record.tally.answer_items
        leads = tally.counts == tally.counts[tally.starts[owners]]
        outcomes = np.where(record.scored[owners], np.where(tally.right, 3, 1), 2 + 2 * leads)
        answers = pl.DataFrame(
            {
                "item": record.ids.gather(owners),
                "answer": tally.spellings.gather(tally.labels),
                "rank": outcomes,
                "leads": leads,
            }
        )
        rows = (
            _few(kept)
            .join(pl.DataFrame({"item": record.ids, "truth": record.truths}), on="item")
            .join(answers, on=["item", "answer"], how="left")
            .with_columns(rank=pl.when(pl.col("answer").is_null()).then(0).otherwise("rank"))
            .sort(
                "rank", "leads", "item", "answer", "reply", descending=[False, True, *[False] * 3]
            )
        )
        return pl.concat(
            rows.filter(rank=rank)
            .head(most)
            .select("item", "reply", "answer", "truth", outcome=pl.lit(outcome))
            for rank, (outcome, most) in enumerate(_SHOWN.items())
        )


def _few(replies: pl.DataFrame, limit: int = 0) -> pl.DataFrame:
    """An excerpt of one reply for each answer to the first items, unless there are few already."""
    if len(replies) < limit:
        return replies
    keys, kind = ["group", "item", "answer"], ["group", pl.col("answer").is_null()]
    firsts = replies.select(keys).unique().sort(keys)
    firsts = firsts.filter(pl.int_range(pl.len()).over(kind) < _KEPT)
    wanted = replies.filter(pl.struct(keys).is_in(firsts.to_struct().implode()))
    excerpts = pl.Series(map(excerpt, wanted["reply"]), dtype=pl.String)
    return wanted.with_columns(reply=excerpts).group_by(keys).agg(pl.col("reply").min())
