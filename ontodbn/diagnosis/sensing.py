"""What all detectors make of one stretch of readings."""

import math
from collections import defaultdict
from collections.abc import Container, Sequence

import numpy as np

from ontodbn import bayes
from ontodbn.jit import Array
from ontodbn.signals.detectors import UNKNOWN, Detector, Verdict
from ontodbn.signals.features import Stretch
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.vibration import Graph, Graphed


class Sensing:
    """A variable may have a detector for each operating state. In each row, the first with a verdict speaks for it."""

    def __init__(self, stretch: Stretch, detectors: Sequence[Detector], rows_before: int = 0) -> None:
        self.stretch, self.readings, self.rows_before = stretch, stretch.readings, rows_before
        self._verdicts: dict[str, list[tuple[Detector, Verdict]]] = defaultdict(list)
        for detector in detectors:
            self._verdicts[detector.variable].append((detector, detector.detect(stretch)))
        self.variables = dict.fromkeys(self._verdicts)

    def speaker(self, name: str, row: int) -> tuple[Detector, Verdict] | None:
        for pair in self._verdicts[name]:
            if pair[1].flags.item(row) != UNKNOWN:
                return pair
        return None

    def flags(self, name: str) -> Array:
        (_, first), *others = self._verdicts[name]
        flags = first.flags
        for _, verdict in others:
            flags = np.where(flags == UNKNOWN, verdict.flags, flags)
        return flags

    def weigh(self, name: str, rows: Array, weights: Array) -> None:
        """Write the evidence about a variable into `weights`, as [row, state], wherever there is any."""
        for _, verdict in reversed(self._verdicts[name]):
            flags = verdict.flags[rows, None]
            own = flags == np.arange(weights.shape[1]) if verdict.likelihoods is None else verdict.likelihoods[rows]
            np.copyto(weights, own, where=flags != UNKNOWN)

    def weights(self, network: bayes.Network, base: Array, rows: Array, reported: Container[str] = ()) -> Array:
        """The evidence as [row, state]: `base`, overwritten by the detectors except for the `reported` variables."""
        space, soft = network.space, []
        flags = np.full((len(space.state_start), len(rows)), UNKNOWN, np.int16)
        for name, verdicts in self._verdicts.items():
            if name in reported:
                continue
            if len(verdicts) == 1 and verdicts[0][1].likelihoods is None:
                flags[network.index[name]] = verdicts[0][1].flags[rows]
            else:
                soft.append(name)
        own, places = flags.T[:, space.owner], np.arange(len(base)) - space.state_start[space.owner]
        weights = np.ascontiguousarray(np.where(own == UNKNOWN, base, own == places))
        for name in soft:
            self.weigh(name, rows, weights[:, space.span(network.index[name])])
        return weights

    def findings(self, row: int) -> dict[str, bayes.Finding]:
        findings: dict[str, bayes.Finding] = {}
        for detector, verdict in filter(None, (self.speaker(name, row) for name in self.variables)):
            if verdict.likelihoods is None:
                findings[detector.variable] = detector.states[verdict.flags.item(row)]
            else:
                findings[detector.variable] = {
                    "likelihood": dict(zip(detector.states, verdict.likelihoods[row].tolist()))
                }
        return findings

    def latest(self, detector: Detector, row: int) -> tuple[tuple[Measurement, float], ...]:
        """The good readings that a detector had in a row."""
        values = ((each, float(self.stretch[each].values[row])) for each in detector.measurements)
        return tuple((each, value) for each, value in values if not math.isnan(value))

    def graphs(self, detector: Detector, row: int) -> tuple[tuple[str, Graph], ...]:
        """The spectra and waveforms that a detector's inputs were read from, each with its figure in words."""
        features = dict.fromkeys(each for feature in detector.inputs for each in feature.lineage())
        return tuple(
            (each.describe(self.stretch, row), graph)
            for each in features
            if isinstance(trace := self.stretch[each], Graphed) and (graph := trace.graph(row))
        )

    def why_unknown(self, name: str, row: int) -> str:
        """For a variable without a verdict."""
        detectors = [each for each, _ in self._verdicts[name]]
        due = next((each for each in detectors if not self.stretch.why_not(each.conditions, row)), detectors[0])
        return "; ".join(due.describe(self.stretch, row, UNKNOWN))
