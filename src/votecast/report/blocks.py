"""What every report is made of. `terminal` lays these out as text, and `page` as HTML."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Table:
    """Entries are text already. On the page a long table scrolls, and can be searched."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = ()  # the columns that are set to the left; the rest are numbers
    marked: int | None = None  # the row that the page stresses
    title: str = ""

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, str]], words: Container[str]) -> "Table":
        """From rows by the names of their columns. A column without any entry is left out."""
        names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
        header = [name for name in names if any(row.get(name) for row in rows)]
        entries = [[row.get(name, "") for name in header] for row in rows]
        return cls(header, entries, [place for place, name in enumerate(header) if name in words])


@dataclass(frozen=True)
class Chart:
    """Only the page calls `draw`. The terminal shows `text` in its place."""

    draw: Callable[["Axes"], object]
    label: str  # a few words, for those who cannot see it
    caption: str = ""
    text: str = ""


@dataclass(frozen=True)
class Figure:
    """A number that the page shows large, under its title."""

    name: str
    value: str
    detail: str = ""


Block = str | Table | Chart  # a str is a sentence or a few, and is never markup


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    brief: str = ""  # one sentence that stands for the section on a terminal's first screen


def drawn_by(name: str, result: object) -> Callable[["Axes"], object]:
    """A function of `charts`, which loads Matplotlib, and so only when a chart is drawn."""
    return lambda ax: resolve_name(f"votecast.report.charts:{name}")(result, ax)
