"""`votecast calibrate`: from a pilot to a stopping rule."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from votecast.base.errors import VotecastError
from votecast.base.files import check_writable
from votecast.cli.output import show, show_json, show_note, show_notes
from votecast.cli.reading import Reading, reads_votes
from votecast.cli.reporting import Json


@reads_votes
def calibrate(
    pilot: Annotated[list[str], Argument(help="Recorded votes, at least --budget an item.")],
    budget: Annotated[int, Option(metavar="N", help="The most votes that an item gets.")] = 40,
    max_changed: Annotated[
        float, Option(metavar="SHARE", help="Of the full budget's answers; 0.01 means 1%.")
    ] = 0.01,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Save the rule, for `votecast sample --rule`.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw cost against accuracy: PNG, SVG or PDF.")
    ] = None,
    as_json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Find the cheapest stopping rule that changes few answers.

    \b
    Example:
      votecast calibrate pilot.jsonl --budget 40 --max-changed 0.01 --output rule.json
    """
    from votecast.stopping.calibration.calibrate import calibrate

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise VotecastError(f"--plot must end in .png, .svg or .pdf, and {plot} does not.")
    inputs = [*pilot, reading.options.get("truth_file")]
    check_writable(filter(None, (output, plot)), filter(None, inputs))
    votes = reading.votes(pilot)
    rule = calibrate(votes, budget=budget, max_changed=max_changed)
    show_notes(votes.notes)
    if output:
        rule.save(output)
    if plot:
        from votecast.stopping.calibration.plot import save_cost_plot

        save_cost_plot(rule, plot)
    if as_json:
        show_json(rule.to_dict())
    else:
        show(str(rule))
    show_note(f"Saved the rule in {output}." if output else "To keep the rule: --output rule.json")
