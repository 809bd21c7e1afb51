"""The curve beyond the recorded votes.

A model of the items (`shares`, `rivals`) says what further votes would gain.
That gain is added to the accuracy with all recorded votes, so it starts on the exact curve.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from votecast.analysis.forecast.patterns import Patterns, patterns_of
from votecast.analysis.forecast.rivals import BARS, bar_chances
from votecast.analysis.forecast.shares import SHARES, fit_spreads
from votecast.analysis.intervals import Band, mean_interval
from votecast.analysis.plurality import item_limits
from votecast.base.arrays import Bools, Floats, Ints
from votecast.votes.tally import Tally

_Z = 1.959963984540054
# The model's own error, as standard deviations. One part is the items' variance of winning times
# (_MISFIT + 1 / votes), since few votes hide more of how items differ. The other is a
# share of the forecast gain.
_MISFIT = 0.15
_GAIN_ERROR = 0.15
_ABOVE_BAR = (BARS[:, None] < SHARES).astype(np.float64)  # bars x bins
_ENDLESS = 1e15  # an infinite size, kept finite for the arithmetic


def forecast(
    tally: Tally,
    weights: Floats | None,
    sizes: Floats | Ints,
    *,
    ties: str,
    clusters: Ints | None = None,
) -> Band:
    """Forecast accuracy at `sizes`, which lie above the most recorded votes and may be infinite."""
    return _forecast(tally, weights, sizes, ties, clusters, swing=0)


def limit_range(
    tally: Tally, weights: Floats | None, *, ties: str, clusters: Ints | None = None
) -> tuple[float, float]:
    """Where endless votes may end.

    No pilot tells a share just under the bar from one just over it, and endless votes part the
    two. So the items in doubt may all fall one way: one with even odds, of variance 1/4, moves by
    a half.
    """
    _, low, high = _forecast(tally, weights, np.array([np.inf]), ties, clusters, swing=2)
    return float(low[0]), float(high[0])


def _forecast(
    tally: Tally,
    weights: Floats | None,
    sizes: Floats | Ints,
    ties: str,
    clusters: Ints | None,
    swing: float,
) -> Band:
    sizes = np.minimum(np.asarray(sizes, dtype=np.float64), _ENDLESS)
    start, low, high = map(
        float, mean_interval(item_limits(tally, ties), weights, clusters=clusters)
    )
    patterns = patterns_of(tally, weights)
    if patterns.sizes.max() < 2:
        # Until two votes meet on an item, nothing shows whether errors repeat.
        return Band(np.full(len(sizes), start), np.zeros(len(sizes)), np.ones(len(sizes)))

    cohorts, doubt = _fit(tally, patterns, ties)
    # On the exact curve an item with few votes lags behind. It catches up one vote a size.
    added = sizes - tally.sizes.max()
    accuracy = np.clip(start + sum(each.gain(each.size + added) for each in cohorts), 0, 1)
    caught_up = accuracy
    if patterns.sizes.min() < tally.sizes.max():
        caught_up = np.clip(start + sum(each.gain(sizes) for each in cohorts), 0, 1)

    unsettled = max(sum(each.unsettled for each in cohorts), 1e-300)
    unseen = sum(each.unsettled * (1 - each.size / sizes) for each in cohorts) / unsettled
    misfit = sum(each.misfit(sizes) for each in cohorts)
    gain_error = _GAIN_ERROR * (caught_up - start)
    margin = _Z * np.sqrt((doubt * unseen) ** 2 + misfit**2 + gain_error**2)
    margin = np.hypot(margin, swing * unsettled)
    least, most = np.minimum(accuracy, caught_up), np.maximum(accuracy, caught_up)
    below = np.hypot(least - _moved(low, start, least), margin)
    above = np.hypot(_moved(high, start, most) - most, margin)
    return Band(accuracy, np.maximum(least - below, 0), np.minimum(most + above, 1))


def _moved(bound: float, start: float, accuracy: Floats) -> Floats:
    """Carry a bound along with the accuracy, on the arcsine scale, where its distance holds."""
    angles = np.arcsin(np.sqrt(np.clip([bound, start], 0, 1)))
    angle = np.arcsin(np.sqrt(accuracy)) + angles[0] - angles[1]
    return np.sin(np.clip(angle, 0, np.pi / 2)) ** 2


@dataclass(frozen=True)
class _Cohort:
    """Items with about as many recorded votes. Sums are weighted by their share of all items."""

    size: int
    recorded: float  # summed score with all recorded votes
    unsettled: float  # summed variance of winning in the end
    answer_rate: float
    mass: Floats  # for each pair of a right share and a bar
    right: Floats  # the chance that a vote is right
    rival: Floats  # the chance that a vote is for the strongest rival
    ties: str

    def gain(self, sizes: Floats) -> Floats:
        """The model's curve, less the recorded score. Their gap at `size` fades as 1 / size."""
        modelled = self._interpolated(np.append(sizes, self.size))
        gap = self.recorded - modelled[-1]
        return modelled[:-1] + gap * self.size / sizes - self.recorded

    def misfit(self, sizes: Floats) -> Floats:
        return (_MISFIT + 1 / self.size) * self.unsettled * (1 - np.sqrt(self.size / sizes))

    def _interpolated(self, sizes: Floats) -> Floats:
        """Above 64, between fixed sizes about 5% apart that are odd or even as the size is."""
        step = 2 ** np.maximum(np.floor(np.log2(sizes)) - 4, 1)
        past = (sizes - sizes % 2) % step
        nodes, places = np.unique([sizes - past, sizes - past + step], return_inverse=True)
        before, after = np.array([self._modelled(node) for node in nodes])[places.reshape(2, -1)]
        return before + (after - before) * past / step

    def _modelled(self, size: float) -> float:
        """The chance of leading the strongest rival, by the normal approximation."""
        drift, either = self.right - self.rival, self.right + self.rival
        # A tie takes half a step of the lead. Where no vote goes elsewhere the lead moves by twos:
        # an odd size cannot tie, and an even size is no better than the odd size before it.
        tie = (
            1 + np.abs(1 - 2 * either) ** size * (np.sign(1 - 2 * either) if size % 2 else 1)
        ) / 2
        if self.ties == "wrong":
            z = (size * drift - tie) / np.sqrt(size * (either - drift**2))
        else:
            z = drift * np.sqrt((size + 0.3 - tie) / (either - drift**2))
        return float(self.mass @ ndtr(z)) * (1 - (1 - self.answer_rate) ** size)


