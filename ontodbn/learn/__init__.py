"""Fit parts of a model to data. Everything learned is Turtle."""

from ontodbn.learn.discovery.finding import FoundModes, modes
from ontodbn.learn.discovery.modes import Assignment, Mode, Modes
from ontodbn.learn.extremes.fit import Extremes, limit
from ontodbn.learn.fitting import Fitted, detectors

__all__ = ["Assignment", "Extremes", "Fitted", "FoundModes", "Mode", "Modes", "detectors", "limit", "modes"]
