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
    html: reporting.Html = None,
    full: reporting.Full = False,
    json: reporting.Json = False,
    forecast: reporting.Forecast = None,
    target: reporting.Target = None,
    combine: reporting.Combine = "vote",
    metric: reporting.Metric = None,
    sizes: reporting.Sizes = None,
    draw: reporting.Draw = None,
    ties: reporting.Ties = "split",
    tolerance: reporting.Tolerance = 0.005,
    cost: reporting.Cost = None,
    price: reporting.Price = None,
    output: reporting.Output = None,
    items_output: reporting.ItemsOutput = None,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Read the files on this Dask cluster.",
            rich_help_panel="Large sources",
        ),
    ] = None,
    reading: Reading,
) -> None:
    """Tell how many votes to use, and what every size reaches.

    \b
    Examples:
      votecast analyze votes.csv --html report.html
      votecast analyze pilot.jsonl --forecast 64 --target 0.9 --cost 0.002
    """
    outputs = reporting.Outputs(json, output, items_output, html, full)
    outputs.check([*files, *filter(None, [reading.options.get("truth_file")])])
    wanted = reporting.parse_sizes(sizes)

    from votecast.analysis.options import Options
    from votecast.report.findings import Findings
    from votecast.report.report import Report
    from votecast.votes.votes import record_of

    options = Options(wanted, draw, ties, tolerance, forecast, target, cost, price, combine, metric)
    groups = reading.groups(files, scheduler=scheduler)
    outputs.present(
        {
            name: Report(Findings(record_of(each, numbers=True), options))
            for name, each in groups.items()
        }
    )
