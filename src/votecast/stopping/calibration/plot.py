from typing import Any

from votecast.base.presenting import presenter


def plot_cost(rule: Any, *, ax: Any = None) -> Any:
    """Votes against accuracy, for a calibrated rule with its intervals and for each fixed size."""
    return presenter("calibration:draw")(rule, ax=ax)
