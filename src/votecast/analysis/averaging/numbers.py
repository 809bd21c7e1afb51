"""Each item's mean or median."""

import numpy as np
import polars as pl

from votecast.analysis.averaging.outputs import means, medians, outputs_for, variances
from votecast.base.sorting import sums_by
from votecast.votes.record import Record


def combined_numbers(record: Record, combine: str) -> pl.DataFrame:
    """A row for each item: `value`, its `standard_error`, and the `votes` that were numbers.

    A median's standard error is that for normal errors: the mean's times the root of pi / 2.
    """
    outputs = outputs_for(record, combine)
    counts = outputs.sizes
    if outputs.staged:
        value = outputs.values[outputs.rows[outputs.starts[1:] - 1]]
        variance = np.full(len(counts), np.nan)
    else:
        value = medians(outputs) if combine == "median" else means(outputs)
        weights = np.ones(len(outputs.rows)) if outputs.weights is None else outputs.weights
        sums, squares = (sums_by(outputs.items, weights**power, len(counts)) for power in (1, 2))
        with np.errstate(invalid="ignore", divide="ignore"):
            variance = np.where(counts > 1, variances(outputs) / (sums**2 / squares - 1), np.nan)
        variance *= np.where((combine == "median") & (counts > 2), np.pi / 2, 1)
    columns = {"value": value[:, 0], "standard_error": np.sqrt(variance), "votes": counts}
    return pl.DataFrame(columns, nan_to_null=True)
