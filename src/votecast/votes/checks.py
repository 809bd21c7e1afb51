"""Whether a result is believable: one set of checks, for every source."""

import re

import numpy as np

from votecast.base.notes import Note
from votecast.base.text import counted, percent, quoted
from votecast.votes.record import Record

_MANY_BLANKS = 0.1
_MOST_COMPARED = 5_000
_DRESSING = re.compile(
    r"\\(?:text|textbf|mathrm|mbox|boxed|left|right|circ)\b|\\[!,;: ]|^(?:the )?answer(?: is|:)"
    r"|^[a-z] ?=|(?<=\d),(?=\d{3}(?!\d))|\.$|(?<!\d)0(?=\.\d)|\^(?=\{?\\circ)|[\s$%°*_\"'`{}\\]"
)
_FRACTION = re.compile(r"\\[dt]?frac(?:\{([^{}]*)\}|(\d))(?:\{([^{}]*)\}|(\d))")
_ENCLOSED = re.compile(r"[(\[]?([^()\[\],]*)[)\]]")
_RATIO = re.compile(r"(-?\d{1,15})/([1-9]\d{0,14})")
_BOOLEANS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def check(record: Record) -> list[Note]:
    tally, notes = record.tally, []
    items, votes, blanks = len(record.ids), int(tally.sizes.sum()), int(tally.blanks.sum())
    if blanks > _MANY_BLANKS * votes:
        notes.append(
            f"Many votes are blank: {blanks:,} of {votes:,} ({percent(blanks / votes)}). "
            "Look for replies that were cut off and for failed extraction."
        )
    repeated = int((tally.sizes - tally.blanks > 1).sum())
    if repeated > 1 and len(tally.counts) == int((tally.sizes > tally.blanks).sum()):
        notes.append(
            "Every item is unanimous. If these are samples, they may be cached or greedy "
            "(temperature 0), and then they say nothing about voting."
        )
    if 0 < (scored := int(record.scored.sum())) < items:
        first = quoted(record.ids[int(np.argmin(record.scored))])
        notes.append(
            f"Left out of accuracy for having no truth: {items - scored:,} of "
            f"{counted(items, 'item')} ({first})."
        )
    if scored > 1 and not tally.right.any() and not record.marks_only:
        notes.append("No vote is right. Check that answers and truths are written alike.")
    if tally.weights is not None and tally.blank_weights is not None:
        weightless = int((tally.sum_by_item(tally.weights) + tally.blank_weights == 0).sum())
        if weightless:
            notes.append(f"All voters weigh 0 on {counted(weightless, 'item')}: counted as wrong.")
    return list(map(Note, notes + _respelled_truths(record)))


def _respelled_truths(record: Record) -> list[str]:
    """Winners that count as wrong and look like the truth. This never changes a score."""
    tally = record.tally
    items = np.flatnonzero((np.diff(tally.starts) > 0) & record.truths.is_not_null().to_numpy())
    lost = items[~tally.right[tally.starts[items]]]
    items = lost[:_MOST_COMPARED]
    winners = tally.spellings.gather(tally.labels[tally.starts[items]])
    truths = record.truths.gather(items)
    bare = {text: _bare(text) for text in {*winners, *truths}}
    alike = [
        (int(item), winner, truth)
        for item, winner, truth in zip(items, winners, truths, strict=True)
        if bare[winner] and bare[winner] == bare[truth]
    ]
    if not alike:
        return []
    item, winner, truth = alike[0]
    remedy = {"exact": "Try --match text.", "text": "Try --match math or --extract."}
    return [
        f"On {'at least ' * (len(items) < len(lost))}{counted(len(alike), 'item')} the winner "
        f"counts as wrong but looks like the truth in another spelling, such as "
        f"{quoted(winner)} for {quoted(truth)} on item "
        f"{quoted(record.ids[item])}. {remedy.get(record.match, 'Check them.')}"
    ]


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
