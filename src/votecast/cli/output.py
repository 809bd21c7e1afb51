"""Printing: results to standard output, notes to standard error."""

import json
import sys
from collections.abc import Sequence
from typing import Any, TextIO

from votecast.base.text import notes_text, printable


def show(text: str) -> None:
    _write(sys.stdout, text)


def show_note(text: str) -> None:
    _write(sys.stderr, text)


def show_notes(notes: Sequence[str]) -> None:
    if notes:
        show_note(notes_text(notes) + "\n")


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)
