"""The curve beyond the recorded votes.

A `model` of the items says what further votes would gain. That gain is added to the recorded
curve, so the forecast starts on it.
"""

import numpy as np

from votecast.analysis.forecast.model import Model
from votecast.analysis.intervals import Band
from votecast.analysis.plurality import curve_moments
from votecast.base.arrays import Floats, Ints
from votecast.votes.tally import Tally

_Z = 1.959963984540054
# Standard deviations for a wrong model, set by backtests: a multiple of the fit's own doubt, a part
# of the forecast gain, and a part of the all-blank items in doubt.
_DOUBT, _GAIN_ERROR, _SILENT = 1.5, 0.12, 0.15
# A part of the unsettled items' variance. It only lowers, because what a pilot most often hides is
# a lump of items just short of winning.
_HIDDEN_LOSS = 0.35
_ENDLESS = 1e15  # an infinite size, kept finite for the arithmetic


def forecast(
    tally: Tally,
    weights: Floats | None,
    sizes: Floats | Ints,
    *,
    ties: str,
    clusters: Ints | None = None,
    swing: float = 0,
) -> Band:
    """The accuracy if every item had `sizes` votes, which may be infinite.

    An item counts with its exact value as far as its own votes go, and with a forecast from there.
    `swing` widens the interval by so many times the unsettled items' variance.
    """
    sizes = np.minimum(np.asarray(sizes, np.float64), _ENDLESS)
    most = max(tally.sizes.max(), 1)
    recorded, places = np.unique(np.minimum(sizes, most).astype(np.int64), return_inverse=True)
    moments = curve_moments(tally, weights, recorded, draw="fresh", ties=ties, clusters=clusters)
    start, low, high = np.array(moments.interval())[:, places]
    if most < 2:  # until two votes meet on an item, nothing shows whether errors repeat
        return Band(start, np.where(sizes > 1, 0, low), np.where(sizes > 1, 1, high))

    model = Model(tally, weights, ties)
    accuracy = np.clip(start + model.gain(sizes), 0, 1)
    unseen = model.unsettled @ np.maximum(1 - np.outer(model.sizes, 1 / sizes), 0)
    doubt = np.hypot(_DOUBT * model.doubt, _SILENT * model.silent)
    either_way = np.hypot(_Z * doubt / max(model.unsettled.sum(), 1e-300), swing)
    above = np.hypot(either_way * unseen, _Z * _GAIN_ERROR * (accuracy - start))
    below = np.hypot(above, _Z * _HIDDEN_LOSS * unseen)

    def bound(recorded_bound: Floats, margin: Floats, side: int) -> Floats:
        """On the arcsine scale, where the noise of a sample of items is the same at every level."""
        noise = _angle(recorded_bound) - _angle(start)
        reach = np.hypot(noise, _angle(accuracy + margin / 2) - _angle(accuracy - margin / 2))
        return np.sin(np.clip(_angle(accuracy) + side * reach, 0, np.pi / 2)) ** 2

    return Band(
        accuracy, bound(low, below, -1).clip(max=accuracy), bound(high, above, 1).clip(accuracy)
    )


def limit_range(
    tally: Tally, weights: Floats | None, *, ties: str, clusters: Ints | None = None
) -> tuple[float, float]:
    """Where endless votes may end.

    No pilot tells a share just under the bar from one just over it, and endless votes part the
    two. So the items in doubt may all fall one way: one with even odds, of variance 1/4, moves by
    a half.
    """
    ahead = forecast(tally, weights, np.array([np.inf]), ties=ties, clusters=clusters, swing=2)
    return float(ahead.low[0]), float(ahead.high[0])


def _angle(shares: Floats) -> Floats:
    return np.arcsin(np.sqrt(np.clip(shares, 0, 1)))
