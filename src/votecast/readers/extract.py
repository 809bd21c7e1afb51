"""Taking the answer out of a model's raw text."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.readers import presets
from votecast.readers.presets import LONGEST_ANSWER, ONLY_A_CHOICE, ONLY_A_NUMBER, PRESETS
from votecast.votes.structured import parsed

PATTERN_SECONDS = 5.0  # for a user's regular expression, on one text
WAYS = f"{', '.join(PRESETS)}, json:PATH or a regular expression such as 'Answer: (.+)'"
_JSON_PATH = re.compile(r"json(?::\$?((?:[\w .@-]|\[-?\d+\])*))?")
_JSON = json.JSONDecoder(strict=False)
_JSON_OPENING = re.compile(r'\{\s*"|\[\s*["{]')
_MOST_JSON_VALUES = 1000


class Extractor:
    """Takes an answer out of a text, by a preset, a JSON path or a pattern. None is a blank.

    Of a regular expression the last match counts, and of that the first group that took part.
    """

    def __init__(self, spec: str) -> None:
        if not isinstance(spec, str):
            raise VotecastError(f"extract must be {WAYS}, not {spec!r}.")
        name = re.sub("[_ ]", "-", spec.lower())
        self.spec = name if name in PRESETS else spec
        path = _JSON_PATH.fullmatch(spec)
        self._path = re.findall(r"[^.\[\]]+", (path[1] or "").strip()) if path else None
        if self.spec in PRESETS or path:
            return
        if re.fullmatch(r"[\w -]*", spec):  # it could only ever find itself
            raise VotecastError(f"extract must be {WAYS}, not {quoted(spec)}.")
        import regex  # unlike `re`, it can give up on a pattern that backtracks without end

        try:
            self._pattern = regex.compile(spec)
        except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
            raise VotecastError(
                f"extract must be {WAYS}, but {quoted(spec)} is neither: {error}."
            ) from error

    def __call__(self, text: str | None) -> str | None:
        if not text:
            return None
        if self.spec in PRESETS:
            return PRESETS[self.spec](presets.own_reply(text))
        if "think" not in self.spec.lower():  # a pattern may look for the tag itself
            text = presets.without_reasoning(text)
        return self._search(text) if self._path is None else _json_field(text, self._path)

    def truth(self, text: str | None) -> str | None:
        """A truth in the form of the extracted answers. What is already short stays whole."""
        if text is None:
            return None
        if self._path is not None:
            return self(text) or text
        short = presets.short_truth(text)
        if self.spec in ("choice", "stated"):
            return self(short) or short.removesuffix(".")
        if short == text.strip() and presets.is_prose(short):
            return self(short) or presets.worked_result(short) or short
        if self.spec in PRESETS:
            return (self.spec == "last-number" and presets.as_number(short)) or presets.tidy(short)
        return self._search(short, whole=True) or short

    def column(self, texts: pl.Series) -> pl.Series:
        """The answer in each text."""
        return _mapped(texts, self)

    def truth_column(self, truths: pl.Series) -> pl.Series:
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


def _json_field(text: str, path: Sequence[str]) -> str | None:
    """The field at `path`, in the last JSON value of the text that has one."""
    for value in reversed(list(_json_values(text))):
        with suppress(LookupError, TypeError, ValueError, RecursionError):
            for step in path:
                value = parsed(value) if isinstance(value, str) else value  # a tool's arguments
                value = value[int(step)] if isinstance(value, list) else value[step]
            if isinstance(value, dict | list | bool):
                return json.dumps(value, ensure_ascii=False, sort_keys=True, default=float)
            return None if value is None else str(value).strip() or None
    return None


def _json_values(text: str) -> Iterator[Any]:
    if isinstance(whole := parsed(text), dict | list):
        yield whole
        return
    at = 0
    for _ in range(_MOST_JSON_VALUES):
        if not (opening := _JSON_OPENING.search(text, at)):
            return
        try:
            value, at = _JSON.raw_decode(text, opening.start())
            yield value
        except json.JSONDecodeError as error:  # what lies inside a broken value is no answer
            at = max(error.pos, opening.start() + 1)
        except (ValueError, RecursionError):
            return


def _mapped(texts: pl.Series, change: Callable[[str | None], str | None]) -> pl.Series:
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

    whole: str
    boxed: str | None
    number: str | None
    choice: str | None
    stated: str | None
    prose: bool
    states_choice: bool
    states_words: bool
    reasons: bool
    code: bool
    ends_in_code: bool

    @classmethod
    def of(
        cls, raw: str, shortened: Callable[[str], str] = abridged, truth: str = ""
    ) -> "Candidates":
        """Letters are slow to find, and wrong where the truth is a number that is no index."""
        text = presets.own_reply(raw)
        is_number = len(truth) > 1 and ONLY_A_NUMBER.fullmatch(truth)
        letters = None if is_number else presets.choice(text)
        code, is_json = presets.has_code(text), presets.is_json(text)
        return cls(
            shortened(text),
            *(presets.boxed(text), presets.last_number(text), letters, presets.stated(text)),
            prose=presets.is_prose(text) and not is_json,
            states_choice=bool(letters and presets.is_prose(text) and presets.stated_choice(text)),
            states_words=bool(presets.stated_words(text)) and not is_json,
            reasons=text is not raw,
            code=code,
            ends_in_code=code and not re.search(r"```\s[^`]*\d[^`]*$", text[-LONGEST_ANSWER:]),
        )

    def under(self, preset: str | None) -> str | None:
        field = {None: "whole", "last-number": "number"}.get(preset, preset)
        return getattr(self, str(field))


Counted = Mapping[Candidates, int]


def _counted(texts: Iterable[str | None]) -> Counted:
    seen: Counter[Candidates] = Counter()
    for text, count in Counter(filter(None, texts)).items():
        seen[Candidates.of(text)] += count
    return seen


def guess_preset(texts: Iterable[str | None], truths: Iterable[str | None] = ()) -> str | None:
    """The preset that suits these texts; None if they are short answers, or if none suits.

    It goes by the form of texts and truths, never by which preset scores best, and by counts
    alone, so that their order is of no account.
    """
    return choose_preset(_counted(texts), truths)


def are_programs(texts: Iterable[str | None]) -> bool:
    """Two right programs differ in their text, so only a grader's marks can be counted."""
    return share(_counted(texts), lambda text: text.code) > 0.5


