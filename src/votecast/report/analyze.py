"""Gathering the results of one set of votes in a report."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from votecast.analysis import sizing
from votecast.analysis.aggregate import settled_items
from votecast.analysis.agreement import agreement_curve
from votecast.analysis.curve import curve_of
from votecast.analysis.forecast.forecast import limit_range
from votecast.analysis.intervals import mean_interval
from votecast.analysis.items import Margins
from votecast.analysis.options import (
    LARGEST_SIZE,
    checked_cost,
    checked_draw,
    checked_sizes,
    sizes_up_to,
)
from votecast.analysis.pass_at_k import pass_at_k
from votecast.analysis.scored import scored_items
from votecast.base.arrays import Floats, Ints
from votecast.base.errors import VotecastError, check_count, check_share
from votecast.report.cautions import cautions
from votecast.report.findings import Accuracy, Agreement, Findings, Scores
from votecast.report.report import Report
from votecast.votes.record import Record
from votecast.votes.tally import Tally
from votecast.votes.votes import Votes, record_of


@dataclass(frozen=True)
class _Request:
    sizes: Ints
    draw: str
    ties: str
    tolerance: float
    target: float | None
    cost: float | None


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
) -> Report:
    """How many votes are enough, what they reach, and whether one voter would do better.

    Parameters
    ----------
    votes
        `Votes`, or a source that `read` understands without options, such as a Dask dataframe.
    sizes, draw, ties
        As for `curve`. The best and the enough size are sought among all recorded sizes.
    tolerance
        How far below the best accuracy is enough; 0.005 is half a point.
    forecast
        Carry the curve on to this size.
    target
        An accuracy to find the size for.
    cost
        The price of a vote, in any unit, to show what each further point costs.
    """
    if not isinstance(votes, Votes | dict):
        from votecast.readers.read import read

        votes = read(votes)
    record = record_of(votes)
    scored = bool(record.scored.any())
    tally, weights = scored_items(record)[:2] if scored else (record.tally, record.item_weights)
    draw = checked_draw(tally, draw, ties)
    request = _Request(
        sizes=_with_forecast(checked_sizes(tally, sizes, draw), forecast, sizes is None),
        draw=draw,
        ties=ties,
        tolerance=check_share("tolerance", tolerance),
        target=None if target is None else check_share("target", target, zero=False),
        cost=None if cost is None else checked_cost("cost", cost),
    )
    voters = None
    outcome = _scores(record, tally, weights, request) if scored else _agreement(record, request)
    if isinstance(outcome, Scores) and record.voters is not None:
        from votecast.analysis.voters.study import study_voters

        voters = study_voters(record, outcome.recorded["size"].to_numpy(), draw=draw, ties=ties)
    notes = (*record.notes, *cautions(record, outcome, draw), *(voters.notes if voters else ()))
    return Report(Findings(record, draw, ties, request.tolerance, outcome, voters, notes))


def _with_forecast(sizes: Ints, forecast: int | None, every_size: bool) -> Ints:
    if forecast is None:
        return sizes
    last = check_count("forecast", forecast, most=LARGEST_SIZE)
    return np.union1d(sizes, sizes_up_to(last) if every_size else [last])


def _scores(record: Record, tally: Tally, weights: Floats | None, request: _Request) -> Scores:
    draw, ties = request.draw, request.ties
    sizes = np.union1d(request.sizes, checked_sizes(tally, None, draw))
    known = curve_of(tally, weights, sizes, draw=draw, ties=ties)
    recorded = known.filter(pl.col("kind") != "forecast")
    best = sizing.size_within(recorded, "accuracy", 0)
    enough = sizing.size_within(recorded, "accuracy", request.tolerance)
    gain, fall = _gain_and_fall(tally, weights, recorded, best, request)

    curve = known.filter(pl.col("size").is_in(request.sizes.tolist()))
    marked = [enough, gain.to_size, *([best] if fall.high < 0 else [])]
    shown = sizing.ladder(request.sizes, marked)
    margins = Margins.of(record.tally, ties)
    limit = _limit(tally, weights, margins.limit[record.scored], request)
    return Scores(
        curve=_with_pass_at_k(curve, tally, weights, draw),
        recorded=recorded,
        single=Accuracy(*recorded.select("accuracy", "low", "high").row(0)),
        limit=limit,
        best_size=best,
        enough_size=enough,
        gain=gain,
        peak=fall if fall.high < 0 else None,
        typical_size=tally.typical_size,
        rising_at=_rising_at(recorded, tally.typical_size, request.tolerance),
        margins=margins,
        counts=margins.counts(record.scored),
        target=_target(tally, weights, known, limit, request),
        costs=None if request.cost is None else sizing.cost_steps(curve, shown, request.cost),
        shown_sizes=shown,
    )


def _gain_and_fall(
    tally: Tally, weights: Floats | None, recorded: pl.DataFrame, best: int, request: _Request
) -> list[sizing.Change]:
    last = int(recorded["size"][-1])
    # Where ties count as wrong even sizes dip, and a dip is no fall.
    end = sizing.size_within(recorded.tail(2), "accuracy", 0) if request.ties == "wrong" else last
    steps = [(1, last), (best, end)]
    return sizing.changes(tally, weights, steps, draw=request.draw, ties=request.ties)


def _rising_at(recorded: pl.DataFrame, typical: int, tolerance: float) -> int | None:
    """Beyond the typical size, a curve may be flat only because most items have run out."""
    ends = int(recorded["size"][-1]), typical
    return next((end for end in ends if sizing.is_rising(recorded, end, tolerance)), None)


def _target(
    tally: Tally, weights: Floats | None, known: pl.DataFrame, limit: Accuracy, request: _Request
) -> sizing.Target | None:
    if request.target is None:
        return None
    further = np.setdiff1d(sizes_up_to(sizing.TARGET_HORIZON), known["size"].to_numpy())
    sure = sizing.first_size_reaching(known, "low", request.target)
    if len(further) and (sure is None or sure > further[0]):
        ahead = curve_of(tally, weights, further, draw=request.draw, ties=request.ties)
        known = pl.concat([known, ahead]).sort("size")
    return sizing.target_of(known, request.target, limit.high)


def _limit(tally: Tally, weights: Floats | None, scores: Floats, request: _Request) -> Accuracy:
    """All recorded votes stand for endless ones, so the interval spans the forecast for those."""
    accuracy, low, high = map(float, mean_interval(scores, weights))
    if request.draw == "fresh":
        lowest, highest = limit_range(tally, weights, ties=request.ties)
        low, high = min(low, lowest), max(high, highest)
    return Accuracy(accuracy, low, high)


def _with_pass_at_k(
    curve: pl.DataFrame, tally: Tally, weights: Floats | None, draw: str
) -> pl.DataFrame:
    sizes = curve.filter(pl.col("kind") != "forecast")["size"].to_numpy()
    columns = np.full((3, len(curve)), np.nan)
    if len(sizes):
        columns[:, : len(sizes)] = pass_at_k(tally, weights, sizes, draw=draw)
    names = ("pass_at_k", "pass_at_k_low", "pass_at_k_high")
    return curve.with_columns(
        pl.Series(name, column, nan_to_null=True)
        for name, column in zip(names, columns, strict=True)
    )


def _agreement(record: Record, request: _Request) -> Agreement:
    tally, draw = record.tally, request.draw
    beyond = draw == "fresh" and request.sizes[-1] > tally.sizes.max()
    if beyond or request.target is not None or request.cost is not None:
        raise VotecastError(
            "A forecast, a target and a cost per point are about accuracy, and no item has a "
            "truth. Name it with --truth or --truth-file, or leave these options out."
        )
    sizes = np.union1d(request.sizes, checked_sizes(tally, None, draw))
    known = agreement_curve(tally, record.item_weights, sizes, draw=draw, ties=request.ties)
    steady = sizing.size_within(known, "agreement", request.tolerance)
    return Agreement(
        curve=known.filter(pl.col("size").is_in(request.sizes.tolist())),
        steady_size=steady,
        single=known["agreement"][0],
        unsettled=int((~settled_items(tally)).sum()),
        unanimous=int(((np.diff(tally.starts) == 1) & (tally.sizes - tally.blanks > 1)).sum()),
        tied=int((tally.sum_by_item(tally.leads) > 1).sum()),
        shown_sizes=sizing.ladder(request.sizes, [steady]),
    )
