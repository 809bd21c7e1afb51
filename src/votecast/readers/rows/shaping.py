"""Turning a table's rows into a row for each vote, as its plan says."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.text import counted, quoted
from votecast.readers import limits
from votecast.readers.columns.plan import Columns, Plan
from votecast.readers.extract import Extractor
from votecast.readers.grids.grid import ROW, WIDTH, Batch, Grid, Rows, named
from votecast.readers.grids.objects import column_of
from votecast.readers.names import ANSWER_LISTS, counted_answers, key
from votecast.readers.values.lists import as_lists, parse_list, parse_pair
from votecast.readers.values.marks import parse_marks
from votecast.readers.values.numbers import checked_numbers, not_a_number, with_decimal_point
from votecast.votes.matching import text_column

_JOIN = " / "  # between the values of several columns that make one id


@dataclass
class Seen:
    """What the latest pass over a table saw, for the notes."""

    notes: list[str]  # the list that the table's rows add to
    texts: int = 0
    failed_extractions: int = 0
    rows_without_votes: int = 0


@dataclass(frozen=True)
class Shaper:
    """The `batches` of a table's part."""

    rows: Rows
    plan: Plan
    name: str
    unit: str
    seen: Seen
    places: tuple[int, ...] = ()  # where the voters' columns stand in the table
    id_prefix: str = ""  # keeps the rows of several files apart, where each row is an item

    @property
    def on_cluster(self) -> bool:
        return bool(getattr(self.rows, "on_cluster", False))

    def adopt(self, seen: Seen) -> None:
        """Take over what a pass saw, such as one that a copy made on a cluster."""
        vars(self.seen).update(vars(seen))

    def __call__(self) -> Iterator[pl.DataFrame]:
        self.adopt(Seen(self.seen.notes))
        plan = self.plan
        extractor = Extractor(plan.extract) if plan.extract else None
        for batch in self.rows(list(dict.fromkeys(plan.columns.names)), plan.layout == "wide"):
            for frame in self._slices(batch.frame):
                votes = self._votes(Batch(frame, batch.plain))
                yield votes if extractor is None else self._extracted(votes, extractor)

    def _slices(self, frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
        voted = self.plan.columns.answer or self.plan.columns.correct
        votes_a_row = float(len(voted))
        if self.plan.layout == "nested" and frame.height and frame[voted[0]].dtype == pl.List:
            votes_a_row = max(int(frame[voted[0]].list.len().sum()) / frame.height, 1)
        slices = int(frame.height * votes_a_row / limits.BATCH_ROWS / 1.25) + 1
        return frame.iter_slices(frame.height // slices + 1)

    def _place(self, frame: pl.DataFrame, index: int) -> str:
        return f"{self.name}, {self.unit} {frame[ROW][index]}"

    def _votes(self, batch: Batch) -> pl.DataFrame:
        frame, plan = batch.frame, self.plan
        if plan.layout == "nested":
            frame = self._exploded(frame)
        if plan.paired:
            frame = self._unpaired(frame)
        if plan.formatted and not plan.extract:
            frame = frame.with_columns(
                with_decimal_point(frame[name], mark).rename(name)
                for name, mark in plan.formatted
                if frame[name].dtype == pl.String
            )
        shared = self._shared_columns(Batch(frame, batch.plain))
        if plan.layout == "totals":
            return self._from_totals(frame, shared)
        if plan.layout in ("wide", "tallies"):
            return self._from_columns(frame, shared)
        columns = plan.columns
        if columns.answer:
            shared = shared.with_columns(answer=self._text(frame[columns.answer[0]]))
        if columns.correct:
            shared = shared.with_columns(correct=self._marks(frame, frame[columns.correct[0]]))
        return shared

    def _shared_columns(self, batch: Batch) -> pl.DataFrame:
        """The columns that mean the same in every layout."""
        frame, columns = batch.frame, self.plan.columns
        votes = {"row": frame[ROW]}
        if columns.item:
            votes["item"] = ids(batch, columns.item)
        else:
            votes["item"] = self.id_prefix + frame[ROW].cast(pl.String)
        for role, names in (
            ("voter", columns.voter),
            ("group", columns.by),
            ("cluster", columns.cluster),
        ):
            if names:
                votes[role] = ids(batch, names)
        if ROW + "place" in frame:
            votes["voter"] = frame[ROW + "place"]
        if columns.truth:
            votes["truth"] = self._truths(frame[columns.truth[0]])
        if columns.count:
            votes["count"] = self._counts(frame, frame[columns.count[0]])
        for role, names in (("item", columns.item_weights), ("voter", columns.voter_weights)):
            if names:
                votes[f"{role}_weight"] = self._numbers(frame, frame[names[0]])
        for role in ("score", "tokens", "prompt_tokens"):
            for name in getattr(columns, role):
                votes[role] = self._numbers(frame, frame[name])
        return pl.DataFrame(votes)

    def _text(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.List and not column.dtype.inner.is_nested():  # type: ignore[attr-defined]
            return "[" + texts_in_lists(column).list.join(", ") + "]"
        return text_column(column)

    def _truths(self, column: pl.Series) -> pl.Series:
        if self.plan.lists_are_answers:
            return self._text(column)
        return truths_of(column, self.plan.truth_lists)

    def _marks(self, frame: pl.DataFrame, column: pl.Series) -> pl.Series:
        return parse_marks(column, lambda index: self._place(frame, index % frame.height))

    def _numbers(self, frame: pl.DataFrame, column: pl.Series) -> pl.Series:
        return checked_numbers(column, self.plan.decimal, lambda index: self._place(frame, index))

    def _counts(self, frame: pl.DataFrame, column: pl.Series, least: int = 0) -> pl.Series:
        if self.plan.decimal is None and column.dtype == pl.String:
            doubtful = column.str.contains(r"^\s*[1-9]\d{0,2}\.\d{3}\s*$").arg_true()
            for index in doubtful.head(1):  # 1.000 may be one vote or a thousand
                raise not_a_number(column[index], column.name, self._place(frame, index))
        numbers = self._numbers(frame, column)
        if self.plan.layout == "tallies":
            numbers = numbers.fill_null(0)
        good = numbers.is_between(least, limits.COUNT) & (numbers == numbers.floor())
        if len(bad := (~good.fill_null(False)).arg_true()):
            cell = "" if column[bad[0]] is None else str(column[bad[0]])
            raise VotecastError(
                f"{self._place(frame, bad[0])}: {quoted(cell)} in column {quoted(column.name)} is "
                f"no number of votes. It must be a whole number from {least} to {limits.COUNT:,}."
            )
        return numbers.cast(pl.Int64)

    def _from_totals(self, frame: pl.DataFrame, shared: pl.DataFrame) -> pl.DataFrame:
        right = self._counts(frame, frame[self.plan.columns.correct[0]])
        other = frame[self.plan.columns.total[0]]
        if self.plan.total_is_wrong_votes:
            other = (right + self._counts(frame, other)).rename(other.name)
        total = self._counts(frame, other, least=1)
        if len(bad := (right > total).arg_true()):
            raise VotecastError(
                f"{self._place(frame, bad[0])}: {right[bad[0]]:,} right votes are more than the "
                f"total of {total[bad[0]]:,}. Check --correct and --total."
            )
        halves = ((True, right), (False, total - right))
        votes = pl.concat(shared.with_columns(correct=mark, count=count) for mark, count in halves)
        return votes.filter(pl.col("count") > 0)

    def _from_columns(self, frame: pl.DataFrame, shared: pl.DataFrame) -> pl.DataFrame:
        columns = self.plan.columns
        voted = columns.answer or columns.correct
        counting = self.plan.layout == "tallies"
        titles = pl.Series(
            counted_answers(voted) if counting else list(map(_without_object, voted))
        )
        titles = titles.gather(np.repeat(np.arange(len(voted)), frame.height))
        votes = shared[np.tile(np.arange(frame.height), len(voted))]
        if counting:
            counts = pl.concat([self._counts(frame, frame[name]) for name in voted], rechunk=True)
            return votes.with_columns(answer=titles, count=counts).filter(pl.col("count") > 0)

        def stacked(names: Columns) -> pl.Series:
            return pl.concat([self._text(frame[name]) for name in names], rechunk=True)

        cells = stacked(voted)
        votes = votes.with_columns(voter=titles)
        if columns.answer:
            votes = votes.with_columns(answer=cells)
        if columns.correct:
            votes = votes.with_columns(correct=self._marks(frame, stacked(columns.correct)))
        if self.plan.skip_empty or WIDTH in frame:
            if self.plan.skip_empty:
                cast = ~is_empty(cells)
            else:  # a row that ends early has fewer votes
                cast = pl.Series(np.less.outer(self.places, frame[WIDTH].to_numpy()).ravel())
            self.seen.rows_without_votes += frame.height - votes["row"].filter(cast).n_unique()
            votes = votes.filter(cast)
        return votes

    def _exploded(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A row for each member of the lists. Lists of marks, voters and weights go with them."""
        columns, separator = self.plan.columns, self.plan.list_separator
        (main, *_) = columns.answer or columns.correct

        def lists(name: str) -> pl.Series:
            return as_lists(frame[name], separator, lambda index: self._place(frame, index))

        parallel = {main: lists(main)}
        lengths = parallel[main].list.len().fill_null(0)
        for name in (
            *columns.correct,
            *columns.voter,
            *columns.voter_weights,
            *columns.count,
            *columns.score,
            *columns.tokens,
        ):
            column = frame[name]
            written = column.dtype == pl.String and column.str.starts_with("[").any()
            if name != main and (column.dtype == pl.List or written):
                parallel[name] = lists(name)
                if len(bad := (parallel[name].list.len().fill_null(0) != lengths).arg_true()):
                    raise VotecastError(
                        f"{self._place(frame, bad[0])}: {quoted(main)} has "
                        f"{counted(lengths[bad[0]], 'value')}, and {quoted(name)} has "
                        f"{parallel[name].list.len()[bad[0]] or 0:,}. Give each vote one of each."
                    )
        self.seen.rows_without_votes += int((lengths == 0).sum())
        if not columns.voter:  # so that --named-voters can take list positions for individuals
            places = pl.int_ranges(0, lengths, eager=True).cast(pl.List(pl.String))
            parallel[ROW + "place"] = places
        frame = frame.with_columns(**parallel).filter(lengths > 0)
        return frame.explode(named(*parallel).meta.as_selector())

    def _unpaired(self, frame: pl.DataFrame) -> pl.DataFrame:
        name = self.plan.columns.answer[0]
        voters, answers = [], []
        for index, member in enumerate(frame[name].to_list()):
            if (pair := parse_pair(member)) is None:
                raise VotecastError(
                    f"{self._place(frame, index)}: {quoted(str(member))} in {quoted(name)} is no "
                    'pair like the others. Write each vote as ["voter", "answer"].'
                )
            voters.append(pair[0])
            answers.append(pair[1])
        return frame.with_columns(_tidy(column_of(ROW + "place", voters)), column_of(name, answers))

    def _extracted(self, votes: pl.DataFrame, extractor: Extractor) -> pl.DataFrame:
        answers = extractor.column(votes["answer"])
        texts = ~is_empty(votes["answer"])
        self.seen.texts += int(texts.sum())
        self.seen.failed_extractions += int((texts & answers.is_null()).sum())
        truths = [extractor.truth_column(votes["truth"])] if "truth" in votes else []
        return votes.with_columns(answers, *truths)


def voter_places(grid: Grid, plan: Plan) -> tuple[int, ...]:
    places = {name: place for place, name in enumerate(grid.columns)}
    return tuple(places[name] for name in plan.columns.answer or plan.columns.correct)


def _without_object(column: str) -> str:
    """The voter of a column such as 'answers.ann'."""
    outer, _, inner = column.partition(".")
    return inner if inner and key(outer) in ANSWER_LISTS else column


def is_empty(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().fill_null("") == ""


def ids(batch: Batch, columns: Columns) -> pl.Series:
    """Ids as text: trimmed, and with each accented letter in one form."""
    pieces = []
    for name in columns:
        column = batch.frame[name]
        texts = text_column(column)
        if not (batch.plain or column.dtype.is_numeric()):
            texts = _tidy(texts)
        pieces.append(texts)
    if len(pieces) == 1:
        return pieces[0]
    joined = pl.concat_str([pl.lit(piece.replace("", None)) for piece in pieces], separator=_JOIN)
    return pl.select(joined).to_series()


def _tidy(texts: pl.Series) -> pl.Series:
    """Looking is several times as quick as trimming, and ids are seldom padded."""
    if texts.str.len_bytes().sum() != texts.str.len_chars().sum():
        return texts.str.normalize("NFC").str.strip_chars().str.strip_chars("\ufeff\u200b")
    last_bytes = texts.cast(pl.Binary).bin.get(-1, null_on_oob=True)
    padded = (texts < "!").any() or (last_bytes <= ord(" ")).any()
    return texts.str.strip_chars() if padded else texts


def texts_in_lists(lists: pl.Series) -> pl.Series:
    inner = lists.dtype.inner  # type: ignore[attr-defined]
    if inner == pl.String or inner.is_integer():
        return lists.cast(pl.List(pl.String))
    return column_of(lists.name, lists.to_list()).cast(pl.List(pl.String))


def truths_of(column: pl.Series, written_lists: bool) -> pl.Series:
    """Truths as text, or as lists of accepted spellings."""
    if column.dtype == pl.List:
        return texts_in_lists(column)
    texts = text_column(column)
    if not written_lists:
        return texts
    distinct = texts.drop_nulls().unique()
    lists = column_of("", [parse_list(text.strip()) or [text] for text in distinct])
    places = texts.replace_strict(distinct, pl.Series(range(len(distinct))), default=None)
    return lists.gather(places) if len(distinct) else texts
