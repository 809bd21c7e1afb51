"""`votecast label`."""

from pathlib import Path
from typing import Annotated

import typer

from votecast.base.errors import check_count
from votecast.base.files import safe_table, write_csv
from votecast.base.text import counted
from votecast.cli import reporting
from votecast.cli.output import show, show_json, show_notes, show_result
from votecast.cli.reading import Reading, reads_votes

_MORE = "More options"


@reads_votes
def label(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Files, folders or patterns; - is standard input."),
    ],
    *,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each item's label as CSV.")
    ] = None,
    html: reporting.Html = None,
    next: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="In place of the labels, write the items that should get the next N votes: as "
            "CSV, to --output or else to standard output.",
        ),
    ] = None,
    combine: Annotated[
        str | None,
        typer.Option(
            metavar="HOW",
            help="skill, vote, best_voter or best_few; mean or median for ratings; best or "
            "weighted for scores.  [default: what the truths favour, or else skill]",
        ),
    ] = None,
    json: reporting.Json = False,
    voters_output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a row for each voter.", rich_help_panel=_MORE),
    ] = None,
    precision: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            help="Say how many items to check by hand to know the accuracy this well.",
            rich_help_panel=_MORE,
        ),
    ] = 0.05,
    rule: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A rule with the weights for weighted.", rich_help_panel=_MORE
        ),
    ] = None,
    reading: Reading,
) -> None:
    """Label every item with little or no truth, and tell who is careless.

    \b
    Examples:
      votecast label crowd.csv --output labels.csv --html labels.html
      votecast label crowd.csv --truth-file checked.csv --next 200 --output next.csv
    """
    inputs = [*files, *map(str, filter(None, [reading.options.get("truth_file"), rule]))]
    reporting.Outputs(output=output, items_output=voters_output, html=html).check(inputs)
    if next is not None:
        check_count("--next", next)

    import votecast as vc

    loaded = None if rule is None else vc.rules.load(rule)
    result = vc.label(reading.votes(files), combine=combine, rule=loaded, precision=precision)
    voters = result.voter_table()
    if voters_output is not None and voters is None:
        raise vc.VotecastError(
            "--voters-output needs named voters, and labels by skill or by the vote. Name the "
            "voters' column with --voter."
        )
    rows = result.item_table() if next is None else result.next(next)
    if "leaders" in rows:
        rows = rows.with_columns(rows["leaders"].list.join(" | "))
    for path, frame in ((output, rows), (voters_output, voters)):
        if path is not None and frame is not None:
            write_csv(path, frame)
    if html is not None:
        result.to_html(html)

    if next is None and not json:
        unsaved = ["The labels were not saved. Add --output labels.csv."] * (output is None)
        show_result(result._text(), [*result.notes, *unsaved])
        return
    document = result.to_dict()
    show_notes(document["notes"])
    if json:
        show_json({**document, **({} if next is None else {"next": rows.to_dicts()})})
    elif output is None:
        show(safe_table(rows).write_csv().removesuffix("\n"))
    else:
        wanted = counted(int(rows["next_votes"].sum()), "more vote")
        show(f"Wrote the {counted(len(rows), 'item')} that should get {wanted}.")
