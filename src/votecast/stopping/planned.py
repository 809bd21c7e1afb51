"""The rule of a plan: an order of models, and the lead that ends the vote."""

from dataclasses import dataclass, field

from votecast.base.errors import VotecastError, check_count
from votecast.stopping.rule import Rule


@dataclass(frozen=True)
class Planned(Rule):
    """The rule of a `plan`. Vote k is asked of the model `order[k]`, and all votes count alike.

    It stops when an answer is `lead` votes ahead of every other, or cannot be caught. If there are
    `checks`, it looks only after those numbers of votes.
    """

    order: tuple[str, ...] = field(kw_only=True)
    lead: int = field(kw_only=True)
    checks: tuple[int, ...] | None = field(default=None, kw_only=True)

    _kind = "planned"
    _newer = ("order",)

    def __post_init__(self) -> None:
        super().__post_init__()
        order = () if isinstance(self.order, str) else tuple(self.order)
        if len(order) != self.budget or not all(isinstance(each, str) and each for each in order):
            raise VotecastError(f"order must name a model for each of the {self.budget} votes.")
        self._keep("order", order)
        self._keep("lead", check_count("lead", self.lead))
        if self.checks is not None:
            checks = {check_count("a check", size, most=self.budget) for size in self.checks}
            self._keep("checks", tuple(sorted(checks)))

    @property
    def models(self) -> tuple[str, ...]:
        """The models that it may ask."""
        return tuple(dict.fromkeys(self.order))

    def _model(self, place: int) -> str:
        return self.order[place]

    def _stops(self, size: int, top: int, second: int, streak: int) -> bool:
        looks = size < self.budget and (self.checks is None or size in self.checks)
        return looks and top - second >= min(self.lead, self.budget - size + 1)
