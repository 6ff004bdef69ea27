"""Judges that are certain of a state: limits with severity zones, and the soundness of a sensor."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ontodbn.jit import Array, kernel
from ontodbn.signals.detectors import Detector, Judge, Verdict
from ontodbn.signals.features import Stretch


class Zone(NamedTuple):
    """The state that holds above the limit (side 1) or below it (side −1)."""

    state: int
    side: int
    limit: float


@kernel
def _enter_zones(values: Array, zones: Array, deadband: float, inside: Array, normal: int) -> Array:
    """The last zone that each value is in, or -1 when it is unknown. A zone is left only past its deadband."""
    states = np.full(len(values), -1)
    for row in range(len(values)):
        if values[row] == values[row]:
            states[row] = normal
            for k in range(len(zones)):
                inside[k] = zones[k, 1] * (values[row] - zones[k, 2]) > -deadband * inside[k]
                if inside[k]:
                    states[row] = zones[k, 0]
    return states


@dataclass(frozen=True)
class Limits(Judge):
    """`zones` run from the least severe to the most."""

    zones: tuple[Zone, ...]
    deadband: float = 0.0

    def judge(self, detector: Detector, stretch: Stretch, counted: Array | None) -> Verdict:
        values = stretch[detector.inputs[0]].values
        values = values.copy() if counted is None else np.where(counted, values, np.nan)
        inside = stretch.memory.setdefault((detector, "zones"), np.zeros(len(self.zones), bool))
        return Verdict(_enter_zones(values, np.array(self.zones, float), self.deadband, inside, detector.normal))

    def describe(self, detector: Detector, stretch: Stretch, row: int, flag: int) -> list[str]:
        feature = detector.inputs[0]
        value = stretch[feature].values[row]
        passed = [zone for zone in self.zones if zone.side * (value - zone.limit) > 0]
        limits = {zone.side: zone.limit for zone in passed[-1:] or reversed(self.zones)}
        text = stretch[feature].words(row) + feature.against(value, limits.get(1), limits.get(-1))
        state = passed[-1].state if passed else detector.normal
        return [text if flag == state else f"{text}, but not yet far or long enough to change the state"]


@dataclass(frozen=True)
class Soundness(Judge):
    """Abnormal while the reading of any input is rejected, impossible, stuck or stale."""

    abnormal: int

    def judge(self, detector: Detector, stretch: Stretch, counted: Array | None) -> Verdict:
        traces = [stretch[feature] for feature in detector.inputs]
        faulty = np.logical_or.reduce([trace.faulty for trace in traces if trace.faulty is not None])
        sound = np.logical_and.reduce([~np.isnan(trace.values) for trace in traces])
        return Verdict(np.where(faulty, self.abnormal, np.where(sound, detector.normal, -1)))

    def describe(self, detector: Detector, stretch: Stretch, row: int, flag: int) -> list[str]:
        return [stretch[feature].words(row) for feature in detector.inputs]
