"""Fit parts of a model to data. Everything learned is Turtle."""

from ontodbn.learn.classifiers.learned import Learned, classifier
from ontodbn.learn.discovery.finding import FoundModes, modes
from ontodbn.learn.discovery.modes import Assignment, Mode, Modes
from ontodbn.learn.extremes.fit import Extremes, limit
from ontodbn.learn.fitting import Fitted, detectors
from ontodbn.learn.processes.runs import process
from ontodbn.learn.revisions import Parameters, parameters
from ontodbn.learn.suggestions import Links, links

__all__ = [
    "Assignment",
    "Extremes",
    "Fitted",
    "FoundModes",
    "Learned",
    "Links",
    "Mode",
    "Modes",
    "Parameters",
    "classifier",
    "detectors",
    "limit",
    "links",
    "modes",
    "parameters",
    "process",
]
