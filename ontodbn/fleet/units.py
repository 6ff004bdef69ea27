"""Each independent part of a plant has a monitor of its own, so a change costs the same however large the rest is."""

import io
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from ontodbn.compiler import Compiled
from ontodbn.diagnosis.diagnoser import Diagnoser, Request
from ontodbn.diagnosis.findings import Observations
from ontodbn.diagnosis.monitoring import Change, Monitor
from ontodbn.errors import OntodbnError, QueryError
from ontodbn.signals.detectors import Detector
from ontodbn.signals.features import Feature
from ontodbn.signals.series import Readings

View = Callable[[Change], Any]


class Told(NamedTuple):
    """A change's view, or the error that came after the unit's last change."""

    row: int
    part: int
    view: Any
    error: OntodbnError | None = None


class Unit:
    """A part that detectors watch. Where they watch no other, it is diagnosed with the whole model."""

    def __init__(self, whole: Compiled, part: int, detectors: list[Detector]) -> None:
        self._whole, self.part, self._detectors = whole, part, detectors
        self.keys = list(dict.fromkeys(each.key for detector in detectors for each in detector.measurements))

    @cached_property
    def diagnoser(self) -> Diagnoser:
        is_only = len(self._detectors) == len(self._whole.detectors)
        return Diagnoser(self._whole if is_only else self._whole.parts.model([self.part]))

    def monitor(self, request: Request, state: bytes = b"") -> Monitor:
        """A new one, or one that goes on from what `pack` gave in any process."""
        own = self.diagnoser.model.network.index
        findings = {name: finding for name, finding in request.findings.items() if name in own}
        monitor = Monitor(self.diagnoser, replace(request, findings=findings))
        if state:
            monitor.resume(_Unpickler(state, self._owners).load())
        return monitor

    def pack(self, monitor: Monitor) -> bytes:
        _Pickler(file := io.BytesIO(), self._owners).dump(monitor.state)
        return file.getvalue()

    def watch(self, monitor: Monitor, piece: Readings, view: View) -> Iterator[Told]:
        row = -1
        try:
            for row, change in monitor.changes(monitor.sense(only(piece, [self]))):
                yield Told(row, self.part, view(change))
        except OntodbnError as error:
            yield Told(row, self.part, None, error)

    @cached_property
    def _owners(self) -> list[Detector | Feature]:
        """What a monitor keeps its memory under, in an order that is the same in any process."""
        read = (feature for detector in self._detectors for feature in (*detector.inputs, *detector.conditions))
        return [*self._detectors, *dict.fromkeys(each for feature in dict.fromkeys(read) for each in feature.lineage())]


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, owners: list[Detector | Feature]) -> None:
        super().__init__(file)
        self._numbers = {id(owner): number for number, owner in enumerate(owners)}

    def persistent_id(self, thing: object) -> int | None:
        return self._numbers.get(id(thing))


class _Unpickler(pickle.Unpickler):
    def __init__(self, state: bytes, owners: list[Detector | Feature]) -> None:
        super().__init__(io.BytesIO(state))
        self._owners = owners

    def persistent_load(self, number: int) -> Detector | Feature:
        return self._owners[number]


def find_units(model: Compiled) -> dict[int, Unit]:
    """By the numbers of their parts."""
    detectors: dict[int, list[Detector]] = {}
    for detector in model.detectors:
        detectors.setdefault(model.parts.holding(detector.variable), []).append(detector)
    return {part: Unit(model, part, detectors[part]) for part in sorted(detectors)}


def asked_units(model: Compiled, request: Request) -> list[Unit]:
    """All, or those that the request's asset lies in."""
    Observations(model, request.findings)  # refuses a misspelt finding, which every unit would pass over
    units = list(find_units(model).values())
    if request.asset is None or len(units) < 2:
        return units
    members = model.parts_of(request.asset)
    asked = [unit for unit in units if any(model.elements[n].asset in members for n in model.parts.nodes[unit.part])]
    if not asked:
        raise QueryError(f"No detector bears on {request.asset}; name an asset that has readings, or none.")
    return asked


def only(piece: Readings, units: Iterable[Unit]) -> Readings:
    keys = (key for unit in units for key in unit.keys if key in piece.series)
    return replace(piece, series={key: piece.series[key] for key in keys}, unused=(), columns=())


def in_order(told: Iterable[Told]) -> list[Told]:
    return sorted(told, key=lambda each: (each.row, each.part))
