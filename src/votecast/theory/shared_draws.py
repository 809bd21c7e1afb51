"""One ensemble for all items, as in bagging: its accuracy over every draw, or over many."""

import math
from dataclasses import dataclass

import numpy as np

from votecast.base.arrays import Bools, Floats, Ints
from votecast.base.errors import VotecastError
from votecast.base.progress import progress
from votecast.theory.distribution import Distribution, simulated
from votecast.theory.independent import gathered, weighted_count
from votecast.theory.strategy import ROUNDING
from votecast.theory.weights import Units, Weights

_MAX_ENSEMBLES = 250_000
_MAX_TIE_PATTERNS = 2_000
_BLOCK_CELLS = 1 << 22
_SCAN_RUNS = 4_000
_MAX_SCAN = 10**7  # items times the largest size scanned


def distinct_rows(matrix: Bools) -> tuple[Ints, Ints]:
    """The first row of each kind and the kind of each row, in an order set by their contents."""
    packed = np.ascontiguousarray(np.packbits(matrix, axis=1))
    keys = packed.view(np.dtype((np.void, packed.shape[1]))).ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


@dataclass(frozen=True)
class Pool:
    """A matrix without the voters that are never drawn, and with equal voters merged."""

    correct: Bools
    q: Floats
    items: Weights

    @classmethod
    def of(cls, correct: Bools, items: Weights, voters: Weights) -> "Pool":
        drawn = np.flatnonzero(voters.shares > 0)
        first, kinds = distinct_rows(correct.T[drawn])
        q = np.bincount(kinds, voters.shares[drawn])
        return cls(correct[:, drawn[first]], q / q.sum(), items)

    def distribution(self, size: int, ties: str, rng: np.random.Generator) -> Distribution:
        return self._enumerated(size, ties) or simulated(self.simulate(size, ties, rng))

    def simulate(self, size: int, ties: str, rng: np.random.Generator) -> Floats:
        """The accuracies of many ensembles. A larger matrix gets fewer, to bound the time."""
        items, voters = self.correct.shape
        runs = int(np.clip(5e10 // ((items + 1000) * (voters + 100)), 400, 20_000))
        batch = max(1, min(8 * _BLOCK_CELLS // items, _BLOCK_CELLS // voters))
        sums = []
        with progress("Simulating ensembles", runs) as advance:
            for start in range(0, runs, batch):
                counts = rng.multinomial(size, self.q, min(batch, runs - start))
                won, tied = self._outcomes(counts, size)
                if ties == "split" and size % 2 == 0:
                    won[tied] = rng.random(np.count_nonzero(tied)) < 0.5
                sums.append(self.items.row_sums(won))
                advance(len(counts))
        return self.items.share(np.concatenate(sums))

    def size_reaching(
        self, target: float, risk: float, max_size: int, rng: np.random.Generator
    ) -> tuple[int | None, int | None]:
        """The least odd size that misses `target` with a chance of at most `risk`, and the
        simulated runs behind it. Sizes are tried in turn, as that chance can rise again."""
        for size in range(1, max_size + 1, 2):
            law = self._enumerated(size, "wrong")
            if law is None:
                return self._scan(size, max_size, target, risk, rng), _SCAN_RUNS
            if law.probabilities[law.values < target].sum() <= risk * (1 + ROUNDING):
                return size, None
            if len(self.q) == 1:  # every size gives the same ensemble
                break
        return None, None

    def _scan(
        self, first: int, last: int, target: float, risk: float, rng: np.random.Generator
    ) -> int | None:
        """Grow simulated ensembles two voters at a time."""
        items = len(self.correct)
        if risk * _SCAN_RUNS < 10:
            raise VotecastError(
                f"From size {first} this matrix must be simulated, and {_SCAN_RUNS:,} runs cannot "
                f"confirm a risk of {risk}. Use a risk of at least {10 / _SCAN_RUNS}."
            )
        if items * last > _MAX_SCAN:
            raise VotecastError(
                f"Scanning {items:,} items up to size {last:,} would take too long. Pass "
                f"max_size={max(1, _MAX_SCAN // items):,} or less, or use a sample of the items."
            )
        columns = np.ascontiguousarray(self.correct.T)
        misses = np.zeros(last + 1, np.int64)
        batch = max(1, _BLOCK_CELLS // items)
        with progress("Growing ensembles", _SCAN_RUNS * last) as advance:
            for start in range(0, _SCAN_RUNS, batch):
                runs = min(batch, _SCAN_RUNS - start)
                right = np.zeros((runs, items), np.int16)
                for size in range(1, last + 1):
                    right += columns[rng.choice(len(self.q), runs, p=self.q)]
                    advance(runs)
                    if size % 2 == 0 or size < first:
                        continue
                    accuracies = self.items.share(self.items.row_sums(right > size // 2))
                    misses[size] += np.count_nonzero(accuracies < target)
                    if start + runs == _SCAN_RUNS and misses[size] <= risk * _SCAN_RUNS:
                        return size
        return None

    def _outcomes(self, counts: Ints, size: int) -> tuple[Bools, Bools]:
        """For each ensemble and item: whether more than half are right, and exactly half."""
        exact = np.float32 if size < 1 << 23 else np.float64
        doubled = (2 * counts).astype(exact)
        won, tied = np.empty((2, len(counts), len(self.correct)), np.bool_)
        rows = max(1, _BLOCK_CELLS // max(counts.shape))
        for start in range(0, len(self.correct), rows):
            part = slice(start, start + rows)
            right = doubled @ self.correct[part].T.astype(exact)
            won[:, part], tied[:, part] = right > size, right == size
        return won, tied

    def _enumerated(self, size: int, ties: str) -> Distribution | None:
        """The exact distribution, or None if there are too many different ensembles."""
        if size == 1 or len(self.q) == 1:
            sums, chances = gathered(self.items.row_sums(self.correct.T), self.q)
            return Distribution(self.items.share(sums), chances)
        items, voters = self.correct.shape
        if voters > 200 or size > _MAX_ENSEMBLES:
            return None
        ensembles = math.comb(size + voters - 1, voters - 1)
        if ensembles > _MAX_ENSEMBLES or ensembles * items > 8 * _BLOCK_CELLS:
            return None
        counts, chances = _all_ensembles(size, self.q)
        won, tied = self._outcomes(counts, size)
        sums = self.items.row_sums(won)
        if ties == "split" and tied.any():
            law = _with_coins(sums, chances, tied, self.items)
        else:
            law = gathered(sums, chances)
        return None if law is None else Distribution(self.items.share(law[0]), law[1])


def _with_coins(
    sums: Units, chances: Floats, tied: Bools, items: Weights
) -> tuple[Units, Floats] | None:
    """Add a fair coin for each tied item of each ensemble; None if that has too many outcomes."""
    first: Ints
    kinds: Ints
    if items.equal:  # only the number of ties matters
        _, first, kinds = np.unique(tied.sum(axis=1), return_index=True, return_inverse=True)
    else:
        first, kinds = distinct_rows(tied)
    if len(first) > _MAX_TIE_PATTERNS:
        return None
    all_sums, all_chances, outcomes = [], [], 0
    for kind, row in enumerate(first):
        half = np.full(np.count_nonzero(tied[row]), 0.5)
        coins = weighted_count(half, half, items.units[tied[row]])
        won, won_chances = gathered(sums[kinds == kind], chances[kinds == kind])
        if coins is None or (outcomes := outcomes + len(won) * len(coins[0])) > _BLOCK_CELLS:
            return None
        all_sums.append(np.add.outer(won, coins[0]).ravel())
        all_chances.append(np.outer(won_chances, coins[1]).ravel())
    return gathered(np.concatenate(all_sums), np.concatenate(all_chances))


def _all_ensembles(size: int, q: Floats) -> tuple[Ints, Floats]:
    """Every way to share `size` draws among the voters, with its multinomial chance."""
    from scipy.special import gammaln

    counts, left = np.zeros((1, 0), np.int32), np.array([size])
    for _ in range(len(q) - 1):
        parents = np.repeat(np.arange(len(left)), left + 1)
        taken = np.arange(len(parents)) - (np.cumsum(left + 1) - left - 1)[parents]
        counts, left = np.column_stack([counts[parents], taken]), left[parents] - taken
    counts = np.column_stack([counts, left])
    logs = counts @ np.log(q) - gammaln(np.arange(size + 1) + 1)[counts].sum(axis=1)
    chances = np.exp(logs - logs.max())
    return counts, chances / chances.sum()
