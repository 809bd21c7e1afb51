"""The details_*.parquet files of lighteval. A row is an item, each generated text a vote."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from votecast.base.errors import VotecastError
from votecast.base.progress import progress
from votecast.base.text import quoted
from votecast.readers.files.opening import name_of
from votecast.readers.logs.evaluations.runs import Run, Texts, Vote, gathered, refuse_scorer
from votecast.readers.logs.fields import Malformed, optional, reading, text_of, truths_of
from votecast.readers.logs.shape import Logs, Options, Peek

NAME = "lighteval"
_FILE_NAME = re.compile(r"details_(.+)_(\d{4}-\d\d-\d\dT[\d.-]*\d)\.parquet")
_FIELDS = {
    "doc": ("id", "query", "choices", "gold_index"),
    "model_response": ("text", "text_post_processed"),
}


def recognises(peek: Peek) -> bool:
    return all(isinstance(peek.schema.get(column), pl.Struct) for column in _FIELDS)


def read(paths: Sequence[Path], options: Options) -> Logs:
    refuse_scorer(options, NAME)
    texts = Texts(options)
    runs = [_run(path, texts) for path in paths]
    notes = [
        f"Left out {run.name}: it holds no generated text, as when choices are ranked."
        for run in runs
        if not run.votes
    ]
    return gathered(NAME, runs, texts, notes=notes)


def _run(path: Path, texts: Texts) -> Run:
    named = _FILE_NAME.match(path.name)
    folder = path.absolute().parent  # details/MODEL/DATE
    model = folder.parent if named and folder.name == named[2] else folder
    task = named[1] if named else path.stem
    run = Run(name_of(path), model.as_posix().rpartition("/details/")[2], task, unit="row")
    with progress(f"Reading {run.name}") as advance:
        for row, record in enumerate(_rows(path), 1):
            with reading(NAME, f"{run.name}, row {row}"):
                item = text_of(record.get("id")) or str(row)
                question = hash(text_of(record.get("query")))
                if run.questions.setdefault(item, question) != question:
                    raise Malformed(f"two questions have the id {quoted(item)}")
                # lighteval scores the text without its reasoning tags, where it has removed them.
                said = optional(record, "text_post_processed", list) or optional(
                    record, "text", list
                )
                truths = _truths(record)
                answers = (texts.reduced(text_of(text)) for text in said or ())
                run.votes += (Vote(item, answer, truths, None, row) for answer in answers)
            advance(1)
    return run


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    """Token lists are most of the file, and are not read."""
    try:
        details = pl.scan_parquet(path, glob=False)
        schema: Any = details.collect_schema()
        wanted = details.select(
            pl.col(column).struct.field(field)
            for column, fields in _FIELDS.items()
            for field in fields
            if field in schema[column].to_schema()
        )
        for batch in wanted.collect_batches(chunk_size=64):
            yield from batch.iter_rows(named=True, buffer_size=8)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise VotecastError(
            f"Cannot read {name_of(path)}: it is damaged or cut short "
            f"({quoted(str(error), 80)}). Copy it again."
        ) from error


def _truths(record: dict[str, Any]) -> tuple[str, ...]:
    choices, gold = optional(record, "choices", list), record.get("gold_index")
    if not choices or gold is None:
        return ()
    places = gold if isinstance(gold, list) else [gold]
    if not all(isinstance(place, int) and place < len(choices) for place in places):
        raise Malformed("'gold_index' points to none of the 'choices'")
    return tuple(truth for place in places if place >= 0 for truth in truths_of(choices[place]))
