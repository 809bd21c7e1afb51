"""Text in any encoding and with any line end, as blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Generator, Iterator
from encodings import utf_8
from pathlib import Path
from typing import BinaryIO

import numpy as np

from votecast.base.errors import VotecastError
from votecast.readers import limits
from votecast.readers.files.opening import name_of, open_bytes

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_WESTERN_NOTE = (
    "The text is not UTF-8, and was read as Windows-1252. If letters look wrong, use --encoding."
)


def text_blocks(
    path: Path,
    encoding: str | None = None,
    size: int = limits.BATCH_BYTES,
    notes: list[str] | None = None,
) -> Generator[bytes, None, None]:
    """Yield blocks of about `size` bytes. Each ends with a line feed; no line ends in CR alone."""
    name = name_of(path)
    rest = b""
    for count, piece in enumerate(_utf8_pieces(path, encoding, size, notes)):
        if count == 0:
            piece = piece.removeprefix(codecs.BOM_UTF8)
        first_feed = piece.find(b"\n")
        end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
        check_row_size(len(rest) + (max(first_feed, 0) if end else len(piece)), name)
        if end == len(piece) and end and not rest:
            yield _with_line_feeds(piece)
        elif end:
            yield _with_line_feeds(b"".join((rest, memoryview(piece)[:end])))
            rest = piece[end:]
        else:
            rest += piece


def is_binary(start: bytes) -> bool:
    controls = len(re.findall(rb"[\x00-\x08\x0e-\x1a]", start))
    return controls > 10 + len(start) / 40 and not (_marked(start) or _unmarked_utf16(start))


def check_row_size(size: int, place: str) -> None:
    if size > limits.ROW_BYTES:
        raise VotecastError(
            f"{place}: a line or cell is longer than the limit of "
            f"{limits.in_mib(limits.ROW_BYTES)}. Look for a quote that is never closed, or "
            "shorten it."
        )


def count_byte(block: bytes, byte: str) -> int:
    """`block.count(byte)`, several times as fast."""
    codes, step = np.frombuffer(block, np.uint8), 2**18
    starts = range(0, len(codes), step)
    return sum(int(np.count_nonzero(codes[at : at + step] == ord(byte))) for at in starts)


def _with_line_feeds(block: bytes) -> bytes:
    if b"\r" not in block:
        return block
    codes = np.frombuffer(block, np.uint8)
    if block.endswith(b"\n") and not np.any((codes[:-1] == 13) & (codes[1:] != 10)):
        return block
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _utf8_pieces(
    path: Path, encoding: str | None, size: int, notes: list[str] | None
) -> Iterator[bytes]:
    """Text is taken for UTF-8 until the first byte that is not ASCII settles the matter.

    The last piece ends with a line feed.
    """
    with open_bytes(path) as stream:
        piece = _read_lines(stream, max(size, 4))
        encoding = _marked(piece) or (_checked(encoding) if encoding else _unmarked_utf16(piece))
        decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
        done = 0
        while True:
            if decoder is None and not piece.isascii():
                if not piece.endswith(b"\n"):
                    piece += stream.read(4)  # the rest of a letter that begins at the very end
                encoding = _guessed(piece)
                decoder = codecs.getincrementaldecoder(encoding)()
                if encoding == "cp1252" and notes is not None and _WESTERN_NOTE not in notes:
                    notes.append(_WESTERN_NOTE)
            following = _read_lines(stream, size)
            try:
                text = piece if decoder is None else _recoded(decoder, piece, not following)
            except UnicodeError as error:
                raise _undecodable(path, str(encoding), done + getattr(error, "start", 0)) from None
            if not following:
                text = text.rstrip(b"\x1a")  # DOS programs end a file with this byte
                yield text if text.endswith(b"\n") else text + b"\n"
                return
            yield text
            done, piece = done + len(piece), following


def _read_lines(stream: BinaryIO, size: int) -> bytes:
    """About `size` bytes. Ending at a line feed, where it can, spares copying the block."""
    if stream.seekable():
        start = stream.tell()
        stream.seek(start + size)
        size += len(stream.readline(min(size, limits.MIB)))
        stream.seek(start)
    return stream.read(size)


def _recoded(decoder: codecs.IncrementalDecoder, piece: bytes, is_last: bool) -> bytes:
    if isinstance(decoder, utf_8.IncrementalDecoder) and not decoder.getstate()[0]:
        if piece.isascii():
            return piece
        text = decoder.decode(piece, is_last)
        return text.encode() if decoder.getstate()[0] else piece
    return decoder.decode(piece, is_last).encode()


def _marked(start: bytes) -> str | None:
    return next((encoding for mark, encoding in _MARKS if start.startswith(mark)), None)


def _checked(encoding: str) -> str:
    try:
        b"text".decode(encoding, "ignore")
    except (LookupError, ValueError, TypeError):
        raise VotecastError(
            f"There is no text encoding named {encoding!r}. Try utf-8, utf-16, cp1252 or gbk."
        ) from None
    return encoding


def _unmarked_utf16(start: bytes) -> str | None:
    even, odd = start[0:400:2], start[1:400:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and letters.count(0) <= len(letters) / 20:
            return encoding
    return None


def _guessed(piece: bytes) -> str:
    """UTF-8, unless the bytes read as Western European text and as nothing else.

    Western text has few accented letters in a row. Other scripts are not guessed, because a
    wrong guess can make different words equal.
    """
    try:
        codecs.getincrementaldecoder("utf-8")().decode(piece)
    except UnicodeDecodeError:
        partly_utf8 = not piece.decode(errors="ignore").isascii()
        if not partly_utf8 and not re.search(rb"[\x80-\xff]{4}|[\x81-\x8f\xc0-\xff]{3}", piece):
            return "cp1252"
    return "utf-8"


def _undecodable(path: Path, encoding: str, offset: int) -> VotecastError:
    line = 1
    with open_bytes(path) as stream:
        while offset > 0 and (piece := stream.read(min(offset, limits.MIB))):
            line += piece.count(b"\n")
            offset -= len(piece)
    return VotecastError(
        f"{name_of(path)}, line {line}: the text is not valid {encoding.upper()}. Name its "
        "encoding with --encoding (such as cp1252, cp1251, gbk, shift_jis or cp949), or save it "
        "as UTF-8."
    )
