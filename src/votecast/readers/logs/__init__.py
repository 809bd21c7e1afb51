"""Evaluation logs and labelling exports, recognised by their content."""

from collections.abc import Sequence
from pathlib import Path

from votecast.readers.logs.shape import Logs

__all__ = ["Logs", "read_logs"]


def read_logs(paths: Sequence[Path], *, extract: str | None, scorer: str | None) -> Logs | None:
    """Read the logs among `paths`; None if there are none."""
    return None
