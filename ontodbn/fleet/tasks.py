"""What workers do. A task holds all that it needs, so a worker sees none of the caller's files and may be lost."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from ontodbn.compiler import Compiled, compile_ontology
from ontodbn.diagnosis.diagnoser import Diagnoser, Request
from ontodbn.diagnosis.monitoring import Change
from ontodbn.errors import OntodbnError
from ontodbn.fleet.relay import Marks, Relay
from ontodbn.ontology.loading import restore_ontology
from ontodbn.signals.series import Readings

View = Callable[[Change], Any]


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
def _diagnoser(sources: Sources) -> Diagnoser:
    ontology = restore_ontology(sources.files, sources.paths)
    ontology.languages = list(sources.languages)
    if _fingerprint(model := compile_ontology(ontology)) != sources.fingerprint:
        raise OntodbnError("A worker compiles the model differently; install the same ontodbn on every worker.")
    return Diagnoser(model)


class Skimmed(NamedTuple):
    first_change: int  # of a flag in a piece, or else the piece's row count
    state: bytes  # at its end


class Watched(NamedTuple):
    began: Marks
    views: list[Any]
    ended: Marks
    error: OntodbnError | None  # that came after the views


@dataclass(frozen=True)
class Job:
    sources: Sources
    request: Request
    view: View

    def _relay(self, states: Sequence[bytes], parts: tuple[int, ...] = ()) -> Relay:
        relay = Relay(_diagnoser(self.sources), self.request, parts)
        relay.take_over(states)
        return relay

    def skim(self, parts: tuple[int, ...], state: bytes, pieces: Sequence[Readings]) -> list[Skimmed]:
        """Take some parts' detectors through consecutive pieces."""
        relay = self._relay([state], parts)
        return [Skimmed(relay.skim(piece), relay.hand_over()) for piece in pieces]

    def watch(
        self, states: Sequence[bytes], overlap: Readings | None, own: Sequence[Readings], marks: Marks, sure: bool
    ) -> Watched:
        """The changes of the whole plant in its `own` readings. Unless `sure` of the marks, the overlap sets them."""
        relay, views, error = self._relay(states), [], None
        relay.marks = marks
        if overlap:
            list(relay.changes(relay.sense(overlap), on_error=lambda _: None))  # the leg before reports these rows
        if sure:
            relay.marks = marks
        began = relay.marks
        try:
            for readings in own:
                for _, change in relay.changes(relay.sense(readings)):
                    views.append(self.view(change))
        except OntodbnError as failure:
            error = failure
        return Watched(began, views, relay.marks, error)
