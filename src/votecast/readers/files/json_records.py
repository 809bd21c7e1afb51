"""Parsing JSON and JSON Lines, with the limits and with errors that name the line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from votecast.base.errors import VotecastError
from votecast.readers import limits
from votecast.readers.files.decoding import text_blocks
from votecast.readers.files.opening import name_of

_DECODER = json.JSONDecoder(strict=False)
_NO_RECORD = (b"//", b"#", b"```")


def json_records(path: Path, encoding: str | None = None) -> Iterator[tuple[int, Any]]:
    """Yield the number and the value of each line. Empty lines and comments hold no value."""
    line = 1
    for block in text_blocks(path, encoding, limits.HEAD_BYTES):
        yield from block_records(block, name_of(path), line)
        line += block.count(b"\n")


def block_records(block: bytes, name: str, first_line: int) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(block.split(b"\n"), first_line):
        text = text.removeprefix(b"\xef\xbb\xbf").strip()  # joined files keep their marks
        if text and not text.startswith(_NO_RECORD):
            yield line, parse_json(text.decode().removesuffix(","), name, line)


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    """The value of a JSON text that starts on `first_line` of the file called `name`."""
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise VotecastError(
            f"{name}, line {first_line + error.lineno - 1}: not valid JSON "
            f"({error.msg.removesuffix(' at')} at character {error.colno}). Mend the line, or "
            "remove it if the file was cut short."
        ) from None
    except RecursionError:
        raise _too_deep(name, first_line) from None
    except ValueError:
        raise VotecastError(
            f"{name}, line {first_line}: a number has thousands of digits. Put it in quotes."
        ) from None
    if text.count("[") + text.count("{") > limits.NESTING and _is_too_deep(value):
        raise _too_deep(name, first_line)
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        level = [inner for inner in level if isinstance(inner, list | dict)]
        if not level:
            return False
        level = [x for inner in level for x in (inner.values() if type(inner) is dict else inner)]
    return True


def _too_deep(name: str, line: int) -> VotecastError:
    return VotecastError(
        f"{name}, line {line}: lists and objects are nested deeper than the limit of "
        f"{limits.NESTING}. Keep only the fields that hold votes."
    )
