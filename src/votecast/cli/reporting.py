"""The options and outputs of every command that ends in a report."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from votecast.base.errors import VotecastError
from votecast.base.files import check_writable, write_csv, write_text
from votecast.base.text import one_line, quoted
from votecast.cli.output import show, show_json, show_notes

if TYPE_CHECKING:
    import polars as pl

    from votecast.report.report import Report

Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the curve as CSV.")]
ItemsOutput = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a row for each item as CSV.")
]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as a web page.")]
Sizes = Annotated[
    str | None, typer.Option(metavar="LIST", help="Such as 1,8,64 or 1-16.  [default: all]")
]
Draw = Annotated[
    str | None,
    typer.Option(metavar="fresh|pool", help="Subsets of the votes, or draws with replacement."),
]
Ties = Annotated[str, typer.Option(metavar="split|wrong", help="What a tie for the lead scores.")]
Tolerance = Annotated[
    float, typer.Option(metavar="SHARE", help="How far below the best accuracy is enough.")
]
Forecast = Annotated[int | None, typer.Option(metavar="SIZE", help="Forecast up to this size.")]
Target = Annotated[
    float | None, typer.Option(metavar="SHARE", help="Find the size for this accuracy.")
]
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

    def check(self, inputs: "list[str] | list[Path]") -> None:
        paths = [path for path in (self.output, self.items_output, self.html) if path is not None]
        check_writable(paths, inputs)

    def present(self, reports: "dict[str | None, Report]") -> None:
        """One report under the key None, or one for each group."""
        from votecast.report.terminal import groups_text, report_text

        groups = {name: each._findings for name, each in reports.items() if name is not None}
        self._write(reports, groups)
        show_notes(_notes(reports))
        if self.json and groups:
            show_json({"schema": 1, "groups": {n: each.to_dict() for n, each in reports.items()}})
        elif self.json:
            show_json(reports[None].to_dict())
        else:
            show(groups_text(groups) if groups else report_text(reports[None]._findings))

    def _write(self, reports: "dict[str | None, Report]", groups: dict[str, Any]) -> None:
        if self.output is not None:
            write_csv(self.output, _stacked({name: each.curve for name, each in reports.items()}))
        if self.items_output is not None:
            items = _stacked({name: each.item_table() for name, each in reports.items()})
            write_csv(self.items_output, items.with_columns(items["leaders"].list.join(" | ")))
        if self.html is not None and groups:
            from votecast.report.page import groups_page

            write_text(self.html, groups_page(groups))
        elif self.html is not None:
            reports[None].to_html(self.html)


def _notes(reports: "dict[str | None, Report]") -> list[str]:
    """A note that all groups have is given once."""
    common = set.intersection(*(set(each.notes) for each in reports.values()))
    named = (
        note if note in common else f"{one_line(str(name))}: {note}"
        for name, each in reports.items()
        for note in each.notes
    )
    return list(dict.fromkeys(named))


def _stacked(frames: "dict[str | None, pl.DataFrame]") -> "pl.DataFrame":
    import polars as pl

    if None in frames:
        return frames[None]
    named = (frame.select(pl.lit(name).alias("group"), pl.all()) for name, frame in frames.items())
    return pl.concat(named, how="diagonal_relaxed")
