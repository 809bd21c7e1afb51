"""Opening a file as bytes, packed or not."""

import io
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from votecast.base.errors import VotecastError
from votecast.readers import limits


class StandIn(type(Path())):  # type: ignore[misc]
    """A temporary copy of a stream, which messages call by the stream's name."""


def name_of(path: Path) -> str:
    """What a message calls a file."""
    if isinstance(path, StandIn):
        return path.name
    try:
        return str(path.relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)


def open_bytes(path: Path) -> io.BufferedReader:
    """Open a file for reading, and unpack gzip, bzip2, xz and Zstandard."""
    try:
        # Opened by number, so that xopen goes by the content and not by the suffix.
        file = os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb")
    except OSError as error:
        raise VotecastError(f"Cannot read {name_of(path)}: {error.strerror or error}.") from error
    stream = xopen(file, "rb", threads=0)
    return file if stream is file else io.BufferedReader(_Limited(stream, file, name_of(path)))


def is_packed(path: Path) -> bool:
    with open_bytes(path) as stream:
        return not stream.seekable()


def read_whole(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return joined(iter(partial(stream.read, limits.MIB), b""), name_of(path))


def joined(pieces: Iterable[bytes], name: str) -> bytes:
    """The contents of a file that cannot be streamed."""
    contents = io.BytesIO()
    for piece in pieces:
        check_whole_size(contents.tell() + len(piece), name)
        contents.write(piece)
    return contents.getvalue()


def check_whole_size(size: int, name: str) -> None:
    if size > limits.DOCUMENT_BYTES:
        raise VotecastError(
            f"{name} has to be read in one piece, and holds more than the limit of "
            f"{limits.in_mib(limits.DOCUMENT_BYTES)}. Save it as CSV, JSON Lines or plain Parquet."
        )


class _Limited(io.RawIOBase):
    """An unpacking stream that stops at the limit on its size."""

    def __init__(self, stream: IO[bytes], file: IO[bytes], name: str) -> None:
        self._stream, self._file, self._name, self._given = stream, file, name, 0
        self._limit = limits.unpacked_limit(os.fstat(file.fileno()).st_size)

    def close(self) -> None:
        self._stream.close()
        self._file.close()
        super().close()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except Exception as error:  # each format's library has errors of its own
            raise VotecastError(
                f"Cannot unpack {self._name}: it is damaged or cut short ({error}). Copy it again."
            ) from error
        self._given += len(data)
        if self._given > self._limit:
            raise VotecastError(
                f"{self._name} unpacks to more than {limits.in_mib(self._limit)}, the limit for a "
                "packed file of its size. If that is meant, unpack it first."
            )
        buffer[: len(data)] = data
        return len(data)
