"""The look that all Matplotlib charts share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from votecast.base.arrays import Ints

# In the HTML report each of these becomes the CSS variable of its name.
COLOURS = {
    "accent": "#2456c8",
    "good": "#12806a",
    "bad": "#c8481f",
    "muted": "#667085",
    "rule": "#dfe3ea",
    "ink": "#1a2130",
}


def styled_axes(ax: "Axes | None", x_label: str, y_label: str) -> "Axes":
    """Label and quieten `ax`, or the axes of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(COLOURS["muted"])
    ax.tick_params(which="both", colors=COLOURS["muted"], length=0, pad=5)
    ax.grid(axis="y", color=COLOURS["rule"])
    ax.set_axisbelow(True)
    ax.set_xlabel(x_label, color=COLOURS["muted"])
    ax.set_ylabel(y_label, color=COLOURS["muted"])
    return ax


def size_axis(ax: "Axes", sizes: "Ints") -> None:
    from matplotlib.ticker import NullLocator, StrMethodFormatter

    ax.set_xscale("log")
    gap = max(1.45, (sizes[-1] / sizes[0]) ** 0.13)  # room for the last label
    powers = (2**power for power in range(int(sizes[-1]).bit_length()))
    ticks = [power for power in powers if sizes[0] <= power < sizes[-1] / gap]
    ax.set_xticks([*ticks[:: len(ticks) // 8 + 1], sizes[-1]])
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.xaxis.set_minor_locator(NullLocator())


def percent_axis(ax: "Axes") -> None:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    ax.yaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
    low, high = ax.get_ylim()
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if high - low > 0.06 else None))


def legend_above(ax: "Axes", columns: int = 3) -> None:
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderaxespad=0.2,
        borderpad=0,
        ncols=columns,
        frameon=False,
        handlelength=1.4,
        columnspacing=1.2,
        labelcolor=COLOURS["ink"],
    )
