"""`votecast ensemble`."""

from typing import Annotated, Any

import typer

from votecast.base.errors import check_choice, check_share
from votecast.cli import reporting
from votecast.cli.output import show_notes

_TRAINING, _READING = "Training", "Reading the table"
_COMBINES = ("vote", "soft", "mean", "median")


def _option(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


def ensemble(
    file: Annotated[
        str, typer.Argument(metavar="TABLE", help="A row for each item; - is standard input.")
    ],
    *,
    truth: Annotated[str, _option("COLUMN", "The class or number to predict.")],
    combine: Annotated[
        str | None,
        _option("HOW", "vote or soft; for a quantity, mean or median.  [default: vote, or mean]"),
    ] = None,
    metric: reporting.Metric = None,
    members: Annotated[int, _option("N", "How many to train. A row gets votes from 37%.")] = 500,
    learner: Annotated[
        str,
        _option(
            "NAME", "forest, extra-trees, tree, stump, logistic, neighbor or sphere.", _TRAINING
        ),
    ] = "forest",
    ignore: Annotated[
        list[str] | None,
        _option("COLUMN", "Do not learn from it. Repeat it for several.", _TRAINING),
    ] = None,
    keep: Annotated[
        list[str] | None, _option("COLUMN", "Learn from it, though it looks like an id.", _TRAINING)
    ] = None,
    seed: Annotated[int, _option("N", "Of the samples and the members.", _TRAINING)] = 0,
    html: reporting.Html = None,
    json: reporting.Json = False,
    full: reporting.Full = False,
    output: reporting.Output = None,
    items_output: reporting.ItemsOutput = None,
    sizes: reporting.Sizes = None,
    ties: reporting.Ties = "split",
    tolerance: reporting.Tolerance = 0.005,
    target: reporting.Target = None,
    separator: Annotated[
        str | None, _option("CHARACTER", "Between cells: such as ';', 'tab' or 'space'.", _READING)
    ] = None,
    decimal: Annotated[str | None, _option(".|,", "The decimal mark.", _READING)] = None,
    encoding: Annotated[str | None, _option("NAME", "Such as cp1251.", _READING)] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.", _READING)] = None,
    header: Annotated[
        bool | None,
        typer.Option(
            "--header/--no-header",
            help="Whether the table starts with column names.",
            rich_help_panel=_READING,
        ),
    ] = None,
) -> None:
    """Train an ensemble on a table, and tell how many members it needs.

    Each member learns from a bootstrap sample and votes on the other rows, so no test set is
    needed. Columns may hold text and have gaps.

    \b
    Examples:
      votecast ensemble loans.csv --truth repaid
      votecast ensemble loans.csv --truth repaid --combine soft --metric auc
      votecast ensemble loans.csv --truth income --ignore branch
    """
    outputs = reporting.Outputs(json, output, items_output, html, full)
    outputs.check([file])
    # A slip in these must not wait for the training to end.
    wanted = reporting.parse_sizes(sizes)
    check_choice("--ties", ties, ("split", "wrong"))
    check_share("--tolerance", tolerance)
    if combine is not None:
        check_choice("--combine", combine, _COMBINES)

    from votecast.analysis.averaging.metrics import METRICS
    from votecast.analysis.curve import CLASS_METRICS, NUMBER_METRICS, checked_metric
    from votecast.ensembles.table.task import task_from_table
    from votecast.readers.tables import read_table
    from votecast.report.facts.wording import notes_of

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
    show_notes(notes_of(table.facts))
    if metric is not None:
        check_choice("--metric", metric, (*CLASS_METRICS, *NUMBER_METRICS))
    asked = combine or metric
    quantity = None if asked is None else asked in ("mean", "median", *NUMBER_METRICS)
    task = task_from_table(table, truth, ignore=ignore or (), keep=keep or (), quantity=quantity)
    combine = combine or ("mean" if task.truths.dtype.is_numeric() else "vote")
    metric = checked_metric(combine, metric)
    if target is not None and not METRICS[metric].loss:
        check_share("--target", target)

    from votecast.ensembles.table.training import out_of_bag_votes
    from votecast.report.analyze import analyze

    votes = out_of_bag_votes(task, learner=learner, members=members, seed=seed)
    report = analyze(
        votes,
        sizes=wanted,
        ties=ties,
        tolerance=tolerance,
        target=target,
        combine=combine,
        metric=metric,
    )
    outputs.present({None: report})
