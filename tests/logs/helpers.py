import json
from pathlib import Path

import polars as pl

from votecast.readers.logs import read_logs

WRITTEN = Path(__file__).parent / "written"


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def logs_of(*paths, extract=None, scorer=None):
    files = [file for path in paths for file in sorted(path.rglob("*.*")) or [path]]
    return read_logs([file for file in files if file.is_file()], extract=extract, scorer=scorer)


def rows(logs, *columns):
    batches = [batch for part in logs.parts for batch in part.batches()]
    return pl.concat(batches, how="diagonal").select(columns).rows()


def notes(logs):
    return " ".join(logs.notes)
