"""Compiled loops that send rows down packed trees (the layout is in `packed_trees`).

A walker is one row in one tree. Hundreds advance side by side, so that the processor always has
independent loads to overlap and no branch depends on a row's values. Indices in the inner loops
are unsigned, which spares Numba's test for negative ones. Those loops call no function of ours:
counting the references to its arrays would take twice as long as the work.
"""

from typing import Any, TypeAlias

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.base.kernels import kernel

# Nodes, roots, typical depth, each tree's first mixed leaf, and the shares of the mixed leaves.
Forest: TypeAlias = tuple[Any, Ints, int, Ints, Floats]

# A key is an unsigned integer that sorts as its float32 does, with both zeros at ZERO_KEY.
ZERO_KEY = 0x8000_0000
# The key of infinity. No key exceeds it, so a walker stays where the threshold is LEAF + code.
LEAF = ZERO_KEY + 0x7F80_0000
FINITE, HAS_NAN, HAS_INFINITY = range(3)

_WALKERS = 512  # their state, their rows and the top of their trees share the first cache
_FEWEST_TREES = 4  # a row that is in the cache goes down at least so many trees
_NODES_PER_ROW = 256  # fetching so many nodes costs about what one row's cache misses do
_TREES_AHEAD = 16  # a lone row goes down so many trees at once

Index: Any = np.uint64


@kernel()
def fill_keys(values: Floats, columns: Ints, keys: Ints) -> int:
    """Write the keys of `columns`, and say whether any value at all is NaN or infinite.

    Where `keys` is twice as wide as `columns`, a NaN is lowest in the first half and highest in
    the second. A node then sends it either way by the half that it reads.
    """
    width = len(columns)
    found = FINITE
    for row in range(len(values)):
        finite = True
        for column in range(values.shape[1]):
            finite &= bool(abs(np.float32(values[row, column])) < np.inf)
        for place in range(width):
            bits = np.float32(values[row, columns[place]]).view(np.int32)
            keys[row, place] = ZERO_KEY + (bits if bits >= 0 else -(bits & 0x7FFF_FFFF))
        for place in range(keys.shape[1] - width):
            missing = np.isnan(values[row, columns[place]])
            keys[row, width + place] = LEAF if missing else keys[row, place]
            keys[row, place] = 0 if missing else keys[row, place]
        if not finite:
            found = HAS_NAN
            for column in range(values.shape[1]):
                if np.isinf(np.float32(values[row, column])):
                    return HAS_INFINITY
    return found


@kernel()
def sum_shares(forest: Forest, keys: Ints, trees: Ints) -> Floats:
    """Rows x classes: the class shares of `trees`, added in that order."""
    sums = np.zeros((len(keys), forest[4].shape[1]))
    _add_trees(forest, keys, trees, _count_to(len(keys)), sums, _new_state())
    return sums


@kernel()
def settle_rows(
    forest: Forest, keys: Ints, order: Ints, checkpoints: Ints, leads: Floats
) -> tuple[Ints, Ints]:
    """Ask trees in `order` until, at a checkpoint, a row's leader is `leads` ahead of the rest.

    Return each row's class, or -1 if it never had such a lead, and the number of trees asked.
    """
    count = len(keys)
    rows, due, state = _count_to(count), _count_to(count), _new_state()
    sums = np.zeros((count, forest[4].shape[1]))
    labels, used = np.full(count, -1), np.full(count, len(order))
    shortfalls = np.zeros(count)
    asked = 0
    for stage in range(len(checkpoints)):
        _add_trees(forest, keys, order[asked : checkpoints[stage]], rows[:count], sums, state)
        asked = checkpoints[stage]
        count = _drop_settled(
            rows[:count], sums, asked, leads[stage], shortfalls, due, labels, used
        )
        if count == 0:
            break
    return labels, used


@kernel()
def settle_row(
    forest: Forest, keys: Ints, order: Ints, checkpoints: Ints, leads: Floats
) -> tuple[int, int]:
    """`settle_rows` for a lone row.

    One row waits for memory at every step, so it walks trees ahead of the checkpoints, and they
    share the wait.
    """
    rows, sums, state = _count_to(1), np.zeros((1, forest[4].shape[1])), _new_state()
    due, shortfalls = _count_to(1), np.zeros(1)
    labels, used = np.full(1, -1), np.full(1, len(order))
    asked = first = walked = 0
    for stage, checkpoint in enumerate(checkpoints):
        while asked < checkpoint:
            if asked == walked:
                first = asked
                walked += min(max(_TREES_AHEAD, checkpoint - asked), _WALKERS)
                _walk(forest, keys, order[first:walked], rows, state)
            end = min(checkpoint, walked)
            _add_leaves(forest, order[asked:end], rows, state[0, asked - first :], sums)
            asked = end
        if not _drop_settled(rows, sums, asked, leads[stage], shortfalls, due, labels, used):
            break
    return labels[0], used[0]


