"""What all stopping rules share: a budget, a way to match answers, and a stored form."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

from votecast.analysis.combine.weighting import Weighting
from votecast.base.errors import VotecastError, check_count
from votecast.base.files import PathLike, write_text
from votecast.votes.matching import Matcher

FORMAT = "votecast-rule"
VERSION = 2
LARGEST_BUDGET = 10_000


@dataclass(frozen=True)
class Rule(ABC):
    """Says when an item has had enough votes. It holds no state, so one rule serves all items.

    `budget` is the most votes that an item gets. `match` and `blanks` are those of `Votes`. Only
    `calibrate` gives a rule a `weighting`.
    """

    budget: int
    match: str = field(default="text", kw_only=True)
    blanks: Sequence[str] | None = field(default=None, kw_only=True, repr=False)
    weighting: Weighting | None = field(default=None, init=False, repr=False)

    _kind: ClassVar[str]  # its name in a file, and the reason that it gives for a stop
    _newer: ClassVar[tuple[str, ...]] = ()  # settings that a file of version 1 cannot hold

    def __post_init__(self) -> None:
        self._keep("budget", check_count("budget", self.budget, most=LARGEST_BUDGET))
        self._keep("blanks", tuple(self._matcher.blanks))

    @property
    def models(self) -> tuple[str, ...]:
        """The models that it may ask. Only the rule of a plan names any."""
        return ()

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes. The version is the lowest that can hold the rule."""
        settings = self._settings()
        version = VERSION if settings.keys() & self._newer else 1
        return {"format": FORMAT, "version": version, **settings}

    def save(self, path: PathLike) -> None:
        """Write the rule as JSON, for `rules.load` and `votecast sample --rule`."""
        members = (
            f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in self.to_dict().items()
        )
        write_text(path, "{\n" + ",\n".join(members) + "\n}\n")

    @abstractmethod
    def _stops(self, size: int, top: int, second: int, streak: int) -> bool:
        """Whether to stop after `size` votes, whatever is left of the budget.

        `top` and `second` are the two highest counts, and the last `streak` votes were equal.
        No vote may bring a stop nearer than one that adds to `top` and `streak`.
        """

    def _model(self, place: int) -> str | None:
        """The model that gives the vote at this place, from 0."""
        return None

    def _settings(self) -> dict[str, Any]:
        """All that bears on decisions, as plain JSON values."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        given = {name: value for name, value in values.items() if value is not None}
        return json.loads(json.dumps({"kind": self._kind, **given}, default=asdict))

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(match=self.match, blanks=self.blanks)

    def _keep(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)  # the class is frozen


def check_amount(name: str, value: Any, *, zero: bool = False) -> float:
    """Return `value` as a float, if it is a finite number above 0, or 0 where that is allowed."""
    amount = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < amount < math.inf or (zero and amount == 0)):
        least = "of at least 0" if zero else "above 0"
        raise VotecastError(f"{name} must be a number {least}, not {value!r:.40}.")
    return amount
