"""`votecast jury`: how often a majority of independent voters is right."""

import math
from typing import Annotated, Any

import typer

from votecast.base.errors import VotecastError, check_choice, check_count, check_share
from votecast.base.text import counted, quoted, table
from votecast.cli.output import show, show_json

_USUAL_SIZES = (1, 3, 5, 11, 25, 51, 101)
_ASSUMPTION = (
    "This assumes two answers, and voters who err independently. Real voters tend to\n"
    "fail on the same items and gain less: `votecast analyze` measures that."
)


def jury(
    accuracy: Annotated[
        list[str],
        typer.Option(
            metavar="SHARE",
            help="The chance that one voter is right, as 0.65 or 65%. For unequal voters, list "
            "one for each: 0.9,0.6,0.6.",
        ),
    ],
    size: Annotated[int | None, typer.Option(help="The number of equal voters.")] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Find the fewest equal voters that are this accurate."),
    ] = None,
    ties: Annotated[
        str, typer.Option(metavar="split|wrong", help="Count a tie as half right, or as wrong.")
    ] = "split",
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """How often is a majority of independent voters right?

    With neither --size nor --target, shows a range of sizes.

    \b
    Examples:
      votecast jury --accuracy 0.65 --size 25
      votecast jury --accuracy 0.65 --target 0.99
      votecast jury --accuracy 0.9,0.6,0.6
    """
    voters = [_share("--accuracy", part) for listed in accuracy for part in listed.split(",")]
    goal = None if target is None else _share("--target", target)
    check_choice("--ties", ties, ("split", "wrong"))
    if size is not None:
        check_count("--size", size)
    if len(voters) > 1 and (goal is not None or size not in (None, len(voters))):
        raise VotecastError(
            f"--accuracy lists {len(voters)} voters, which fixes the size. Give one accuracy "
            "(with a decimal point, as 0.65) to use --size or --target."
        )
    result = _solve(voters, size, goal, ties)
    if as_json:
        show_json(result)
    else:
        show(_describe(result))


def _share(name: str, text: str) -> float:
    number = text.strip()
    try:
        share = float(f"{number[:-1].strip()}e-2" if number.endswith("%") else number)
    except ValueError:
        raise VotecastError(
            f"{name} must be a share such as 0.65 or 65%, not {quoted(text)}."
        ) from None
    return check_share(name, share)


def _solve(
    voters: list[float], size: int | None, target: float | None, ties: str
) -> dict[str, Any]:
    from votecast import theory

    def row(count: int) -> dict[str, Any]:
        equal = len(voters) == 1
        given: Any = (voters[0], count) if equal else (voters,)
        right: Any = theory.majority_accuracy if equal else theory.jury_accuracy
        wrong: Any = theory.majority_error if equal else theory.jury_error
        log_error = wrong(*given, ties=ties, log=True)
        return {
            "size": count,
            "accuracy": right(*given, ties=ties),
            "error": wrong(*given, ties=ties),
            "log_error": log_error if math.isfinite(log_error) else None,
        }

    needed = None if target is None else theory.size_needed(voters[0], target)
    if len(voters) > 1:
        sizes = [len(voters)]
    elif size is None and target is None:
        sizes = list(_USUAL_SIZES)
    else:
        sizes = sorted({count for count in (size, needed) if count is not None})
    return {
        "schema": 1,
        "voter_accuracies": voters,
        "ties": ties,
        "target": target,
        "size_needed": needed,
        "curve": [row(count) for count in sizes],
    }


def _describe(result: dict[str, Any]) -> str:
    voters, rows = result["voter_accuracies"], result["curve"]
    if len(voters) == 1:
        lines = [f"Each voter is right {_percent(voters[0])} of the time."]
    else:
        lines = [
            f"The best of the {len(voters):,} voters is right {_percent(max(voters))} of the time."
        ]
    if result["target"] is not None:
        lines.append(_about_target(voters[0], result["target"], result["size_needed"]))
    if rows:
        cells = [(f"{row['size']:,}", _accuracy(row), _error(row)) for row in rows]
        lines += ["", table(("size", "accuracy", "error"), cells)]
    if any(row["size"] % 2 == 0 for row in rows):
        lines += ["", f"A tie counts as {'half right' if result['ties'] == 'split' else 'wrong'}."]
    return "\n".join([*lines, "", _ASSUMPTION])


def _about_target(accuracy: float, target: float, needed: int | None) -> str:
    if needed is not None:
        return f"It takes {counted(needed, 'voter')} to reach {_percent(target)}."
    if accuracy <= 0.5:
        return f"No size reaches {_percent(target)}: a majority helps only voters above 50%."
    return "No size reaches 100%: a majority of fallible voters can always be wrong."


def _percent(share: float) -> str:
    return f"{100 * share:.15g}%"


def _accuracy(row: dict[str, Any]) -> str:
    """Rounding must not make a fallible jury look certain, or a poor one hopeless."""
    if row["error"] < 1e-6 and row["log_error"] is not None:
        return ">0.999999"
    return f"{row['accuracy']:.3g}" if 0 < row["accuracy"] < 1e-4 else f"{row['accuracy']:.6f}"


def _error(row: dict[str, Any]) -> str:
    """The error, read from its logarithm where it is too small for a float."""
    if row["error"] >= 1e-4:
        return f"{row['error']:.6f}"
    if row["error"] > 1e-300 or row["log_error"] is None:
        return f"{row['error']:.3g}"
    exponent, fraction = divmod(row["log_error"] / math.log(10), 1)
    digits, carry = f"{10**fraction:.2e}".split("e")
    return f"{digits}e{int(exponent) + int(carry)}"
