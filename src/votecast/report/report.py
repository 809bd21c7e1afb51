"""The result of `analyze`."""

from typing import Any

import polars as pl

from votecast.analysis.recommend import Recommended
from votecast.base.estimate import Estimate
from votecast.base.files import PathLike, write_text
from votecast.base.text import with_notes
from votecast.report import views
from votecast.report.document import document
from votecast.report.findings import Findings
from votecast.report.page import framed


class Limit(Estimate):
    @property
    def accuracy(self) -> float:
        return self.value


class Report:
    """What `analyze` found. Print it, or show it in a notebook.

    Without a truth, `single`, `limit` and the sizes are None, and the curve has `agreement` in
    place of `accuracy`. With a `metric`, that stands wherever accuracy is named.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._measured = findings.vote or findings.metric

    @property
    def curve(self) -> pl.DataFrame:
        """The frame of `votecast.curve`, with pass@k and its interval, and any `tokens`."""
        return self._findings.curve.clone()

    @property
    def single(self) -> float | None:
        """The accuracy of one vote."""
        found = self._measured
        return found.single.value if found and found.single else None

    @property
    def limit(self) -> Limit | None:
        """`.accuracy` with all recorded votes; `.low` and `.high` also span endless ones."""
        found = self._measured
        return Limit(*found.limit) if found and found.limit else None

    @property
    def best_size(self) -> int | None:
        """The smallest size with the highest accuracy, forecasts aside."""
        return self._measured.best_size if self._measured else None

    @property
    def enough_size(self) -> int | None:
        """The smallest size within the tolerance of the best, on the recorded curve."""
        return self._measured.enough_size if self._measured else None

    @property
    def recommended(self) -> Recommended | None:
        """The estimate of the enough size for new votes: `.size`, from `.low` to `.high`.

        `.high` is None where the curve may rise beyond the recorded votes.
        """
        return self._measured.recommended if self._measured else None

    @property
    def notes(self) -> tuple[str, ...]:
        return views.all_notes(self._findings)

    def item_table(self) -> pl.DataFrame:
        """The frame of `votecast.aggregate`, and with truths, how the truth stands on each item."""
        return self._findings.item_table()

    def voter_table(self) -> pl.DataFrame | None:
        """Each named voter's `votes` and `accuracy`, with `low` and `high`."""
        voters = self._findings.voters
        return voters.table.clone() if voters else None

    def to_dict(self) -> dict[str, Any]:
        """What `votecast analyze --json` prints."""
        return document(self._findings)

    def to_html(self, path: PathLike | None = None) -> str:
        """One page that needs no other file. It is returned, and written to `path` if given."""
        page = views.report_page(self._findings)
        if path is not None:
            write_text(path, page)
        return page

    def to_text(self) -> str:
        """The whole report, of which printing shows the first screen."""
        return with_notes(views.full_text(self._findings), self.notes)

    def __repr__(self) -> str:
        return with_notes(views.screen_text(self._findings), self._findings.notes)

    def _repr_html_(self) -> str:
        return framed(self.to_html())
