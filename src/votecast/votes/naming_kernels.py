"""Passes over every vote. Each is given as its counted row and its voter's code."""

from votecast.base.arrays import Bools, Ints
from votecast.base.kernels import kernel


@kernel()
def count_votes(rows: Ints, codes: Ints, row_items: Ints, sizes: Ints, voted: Bools) -> None:
    for vote in range(len(rows)):
        sizes[row_items[rows[vote]]] += 1
        voted[codes[vote]] = True


@kernel()
def take_seats(
    rows: Ints, codes: Ints, row_items: Ints, seats: Ints, starts: Ints, taken: Bools
) -> bool:
    """Whether the voter with seat s finds place s of each of their items there, and free."""
    for vote in range(len(rows)):
        item = row_items[rows[vote]]
        place = starts[item] + seats[codes[vote]]
        if place >= starts[item + 1] or taken[place]:
            return False
        taken[place] = True
    return True


@kernel()
def file_by_item(
    rows: Ints,
    codes: Ints,
    row_items: Ints,
    row_cells: Ints,
    voters: Ints,
    starts: Ints,
    places: Ints,
    out: Ints,
) -> bool:
    """Put each vote's voter and cell at its item's next place. Return whether voters then rise."""
    rising = True
    for vote in range(len(rows)):
        item = row_items[rows[vote]]
        place, voter = places[item], voters[codes[vote]]
        out[0, place], out[1, place] = voter, row_cells[rows[vote]]
        rising &= place == starts[item] or out[0, place - 1] < voter
        places[item] += 1
    return rising
