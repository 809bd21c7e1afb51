"""A plan, and what it gave on items that had no part in choosing it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from votecast.base.estimate import Estimate
from votecast.base.files import PathLike, write_text
from votecast.base.presenting import presenter
from votecast.stopping.planned import Planned
from votecast.stopping.planning.costs import Costs
from votecast.stopping.planning.models import Models
from votecast.stopping.planning.search import Aim

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Point(NamedTuple):
    """Means for an item. Without truth, `accuracy` is agreement with the reference."""

    size: float
    cost: float
    accuracy: float


@dataclass(frozen=True)
class Findings:
    """What only the wording, the chart and the JSON need."""

    aim: Aim
    models: Models
    costs: Costs
    full: Point  # the reference's full vote
    full_tokens: float | None
    fixed: dict[str, list[Point]]  # each model's fixed sizes
    frontier: list[tuple[float, float]]  # cost and accuracy of the plans for many spends, held out
    same_models: int  # the folds whose search chose the plan's models
    rivals: list[str]  # models that are not clearly behind the reference
    within_reach: bool  # some plan meets the aim on the whole pilot


@dataclass(frozen=True, eq=False)
class Plan:
    """What `plan` returns. Print it, or run its `rule` with `vote`, `avote` or `votecast sample`.

    The estimates come from ten folds of the items: each is scored under the plan that the whole
    search makes from the other nine. Each has a `value`, `low` and `high`. The intervals of
    costs and rounds also span what `rule` itself takes.

    Attributes
    ----------
    reference
        The model whose vote at the full budget is the yardstick: the best, unless one was named.
    accuracy, agreement
        The share of right answers; or without truth, of answers equal to the reference's.
    loss
        How far that is below the reference's full vote. A negative loss is a gain.
    cost, size, tokens, rounds
        For an item: money, votes, output tokens (None unless recorded), and batches of votes.
    rounds_p95
        95% of items take at most so many rounds.
    saving
        How many times as much the reference's full vote costs.
    items, items_needed
        The items of the pilot; and about how many the promise needs, or None if these are enough.
    """

    rule: Planned
    reference: str
    accuracy: Estimate | None
    agreement: Estimate | None
    loss: Estimate
    cost: Estimate
    size: Estimate
    tokens: Estimate | None
    rounds: Estimate
    rounds_p95: int
    saving: float
    items: int
    items_needed: int | None
    _findings: Findings = field(repr=False)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed or left out."""
        return tuple(presenter("plan:notes")(self))

    def to_dict(self) -> dict[str, Any]:
        """What `votecast plan --json` prints."""
        return dict(presenter("plan:document")(self))

    def to_html(self, path: PathLike | None = None) -> str:
        """The plan as one web page, which is also written to `path` if given."""
        page = str(presenter("plan:html")(self))
        if path is not None:
            write_text(path, page)
        return page

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Accuracy against cost: this plan, the best for each spend, and all fixed sizes."""
        return cast("Axes", presenter("plan_chart:draw")(self, ax=ax))

    def __str__(self) -> str:
        return str(presenter("plan:text")(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))
