"""Sorting and grouping rows that are held as columns of small integers."""

import numpy as np

from votecast.base.arrays import Bools, Floats, Ints


def order_by(*columns: Ints) -> Ints:
    """The stable order of rows by these non-negative columns, the first counting most."""
    rows = len(columns[0])
    if are_in_order(*columns):
        return np.arange(rows)
    widths = [int(column.max(initial=0)).bit_length() for column in columns]
    row_width = rows.bit_length()
    if sum(widths) + row_width > 63:
        if len(columns) == 1:
            return np.argsort(columns[0], kind="stable")
        order = order_by(*columns[1:])
        return order[order_by(columns[0][order])]
    # One plain sort of packed words is several times faster than any indirect sort.
    packed = columns[0].astype(np.int64)
    for column, width in zip(columns[1:], widths[1:], strict=True):
        packed <<= width
        packed |= column
    packed <<= row_width
    packed |= np.arange(rows)
    packed.sort()
    packed &= (1 << row_width) - 1
    return packed


def are_in_order(*columns: Ints) -> bool:
    tied = np.ones(len(columns[0]), bool)[1:]
    for column in columns:
        if (tied & (column[1:] < column[:-1])).any():
            return False
        tied &= column[1:] == column[:-1]
    return True


def run_openers(*columns: Ints) -> Bools:
    """Which rows differ from the row before."""
    opens = np.zeros(len(columns[0]), bool)
    opens[:1] = True
    for column in columns:
        opens[1:] |= column[1:] != column[:-1]
    return opens


def run_numbers(opens: Bools) -> Ints:
    numbers = np.cumsum(opens, dtype=np.int32)
    numbers -= 1
    return numbers


def sums_by(groups: Ints, values: Floats | Ints | Bools | None, length: int = 0) -> Floats:
    """`np.bincount` with weights, which gives integers where there are no rows."""
    return np.bincount(groups, values, length).astype(np.float64, copy=False)


def ranks_of(order: Ints) -> Ints:
    """Where each row went: the inverse of an order."""
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return ranks
