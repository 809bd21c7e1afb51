"""The two containers of an Inspect log: a zip of JSON members (.eval), and one JSON document."""

import json
import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.readers import limits
from votecast.readers.files.opening import name_of, open_bytes
from votecast.readers.logs.json_stream import RECORD_BYTES, json_stream

_HEADERS = ("header.json", "_journal/start.json")  # a run that was killed has only the second
_SAMPLE = re.compile(r"samples/.+_epoch_\d+\.json")
_ZSTD = 93
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error),
    *(OSError, EOFError, ValueError, RuntimeError, OverflowError),
)


def is_eval_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name in _HEADERS or _SAMPLE.fullmatch(name) for name in archive.namelist())
    except _DAMAGE:
        with open_bytes(path) as stream:
            return path.suffix == ".eval" or _HEADERS[1].encode() in stream.read(100)


def samples(path: Path, header: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the place and the record of each sample. `header` is filled by the end."""
    with open_bytes(path) as stream:
        zipped = stream.read(2) == b"PK"
    return _zipped_samples(path, header) if zipped else _listed_samples(path, header)


def _listed_samples(path: Path, header: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    with json_stream(path) as document:
        listed = False
        for key in document.keys():  # noqa: SIM118
            if key == "samples" and document.next_mark() == "[":
                listed = True
                for count, sample in enumerate(document.elements(), 1):
                    yield f"sample {count}", sample
            else:
                header[key] = document.value()
            if listed and "eval" in header and "status" in header:
                return  # what follows repeats the scores, and can be as long as the samples


def _zipped_samples(path: Path, header: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    name, place = name_of(path), "its index"
    try:
        with path.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            members = {info.filename: info for info in archive.infolist()}  # the last of a name
            headers = [members[key] for key in _HEADERS if key in members][:1]
            wanted = [info for key, info in members.items() if key.startswith("samples/")]
            wanted = [info for info in wanted if not info.is_dir()]
            _check_sizes(path, headers + wanted)
            for info in headers + wanted:
                place = quoted(info.filename, 80)
                record = json.loads(_unpacked(stream, archive, info))
                if info not in headers:
                    yield place, record
                elif isinstance(record, dict):
                    header.update(record)
    except VotecastError:
        raise
    except _DAMAGE as error:
        raise VotecastError(
            f"Cannot read {place} in the Inspect log {name}: it is damaged or cut short "
            f"({quoted(str(error), 80)}). Copy the file again."
        ) from error


def _check_sizes(path: Path, members: list[zipfile.ZipInfo]) -> None:
    sizes = [info.file_size for info in members]
    limit = limits.unpacked_limit(path.stat().st_size)
    if sum(sizes) > limit or max(sizes, default=0) > RECORD_BYTES:
        raise VotecastError(
            f"{name_of(path)} unpacks to more than the limit of {limits.in_mib(limit)} for its "
            f"size, or of {limits.in_mib(RECORD_BYTES)} for one sample. It is probably damaged."
        )


def _unpacked(stream: BinaryIO, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if info.compress_type != _ZSTD:
        with archive.open(info) as member:
            return member.read(info.file_size + 1)
    import zstandard  # zipfile reads zstd only from Python 3.14

    stream.seek(info.header_offset + 26)  # the lengths of the name and the extra field
    stream.seek(sum(struct.unpack("<HH", stream.read(4))), 1)
    packed = stream.read(min(info.compress_size, RECORD_BYTES))
    try:
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        content = reader.read(info.file_size + 1)
    except zstandard.ZstdError as error:
        raise zipfile.BadZipFile(str(error)) from error
    if zlib.crc32(content) != info.CRC:
        raise zipfile.BadZipFile("wrong checksum")
    return content
