"""`votecast sample`: buy votes from a language model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from votecast.base.errors import VotecastError, check_count, import_extra
from votecast.base.files import check_writable, write_csv
from votecast.cli.output import show, show_json, show_note

if TYPE_CHECKING:
    from votecast.stopping.rule import Rule

SHAPING = "What shapes a vote (a file of votes keeps these, and refuses others)"
SERVER = "The server"
RESULTS = "Results"

BaseUrl = Annotated[str, Option(metavar="URL", help="An OpenAI-compatible server.")]
Size = Annotated[int | None, Option(metavar="N", help="Votes for each question.")]
RuleFile = Annotated[
    Path | None, Option(metavar="FILE", help="A stopping rule or a plan, in place of --size.")
]
Extract = Annotated[
    str | None,
    Option(
        metavar="HOW",
        help="boxed, last-number, choice, stated, json, json:PATH or a regular expression. By "
        "default the whole reply is the answer.",
    ),
]
KeepCutOff = Annotated[
    bool,
    Option(
        "--keep-cut-off",
        help="Take answers from cut-off replies, not blanks.",
        rich_help_panel=SHAPING,
    ),
]
Endpoints = Annotated[
    list[str] | None,
    Option(
        "--endpoint",
        metavar="NAME=URL",
        help="Where a plan's model is, if not at --base-url. Add ,model=NAME if the server calls "
        "it otherwise, and ,key-variable=NAME for its key. Repeat for each model.",
        rich_help_panel=SERVER,
    ),
]
Retries = Annotated[
    int, Option(metavar="N", help="For each request to the server.", rich_help_panel=SERVER)
]


def option(panel: str, metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel=panel)


def sample(
    questions: Annotated[
        Path,
        Argument(
            help="JSON Lines or CSV, with question and perhaps id, truth, tools and "
            "response_format."
        ),
    ],
    base_url: BaseUrl,
    output: Annotated[Path, Option(metavar="FILE", help="Where votes go; a run resumes from it.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="The model to ask, unless a plan names it.")
    ] = None,
    size: Size = None,
    rule: RuleFile = None,
    extract: Extract = None,
    system: Annotated[str | None, option(SHAPING, "TEXT", "A system message.")] = None,
    temperature: Annotated[float | None, option(SHAPING, "T", "By default, the server's.")] = None,
    max_tokens: Annotated[int | None, option(SHAPING, "N", "The longest reply.")] = None,
    keep_cut_off: KeepCutOff = False,
    logprobs: Annotated[
        bool,
        Option(
            "--logprobs",
            help="Store each reply's mean log-probability as its score.",
            rich_help_panel=SHAPING,
        ),
    ] = False,
    extra_body: Annotated[
        str, option(SHAPING, "JSON", 'More fields for each request: {"top_p": 0.9}.')
    ] = "{}",
    endpoint: Endpoints = None,
    key_variable: Annotated[
        str, option(SERVER, "NAME", "The environment variable that holds the key.")
    ] = "OPENAI_API_KEY",
    concurrency: Annotated[int, option(SERVER, "N", "The most requests at once.")] = 8,
    per_request: Annotated[
        int, option(SERVER, "N", "The most votes in a request (n), which saves prompt tokens.")
    ] = 1,
    max_requests: Annotated[
        int | None, option(SERVER, "N", "End this run after N requests, retries included.")
    ] = None,
    timeout: Annotated[float, option(SERVER, "SECONDS", "For each request.")] = 600,
    retries: Retries = 5,
    answers: Annotated[
        Path | None,
        option(RESULTS, "FILE", "Write each question's item, answer, size and reason as CSV."),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print totals and winners as JSON.", rich_help_panel=RESULTS)
    ] = False,
) -> None:
    """Buy votes from a language model, and stop once a rule is satisfied.

    Each vote is saved as it arrives, and the same command resumes. Ctrl-C waits for the
    replies under way. It exits with 1 if any question is left unsettled.

    \b
    Example:
      votecast sample questions.jsonl --base-url http://127.0.0.1:8000/v1 \\
        --model NAME --size 40 --extract last-number --output votes.jsonl
    """
    import_extra("aiohttp", "openai", "votecast sample")
    from votecast.report import sampling
    from votecast.serving.endpoints import endpoints_for
    from votecast.serving.questions import read_questions
    from votecast.serving.run import run_sampling
    from votecast.serving.settings import Settings
    from votecast.serving.upstream import Limits

    chosen = chosen_rule(size, rule)
    if model is None and not chosen.models:
        raise VotecastError("Name the model to ask with --model.")
    extras = _json_object(extra_body)
    settings = Settings(system, temperature, max_tokens, extras, extract, keep_cut_off, logprobs)
    endpoints = endpoints_for(
        chosen.models, base_url, key_variable, model, endpoint or (), personal=True
    )
    limits = Limits(concurrency, timeout, retries, max_requests)
    check_writable(filter(None, [answers]), filter(None, (questions, rule)), journal=output)
    asked = read_questions(questions)
    try:
        outcome = run_sampling(asked, chosen, settings, endpoints, limits, per_request, output)
    except KeyboardInterrupt:
        show_note(f"Interrupted. The votes so far are in {output}; run again to resume.")
        raise
    if why := sampling.why_stopped(outcome, settings, output):
        raise VotecastError(why)
    if as_json:
        show_json(sampling.to_dict(outcome, settings))
    else:
        show(sampling.summary(outcome, chosen.budget))
    for note in sampling.notes(outcome, settings):
        show_note(note)
    if answers:
        import polars as pl

        write_csv(answers, pl.DataFrame(sampling.answer_rows(outcome), infer_schema_length=None))
    if outcome.interrupted or None in outcome.decisions.values():
        raise typer.Exit(130 if outcome.interrupted else 1)


def chosen_rule(size: int | None, path: Path | None) -> "Rule":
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
