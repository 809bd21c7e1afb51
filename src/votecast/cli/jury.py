"""`votecast jury`: how often a majority is right, from the accuracy of its voters."""

import math
from decimal import Decimal
from typing import Annotated, Any

import typer

from votecast.base.errors import VotecastError, check_choice, check_count, check_share
from votecast.base.text import quoted
from votecast.cli.output import show, show_json

_USUAL_SIZES = (1, 3, 5, 11, 25, 51, 101)
_LEAST_ERROR = 1e-10  # one minus a smaller error has too few of its digits
_OUTPUT = "Ties and output"


def jury(
    accuracy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SHARE",
            help="The chance that one voter is right, as 0.65 or 65%. For unequal voters, list "
            "one for each: 0.9,0.6,0.6.",
        ),
    ] = None,
    error: Annotated[
        list[str] | None,
        typer.Option(metavar="SHARE", help="The chance that one is wrong, in place of --accuracy."),
    ] = None,
    size: Annotated[int | None, typer.Option(help="The number of equal voters.")] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Find the fewest equal voters that are this accurate."),
    ] = None,
    correlation: Annotated[
        float,
        typer.Option(
            metavar="NUMBER",
            help="How much equal voters err together, from 0 (independently) to 1 (always): the "
            "correlation that `votecast analyze` reports for named voters.",
        ),
    ] = 0.0,
    ties: Annotated[
        str,
        typer.Option(
            metavar="split|wrong",
            help="Count a tie as half right, or as wrong.",
            rich_help_panel=_OUTPUT,
        ),
    ] = "split",
    as_json: Annotated[
        bool,
        typer.Option(
            "--json",
            help="Print JSON: the settings, size_needed (null if no size suffices), limit (null "
            "for unequal voters) and curve, with size, accuracy, error and log_error (null for an "
            "error of 0).",
            rich_help_panel=_OUTPUT,
        ),
    ] = False,
) -> None:
    """How often is a majority right, given one voter's accuracy?

    With neither --size nor --target, shows a range of sizes.

    \b
    Examples:
      votecast jury --error 0.35 --size 25
      votecast jury --accuracy 0.65 --target 0.99
      votecast jury --accuracy 0.65 --correlation 0.2
      votecast jury --accuracy 0.9,0.6,0.6
    """
    from votecast.report.jury import jury_text
    from votecast.theory.correlated import check_correlation

    if bool(accuracy) == bool(error):
        raise VotecastError("Give either --accuracy or --error, as in --accuracy 0.65.")
    option = "--error" if error else "--accuracy"
    shares = [_share(option, part) for part in ",".join(error or accuracy or []).split(",")]
    voters = [_accuracy_at(share) for share in shares] if error else shares
    goal = None if target is None else _share("--target", target)
    check_choice("--ties", ties, ("split", "wrong"))
    check_correlation(correlation, "--correlation")
    if size is not None:
        check_count("--size", size)
    if len(voters) > 1 and (goal is not None or correlation or size not in (None, len(voters))):
        raise VotecastError(
            f"{option} lists {len(voters)} voters, which fixes the size and makes them "
            "independent. Give one share (with a decimal point, as 0.65) to use --size, --target "
            "or --correlation."
        )
    result = _solve(voters, size, goal, correlation, ties)
    if as_json:
        show_json(result)
    else:
        show(jury_text(result))


def _share(name: str, text: str) -> float:
    number = text.strip()
    try:
        share = float(f"{number[:-1].strip()}e-2" if number.endswith("%") else number)
    except ValueError:
        raise VotecastError(
            f"{name} must be a share such as 0.65 or 65%, not {quoted(text)}."
        ) from None
    return check_share(name, share)


def _accuracy_at(error: float) -> float:
    if 0 < error < _LEAST_ERROR:
        raise VotecastError(f"--error must be 0 or at least {_LEAST_ERROR}, not {error}.")
    return float(1 - Decimal(str(error)))  # in floats, 1 - 0.7 is not 0.3


def _solve(
    voters: list[float], size: int | None, target: float | None, correlation: float, ties: str
) -> dict[str, Any]:
    from votecast import theory

    p, equal = voters[0], len(voters) == 1
    right: Any = theory.majority_accuracy if equal else theory.jury_accuracy
    wrong: Any = theory.majority_error if equal else theory.jury_error

    def row(count: int) -> dict[str, Any]:
        jury = (
            {"p": p, "size": count, "correlation": correlation} if equal else {"accuracies": voters}
        )
        log_error = wrong(**jury, ties=ties, log=True)
        return {
            "size": count,
            "accuracy": right(**jury, ties=ties),
            "error": wrong(**jury, ties=ties),
            "log_error": log_error if math.isfinite(log_error) else None,
        }

    needed = None if target is None else theory.size_needed(p, target, correlation=correlation)
    if not equal:
        sizes = [len(voters)]
    elif size is None and target is None:
        sizes = list(_USUAL_SIZES)
    else:
        sizes = sorted({count for count in (size, needed) if count is not None})
    return {
        "schema": 1,
        "voter_accuracies": voters,
        "correlation": correlation,
        "ties": ties,
        "target": target,
        "size_needed": needed,
        "limit": theory.majority_limit(p, correlation=correlation) if equal else None,
        "curve": [row(count) for count in sizes],
    }
