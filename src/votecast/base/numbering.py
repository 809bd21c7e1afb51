"""Numbering distinct keys in the order in which they first appear."""

import numpy as np

from votecast.base.arrays import Ints, read_only
from votecast.base.kernels import kernel


class Numbering:
    """A hash table whose keys are two well-mixed 64-bit words, such as two hashes of a text."""

    def __init__(self) -> None:
        self.length = 0
        self._slots = np.full(16, -1, np.int32)
        self._keys = np.empty((8, 2), np.uint64)

    def number(self, first: Ints, second: Ints) -> tuple[Ints, Ints]:
        """Each key's number, and the places of the keys that were new."""
        words = read_only(first), read_only(second)
        numbers, places = np.empty(len(first), np.int32), np.empty(len(first), np.int32)
        known, done = self.length, 0
        while done < len(first):
            if self.length == len(self._keys):
                self._grow()
            done, self.length = _number(
                *words, done, self._slots, self._keys, self.length, known, numbers, places
            )
        return numbers, places[: self.length - known]

    def _grow(self) -> None:
        keys = np.empty((4 * len(self._keys), 2), np.uint64)
        keys[: self.length] = self._keys
        self._keys, self._slots = keys, np.full(2 * len(keys), -1, np.int32)
        _place(self._slots, keys, self.length)


@kernel()
def _number(
    first: Ints,
    second: Ints,
    start: int,
    slots: Ints,
    keys: Ints,
    length: int,
    known: int,
    numbers: Ints,
    places: Ints,
) -> tuple[int, int]:
    """Go on until the rows end or the table is full; return how far, and the table's length."""
    mask = len(slots) - 1
    for row in range(start, len(first)):
        slot = np.int64(first[row] >> np.uint64(32)) & mask
        number = slots[slot]
        while number >= 0 and (keys[number, 0] != first[row] or keys[number, 1] != second[row]):
            slot = (slot + 1) & mask
            number = slots[slot]
        if number < 0:
            if length == len(keys):
                return row, length
            number = slots[slot] = length
            keys[number, 0], keys[number, 1], places[number - known] = first[row], second[row], row
            length += 1
        numbers[row] = number
    return len(first), length


@kernel()
def _place(slots: Ints, keys: Ints, length: int) -> None:
    mask = len(slots) - 1
    for number in range(length):
        slot = np.int64(keys[number, 0] >> np.uint64(32)) & mask
        while slots[slot] >= 0:
            slot = (slot + 1) & mask
        slots[slot] = number
