"""`votecast serve`: a proxy that answers each chat request by a vote."""

from pathlib import Path
from typing import Annotated

from typer import Option

from votecast.base.errors import VotecastError, check_count, check_share, import_extra
from votecast.base.files import check_writable
from votecast.cli.sample import (
    SERVER,
    BaseUrl,
    Endpoints,
    Extract,
    KeepCutOff,
    Retries,
    RuleFile,
    Size,
    chosen_rule,
    option,
)

CLIENTS = "Clients"
LOGGING = "Logging"


def serve(
    base_url: BaseUrl,
    rule: RuleFile = None,
    size: Size = None,
    port: Annotated[int, Option(metavar="N", help="Where to listen; 0 takes a free one.")] = 8400,
    extract: Extract = None,
    keep_cut_off: KeepCutOff = False,
    model: Annotated[
        str | None, option(SERVER, "NAME", "Ask this model, whichever a client names.")
    ] = None,
    endpoint: Endpoints = None,
    key_variable: Annotated[
        str | None,
        option(SERVER, "NAME", "Pay with the key in this variable, not with each client's own."),
    ] = None,
    timeout: Annotated[
        float, option(SERVER, "SECONDS", "For a whole vote; then those that have come decide.")
    ] = 540,
    retries: Retries = 2,
    host: Annotated[str, option(CLIENTS, "ADDRESS", "Where to listen.")] = "127.0.0.1",
    token_variable: Annotated[
        str | None,
        option(CLIENTS, "NAME", "Admit only clients whose key is the secret in this variable."),
    ] = None,
    concurrency: Annotated[
        int, option(CLIENTS, "N", "The most requests under way; more get HTTP 429.")
    ] = 256,
    max_body: Annotated[
        int, option(CLIENTS, "MIB", "The largest request; a larger one gets HTTP 413.")
    ] = 16,
    log: Annotated[
        Path | None, option(LOGGING, "FILE", "Add the votes to this file, as `sample` does.")
    ] = None,
    pilot_share: Annotated[
        float | None,
        option(LOGGING, "SHARE", "Buy the whole budget for this share of requests; log only them."),
    ] = None,
    log_prompts: Annotated[
        bool, Option("--log-prompts", help="Log the prompts, too.", rich_help_panel=LOGGING)
    ] = False,
) -> None:
    """Vote on every chat request, behind an OpenAI-compatible address.

    A client changes its base URL, and gets one of the winning replies. Its `usage` is the sum of
    what was bought. The extra field `votecast` has the `answer`, `tally`, `size`, `blanks`,
    `failed` votes, `rounds`, `reason`, the votes of each of the `models`, `notes`, and the `item`
    under which the log keeps the votes.

    \b
    Example:
      votecast serve --base-url http://127.0.0.1:8000/v1 --rule rule.json --port 8400
    """
    import_extra("aiohttp", "serve", "votecast serve")
    from votecast.readers.extract import Extractor
    from votecast.serving import proxy
    from votecast.serving.access import Access
    from votecast.serving.answers import AnswerFinder
    from votecast.serving.endpoints import endpoints_for
    from votecast.serving.upstream import Limits
    from votecast.serving.voting import Voters

    chosen = chosen_rule(size, rule)
    endpoints = endpoints_for(chosen.models, base_url, key_variable, model, endpoint or ())
    finder = AnswerFinder(None if extract is None else Extractor(extract), keep_cut_off)
    if log is None and (log_prompts or pilot_share is not None):
        raise VotecastError("--pilot-share and --log-prompts need --log FILE.")
    if pilot_share is not None:
        check_share("--pilot-share", pilot_share, zero=False)
    check_writable([], filter(None, [rule]), journal=log)
    service = proxy.Service(
        Voters(chosen, finder, endpoints),
        Access.checked(host, token_variable, endpoints.values()),
        Limits(concurrency, timeout, retries),
        check_count("--max-body", max_body),
        proxy.Log(log, pilot_share, log_prompts) if log else None,
    )
    proxy.serve(service, host, check_count("--port", port, least=0, most=65535))
