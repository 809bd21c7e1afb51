"""Evaluation logs and labelling exports, recognised by their content."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from votecast.base.errors import VotecastError
from votecast.base.text import counted
from votecast.readers.files.opening import name_of
from votecast.readers.logs.evaluations import (
    inspect_ai,
    lighteval,
    lm_eval,
    nemo_skills,
    openai_batch,
    samples,
)
from votecast.readers.logs.labelling import label_studio, mturk
from votecast.readers.logs.peek import peek
from votecast.readers.logs.shape import Logs, Options, Peek, Reader

__all__ = ["Logs", "read_logs"]

_READERS: tuple[Reader, ...] = (
    samples,
    inspect_ai,
    lm_eval,
    nemo_skills,
    lighteval,
    openai_batch,
    label_studio,
    mturk,
)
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


def read_logs(paths: Sequence[Path], *, extract: str | None, scorer: str | None) -> Logs | None:
    """Read the logs among `paths`; None if there are none."""
    found: dict[Reader, list[Path]] = {}
    others = []
    for start in map(peek, dict.fromkeys(paths)):
        reader = next((reader for reader in _READERS if reader.recognises(start)), None)
        if reader is None:
            others.append(start)
        else:
            found.setdefault(reader, []).append(start.path)
    if not found:
        if others and all(map(_companion, others)):
            raise VotecastError(f"{name_of(others[0].path)} holds {_companion(others[0])}.")
        return None
    if len(found) > 1:
        kinds = " and ".join(f"{kind.NAME} ({name_of(files[0])})" for kind, files in found.items())
        raise VotecastError(f"The files come from {kinds}. Read one tool's files at a time.")
    ((reader, files),) = found.items()
    logs = reader.read(files, Options(extract, scorer))
    strangers = [name_of(start.path) for start in others if not _is_expected(start)]
    if not strangers:
        return logs
    listed = ", ".join(strangers[:3]) + ", …" * (len(strangers) > 3)
    note = f"Left out {counted(len(strangers), 'file')} that {reader.NAME} did not write: {listed}."
    return replace(logs, notes=[*logs.notes, note])


def _companion(start: Peek) -> str | None:
    fields = start.record.keys()
    return next((holds for keys, holds in _COMPANIONS.items() if fields >= set(keys)), None)


def _is_expected(start: Peek) -> bool:
    return start.path.name in _INDEXES or start.path.suffix == ".done" or bool(_companion(start))
