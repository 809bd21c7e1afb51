"""Text in any encoding and with any line end, as blocks of whole lines in UTF-8."""

import codecs
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np

from votecast.base.errors import VotecastError
from votecast.readers import limits
from votecast.readers.files.opening import name_of, open_bytes

# Given any more encodings, chardet takes "José" for Russian, or "größer" for Chinese.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def text_blocks(
    path: Path,
    encoding: str | None = None,
    size: int = limits.BATCH_BYTES,
    notes: list[str] | None = None,
) -> Generator[bytes, None, None]:
    """Yield blocks of about `size` bytes. Each ends with a line feed; no line ends in CR alone."""
    rest = b""
    for count, piece in enumerate(
        _utf8_pieces(path, encoding, size, [] if notes is None else notes)
    ):
        piece = rest + (piece if count else piece.removeprefix(codecs.BOM_UTF8))
        end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
        check_row_size(max(piece.find(b"\n"), 0) if end else len(piece), name_of(path))
        if end:
            yield _with_line_feeds(piece[:end])
        rest = piece[end:]
    if rest := rest.rstrip(b"\x1a"):  # DOS programs end a file with this byte
        yield _with_line_feeds(rest + b"\n")


def _utf8_pieces(path: Path, encoding: str | None, size: int, notes: list[str]) -> Iterator[bytes]:
    """ASCII is the same in most encodings, so the first piece that is more decides."""
    decoder = None if encoding is None else _decoder(encoding)
    done = 0
    with open_bytes(path) as stream:
        while piece := stream.read(size) + stream.readline(limits.MIB):
            if decoder is None and (b"\0" in piece or not piece.isascii()):
                encoding = _encoding_of(piece, path, notes)
                decoder = _decoder(encoding)
            try:
                yield (
                    piece if decoder is None else decoder.decode(piece, not stream.peek()).encode()
                )
            except UnicodeError as error:
                raise _undecodable(path, encoding, done + getattr(error, "start", 0)) from None
            done += len(piece)


def _encoding_of(piece: bytes, path: Path, notes: list[str]) -> str:
    import chardet

    encoding = chardet.detect(piece, max_bytes=len(piece), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise VotecastError(
            f"{name_of(path)} is neither text nor a format that votecast reads. Save it as CSV, "
            "JSON Lines, Parquet or Excel."
        )
    note = f"The text was read as {encoding}, not UTF-8. If letters look wrong, use --encoding."
    if not encoding.lower().startswith("utf-8") and note not in notes:
        notes.append(note)
    return encoding


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        b"text".decode(encoding, "ignore")
    except (LookupError, ValueError, TypeError):
        raise VotecastError(
            f"There is no text encoding named {encoding!r}. Try utf-8, utf-16, cp1252 or gbk."
        ) from None
    return codecs.getincrementaldecoder(encoding)()


def _undecodable(path: Path, encoding: str | None, offset: int) -> VotecastError:
    line = 1
    with open_bytes(path) as stream:
        while offset > 0 and (piece := stream.read(min(offset, limits.MIB))):
            line += piece.count(b"\n")
            offset -= len(piece)
    return VotecastError(
        f"{name_of(path)}, line {line}: the text is not valid {encoding}. Name its encoding with "
        "--encoding (such as cp1252, cp1251, gbk, shift_jis or cp949), or save it as UTF-8."
    )


def _with_line_feeds(block: bytes) -> bytes:
    if b"\r" not in block:
        return block
    codes = np.frombuffer(block, np.uint8)
    if block.endswith(b"\n") and not np.any((codes[:-1] == 13) & (codes[1:] != 10)):
        return block
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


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
