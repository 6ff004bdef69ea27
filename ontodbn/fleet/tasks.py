"""What workers do. A task holds all that it needs, so a worker sees none of the caller's files and may be lost."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from ontodbn.compiler import Compiled, compile_ontology
from ontodbn.diagnosis.diagnoser import Request
from ontodbn.errors import OntodbnError
from ontodbn.fleet.units import Told, Unit, View, find_units, only
from ontodbn.ontology.loading import restore_ontology
from ontodbn.signals.series import Readings

States = dict[int, bytes]  # of some units' monitors, by part


@dataclass(frozen=True)
class Sources:
    """A model as its files' bytes."""

    fingerprint: str
    languages: tuple[str, ...]
    files: dict[str, bytes] = field(compare=False)
    paths: dict[str, Path] = field(compare=False)

    @classmethod
    def of(cls, model: Compiled) -> "Sources":
        ontology = model.ontology
        return cls(_fingerprint(model), tuple(ontology.languages), ontology.files, ontology.paths)


def _fingerprint(model: Compiled) -> str:
    detectors = [(each.name, each.variable) for each in model.detectors]
    parts = version("ontodbn"), model.version, list(model.ontology.files), list(model.network.index), detectors
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@lru_cache(1)
def _units(sources: Sources) -> dict[int, Unit]:
    ontology = restore_ontology(sources.files, sources.paths)
    ontology.languages = list(sources.languages)
    if _fingerprint(model := compile_ontology(ontology)) != sources.fingerprint:
        raise OntodbnError("A worker compiles the model differently; install the same ontodbn on every worker.")
    return find_units(model)


class Watched(NamedTuple):
    states: States  # at the end of a piece
    told: list[Told]


@dataclass(frozen=True)
class Job:
    sources: Sources
    request: Request
    view: View

    def watch(self, states: States, piece: Readings) -> Watched:
        """Take the units that have these states through a piece."""
        units, watched = _units(self.sources), Watched({}, [])
        for part, state in states.items():
            monitor = units[part].monitor(self.request, state)
            watched.told.extend(units[part].watch(monitor, piece, self.view))
            watched.states[part] = units[part].pack(monitor)
        return watched

    def skim(self, states: States, piece: Readings) -> Watched:
        """Like `watch`, but quickly and with nothing told."""
        units, skimmed = _units(self.sources), Watched({}, [])
        for part, state in states.items():
            monitor = units[part].monitor(self.request, state)
            with suppress(OntodbnError):  # `watch` tells of it in its turn
                monitor.skim(monitor.sense(only(piece, [units[part]])))
            skimmed.states[part] = units[part].pack(monitor)
        return skimmed
