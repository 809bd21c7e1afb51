"""The options and outputs of every command that ends in a report."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from votecast.base.errors import VotecastError
from votecast.base.files import check_writable, write_csv, write_text
from votecast.base.text import quoted
from votecast.cli.output import show_json, show_notes, show_result

if TYPE_CHECKING:
    import polars as pl

    from votecast.report.report import Report

_CURVE, _MONEY, _FILES = "The curve", "Money", "Files to write"


def _option(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]
Full = Annotated[bool, typer.Option("--full", help="Print the whole report, not one screen.")]
Html = Annotated[Path | None, _option("FILE", "Write the report as a web page.")]
Output = Annotated[Path | None, _option("FILE", "Write the curve as CSV.", _FILES)]
ItemsOutput = Annotated[Path | None, _option("FILE", "Write a row for each item as CSV.", _FILES)]
Forecast = Annotated[int | None, _option("SIZE", "Forecast up to this size.")]
Target = Annotated[float | None, _option("SHARE", "Find the size for this accuracy.")]
Sizes = Annotated[str | None, _option("LIST", "Such as 1,8,64 or 1-16.  [default: all]", _CURVE)]
Draw = Annotated[
    str | None, _option("fresh|pool", "Subsets of the votes, or draws with replacement.", _CURVE)
]
Ties = Annotated[str, _option("split|wrong", "What a tie for the lead scores.", _CURVE)]
Tolerance = Annotated[float, _option("SHARE", "How far below the best accuracy is enough.", _CURVE)]
Combine = Annotated[
    str, _option("HOW", "vote, best, weighted, skill, soft, mean or median.", _CURVE)
]
Metric = Annotated[
    str | None,
    _option(
        "NAME",
        "accuracy, balanced_accuracy, f1, auc, average_precision, log_loss or brier; for numbers "
        "rmse, mse or mae.",
        _CURVE,
    ),
]
Cost = Annotated[float | None, _option("MONEY", "Of one vote: price each further point.", _MONEY)]
Price = Annotated[float | None, _option("MONEY", "Of a million output tokens.", _MONEY)]
_MOST_IN_A_RANGE = 1_000_000


def parse_sizes(text: str | None) -> list[int] | None:
    if text is None:
        return None
    sizes: list[int] = []
    for piece in text.replace(",", " ").split():
        first, dash, last = piece.partition("-")
        try:
            span = range(int(first), int(last if dash else first) + 1)
        except ValueError:
            span = range(0)
        if not span:
            raise VotecastError(
                f"--sizes has {quoted(piece)}. Give sizes of 1 or more, such as 1,8,64 or 1-16."
            )
        sizes += span[:_MOST_IN_A_RANGE]
    return sizes


@dataclass(frozen=True)
class Outputs:
    """Where a report goes. Make it before the work, so that a bad path fails at once."""

    json: bool = False
    output: Path | None = None
    items_output: Path | None = None
    html: Path | None = None
    full: bool = False

    def check(self, inputs: "list[str] | list[Path]") -> None:
        """No output may replace a file that is read."""
        paths = [path for path in (self.output, self.items_output, self.html) if path is not None]
        check_writable(paths, inputs)
        for path in filter(Path.is_file, map(Path.expanduser, paths)):
            if _is_read(path, inputs):
                raise VotecastError(f"Cannot write {path}: it is also an input. Name another.")

    def present(self, reports: "dict[str | None, Report]") -> None:
        """One report under the key None, or one for each group."""
        from votecast.report import views

        groups = {name: each._findings for name, each in reports.items() if name is not None}
        self._write(reports, groups)
        if groups and self.json:
            show_notes(views.group_notes(groups))
            show_json({"schema": 1, "groups": {n: each.to_dict() for n, each in reports.items()}})
        elif groups:
            show_result(views.groups_text(groups, self.full), views.group_notes(groups))
        elif self.json:
            show_notes(reports[None].notes)
            show_json(reports[None].to_dict())
        elif self.full:
            show_result(views.full_text(reports[None]._findings), reports[None].notes)
        else:
            show_result(views.screen_text(reports[None]._findings), reports[None]._findings.notes)

    def _write(self, reports: "dict[str | None, Report]", groups: dict[str, Any]) -> None:
        if self.output is not None:
            write_csv(self.output, _stacked({name: each.curve for name, each in reports.items()}))
        if self.items_output is not None:
            items = _stacked({name: each.item_table() for name, each in reports.items()})
            if "leaders" in items:
                items = items.with_columns(items["leaders"].list.join(" | "))
            write_csv(self.items_output, items)
        if self.html is not None and groups:
            from votecast.report.views import groups_page

            write_text(self.html, groups_page(groups))
        elif self.html is not None:
            reports[None].to_html(self.html)


def _is_read(path: Path, inputs: "list[str] | list[Path]") -> bool:
    """Also through a folder, a pattern, a link or standard input. A pipe is left unread."""
    from votecast.readers.files.sources import files_of

    with suppress(OSError):
        if "-" in inputs and os.path.samestat(os.fstat(0), path.stat()):
            return True
    named = [each for each in inputs if each != "-" and not Path(each).is_fifo()]
    with files_of(named) as files:
        return any(map(path.samefile, files))


def _stacked(frames: "dict[str | None, pl.DataFrame]") -> "pl.DataFrame":
    import polars as pl

    if None in frames:
        return frames[None]
    named = (frame.select(pl.lit(name).alias("group"), pl.all()) for name, frame in frames.items())
    return pl.concat(named, how="diagonal_relaxed")
