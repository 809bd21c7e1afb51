"""A calibrated rule in words, a table and a small chart."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from votecast.analysis.intervals import Estimate
from votecast.base.chart import line_chart
from votecast.base.text import counted, notes_text, percent, points, table
from votecast.stopping.calibration.measured import FixedSize, Measured

if TYPE_CHECKING:
    from votecast.stopping.calibration.calibrated import Calibrated


def summary(rule: "Calibrated") -> str:
    measured = rule.measured
    unanimous = next((n for n in range(1, rule.budget) if rule._stops(n, n, 0, n)), None)
    promise = (
        f"A rule that changes at most {100 * rule.max_changed:g}% of the answers of "
        f"{counted(rule.budget, 'vote')}, on average over pilots."
    )
    if unanimous:
        first = "at the first answer" if unanimous == 1 else f"after {unanimous} equal votes"
        promise += f"\nAt the earliest it stops {first}."
    sections = [
        promise,
        f"On {counted(measured.items, 'item')}, each left out of the fit in turn:\n"
        + _estimates(measured, rule.budget),
        "Beside fixed sizes:\n" + _beside_fixed(measured),
        _chart(measured) if rule.budget > 2 else "",
        notes_text(measured.notes),
    ]
    return "\n\n".join(section for section in sections if section)


def _changed(share: float) -> str:
    return percent(share, 2)


def _estimates(measured: Measured, budget: int) -> str:
    lines: list[tuple[str, Estimate | None, Callable[[float], str]]] = [
        ("votes an item", measured.size, "{:.1f}".format),
        ("changed answers", measured.changed, _changed),
        ("accuracy", measured.accuracy, percent),
        (f"points against {counted(budget, 'vote')}", measured.accuracy_change, points),
    ]
    rows = [
        (name, shown(value.value), f"{shown(value.low)} to {shown(value.high)}")
        for name, value, shown in lines
        if value
    ]
    return table(("", "mean", "95% interval"), rows, left=1)


def _beside_fixed(measured: Measured) -> str:
    """One vote, the fixed sizes that cost as much and that change as little, and the budget."""
    fixed = measured.fixed
    as_safe = next((row.size for row in fixed if row.changed <= measured.changed.value), len(fixed))
    sizes = sorted({1, round(measured.size.value), as_safe, len(fixed)})
    accuracy = measured.accuracy.value if measured.accuracy else None
    lines = [("this rule", measured.size.value, measured.changed.value, accuracy)]
    lines += [(f"always {n}", n, fixed[n - 1].changed, fixed[n - 1].accuracy) for n in sizes]
    rows = [
        (name, f"{size:.1f}", _changed(changed), "" if right is None else percent(right))
        for name, size, changed, right in lines
    ]
    return table(("", "votes", "changed", "accuracy" if measured.accuracy else ""), rows, left=1)


def height(row: FixedSize) -> float:
    """What a chart shows: accuracy, or without truth the share of answers that stay the same."""
    return 1 - row.changed if row.accuracy is None else row.accuracy


def rule_height(measured: Measured) -> Estimate:
    changed = measured.changed
    return measured.accuracy or Estimate(1 - changed.value, 1 - changed.high, 1 - changed.low)


def _chart(measured: Measured) -> str:
    # Later points cover earlier ones, and the last sets the end of the axis.
    sizes = [float(row.size) for row in measured.fixed]
    heights = [height(row) for row in measured.fixed]
    xs = [*sizes, measured.size.value, sizes[-1]]
    ys = [*heights, rule_height(measured).value, heights[-1]]
    chart = line_chart(xs, ys, marks=[*"." * len(sizes), "R", "."])
    name = "Accuracy" if measured.accuracy else "Unchanged answers"
    return f"{name} of the rule (R) and of fixed sizes (.):\n{chart}"
