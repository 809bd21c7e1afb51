"""Stopping rules, for `vote`, `avote`, `votecast sample` and `votecast serve`."""

from votecast.stopping.calibration.calibrated import Calibrated
from votecast.stopping.classic import Beta, Fixed, Unbeatable, Window
from votecast.stopping.load import load
from votecast.stopping.planned import Planned
from votecast.stopping.proven import Proven
from votecast.stopping.rule import Rule

__all__ = [
    "Beta",
    "Calibrated",
    "Fixed",
    "Planned",
    "Proven",
    "Rule",
    "Unbeatable",
    "Window",
    "load",
]
