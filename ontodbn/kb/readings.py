"""Raw readings with their quality, and recordings, by measurement."""

import json
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.kb.chunks import DAY, Chunks
from ontodbn.kb.database import Database
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.samples import EARLIEST, LATEST, NO_SAMPLES, Samples
from ontodbn.signals.series import iso_time
from ontodbn.signals.waveforms import Wave

GOOD, IMPOSSIBLE = "good", "is not possible"
PRUNED_AT_ONCE = 500  # rows in one transaction, so that other writers get their turn


@dataclass(frozen=True)
class Latest:
    """`quality` is "good", or why there is no value. That of a waveform is its RMS."""

    measurement: str
    label: str
    unit: str
    time: str | None = None
    value: float | None = None
    quality: str = "has no reading"


@dataclass(frozen=True)
class Trend:
    measurement: str
    label: str
    unit: str
    times: list[str]
    values: list[float | None]
    qualities: list[str]


class Stored(NamedTuple):
    """A row of the table of series. It keeps the unit that the model had at first."""

    number: int
    unit: str
    zoned: bool
    last: int
    time: int | None
    value: float | None
    reason: str | None


def _converted(samples: Samples, stated: str, wanted: str) -> Samples:
    if stated == wanted:
        return samples
    from ontodbn.signals.exports.units import convert

    return replace(samples, values=convert("", "", samples.values, stated, wanted))


def screened(measurement: Measurement, samples: Samples) -> Samples:
    """With the readings that the model holds to be impossible marked as bad."""
    if not (odd := (samples.values < measurement.possible[0]) | (samples.values > measurement.possible[1])).any():
        return samples
    return Samples(samples.times, np.where(odd, np.nan, samples.values), np.where(odd, IMPOSSIBLE, samples.why))


