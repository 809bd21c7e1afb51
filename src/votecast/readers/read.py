"""From files and frames to `Votes`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from votecast.base.errors import VotecastError, check_choice
from votecast.base.notes import Note
from votecast.readers import names
from votecast.readers.columns.plan import Asked, Columns, Wishes
from votecast.readers.files.sources import files_of
from votecast.readers.grids.frames import frame_grids, library_of
from votecast.readers.grids.grid import Format, Grid
from votecast.readers.grids.json_tables import LateKey
from votecast.readers.logs import Logs, read_logs
from votecast.readers.lookalikes import lookalike_notes
from votecast.readers.rows.table_parts import file_grids, planned_tables
from votecast.readers.rows.truths import is_in_memory, truth_grid, truth_part
from votecast.votes.from_parts import records_from_parts
from votecast.votes.matching import Matcher
from votecast.votes.parts import Part
from votecast.votes.record import Record
from votecast.votes.votes import Votes

Column: TypeAlias = str | int
Records: TypeAlias = dict[str | None, Record]


def read(
    source: Any,
    *,
    item: Column | Sequence[Column] | None = None,
    voter: Column | Sequence[Column] | None = None,
    answer: Column | Sequence[Column] | None = None,
    truth: Column | None = None,
    truth_file: Any = None,
    correct: Column | Sequence[Column] | None = None,
    total: Column | None = None,
    count: Column | None = None,
    item_weights: Column | None = None,
    voter_weights: Column | None = None,
    by: Column | Sequence[Column] | None = None,
    score: Column | None = None,
    tokens: Column | None = None,
    cluster: Column | None = None,
    match: str = "text",
    blanks: Iterable[str] | None = None,
    empty_cells: str | None = None,
    extract: str | None = None,
    scorer: str | None = None,
    use_verdicts: bool = False,
    named_voters: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    scheduler: Any = None,
) -> Any:
    """Read votes from tables or evaluation logs. The first of their `notes` says how.

    Returns `Votes`, or with `by` a dict from each group's name to its `Votes`.

    Parameters
    ----------
    source
        A file, a folder, a pattern, "-" for standard input, an open file, a frame of Polars,
        pandas or Dask, or a list of these. A table may have a row for each vote, or a row for
        each item with a column for each voter or a list of answers.
    item, voter, answer, truth
        Columns, by name or by number from 1. Usual names need not be given. Several `item` or
        `voter` columns are joined into one id. Several `answer` columns, or a pattern such as
        "run_*", are a column for each voter.
    truth_file
        A second file, a frame or a dict, of items and their truths.
    correct, total
        Right/wrong marks; or with `total`, how many of an item's votes are right.
    count, item_weights, voter_weights
        The columns that say how many votes a row stands for, and what items and voters weigh.
    by
        Take each value of this column apart. "file" takes each file apart.
    score, tokens
        The columns of each vote's score, higher for better, and of its output tokens.
    cluster
        The column that names the question of which an item is a variant.
    match
        When two answers are the same: "exact", "text" or "math".
    blanks
        The markers that mean no answer, in place of NA, N/A, NaN, null, None and [invalid].
    empty_cells
        Whether an empty cell in a voter's column is a "blank" vote, or is no vote: "skip".
    extract
        Take answers from raw text: "boxed", "last-number", "choice" or a regular expression.
    scorer
        The scorer to use, in a log that has several.
    use_verdicts
        Let right/wrong marks decide, even where there is a truth.
    named_voters
        Whether a voter is the same individual on every item.
    separator, decimal, encoding, sheet, header
        The form of the file, where it cannot be found out.
    scheduler
        The address or client of a Dask cluster, whose workers then read the files.

    Examples
    --------
    >>> import polars as pl
    >>> read(pl.DataFrame({"id": [1, 2], "answers": [["A", "B"], ["C"]], "gold": ["A", "C"]}))
    <Votes: 2 items, 3 votes, 0 blanks, unnamed voters, match='text'>
    """
    columns = {
        **{"item": item, "voter": voter, "answer": answer, "truth": truth, "correct": correct},
        **{"total": total, "count": count, "by": by},
        **{"score": score, "tokens": tokens, "cluster": cluster},
        **{"item_weights": item_weights, "voter_weights": voter_weights},
    }
    asked = Asked(**{option: _columns(option, given) for option, given in columns.items()})
    if empty_cells is not None:
        check_choice("empty_cells", empty_cells, ("blank", "skip"))
    if named_voters is not None and not isinstance(named_voters, bool):
        raise VotecastError(f"named_voters must be True, False or None, not {named_voters!r}.")
    blanks = Matcher(match, blanks).blanks  # a wrong option is refused before any long reading
    job = _Job(
        asked,
        Wishes(truth_file is not None, use_verdicts, extract, decimal, empty_cells),
        Format(separator, decimal, encoding, sheet, header, asked.names),
        scorer,
        named_voters,
        partial(
            records_from_parts,
            match=match,
            blanks=blanks,
            use_verdicts=use_verdicts,
            scheduler=scheduler,
        ),
    )
    groups = {
        name: Votes._of(record.noting(*map(Note, lookalike_notes(record))))
        for name, record in job.records(source, truth_file).items()
    }
    return groups if asked.by else next(iter(groups.values()))


def _columns(option: str, given: Any) -> Columns:
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str)
    columns = list(given) if several else [given]
    if not columns or not all(
        type(name) in (int, str) or isinstance(name, str) for name in columns
    ):
        raise VotecastError(f"{option} must name a column, and not be {str(given)[:60]!r}.")
    return tuple(map(str, columns))


@dataclass(frozen=True)
class _Job:
    asked: Asked
    wishes: Wishes
    given: Format
    scorer: str | None
    named_voters: bool | None
    count: Callable[..., Records]

    def records(self, source: Any, truth_file: Any) -> Records:
        sources = (
            list(source)
            if isinstance(source, list | tuple | set | Iterator) and not hasattr(source, "read")
            else [source]
        )
        if not sources:
            raise VotecastError("There is nothing to read: the list of sources is empty.")
        frames = [one for one in sources if library_of(one)]
        with ExitStack() as cleanup:
            files = cleanup.enter_context(files_of([one for one in sources if not library_of(one)]))
            truths = None
            if truth_file is not None:
                if not is_in_memory(truth_file):
                    truth_file = _one_file(cleanup.enter_context(files_of([truth_file])))
                    others = [path for path in files if not path.samefile(truth_file)]
                    files = others or files
                truths = truth_grid(truth_file, self.given)
            if not (frames or self.asked.item or self.asked.answer or self.asked.correct):
                logs = read_logs(files, extract=self.wishes.extract, scorer=self.scorer)
                if logs is not None:
                    return self._from_logs(logs, truths)
            return self._from_tables(files, frames, truths)

    def _from_tables(self, files: list[Path], frames: list[Any], truths: Grid | None) -> Records:
        try:
            return self._counted_tables(files, frames, truths)
        except LateKey as late:  # start again, knowing of it
            if late.args[1] in self.given.late_keys:
                raise
            given = replace(self.given, late_keys=(*self.given.late_keys, late.args[1]))
            return replace(self, given=given)._from_tables(files, frames, truths)

    def _counted_tables(self, files: list[Path], frames: list[Any], truths: Grid | None) -> Records:
        if self.scorer is not None:
            raise VotecastError(
                "--scorer chooses among the scorers of an evaluation log. In a table, name the "
                "columns with --answer and --correct."
            )
        late_notes: list[str] = []

        def grids() -> Iterator[Grid]:
            yield from file_grids(files, self.given, late_notes)
            for frame in frames:
                yield from frame_grids(frame)

        asked = self.asked if truths is None else replace(self.asked, truth=())
        tables = planned_tables(grids(), asked, self.wishes)
        plan = tables.plans[0]
        notes, part = [plan.description], None
        if truths is not None:
            part, note = truth_part(
                truths,
                plan.columns.item,
                self.asked.truth,
                plan.columns.by,
                plan.extract,
                plan.decimal == ",",
            )
            notes = [f"{plan.description} {note}"]
            late_notes += truths.notes
        named = self.named_voters
        if named is None and all(one.numbered_voters for one in tables.plans):
            named = False
        records = self.count(
            tables.parts, named_voters=named, truths=part, notes=[Note(notes[0], "reading")]
        )
        late_notes += tables.notes(self.wishes.extract is not None)
        return {
            name: replace(
                record,
                notes=(
                    record.notes[0],
                    *map(Note, [*late_notes, *_lone_notes(record)]),
                    *record.notes[1:],
                ),
                source=tables.parts[0].name,
            )
            for name, record in records.items()
        }

    def _from_logs(self, logs: Logs, truths: Grid | None) -> Records:
        asked = self.asked
        if len(asked.names) > len(asked.by) + len(asked.truth if truths else ()):
            raise VotecastError(
                f"{logs.parts[0].name} is a log, whose fields are known. To read it as a plain "
                "table with columns of your choice, also give --item and --answer."
            )
        notes, part = [logs.description, *logs.notes], None
        if truths is not None:
            extract = None if logs.extractor is None else logs.extractor.spec
            part, note = truth_part(truths, (), asked.truth, (), extract, False)
            notes[0] += f" {note}"
        parts = logs.parts
        if asked.by == ("file",):
            parts = [replace(one, batches=partial(_in_group, one)) for one in parts]
        elif asked.by and list(map(names.key, asked.by)) != [logs.group_name]:
            can = "" if logs.group_name is None else f"--by {logs.group_name} or "
            raise VotecastError(
                f"These logs cannot be taken apart by {names.listed(asked.by)}. Use {can}--by file."
            )
        records = self.count(
            parts,
            named_voters=logs.named_voters if self.named_voters is None else self.named_voters,
            truths=part,
            notes=[
                Note(notes[0], "reading"),
                *(one if isinstance(one, Note) else Note(one) for one in notes[1:]),
            ],
            stopped_early=logs.stopped_early,
        )
        if len(records) > 1 and not asked.by:
            raise VotecastError(
                f"The logs hold more than one {logs.group_name}: "
                f"{names.listed(list(map(str, records)), 4)}. Pooling them would mix their votes. "
                f"Use --by {logs.group_name} to take each apart, or name the files of one."
            )
        return records


def _lone_notes(record: Record) -> list[str]:
    if len(record.ids) < 2 or record.tally.sizes.max() > 1:
        return []
    return [
        "Each item has only one vote. If the table holds more, name the column that they share "
        "with --item, or their own columns with --answer."
    ]


def _in_group(part: Part) -> Iterator[pl.DataFrame]:
    return (batch.with_columns(group=pl.lit(part.name)) for batch in part.batches())


def _one_file(files: list[Path]) -> Path:
    if len(files) > 1:
        raise VotecastError(f"--truth-file takes one file, and {len(files):,} match. Name one.")
    return files[0]
