"""Whether a result is believable: one set of checks, for every source. None changes a score.

A doubt could change the headline, and names the option that settles it.
"""

import re
import shlex
from collections.abc import Iterator

import numpy as np
import polars as pl

from votecast.base.notes import Note
from votecast.base.sorting import sums_by
from votecast.base.text import counted, one_line, percent, quoted
from votecast.votes.record import Record

_MANY_BLANKS = 0.1
_FREQUENT = 0.05  # of the items
_MOST_CLASSES = 50
_MOST_COMPARED = 2_000  # items
_MOST_IDS = 200_000
_MARKERS = {"-1", "-99", "-100", "-999", "99", "999", "unknown", "unlabeled", "unlabelled", "tbd"}
_MARKERS |= {"abstain", "skip", "skipped", "error", "invalid", "missing", "failed", "timeout"}
_DRESSING = re.compile(
    r"\\(?:text|textbf|mathrm|mbox|boxed|left|right|circ)\b|\\[!,;: ]|^(?:the )?answer(?: is|:)"
    r"|^[a-z] ?=|(?<=\d),(?=\d{3}(?!\d))|\.$|(?<!\d)0(?=\.\d)|\^(?=\{?\\circ)|[\s$%°*_\"'`{}\\]"
)
_FRACTION = re.compile(r"\\[dt]?frac(?:\{([^{}]*)\}|(\d))(?:\{([^{}]*)\}|(\d))")
_ENCLOSED = re.compile(r"[(\[]?([^()\[\],]*)[)\]]")
_RATIO = re.compile(r"(-?\d{1,15})/([1-9]\d{0,14})")
_BOOLEANS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def check(record: Record, commonest_blank: tuple[str, int]) -> list[Note]:
    """`commonest_blank` is the marker that most blanks were written as, and how many were."""
    answered = not record.marks_only
    doubts = [*_ratings(record)] if answered else []
    if answered and not doubts:
        doubts += (
            [*_objects(record), *_reordered(record)] or _never_right(record) or _one_sided(record)
        )
    doubts += [*_shape(record), *_class_as_blank(record, *commonest_blank)]
    remarks = [*_left_out(record), *_respelled(record), *_similar_ids(record)]
    return [*(Note(text, "doubt") for text in doubts), *map(Note, remarks)]


