"""Stopping rules, for `vote`, `avote` and `votecast sample`. All but `Calibrated` need no pilot."""

from votecast.stopping.calibration.calibrated import Calibrated
from votecast.stopping.classic import Beta, Fixed, Unbeatable, Window
from votecast.stopping.load import load
from votecast.stopping.proven import Proven
from votecast.stopping.rule import Rule

__all__ = ["Beta", "Calibrated", "Fixed", "Proven", "Rule", "Unbeatable", "Window", "load"]
