"""From files and frames to `Votes`."""

from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from votecast.readers.logs import read_logs
from votecast.votes.from_parts import records_from_parts
from votecast.votes.matching import text_column
from votecast.votes.parts import Part
from votecast.votes.votes import Votes


def _batches(source: Any, names: dict[str, str]) -> Any:
    if isinstance(source, Path):
        parquet = source.suffix == ".parquet"
        source = pl.read_parquet(source) if parquet else pl.read_csv(source, infer_schema=False)
    frame = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source)
    columns = {role: text_column(frame[name]) for role, name in names.items() if name in frame}
    yield pl.DataFrame(columns).with_row_index("row", 2)


def read(source: Any, **options: Any) -> Any:
    """Read long tables."""
    sources = source if isinstance(source, list | tuple) else [source]
    sources = [Path(one).absolute() if isinstance(one, str | Path) else one for one in sources]
    names = {role: role for role in ("item", "voter", "answer", "truth")}
    for role, option in (*names.items(), ("group", "by")):
        if given := options.get(option):
            names[role] = given if isinstance(given, str) else given[0]
    parts = [Part("the table", partial(_batches, one, names)) for one in sources]
    notes = ["Read a row for each vote."]
    if all(isinstance(one, Path) for one in sources):
        logs = read_logs(sources, extract=options.get("extract"), scorer=options.get("scorer"))
        if logs is not None:
            parts, notes = list(logs.parts), [logs.description, *logs.notes]
    records = records_from_parts(
        parts,
        match=options.get("match", "text"),
        blanks=options.get("blanks"),
        named_voters=options.get("named_voters"),
        use_verdicts=options.get("use_verdicts", False),
        notes=notes,
        scheduler=options.get("scheduler"),
    )
    groups = {name: Votes._of(record) for name, record in records.items()}
    return groups if options.get("by") else next(iter(groups.values()))
