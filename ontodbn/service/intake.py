"""Take readings: store them, diagnose the parts of the plant that they concern, and store each change."""

import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from ontodbn.compiler import Compiled
from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.kb import Case, KnowledgeBase
from ontodbn.kb.machines import note_heard, note_readings
from ontodbn.kb.readings import Latest, Trend, screened
from ontodbn.service.arrivals import Arrival, Arrivals, Catalogue, Reading, Time, instant
from ontodbn.service.watching import Watch
from ontodbn.signals.channels import READERS
from ontodbn.signals.exports import Export
from ontodbn.signals.recordings import Recording
from ontodbn.signals.samples import EARLIEST, LATEST, Samples
from ontodbn.signals.series import UNITS_OF_TIME, iso_time
from ontodbn.wording import printable

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

SECONDS_TO_WAIT = 5.0  # for the rest of a row
MOST_LISTED = 100
DIFFERS, AHEAD = "differs from the stored reading for its time", "lies more than a day in the future"


@dataclass(frozen=True)
class Rejection:
    measurement: str
    reason: str
    count: int


@dataclass(frozen=True)
class Rejected:
    time: str
    measurement: str
    value: float | None
    reason: str


@dataclass(frozen=True)
class Diagnosed:
    id: str
    time: str | None
    conclusion: str
    events: list[str]


@dataclass
class Receipt:
    """Each reading that is not blank counts as taken, repeated or rejected. Long lists are cut to 100."""

    taken: int = 0
    repeated: int = 0
    rejected: int = 0
    reasons: list[Rejection] = field(default_factory=list)  # the commonest
    unused: list[str] = field(default_factory=list)  # columns and tags that the model does not read
    diagnosed: int = 0
    diagnoses: list[Diagnosed] = field(default_factory=list)  # the last ones
    cases: list[Case] = field(default_factory=list)  # the newest of those that the diagnoses belong to
    troubles: list[str] = field(default_factory=list)  # rows that were stored, but that the model rules out

    def count_rejected(self, reasons: Counter[tuple[str, str]]) -> None:
        self.rejected = reasons.total()
        self.reasons = [Rejection(*cause, count) for cause, count in (+reasons).most_common(MOST_LISTED)]


