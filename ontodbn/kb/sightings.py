"""What a diagnosis has seen of each machine, and what that says of the machine's state."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

from ontodbn.diagnosis import Diagnosis
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.kb.episodes import is_flagged
from ontodbn.signals.detectors import Detector

State = Literal["case", "flagged", "silent", "partial", "stopped", "healthy"]


@dataclass(frozen=True)
class Sighting:
    """A detector's latest word on one variable, or a person's."""

    name: str
    time: str
    sensed: bool  # or else a person reported it
    finding: dict[str, Any] | None = None
    flagged: bool = False
    why: str = ""  # there is no finding
    running: bool | None = None  # whether its odb:validWhen conditions hold, if it has any and that is known
    faulty: dict[str, str] = field(default_factory=dict)  # measurements that are stuck, stale or bad, in words
    circumstance: bool = False  # which is no sign of health


def find_sightings(diagnosis: Diagnosis, stored_at: str) -> dict[str, list[Sighting]]:
    """By machine. Findings of the model, of an older diagnosis or in the background are no news."""
    model, seen, time = diagnosis.model, diagnosis.observations, diagnosis.time or stored_at
    findings = {each.name: each for each in diagnosis.foreground if each.source != "model" and seen.is_new(each.name)}
    sensing, unknown, sightings = seen.sensing, diagnosis.unknown, defaultdict(list)
    detectors, background = defaultdict(list), diagnosis.background
    for detector in model.detectors if sensing else ():
        if detector.variable not in background:
            detectors[detector.variable].append(detector)
    given = sensing.readings.series if sensing else {}
    read = {
        model.machines[model.network.index[name]]
        for name, own in detectors.items()
        if any(each.key in given for detector in own for each in detector.measurements)
    }
    for name in {**detectors, **findings}:
        node, finding = model.network.index[name], findings.get(name)
        if finding or model.machines[node] in read:
            sensed = not finding or finding.source == "detector"
            sighting = Sighting(
                name,
                time,
                sensed,
                finding.to_dict() if finding else None,
                bool(finding and is_flagged(model, finding)),
                "" if finding else unknown.get(name, "it has no readings"),
                *(_circumstances(sensing, detectors[name], seen.row) if sensing and sensed else (None, {})),
                model.elements[node].kind == "condition",
            )
            sightings[model.machines[node]].append(sighting)
    return sightings


def _circumstances(sensing: Sensing, detectors: list[Detector], row: int) -> tuple[bool | None, dict[str, str]]:
    stretch, faulty, running = sensing.stretch, {}, set[bool | None]()
    for detector in (each for each in detectors if each.judge and each.variable in sensing.variables):
        conditions = [*detector.conditions, *(source for each in detector.measurements for source in each.sources)]
        values = [(each, stretch[each].values[row]) for each in conditions]
        holding = [bool(each.passes(value)) for each, value in values if not math.isnan(value)]
        running.add(False if not all(holding) else True if holding and len(holding) == len(values) else None)
        for each in detector.measurements:
            if (trace := stretch[each]).faulty is not None and trace.faulty[row]:
                faulty[each.key] = trace.words(row).removeprefix(f"{each.label} ")
    return True if True in running else False if running == {False} else None, faulty


def is_running(sightings: Collection[Sighting]) -> bool | None:
    """A machine is stopped when none of the conditions that its symptoms count under holds."""
    return max((each.running for each in sightings if each.running is not None), default=None)


def verdict(sightings: Collection[Sighting]) -> State:
    """Where detectors watch a machine, only they can show it to be healthy."""
    if any(each.flagged for each in sightings):
        return "flagged"
    if is_running(sightings) is False:
        return "stopped"
    signs = [each for each in sightings if not each.circumstance]
    signs = [each for each in signs if each.sensed] or signs
    if not any(each.finding for each in signs):
        return "silent"
    return "partial" if any(not each.finding and each.running is not False for each in signs) else "healthy"
