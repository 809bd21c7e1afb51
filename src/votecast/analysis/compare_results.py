"""What a comparison found, as tables, as JSON and in plain sentences."""

from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import polars as pl

from votecast.base.text import counted, one_line, paragraph, percent, points, table

_SHOWN_ROWS = 12
_NAME_WIDTH = 60


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Two sets of votes, a and b, on their common items. Differences are a less b.

    Attributes
    ----------
    names, items, left_out
        What a and b are called, how many items were paired, and how many of each were not.
    curve
        A row for each size: `size`, `accuracy_a`, `accuracy_b`, `difference`, `low`, `high`,
        `ahead` ("a", "b", or null within noise) and `kind`. The 95% intervals are for new items,
        and hold for all rows together.
    equal_cost
        None without costs. Otherwise like `curve`, with `cost`, `size_a` and `size_b` for `size`.
    """

    names: tuple[str, str]
    items: int
    left_out: tuple[int, int]
    curve: pl.DataFrame
    equal_cost: pl.DataFrame | None
    draw: str
    ties: str
    notes: tuple[str, ...]

    @property
    def verdict(self) -> str:
        """Who is ahead beyond noise: "a", "b", "crossing" or "unclear". Costs count if given."""
        leaders = set(self._deciding["ahead"].drop_nulls())
        return "crossing" if len(leaders) == 2 else leaders.pop() if leaders else "unclear"

    @property
    def overtakes(self) -> list[dict[str, Any]]:
        """Each change of a lead that is beyond noise both before and after.

        `leader` ("a" or "b") is ahead on these items from `size` on. On new items the change
        comes after the size `behind_at`, and by the size `ahead_at`.
        """
        sizes, differences = self.curve["size"].to_list(), self.curve["difference"].to_numpy()
        clear = [(row, side) for row, side in enumerate(self.curve["ahead"]) if side]
        found = []
        for (before, loser), (after, leader) in pairwise(clear):
            if loser != leader:
                lead = differences[:after] * (1 if leader == "a" else -1)
                size = sizes[np.flatnonzero(lead <= 1e-12)[-1] + 1]
                ends = {"behind_at": sizes[before], "ahead_at": sizes[after]}
                found.append({"leader": leader, "size": size, **ends})
        return found

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "names": list(self.names),
            "items": self.items,
            "left_out": list(self.left_out),
            "verdict": self.verdict,
            "summary": self._answer().replace("\n", " "),
            "overtakes": self.overtakes,
            "curve": self.curve.to_dicts(),
            "equal_cost": None if self.equal_cost is None else self.equal_cost.to_dicts(),
            "draw": self.draw,
            "ties": self.ties,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return _with_notes(self._text(), self.notes)

    def _text(self) -> str:
        tables = [] if self.equal_cost is None else [self._table("At equal cost", self.equal_cost)]
        tables.append(self._table("At equal size", self.curve))
        scope = _scope(self.items, dict(zip(self.names, self.left_out, strict=True)))
        scope += "\nThe 95% intervals are for new items, and hold for all rows of a table together."
        return "\n\n".join([_wrapped(self._answer()), *tables, _wrapped(scope)])

    @property
    def _deciding(self) -> pl.DataFrame:
        return self.curve if self.equal_cost is None else self.equal_cost

    def _name(self, side: str) -> str:
        return one_line(self.names["ab".index(side)], _NAME_WIDTH)

    def _answer(self) -> str:
        if self.equal_cost is not None:
            return f"At equal cost, {self._finding(self.equal_cost, 'no')}"
        sentences = [self._finding(self.curve, "No")]
        for change in self.overtakes[:2]:
            other = "b" if change["leader"] == "a" else "a"
            sentences.append(
                f"{self._name(change['leader'])} overtakes {self._name(other)} at size "
                f"{change['size']:,} (on new items, somewhere from {change['behind_at'] + 1:,} "
                f"to {change['ahead_at']:,})."
            )
        return "\n".join(sentences)

    def _finding(self, rows: pl.DataFrame, no: str) -> str:
        a, b = self._name("a"), self._name("b")
        leaders = rows["ahead"].drop_nulls().unique(maintain_order=True).to_list()
        if not leaders:
            last = rows.row(-1, named=True)
            return (
                f"{no} difference between {a} and {b} is beyond noise at "
                f"{_everywhere(rows, 'any')}.\nThat does not make them equal: at "
                f"{_where(rows.tail(1))}, {a} may be from {abs(100 * last['low']):.1f} points "
                f"behind to {100 * last['high']:.1f} ahead."
            )
        if len(leaders) == 2:
            first, second = (f"{self._name(side)} at {_where(rows, side)}" for side in leaders)
            return f"{'The' if no == 'No' else 'the'} better one changes: {first}, and {second}."
        side = leaders[0]
        clear = rows.filter(pl.col("ahead") == side)
        last = clear.row(-1, named=True)
        low, high = sorted(abs(100 * last[end]) for end in ("low", "high"))
        everywhere = len(clear) == len(rows)
        return (
            f"{self._name(side)} is more accurate than {b if side == 'a' else a} at "
            f"{_everywhere(rows, 'every') if everywhere else _where(rows, side)}.\nAt "
            f"{_where(clear.tail(1))} it leads by {abs(100 * last['difference']):.1f} points "
            f"({low:.1f} to {high:.1f})."
            + ("" if everywhere else f"\nAt other {rows.columns[0]}s the gap is within noise.")
        )

    def _table(self, title: str, rows: pl.DataFrame) -> str:
        keys = rows.columns[: rows.columns.index("accuracy_a")]
        short = all(len(self._name(side)) <= 16 for side in "ab")
        label = {side: self._name(side) if short else side.upper() for side in "ab"}
        if not short:
            title += f" (A is {self._name('a')}, B is {self._name('b')})"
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


@dataclass(frozen=True, repr=False, eq=False)
class Standings:
    """Several sets of votes on the items that all have.

    Attributes
    ----------
    groups
        A row for each, most accurate first: `name`, `single`, `accuracy` at `size`, `left_out`.
    pairs
        A `Comparison` of every two. Their intervals hold for all pairs and sizes together.
    """

    items: int
    size: int
    groups: pl.DataFrame
    pairs: tuple[Comparison, ...]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "items": self.items,
            "size": self.size,
            "summary": self._answer().replace("\n", " "),
            "groups": self.groups.to_dicts(),
            "pairs": [pair.to_dict() for pair in self.pairs],
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return _with_notes(self._text(), self.notes)

    def _beaten(self, name: str) -> list[str]:
        """Those that `name` is clearly ahead of at some size, and clearly behind at none."""
        return [
            pair.names[1 - side]
            for pair in self.pairs
            for side in (0, 1)
            if pair.names[side] == name and pair.verdict == "ab"[side]
        ]

    def _answer(self) -> str:
        basis = "size" if self.pairs[0].equal_cost is None else "cost"
        clear = sum(pair.verdict != "unclear" for pair in self.pairs)
        if not clear:
            return (
                f"No difference among the {len(self.groups)} groups is beyond noise at equal "
                f"{basis}.\nThat does not make them equal."
            )
        names = self.groups["name"].to_list()
        best = max(names, key=lambda name: len(self._beaten(name)))
        sentences = [
            f"At equal {basis}, {clear} of the {len(self.pairs)} pairs differ beyond noise."
        ]
        if beaten := len(self._beaten(best)):
            others = "all the" if beaten == len(names) - 1 else f"{beaten} of the {len(names) - 1}"
            sentences.append(f"{one_line(best, _NAME_WIDTH)} beats {others} others.")
        return "\n".join(sentences)

    def _text(self) -> str:
        places = {name: place for place, name in enumerate(self.groups["name"], 1)}
        lines = [
            [
                str(places[name]),
                one_line(name, _NAME_WIDTH),
                percent(single),
                percent(accuracy),
                _spans(sorted(places[other] for other in self._beaten(name))) or "-",
            ]
            for name, single, accuracy, _ in self.groups.iter_rows()
        ]
        header = ["", "group", "single", f"size {self.size:,}", "beats"]
        crossings = [_wrapped(each._answer()) for each in self.pairs if each.verdict == "crossing"]
        basis = "size" if self.pairs[0].equal_cost is None else "cost"
        scope = (
            f"{_scope(self.items, dict(self.groups.select('name', 'left_out').iter_rows()))}\nA "
            f"group beats another if it is ahead beyond noise at some {basis} and behind at none.\n"
            f"The chance of any false finding, over all pairs and {basis}s, is at most 5%. The "
            "order of the rows alone may be noise."
        )
        parts = [
            _wrapped(self._answer()),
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


def _with_notes(text: str, notes: tuple[str, ...]) -> str:
    return f"{text}\n\n{paragraph(f'Note: {note}' for note in notes)}" if notes else text
