"""One rebuilt figure or table, and the look that all figures share."""

import textwrap
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, INK, GREY = "#1f6fb2", "#d9661f", "#1f8f6b", "#22272e", "#6b7480"
PALE_BLUE, PALE_ORANGE = "#dcebf7", "#fbe6d6"

STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#aab1ba",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.titlepad": 9,
    "grid.color": "#eceef1",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 2,
    "savefig.dpi": 160,
}


@dataclass(frozen=True)
class Value:
    """A computed number beside what the source says of it, if anything."""

    what: str
    published: str | None
    computed: float
    standard_error: float | None = None


@dataclass(frozen=True)
class Exhibit:
    name: str  # of its file
    title: str
    values: list[Value]
    figure: Figure
    note: str = ""


def canvas(
    title: str,
    caption: str,
    inches: tuple[float, float],
    rows: int = 1,
    columns: int = 1,
    **grid: Any,
) -> tuple[Figure, Any]:
    """A figure with a title above its axes and a caption below them."""
    width, height = inches
    lines = textwrap.wrap(caption, int(15.3 * (width - 0.4)))
    bottom, top = (0.25 + 0.17 * len(lines)) / height, 1 - 0.55 / height
    figure = Figure(figsize=inches)
    figure.set_layout_engine(
        "constrained",
        rect=(0.1 / width, bottom, 1 - 0.25 / width, top - bottom),
        hspace=0.08,
        wspace=0.06,
    )
    figure.text(0.2 / width, 1 - 0.18 / height, title, size=13, weight="bold", va="top")
    figure.text(0.2 / width, 0.13 / height, "\n".join(lines), size=8.5, color=GREY, va="bottom")
    return figure, figure.subplots(rows, columns, **grid)


def size_axis(axes: Any, ticks: list[int]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel("size $T$")
