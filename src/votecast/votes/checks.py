"""Whether a result is believable: one set of checks, for every source. None changes a score.

The checks run once for each group, so they use plain Python on a sample: a call of Polars costs
more than a small group.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from votecast.base.arrays import Floats, Ints
from votecast.base.notes import Fact, any_of
from votecast.base.sorting import sums_by
from votecast.votes.record import Record

_MANY_BLANKS = 0.1
_FREQUENT = 0.05  # of the items, or of the votes
_MOST_CLASSES = 50
_MOST_ITEMS = 2_000
_MOST_ANSWERS = 10_000
_MOST_IDS = 200_000
_MARKER = re.compile(
    r"(?i)\W+|-1|-100|-?99+|unk(nown)?|unlabell?ed|tbd|idk|abstain(ed)?|skip(ped)?|missing|timeout"
    r"|failed|invalid|(\w+[ _])?error|no[ _-]?(answer|label|gold|majority|consensus|agreement)"
)
_OBJECT = re.compile(r"""(```\w*)?[\s\[]*\{\s*["']""")
_LISTING = re.compile(r"\W*+\w[\w -]*+(?:[]'\")]*+[,;|#+&]\W*+\w[\w -]*+)++\W*+")
_DRESSING = re.compile(
    r"\\(?:text|textbf|mathrm|mbox|boxed|left|right|circ)\b|\\[!,;: ]|^(?:the )?answer(?: is|:)"
    r"|^[a-z] ?=|(?<=\d),(?=\d{3}(?!\d))|\.$|(?<!\d)0(?=\.\d)|\^(?=\{?\\circ)|[\s$%°*_\"'`{}\\]"
)
_FRACTION = re.compile(r"\\[dt]?frac(?:\{([^{}]*)\}|(\d))(?:\{([^{}]*)\}|(\d))")
_ENCLOSED = re.compile(r"[(\[]?([^()\[\],]*)[)\]]")
_RATIO = re.compile(r"(-?\d{1,15})/([1-9]\d{0,14})")
_BOOLEANS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


class _Winner(NamedTuple):
    item: str
    truth: str
    answer: str
    right: bool


