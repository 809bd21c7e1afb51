"""Taking the answer out of a model's raw text."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from votecast.base.errors import VotecastError
from votecast.base.text import quoted

if TYPE_CHECKING:
    import polars as pl

PATTERN_SECONDS = 5.0  # for a user's regular expression, on one text
_TAIL = 2000  # characters at the end of a text, where the answer is looked for first
_LONGEST_ANSWER = 200

_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])\s{0,9}")
_BRACE = re.compile(r"\\.|[{}]")
_UNBRACED = re.compile(r"[^\s$]{1,200}")

_THOUSANDS = r"(?:,|\{,\}|,\\!|\\,|[\u2009\u202f])"
_CURRENCY = r"(?:\\?[$€£¥])"
_NUMBER = re.compile(
    r"\^\{?-?\d+"  # an exponent, as in cm^2, is passed over
    rf"|(?P<minus>(?<![\da-zA-Z)\-])[-\u2212]{_CURRENCY}?)?"
    r"(?:\\[dt]?frac\{(?P<over>\d+)\}\{(?P<under>\d+)\}"
    rf"|(?P<digits>(?:\d{{1,3}}(?:{_THOUSANDS}\d{{3}}(?!\d))+|\d+|(?<![\w.)])(?=\.\d))"
    r"(?:\.\d+)?(?:[eE][-+]?\d+)?(?:/\d+)?))",
    re.ASCII,
)
_ONLY_A_NUMBER = re.compile(
    rf"[-\u2212]?{_CURRENCY}?(?:[1-9]\d{{0,2}}(?:{_THOUSANDS}\d{{3}})+|\d+|(?=\.\d))(?:\.\d+)?\.?",
    re.ASCII,
)

_DRESS = r"(?:[\s*_$:\uff1a(\[{\"'`]|\\[(\[]|\\(?:boxed|text|textbf|mathbf|mathrm)\b){0,16}"
# A and I are also words.
_LETTER = (
    r"(?:[B-HJ]|A(?! (?!because|since|as |is |which)[a-z])|I(?! [a-z])|[a-j](?=[).\]}*]|\s*$))"
    r"(?![\w'\u2019]|\.\w)"
)
_STATED_CHOICE = re.compile(
    r"(?:(?i:answer|correct (?:choice|option))(?:\*\*)?(?i: is| would be| must be)?"
    rf"(?i::? (?:option|choice))?(?![a-zA-Z])|\\boxed){_DRESS}({_LETTER})"
)
_ONLY_A_CHOICE = re.compile(rf"{_DRESS}([A-Ja-j])[\s*_$)\]}}.\\]{{0,16}}")
_OPENING_CHOICE = re.compile(r"[\s*(]{0,9}([A-J])(?:[).:*]{1,4}\s|\n)")
_MARKED_CHOICE = re.compile(r"(?<!\w)\(([A-J])\)|\*\*([A-J])[.)]?\*\*")
_PROSE = re.compile(r"[^\W\d]{2}[,:.]? \S{1,30} \S{1,30} |[Aa]nswer|####|\\boxed")


def boxed(text: str) -> str | None:
    """What the last complete, non-empty \\boxed{...} holds."""
    end = len(text)
    for box in reversed(list(_BOX.finditer(text))):
        if content := _box_content(text, box.end(), end).strip():
            return _plain_number(content)
        end = box.start()  # no character is scanned twice
    return None


def _box_content(text: str, start: int, end: int) -> str:
    if not text.startswith("{", start):
        bare = _UNBRACED.match(text, start, end) if text[start - 1] == " " else None
        return bare[0].rstrip(".") if bare and text.startswith("$", bare.end()) else ""
    depth = 0
    for brace in _BRACE.finditer(text, start, end):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            return text[start + 1 : brace.start()]
    return ""


def last_number(text: str) -> str | None:
    """The last number, without thousands separators, a currency sign or a full stop."""
    for start in (len(text) - 200, 0) if len(text) > 200 else (0,):
        numbers = [found for found in _NUMBER.finditer(text, start) if found[0][0] != "^"]
        if numbers and (start == 0 or numbers[-1].start() > start + 20):  # not cut by the window
            last = numbers[-1]
            digits = last["digits"] or f"{last['over']}/{last['under']}"
            return ("-" if last["minus"] else "") + re.sub(_THOUSANDS, "", digits)
    return None


def _plain_number(text: str) -> str:
    return (last_number(text) or text) if _ONLY_A_NUMBER.fullmatch(text) else text


def choice(text: str) -> str | None:
    """The letter, A to J, that the text gives as its answer."""
    if letter := _stated_choice(text):
        return letter
    marked = {"".join(found) for found in _MARKED_CHOICE.findall(text[-_TAIL:])}
    if (opening := _OPENING_CHOICE.match(text)) and not _lists_options(text, opening):
        return opening[1]
    if len(marked) > 1:  # options under discussion: only the last line can conclude
        last_line = text.rstrip()[-_TAIL:].rpartition("\n")[2].rpartition(". ")[2]
        marked = {"".join(found) for found in _MARKED_CHOICE.findall(last_line)}
    return marked.pop() if len(marked) == 1 else None


def _lists_options(text: str, opening: re.Match[str]) -> bool:
    return opening[1] == "A" and opening[0].strip().replace("A", "B") + " " in text[:_TAIL]


def _stated_choice(text: str) -> str | None:
    if only := _ONLY_A_CHOICE.fullmatch(text):
        return only[1].upper()
    # Plain searches for the few cue words are far quicker than the pattern on a long text.
    cues = ("nswer", "NSWER", "orrect ", "\\boxed")
    end = len(text)
    while end > 0:
        start = max(0, end - _TAIL)
        window = text[start : end + 100]
        if any(cue in window for cue in cues):
            stated = [
                found[1] for found in _STATED_CHOICE.finditer(window) if found.start() < end - start
            ]
            if stated:
                return stated[-1].upper()
        end = start
    return None


PRESETS: dict[str, Callable[[str], str | None]] = {
    "boxed": boxed,
    "last-number": last_number,
    "choice": choice,
}


class Extractor:
    """Takes an answer out of a text, by a preset or a regular expression. None is a blank.

    Of a regular expression the last match counts, and of that the first group that took part.
    """

    def __init__(self, spec: str) -> None:
        listed = f"a preset ({', '.join(PRESETS)}) or a regular expression such as 'Answer: (.+)'"
        if not isinstance(spec, str):
            raise VotecastError(f"extract must be {listed}, not {spec!r}.")
        name = re.sub("[_ ]", "-", spec.lower())
        self.spec = name if name in PRESETS else spec
        if self.spec in PRESETS:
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
        if not text:
            return None
        return PRESETS[self.spec](text) if self.spec in PRESETS else self._search(text)

    def truth(self, text: str | None) -> str | None:
        """A truth in the form of the extracted answers. What is already short stays whole."""
        if text is None:
            return None
        short = short_truth(text)
        if self.spec == "choice":
            return choice(short) or short
        if short == text.strip() and _PROSE.search(short):
            return self(short) or short
        if self.spec in PRESETS:
            return _plain_number(short)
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


def short_truth(text: str) -> str:
    """The end result of a worked solution that marks it, with '#### 18' or a box."""
    _, mark, result = text.rpartition("####")
    if mark and result.strip() and "\n" not in result.strip():
        return result.strip()
    return boxed(text) or text.strip()


class Candidates(NamedTuple):
    """All that is kept of a text until a preset has been chosen."""

    whole: str | None  # None when it is too long to be an answer
    boxed: str | None
    number: str | None
    choice: str | None
    prose: bool
    states_choice: bool

    @classmethod
    def of(cls, text: str) -> "Candidates":
        whole = text.strip() if len(text) <= _LONGEST_ANSWER else None
        prose = whole is None or bool(_PROSE.search(whole))
        letter = choice(text)
        stated = letter is not None and _stated_choice(text) is not None
        return cls(whole, boxed(text), last_number(text), letter, prose, stated)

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
    if truths_like(_ONLY_A_CHOICE) >= 0.9:
        return "choice" if share(lambda text: text.choice not in (None, text.whole)) else None
    if truths_like(_ONLY_A_NUMBER) >= 0.9:
        if boxes > 0 and boxes >= numbers / 2:
            return "boxed"
        dressed = share(lambda text: text.number not in (None, text.whole))
        return "last-number" if dressed >= 0.2 or share(_is_prose_with_number) >= 0.02 else None
    if not known and share(lambda text: text.states_choice and text.prose) >= 0.5:
        return "choice"
    if boxes >= 0.2:
        return "boxed"
    numeric = not known or truths_like(_ONLY_A_NUMBER) >= 0.5
    return "last-number" if numeric and share(_is_prose_with_number) >= 0.5 else None


def _is_prose_with_number(text: Candidates) -> bool:
    return text.prose and text.number is not None
