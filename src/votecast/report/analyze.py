"""Gathering the results of one set of votes in a report."""

from collections.abc import Iterable
from typing import Any

from votecast.analysis.options import Options
from votecast.report.document import document
from votecast.report.findings import Findings
from votecast.report.report import Report
from votecast.votes.votes import Votes, record_of


def analyze(
    votes: Any,
    *,
    sizes: int | Iterable[int] | None = None,
    draw: str | None = None,
    ties: str = "split",
    tolerance: float = 0.005,
    forecast: int | None = None,
    target: float | None = None,
    cost: float | None = None,
    price: float | None = None,
    combine: str = "vote",
    metric: str | None = None,
) -> Report:
    """How many votes to use, from whom and combined how, and what they will reach.

    Parameters
    ----------
    votes
        `Votes`, or a source that `read` understands without options, such as a Dask dataframe.
    sizes, draw, ties, combine, metric
        As for `curve`. The recommended, best and enough size are sought among all recorded sizes.
    tolerance
        How far below the best accuracy is enough; 0.005 is half a point. Of an error it is a share.
    forecast
        Carry the curve on to this size.
    target
        An accuracy to find the size for.
    cost
        The price of a vote, in any unit, to show what each further point costs.
    price
        The price of a million output tokens, where the votes have tokens.

    References
    ----------
    Esposito and Saitta (2004), A Monte Carlo analysis of ensemble classification.
    Wang and others (2023), Self-consistency improves chain of thought reasoning in language models.
    """
    if not isinstance(votes, Votes | dict):
        from votecast.readers.read import read

        votes = read(votes)
    options = Options(sizes, draw, ties, tolerance, forecast, target, cost, price, combine, metric)
    findings = Findings(record_of(votes, numbers=True), options)
    document(findings)  # works out every part, so that no error or long wait comes later
    return Report(findings)
