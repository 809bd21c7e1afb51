"""A small chart in plain text."""

import math
from collections.abc import Callable, Sequence

from votecast.base.text import percent


def line_chart(
    xs: Sequence[float],
    ys: Sequence[float],
    *,
    marks: Sequence[str] | None = None,
    x_name: str = "votes",
    y_label: Callable[[float], str] = percent,
    width: int = 56,
    height: int = 7,
) -> str:
    """Plot ys over rising, positive xs on a log scale. Each point may have its own mark."""
    logs = [math.log(x) for x in xs]
    span, bottom, top = logs[-1] - logs[0] or 1.0, min(ys), max(ys)
    if y_label(bottom) == y_label(top):
        height = 1
    grid = [[" "] * width for _ in range(height)]
    for point, (log, y) in enumerate(zip(logs, ys, strict=True)):
        row = round((top - y) / (top - bottom) * (height - 1)) if height > 1 else 0
        grid[row][round((log - logs[0]) / span * (width - 1))] = marks[point] if marks else "*"

    labels = {height - 1: y_label(bottom), 0: y_label(top)}
    margin = max(map(len, labels.values())) + 2
    lines = [
        f"{labels.get(row, ''):>{margin}} |{''.join(cells)}".rstrip()
        for row, cells in enumerate(grid)
    ]
    first, last = f"{xs[0]:,.6g}", f"{xs[-1]:,.7g}"
    name = f"{x_name} (log scale)".center(width - len(first) - len(last))
    indent = " " * (margin + 1)
    return "\n".join([*lines, f"{indent}+{'-' * width}", f"{indent} {first}{name}{last}"])
