"""Text in any encoding and with any line end, as blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact
from votecast.readers import limits
from votecast.readers.files.opening import name_of, open_bytes

# Given any more encodings, chardet takes "José" for Russian, or "größer" for Chinese.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}")


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str | None = None
    facts: list[Fact] = field(default_factory=list)  # reading may add to them

    @property
    def name(self) -> str:
        return name_of(self.path)

    def blocks(self, size: int = limits.MIB) -> Generator[bytes, None, None]:
        """Blocks of about `size` bytes. Each ends with a line feed; no line ends in CR alone."""
        rest = b""
        for count, piece in enumerate(self.pieces(size)):
            piece = rest + (piece if count else piece.removeprefix(codecs.BOM_UTF8))
            end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
            check_row_size(max(piece.find(b"\n"), 0) if end else len(piece), self.name)
            if end:
                yield _with_line_feeds(piece[:end])
            rest = piece[end:]
        if rest := rest.rstrip(b"\x1a"):  # DOS programs end a file with this byte
            yield _with_line_feeds(rest + b"\n")

    def pieces(self, size: int = limits.MIB) -> Generator[bytes, None, None]:
        """ASCII is the same in most encodings, so the first piece that is more decides."""
        encoding = self.encoding
        decoder = None if encoding is None else _decoder(encoding)
        with open_bytes(self.path) as stream:
            line = 1
            while piece := stream.read(size) + stream.readline(limits.MIB):
                if decoder is None and (b"\0" in piece or not piece.isascii()):
                    decoder = _decoder(encoding := self._encoding_of(piece))
                try:
                    piece = decoder.decode(piece, not stream.peek()).encode() if decoder else piece
                except UnicodeError as error:
                    line += piece.count(b"\n", 0, getattr(error, "start", 0))
                    raise VotecastError(
                        f"{self.name}, line {line}: the text is not valid {encoding}. Name its "
                        "encoding with --encoding (such as cp1252, cp1251, gbk, shift_jis or "
                        "cp949), or save it as UTF-8."
                    ) from None
                line += count_byte(piece, "\n")
                yield piece

    def _encoding_of(self, piece: bytes) -> str:
        import chardet

        found = chardet.detect(piece, max_bytes=len(piece), include_encodings=_ENCODINGS)
        if (encoding := found["encoding"]) is None:
            raise VotecastError(
                f"{self.name} is neither text nor a format that votecast reads. Save it as CSV, "
                "JSON Lines, Parquet or Excel."
            )
        unlikely = "1252" in encoding and _NOT_WESTERN.search(piece)
        if not encoding.lower().startswith("utf-8"):
            self.facts.append(
                Fact("unlikely_encoding" if unlikely else "encoding", encoding=encoding)
            )
        return encoding


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        b"text".decode(encoding, "ignore")
    except (LookupError, ValueError, TypeError):
        raise VotecastError(
            f"There is no text encoding named {encoding!r}. Try utf-8, utf-16, cp1252 or gbk."
        ) from None
    return codecs.getincrementaldecoder(encoding)()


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
