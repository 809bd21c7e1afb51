"""The details_*.parquet files of lighteval. A row is an item, each generated text a vote."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from votecast.base.notes import Fact
from votecast.readers.grids.frames import batches_of
from votecast.readers.grids.grid import reading
from votecast.readers.logs.entry import Entry, text_of
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.runs import Run, gathered
from votecast.readers.logs.shape import Logs, Options

NAME = "lighteval"
_FILE_NAME = re.compile(r"details_(.+)_(\d{4}-\d\d-\d\dT[\d.-]*\d)\.parquet")
_FIELDS = {
    "doc": ("id", "query", "choices", "gold_index"),
    "model_response": ("text", "text_post_processed", "logprobs", "input_tokens", "output_tokens"),
}


def recognises(file: LogFile) -> bool:
    return all(isinstance(file.first.get(column), pl.Struct) for column in _FIELDS)


def read(files: Sequence[LogFile], options: Options) -> Logs:
    runs = [_run(file, options) for file in files]
    empty = [Fact("no_generations", file=run.name) for run in runs if not run.votes]
    return gathered(NAME, runs, empty)


def _run(file: LogFile, options: Options) -> Run:
    named = _FILE_NAME.match(file.path.name)
    folder = file.path.absolute().parent  # details/MODEL/DATE
    folder = folder.parent if named and folder.name == named[2] else folder
    _, known, model = folder.as_posix().rpartition("/details/")
    task = named[1] if named else file.path.stem
    run = Run(file.name, options, known and model, model, task, unit="row")
    questions: defaultdict[str, set[int]] = defaultdict(set)
    rows: dict[int, tuple[int, bool]] = {}
    for entry in file.entries(enumerate(_rows(file), 1)):
        item, question = (
            entry.text("id") or str(entry.row),
            zlib.crc32(entry.text("query").encode()),
        )
        questions[item].add(question)
        rows[entry.row] = question, 1 in (entry.get("metric", dict) or {}).values()
        # lighteval scores the text without its reasoning tags, where it has removed them.
        said = entry.get("text_post_processed", list) or entry.get("text", list) or []
        truth, prompt = _truth(entry), entry.number("input_tokens") or None
        numbers = (_for_each(entry.value.get(key), said) for key in ("output_tokens", "logprobs"))
        for text, tokens, score in zip(said, *numbers, strict=True):
            known_numbers = {"tokens": tokens or None, "score": score, "prompt_tokens": prompt}
            run.add(entry, item, text_of(text) or "", truth, **known_numbers)
    for vote in run.votes:
        question, solved = rows[vote.row]
        if len(questions[vote.item]) > 1:  # ids start again in each split
            vote.item += f":{question:08x}"
        run.questions[vote.item] = question
        run.solved |= {vote.item} if solved else set()
    return run


def _for_each(numbers: Any, texts: list[Any]) -> list[Any]:
    fits = isinstance(numbers, list) and len(numbers) == len(texts)
    return (
        numbers if fits and all(type(n) in (int, float) for n in numbers) else [None] * len(texts)
    )


def _rows(file: LogFile) -> Iterator[dict[str, Any]]:
    """Token lists are most of the file, and only their lengths are kept."""
    wanted = [pl.col("metric")] if isinstance(file.first.get("metric"), pl.Struct) else []
    for column, names in _FIELDS.items():
        for name, kind in file.first[column].to_schema().items():
            values = pl.col(column).struct.field(name)
            if name == "output_tokens" and isinstance(getattr(kind, "inner", None), pl.List):
                wanted.append(values.list.eval(pl.element().list.len()))
            elif name == "input_tokens" and isinstance(kind, pl.List):
                wanted.append(values.list.len())
            elif name in names and not name.endswith("tokens"):
                wanted.append(values)
    with reading(file.name, "Parquet"):
        details = pl.scan_parquet(file.path, glob=False).select(wanted)
        for batch in batches_of(details, 64):
            yield from batch.iter_rows(named=True, buffer_size=8)


def _truth(entry: Entry) -> Any:
    choices, gold = entry.get("choices", list), entry.get("gold_index", object)
    if not choices or gold is None:
        return None
    places: list[Any] = gold if isinstance(gold, list) else [gold]
    if not all(isinstance(place, int) and place < len(choices) for place in places):
        raise entry.fault("'gold_index' points to none of the 'choices'")
    golds = [choices[place] for place in places if place >= 0]
    golds = [one for gold in golds for one in (gold if isinstance(gold, list) else [gold])]
    return golds[0] if len(golds) == 1 else golds or None