class ReadingStore:
    """Times count nanoseconds from 1970, and values are in the measurement's unit."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, measurements: Sequence[Measurement]) -> dict[str, Stored]:
        """Those that have readings. One whose unit has become of another kind starts afresh."""
        query = """SELECT series.key, number, unit, zoned, last, time, series.value, reason
            FROM json_each(?) AS asked CROSS JOIN series ON series.key = asked.value ORDER BY number DESC"""
        units, found = {each.key: each.unit for each in measurements}, {}
        with self._database.reading() as connection:
            for key, *row in connection.execute(query, [json.dumps(list(units))]):
                with suppress(ReadingsError):
                    _converted(NO_SAMPLES, (stored := Stored(*row)).unit, units[key])
                    found[key] = stored
        return found

    def add(
        self, measurement: Measurement, samples: Samples, zoned: bool, waves: Sequence[Wave] = (), correct: bool = False
    ) -> tuple[Array, Array]:
        """Returns which readings were new, and which differ from stored ones. Those stay, unless told to `correct`."""
        with self._database.writing() as connection:
            stored = self.find([measurement]).get(measurement.key) or _begin(connection, measurement, zoned)
            if stored.zoned != zoned:
                raise mixed_zones(measurement.key)
            samples, chunks = _converted(samples, measurement.unit, stored.unit), Chunks(connection, stored.number)
            if samples.times[0] > stored.last:
                chunks.append(samples)
                new, differing = np.ones(len(samples), bool), np.zeros(len(samples), bool)
            else:
                new, differing = chunks.merge(samples, correct)
            for k in np.flatnonzero(new).tolist() if waves else ():
                wave, place = waves[k], (stored.number, int(samples.times[k]), time.time())
                facts = wave.rate, wave.rpm, wave.calibrated, wave.samples.astype("<f8").tobytes()
                connection.execute("REPLACE INTO recording VALUES (?, ?, ?, ?, ?, ?, ?)", (*place, *facts))
            latest = stored.time, stored.value, stored.reason
            given = samples[np.flatnonzero(new & samples.given)[-1:]]
            if len(given) and (stored.time is None or given.times[0] >= stored.time):
                latest = int(given.times[0]), float(given.values[0]), given.why[0]
            connection.execute(
                "UPDATE series SET unit = ?, last = max(last, ?), time = ?, value = ?, reason = ? WHERE number = ?",
                (stored.unit or measurement.unit, int(samples.times[-1]), *latest, stored.number),
            )
        return new, differing

    def latest(self, measurements: Sequence[Measurement]) -> list[Latest]:
        """Each one's newest reading that is not blank, which outlasts pruning."""
        found, readings = self.find(measurements), []
        for each in measurements:
            reading = Latest(each.key, each.label, each.unit)
            if (stored := found.get(each.key)) and stored.time is not None:
                one = Samples(
                    np.array([stored.time]), np.array([stored.value], float), np.array([stored.reason], object)
                )
                trend = _trend(each, stored, one)
                reading = replace(reading, time=trend.times[0], value=trend.values[0], quality=trend.qualities[0])
            readings.append(reading)
        return readings

    def history(self, measurement: Measurement, start: int = EARLIEST, end: int = LATEST, points: int = 1000) -> Trend:
        """At most `points` readings, both ends included. Thinning keeps peaks, troughs and the start of gaps."""
        with self._database.reading() as connection:
            if (stored := self.find([measurement]).get(measurement.key)) is None:
                return Trend(measurement.key, measurement.label, measurement.unit, [], [], [])
            outline = Chunks(connection, stored.number).outline(start, end, max((points - 2) // 3, 1))
        return _trend(measurement, stored, outline)

    def recording(self, measurement: Measurement, start: int = EARLIEST, end: int = LATEST) -> Wave | None:
        """A waveform's last recording between two times."""
        query = """SELECT time, samples, rate, rpm, calibrated FROM recording
            WHERE series = ? AND time BETWEEN ? AND ? ORDER BY time DESC LIMIT 1"""
        with self._database.reading() as connection:
            stored = self.find([measurement]).get(measurement.key)
            if not stored or not (row := connection.execute(query, (stored.number, start, end)).fetchone()):
                return None
        samples = _converted(Samples(NO_SAMPLES.times, np.frombuffer(row[1], "<f8")), stored.unit, measurement.unit)
        return Wave(f"The recording of {iso_time(row[0], stored.zoned)}", samples.values, row[2], row[3], bool(row[4]))

    def prune(self, days: float) -> None:
        """Delete what was stored longer ago than this, whatever the times of the readings."""
        before = time.time() - days * DAY
        for table in ("chunk", "recording"):
            old = f"SELECT rowid FROM {table} WHERE stored_at < ? LIMIT {PRUNED_AT_ONCE}"
            deleted = PRUNED_AT_ONCE
            while deleted == PRUNED_AT_ONCE:
                with self._database.writing() as connection:
                    deleted = connection.execute(f"DELETE FROM {table} WHERE rowid IN ({old})", [before]).rowcount


def stream(
    connection: sqlite3.Connection, measurement: Measurement, found: Mapping[str, Stored], start: int, end: int
) -> Iterator[Samples]:
    if (stored := found.get(measurement.key)) and stored.last >= start:
        for samples in Chunks(connection, stored.number).between(start, end):
            yield _converted(samples, stored.unit, measurement.unit)


def mixed_zones(key: str) -> ReadingsError:
    return ReadingsError(
        f"{key}: of these readings and the others for its machines, only some have a time zone, so they cannot be put"
        " in order; give the times as the stored ones are, all with a zone or all without."
    )


def _begin(connection: sqlite3.Connection, measurement: Measurement, zoned: bool) -> Stored:
    query = "INSERT INTO series (key, unit, zoned, last) VALUES (?, ?, ?, ?)"
    number = connection.execute(query, (measurement.key, measurement.unit, zoned, EARLIEST)).lastrowid
    return Stored(number or 0, measurement.unit, zoned, EARLIEST, None, None, None)


def _trend(measurement: Measurement, stored: Stored, samples: Samples) -> Trend:
    samples = screened(measurement, _converted(samples, stored.unit, measurement.unit))
    values = [value if value == value else None for value in samples.values.tolist()]
    return Trend(
        measurement.key,
        measurement.label,
        measurement.unit,
        [iso_time(each, stored.zoned) for each in samples.times.tolist()],
        values,
        [why or ("has no reading" if value is None else GOOD) for value, why in zip(values, samples.why)],
    )
