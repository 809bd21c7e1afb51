"""How the share of right answers is spread over items, learned from a few votes on each.

The log density is a Beta's, plus a smooth ripple, plus lumps at "never right" and "always right".
Its coefficients have a normal prior. Priors from tight to loose are each fitted and then weighed
by their evidence (Laplace's approximation), so the spread bends only as far as the votes insist.
"""

from functools import cache

import numpy as np

from votecast.analysis.forecast.patterns import Patterns
from votecast.base.arrays import Floats

# Bins are even in arcsin(sqrt(share)), where a count's noise is the same everywhere.
BINS = 128
_ANGLES = (np.arange(BINS) + 0.5) / BINS
SHARES = np.sin(_ANGLES * np.pi / 2) ** 2
EDGES = np.sin(np.arange(BINS + 1) / BINS * np.pi / 2) ** 2

# Prior standard deviations of the Beta's exponents and of the ripple, and that of the lumps.
_PRIORS = ((0.15, 0.0), (1.0, 0.0), (5.0, 2.5), (30.0, 10.0))
_ITEMS_FOR_LOOSEST = 20  # with fewer it gets little weight, and is the slowest to fit
_LUMPS = 4.0
_WAVES = np.arange(1, 9)


def fit_shares(patterns: Patterns, mass: Floats, values: Floats) -> tuple[Floats, float]:
    """Patterns x bins: where the share of an item with that pattern lies.

    Also the doubt about the mean of `values[pattern, bin]`, within the fits and between them.
    """
    logs = np.outer(patterns.right, np.log(SHARES)) + np.outer(patterns.wrong, np.log1p(-SHARES))
    likelihood, fits = _relative(logs), []
    # Only long items show the ripple, so a rare one would set it for all the others.
    usual = np.quantile(patterns.sizes, 0.9, weights=patterns.mass, method="inverted_cdf")
    items = patterns.mass * patterns.items * np.minimum(usual / patterns.sizes, 1)
    for prior in _PRIORS if patterns.items >= _ITEMS_FOR_LOOSEST else _PRIORS[:-1]:
        basis = _basis(*prior)
        height, posterior, precision = _fit(likelihood, items, basis)
        own = (posterior * values).sum(axis=1)
        slope = mass @ (posterior * (values - own[:, None])) @ basis
        evidence = height - np.linalg.slogdet(precision)[1] / 2
        fits.append((evidence, posterior, mass @ own, slope @ np.linalg.solve(precision, slope)))
    evidences, posteriors, means, variances = map(np.array, zip(*fits, strict=True))
    chances = _relative(evidences) / _relative(evidences).sum()
    variance = chances @ (variances + (means - chances @ means) ** 2)
    return np.tensordot(chances, posteriors, axes=1), float(np.sqrt(variance))


def _relative(logs: Floats) -> Floats:
    """exp(logs) as a share of the largest in its row. The floor keeps products clear of zero."""
    return np.exp(np.maximum(logs - logs.max(axis=-1, keepdims=True), -200))


@cache
def _basis(exponents: float, ripple: float) -> Floats:
    """Columns scaled so that every coefficient has a standard normal prior."""
    beta = np.column_stack([np.log(SHARES), np.log1p(-SHARES)])
    heights = np.exp(-((_WAVES / 4) ** 2) / 2)
    waves = np.cos(np.pi * np.outer(_ANGLES, _WAVES)) * heights * np.sqrt(2 / (heights @ heights))
    return np.column_stack([exponents * beta, ripple * waves, _LUMPS * np.eye(BINS)[:, [0, -1]]])


def _fit(likelihood: Floats, items: Floats, basis: Floats) -> tuple[float, Floats, Floats]:
    """The mode's height, posterior and precision, by Fisher scoring with halved steps."""

    def evaluate(coefficients: Floats) -> tuple[float, Floats]:
        density = _relative(basis @ coefficients)
        density /= density.sum()
        height = items @ np.log(likelihood @ density) - coefficients @ coefficients / 2
        return float(height), density

    coefficients = np.zeros(basis.shape[1])
    height, density = evaluate(coefficients)
    for _ in range(100):
        scores = likelihood @ (density[:, None] * basis) / (likelihood @ density)[:, None]
        scores -= density @ basis
        slope = items @ scores
        # Centred, the scores give the curvature even far from the mode.
        scores -= slope / items.sum()
        precision = (scores.T * items) @ scores + np.eye(len(coefficients))
        slope = slope - coefficients
        step = np.linalg.solve(precision, slope)
        if step @ slope < 1e-3:
            break
        for _ in range(40):
            new_height, new_density = evaluate(coefficients + step)
            if new_height > height:
                break
            step /= 2
        else:
            break
        coefficients, height, density = coefficients + step, new_height, new_density
    posterior = likelihood * density
    return height, posterior / posterior.sum(axis=1, keepdims=True), precision
