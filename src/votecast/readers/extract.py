"""Taking the answer out of a model's raw text."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.readers.presets import (
    LONGEST_ANSWER,
    ONLY_A_CHOICE,
    ONLY_A_NUMBER,
    PRESETS,
    boxed,
    choice,
    is_prose,
    json_field,
    last_number,
    short_truth,
    stated_choice,
    tidy,
    without_reasoning,
)

if TYPE_CHECKING:
    import polars as pl

PATTERN_SECONDS = 5.0  # for a user's regular expression, on one text
_JSON_PATH = re.compile(r"json(?::\$?((?:[\w .@-]|\[-?\d+\])*))?")


class Extractor:
    """Takes an answer out of a text, by a preset or a regular expression. None is a blank.

    Of a regular expression the last match counts, and of that the first group that took part.
    """

    def __init__(self, spec: str) -> None:
        listed = f"{', '.join(PRESETS)}, json:PATH or a regular expression such as 'Answer: (.+)'"
        if not isinstance(spec, str):
            raise VotecastError(f"extract must be {listed}, not {spec!r}.")
        name = re.sub("[_ ]", "-", spec.lower())
        self.spec = name if name in PRESETS else spec
        path = _JSON_PATH.fullmatch(spec)
        self._path = path and re.findall(r"[^.\[\]]+", (path[1] or "").strip())
        if self.spec in PRESETS or path:
            return
        if re.fullmatch(r"[\w -]*", spec):  # it could only ever find itself
            raise VotecastError(f"extract must be {listed}, not {quoted(spec)}.")
        import regex  # unlike `re`, it can give up on a pattern that backtracks without end

        try:
            self._pattern = regex.compile(spec)
        except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
            raise VotecastError(
                f"extract must be {listed}, but {quoted(spec)} is neither: {error}."
            ) from error

    def __call__(self, text: str | None) -> str | None:
        if text and "think" not in self.spec.lower():  # a pattern may look for the tag itself
            text = without_reasoning(text)
        if not text:
            return None
        if self._path is not None:
            return json_field(text, self._path)
        return PRESETS[self.spec](text) if self.spec in PRESETS else self._search(text)

    def truth(self, text: str | None) -> str | None:
        """A truth in the form of the extracted answers. What is already short stays whole."""
        if text is None:
            return None
        if self._path is not None:
            return self(text) or text
        short = short_truth(text)
        if self.spec == "choice":
            return choice(short) or short
        if short == text.strip() and is_prose(short):
            return self(short) or short
        if self.spec in PRESETS:
            return tidy(short)
        return self._search(short, whole=True) or short

    def column(self, texts: "pl.Series") -> "pl.Series":
        """The answer in each text."""
        return _mapped(texts, self)

    def truth_column(self, truths: "pl.Series") -> "pl.Series":
        """`truth` of each value, in a column of texts or of lists of texts."""
        return _mapped(truths, self.truth)

    def _search(self, text: str, *, whole: bool = False) -> str | None:
        try:
            if whole:
                last = self._pattern.fullmatch(text, timeout=PATTERN_SECONDS)
            else:
                last = None
                for last in self._pattern.finditer(text, timeout=PATTERN_SECONDS):  # noqa: B007
                    pass
        except (TimeoutError, MemoryError) as error:
            raise VotecastError(
                f"The extract pattern {quoted(self.spec)} took over {PATTERN_SECONDS:g} seconds "
                f"on the text {quoted(text)}. Avoid a leading .* and nested repeats like (a+)+."
            ) from error
        if last is None:
            return None
        found = next((group for group in last.groups() or [last[0]] if group is not None), "")
        return found.strip() or None


def _mapped(texts: "pl.Series", change: Callable[[str | None], str | None]) -> "pl.Series":
    import polars as pl

    if isinstance(texts.dtype, pl.List):
        lists = texts.cast(pl.List(pl.String)).to_list()
        changed = [row and [change(text) for text in row] for row in lists]
        return pl.Series(texts.name, changed, dtype=pl.List(pl.String))
    answers: list[str | None] = []
    for start in range(0, len(texts), 2000):  # long texts are never all copied at once
        some = texts.slice(start, 2000).cast(pl.String).to_list()
        known = {text: change(text) for text in set(some)}
        answers += map(known.__getitem__, some)
    return pl.Series(texts.name, answers, dtype=pl.String)


def abridged(text: str) -> str:
    """A stand-in for a long text that equals only the stand-in of the same text."""
    text = text.strip()
    if len(text) <= LONGEST_ANSWER:
        return text
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
    return f"{text[:30]}… {digest}"


class Candidates(NamedTuple):
    """All that is kept of a text until a preset has been chosen."""

    whole: str  # abridged
    boxed: str | None
    number: str | None
    choice: str | None
    prose: bool
    states_choice: bool

    @classmethod
    def of(cls, text: str) -> "Candidates":
        text = without_reasoning(text)
        letter = choice(text)
        stated = letter is not None and stated_choice(text) is not None
        return cls(abridged(text), boxed(text), last_number(text), letter, is_prose(text), stated)

    def under(self, preset: str | None) -> str | None:
        by_preset = {"boxed": self.boxed, "last-number": self.number, "choice": self.choice}
        return self.whole if preset is None else by_preset[preset]


def guess_preset(texts: Iterable[str | None], truths: Iterable[str | None] = ()) -> str | None:
    """The preset that suits these texts; None if they are short answers, or if none suits.

    It goes by the form of texts and truths, never by which preset scores best, and by counts
    alone, so that their order is of no account.
    """
    seen: Counter[Candidates] = Counter()
    for text, count in Counter(texts).items():
        if text:
            seen[Candidates.of(text)] += count
    return choose_preset(seen, truths)


def choose_preset(seen: Mapping[Candidates, int], truths: Iterable[str | None]) -> str | None:
    """`guess_preset`, for texts that have been reduced to their candidates and counted."""
    total = sum(count for text, count in seen.items() if text.whole != "")
    known = Counter(short_truth(truth) for truth in truths if truth and truth.strip())

    def share(has: Callable[[Candidates], object]) -> float:
        return sum(count for text, count in seen.items() if has(text)) / max(total, 1)

    def truths_like(form: re.Pattern[str]) -> float:
        return sum(n for truth, n in known.items() if form.fullmatch(truth)) / max(known.total(), 1)

    boxes, numbers = share(lambda text: text.boxed), share(lambda text: text.number)
    if truths_like(ONLY_A_CHOICE) >= 0.9:
        return "choice" if share(lambda text: text.choice not in (None, text.whole)) else None
    if truths_like(ONLY_A_NUMBER) >= 0.9:
        if boxes > 0 and boxes >= numbers / 2:
            return "boxed"
        dressed = share(lambda text: text.number not in (None, text.whole))
        return "last-number" if dressed >= 0.2 or share(_is_prose_with_number) >= 0.02 else None
    if not known and share(lambda text: text.states_choice and text.prose) >= 0.5:
        return "choice"
    if boxes >= 0.2:
        return "boxed"
    numeric = not known or truths_like(ONLY_A_NUMBER) >= 0.5
    return "last-number" if numeric and share(_is_prose_with_number) >= 0.5 else None


def _is_prose_with_number(text: Candidates) -> bool:
    return text.prose and text.number is not None
