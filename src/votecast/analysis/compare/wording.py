"""A comparison in plain sentences and text tables."""

from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from votecast.base.text import counted, one_line, paragraph, percent, points, table

if TYPE_CHECKING:
    from votecast.analysis.compare.results import Comparison, Standings

_SHOWN_ROWS = 12
_NAME_WIDTH = 60


def comparison_text(pair: "Comparison") -> str:
    tables = [] if pair.equal_cost is None else [_table(pair, "At equal cost", pair.equal_cost)]
    tables.append(_table(pair, "At equal size", pair.curve))
    scope = _scope(pair.items, dict(zip(pair.names, pair.left_out, strict=True)))
    scope += "\nThe 95% intervals are for new items, and hold for all rows of a table together."
    return "\n\n".join([_wrapped(comparison_answer(pair)), *tables, _wrapped(scope)])


def _name(pair: "Comparison", side: str) -> str:
    return one_line(pair.names["ab".index(side)], _NAME_WIDTH)


def comparison_answer(pair: "Comparison") -> str:
    if pair.equal_cost is not None:
        return _finding(pair, pair.equal_cost, "At equal cost, ")
    sentences = [_finding(pair, pair.curve, "")]
    for change in pair.overtakes[:2]:
        other = "b" if change["leader"] == "a" else "a"
        sentences.append(
            f"{_name(pair, change['leader'])} overtakes {_name(pair, other)} at size "
            f"{change['size']:,} (on new items, somewhere from {change['behind_at'] + 1:,} "
            f"to {change['ahead_at']:,})."
        )
    return "\n".join(sentences)


def _finding(pair: "Comparison", rows: pl.DataFrame, opening: str) -> str:
    a, b = _name(pair, "a"), _name(pair, "b")
    leaders = rows["ahead"].drop_nulls().unique(maintain_order=True).to_list()
    if not leaders:
        last = rows.row(-1, named=True)
        return (
            f"{opening}{'no' if opening else 'No'} difference between {a} and {b} is beyond "
            f"noise at {_everywhere(rows, 'any')}.\nThat does not make them equal: at "
            f"{_where(rows.tail(1))}, {a} may be from {abs(100 * last['low']):.1f} points "
            f"behind to {100 * last['high']:.1f} ahead."
        )
    if len(leaders) == 2:
        first, second = (f"{_name(pair, side)} at {_where(rows, side)}" for side in leaders)
        return f"{opening}{'the' if opening else 'The'} better one changes: {first}, and {second}."
    side = leaders[0]
    clear = rows.filter(pl.col("ahead") == side)
    last = clear.row(-1, named=True)
    low, high = sorted(abs(100 * last[end]) for end in ("low", "high"))
    everywhere = len(clear) == len(rows)
    return (
        f"{opening}{_name(pair, side)} is more accurate than {b if side == 'a' else a} at "
        f"{_everywhere(rows, 'every') if everywhere else _where(rows, side)}.\nAt "
        f"{_where(clear.tail(1))} it leads by {abs(100 * last['difference']):.1f} points "
        f"({low:.1f} to {high:.1f})."
        + ("" if everywhere else f"\nAt other {rows.columns[0]}s the gap is within noise.")
    )


def _table(pair: "Comparison", title: str, rows: pl.DataFrame) -> str:
    keys = rows.columns[: rows.columns.index("accuracy_a")]
    short = all(len(_name(pair, side)) <= 16 for side in "ab")
    label = {side: _name(pair, side) if short else side.upper() for side in "ab"}
    if not short:
        title += f" (A is {_name(pair, 'a')}, B is {_name(pair, 'b')})"
    heads = {"size_a": f"{label['a']} size", "size_b": f"{label['b']} size"}
    header = [*(heads.get(key, key) for key in keys), *label.values()]
    lines = [
        [
            *(_number(row[key]) for key in keys),
            percent(row["accuracy_a"]),
            percent(row["accuracy_b"]),
            points(row["difference"]),
            f"{points(row['low'])} to {points(row['high'])}",
            label.get(row["ahead"], "-"),
            "partial" if row["kind"] == "partial" else "",
        ]
        for row in _some(rows).iter_rows(named=True)
    ]
    return f"{title}\n{table([*header, 'difference', 'interval', 'ahead', ''], lines)}"


def _beaten(standings: "Standings", name: str) -> list[str]:
    """Those that `name` is clearly ahead of at some size, and clearly behind at none."""
    return [
        pair.names[1 - side]
        for pair in standings.pairs
        for side in (0, 1)
        if pair.names[side] == name and pair.verdict == "ab"[side]
    ]


