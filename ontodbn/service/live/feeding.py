"""Keep sources connected, and hand what they deliver to the intake in batches."""

import logging
import random
import ssl
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Self

from ontodbn.errors import OntodbnError, ReadingsError, RemoteError
from ontodbn.service.arrivals import Catalogue, Reading, instant
from ontodbn.service.live.silence import Silence
from ontodbn.service.live.sources import Inbox, Source
from ontodbn.service.service import Service
from ontodbn.wording import printable

log = logging.getLogger("ontodbn")
SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 30.0
SHORTEST_GATHERING, LONGEST_GATHERING = 0.25, 5.0
SECONDS_IN_HEALTH, MOST_NOTES = 60, 200
_EPOCH = datetime.fromtimestamp(0, UTC)


class Live:
    """Open it with `with`, inside its service. `counts` has the readings `taken`, `repeated` and `rejected`."""

    def __init__(self, service: Service, sources: Sequence[Source]) -> None:
        self._service = service
        self.inbox, self.closing, self.counts = Inbox(), threading.Event(), Counter[str]()
        self._silence, self._noted = Silence(), dict[str, float]()
        self._worker = threading.Thread(target=self._work, name="live", daemon=True)
        self._listeners = [threading.Thread(target=self._follow, args=[each], daemon=True) for each in sources]
        if not self.catalogue.by_key:
            raise ReadingsError("The model has no detector to use live readings with; declare one.")
        with service.kb.database.reading() as connection:
            (created,) = connection.execute("SELECT min(stored_at) FROM model").fetchone()
        self.identity = f"{service.kb.path.resolve()} {created}"  # a copy of the file must not take its readings

    def __enter__(self) -> Self:
        for thread in (self._worker, *self._listeners):
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        """What has arrived is stored and acknowledged first."""
        self.inbox.close()
        self._worker.join()
        self.closing.set()
        for thread in self._listeners:
            thread.join(5)  # one that is still connecting has nothing to finish

    @property
    def catalogue(self) -> Catalogue:
        return self._service.intake.catalogue

    def note(self, subject: str, message: str, trouble: bool = True) -> None:
        """Log a message once for its subject. A trouble also shows in the health until it has stopped for a while."""
        name = f"live {subject}"
        if name not in self._noted:
            if len(self._noted) >= MOST_NOTES:
                return
            log.warning("%s", message)
        self._noted[name] = time.monotonic() + SECONDS_IN_HEALTH if trouble else float("inf")
        if trouble:
            self._service.failures[name] = message

    def _fail(self, name: str, error: Exception) -> None:
        if self._service.failures.get(name) != str(error):
            log.error("%s", error, exc_info=not isinstance(error, OntodbnError))
        self._service.failures[name] = str(error)

    def _follow(self, source: Source) -> None:
        def connected() -> None:
            self._service.failures.pop(source.name, None)
            log.info("Listening to %s.", source.name)

        pause = SHORTEST_PAUSE
        while not self.closing.is_set():
            start = time.monotonic()
            try:
                source.listen(self, connected)
            except ssl.SSLCertVerificationError as error:
                message, remedy = "has a certificate that is not trusted", "name its authority's in SSL_CERT_FILE"
                self._fail(source.name, RemoteError(source.name, f"{message} ({error.verify_message})", remedy))
            except OSError as error:
                message = printable(f"does not answer ({error.strerror or str(error) or 'timed out'})")
                self._fail(source.name, RemoteError(source.name, message, "check that it is running"))
            except Exception as error:
                self._fail(source.name, error)
            pause = SHORTEST_PAUSE if time.monotonic() - start > LONGEST_PAUSE else min(2 * pause, LONGEST_PAUSE)
            self.closing.wait(pause * random.uniform(0.5, 1))

    def _work(self) -> None:
        cost, looked, closed = 0.0, time.monotonic(), False
        while not closed:
            closed = self.inbox.closed
            batch = self.inbox.gather(min(max(2 * cost, SHORTEST_GATHERING), LONGEST_GATHERING))
            now, readings = time.monotonic(), [each for delivery in batch for each in delivery.readings]
            readings, marks = list(self._zoned(readings, now)), []
            if now - looked > 1:
                looked, marks = now, self._silence.marks(self.catalogue, now)
                for name in [name for name, until in self._noted.copy().items() if until < now]:
                    del self._noted[name]
                    self._service.failures.pop(name, None)
            if (readings or marks) and not self._store(readings, marks):
                return
            cost = time.monotonic() - now if readings else cost
            for delivery in batch:
                if delivery.on_stored:
                    delivery.on_stored()

    def _zoned(self, readings: list[Reading], now: float) -> Iterator[Reading]:
        """With their times in UTC. Those that the intake will refuse are left as they are, for it to say why."""
        match, latest, last, moment = self.catalogue.match, datetime.now(UTC) + timedelta(days=1), object(), None
        for each in readings:
            tag, given, value, unit, quality = each
            if given != last:
                last, moment = given, _moment(each)
            if moment and moment < latest and (key := match(tag)[0]):
                self._silence.hear(key, moment, now)
            yield Reading(tag, moment, value, unit, quality) if moment else each

    def _store(self, readings: list[Reading], marks: list[Reading]) -> bool:
        """Try until it works or the inbox closes. Meanwhile nothing is acknowledged, and the inbox holds up sources."""
        while True:
            try:
                receipt = self._service.intake.take(self._as_stored(readings) + self._newest(marks), brief=True)
                break
            except Exception as error:
                self._fail("live", error)
                if self.inbox.closed:
                    return False
                time.sleep(1)
        self._service.failures.pop("live", None)
        self.counts.update(taken=receipt.taken, repeated=receipt.repeated, rejected=receipt.rejected)
        for each in receipt.reasons:
            if not each.reason.startswith("has the quality"):  # which the source knows, and diagnoses show
                self.note(each.measurement, f"A live reading of {each.measurement} {each.reason}.")
        if receipt.unused:
            self.note("unused", f"The model reads no {receipt.unused[0][:100]}; such tags are left out.", trouble=False)
        for trouble in receipt.troubles[-1:]:
            self.note("findings", trouble)
        return True

    def _newest(self, marks: list[Reading]) -> list[Reading]:
        """A tag of which only an old retained reading came was not silent back then."""
        by_key = self.catalogue.by_key
        found = self._service.kb.readings.find([by_key[each.tag] for each in marks if each.tag in by_key])
        return [
            each
            for each in self._as_stored(marks)
            if each.tag in found and instant(each.time)[0] > found[each.tag].last
        ]

    def _as_stored(self, readings: list[Reading]) -> list[Reading]:
        """Where a part's history has no time zone, it goes on in the plant's time, taken to be this machine's."""
        catalogue = self.catalogue
        with self._service.kb.database.reading() as connection:
            keys = [key for (key,) in connection.execute("SELECT key FROM series WHERE NOT zoned")]
        if not (parts := {catalogue.part[key] for key in keys if key in catalogue.part}):
            return readings
        message = f"Some stored readings have no time zone, so live ones join them in {time.tzname[0]}"
        self.note("zone", f"{message}; if the plant keeps another time, set TZ.", trouble=False)
        return [
            each._replace(time=each.time.astimezone().replace(tzinfo=None))
            if isinstance(each.time, datetime) and catalogue.part.get(catalogue.match(each.tag)[0] or "") in parts
            else each
            for each in readings
        ]


def _moment(reading: Reading) -> datetime | None:
    try:
        nanoseconds, zoned = instant(reading.time)
    except ReadingsError:
        return None
    moment = _EPOCH + timedelta(microseconds=nanoseconds // 1000)
    return moment if zoned else moment.replace(tzinfo=None).astimezone(UTC)
