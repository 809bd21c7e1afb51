"""The presets that find an answer in raw text. Each takes time in proportion to its length."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from votecast.votes.structured import parsed

_TAIL = 2000  # characters at the end of a text, where the answer is looked for first
LONGEST_ANSWER = 200

_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])\s{0,9}")
_BRACE = re.compile(r"\\.|[{}]")
_UNBRACED = re.compile(r"[^\s$]{1,200}")

_THOUSANDS = r"(?:,\\!|,|\{,\}|\\,|[\u00a0\u2009\u202f])"
# A plain space also stands between numbers, so it joins only where a group starts with 0.
_SPACED = r"[1-9]\d{0,2}(?=(?: \d{3}){0,5} 0\d\d(?!\d))(?: \d{3}(?!\d))+"
_MINUS = r"[-\u2212\u2013]"  # models also write an en dash
_CURRENCY = r"(?:\\?[$€£¥])"
_NUMBER = re.compile(
    r"\^\{?-?\d+"  # an exponent, as in cm^2, is passed over
    rf"|(?P<minus>(?<![\da-zA-Z)\-]){_MINUS}{_CURRENCY}?)?"
    r"(?:\\[dt]?frac\{(?P<over>\d+)\}\{(?P<under>\d+)\}"
    rf"|(?P<digits>(?:\d{{1,3}}(?:{_THOUSANDS}\d{{3}}(?!\d))+|{_SPACED}|\d+|(?<![\w.)])(?=\.\d))"
    r"(?:\.\d+)?(?:[eE][-+]?\d+)?(?:/\d+)?))",
    re.ASCII,
)
ONLY_A_NUMBER = re.compile(
    rf"{_MINUS}?{_CURRENCY}?(?:[1-9]\d{{0,2}}(?:{_THOUSANDS}\d{{3}})+|{_SPACED}|\d+|(?=\.\d))"
    r"(?:\.\d+)?\.?",
    re.ASCII,
)

_DRESS = r"(?:[\s*_$:\uff1a(\[{\"'`]|\\[(\[]|\\(?:boxed|text|textbf|mathbf|mathrm)\b){0,16}"
# A and I are also words.
_LETTER = (
    r"(?:[B-HJ]|A(?! (?!because|since|as |is |which)[a-z])|I(?! [a-z])|[a-j](?=[).\]}*<]|\s*$))"
    r"(?![\w'\u2019]|\.\w)"
)
_LINK = r"(?:\*\*)?(?i: is| would be| must be)?(?i::? (?:option|choice))?(?![a-zA-Z])"
# A pattern for each cue, because one that starts with fixed letters is searched for far faster.
_STATED_CHOICES = [
    re.compile(f"{cue}{_DRESS}({_LETTER})")
    for cue in (
        f"nswer{_LINK}",
        f"NSWER{_LINK}",
        f"orrect (?i:choice|option){_LINK}",
        r"\\boxed",
        "<answer>",
    )
]
ONLY_A_CHOICE = re.compile(rf"{_DRESS}([A-Ja-j])[\s*_$)\]}}.\\]{{0,16}}")
_OPENING_CHOICE = re.compile(r"[\s*(]{0,9}([A-J])(?:[).:*]{1,4}\s|\n)")
_MARKED_CHOICE = re.compile(r"\((?<!\w\()([A-J])\)|\*\*([A-J])[.)]?\*\*")
_PROSE = re.compile(r"[^\W\d]{2}[,:.]? \S{1,30} \S{1,30} |[Aa]nswer|####|\\boxed")

_JSON = json.JSONDecoder(strict=False)
_JSON_OPENING = re.compile(r'\{\s*"|\[\s*["{]')
_MOST_JSON_VALUES = 1000

_REASONING_TAG = re.compile(r"<(/?)(?:seed:)?think(?:ing)?>|\[(/?)THINK\]")


def without_reasoning(text: str) -> str:
    """What stands outside <think>. A reply that was cut off inside it has said nothing."""
    said, start = [], 0
    thinking = False
    for tag in _REASONING_TAG.finditer(text) if "think" in text or "THINK" in text else ():
        opens = not (tag[1] or tag[2])
        if opens and not thinking:  # a lone closing tag ends reasoning that the prompt opened
            said.append(text[start : tag.start()])
        start, thinking = tag.end(), opens
    return "".join(said if thinking else [*said, text[start:]]).strip() if start else text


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
    window = 100
    while True:
        start = max(0, len(text) - window)
        found = _number_matches(text, start)
        if found and (start == 0 or found[-1].start() > start + 20):  # not cut by the window
            return _spelled(found[-1])
        if start == 0:
            return None
        window *= 8


def numbers(text: str) -> list[str]:
    return [_spelled(found) for found in _number_matches(text, 0)]


def _number_matches(text: str, start: int) -> list[re.Match[str]]:
    return [found for found in _NUMBER.finditer(text, start) if found[0][0] != "^"]


def _spelled(found: re.Match[str]) -> str:
    digits = found["digits"] or f"{found['over']}/{found['under']}"
    return ("-" if found["minus"] else "") + re.sub(f"{_THOUSANDS}| ", "", digits)


def _plain_number(text: str) -> str:
    return (last_number(text) or text) if ONLY_A_NUMBER.fullmatch(text) else text


def choice(text: str) -> str | None:
    """The letter, A to J, that the text gives as its answer."""
    if letter := stated_choice(text):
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


def stated_choice(text: str) -> str | None:
    if only := ONLY_A_CHOICE.fullmatch(text):
        return only[1].upper()
    for start in (len(text) - _TAIL, 0) if len(text) > _TAIL else (0,):
        stated = [found for cue in _STATED_CHOICES for found in cue.finditer(text, start)]
        if stated:
            return max(stated, key=re.Match.start)[1].upper()
    return None


def json_field(text: str, path: Sequence[str]) -> str | None:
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


PRESETS: dict[str, Callable[[str], str | None]] = {
    "boxed": boxed,
    "last-number": last_number,
    "choice": choice,
}


def short_truth(text: str) -> str:
    """The end result of a worked solution that marks it, with '#### 18' or a box."""
    _, mark, result = text.rpartition("####")
    if mark and result.strip() and "\n" not in result.strip():
        return result.strip()
    return boxed(text) or text.strip()


def tidy(text: str) -> str:
    """A short answer or a truth without its box, its currency sign and its thousands commas."""
    return _plain_number(short_truth(text))


def is_prose(text: str) -> bool:
    return len(text) > LONGEST_ANSWER or bool(_PROSE.search(text))
