"""From what the user named (files, folders, patterns, standard input) to a list of files."""

import difflib
import glob
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from votecast.base.errors import VotecastError
from votecast.readers.files.opening import StandIn

_TABLE = re.compile(
    r"(?i)\.(csv|tsv|tab|json|jsonl|ndjson|parquet|pq|arrow|feather|xlsx|xlsm|xlsb|xls|ods|eval)"
    r"(\.(gz|bz2|xz|zst))?$"
)
_MAYBE_TABLE = re.compile(r"(?i)\.(txt|dat|part|gz|bz2|xz|zst)$")
_PASSED_OVER = (".", "~$", "__MACOSX", "_temporary", "_delta_log")


@contextmanager
def files_of(sources: Sequence[Any]) -> Iterator[list[Path]]:
    """Yield absolute paths, each once. A stream is copied, so that it can be read twice."""
    with ExitStack() as cleanup:
        files: dict[Path, Path] = {}
        for source in sources:
            try:
                for path in _files(source, cleanup):
                    files.setdefault(path.resolve(), path)
            except (OSError, RuntimeError) as error:
                cause = getattr(error, "strerror", None) or error
                raise VotecastError(f"Cannot read {str(source)[:200]}: {cause}.") from error
        yield list(files.values())


def _files(source: Any, cleanup: ExitStack) -> list[Path]:
    if hasattr(source, "read"):
        return [_copied(source, "the stream", cleanup)]
    if not isinstance(source, str | os.PathLike):
        raise VotecastError(
            f"Cannot read a {type(source).__name__}: give a path, a list of paths or a dataframe. "
            "For arrays and lists of answers, use votecast.Votes(answers, truth)."
        )
    text = os.fsdecode(source)
    if text == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise VotecastError("'-' reads standard input, and nothing is piped in. Name a file.")
        return [_copied(getattr(sys.stdin, "buffer", sys.stdin), "standard input", cleanup)]
    if not text or "\0" in text or re.match(r"[a-z0-9]{2,}:/", text):
        raise VotecastError(f"{text!r} is not the path of a local file. Download it, and name it.")
    path = Path(text).expanduser().absolute()
    if path.is_dir():
        return _in_folder(path, text)
    if path.is_file():
        return [path]
    if path.exists():  # a pipe
        with path.open("rb") as stream:
            return [_copied(stream, "the pipe", cleanup)]
    return _matching(path, text)


def _in_folder(folder: Path, text: str) -> list[Path]:
    found = []
    for parent, folders, files in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if not name.startswith(_PASSED_OVER)]
        found += [Path(parent, name) for name in files if not name.startswith(_PASSED_OVER)]
    for kind in (_TABLE, _MAYBE_TABLE):
        if tables := sorted(path for path in found if kind.search(path.name) and path.is_file()):
            return tables
    raise VotecastError(f"The folder {text} holds no CSV, JSON, Parquet, Excel or log file.")


def _raise(error: OSError) -> None:
    raise error


def _matching(path: Path, text: str) -> list[Path]:
    if re.search(r"[*?\[]", text):
        pattern = os.path.expanduser(text)  # noqa: PTH111
        found = sorted(Path(name).absolute() for name in glob.glob(pattern, recursive=True))  # noqa: PTH207
        files = [path for path in found if path.is_file() and not path.name.startswith("~$")]
        files = files or [file for one in found if one.is_dir() for file in _in_folder(one, text)]
        if not files:
            raise VotecastError(f"No file matches {text}. Check the folder and the pattern.")
        return files
    beside = [one.name for one in path.parent.iterdir()] if path.parent.is_dir() else []
    close = difflib.get_close_matches(path.name, beside[:5000], n=1, cutoff=0.8)
    remedy = f"Did you mean {close[0]}?" if close else "Check the path."
    raise VotecastError(f"The file {text} does not exist. {remedy}")


def _copied(stream: Any, name: str, cleanup: ExitStack) -> Path:
    path = StandIn(cleanup.enter_context(TemporaryDirectory(prefix="votecast-")), name)
    if isinstance(stream.read(0), str):
        with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as text:
            shutil.copyfileobj(stream, text)
    else:
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
    return path
