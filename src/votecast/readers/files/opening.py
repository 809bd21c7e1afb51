"""Opening a file as bytes, packed or not."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from votecast.base.errors import VotecastError
from votecast.readers import limits

_PACKINGS = {
    re.compile(rb"\x1f\x8b"): gzip.open,
    re.compile(rb"BZh[1-9]1AY&SY"): bz2.open,
    re.compile(rb"\xfd7zXZ\x00"): lzma.open,
}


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


def open_bytes(path: Path) -> BinaryIO:
    """Open a file for reading. gzip, bzip2 and xz are known by content and unpacked."""
    try:
        unpack = _unpacker(path)
        if unpack is None:
            return path.open("rb")
        limit = limits.unpacked_limit(path.stat().st_size)
        return io.BufferedReader(_Unpacked(unpack(path), name_of(path), limit))
    except OSError as error:
        raise VotecastError(f"Cannot read {name_of(path)}: {error.strerror or error}.") from error


def is_packed(path: Path) -> bool:
    return _unpacker(path) is not None


def read_whole(path: Path) -> bytes:
    """The contents of a file that cannot be streamed."""
    with open_bytes(path) as stream:
        pieces: list[bytes] = []
        while piece := stream.read(limits.MIB):
            pieces.append(piece)
            check_whole_size(len(pieces) * limits.MIB, name_of(path))
    return b"".join(pieces)


def check_whole_size(size: int, name: str) -> None:
    if size > limits.DOCUMENT_BYTES:
        raise VotecastError(
            f"{name} has to be read in one piece, and holds more than the limit of "
            f"{limits.in_mib(limits.DOCUMENT_BYTES)}. Save it as CSV, JSON Lines or plain Parquet."
        )


def _unpacker(path: Path) -> Any:
    with path.open("rb") as stream:
        start = stream.read(10)
    return next((unpack for magic, unpack in _PACKINGS.items() if magic.match(start)), None)


class _Unpacked(io.RawIOBase):
    def __init__(self, stream: BinaryIO, name: str, limit: int) -> None:
        self._stream, self._name, self._limit = stream, name, limit
        self._given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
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

    def close(self) -> None:
        self._stream.close()
        super().close()
