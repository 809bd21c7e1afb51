"""The file to which each vote is added as it arrives."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from votecast.base.errors import VotecastError
from votecast.base.progress import announce
from votecast.base.text import one_line, quoted
from votecast.readers.files.opening import is_packed
from votecast.readers.logs.evaluations.samples import FORMAT, VERSION, SampleFile
from votecast.serving.questions import Question


class Journal:
    """`answers[item][voter]` holds every vote in the file."""

    def __init__(self, path: Path, descriptor: int, settings: Mapping[str, Any]) -> None:
        self.answers: dict[str, dict[int, str | None]] = {}
        self._path = path
        self._descriptor = descriptor
        self._header = {"format": FORMAT, "version": VERSION, **settings}

    def add(self, votes: Sequence[dict[str, Any]]) -> None:
        """Put votes on disk. The settings go with the first, so a run that fails binds nobody."""
        is_new = os.fstat(self._descriptor).st_size == 0
        lines = [self._header, *votes] if is_new else votes
        self._write("".join(json.dumps(line) + "\n" for line in lines).encode())
        for vote in votes:
            self._remember(vote)

    def resume(self, questions: Sequence[Question]) -> None:
        """Take over an earlier run's votes. Nothing is mended until the whole file has passed."""
        size = os.fstat(self._descriptor).st_size
        if self._is_unstarted(size):
            os.ftruncate(self._descriptor, 0)
            return
        if is_packed(self._path):
            raise VotecastError(f"{self._path} is compressed. Unpack it to add votes.")
        file = SampleFile(self._path)
        self._check_settings(file.settings())
        by_item = {question.item: question for question in questions}
        for line, vote in file.votes():
            if vote["item"] in by_item:
                _check_question(vote, by_item[vote["item"]], f"{self._path}, line {line}")
            self._remember(vote)
        if file.torn_at is not None:
            os.ftruncate(self._descriptor, file.torn_at)
            announce(f"Removed the unfinished last line of {self._path}.")
        elif self._read(size - 1, 1) != b"\n":
            self._write(b"\n")

    def _is_unstarted(self, size: int) -> bool:
        """Whether the file is empty, or holds only a torn piece of these very settings."""
        header = json.dumps(self._header).encode()
        return size < len(header) and header.startswith(self._read(0, size))

    def _check_settings(self, stored: Mapping[str, Any]) -> None:
        for name, wanted in self._header.items():
            if name != "version" and stored.get(name) != wanted:
                raise VotecastError(
                    f"{self._path} was made with {_shown(name, stored.get(name))}, and this run "
                    f"has {_shown(name, wanted, again=stored.get(name))}. Use the same settings "
                    "to resume, or another --output."
                )

    def _remember(self, vote: Mapping[str, Any]) -> None:
        self.answers.setdefault(vote["item"], {})[vote["voter"]] = vote["answer"]

    def _read(self, offset: int, length: int) -> bytes:
        os.lseek(self._descriptor, offset, os.SEEK_SET)
        return os.read(self._descriptor, length)

    def _write(self, data: bytes) -> None:
        size = os.fstat(self._descriptor).st_size
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
            os.fsync(self._descriptor)
        except OSError as error:
            with suppress(OSError):
                os.ftruncate(self._descriptor, size)  # or a later vote would join half a line
            raise VotecastError(
                f"Cannot write {self._path}: {error.strerror}. Run again to resume."
            ) from error


@contextmanager
def open_journal(
    path: Path, settings: Mapping[str, Any], questions: Sequence[Question]
) -> Iterator[Journal]:
    if path.exists() and not path.is_file():
        raise VotecastError(f"--output must be an ordinary file, and {path} is not.")
    flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(path, flags, 0o666)
    except OSError as error:
        raise VotecastError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        _lock(descriptor, path)
        journal = Journal(path, descriptor, settings)
        journal.resume(questions)
        yield journal
    finally:
        os.close(descriptor)


def _lock(descriptor: int, path: Path) -> None:
    """Keep out a second run, which would buy the same votes. The lock dies with the process."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise VotecastError(
                f"Another run is writing {path}. Wait for it, or use another --output."
            ) from error
        except OSError:  # some network file systems have no locks
            pass


def _check_question(vote: Mapping[str, Any], question: Question, place: str) -> None:
    for name, now in (("question", question.digest), ("truth", question.truth)):
        if vote.get(name) != now:
            raise VotecastError(
                f"{place}: the {name} of item {quoted(question.item)} has changed since this vote. "
                "Restore it, remove the item's lines, or use another --output."
            )


def _shown(name: str, value: Any, again: Any = None) -> str:
    option = "--" + name.replace("_", "-")
    if value is None or value is False or value == {}:
        return "--size" if name == "rule" else f"no {option}"
    if name == "rule":
        return "a --rule" if again is None else "another"
    return option if value is True else f"{option} {one_line(json.dumps(value), 60)}"