def share(seen: Counted, has: Callable[[Candidates], object]) -> float:
    total = sum(count for text, count in seen.items() if text.whole)
    return sum(count for text, count in seen.items() if has(text)) / max(total, 1)


def choose_preset(seen: Counted, truths: Iterable[str | None]) -> str | None:
    """`guess_preset`, for texts that have been reduced to their candidates and counted."""
    given = Counter(presets.short_truth(truth) for truth in truths if truth and truth.strip())
    known = [presets.worked_result(truth) or truth for truth in given.elements()]
    letters, numbers, amounts = (  # an amount may also be a fraction or a power
        sum(bool(has_form(truth)) for truth in known) / max(len(known), 1)
        for has_form in (ONLY_A_CHOICE.fullmatch, ONLY_A_NUMBER.fullmatch, presets.as_number)
    )
    boxes = share(seen, lambda text: text.boxed)
    worked = share(seen, lambda text: text.prose and text.number)
    if share(seen, lambda text: text.ends_in_code if numbers >= 0.9 else text.code) > 0.5:
        return None
    if letters >= 0.9:
        if share(seen, lambda text: text.choice and text.choice.replace(", ", "") != text.whole):
            return "choice"
    elif numbers >= 0.9:
        if boxes > 0 and boxes >= share(seen, lambda text: text.number) / 2:
            return "boxed"
        if worked >= 0.02 or share(seen, lambda text: text.number not in (None, text.whole)) >= 0.2:
            return "last-number"
    elif not known and share(seen, lambda text: text.states_choice) >= 0.5:
        return "choice"
    elif boxes >= 0.2:
        return "boxed"
    elif (
        (not known or numbers >= 0.5 or amounts >= 0.9)
        and worked >= 0.5
        and not _states_words(seen)
    ):
        return "last-number"
    is_short = share(seen, lambda text: text.stated) >= 0.5
    reasons = is_short and any(text.reasons for text in seen)
    return "stated" if reasons or share(seen, lambda text: text.states_words) >= 0.5 else None


def _states_words(seen: Counted) -> bool:
    """Whether a number in these texts is part of the working, and the answer is a word."""
    return (
        share(seen, lambda text: text.states_words and not re.search(r"\d", str(text.stated))) > 0.5
    )