def standings_answer(standings: "Standings") -> str:
    basis = "size" if standings.pairs[0].equal_cost is None else "cost"
    clear = sum(pair.verdict != "unclear" for pair in standings.pairs)
    if not clear:
        return (
            f"No difference among the {len(standings.groups)} groups is beyond noise at equal "
            f"{basis}.\nThat does not make them equal."
        )
    names = standings.groups["name"].to_list()
    best = max(names, key=lambda name: len(_beaten(standings, name)))
    sentences = [
        f"At equal {basis}, {clear} of the {len(standings.pairs)} pairs differ beyond noise."
    ]
    if beaten := len(_beaten(standings, best)):
        others = "all the" if beaten == len(names) - 1 else f"{beaten} of the {len(names) - 1}"
        sentences.append(f"{one_line(best, _NAME_WIDTH)} beats {others} others.")
    return "\n".join(sentences)


def standings_text(standings: "Standings") -> str:
    places = {name: place for place, name in enumerate(standings.groups["name"], 1)}
    lines = [
        [
            str(places[name]),
            one_line(name, _NAME_WIDTH),
            percent(single),
            percent(accuracy),
            _spans(sorted(places[other] for other in _beaten(standings, name))) or "-",
        ]
        for name, single, accuracy, _ in standings.groups.iter_rows()
    ]
    header = ["", "group", "single", f"size {standings.size:,}", "beats"]
    crossings = [
        _wrapped(comparison_answer(each)) for each in standings.pairs if each.verdict == "crossing"
    ]
    basis = "size" if standings.pairs[0].equal_cost is None else "cost"
    left_out = dict(standings.groups.select("name", "left_out").iter_rows())
    scope = (
        f"{_scope(standings.items, left_out)}\n"
        f"A group beats another if it is ahead beyond noise at some {basis} and behind at none.\n"
        f"The chance of any false finding, over all pairs and {basis}s, is at most 5%. The "
        "order of the rows alone may be noise."
    )
    parts = [
        _wrapped(standings_answer(standings)),
        table(header, lines, left=2),
        *crossings,
        _wrapped(scope),
    ]
    return "\n\n".join(parts)


def _scope(items: int, left_out: dict[str, int]) -> str:
    paired = f"Paired on {counted(items, 'common item')}"
    losses = [
        f"{lost:,} of {one_line(name, _NAME_WIDTH)}" for name, lost in left_out.items() if lost
    ]
    if not losses:
        return f"{paired}; none was left out."
    return f"{paired}. Left out, for want of a partner or a truth: {', '.join(losses)}."


def _everywhere(rows: pl.DataFrame, quantifier: str) -> str:
    key, values = rows.columns[0], rows[:, 0]
    if len(rows) == 1:
        return _where(rows)
    return f"{quantifier} {key} compared, from {_number(values[0])} to {_number(values[-1])}"


def _where(rows: pl.DataFrame, side: str | None = None) -> str:
    """'size 5', or 'sizes 1 to 4, 9': all the rows, or those at which `side` is ahead."""
    key = rows.columns[0]
    chosen = [row for row, ahead in enumerate(rows["ahead"]) if side in (None, ahead)]
    runs = [[_number(rows[row, key]) for row in run] for run in _runs(chosen)]
    if len(runs) > 3:
        return f"{len(chosen)} of the {key}s from {runs[0][0]} to {runs[-1][-1]}"
    return f"{key}{'s' * (len(chosen) > 1)} {', '.join(' to '.join(run) for run in runs)}"


def _runs(numbers: list[int]) -> list[list[int]]:
    """The ends of each run of consecutive numbers; a lone number is given once."""
    runs = groupby(enumerate(numbers), lambda entry: entry[1] - entry[0])
    members = ([number for _, number in run] for _, run in runs)
    return [sorted({run[0], run[-1]}) for run in members]


def _spans(numbers: list[int]) -> str:
    return ", ".join("-".join(map(str, run)) for run in _runs(numbers))


def _some(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows at doubling sizes, the last, and the first and last at which each side is ahead."""
    if len(rows) <= _SHOWN_ROWS:
        return rows
    steps = (rows[:, 0] / rows[0, 0]).to_numpy()
    shown = {*np.unique(np.floor(np.log2(steps) + 1e-9), return_index=True)[1], len(rows) - 1}
    for side in "ab":
        ahead = (rows["ahead"] == side).arg_true().to_list()
        shown.update(ahead[:1] + ahead[-1:])
    return rows[sorted(map(int, shown))]


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"


def _wrapped(text: str) -> str:
    return paragraph(text.split("\n"))
