"""Take readings: store them, diagnose the parts of the plant that they concern, and store each change."""

import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ontodbn.compiler import Compiled
from ontodbn.diagnosis.monitoring import Change
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.machines import note_heard
from ontodbn.kb.readings import Latest, Trend
from ontodbn.service.arrivals import Arrival, Arrivals, Catalogue, Reading, Time, instant
from ontodbn.service.joining import joined
from ontodbn.service.receipts import MOST_LISTED, Diagnosed, Receipt, Rejected, store
from ontodbn.service.uploads import opened
from ontodbn.service.watching import Watch
from ontodbn.signals.samples import EARLIEST, LATEST

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

SECONDS_TO_WAIT = 5.0  # for the rest of a row


class Intake:
    """Threads may share it. Each submission is one transaction, with the model that is served when it begins."""

    def __init__(self, kb: KnowledgeBase, model: Callable[[], Compiled]) -> None:
        self._kb, self._model = kb, model
        self._catalogue: Catalogue | None = None
        self._watches: dict[int, Watch] = {}
        self._watched: Compiled | None = None
        self.on_change: Callable[[Change], None] = lambda _: None  # told of each as it is stored, before the commit

    @property
    def catalogue(self) -> Catalogue:
        if (catalogue := self._catalogue) is None or catalogue.model is not self._model():
            catalogue = self._catalogue = Catalogue(self._model())
        return catalogue

    def take(
        self,
        readings: Iterable[Reading],
        good_quality: Collection[str | int] = (),
        correct: bool = False,
        brief: bool = False,
    ) -> Receipt:
        """The quick path, for feeds. With `correct`, a reading replaces a different one of the same time.

        With `brief`, changes that are one event are stored as one.
        """
        arrivals = Arrivals(self.catalogue)
        return self._receive(arrivals, list(arrivals.from_feed(readings, good_quality)), correct, brief=brief)

    def submit(
        self,
        sources: "Source | Sequence[Source]",
        time: Time | None = None,
        correct: bool = False,
        conclude: bool = False,
    ) -> Receipt:
        """Whatever `Model.diagnose` takes as readings. `time` is that of a single row or recording that has none.

        `conclude` also stores the newest row's diagnosis where a flag is up, so that cases stand on the latest values.
        """
        arrivals = Arrivals(self.catalogue)
        return self._receive(arrivals, arrivals.from_sources(sources, time), correct, conclude)

    def upload(
        self,
        content: bytes,
        name: str = "The upload",
        time: Time | None = None,
        correct: bool = False,
        tags: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Receipt:
        """A visitor's file, with the options of an Export and a Recording. `tags` says what unknown columns hold."""
        with opened(self.catalogue, content, name, **options) as source:
            arrivals = Arrivals(self.catalogue, tags)
            return self._receive(arrivals, arrivals.from_sources(source, time), correct, conclude=True)

    def rehearse(
        self, arrival: Arrival, correct: bool, receipt: Receipt, reasons: Counter[tuple[str, str]]
    ) -> list[Rejected]:
        """Count some readings as storing them would, but keep none. Returns the first of those that it rejects."""
        with self._kb.database.writing() as connection:
            connection.execute("SAVEPOINT rehearsal")
            store(self._kb, arrival, correct, receipt, reasons, rejected := list[Rejected]())
            connection.execute("ROLLBACK TO rehearsal")
        return rejected

    def reconsider(self, key: str, since: int) -> Receipt:
        """Diagnose a measurement's part again from a time on, and store a diagnosis of its newest row in any case."""
        catalogue, receipt = self.catalogue, Receipt()
        with self._kb.database.writing() as connection:
            name = self._watch(catalogue.model, part := catalogue.part[key]).name
            connection.execute("UPDATE watch SET standing = NULL WHERE part = ?", [name])
            self._diagnose(connection, catalogue.model, {part: (since, LATEST)}, receipt, wait=False)
        return receipt

    def latest(self, asset: str | None) -> list[Latest]:
        """The newest reading of each measurement on an asset and its parts."""
        return self._kb.readings.latest(self.catalogue.on(asset))

    def history(self, tag: str, start: Time | None = None, end: Time | None = None, points: int = 1000) -> Trend:
        """A measurement's readings, by its name or its tag, thinned to at most `points`."""
        first, last = EARLIEST if start is None else instant(start)[0], LATEST if end is None else instant(end)[0]
        return self._kb.readings.history(self.catalogue.named(tag), first, last, points)

    def settle(self, seconds: float = SECONDS_TO_WAIT) -> Receipt:
        """Diagnose the rows that have waited this long for the rest of their tags."""
        query, before = "SELECT part FROM watch WHERE waiting NOT NULL AND written_at <= ?", time.time() - seconds
        with self._kb.database.reading() as connection:
            if not connection.execute(query, [before]).fetchone():
                return Receipt()
        with self._kb.database.writing() as connection:
            names, catalogue = [name for (name,) in connection.execute(query, [before])], self.catalogue
            parts = {catalogue.part[name]: (LATEST, LATEST) for name in names if name in catalogue.part}
            self._diagnose(connection, catalogue.model, parts, receipt := Receipt(), wait=False)
            connection.execute(f"UPDATE watch SET waiting = NULL WHERE part IN ({query})", [before])  # of old versions
        return receipt

    def _receive(
        self,
        arrivals: Arrivals,
        arriving: Iterable[Arrival],
        correct: bool,
        conclude: bool = False,
        brief: bool = False,
    ) -> Receipt:
        receipt, reasons, spans = Receipt(), arrivals.refused, dict[int, tuple[int, int]]()
        with self._kb.database.writing() as connection:
            heard = set()
            for arrival in arriving:
                if len(times := store(self._kb, arrival, correct, receipt, reasons)):
                    heard.add(arrival.measurement.key)
                    since, until = spans.get(
                        part := arrivals.catalogue.part[arrival.measurement.key], (LATEST, EARLIEST)
                    )
                    spans[part] = min(since, int(times[0])), max(until, int(times[-1]))
            note_heard(connection, arrivals.catalogue.model, heard)
            self._diagnose(connection, arrivals.catalogue.model, spans, receipt, conclude=conclude, brief=brief)
        receipt.unused = list(arrivals.unused)[:MOST_LISTED]
        receipt.count_rejected(reasons)
        return receipt

    def _watch(self, model: Compiled, part: int) -> Watch:
        if model is not self._watched:
            self._watched, self._watches = model, {}
        if part not in self._watches:
            self._watches[part] = Watch(model.parts.model([part]), self._kb.readings)
        return self._watches[part]

    def _diagnose(
        self,
        connection: sqlite3.Connection,
        model: Compiled,
        spans: dict[int, tuple[int, int]],
        receipt: Receipt,
        wait: bool = True,
        conclude: bool = False,
        brief: bool = False,
    ) -> None:
        cases: set[int] = set()
        query = "SELECT case_number FROM diagnosis JOIN case_diagnosis ON diagnosis = number WHERE iri = ?"
        for part, (since, until) in spans.items():
            changes = self._watch(model, part).advance(
                connection, since, until, receipt.troubles.append, wait, conclude
            )
            for change in joined(changes) if brief else changes:
                (iri,) = self._kb.add(diagnosis := change.diagnosis)
                self.on_change(change)
                cases.update(number for (number,) in connection.execute(query, [iri]))
                told = Diagnosed(iri.removeprefix("urn:uuid:"), diagnosis.time, diagnosis.conclusion, change.events)
                receipt.diagnosed, receipt.diagnoses = (
                    receipt.diagnosed + 1,
                    [*receipt.diagnoses[1 - MOST_LISTED :], told],
                )
        receipt.cases = list(map(self._kb.cases.get, sorted(cases)[-MOST_LISTED:]))
        del receipt.troubles[:-MOST_LISTED]
