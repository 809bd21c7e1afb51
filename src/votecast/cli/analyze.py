"""`votecast analyze`."""

from typing import Annotated

import typer

from votecast.cli import reporting
from votecast.cli.reading import Reading, reads_votes


@reads_votes
def analyze(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Files, folders or patterns; - is standard input."),
    ],
    *,
    json: reporting.Json = False,
    output: reporting.Output = None,
    items_output: reporting.ItemsOutput = None,
    html: reporting.Html = None,
    sizes: reporting.Sizes = None,
    draw: reporting.Draw = None,
    ties: reporting.Ties = "split",
    tolerance: reporting.Tolerance = 0.005,
    forecast: reporting.Forecast = None,
    target: reporting.Target = None,
    cost: Annotated[
        float | None, typer.Option(metavar="PRICE", help="Of one vote: price each further point.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Read the files on this Dask cluster.")
    ] = None,
    reading: Reading,
) -> None:
    """Tell how many votes are enough, and what every size reaches.

    \b
    Examples:
      votecast analyze votes.csv --html report.html
      votecast analyze pilot.jsonl --forecast 64 --target 0.9 --cost 0.002
    """
    outputs = reporting.Outputs(json, output, items_output, html)
    outputs.check([*files, *filter(None, [reading.options.get("truth_file")])])
    wanted = reporting.parse_sizes(sizes)

    from votecast.report.analyze import analyze

    reports = {
        name: analyze(
            votes,
            sizes=wanted,
            draw=draw,
            ties=ties,
            tolerance=tolerance,
            forecast=forecast,
            target=target,
            cost=cost,
        )
        for name, votes in reading.groups(files, scheduler=scheduler).items()
    }
    outputs.present(reports)
