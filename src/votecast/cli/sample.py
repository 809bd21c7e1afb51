"""`votecast sample`: buy votes from a language model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from votecast.base.errors import VotecastError, check_count
from votecast.base.files import check_writable, write_csv
from votecast.cli.output import show, show_json, show_note

if TYPE_CHECKING:
    from votecast.stopping.rule import Rule


def sample(
    questions: Annotated[
        Path, Argument(help="JSON Lines or CSV, with question and perhaps id and truth.")
    ],
    base_url: Annotated[str, Option(metavar="URL", help="An OpenAI-compatible server.")],
    model: Annotated[str, Option(metavar="NAME", help="The model to ask.")],
    output: Annotated[Path, Option(metavar="FILE", help="Where votes go; a run resumes from it.")],
    size: Annotated[int | None, Option(metavar="N", help="Votes for each question.")] = None,
    rule: Annotated[
        Path | None, Option(metavar="FILE", help="A stopping rule, in place of --size.")
    ] = None,
    extract: Annotated[
        str | None,
        Option(metavar="HOW", help="boxed, last-number, choice or a regular expression."),
    ] = None,
    system: Annotated[str | None, Option(metavar="TEXT", help="A system message.")] = None,
    temperature: Annotated[
        float | None, Option(metavar="T", help="By default, the server's.")
    ] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", help="The longest reply.")] = None,
    keep_cut_off: Annotated[
        bool, Option("--keep-cut-off", help="Take answers from cut-off replies, not blanks.")
    ] = False,
    extra_body: Annotated[
        str, Option(metavar="JSON", help='More fields for each request: {"top_p": 0.9}.')
    ] = "{}",
    concurrency: Annotated[int, Option(metavar="N", help="The most requests at once.")] = 8,
    per_request: Annotated[int, Option(metavar="N", help="The most votes in a request (n).")] = 1,
    max_requests: Annotated[
        int | None, Option(metavar="N", help="End this run after N requests, retries included.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="For each request.")] = 600,
    retries: Annotated[int, Option(metavar="N", help="For each request.")] = 5,
    key_variable: Annotated[
        str, Option(metavar="NAME", help="The environment variable that holds the key.")
    ] = "OPENAI_API_KEY",
    answers: Annotated[
        Path | None, Option(metavar="FILE", help="Write each question's winner as CSV.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print totals and winners as JSON.")] = False,
) -> None:
    """Buy votes from a language model, and stop once a rule is satisfied.

    Each vote is saved as it arrives, and the same command resumes. It exits with 1 if any
    question is left unsettled.

    \b
    Example:
      votecast sample questions.jsonl --base-url http://127.0.0.1:8000/v1 \\
        --model NAME --size 40 --extract last-number --output votes.jsonl
    """
    from votecast.report import sampling as summary
    from votecast.serving.questions import read_questions
    from votecast.serving.run import run_sampling
    from votecast.serving.server import Connection
    from votecast.serving.settings import Settings

    chosen = _chosen_rule(size, rule)
    extras = _json_object(extra_body)
    settings = Settings(model, system, temperature, max_tokens, extras, extract, keep_cut_off)
    link = Connection(
        base_url, key_variable, concurrency, per_request, timeout, retries, max_requests
    )
    check_writable(filter(None, (output, answers)), filter(None, (questions, rule)))
    try:
        outcome = run_sampling(read_questions(questions), chosen, settings, link, output)
    except KeyboardInterrupt:
        show_note(f"Interrupted. The votes so far are in {output}; run again to resume.")
        raise
    if as_json:
        show_json(summary.to_dict(outcome, settings))
    else:
        show(summary.summary(outcome, chosen.budget))
    for note in summary.notes(outcome, settings):
        show_note(note)
    if answers:
        import polars as pl

        write_csv(answers, pl.DataFrame(summary.answer_rows(outcome), infer_schema_length=None))
    if None in outcome.decisions.values():
        raise typer.Exit(1)


def _chosen_rule(size: int | None, path: Path | None) -> "Rule":
    from votecast.rules import Fixed, load
    from votecast.stopping.rule import LARGEST_BUDGET

    if (size is None) == (path is None):
        raise VotecastError(
            "Give one of --size N, for a fixed number of votes, and --rule FILE, to stop early."
        )
    return load(path) if path else Fixed(check_count("--size", size, most=LARGEST_BUDGET))


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise VotecastError("""--extra-body must be a JSON object, such as '{"top_p": 0.9}'.""")
    return value
