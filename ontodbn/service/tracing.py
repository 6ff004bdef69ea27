"""Trace stored readings or a visitor's file through the served model's process, and keep the trace."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ontodbn.errors import QueryError, ReadingsError, StorageError
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.replay import replay
from ontodbn.model import Model
from ontodbn.service.arrivals import Time, instant
from ontodbn.service.uploads import opened
from ontodbn.signals.features import Stretch
from ontodbn.signals.process.blocks import Block
from ontodbn.signals.process.following import Disturbance
from ontodbn.signals.process.pacing import in_steps
from ontodbn.signals.samples import EARLIEST, LATEST
from ontodbn.signals.series import SECOND
from ontodbn.wording import printable

MOST_CELLS = 5_000_000
USUAL_STEPS = 600  # in a period without a start


class Tracing:
    """Its methods return the stored trace's IRI."""

    def __init__(self, kb: KnowledgeBase, model: Callable[[], Model]) -> None:
        self._kb, self._model = kb, model

    @property
    def is_in_use(self) -> bool:
        with suppress(StorageError):  # the page that reports it asks too
            return bool(self._model().compiled.processes or self._kb.traces.count())
        return False

    def upload(
        self, content: bytes, name: str, target: str | None = None, process: str | None = None, **options: Any
    ) -> str:
        """With the options of an Export. The readings themselves are not stored."""
        model = self._model()
        with opened(None, content, name, **options) as source:
            trace = model.process(process).trace(source, target)
        return self._kb.traces.add(trace, printable(name), model.compiled)

    def period(
        self, start: Time | None = None, end: Time | None = None, target: str | None = None, process: str | None = None
    ) -> str:
        """By default it ends with the newest reading. Sensors that were marked as bad are left out."""
        network = (model := self._model()).process(process).network
        followed = (each for each in model.compiled.disturbances.values() if each.process.network == network)
        if not (disturbance := next(followed, None)):
            raise QueryError("A process's readings are stored only for an odb:TraceDetector; add one, or send a file.")
        block = self._stored(disturbance, *(None if each is None else instant(each)[0] for each in (start, end)))
        return self._kb.traces.add(disturbance.process.trace(block, target), "stored readings", model.compiled)

    def _stored(self, disturbance: Disturbance, start: int | None, end: int | None) -> Block:
        tags, network, memory = disturbance.measurements, disturbance.process.network, dict[object, object]()
        parts, cells = [], 0
        with self._kb.database.reading() as connection:
            found = self._kb.readings.find(tags)
            end = min(LATEST if end is None else end, max((each.last for each in found.values()), default=EARLIEST))
            start = max(end - int(USUAL_STEPS * (network.step or 60) * SECOND), EARLIEST) if start is None else start
            for piece in replay(self._kb.readings, connection, found, dict.fromkeys(tags, start), end):
                if (cells := cells + piece.count * len(tags)) > MOST_CELLS:
                    raise ReadingsError(f"The period holds over {MOST_CELLS:,} readings; choose a shorter one.")
                parts.append(in_steps(Stretch(piece, memory), tags, network.step, "steps")[1])
        if not any(len(part.times) for part in parts):
            raise ReadingsError(
                "No readings of the process are stored for that period; choose another, or send a file."
            )
        _, times, values = map(np.concatenate, zip(*parts))
        return Block(network.names, values, times, dated=True)
