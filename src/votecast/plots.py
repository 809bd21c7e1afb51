"""The charts of a report and of a rule, each drawn on `ax` or on a new figure."""

from matplotlib.axes import Axes

from votecast.base.errors import VotecastError
from votecast.report import charts
from votecast.report.findings import Findings
from votecast.report.report import Report
from votecast.stopping.calibration.plot import plot_cost as cost

__all__ = ["cost", "curve", "effects", "items", "place", "voters"]


def curve(report: Report, *, ax: Axes | None = None) -> Axes:
    """The curve with its 95% band, any forecast, pass@k and the enough size."""
    return charts.draw_curve(_findings(report), ax)


def items(report: Report, *, ax: Axes | None = None) -> Axes:
    """The items sorted by their share of right votes: the paper's Figure 6."""
    return charts.draw_items(_findings(report), ax)


def effects(report: Report, *, ax: Axes | None = None) -> Axes:
    """What voting gains on the items that it fixes, and loses on those that it breaks."""
    return charts.draw_effects(_findings(report), ax)


def place(report: Report, *, ax: Axes | None = None) -> Axes:
    """The best voter against the vote of all: the place in the paper's Figure 1."""
    return charts.draw_place(_findings(report), ax)


def voters(report: Report, *, ax: Axes | None = None) -> Axes:
    """Each named voter's accuracy with its interval, beside the vote of all."""
    return charts.draw_voters(_findings(report), ax)


def _findings(report: object) -> Findings:
    if not isinstance(report, Report):
        raise VotecastError(
            f"A chart is drawn from a report, not a {type(report).__name__}. "
            "Pass vc.analyze(votes)."
        )
    return report._findings
