"""The files that `votecast sample` writes: a line of settings, then a line for each vote."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import counted
from votecast.readers.extract import Extractor
from votecast.readers.files.opening import name_of, open_bytes
from votecast.readers.logs.shape import Logs, Options, Peek, held_part

NAME = "votecast sample"
FORMAT = "votecast-samples"
VERSION = 1
CUT_OFF = ("length", "content_filter")  # values of `finish`


@dataclass
class SampleFile:
    """One file's lines. `torn_at` is set once `votes` has met an unfinished last line."""

    path: Path
    torn_at: int | None = None

    def settings(self) -> dict[str, Any]:
        _, first = next(self._records(), (1, None))
        name = name_of(self.path)
        if not isinstance(first, dict) or first.get("format") != FORMAT:
            raise VotecastError(f"{name} was not written by `votecast sample`. Name another file.")
        version = first.get("version")
        if type(version) is not int or version > VERSION:
            raise VotecastError(
                f"{name} has version {version!r:.20}, and this votecast reads up to {VERSION}. "
                "Upgrade votecast."
            )
        return first

    def votes(self) -> Iterator[tuple[int, dict[str, Any]]]:
        records = self._records()
        next(records, None)
        for line, record in records:
            if not _is_vote(record):
                raise VotecastError(
                    f"{name_of(self.path)}, line {line}: this is not a vote. Remove the line, and "
                    "`votecast sample` will buy the vote again. To pool files, name them all "
                    "rather than joining them."
                )
            yield line, record

    def _records(self) -> Iterator[tuple[int, Any]]:
        offset = 0
        with open_bytes(self.path) as stream:
            for line, text in enumerate(stream, 1):
                try:
                    record = json.loads(text)
                except (ValueError, RecursionError):
                    record = None
                if record is None and not text.endswith(b"\n"):
                    self.torn_at = offset
                elif text.strip():
                    yield line, record
                offset += len(text)


def _is_vote(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    truth = record.get("truth")
    texts = [record.get("answer", 0), record.get("text"), *_listed(truth)]
    return (
        isinstance(record.get("item"), str)
        and type(record.get("voter")) is int
        and all(text is None or isinstance(text, str) for text in texts)
    )


def _listed(truth: Any) -> list[Any]:
    return truth if isinstance(truth, list) else [truth]


def answer_in(
    text: str | None, finish: str | None, extractor: Extractor | None, keep_cut_off: bool
) -> str | None:
    """The answer of a reply. One that was cut off has none: its last number is not a result."""
    if text is None or (finish in CUT_OFF and not keep_cut_off):
        return None
    return extractor(text) if extractor else text.strip() or None


def recognises(peek: Peek) -> bool:
    return peek.record.get("format") == FORMAT


def read(paths: Sequence[Path], options: Options) -> Logs:
    files = [SampleFile(path) for path in paths]
    settings = [file.settings() for file in files]
    models = sorted({str(each.get("model")) for each in settings})
    notes = []
    if len({json.dumps(each, sort_keys=True) for each in settings}) > len(models):
        notes.append("Files of one model were sampled with different settings, and are pooled.")
    parts = []
    for file, own in zip(files, settings, strict=True):
        votes = _votes(file, own, options.extract, notes)
        if len(models) > 1:
            votes = votes.with_columns(group=pl.lit(str(own.get("model"))))
        parts.append(held_part(name_of(file.path), votes))
    return Logs(
        parts,
        f"votes of {', '.join(models)} from `votecast sample`",
        notes,
        named_voters=False,
        stopped_early=any(each.get("rule") is not None for each in settings),
        group_name="model" if len(models) > 1 else None,
    )


def _votes(
    file: SampleFile, settings: Mapping[str, Any], extract: str | None, notes: list[str]
) -> pl.DataFrame:
    """A row for each vote. With `extract`, answers are taken anew from the stored replies."""
    extractor = None if extract is None else Extractor(extract)
    keep_cut_off = bool(settings.get("keep_cut_off"))
    rows, cut_off = [], 0
    for line, vote in file.votes():
        answer, truth = vote["answer"], vote.get("truth")
        truths = None if truth is None else _listed(truth)
        if extractor:
            answer = answer_in(vote.get("text"), vote.get("finish"), extractor, keep_cut_off)
            truths = truths and [extractor.truth(each) for each in truths]
        cut_off += vote.get("finish") in CUT_OFF
        rows.append((vote["item"], answer, truths, line))
    name = name_of(file.path)
    if not rows:
        raise VotecastError(f"{name} holds no votes yet. Run `votecast sample` again.")
    if file.torn_at is not None:
        notes.append(f"The last line of {name} is unfinished, and was left out.")
    if cut_off and not keep_cut_off:
        notes.append(f"Cut off, and so blank: {counted(cut_off, 'reply', 'replies')} in {name}.")
    schema = {"item": pl.String, "answer": pl.String, "truth": pl.List(pl.String), "row": pl.Int64}
    votes = pl.DataFrame(rows, schema, orient="row")  # type: ignore[arg-type]
    if votes["truth"].null_count() == len(votes):
        return votes.drop("truth")
    if votes["truth"].list.len().max() == 1:
        return votes.with_columns(pl.col("truth").list.first())
    return votes
