"""What a calibration found, on items that the rule was not fitted to."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from votecast.base.estimate import Estimate
from votecast.base.presenting import presenter

_ESTIMATES = ("size", "changed", "accuracy", "accuracy_change", "rounds", "tokens")


@dataclass(frozen=True)
class FixedSize:
    """What always taking `size` votes gives on the pilot."""

    size: int
    changed: float
    accuracy: float | None


@dataclass(frozen=True)
class Caveats:
    """What the notes are made from."""

    short_items: int  # with fewer votes than the budget
    simulated: float  # the share of the replayed votes that stands in for those they lack
    typical_size: int
    sampled_from: int | None  # the items of a pilot that was too large to replay whole
    further_saving: float  # the share of the rule's votes that pays for items not yet seen
    listed_truths: int  # items with several accepted truths
    named_voters: bool
    weights_useless: bool  # a weighting was asked for, and none beat the plain vote


@dataclass(frozen=True)
class Measured:
    """Each item of the pilot is replayed under the rule that all the other items would give.

    `size` is votes an item, and `changed` the share of answers that are not among the full
    budget's leaders. `accuracy` and `accuracy_change`, against the full budget, need truth.
    `tokens` an item, and the `full_tokens` of the whole budget, need recorded tokens. 95% of items
    take at most `rounds_p95` rounds. A rule that votecast 1.0 saved has no rounds.
    """

    items: int
    size: Estimate
    changed: Estimate
    accuracy: Estimate | None
    accuracy_change: Estimate | None
    fixed: tuple[FixedSize, ...]  # every size up to the budget
    rounds: Estimate | None
    rounds_p95: int | None
    tokens: Estimate | None
    full_tokens: float | None
    _caveats: Caveats | tuple[str, ...] = field(repr=False, compare=False)  # a file has the notes

    @property
    def notes(self) -> tuple[str, ...]:
        """What limits the promise."""
        if isinstance(self._caveats, tuple):
            return self._caveats
        return tuple(presenter("calibration:notes")(self, self._caveats))

    def to_dict(self) -> dict[str, Any]:
        values = {name: value for name, value in asdict(self).items() if name != "_caveats"}
        estimates = {name: values[name] and values[name].to_dict() for name in _ESTIMATES}
        return values | estimates | {"fixed": list(values["fixed"]), "notes": list(self.notes)}

    @classmethod
    def _from_dict(cls, stored: dict[str, Any]) -> Self:
        values: dict[str, Any] = {each.name: stored.get(each.name) for each in fields(cls)}
        for name in _ESTIMATES:
            if values[name] is not None or name in ("size", "changed"):
                values[name] = Estimate.of(stored[name][part] for part in Estimate._fields)
        values["fixed"] = tuple(FixedSize(**row) for row in stored["fixed"])
        values["items"], values["_caveats"] = int(stored["items"]), tuple(stored["notes"])
        return cls(**values)
