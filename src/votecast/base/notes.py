"""The one type for a remark on a result."""

from typing import Literal, Self

Kind = Literal["reading", "doubt", "remark"]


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
