"""The exact chance that the truth is the most frequent answer, for a band of sizes.

Keep each recorded vote with chance `rate` (draw="fresh"), or draw a Poisson number of votes with
mean `rate` (draw="pool"). Either way the answers' counts become independent, with laws b_j, and
given that they add up to T they have the law that is wanted. So with ties split

    Pr(the truth loses, T votes) = [z^T] sum_t b_truth(t) z^t (W(z) - Q_t(z))
    Q_t(z) = R_t(z) * integral_0^1 prod_j (sum_{s<t} b_j(s) z^s + u b_j(t) z^t) du,   Q_0 = 0

W generates the count of all other votes, and R_t that of the blanks and of the rivals too small
to reach t. The integral turns k tied rivals into 1/(k+1); u = 0 makes a tie a loss. The sum is
evaluated at points of the unit circle, where a step from t to t + 1 costs one term and not a
product of polynomials, and a Fourier sum gives its coefficients. Dividing by Pr(T votes) is well
conditioned only near the mean, so each band of sizes has its own rate. Nothing can overflow, since
every number is a probability; terms below `NEGLIGIBLE` are left out.

Complex vectors are pairs of rows, real and imaginary, so that loops over points vectorise.
"""

import math

import numpy as np

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.kernels import kernel

NEGLIGIBLE = 1e-19
_ROUNDING = 1e-14
# Rows of the scratch array. Each group of rivals has a running sum from `_SUMS` on.
_POWER, _TRUTH, _WINS, _PRODUCT, _FACTOR, _MEAN, _SUMS = 0, 2, 4, 6, 8, 10, 12
SCRATCH_ROWS = _SUMS

# Kernels allocate nothing, which lets them do without reference counts.
_loop = kernel(_nrt=False, fastmath={"contract", "reassoc", "nsz"})


@kernel(_nrt=False)
def tabulate_laws(masses: Floats, rate: float, pool: bool, laws: Floats, spans: Ints) -> None:
    """Fill `laws[i]` with the law of the count drawn from `masses[i]`, over the counts that matter.

    `spans[i]` gets the first and the last such count, and the count that column 0 stands for.
    Ratios outward from the mode, scaled to add up to 1, are more accurate than log-gamma.
    """
    reach = laws.shape[1] // 2
    odds = rate if pool else rate / (1 - rate)
    for i in range(len(masses)):
        mass = masses[i]
        mode = int(mass * rate) if pool else int(min((mass + 1) * rate, mass))
        base, first, last = mode - reach, mode, mode
        laws[i, reach] = total = term = 1.0
        while last - mode < reach:
            term *= (mass if pool else mass - last) * odds / (last + 1)
            if term < NEGLIGIBLE:
                break
            last += 1
            laws[i, last - base] = term
            total += term
        term = 1.0
        while first > 0 and mode - first < reach:
            term *= first / ((mass if pool else mass - first + 1) * odds)
            if term < NEGLIGIBLE:
                break
            first -= 1
            laws[i, first - base] = term
            total += term
        for count in range(first, last + 1):
            laws[i, count - base] /= total
        spans[i, 0], spans[i, 1], spans[i, 2] = first, last, base


@_loop
def _multiply(out: Floats, to: int, a: Floats, left: int, b: Floats, right: int) -> None:
    for k in range(out.shape[1]):
        real = a[left, k] * b[right, k] - a[left + 1, k] * b[right + 1, k]
        out[to + 1, k] = a[left, k] * b[right + 1, k] + a[left + 1, k] * b[right, k]
        out[to, k] = real


@_loop
def _scale(work: Floats, to: int, by: int) -> None:
    for k in range(work.shape[1]):
        real = work[to, k] * work[by, k] - work[to + 1, k] * work[by + 1, k]
        work[to + 1, k] = work[to, k] * work[by + 1, k] + work[to + 1, k] * work[by, k]
        work[to, k] = real


@_loop
def _square(work: Floats, row: int) -> None:
    for k in range(work.shape[1]):
        real, imaginary = work[row, k], work[row + 1, k]
        work[row, k] = (real - imaginary) * (real + imaginary)
        work[row + 1, k] = 2 * real * imaginary


