"""From Python objects, as JSON and pandas hold them, to columns of text."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from votecast.readers import names
from votecast.readers.grids.grid import check_width
from votecast.votes.matching import as_text

Whole = frozenset[str]
TEXTS = pl.List(pl.String)
_DEEPEST = 4  # objects deeper than this stay whole, as text
_LISTS = (list, tuple, np.ndarray)


def flattened(
    record: Mapping[Any, Any], whole: Whole = frozenset(), prefix: str = ""
) -> dict[str, Any]:
    """A record of values and lists of values.

    {"a": {"b": 1}} gives the column 'a.b', and {"a": [{"b": 1}, {"b": 2}]} gives a list in it.
    Under a key of `whole`, an object stays one value.
    """
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = names.usable(f"{prefix}{key}")
        if (
            not isinstance(value, dict | list)
            or prefix.count(".") >= _DEEPEST
            or (whole and is_whole(str(key), whole))
        ):
            flat[name] = value
        elif isinstance(value, list):
            flat.update(_flattened_list(name, value, whole))
        elif names.key(name) in names.COUNTS_BY_ANSWER:
            flat[f"{name}.answer"], flat[f"{name}.count"] = list(value), list(value.values())
        elif _is_by_voter(name, value):
            flat[f"{name}.voter"], flat[f"{name}.answer"] = list(value), list(value.values())
        else:
            flat.update(flattened(value, whole, f"{name}."))
    return flat


def is_whole(key: str, whole: Whole) -> bool:
    return names.key(key) in whole or names.stem(key) in whole


def _is_by_voter(name: str, value: Mapping[Any, Any]) -> bool:
    return names.key(name) in names.ANSWER_LISTS and not any(
        isinstance(answer, dict | list) for answer in value.values()
    )


def _flattened_list(name: str, values: list[Any], whole: Whole) -> dict[str, Any]:
    objects = [value for value in values if value is not None]
    if not objects or not all(isinstance(value, dict) for value in objects):
        return {name: values}
    members = [flattened(value or {}, whole, f"{name}.") for value in values]
    keys = keys_of(members)
    check_width(len(keys), f"The list {name[:40]!r}")
    return {key: [member.get(key) for member in members] for key in keys}


def keys_of(records: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def column_of(name: str, values: Sequence[Any]) -> pl.Series:
    """A column of text; or of lists of text, if any value is a list."""
    kinds = set(map(type, values))
    if not any(issubclass(kind, _LISTS) for kind in kinds):
        return _texts(name, values if kinds <= {str, type(None)} else list(map(_text, values)))
    lists = [value if isinstance(value, _LISTS) else _alone(value) for value in values]
    flat = _texts(name, [_text(value) for row in lists for value in row])
    lengths = pl.Series([len(row) for row in lists], dtype=pl.UInt32)
    owners = pl.DataFrame({"owner": np.repeat(np.arange(len(lists)), lengths), "value": flat})
    gathered = owners.group_by("owner", maintain_order=True).agg("value")["value"]
    places = (lengths > 0).cum_sum().cast(pl.Int64) - 1
    return gathered.gather(places.set(lengths == 0, None)).rename(name)


def _alone(value: Any) -> list[Any]:
    return [] if _text(value) is None else [value]


def _text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    if isinstance(value, (dict, *_LISTS)):
        whole = value.tolist() if isinstance(value, np.ndarray) else value
        return json.dumps(whole, ensure_ascii=False, default=str)
    return as_text(value)


def _texts(name: str, texts: Sequence[str | None]) -> pl.Series:
    name = name.encode(errors="backslashreplace").decode()
    try:
        return pl.Series(name, texts, pl.String)
    except (UnicodeError, TypeError):  # half of a surrogate pair, as a cut response leaves
        whole = [text and text.encode(errors="backslashreplace").decode() for text in texts]
        return pl.Series(name, whole, pl.String)
