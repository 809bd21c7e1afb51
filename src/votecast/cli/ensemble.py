"""`votecast ensemble`."""

from typing import Annotated

import typer

from votecast.base.errors import check_choice, check_share
from votecast.cli import reporting
from votecast.cli.output import show_note


def ensemble(
    file: Annotated[
        str, typer.Argument(metavar="TABLE", help="A row for each item; - is standard input.")
    ],
    *,
    truth: Annotated[str, typer.Option(metavar="COLUMN", help="The class to predict.")],
    learner: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="forest, extra-trees, tree, stump, logistic, neighbor or sphere."
        ),
    ] = "forest",
    members: Annotated[
        int, typer.Option(metavar="N", help="How many to train. A row gets votes from 37%.")
    ] = 500,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Do not learn from it. Repeat it for several."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Learn from it, though it looks like an id."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the samples and the members.")] = 0,
    json: reporting.Json = False,
    output: reporting.Output = None,
    items_output: reporting.ItemsOutput = None,
    html: reporting.Html = None,
    sizes: reporting.Sizes = None,
    ties: reporting.Ties = "split",
    tolerance: reporting.Tolerance = 0.005,
    target: reporting.Target = None,
    separator: Annotated[
        str | None,
        typer.Option(metavar="CHARACTER", help="Between cells: such as ';', 'tab' or 'space'."),
    ] = None,
    decimal: Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark.")] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The text encoding, such as cp1251.")
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")
    ] = None,
    header: Annotated[
        bool | None,
        typer.Option("--header/--no-header", help="Whether the table starts with column names."),
    ] = None,
) -> None:
    """Train an ensemble on a table, and tell how many members it needs.

    Each member learns from a bootstrap sample and votes on the other rows, so no test set is
    needed. Columns may hold text and have gaps.

    \b
    Examples:
      votecast ensemble loans.csv --truth repaid
      votecast ensemble loans.csv --truth repaid --learner stump --ignore branch
    """
    outputs = reporting.Outputs(json, output, items_output, html)
    outputs.check([file])
    # A slip in these must not wait for the training to end.
    wanted = reporting.parse_sizes(sizes)
    check_choice("--ties", ties, ("split", "wrong"))
    check_share("--tolerance", tolerance)
    if target is not None:
        check_share("--target", target)

    from votecast.ensembles.table.task import task_from_table
    from votecast.readers.tables import read_table

    table = read_table(
        file,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header=header,
        named_columns=[truth],
        ignore=ignore or (),
    )
    show_note(table.description)
    task = task_from_table(table, truth, ignore=ignore or (), keep=keep or ())

    from votecast.ensembles.table.training import out_of_bag_votes
    from votecast.report.analyze import analyze

    votes = out_of_bag_votes(task, learner=learner, members=members, seed=seed)
    report = analyze(votes, sizes=wanted, ties=ties, tolerance=tolerance, target=target)
    outputs.present({None: report})