@kernel()
def write_codes(forest: Forest, keys: Ints, out: Ints) -> None:
    """Write to `out[row, tree]` the code of the leaf that the row reaches."""
    trees, rows, state = _count_to(len(forest[1])), _count_to(len(keys)), _new_state()
    together = 16  # a cache line of the output
    for first_tree in range(0, len(trees), together):
        some_trees = trees[first_tree : first_tree + together]
        _fetch(forest, some_trees, len(rows), state)
        for first_row in range(0, len(rows), _WALKERS // together):
            some_rows = rows[first_row : first_row + _WALKERS // together]
            _walk(forest, keys, some_trees, some_rows, state)
            for place in range(len(some_rows)):
                for line in range(len(some_trees)):
                    leaf = state[0, line * len(some_rows) + place]
                    out[some_rows[place], some_trees[line]] = leaf - LEAF


@kernel()
def _count_to(count: int) -> Ints:
    numbers = np.empty(count, np.uint32)
    for number in range(count):
        numbers[number] = number
    return numbers


@kernel()
def _new_state() -> Ints:
    # The padding keeps the four lines from falling on the same sets of the cache.
    return np.empty((4, _WALKERS + 48), np.uint32)


@kernel()
def _walk(forest: Forest, keys: Ints, trees: Ints, rows: Ints, state: Ints) -> None:
    """Leave in `state[0]` the threshold of each row's leaf in each tree, tree after tree."""
    nodes, roots, depth = forest[:3]
    flat_keys = keys.reshape(keys.size)
    leaves, at, starts, slots = state[0], state[1], state[2], state[3]
    count = Index(0)
    for tree in trees:
        root = roots[tree]
        for place in range(len(rows)):
            walker = count + Index(place)
            at[walker], starts[walker], slots[walker] = root, rows[place] * keys.shape[1], walker
        count += Index(len(rows))

    double_steps = (depth + 1) // 2
    while count:
        for _ in range(double_steps):
            for walker in range(count):
                here, start = Index(at[walker]), Index(starts[walker])
                for _ in range(2):
                    node = nodes[here]
                    right = flat_keys[start + Index(node.column)] > node.threshold
                    here += Index(node.jump) + Index(right)
                at[walker] = here
        # Copy every walker, but keep only those still on their way: this needs no branch.
        kept = Index(0)
        for walker in range(count):
            here, slot = at[walker], slots[walker]
            node = nodes[here]
            going = Index(node.jump != 0)
            leaves[slot] = node.threshold
            at[kept], starts[kept], slots[kept] = here, starts[walker], slot
            kept += going
        count, double_steps = kept, 2


@kernel()
def _fetch(forest: Forest, trees: Ints, rows: int, state: Ints) -> None:
    """Read trees from end to end, which fills the cache far faster than the walkers' misses do."""
    nodes, roots = forest[:2]
    seen = 0
    for tree in trees:
        end = roots[tree + 1] if tree + 1 < len(roots) else len(nodes)
        if end - roots[tree] < rows * _NODES_PER_ROW:
            for here in range(roots[tree], end, 8):
                seen += nodes[Index(here)].jump
    state[0, -1] = seen  # or the compiler drops the reads


@kernel()
def _add_trees(
    forest: Forest, keys: Ints, trees: Ints, rows: Ints, sums: Floats, state: Ints
) -> None:
    """Add the class shares of the leaves that `rows` reach, in the order of `trees`."""
    together = max(_FEWEST_TREES, _WALKERS // len(rows))
    for first_tree in range(0, len(trees), together):
        some_trees = trees[first_tree : first_tree + together]
        _fetch(forest, some_trees, len(rows), state)
        height = _WALKERS // len(some_trees)
        for first_row in range(0, len(rows), height):
            some_rows = rows[first_row : first_row + height]
            _walk(forest, keys, some_trees, some_rows, state)
            _add_leaves(forest, some_trees, some_rows, state[0], sums)


@kernel()
def _add_leaves(forest: Forest, trees: Ints, rows: Ints, leaves: Ints, sums: Floats) -> None:
    first_mixed, mixed = forest[3:]
    classes, slot = Index(sums.shape[1]), Index(0)
    for tree in trees:
        for row in rows:
            code = Index(leaves[slot]) - Index(LEAF)
            slot += Index(1)
            if code < classes:
                sums[row, code] += 1.0
            else:
                leaf = Index(first_mixed[tree]) + code - classes
                for label in range(classes):
                    sums[row, label] += mixed[leaf, label]


@kernel()
def _drop_settled(
    rows: Ints,
    sums: Floats,
    asked: int,
    needed: float,
    shortfalls: Floats,
    due: Ints,
    labels: Ints,
    used: Ints,
) -> int:
    """Label the rows that have the `needed` lead. Move the others to the front and count them.

    A row's shortfall is the trees asked less its lead, at its last check. It never shrinks, so a
    row that is far from the mark can skip the next checks.
    """
    checks = Index(0)
    for row in rows:
        due[checks] = row
        checks += Index(asked - shortfalls[row] >= needed)
    for row in due[:checks]:
        leader, best, second = 0, -np.inf, -np.inf
        for label in range(sums.shape[1]):  # min and max would spend time on NaN
            share = sums[row, label]
            lesser = share if share < best else best
            leader = label if share > best else leader
            second = lesser if lesser > second else second
            best = share if share > best else best
        shortfalls[row] = asked - (best - second)
        if best - second >= needed:
            labels[row], used[row] = leader, asked
    kept = 0
    for row in rows:
        rows[Index(kept)] = row
        kept += labels[row] < 0
    return kept
