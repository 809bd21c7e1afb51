"""The paper's Table 1: which voter is right on which item."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from votecast.base.arrays import Bools, Floats
from votecast.base.errors import VotecastError, check_count, check_share
from votecast.base.text import counted
from votecast.theory import checks, strategy
from votecast.theory.distribution import Distribution, Estimate
from votecast.theory.independent import gathered
from votecast.theory.items import ItemAccuracies, Seed, generator
from votecast.theory.majority import plain
from votecast.theory.shared_draws import Pool
from votecast.theory.shared_variance import shared_variance
from votecast.theory.weights import Weights

_MAX_SCANNED_SIZE = 10_001


class MonteCarloMatrix(ItemAccuracies):
    """`correct[k, j]` says whether voter j is right on item k.

    Ensembles draw voters with replacement by `voter_weights` (q), and are scored on items by
    `item_weights` (d). Both are scaled to sum to 1 and are summed exactly: weights of 0.1 and 0.2
    tie with one of 0.3. Everything that `ItemAccuracies` offers is here too.

    >>> matrix = MonteCarloMatrix([[1, 1, 0], [1, 0, 1], [0, 1, 1]])
    >>> round(matrix.best_single, 3), matrix.limit, matrix.rough_rule().advice
    (0.667, 1.0, 'combine')

    References
    ----------
    Esposito and Saitta (2004), A Monte Carlo Analysis of Ensemble Classification, section 3.
    """

    def __init__(
        self,
        correct: ArrayLike,
        *,
        item_weights: ArrayLike | None = None,
        voter_weights: ArrayLike | None = None,
    ) -> None:
        self._correct = _as_marks(correct)
        self._voters = Weights.read("voter_weights", voter_weights, self._correct.shape[1], "voter")
        self._right = self._voters.row_sums(self._correct)
        super().__init__(self._voters.share(self._right), item_weights=item_weights)
        # From whole numbers, so that the sign is right even where p rounds to 1/2.
        self._margins = checks.read_only(self._voters.share(2 * self._right - self._voters.total))

    def __repr__(self) -> str:
        items, voters = self._correct.shape
        return (
            f"MonteCarloMatrix({counted(items, 'item')}, {counted(voters, 'voter')}, single "
            f"{self.single:.4g}, best single {self.best_single:.4g}, limit {self.limit:.4g})"
        )

    @property
    def correct(self) -> Bools:
        """M, items by voters."""
        return self._correct

    @property
    def voter_weights(self) -> Floats:
        """q, scaled to sum to 1."""
        return self._voters.shares

    @cached_property
    def voter_accuracies(self) -> Floats:
        """r_j, equation (3): the accuracy of each voter."""
        return checks.read_only(self._items.share(self._items.row_sums(self._correct.T)))

    @cached_property
    def single(self) -> float:
        """r, equation (4): the accuracy of one vote."""
        right = self._items.units.astype(object) @ self._right.astype(object)
        return int(right) / (self._items.total * self._voters.total)

    @property
    def best_single(self) -> float:
        """tau: the best voter's accuracy. On other items that voter will tend to do worse."""
        return self.place().best_single

    def place(self) -> strategy.Place:
        """The place in Figure 1, (tau, rho)."""
        return strategy.figure_place(
            self.strict_limit, self.voter_accuracies, self.voter_weights, tolerance=0
        )

    def share_reaching(self, target: float | None = None) -> float:
        """chi: the chance that one drawn voter is as accurate as `target`, by default rho."""
        bar = self.strict_limit if target is None else check_share("target", target)
        return self._voters.mass(self.voter_accuracies >= bar)

    def selection_chance(self, size: ArrayLike, *, target: float | None = None) -> Any:
        """eta_T = 1 - (1 - chi)^T: the chance that some of `size` drawn voters reaches `target`."""
        with np.errstate(divide="ignore"):
            log_miss = np.log1p(-self.share_reaching(target))
        return plain(0.0 - np.expm1(checks.as_sizes(size) * log_miss))

    def best_of(self, size: int) -> Distribution:
        """tau_T, the accuracy of the best of `size` drawn voters: Pr(tau_T <= v) = F(v)^T."""
        size = checks.check_size(size)
        drawn = self.voter_weights > 0
        values, q = gathered(self.voter_accuracies[drawn], self.voter_weights[drawn])
        below, above = np.cumsum(q), np.append(np.cumsum(q[:0:-1])[::-1], 0.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_below = np.where(below < 0.5, np.log(below), np.log1p(-above))
            # F(v)^T - F(v-)^T as a product, since the difference would cancel.
            chances = np.exp(size * log_below) * -np.expm1(size * np.log1p(-q / below))
        return Distribution(values, chances)

    def rough_rule(self) -> strategy.RoughRule:
        """The paper's rule for selection against combination. It speaks of large sizes only."""
        rule = strategy.rough_rule(
            self.single, self.strict_limit, self.voter_accuracies, self.voter_weights, tolerance=0
        )
        return replace(rule, share_reaching=self.share_reaching())  # summed without rounding

    def precise_rule(
        self,
        target: float | None = None,
        *,
        risk: float = 0.05,
        max_size: int = 501,
        rng: Seed = 0,
    ) -> strategy.PreciseRule:
        """The draws that each strategy needs to reach `target` (by default rho) but for `risk`.

        Selection keeps the best voter drawn. Combination lets the drawn voters answer all items
        together, and is tried at every odd size up to `max_size`.
        """
        bar = self.strict_limit if target is None else check_share("target", target)
        risk = check_share("risk", risk, zero=False, one=False)
        max_size = check_count("max_size", max_size, most=_MAX_SCANNED_SIZE)
        selection = strategy.selection_size(self.share_reaching(bar), risk)
        combination, runs = self._pool.size_reaching(bar, risk, max_size, generator(rng))
        advice = strategy.cheaper(selection, combination, max_size)
        return strategy.PreciseRule(advice, selection, combination, runs)

    @cached_property
    def _pool(self) -> Pool:
        return Pool.of(self._correct, self._items, self._voters)

    def _shared_variance(self, size: int, ties: str, rng: np.random.Generator) -> Estimate:
        return shared_variance(self._pool, self._p, size, ties, rng)

    def _shared_distribution(self, size: int, ties: str, rng: np.random.Generator) -> Distribution:
        return self._pool.distribution(size, ties, rng)


def _as_marks(correct: ArrayLike) -> Bools:
    marks = checks.as_numbers("correct", correct)
    if marks.ndim != 2 or not marks.size:
        raise VotecastError(
            "correct must have a row for each item and a column for each voter, and at least one "
            f"of each; its shape is {marks.shape}. For the items' accuracies alone, use "
            "ItemAccuracies."
        )
    if marks.dtype != np.bool_:
        checks.require("correct", marks, (marks == 0) | (marks == 1), "1 (right) or 0 (wrong)")
    return checks.read_only(np.array(marks, dtype=np.bool_, order="C"))
