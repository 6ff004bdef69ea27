"""A model's machines, with what each is called and which readings it is judged by."""

import re
from collections import defaultdict
from functools import lru_cache

from ontodbn.compiler import Compiled
from ontodbn.ontology import ODB
from ontodbn.signals.detectors import Detector
from ontodbn.signals.measurements import Measurement


def natural(name: str) -> list[str]:
    """A key that sorts Pump2 before Pump10."""
    return [each.zfill(20) if each.isdigit() else each for each in re.split(r"(\d+)", name.casefold())]


class Roster:
    """The machine "" holds the variables that apply to no asset. It is listed only when it has a symptom."""

    def __init__(self, model: Compiled) -> None:
        self.model, ontology = model, model.ontology
        self.members, self.detectors = defaultdict[str, list[str]](list), defaultdict[str, list[Detector]](list)
        for name, asset in model.assets.items():
            if (machine := model.plant.machine(asset)) in model.on_machine or ontology.is_a(asset, ODB.Equipment):
                self.members[machine].append(name)
        if any(model.elements[node].kind == "symptom" for node in model.on_machine.get("", ())):
            self.members[""] = []
        self.measurements = defaultdict[str, dict[str, Measurement]](dict)  # by machine and key
        self.readers = defaultdict[str, set[str]](set)  # the machines, by key
        for detector in model.detectors:
            self.detectors[machine := model.machines[model.network.index[detector.variable]]].append(detector)
            for each in detector.measurements:
                self.measurements[machine][each.key] = each
                self.readers[each.key].add(machine)

    def place(self, machine: str) -> str:
        return self.model.assets[machine].value if machine else self.model.family

    def label(self, name: str) -> str:
        return self.model.ontology.label(self.model.assets[name]) if name in self.model.assets else name

    def words(self, machine: str) -> str:
        names = sorted(self.members[machine])
        return " ".join(dict.fromkeys([*names, *map(self.label, names)])).casefold()


_roster = lru_cache(2)(Roster)


def roster(model: Compiled) -> Roster:
    return _roster(model.whole)
