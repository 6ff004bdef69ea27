"""A monitor that hands its state to one in another process, and takes over from others."""

import pickle
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ontodbn.compiler import Compiled
from ontodbn.diagnosis.diagnoser import Diagnoser, Request
from ontodbn.diagnosis.monitoring import Monitor, _follow
from ontodbn.signals.detectors import UNKNOWN, Detector
from ontodbn.signals.features import Feature
from ontodbn.signals.series import Readings


class Marks(NamedTuple):
    """What a monitor remembers of its diagnoses, which belong to no one part. A change of flag sets them afresh."""

    verdict: set[tuple[str, ...]] | None
    chances: bytes  # none while no flag is up, since the next flag to rise replaces them unread


class Relay(Monitor):
    """It watches some `parts` of the plant, or else all."""

    def __init__(self, diagnoser: Diagnoser, request: Request, parts: tuple[int, ...] = ()) -> None:
        detectors, self._numbers = _owners(diagnoser.model, parts)
        super().__init__(diagnoser, request, detectors)
        self._variables = {detector.variable for detector in detectors}

    def skim(self, readings: Readings) -> int:
        """Follow the flags without diagnosing. Returns the first row in which one changes, or else the row count."""
        sensing, (changed, spare) = self.sense(readings), np.zeros((2, readings.count), bool)
        for name in sensing.variables:
            if name not in self._request.findings:
                flags = _follow(sensing.flags(name), self._normal(name), self._gaps[name], changed, spare, spare)
                self._flags[name] = int(flags[-1])
                if len(known := flags[flags != UNKNOWN]):
                    self._held[name] = int(known[-1])
        return int(changed.argmax()) if changed.any() else readings.count

    def hand_over(self) -> bytes:
        """All that is remembered of its own parts, except the marks. Detectors and features go by number."""
        memory, found, count = self._feed.state
        keys = ((key, key if isinstance(key, tuple) else (key,)) for key in memory)
        own = {(self._numbers[owner], *rest): memory[key] for key, (owner, *rest) in keys if owner in self._numbers}
        by_variable = [
            {name: value for name, value in each.items() if name in self._variables}
            for each in (self._flags, self._held, self._gaps)
        ]
        return pickle.dumps((own, found, count, *by_variable))

    def take_over(self, states: Iterable[bytes]) -> None:
        """Go on from what others handed over at one row."""
        owners = {number: owner for owner, number in self._numbers.items()}
        memory, found, count = dict[object, Any](), set(), 0
        for own, keys, count, flags, held, gaps in map(pickle.loads, states):  # noqa: B007 - the same in all
            for (number, *rest), value in own.items():
                if owner := owners.get(number):
                    memory[(owner, *rest) if rest else owner] = value
            found |= keys
            self._flags |= flags
            self._held |= held
            self._gaps |= gaps
        self._feed.resume(memory, found, count)

    @property
    def marks(self) -> Marks:
        slots, index = self._model.normal_slots, self._model.network.index
        up = (name for name, flag in self._flags.items() if flag not in (UNKNOWN, self._normal(name)))
        return Marks(self._verdict, self._chances.tobytes() if any(slots[index[name]] >= 0 for name in up) else b"")

    @marks.setter
    def marks(self, marks: Marks) -> None:
        self._verdict = marks.verdict
        self._chances[:] = np.frombuffer(marks.chances) if marks.chances else 0.0


def _owners(model: Compiled, parts: Sequence[int]) -> tuple[list[Detector], dict[Detector | Feature, int]]:
    """These parts' detectors, and a number for each of them and of their features that is the same in any process."""
    chosen, numbers = set(parts), _numbered(model)
    if not chosen:
        return model.detectors, numbers
    detectors = [each for each in model.detectors if model.parts.holding(each.variable) in chosen]
    return detectors, {owner: numbers[owner] for owner in _with_features(detectors)}


@lru_cache(1)
def _numbered(model: Compiled) -> dict[Detector | Feature, int]:
    return {owner: number for number, owner in enumerate(_with_features(model.detectors))}


def _with_features(detectors: Sequence[Detector]) -> list[Detector | Feature]:
    read = (feature for detector in detectors for feature in (*detector.inputs, *detector.conditions))
    return [*detectors, *dict.fromkeys(each for feature in dict.fromkeys(read) for each in feature.lineage())]