class Intake:
    """Threads may share it. Each submission is one transaction, with the model that is served when it begins."""

    def __init__(self, kb: KnowledgeBase, model: Callable[[], Compiled]) -> None:
        self._kb, self._model = kb, model
        self._catalogue: Catalogue | None = None
        self._watches: dict[int, Watch] = {}
        self._watched: Compiled | None = None

    @property
    def catalogue(self) -> Catalogue:
        if (catalogue := self._catalogue) is None or catalogue.model is not self._model():
            catalogue = self._catalogue = Catalogue(self._model())
        return catalogue

    def take(
        self, readings: Iterable[Reading], good_quality: Collection[str | int] = (), correct: bool = False
    ) -> Receipt:
        """The quick path, for feeds. With `correct`, a reading replaces a different one of the same time."""
        arrivals = Arrivals(self.catalogue)
        return self._receive(arrivals, list(arrivals.from_feed(readings, good_quality)), correct)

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
        with self.opened(content, name, **options) as source:
            arrivals = Arrivals(self.catalogue, tags)
            return self._receive(arrivals, arrivals.from_sources(source, time), correct, conclude=True)

    @contextmanager
    def opened(
        self, content: bytes, name: str, sample_rate: float | None = None, rpm: float | None = None, **options: Any
    ) -> Iterator[Any]:
        """A visitor's file as a source. It cannot name other files, and `name` is never a path."""
        if content.startswith(b"\x1f\x8b"):  # nothing would bound its size
            raise ReadingsError(f"{printable(name)}: the file is compressed; unpack it, or save it as Parquet.")
        suffix = PurePath(name).suffix.lower()
        with TemporaryDirectory() as folder:
            (path := Path(folder, "upload" + suffix * (suffix in READERS))).write_bytes(content)
            source: Any = Export(path, **options)
            if self.catalogue.has_waveforms or suffix in READERS or (sample_rate, rpm) != (None, None):
                source = Recording(source, sample_rate, rpm, lists_files=False)
            try:
                yield source
            except ReadingsError as error:
                raise ReadingsError(str(error).replace(str(path), printable(name))) from None

    def rehearse(
        self, arrival: Arrival, correct: bool, receipt: Receipt, reasons: Counter[tuple[str, str]]
    ) -> list[Rejected]:
        """Count some readings as storing them would, but keep none. Returns the first of those that it rejects."""
        with self._kb.database.writing() as connection:
            connection.execute("SAVEPOINT rehearsal")
            self._store(arrival, correct, receipt, reasons, rejected := list[Rejected]())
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
        self, arrivals: Arrivals, arriving: Iterable[Arrival], correct: bool, conclude: bool = False
    ) -> Receipt:
        receipt, reasons, spans = Receipt(), arrivals.refused, dict[int, tuple[int, int]]()
        with self._kb.database.writing() as connection:
            heard = set()
            for arrival in arriving:
                if len(times := self._store(arrival, correct, receipt, reasons)):
                    heard.add(arrival.measurement.key)
                    since, until = spans.get(
                        part := arrivals.catalogue.part[arrival.measurement.key], (LATEST, EARLIEST)
                    )
                    spans[part] = min(since, int(times[0])), max(until, int(times[-1]))
            note_heard(connection, arrivals.catalogue.model, heard)
            self._diagnose(connection, arrivals.catalogue.model, spans, receipt, conclude=conclude)
        receipt.unused = list(arrivals.unused)[:MOST_LISTED]
        receipt.count_rejected(reasons)
        return receipt

    def _store(
        self,
        arrival: Arrival,
        correct: bool,
        receipt: Receipt,
        reasons: Counter[tuple[str, str]],
        listed: list[Rejected] | None = None,
    ) -> Array:
        """Returns the times of the readings that were new, and adds the first rejected ones to `listed`."""
        measurement, samples, zoned, waves = arrival
        # One wrong date would make all true readings look late. A day leaves room for every time zone.
        timely = samples.between(EARLIEST, time.time_ns() + UNITS_OF_TIME["d"])
        reasons[measurement.key, AHEAD] += int(samples[len(timely) :].given.sum())
        if listed is not None:
            listed += _rejected(arrival, (ahead := samples[len(timely) :])[ahead.given], repeat(AHEAD))
        if not len(timely):
            return timely.times
        new, differing = self._kb.readings.add(measurement, timely, zoned, waves, correct)
        fresh = screened(measurement, timely[new])
        receipt.taken += int((~np.isnan(fresh.values)).sum())
        receipt.repeated += int((timely.given & ~new & ~differing).sum())
        reasons[measurement.key, DIFFERS] += int(differing.sum())
        reasons.update((measurement.key, reason) for reason in fresh.rejected.values())
        with self._kb.database.writing() as connection:
            note_readings(connection, measurement, fresh.times[~np.isnan(fresh.values)], zoned)
        if listed is not None:
            listed += _rejected(arrival, timely[differing], repeat(DIFFERS))
            listed += _rejected(arrival, timely[new][fresh.why.astype(bool)], fresh.rejected.values())
        return fresh.times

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
    ) -> None:
        cases: set[int] = set()
        query = "SELECT case_number FROM diagnosis JOIN case_diagnosis ON diagnosis = number WHERE iri = ?"
        for part, (since, until) in spans.items():
            for change in self._watch(model, part).advance(
                connection, since, until, receipt.troubles.append, wait, conclude
            ):
                (iri,) = self._kb.add(diagnosis := change.diagnosis)
                cases.update(number for (number,) in connection.execute(query, [iri]))
                told = Diagnosed(iri.removeprefix("urn:uuid:"), diagnosis.time, diagnosis.conclusion, change.events)
                receipt.diagnosed, receipt.diagnoses = (
                    receipt.diagnosed + 1,
                    [*receipt.diagnoses[1 - MOST_LISTED :], told],
                )
        receipt.cases = list(map(self._kb.cases.get, sorted(cases)[-MOST_LISTED:]))
        del receipt.troubles[:-MOST_LISTED]


def _rejected(arrival: Arrival, samples: Samples, reasons: Iterable[str]) -> Iterator[Rejected]:
    for moment, value, reason in zip(samples.times[:MOST_LISTED].tolist(), samples.values, reasons):
        number = None if np.isnan(value) else float(value)
        yield Rejected(iso_time(moment, arrival.zoned), arrival.measurement.key, number, reason)
