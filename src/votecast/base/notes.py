"""What reading finds out about a source, and the note that a report makes of it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, Self

from votecast.base.presenting import presenter

Kind = Literal["reading", "doubt", "remark"]


@dataclass(init=False, unsafe_hash=True)
class Fact:
    """Numbers and users' own words, under the name of their sentence in `report/facts/`."""

    name: str
    values: tuple[tuple[str, Hashable], ...]

    def __init__(self, name: str, /, **values: Hashable) -> None:
        self.name, self.values = name, tuple(values.items())

    def of_group(self, group: str) -> "Fact":
        return Fact(self.name, **dict(self.values), group=group)

    def __str__(self) -> str:
        return presenter("facts.wording:sentence")(self)


def any_of(*facts: Fact) -> list[Fact]:
    """Those whose `count` is not 0."""
    return [fact for fact in facts if dict(fact.values)["count"]]


class Note(str):
    """Text, with the place that it takes in a report.

    The `reading` says how the source was understood, and comes first. A `doubt` could change the
    headline, so it stands above it and names the option that settles it. Remarks come last.
    """

    kind: Kind

    def __new__(cls, text: str, kind: Kind = "remark") -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note