class _Sample:
    """Some items, spread over all, with their distinct answers; the first of each is its winner."""

    def __init__(self, record: Record) -> None:
        tally = record.tally
        items = np.flatnonzero(np.diff(tally.starts))
        step = max(len(items) // _MOST_ITEMS, min(len(tally.counts) // _MOST_ANSWERS, 50)) + 1
        items = items[::step]
        own = tally.take(items)
        self.items, self.labels, self.counts = (
            own.answer_items,
            own.labels,
            own.counts.astype(float),
        )
        self.answers: list[str] = tally.spellings.gather(own.labels).to_list()
        self.truths: list[str | None] = record.truths.gather(items).to_list()
        self.winners = [
            _Winner(item, truth, self.answers[first], own.right[first])
            for item, truth, first in zip(
                record.ids.gather(items), self.truths, own.starts.tolist(), strict=False
            )
            if truth is not None
        ]
        self.sizes = sums_by(self.items, self.counts)
        self.pairs = float(self.sizes @ (self.sizes - 1))

    def numbers(self) -> Floats | None:
        try:
            numbers = np.array(self.answers, float)
        except ValueError:
            return None
        return numbers if len(numbers) and np.abs(numbers).max() < 1e100 else None


def check(record: Record, commonest_blank: tuple[str, int]) -> list[Fact]:
    """`commonest_blank` is the marker that most blanks were written as, and how many were."""
    sample, scored, doubts = _Sample(record), record.scored.any(), []
    if not record.marks_only:  # one cause is enough, and the first explains the others
        causes = (_ratings, _objects, _reordered, _never_right)
        doubts = next(filter(None, ([*cause(record, sample)] for cause in causes)), [])
        blank = commonest_blank[0]
        markers = _one_sided(record, sample, blank) if scored else _abstentions(sample, blank)
        doubts = doubts or [*markers]
    doubts += [*_shape(record, sample), *_class_as_blank(record, *commonest_blank)]
    return [*doubts, *_left_out(record), *_respelled(record, sample), *_similar_ids(record)]


def _ratings(record: Record, sample: _Sample) -> Iterator[Fact]:
    """Numbers on one scale, which lie close together on an item and are seldom equal."""
    numbers = sample.numbers()
    items, counts, sizes = sample.items, sample.counts, sample.sizes
    if numbers is None or sample.pairs < 20 or len(counts) == len(sizes) or not np.ptp(numbers):
        return
    shares = sums_by(sample.labels, counts) / counts.sum()
    agreement = counts @ (counts - 1) / sample.pairs
    # Half the mean squared distance between two unequal answers: on one item, and on any two.
    means = sums_by(items, counts * numbers) / sizes
    within = (counts * sizes[items]) @ (numbers - means[items]) ** 2
    within /= sample.pairs * (1 - agreement)
    overall = counts @ (numbers - sizes @ means / sizes.sum()) ** 2
    overall /= sizes.sum() * (1 - shares @ shares)
    # On a short scale, equal ratings are common.
    short = np.ptp(numbers) <= 200 and sample.pairs >= 100
    seldom = 0.6 if short and record.voters else 0.15 if np.ptp(numbers) <= 200 else 0.1
    graded = agreement < seldom and len(set(numbers.tolist())) > 7
    fractions = sum(bool(re.fullmatch(r"-?\d*\.\d*[1-9]0*", one.truth)) for one in sample.winners)
    between = short and not (numbers % 1).any() and 4 * fractions > len(sample.winners)
    if within < (0.9 if short else 0.5) * overall and (graded or between):
        yield Fact("ratings")


def _objects(record: Record, sample: _Sample) -> Iterator[Fact]:
    objects = sum(map(bool, map(_OBJECT.match, sample.answers)))
    if record.match != "json" and 2 * objects > len(sample.answers):
        yield Fact("objects")


def _reordered(record: Record, sample: _Sample) -> Iterator[Fact]:
    """Two answers to one item, or an answer and the truth, with the same words."""
    texts = [*zip(sample.items.tolist(), sample.answers, strict=True), *enumerate(sample.truths)]
    lists = [(item, text) for item, text in texts if text and _LISTING.fullmatch(text[:1000])]
    seen: dict[tuple[object, ...], tuple[list[str], str]] = {}
    for item, text in sorted(lists) if record.match == "text" else ():
        words = re.findall(r"\w+", text.lower())
        order, first = seen.setdefault((item, *sorted(words)), (words, text))
        # A few lists of numbers among other answers are points or intervals.
        labels = all(word[0].isalpha() for word in words) or 3 * len(lists) > len(sample.answers)
        if order != words and labels:
            yield Fact("reordered", first=first, second=text)
            return


def _never_right(record: Record, sample: _Sample) -> Iterator[Fact]:
    if len(sample.winners) > 1 and not record.tally.right.any():
        item, truth, answer, _ = sample.winners[0]
        yield Fact(
            "never_right" if sample.numbers() is None else "numbers_never_right",
            item=item,
            answer=answer,
            truth=truth,
        )


def _markers(*texts: str) -> tuple[str, ...]:
    """--blanks replaces the usual markers, so the one that is in use must be named again."""
    return tuple(filter(None, texts))


def _one_sided(record: Record, sample: _Sample, blank: str) -> Iterator[Fact]:
    """Among few classes, a frequent winner that is never a truth, or a truth that gets no vote."""
    winners, tally = sample.winners, record.tally
    if not 1 < len({one.truth for one in winners}) <= min(_MOST_CLASSES, len(winners) / 2):
        return
    for side in ("answer", "truth"):
        won = {getattr(one, side) for one in winners if one.right}
        lost = Counter(text for one in winners if (text := getattr(one, side)) not in won)
        often = max(_FREQUENT * len(winners), 3 if side == "answer" else 2)
        suspects = [text for text in sorted(lost) if lost[text] >= often or _MARKER.fullmatch(text)]
        if not suspects:
            continue
        others = record.truths if side == "answer" else tally.spellings[np.unique(tally.labels)]
        known = set(others.drop_nulls().unique().str.to_lowercase())
        if suspects := [text for text in suspects if text.lower() not in known]:
            text = max(suspects, key=lost.__getitem__)
            yield Fact(
                "answer_never_truth" if side == "answer" else "truth_never_voted",
                text=text,
                share=lost[text] / len(winners),
                markers=_markers(text, blank),
            )


def _abstentions(sample: _Sample, blank: str) -> Iterator[Fact]:
    """A frequent marker. Voters agree on where a class such as -1 belongs, and abstain anywhere."""
    for text in sorted(filter(_MARKER.fullmatch, set(sample.answers)))[:_MOST_CLASSES]:
        own = np.array([answer == text for answer in sample.answers])
        share = sample.counts[own].sum() / sample.counts.sum()
        if share < _FREQUENT or sample.pairs < 100:
            continue
        on_marker = _beyond_chance(sample.items, own.astype(int), sample.counts)
        on_others = _beyond_chance(sample.items[~own], sample.labels[~own], sample.counts[~own])
        if on_others > 0.15 and on_marker < on_others / 3:
            yield Fact("abstention", text=text, share=share, markers=_markers(text, blank))


def _beyond_chance(items: Ints, labels: Ints, counts: Floats) -> float:
    """Fleiss' kappa: 0 where an item's votes agree as any two votes do, and 1 where they all do."""
    _, cells = np.unique(items.astype(np.int64) << 32 | labels, return_inverse=True)
    same, sizes, totals = (sums_by(groups, counts) for groups in (cells, items, labels))
    agreement = float(same @ (same - 1)) / (float(sizes @ (sizes - 1)) or 1)
    chance = float(totals @ totals) / (float(counts.sum()) ** 2 or 1)
    return (agreement - chance) / (1 - chance or 1)


def _shape(record: Record, sample: _Sample) -> Iterator[Fact]:
    tally, items = record.tally, len(record.ids)
    if items > 1 and tally.sizes.max() == 1:
        yield Fact("one_vote")
    answered = tally.sizes - tally.blanks
    if (answered > 1).sum() > 1 and len(tally.counts) == np.count_nonzero(answered):
        yield Fact("unanimous")
    few = 1 < items <= 12 and record.voters and tally.typical_size >= 20 + 3 * items
    if few and _beyond_chance(sample.items, sample.labels, sample.counts) < 0.05:
        yield Fact("more_votes_than_items", size=tally.typical_size, items=items)


def _class_as_blank(record: Record, marker: str, count: int) -> Iterator[Fact]:
    """Without a truth to say otherwise, 'None' is a blank, though it may be a class."""
    votes = int(record.tally.sizes.sum())
    if marker.lower() in ("none", "n/a") and not record.scored.any() and count >= _FREQUENT * votes:
        yield Fact("class_as_blank", text=marker, share=count / votes)


def _left_out(record: Record) -> Iterator[Fact]:
    tally = record.tally
    items, votes, blanks = len(record.ids), int(tally.sizes.sum()), int(tally.blanks.sum())
    if blanks > _MANY_BLANKS * votes:
        yield Fact("many_blanks", count=blanks, votes=votes, share=blanks / votes)
    if 0 < (scored := int(record.scored.sum())) < items:
        first = record.ids[int(np.argmin(record.scored))]
        yield Fact("items_without_truth", count=items - scored, items=items, first=first)
    if tally.weights is not None and tally.blank_weights is not None:
        weightless = tally.sum_by_item(tally.weights) + tally.blank_weights == 0
        yield from any_of(Fact("weightless_items", count=weightless.sum()))


def _respelled(record: Record, sample: _Sample) -> Iterator[Fact]:
    """Winners that count as wrong and look like the truth; answers that differ in a full stop."""
    lost = [one for one in sample.winners if not one.right]
    bare = {text: _bare(text) for text in {text for one in lost for text in one[1:3]}}
    if alike := [one for one in lost if bare[one.answer] and bare[one.answer] == bare[one.truth]]:
        item, truth, winner, _ = alike[0]
        looser = {"exact": "text", "text": "math"}.get(record.match)
        yield Fact(
            "respelled" if looser else "respelled_however_matched",
            count=len(alike),
            seen=len(sample.winners),
            answer=winner,
            truth=truth,
            item=item,
            looser=looser,
        )
    answers = list(zip(sample.items.tolist(), sample.answers, strict=True))
    stopped = [(item, text) for item, text in answers if text[-1:] == "." and text[-2:-1].isalpha()]
    known = {(item, text.lower()) for item, text in answers} if stopped else set()
    for text in [text for item, text in stopped if (item, text[:-1].lower()) in known][:1]:
        yield Fact("full_stop", first=text, second=text[:-1])


def _bare(text: str) -> str:
    """An answer without its dress: markup, units, brackets and the way a number is written."""
    text = _FRACTION.sub(lambda found: f"{found[1] or found[2]}/{found[3] or found[4]}", text[:300])
    text = _DRESSING.sub("", text.casefold())
    if enclosed := _ENCLOSED.fullmatch(text):
        text = enclosed[1]
    try:
        ratio = _RATIO.fullmatch(text)
        return repr(int(ratio[1]) / int(ratio[2]) if ratio else float(_BOOLEANS.get(text, text)))
    except ValueError:
        return text


def _similar_ids(record: Record) -> Iterator[Fact]:
    """Ids that differ only in case, Unicode form or a final point."""
    voters = None if record.voters is None else record.voters.names
    for what, ids in (("item", record.ids), ("voter", voters)):
        if ids is None or len(ids) > _MOST_IDS:
            continue
        joined = unicodedata.normalize("NFKC", "\0".join(ids.to_list()) + "\0").lower()
        plain = joined.replace(".0\0", "\0").replace(".\0", "\0").split("\0")[:-1]
        if len(set(plain)) < len(plain) == len(ids):
            twin = min(text for text, count in Counter(plain).items() if count > 1)
            first, second, *_ = sorted(ids.filter([text == twin for text in plain]))
            yield Fact("similar_ids", role=what, first=first, second=second)
