"""Evaluation logs and labelling exports, recognised by their content.

Each tool has a module with `NAME`, `recognises(file)` and `read(files, options) -> Logs`.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact, any_of
from votecast.base.text import quoted
from votecast.readers.extract import Extractor
from votecast.readers.logs import (
    inspect_ai,
    label_studio,
    lighteval,
    lm_eval,
    mturk,
    nemo_skills,
    openai_batch,
    samples,
)
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.shape import Logs, Options
from votecast.votes.matching import Matcher

__all__ = ["Logs", "read_logs"]

_TOOLS = (samples, inspect_ai, lm_eval, nemo_skills, lighteval, openai_batch, label_studio, mturk)
_WITHOUT_SCORERS = (samples, lm_eval, lighteval, openai_batch)
_INDEXES = ("logs.json", "listing.json", "eval-set.json", "metrics.json")
# Files that lie beside the logs, by their fields, and what to read in their place.
_COMPANIONS = {
    ("results", "versions", "n-shot"): (
        "only the totals of lm-evaluation-harness. Run it with --log_samples, and read the "
        "samples_*.jsonl files"
    ),
    ("config_general", "results"): (
        "only the totals of lighteval. Run it with --save-details, and read the details folder"
    ),
    ("custom_id", "method", "body"): "the requests of a batch. Read the batch's output file",
}


def read_logs(
    paths: Sequence[Path],
    *,
    extract: str | None = None,
    scorer: str | None = None,
    match: str = "text",
    score: str | None = None,
    tokens: str | None = None,
) -> Logs | None:
    """Read the logs among `paths`; None if there are none."""
    found: dict[ModuleType | None, list[LogFile]] = {}
    for file in map(LogFile, dict.fromkeys(paths)):
        found.setdefault(next((one for one in _TOOLS if one.recognises(file)), None), []).append(
            file
        )
    others, tools = found.pop(None, []), list(filter(None, found))
    if not tools:
        if others and all(map(_companion, others)):
            raise VotecastError(f"{others[0].name} holds {_companion(others[0])}.")
        return None
    if len(tools) > 1:
        kinds = " and ".join(f"{tool.NAME} ({found[tool][0].name})" for tool in tools)
        raise VotecastError(f"The files come from {kinds}. Read one tool's files at a time.")
    (tool,) = tools
    if scorer is not None and tool in _WITHOUT_SCORERS:
        raise VotecastError(
            f"--scorer does not apply to {tool.NAME}, which keeps no scorer's answer for each "
            "vote. Leave it out, and choose how answers are found with --extract."
        )
    fields = {column: [name] for column, name in (("score", score), ("tokens", tokens)) if name}
    extractor = None if extract is None else Extractor(extract)
    options = Options(extractor, scorer, Matcher(match).lists_are_answers, fields)
    logs: Logs = tool.read(found[tool], options)
    for column, (name,) in fields.items():
        if not any(column in batch for part in logs.parts for batch in part.batches()):
            raise VotecastError(
                f"{logs.parts[0].name} has no number {quoted(name)} for each vote. Leave out "
                f"--{column}: what {tool.NAME} records is read without it."
            )
    strangers = tuple(file.name for file in others if not _is_expected(file))
    facts = any_of(Fact("other_files", count=len(strangers), tool=tool.NAME, files=strangers))
    facts += (fact for file in found[tool] for fact in file.text.facts)
    return replace(logs, facts=[*logs.facts, *facts])


def _companion(file: LogFile) -> str | None:
    return next((why for keys, why in _COMPANIONS.items() if file.first.keys() >= {*keys}), None)


def _is_expected(file: LogFile) -> bool:
    return file.path.name in _INDEXES or file.path.suffix == ".done" or bool(_companion(file))
