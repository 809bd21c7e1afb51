"""What a calibration found, on items that the rule was not fitted to."""

from dataclasses import asdict, dataclass
from typing import Any

from votecast.analysis.intervals import Estimate


@dataclass(frozen=True)
class FixedSize:
    """What always taking `size` votes gives on the pilot."""

    size: int
    changed: float
    accuracy: float | None


@dataclass(frozen=True)
class Measured:
    """Each item of the pilot is replayed under the rule that all the other items would give."""

    items: int
    size: Estimate  # votes an item
    changed: Estimate  # the share of answers that are not among the full budget's leaders
    accuracy: Estimate | None  # None without truth
    accuracy_change: Estimate | None  # against the full budget, item by item
    fixed: tuple[FixedSize, ...]  # every size up to the budget
    notes: tuple[str, ...]


def measured_to_dict(measured: Measured) -> dict[str, Any]:
    fields = asdict(measured)
    estimates = {name: one._asdict() for name, one in fields.items() if isinstance(one, Estimate)}
    return fields | estimates | {name: list(fields[name]) for name in ("fixed", "notes")}


def measured_from(stored: dict[str, Any]) -> Measured:
    def estimate(name: str) -> Estimate:
        return Estimate(*(float(stored[name][part]) for part in Estimate._fields))

    scored = stored["accuracy"] is not None
    return Measured(
        items=int(stored["items"]),
        size=estimate("size"),
        changed=estimate("changed"),
        accuracy=estimate("accuracy") if scored else None,
        accuracy_change=estimate("accuracy_change") if scored else None,
        fixed=tuple(FixedSize(**row) for row in stored["fixed"]),
        notes=tuple(stored["notes"]),
    )
