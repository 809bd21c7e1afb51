"""The variance of the accuracy of one ensemble that answers all items, as in bagging.

A majority is a function of T independent draws. Expanded in orthonormal (Krawtchouk) polynomials
of the number of right votes it has coefficients a_s(p), and two items whose single votes have
the correlation phi have majorities with the covariance

    sum over s = 1..T of  a_s(p_k) a_s(p_l) phi^s.
"""

import math

import numpy as np

from votecast.base.arrays import Bools, Floats
from votecast.base.progress import announce, progress
from votecast.theory.distribution import Estimate
from votecast.theory.majority import log_tie_chance, tails
from votecast.theory.shared_draws import Pool, distinct_rows

# The series costs rows^2 * (size + voters / 20), for the different rows that are in doubt.
_MAX_WORK = 4 * 10**9
_MAX_SERIES_SIZE = 50_000
_BLOCK_CELLS = 1 << 16


def shared_variance(
    pool: Pool, p: Floats, size: int, ties: str, rng: np.random.Generator
) -> Estimate:
    """Exact while that is affordable; beyond, simulated in time linear in the matrix."""
    doubtful = np.flatnonzero((p > 0) & (p < 1) & (pool.items.shares > 0))
    if not len(doubtful):
        return Estimate(0.0)
    first, kinds = distinct_rows(pool.correct[doubtful])
    d = pool.items.shares[doubtful]
    rows, merged = doubtful[first], np.bincount(kinds, d)
    if size > _MAX_SERIES_SIZE or len(rows) ** 2 * (size + len(pool.q) / 20) > _MAX_WORK:
        return _simulated(pool, p, size, ties, rng)

    terms = _coefficients(p[rows], size, ties) * merged
    variance = max(0.0, _series(pool.correct[rows], pool.q, p[rows], terms))
    if ties == "split" and size % 2 == 0:
        # The series scores a tie as 1/2; each item's own coin adds the rest.
        variance += float(d**2 @ np.exp(log_tie_chance(p[doubtful], size // 2))) / 4
    return Estimate(variance)


def _series(correct: Bools, q: Floats, p: Floats, terms: Floats) -> float:
    """The sum over s, k and l of terms[s - 1, k] * phi_kl^s * terms[s - 1, l]."""
    scores = (correct - p[:, None]) * np.sqrt(q) / np.sqrt(p * (1 - p))[:, None]
    total, height = 0.0, max(8, _BLOCK_CELLS // len(p))
    with progress("Summing over pairs of items", len(p) ** 2 / 2) as advance:
        for start in range(0, len(p), height):
            phi = np.clip(scores[start : start + height] @ scores[start:].T, -1, 1)
            power = phi.copy()
            power[:, height:] *= 2  # these pairs stand for their mirror images too
            for s, term in enumerate(terms):
                total += term[start : start + height] @ power @ term[start:]
                power *= phi
                if s % 16 == 15:  # subnormal numbers are slow
                    power[np.abs(power) < 1e-60] = 0
            advance(phi.size)
    return float(total)


def _coefficients(p: Floats, size: int, ties: str) -> Floats:
    """a_s(p) in row s - 1.

    A vote decides the majority when m of the other n = T - 1 are right, and then
    a_s = sqrt(T v / s) u_0(m) u_(s-1)(m), with v = p(1 - p).
    """
    n, m = size - 1, size // 2
    upper = _first_half(p, n, m)
    lower = upper if n == 2 * m else _first_half(p, n, n - m)
    products = upper[0] * _mirrored(upper, lower, n, m)
    if ties == "split" and size % 2 == 0:  # the mean of counting a tie as wrong and as right
        products = (products + lower[0] * _mirrored(lower, upper, n, n - m)) / 2
    return np.sqrt(size * p * (1 - p) / np.arange(1, size + 1)[:, None]) * products


def _first_half(p: Floats, n: int, m: int) -> Floats:
    """u_i(m) for i <= n/2: the i-th orthonormal polynomial at m, times sqrt(Pr(m of n right))."""
    half = (n + 1) // 2
    log_chance = log_tie_chance(p, half)
    if n % 2:  # one vote short of a tie
        log_chance -= np.log(2 * (1 - p) if m == half else 2 * p)
    u = np.zeros((n // 2 + 2, len(p)))  # the spare last row stands for u_(-1)
    u[0] = np.exp(log_chance / 2)
    slope, deviation = 1 - 2 * p, np.sqrt(p * (1 - p))
    for i in range(n // 2):
        centre = (m - n / 2 + (n / 2 - i) * slope) / deviation
        u[i + 1] = centre * u[i] - math.sqrt(i * (n - i + 1)) * u[i - 1]
        u[i + 1] /= math.sqrt((i + 1) * (n - i))
    return u[:-1]


def _mirrored(own: Floats, opposite: Floats, n: int, m: int) -> Floats:
    """u_(n-i)(m) = (-1)^(n-m+i) u_i(n - m). Running the recurrence on would be unstable."""
    i = np.arange(n + 1 - len(own))[::-1]
    return np.concatenate([own, (-1.0) ** (n - m + i)[:, None] * opposite[i]])


def _simulated(pool: Pool, p: Floats, size: int, ties: str, rng: np.random.Generator) -> Estimate:
    hit, miss = tails(p, size, ties)
    d = pool.items.shares
    squares = (pool.simulate(size, ties, rng) - d @ hit) ** 2
    runs = len(squares)
    ceiling = float(d @ np.sqrt(hit * miss)) ** 2  # if all items rose and fell together
    if np.ptp(squares) > 0:
        error = float(squares.std(ddof=1)) / math.sqrt(runs)
    else:  # any change is too rare to be seen, which does not make the result certain
        error = min(ceiling, 1 / runs)
    estimate = Estimate(min(float(squares.mean()), ceiling), error, runs)
    announce(f"The exact shared variance would take too long here. Simulation gives {estimate}.")
    return estimate
