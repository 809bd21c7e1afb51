"""`votecast compare`: which model or crowd is more accurate, at each size and for the same cost."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from votecast.base.errors import VotecastError
from votecast.base.text import counted, quoted
from votecast.cli.output import show_json, show_notes, show_result
from votecast.cli.reading import Reading, reads_votes
from votecast.cli.reporting import Draw, Html, Json, Outputs, Sizes, Ties, parse_sizes

if TYPE_CHECKING:
    from votecast.votes.votes import Votes


def _text(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@reads_votes
def compare(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="A file or folder for each set, or one with --by."),
    ],
    names: Annotated[str | None, _text("A,B", "What to call the files.")] = None,
    sizes: Sizes = None,
    costs: Annotated[
        str | None, _text("1,4", "Each set's cost per vote, in order or as NAME=COST,NAME=COST.")
    ] = None,
    draw: Draw = None,
    ties: Ties = "split",
    json: Json = False,
    html: Html = None,
    *,
    reading: Reading,
) -> None:
    """Compare sets of votes on their common items.

    \b
    Examples:
      votecast compare small.csv large.csv --costs 1,4
      votecast compare models.csv --by model
    """
    Outputs(html=html).check([*files, *filter(None, [reading.options.get("truth_file")])])

    from votecast.analysis.compare.compare import compare
    from votecast.analysis.compare.results import Comparison, Standings
    from votecast.report.comparison import text

    grouped = "by" in reading.options
    options: dict[str, Any] = {"sizes": parse_sizes(sizes), "costs": _costs(costs, grouped)}
    options |= {"draw": draw, "ties": ties}
    sets = _groups(files, names, reading) if grouped else _files(files, names, reading)
    result: Comparison | Standings
    if len(sets) == 2:
        first, second = sets.values()
        result = compare(first, second, names=list(sets), **options)
    else:
        result = compare(sets, **options)
    if html is not None:
        result.to_html(html)
    if json:
        show_notes(result.notes)
        show_json(result.to_dict())
    else:
        show_result(text(result), result.notes)


def _groups(files: list[str], names: str | None, reading: Reading) -> "dict[str, Votes]":
    if names is not None:
        raise VotecastError("With --by, the groups have their own names. Leave --names out.")
    groups = {str(name): votes for name, votes in reading.groups(files).items()}
    if len(groups) < 2:
        raise VotecastError(
            f"--by gives only the group {quoted(next(iter(groups)))}, and comparing needs two. "
            "Name a column that tells the models apart."
        )
    return groups


def _files(files: list[str], names: str | None, reading: Reading) -> "dict[str, Votes]":
    if len(files) < 2:
        raise VotecastError("Give two or more files, or one with --by COLUMN, such as --by model.")
    labels = _file_names(files) if names is None else _parts(names)
    if len(set(labels)) != len(labels) or len(labels) != len(files):
        raise VotecastError(f"--names needs {counted(len(files), 'different name')}, with commas.")
    return {label: reading.votes(file) for label, file in zip(labels, files, strict=True)}


def _file_names(files: list[str]) -> list[str]:
    """The shortest names that tell the files apart."""
    for names in ([Path(file).stem for file in files], files):
        if len(set(names)) == len(files) and all(names):
            return names
    return [f"{file} ({place})" for place, file in enumerate(files, 1)]


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _costs(text: str | None, grouped: bool) -> list[float] | dict[str, float] | None:
    if text is None:
        return None
    try:
        if "=" not in text and not grouped:
            return [float(part) for part in _parts(text)]
        named = (part.rsplit("=", 1) for part in _parts(text))
        return {name.strip(): float(cost) for name, cost in named}
    except ValueError:
        form = "small=1,large=4" if grouped else "1,4 or small=1,large=4"
        raise VotecastError(f"--costs takes costs per vote, as {form}, not {text!r}.") from None
