"""What a report needs of any curve but that of the plain vote's accuracy."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from votecast.analysis import sizing
from votecast.analysis.averaging.curve import STANDARD_ERROR, Scoring
from votecast.analysis.averaging.metrics import METRICS
from votecast.analysis.combine.request import CurveRequest
from votecast.analysis.curve import combined_curve, is_averaged
from votecast.analysis.options import LARGEST_SIZE, checked_cost, checked_sizes, sizes_up_to
from votecast.analysis.recommend import Recommended, recommend
from votecast.base.arrays import Floats, Ints
from votecast.base.errors import VotecastError, check_count, check_share
from votecast.base.estimate import Estimate
from votecast.votes.record import Record

_OTHER_VOTE = {"vote": "soft", "soft": "vote"}


@dataclass(frozen=True)
class MetricStudy:
    """Without truth the metric is the standard error, which always falls: no size is enough."""

    record: Record
    combine: str
    metric: str
    draw: str
    tolerance: float  # for a loss, a share of the lowest
    cost: float | None  # of a vote
    curve: pl.DataFrame  # the sizes asked for
    recorded: pl.DataFrame
    typical_size: int  # half of the items have this many votes
    scoring: Scoring | None  # None for the ways to combine that are not averaged
    best_size: int | None = None
    enough_size: int | None = None
    recommended: Recommended | None = None
    target: sizing.Target | None = None
    endless: Estimate | None = None  # the forecast for endless votes, where a formula gives it
    forecast_size: int | None = None  # what comes within the tolerance of that, if not recorded
    beside: pl.DataFrame | None = None  # the soft vote beside the hard one, or the reverse

    @property
    def is_loss(self) -> bool:
        return self.metric == STANDARD_ERROR or METRICS[self.metric].loss

    @property
    def staged(self) -> bool:
        return self.scoring is not None and self.scoring.outputs.staged

    @property
    def last_size(self) -> int:
        return int(self.recorded["size"][-1])

    @property
    def single(self) -> Estimate | None:
        return None if self.metric == STANDARD_ERROR else self.at(1)

    @property
    def limit(self) -> Estimate | None:
        """With all recorded votes, each once: a curve from the pool does not end there."""
        if self.metric == STANDARD_ERROR:
            return None
        from_pool = self.scoring is not None and self.draw == "pool"
        return self.scoring.limit if self.scoring and from_pool else self.at(self.last_size)

    @property
    def shown_sizes(self) -> list[int]:
        marked = [self.recommended.size] if self.recommended and not self.forecast_size else []
        return sizing.ladder(self.curve["size"].to_numpy(), [*marked, self.last_size])

    def at(self, size: int) -> Estimate:
        row = self.recorded.filter(pl.col("size") == size)
        return Estimate(*row.select(self.metric, "low", "high").row(0))


def applies(record: Record, request: CurveRequest) -> bool:
    return request.combine != "vote" or is_averaged(record, request)


def study_metric(
    record: Record,
    request: CurveRequest,
    *,
    tolerance: float = 0.005,
    target: float | None = None,
    forecast: int | None = None,
    cost: float | None = None,
) -> MetricStudy:
    """The arguments are those of `analyze`, unchecked."""
    tolerance = check_share("tolerance", tolerance)
    cost = None if cost is None else checked_cost("cost", cost)
    scoring = Scoring.of(record, request) if is_averaged(record, request) else None
    if scoring is None:
        recorded, errors = combined_curve(record, replace(request, sizes=None)), None
    else:
        recorded, errors = scoring.curve(scoring.checked_sizes(record, None))

    def curve_at(sizes: Ints) -> pl.DataFrame:
        known = recorded.filter(pl.col("size").is_in(sizes.tolist()))
        if not len(others := np.setdiff1d(sizes, known["size"].to_numpy())):
            return known
        if scoring is None:
            more = combined_curve(record, replace(request, sizes=others))
        else:
            more = scoring.curve(scoring.checked_sizes(record, others))[0]
        return pl.concat([known, more]).sort("size")

    sizes = recorded["size"].to_numpy()
    counts = record.tally.sizes[record.scored] if scoring is None else scoring.outputs.sizes
    study = MetricStudy(
        record=record,
        combine=request.combine,
        metric=recorded.columns[1],
        draw=scoring.draw if scoring else request.draw or "fresh",
        tolerance=tolerance,
        cost=cost,
        curve=curve_at(_asked_sizes(record, request, sizes, forecast)),
        recorded=recorded,
        typical_size=int(sizes[sizes <= np.quantile(counts, 0.5, method="higher")][-1]),
        scoring=scoring,
    )
    ahead = scoring is not None and scoring.has_forecast and counts.max() > 1
    if study.metric != STANDARD_ERROR:
        study = _with_sizes(study, errors, len(counts))
        if ahead and study.draw == "fresh":
            study = _with_endless(study, Estimate(*curve_at(np.array([LARGEST_SIZE])).row(0)[1:4]))
    if target is not None:
        reach = np.union1d(sizes, sizes_up_to(sizing.TARGET_HORIZON)) if ahead else sizes
        study = replace(study, target=_target(study, curve_at(reach), target))
    return replace(study, beside=_beside(study, request))


def _asked_sizes(record: Record, request: CurveRequest, every: Ints, forecast: int | None) -> Ints:
    sizes = every if request.sizes is None else checked_sizes(record.tally, request.sizes, "fresh")
    if forecast is None:
        return sizes
    last = check_count("forecast", forecast, most=LARGEST_SIZE)
    return np.union1d(sizes, sizes_up_to(last) if request.sizes is None else [last])


def _with_sizes(study: MetricStudy, errors: Floats | None, items: int) -> MetricStudy:
    sizes, values = (study.recorded[name].to_numpy() for name in ("size", study.metric))
    tolerance = study.tolerance
    if study.is_loss:  # on a log scale, where the tolerance is a ratio and higher is better
        values = values.clip(min=max(values.max() * sizing.ROUNDING, np.finfo(float).tiny))
        errors = None if errors is None else -errors / values
        values, tolerance = -np.log(values), float(np.log1p(tolerance))
    trusted = sizes <= study.typical_size
    smooth = study.scoring is not None and study.scoring.has_formula
    return replace(
        study,
        best_size=sizing.size_within(sizes, values, 0),
        enough_size=sizing.size_within(sizes, values, tolerance),
        recommended=recommend(
            sizes[trusted],
            values[trusted],
            tolerance,
            errors=None if errors is None else errors[:, trusted],
            items=None if smooth else items,
        ),
    )


def _with_endless(study: MetricStudy, endless: Estimate) -> MetricStudy:
    """A mean's squared error exceeds that of endless votes by one vote's excess over the size."""
    power = 2 if METRICS[study.metric].root else 1
    least = endless.value**power
    excess, allowed = (
        study.at(1).value ** power - least,
        ((1 + study.tolerance) ** power - 1) * least,
    )
    if not study.recommended or not study.typical_size * allowed < excess < LARGEST_SIZE * allowed:
        return replace(study, endless=endless)
    size, rising = math.ceil(excess / allowed), study.recommended._replace(high=None)
    return replace(study, endless=endless, forecast_size=size, recommended=rising)


def _target(study: MetricStudy, curve: pl.DataFrame, target: Any) -> sizing.Target:
    if not study.is_loss:
        level = check_share("target", target, zero=False)
        return sizing.target_of(curve.rename({study.metric: "accuracy"}), level, 0)
    if isinstance(target, bool) or not isinstance(target, Real) or not 0 < float(target) < np.inf:
        raise VotecastError(f"target is a {study.metric} to get below: above 0, not {target!r}.")
    turned = curve.with_columns(
        accuracy=-pl.col(study.metric), low=-pl.col("high"), high=-pl.col("low")
    )
    return replace(
        sizing.target_of(turned, -float(target), -(study.endless.low if study.endless else np.inf)),
        accuracy=float(target),
    )


def _beside(study: MetricStudy, request: CurveRequest) -> pl.DataFrame | None:
    outputs = study.record.outputs
    sizes = [size for size in study.shown_sizes if size <= study.last_size]
    if outputs is None or outputs.staged or study.combine not in _OTHER_VOTE or not sizes:
        return None
    other = replace(request, combine=_OTHER_VOTE[study.combine], sizes=sizes)
    return combined_curve(study.record, other)
