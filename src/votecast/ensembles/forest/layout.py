"""How packed trees lie in memory. The kernels compile these values in, and pickles hold them.

A node is a threshold and a link, with a column in its lower half and a jump in its upper half. Its
left child lies `jump` nodes further on and its right child next to that, so one step is
`node += jump + (key > threshold)`.

A leaf has no jump and the threshold `LEAF + code`, which no key exceeds. A code below the number
of classes is the one class of a pure leaf. The codes after that count the tree's mixed leaves.
"""

from typing import Any, TypeAlias

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.base.errors import VotecastError

# Nodes, roots, each tree's first mixed leaf, and the shares of the mixed leaves.
Forest: TypeAlias = tuple[Any, Ints, Ints, Floats]
# The checkpoints, and at each the lead that exits and the first class's handicap.
Plan: TypeAlias = tuple[Ints, Floats, Floats]

# A key is an unsigned integer that sorts as its float32 does, with both zeros at ZERO_KEY.
ZERO_KEY = 0x8000_0000
# The key of infinity. No key exceeds it, so a row stays where the threshold is LEAF + code.
LEAF = ZERO_KEY + 0x7F80_0000
FINITE, HAS_NAN, HAS_INFINITY = range(3)

SHARE_ERROR = 1e-9  # how far rounding may have taken a leaf's shares outside [0, 1]
TOGETHER = 5  # trees that are walked at once


def make_nodes(threshold: Ints, column: Ints, jump: Ints) -> Any:
    """Nodes of 8 bytes, or of 12 where a column (doubled, for NaN) or a jump needs 32 bits."""
    if len(jump) >= 2**32:
        raise VotecastError(f"A forest of {len(jump):,} nodes is too large. Use fewer trees.")
    half = 16 if max(2 * int(column.max()) + 1, int(jump.max())) < 2**16 else 32
    link = np.dtype(f"u{half // 4}")
    nodes = np.empty(len(jump), [("threshold", "u4"), ("link", link)])
    nodes["threshold"], nodes["link"] = threshold, jump.astype(link) << half | column.astype(link)
    return nodes


def node_parts(nodes: Any) -> tuple[Ints, Ints, Ints]:
    """The arguments of `make_nodes`."""
    link, size = nodes["link"], nodes["link"].itemsize // 2
    return nodes["threshold"].copy(), link.astype(f"u{size}"), (link >> 8 * size).astype(f"u{size}")


def keys_of(values: Floats) -> Ints:
    """Keys of the largest float32 at or below each value, which splits float32s alike."""
    largest = np.finfo(np.float32).max  # an infinite threshold parts NaN from all the rest
    nearest = values.clip(-largest, largest).astype(np.float32)
    bits = nearest.view(np.int32).astype(np.int64)
    keys = ZERO_KEY + np.where(bits >= 0, bits, -(bits & 0x7FFF_FFFF))
    return (keys - (nearest > values)).astype(np.uint32)
