"""What all stopping rules share: a budget, a way to match answers, and a stored form."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from votecast.base.errors import check_count
from votecast.base.files import PathLike, write_text
from votecast.votes.matching import Matcher

FORMAT = "votecast-rule"
VERSION = 1
LARGEST_BUDGET = 10_000


@dataclass(frozen=True)
class Rule(ABC):
    """Says when an item has had enough votes. It holds no state, so one rule serves all items.

    `budget` is the most votes that an item gets. `match` and `blanks` are those of `Votes`.
    """

    budget: int
    match: str = field(default="text", kw_only=True)
    blanks: Sequence[str] | None = field(default=None, kw_only=True, repr=False)

    _kind: ClassVar[str]  # its name in a file, and the reason that it gives for a stop

    def __post_init__(self) -> None:
        self._keep("budget", check_count("budget", self.budget, most=LARGEST_BUDGET))
        self._keep("blanks", tuple(self._matcher().blanks))

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        return {"format": FORMAT, "version": VERSION, **self._settings()}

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

    def _settings(self) -> dict[str, Any]:
        """All that bears on decisions, as plain JSON values."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        return json.loads(json.dumps({"kind": self._kind, **values}))

    def _matcher(self) -> Matcher:
        return Matcher(match=self.match, blanks=self.blanks)

    def _keep(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)  # the class is frozen
