"""Drawing what a calibrated rule costs and reaches."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from votecast.base.drawing import COLOURS, legend_above, styled_axes
from votecast.base.errors import VotecastError
from votecast.base.files import whole_file
from votecast.stopping.calibration.calibrated import Calibrated
from votecast.stopping.calibration.summary import height, rule_height


def plot_cost(rule: Calibrated, *, ax: Axes | None = None) -> Axes:
    """Votes against accuracy, for a calibrated rule with its intervals and for each fixed size.

    Without truth, the height is the share of answers that are the same as the full budget's.
    """
    if not isinstance(rule, Calibrated):
        raise VotecastError("Only a rule from calibrate() has measurements to draw.")
    measured = rule.measured
    ax = styled_axes(ax, "votes an item", "accuracy" if measured.accuracy else "unchanged answers")
    sizes, heights = [row.size for row in measured.fixed], [height(row) for row in measured.fixed]
    ax.plot(sizes, heights, marker=".", color=COLOURS["muted"], label="fixed size")
    x, y = measured.size, rule_height(measured)
    ax.errorbar(
        x.value,
        y.value,
        xerr=[[x.value - x.low], [x.high - x.value]],
        yerr=[[y.value - y.low], [y.high - y.value]],
        fmt="o",
        color=COLOURS["accent"],
        elinewidth=1,
        label="calibrated rule, with 95% intervals",
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend_above(ax)
    return ax


def save_cost_plot(rule: Calibrated, path: Path) -> None:
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    plot_cost(rule, ax=figure.subplots())
    with whole_file(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower(), dpi=150)
