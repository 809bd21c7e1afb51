"""The result of `analyze`."""

from typing import Any

import polars as pl

from votecast.base.files import PathLike, write_text
from votecast.base.text import with_notes
from votecast.report.document import document
from votecast.report.findings import Accuracy, Findings
from votecast.report.tables import item_table
from votecast.report.terminal import report_text


class Report:
    """What `analyze` found. Print it, or show it in a notebook.

    Without a truth, `single`, `limit`, `best_size` and `enough_size` are None, and the curve has
    `agreement` in place of `accuracy`.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    @property
    def curve(self) -> pl.DataFrame:
        """The frame of `votecast.curve`, with pass@k and its interval beside it."""
        return self._findings.outcome.curve.clone()

    @property
    def single(self) -> float | None:
        """The accuracy of one vote."""
        scores = self._findings.scores
        return scores.single.accuracy if scores else None

    @property
    def limit(self) -> Accuracy | None:
        """`.accuracy` with all recorded votes; `.low` and `.high` also span endless ones."""
        scores = self._findings.scores
        return scores.limit if scores else None

    @property
    def best_size(self) -> int | None:
        """The smallest size with the highest accuracy, forecasts aside."""
        scores = self._findings.scores
        return scores.best_size if scores else None

    @property
    def enough_size(self) -> int | None:
        """The smallest size within the tolerance of the best."""
        scores = self._findings.scores
        return scores.enough_size if scores else None

    @property
    def notes(self) -> tuple[str, ...]:
        return self._findings.notes

    def item_table(self) -> pl.DataFrame:
        """The frame of `votecast.aggregate`, and with truths, how the truth stands on each item."""
        return item_table(self._findings)

    def voter_table(self) -> pl.DataFrame | None:
        """Each named voter's `votes` and `accuracy`, with `low` and `high`."""
        voters = self._findings.voters
        return voters.table.clone() if voters else None

    def to_dict(self) -> dict[str, Any]:
        """What `votecast analyze --json` prints."""
        return document(self._findings)

    def to_html(self, path: PathLike | None = None) -> str:
        """One page that needs no other file. It is returned, and written to `path` if given."""
        from votecast.report.page import report_page

        page = report_page(self._findings)
        if path is not None:
            write_text(path, page)
        return page

    def __repr__(self) -> str:
        return with_notes(report_text(self._findings), self.notes)

    def _repr_html_(self) -> str:
        from votecast.report.page import framed

        return framed(self.to_html())
