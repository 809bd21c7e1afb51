"""`votecast paper`: the published experiments, rebuilt."""

from pathlib import Path
from typing import Annotated

import typer

from votecast.cli.output import show, show_json, show_note


def paper(
    output: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the figures; made if absent.")
    ],
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A folder with ionosphere.csv and pima.csv, the class in the last column. "
            "Without it they are downloaded from OpenML.",
        ),
    ] = None,
    as_json: Annotated[
        bool,
        typer.Option(
            "--json", help="Print JSON: left_out, and exhibits with file, title, note and values."
        ),
    ] = False,
) -> None:
    """Rebuild the paper's figures, and check its numbers.

    Draws Figures 1 to 6 of Esposito and Saitta (2004) and the examples of a lecture note on
    majority votes, and prints published beside computed values, which summary.txt keeps. A figure
    whose data cannot be had is left out, and named.

    \b
    Example:
      votecast paper --output figures
    """
    from votecast.paper.reproduce import reproduce

    reproduction = reproduce(output.expanduser(), data and data.expanduser())
    if as_json:
        show_json(reproduction.to_dict())
    else:
        show(str(reproduction))
    gaps = " Some were left out for want of data; see --data." if reproduction.left_out else ""
    show_note(f"Wrote {len(reproduction.exhibits)} figures and summary.txt to {output}.{gaps}")
