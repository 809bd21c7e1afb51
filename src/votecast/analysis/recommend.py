"""The recommended size: an estimate of the enough size for new votes, with a range.

The recorded curve is exact for the recorded votes, but as an estimate for new ones its last sizes
are noisy, since few subsets are averaged there. So it is smoothed before the size is read off: by
a local line, which can follow a rise and fall, in a window that widens towards the last size.
"""

from typing import NamedTuple

import numpy as np

from votecast.analysis.sizing import LEAST_TELLING_SIZE, ROUNDING, is_rising
from votecast.base.arrays import Floats, Ints

# The line is in size^-3/4: a curve closes in as 1 / size, or as its root where items are close.
_POWER = 0.75
# The window's standard deviation at the last size, in log size, for up to so many items.
_WINDOW, _WINDOW_ITEMS = 1.5, 200
_RANGE = (0.1, 0.9)
_MAY_RISE = 0.25  # the share of resampled curves that must still rise


class Recommended(NamedTuple):
    size: int
    low: int
    high: int | None  # None where the curve may rise beyond the recorded votes


def recommend(
    sizes: Ints, curve: Floats, tolerance: float, *, errors: Floats | None, items: int | None
) -> Recommended:
    """Read the size off a curve on which higher is better.

    Each row of `errors` is what resampling the items adds to the curve; without them the range is
    that of twice and half the tolerance. `items` is None for a curve that needs no smoothing.
    """
    window = 0 if items is None else _WINDOW * min(_WINDOW_ITEMS / items, 1) ** 0.2
    if errors is None:
        curves, tolerances = np.array([curve, curve]), tolerance * np.array([2, 0.5])
    else:
        curves, tolerances = curve + errors, np.array([tolerance])
    size = int(_enough(sizes, curve, _smoothed(sizes, curve, window), np.array(tolerance)))
    # A narrower window for the range, which must allow for the bias of smoothing too.
    others = _enough(sizes, curve, _smoothed(sizes, curves, window / 2), tolerances)
    low, high = np.quantile(others, _RANGE, method="nearest").tolist()
    rising = is_rising(sizes, _smoothed(sizes, curves, window), tolerance).mean() > _MAY_RISE
    return Recommended(size, min(low, size), None if rising else max(high, size))


def _enough(sizes: Ints, recorded: Floats, curves: Floats, tolerance: Floats) -> Ints:
    """An even size that adds nothing to the odd one before it gives way to that."""
    level = curves.max(axis=-1) - tolerance - ROUNDING
    places = np.argmax(curves >= level[..., None], axis=-1)
    idle = (places > 0) & (sizes[places] % 2 == 0)
    return sizes[places - (idle & (recorded[places - 1] >= recorded[places] - ROUNDING))]


def _smoothed(sizes: Ints, curves: Floats, window: float) -> Floats:
    """Local linear regression along the last axis. Sizes 1 and 2 stay, as they are no vote."""
    first = int(np.searchsorted(sizes, LEAST_TELLING_SIZE))
    if not window or len(sizes) - first < 4:
        return curves
    at, values = sizes[first:], curves[..., first:]
    # Ties make even sizes lag or dip, which is not the trend.
    lagging = np.flatnonzero((at[1:] % 2 == 0) & (np.diff(at) == 1)) + 1
    values = values.copy()
    inner = lagging[lagging < len(at) - 1]
    values[..., lagging] = np.maximum(values[..., lagging], values[..., lagging - 1])
    values[..., inner] = (values[..., inner - 1] + values[..., inner + 1]) / 2

    distances = np.log(at / at[:, None]) / (window * at / at[-1])[:, None]
    near = np.exp(-(distances**2) / 2) * np.gradient(at) / at
    near /= near.sum(axis=1, keepdims=True)
    x = at**-_POWER - (at**-_POWER)[:, None]
    centre = (near * x).sum(axis=1, keepdims=True)
    spread = (near * (x - centre) ** 2).sum(axis=1, keepdims=True)
    fitted = values @ (near * (1 - centre * (x - centre) / (spread + 1e-30))).T
    fitted = np.minimum(fitted, values.max(axis=-1, keepdims=True))
    return np.concatenate([curves[..., :first], fitted], axis=-1)
