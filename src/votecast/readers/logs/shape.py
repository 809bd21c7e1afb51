"""What a reader of one kind of log is given, and what it hands back.

A reader is a module with `NAME`, `recognises(peek) -> bool` and `read(paths, options) -> Logs`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from votecast.readers.extract import Extractor
from votecast.votes.parts import Part


@dataclass(frozen=True)
class Peek:
    """The start of a file: enough to tell which tool wrote it."""

    path: Path
    record: Mapping[str, Any] = field(default_factory=dict)  # JSON: the first object's members
    columns: Sequence[str] = ()  # CSV
    schema: Mapping[str, Any] = field(default_factory=dict)  # Parquet
    is_zip: bool = False


@dataclass(frozen=True)
class Options:
    extract: str | None = None
    scorer: str | None = None


@dataclass(frozen=True)
class Logs:
    parts: Sequence[Part]
    description: str  # one line on how the files were understood
    notes: Sequence[str] = ()
    named_voters: bool | None = None
    stopped_early: bool = False
    group_name: str | None = None  # what the parts' `group` column holds, if they have one
    extractor: Extractor | None = None  # what found the answers, for truths from a second file


class Reader(Protocol):
    NAME: str

    def recognises(self, peek: Peek) -> bool: ...

    def read(self, paths: Sequence[Path], options: Options) -> Logs: ...


def held_part(name: str, votes: pl.DataFrame, unit: str = "line") -> Part:
    """A part whose votes are already in memory."""
    return Part(name, partial(_once, votes), unit)


def _once(votes: pl.DataFrame) -> Iterator[pl.DataFrame]:
    yield votes
