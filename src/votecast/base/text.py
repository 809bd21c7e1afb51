"""Numbers and users' text, as they are shown to people."""

import re
import textwrap
from collections.abc import Iterable, Sequence

# Control characters, and those that reverse the direction of writing.
UNSAFE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069"
_UNSAFE = re.compile(f"[{UNSAFE}\ud800-\udfff]")
_WIDTH = 88


def printable(text: str) -> str:
    """Spell out characters that a terminal would obey. Newlines and tabs stay."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str, width: int = 40) -> str:
    """A user's text, safe to print, on one line of at most `width` characters."""
    line = printable(text[: width + 1]).replace("\n", "\\n").replace("\t", "\\t")
    return line if len(line) <= width else line[: width - 1] + "…"


def quoted(text: str, width: int = 40) -> str:
    return f"'{one_line(text, width)}'"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 item', '2,000 items'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float, digits: int = 1) -> str:
    return f"{100 * share:.{digits}f}%"


def points(difference: float) -> str:
    """A difference of shares, signed, in percentage points."""
    return f"{round(100 * difference, 1) + 0.0:+.1f}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 0) -> str:
    """A plain-text table. The first `left` columns are set to the left, the rest to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = (
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in (header, *rows)
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def paragraph(lines: Iterable[str]) -> str:
    """Each sentence starts a line. Options and users' words are never split."""
    wrapper = textwrap.TextWrapper(
        _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(map(wrapper.fill, lines))


def notes_text(notes: Iterable[str]) -> str:
    return printable(paragraph(f"Note: {note}" for note in notes))


def with_notes(text: str, notes: Iterable[str]) -> str:
    return "\n\n".join(filter(None, [text, notes_text(notes)]))


def meant_by(name: str, columns: Sequence[str]) -> list[str]:
    """The column of this name; failing that, those that differ from it only in case."""
    if name in columns:
        return [name]
    return [each for each in columns if each.casefold() == name.strip().casefold()]