def _winners(record: Record) -> pl.DataFrame:
    """The id, truth and most frequent answer of some of the items that have answers."""
    tally = record.tally
    items = np.flatnonzero(np.diff(tally.starts))
    items = items[:: len(items) // _MOST_COMPARED + 1]
    firsts = tally.starts[items]
    winners = tally.spellings.gather(tally.labels[firsts])
    columns = record.ids.gather(items), record.truths.gather(items), winners, tally.right[firsts]
    return pl.DataFrame(dict(zip(("item", "truth", "winner", "right"), columns, strict=True)))


def _answers(record: Record) -> pl.Series:
    """The answers of the first items, as many as are quick to compare."""
    return record.tally.spellings.gather(record.tally.labels[: 10 * _MOST_COMPARED])


def _ratings(record: Record) -> Iterator[str]:
    """Numbers on one scale, which lie close together on an item and are seldom equal."""
    numbers = _answers(record).cast(pl.Float64, strict=False).to_numpy()
    if len(np.unique(numbers)) < 2 or not np.ptp(numbers) <= 200:
        return
    tally = record.tally
    items, counts = tally.answer_items[: len(numbers)], tally.counts[: len(numbers)].astype(float)
    sizes = sums_by(items, counts)
    pairs = sizes @ (sizes - 1)
    if pairs < 100:
        return
    _, kinds = np.unique(numbers, return_inverse=True)
    agreement, shares = counts @ (counts - 1) / pairs, sums_by(kinds, counts) / counts.sum()
    # Half the mean squared distance between two unequal answers: on one item, and on any two.
    means = sums_by(items, counts * numbers) / sizes.clip(min=1)
    within = (
        (counts * sizes[items]) @ (numbers - means[items]) ** 2 / max(pairs * (1 - agreement), 1)
    )
    close = within < 0.9 * np.cov(numbers, aweights=counts, ddof=0) / (1 - shares @ shares)
    graded = len(shares) > 7 and agreement < (0.15 if record.voters is None else 0.6)
    truths = record.truths.head(len(sizes)).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    between = not (numbers % 1).any() and 4 * np.count_nonzero(truths % 1) > len(truths)
    if close and (graded or between):
        yield (
            "The answers look like ratings, and were voted on as classes: a near miss counts as "
            "wrong. To average them, use --combine mean or --combine median."
        )


def _objects(record: Record) -> Iterator[str]:
    objects = _answers(record).str.contains(r"""^(```\w*)?[\s\[]*\{\s*["']""")
    if record.match != "json" and 2 * objects.sum() > len(objects):
        yield (
            "The answers are objects, and were compared as plain text. Use --match json to compare "
            "them as values, or --extract json:FIELD to vote on one field."
        )


def _reordered(record: Record) -> Iterator[str]:
    """Two answers to one item, or an answer and the truth, with the same words."""
    answers = _answers(record)
    listing = r"^\W*\pL[\w -]*(\W*[,;|#+&]\W*\pL[\w -]*)+\W*$"
    if record.match != "text" or not answers.str.contains(listing).any():
        return
    items = record.tally.answer_items[: len(answers)]
    texts = pl.concat([answers, record.truths.gather(items).rename(answers.name)])
    frame = pl.DataFrame({"item": np.tile(items, 2), "text": texts}).filter(
        texts.str.contains(listing)
    )
    words = pl.col("text").str.to_lowercase().str.extract_all(r"\w+")
    frame = frame.with_columns(words=words.list.join(" "), bag=words.list.sort().list.join(" "))
    twins = frame.sort("text").unique(["item", "words"], keep="first", maintain_order=True)
    twins = twins.filter(pl.len().over("item", "bag") > 1).sort("item", "bag", "text")
    if len(twins):
        yield (
            f"{quoted(twins['text'][0])} and {quoted(twins['text'][1])} have the same labels in "
            "another order, and were taken for different answers. If order does not matter, use "
            "--match set; if it does, --match exact."
        )


def _never_right(record: Record) -> list[str]:
    winners = _winners(record).drop_nulls("truth")
    if len(winners) < 2 or record.tally.right.any():
        return []
    item, truth, winner, _ = winners.row(0)
    return [
        f"No vote is right: item {quoted(item)} has the answer {quoted(winner)} and the truth "
        f"{quoted(truth)}. If they are written in different ways, use --extract or --match; if "
        "these are the wrong columns, --answer and --truth."
    ]


def _one_sided(record: Record) -> list[str]:
    """Among few classes, a frequent winner that is never a truth, or a truth that gets no vote."""
    winners = _winners(record).drop_nulls("truth")
    classes = winners["truth"].n_unique()
    if not 1 < classes <= min(_MOST_CLASSES, len(winners) / 2) or not record.tally.right.any():
        return []
    tally, doubts = record.tally, []
    voted = tally.spellings.gather(np.flatnonzero(np.bincount(tally.labels)))
    sides = {
        "winner": (record.truths, "wins on {} of the items and is never a truth", "no answer"),
        "truth": (voted, "is the truth of {} of the items and no vote gives it", "no truth"),
    }
    for side, (others, finding, meaning) in sides.items():
        known = set(others.drop_nulls().unique().str.to_lowercase())
        own = winners.filter(~pl.col("right").any().over(side))[side].value_counts()
        for text, count in sorted(own.rows(), key=lambda row: (-row[1], row[0])):
            marker = text.lower() in _MARKERS or not any(map(str.isalnum, text))
            if text.lower() not in known and (marker or count >= max(_FREQUENT * len(winners), 3)):
                doubts.append(
                    f"{quoted(text)} {finding.format(percent(count / len(winners), 0))}."
                    f" If it means {meaning}, use {_blanks_option(text)}."
                )
                break
    return doubts


def _blanks_option(text: str) -> str:
    return f"--blanks={shlex.quote(one_line(text))}"


def _shape(record: Record) -> Iterator[str]:
    tally, items = record.tally, len(record.ids)
    if items > 1 and tally.sizes.max() == 1:
        yield (
            "Each item has only one vote. If the table holds more, name the column that they share "
            "with --item, or their own columns with --answer."
        )
    answered = tally.sizes - tally.blanks
    if (answered > 1).sum() > 1 and len(tally.counts) == np.count_nonzero(answered):
        yield (
            "Every item is unanimous. If these are samples, they may be cached or greedy "
            "(temperature 0), and then they say nothing about voting. If the votes are in another "
            "column, name it with --answer."
        )
    if 1 < items <= 12 and record.voters is not None and tally.typical_size >= 20 + 3 * items:
        yield (
            f"There are far more votes on an item ({tally.typical_size:,}) than items ({items}). "
            "If voters and items changed places, use --transpose, or --item and --voter."
        )


def _class_as_blank(record: Record, marker: str, count: int) -> Iterator[str]:
    """Without a truth to say otherwise, 'None' is a blank, though it may be a class."""
    votes = int(record.tally.sizes.sum())
    if marker.lower() in ("none", "n/a") and not record.scored.any() and count >= _FREQUENT * votes:
        yield (
            f"{quoted(marker)} counts as no answer, and {percent(count / votes, 0)} of the votes "
            "give it. If it is an answer like any other, use --blanks ''."
        )


def _left_out(record: Record) -> Iterator[str]:
    tally = record.tally
    items, votes, blanks = len(record.ids), int(tally.sizes.sum()), int(tally.blanks.sum())
    if blanks > _MANY_BLANKS * votes:
        yield (
            f"Many votes are blank: {blanks:,} of {votes:,} ({percent(blanks / votes)}). Look for "
            "replies that were cut off, for failed extraction, and at the markers of --blanks."
        )
    if 0 < (scored := int(record.scored.sum())) < items:
        first = quoted(record.ids[int(np.argmin(record.scored))])
        yield (
            f"Left out of accuracy for having no truth: {items - scored:,} of "
            f"{counted(items, 'item')} ({first})."
        )
    if tally.weights is not None and tally.blank_weights is not None:
        weightless = int((tally.sum_by_item(tally.weights) + tally.blank_weights == 0).sum())
        if weightless:
            yield f"All voters weigh 0 on {counted(weightless, 'item')}: counted as wrong."


def _respelled(record: Record) -> Iterator[str]:
    """Winners that count as wrong and look like the truth; answers that differ in a full stop."""
    lost = _winners(record).drop_nulls("truth").filter(~pl.col("right"))
    bare = {text: _bare(text) for text in {*lost["winner"], *lost["truth"]}}
    alike = [row for row in lost.rows() if bare[row[2]] and bare[row[2]] == bare[row[1]]]
    if alike:
        item, truth, winner, _ = alike[0]
        remedy = {"exact": "Try --match text.", "text": "Try --match math or --extract."}
        yield (
            f"On {'at least ' * (len(record.ids) >= _MOST_COMPARED)}{counted(len(alike), 'item')} "
            f"the winner counts as wrong but looks like the truth in another spelling, such as "
            f"{quoted(winner)} for {quoted(truth)} on item {quoted(item)}. "
            f"{remedy.get(record.match, 'Check them.')}"
        )
    answers = _answers(record)
    stopped = answers.str.contains(r"\pL\.$").arg_true()
    items = record.tally.answer_items[: len(answers)]
    known = set(zip(items, answers.str.to_lowercase(), strict=True)) if len(stopped) else ()
    for text in [answers[at] for at in stopped if (items[at], answers[at][:-1].lower()) in known][
        :1
    ]:
        yield (
            f"{quoted(text)} and {quoted(text[:-1])} differ only in a full stop, and were taken "
            "for different answers. If they are one, spell them the same, or use --extract."
        )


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


def _similar_ids(record: Record) -> Iterator[str]:
    """Ids that differ only in case, Unicode form or a final point."""
    voters = None if record.voters is None else record.voters.names
    for what, ids in (("item", record.ids), ("voter", voters)):
        if ids is None or len(ids) > _MOST_IDS:
            continue
        plain = ids.str.normalize("NFKC").str.to_lowercase()
        plain = plain.str.strip_suffix(".0").str.strip_suffix(".")
        if plain.n_unique() < len(plain):
            twins = pl.DataFrame({"plain": plain, "id": ids}).filter(plain.is_duplicated())
            first, second = twins.sort("plain", "id")["id"].head(2)
            yield (
                f"The {what} ids {quoted(first)} and {quoted(second)} look alike, and were taken "
                f"for different {what}s. If they are one, spell them the same."
            )