@_loop
def _add(work: Floats, to: int, amount: float, row: int) -> None:
    for k in range(work.shape[1]):
        work[to, k] += amount * work[row, k]
        work[to + 1, k] += amount * work[row + 1, k]


@_loop
def _fill(work: Floats, row: int, value: float) -> None:
    for k in range(work.shape[1]):
        work[row, k], work[row + 1, k] = value, 0.0


@_loop
def _set_power(work: Floats, exponent: int, coarse: Floats, fine: Floats) -> None:
    """z^exponent from two small tables: exact to rounding, which repeated products are not."""
    step = len(fine) // 2
    exponent %= 4 * work.shape[1]
    _multiply(work, _POWER, coarse, 2 * (exponent // step), fine, 2 * (exponent % step))


@kernel(_nrt=False)
def _whole(i: int, masses: Floats, logs: Floats, wholes: Floats, ready: Bools) -> int:
    """The row of `wholes` that generates the count drawn from `masses[i]`, filled on first use."""
    if not ready[i]:
        ready[i] = True
        for k in range(wholes.shape[1]):
            decay, angle = masses[i] * logs[0, k], masses[i] * logs[1, k]
            radius = math.exp(decay) if decay > -50 else 0.0
            wholes[2 * i, k] = radius * math.cos(angle) if radius else 0.0
            wholes[2 * i + 1, k] = radius * math.sin(angle) if radius else 0.0
    return 2 * i


@_loop
def _rule_for(rivals: int, expected_ties: float, rule_starts: Ints) -> int:
    """The smallest Gauss-Legendre rule that is exact for as many tied rivals as can occur."""
    ties, bound = 0, expected_ties  # Pr(more than k tie) <= expected^(k+1) / (k+1)!
    while ties < rivals and bound > NEGLIGIBLE:
        ties += 1
        bound *= expected_ties / (ties + 1)
    rule = 0
    while rule + 2 < len(rule_starts) and rule_starts[rule + 1] - rule_starts[rule] <= ties // 2:
        rule += 1
    return rule


@_loop
def _integrate(work: Floats, groups: int, repeats: Ints, at_t: Floats, nodes: Floats) -> None:
    """Put the integral over u of the rivals' product, times z^t, into the row `_MEAN`."""
    _fill(work, _MEAN, 0.0)
    for node in range(len(nodes)):
        for k in range(work.shape[1]):
            work[_PRODUCT, k], work[_PRODUCT + 1, k] = work[_POWER, k], work[_POWER + 1, k]
        for group in range(groups):
            tied, row = nodes[node, 0] * at_t[group], _SUMS + 2 * group
            for k in range(work.shape[1]):
                work[_FACTOR, k] = work[row, k] + tied * work[_POWER, k]
                work[_FACTOR + 1, k] = work[row + 1, k] + tied * work[_POWER + 1, k]
            exponent = repeats[group]
            while exponent:
                if exponent & 1:
                    _scale(work, _PRODUCT, _FACTOR)
                exponent >>= 1
                if exponent:
                    _square(work, _FACTOR)
        _add(work, _MEAN, nodes[node, 1], _PRODUCT)


@_loop
def band_chances(
    patterns: tuple[Ints, Ints, Ints, Ints, Ints],
    masses: Floats,
    laws: Floats,
    spans: Ints,
    circle: tuple[Floats, Floats, Floats],
    rules: tuple[Ints, Floats],
    sizes: Ints,
    size_chances: Floats,
    scratch: tuple[Floats, Floats, Floats, Floats, Bools],
    out: Floats,
) -> None:
    """Fill `out[pattern, size]`. Patterns name masses by their index.

    Pattern p has the truth's mass `truths[p]` and the entries `starts[p]:starts[p + 1]`: groups of
    `repeats` equal rivals, largest first, and last its blanks. `rests` is the mass of an entry and
    of all that follow it.
    """
    truths, starts, rivals, repeats, rests = patterns
    logs, coarse, fine = circle
    rule_starts, nodes = rules
    work, below, at_t, wholes, ready = scratch
    points = work.shape[1]
    for p in range(len(truths)):
        truth, start = truths[p], starts[p]
        groups = starts[p + 1] - start - 1
        first = spans[truth, 0]
        last = min(spans[truth, 1], spans[rivals[start], 1] if groups else 0)
        lowest = spans[rivals[start], 0] if groups else 0
        if first > last or lowest > spans[truth, 1]:
            out[p, :] = 1.0 if first > last else 0.0
            continue

        while groups and spans[rivals[start + groups - 1], 1] < first:
            groups -= 1
        _fill(work, _TRUTH, 0.0)
        _fill(work, _WINS, 0.0)
        for group in range(groups):
            _fill(work, _SUMS + 2 * group, 0.0)
            below[group] = 0.0
        lowest = min(first, spans[rivals[start + groups - 1], 0]) if groups else first
        for t in range(lowest, last + 1):
            while groups and spans[rivals[start + groups - 1], 1] < t:
                groups -= 1
            _set_power(work, t, coarse, fine)
            chance = laws[truth, t - spans[truth, 2]] if t >= first else 0.0
            bound, expected_ties, tieable = chance, 0.0, 0
            for group in range(groups):
                rival, repeat = rivals[start + group], repeats[start + group]
                at_t[group] = laws[rival, t - spans[rival, 2]] if t >= spans[rival, 0] else 0.0
                below[group] += at_t[group]
                bound *= below[group] if repeat == 1 else math.pow(below[group], float(repeat))
                expected_ties += repeat * at_t[group]
                tieable += repeat
            _add(work, _TRUTH, chance, _POWER)
            if t and bound > NEGLIGIBLE:
                rule = _rule_for(tieable, expected_ties, rule_starts)
                chosen = nodes[rule_starts[rule] : rule_starts[rule + 1]]
                _integrate(work, groups, repeats[start:], at_t, chosen)
                rest = _whole(rests[start + groups], masses, logs, wholes, ready)
                _multiply(work, _PRODUCT, work, _MEAN, wholes, rest)
                _add(work, _WINS, chance, _PRODUCT)
            for group in range(groups):
                _add(work, _SUMS + 2 * group, at_t[group], _POWER)

        others = _whole(rests[start], masses, logs, wholes, ready)
        _multiply(work, _PRODUCT, work, _TRUTH, wholes, others)
        _add(work, _PRODUCT, -1.0, _WINS)
        for i in range(len(sizes)):
            _set_power(work, sizes[i], coarse, fine)
            total = 0.0
            for k in range(points):
                total += work[_PRODUCT, k] * work[_POWER, k]
                total += work[_PRODUCT + 1, k] * work[_POWER + 1, k]
            loss = total / (points * size_chances[i])
            out[p, i] = 1.0 if loss < _ROUNDING else 0.0 if loss > 1 - _ROUNDING else 1 - loss


def circle_tables(points: int, rate: float, pool: bool) -> tuple[Floats, Floats, Floats]:
    """For z = exp(i pi (2k+1) / 2 points): the log of one unit of mass's generator, and powers.

    These are half of 2 * points evenly spread points; the other half are their conjugates.
    """
    odd, period = 2 * np.arange(points) + 1, 4 * points
    angles = 2 * np.pi / period * np.arange(period)
    cosines, sines = np.cos(angles), np.sin(angles)
    versine = 2 * np.sin(angles[odd] / 2) ** 2
    if pool:
        logs = np.array([-rate * versine, rate * sines[odd]])
    else:
        log_radius = np.log1p(-2 * rate * (1 - rate) * versine) / 2
        logs = np.array([log_radius, np.arctan2(rate * sines[odd], 1 - rate * versine)])

    def powers(exponents: Ints) -> Floats:
        turns = np.outer(exponents, odd) % period
        return np.stack([cosines[turns], sines[turns]], axis=1).reshape(-1, points)

    step = math.isqrt(period) + 1
    return logs, powers(np.arange(0, period, step)), powers(np.arange(step))