def _fit(tally: Tally, patterns: Patterns, ties: str) -> tuple[list[_Cohort], float]:
    """The cohorts, and the model's own standard deviation of what endless votes would gain."""
    bars = bar_chances(tally, patterns)
    winning = bars @ _ABOVE_BAR
    mass, silent = _answering_mass(patterns)
    spreads, chances = fit_spreads(patterns)
    means, variances = np.array([each.mean_and_variance(mass, winning) for each in spreads]).T
    shares = np.tensordot(chances, [each.posterior for each in spreads], axes=1)
    wins = np.clip((shares * winning).sum(axis=1), 0, 1)
    unsettled = mass * wins * (1 - wins)
    variance = chances @ (variances + (means - chances @ means) ** 2)
    variance += (_MISFIT * silent) ** 2 + unsettled.sum() / patterns.items
    recorded = patterns.mass * patterns.wins(ties)

    def cohort(members: Bools) -> _Cohort:
        sizes, own = patterns.sizes[members], patterns.mass[members]
        answers = (patterns.right + patterns.wrong)[members]
        rate = float(np.clip(own @ (answers / sizes) / max(mass[members].sum(), 1e-300), 1e-6, 1))
        joint = (bars[members].T * mass[members]) @ shares[members]
        bar, share = np.nonzero(joint > 1e-10)
        return _Cohort(
            size=int(sizes[np.searchsorted(np.cumsum(own), own.sum() / 2)]),
            recorded=recorded[members].sum(),
            unsettled=unsettled[members].sum(),
            answer_rate=rate,
            mass=joint[bar, share],
            right=rate * SHARES[share],
            rival=rate * (1 - SHARES[share]) * BARS[bar] / (1 - BARS[bar]),
            ties=ties,
        )

    octaves = np.floor(np.log2(patterns.sizes))
    return [cohort(octaves == octave) for octave in np.unique(octaves)], float(np.sqrt(variance))


def _answering_mass(patterns: Patterns) -> tuple[Floats, float]:
    """Each pattern's mass without the items that will never get an answer, and the mass in doubt.

    Chao's estimate says how many all-blank items will get an answer. They are taken to be like the
    items that have exactly one.
    """
    answers = patterns.right + patterns.wrong
    none, one, two = (patterns.mass[answers == count].sum() for count in range(3))
    if not one:
        return patterns.mass * (answers > 0), 0.0
    size = np.average(patterns.sizes, weights=patterns.mass)
    growth = min(none / one, (1 - 1 / size) * one / (2 * (two + 1 / patterns.items)))
    mass = patterns.mass * np.select([answers == 0, answers == 1], [0, 1 + growth], 1)
    return mass, min(none, one)
