"""Diagnose one independent part of the plant from its stored readings.

There is one way: start from a monitor that has seen none of the new readings, and replay what is stored after it.
Usually that is the latest monitor. After late data it is an earlier one, and after a restart or with a new version of
the model it is a new one, which first warms up on the readings before.
"""

import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from ontodbn.compiler import Compiled
from ontodbn.diagnosis import Diagnosis
from ontodbn.diagnosis.diagnoser import Diagnoser, Request
from ontodbn.diagnosis.monitoring import Change, Monitor
from ontodbn.kb.chunks import Chunks
from ontodbn.kb.readings import ReadingStore, Stored, mixed_zones, stream
from ontodbn.kb.replay import replay
from ontodbn.service.repairs import Repair, RepairedMonitor, find_repairs
from ontodbn.signals.detectors import Detector
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.samples import EARLIEST, LATEST
from ontodbn.signals.series import Readings, Span
from ontodbn.signals.waveforms import Waveform

WARM_UP_READINGS, WARM_UP_RECORDINGS = 1000, 32  # beyond windows and delays: for deadbands, forecasts and stuck values
MOST_MONITORS = 16
Flags = dict[str, tuple[int, bool]]  # each with whether its finding is abnormal, as a classifier's can be unflagged


class _Mark(NamedTuple):
    """What the knowledge base holds about a part."""

    stamp: int = 0  # changes with every write, and so tells whether the monitors in memory go with what is stored
    judged: int = EARLIEST  # the time of the newest row that was diagnosed
    standing: str | None = None  # the flags and verdict that the stored diagnoses end with
    waiting: int | None = None  # the time of a row that waits for the rest of its tags


@dataclass(frozen=True)
class _Memory:
    monitors: tuple[tuple[int, RepairedMonitor], ...] = ()  # each with its last row's time; copied, never used
    expected: frozenset[str] = frozenset()  # the tags of a row, where rows come in several pieces
    flags: Flags | None = None  # those that the stored diagnoses end with, where that is known


class Watch:
    """Use it only in a write transaction. If that fails, even after `advance` has ended, nothing is remembered."""

    def __init__(self, model: Compiled, store: ReadingStore) -> None:
        self._diagnoser, self._store = Diagnoser(model), store
        self._detectors = [detector for detector in model.detectors if detector.judge]
        self._measurements = list({m.key: m for detector in model.detectors for m in detector.measurements}.values())
        self._machines = set(model.machines)
        self.name = min(each.key for each in self._measurements)
        self._spans: list[int] = [max(each) for each in zip((0, 0), *map(_reach, self._detectors))]
        self._memories: dict[int, _Memory] = {}

    def advance(
        self,
        connection: sqlite3.Connection,
        since: int,
        until: int,
        on_error: Callable[[str], None],
        wait: bool = True,
        conclude: bool = False,
    ) -> Iterator[Change]:
        """The changes that are still to be stored, now that there are new readings between two times.

        With `conclude` they end on a diagnosis of the newest row if a flag is up, whether or not it is a change.
        """
        row = connection.execute("SELECT stamp, judged, standing, waiting FROM watch WHERE part = ?", [self.name])
        mark, found = _Mark(*row.fetchone() or ()), self._store.find(self._measurements)
        if len({each.zoned for each in found.values()}) > 1:
            raise mixed_zones(self.name)
        before = self._memories.get(mark.stamp, _Memory())
        newest = max((each.last for each in found.values()), default=EARLIEST)
        arrived, expected = frozenset(key for key, each in found.items() if each.last == newest), before.expected
        if mark.waiting is not None and mark.waiting < newest:  # it came no further, so the others are not to come
            expected = frozenset(key for key in expected if found[key].last >= mark.waiting)
        # Half a row could raise a false alarm, as when a flow of zero comes before the news that its pump has stopped.
        waits = wait and since > mark.judged and bool(arrived & expected) and not arrived >= expected
        if not waits:
            expected = arrived if newest in (mark.judged, mark.waiting) else frozenset()
        run = _Run(self, connection, found, mark, before, on_error)
        if self._detectors and found:
            since = min(since, LATEST if mark.waiting is None else mark.waiting)
            if until < mark.judged and (forgotten := self._forgotten(connection, found, since, until)) < mark.judged:
                yield from run.replay(since, forgotten)
                run.monitors = [(moment, each) for moment, each in before.monitors if moment >= forgotten]
                since = mark.judged
            yield from run.replay(min(since, newest), newest - waits, closing=True, conclude=conclude)
        stamp = secrets.randbits(62) + 1
        connection.execute(
            "REPLACE INTO watch VALUES (?, ?, ?, ?, ?, ?)",
            (self.name, stamp, run.judged, run.standing, newest if waits else None, time.time()),
        )
        self._memories = {mark.stamp: before, stamp: _Memory(tuple(run.monitors), expected, run.flags)}

    def monitor(self) -> RepairedMonitor:
        return RepairedMonitor(self._diagnoser, Request({}, None, 5, "auto"), self._detectors)

    def _count(self, measurement: Measurement) -> int:
        return 2 * self._spans[0] + (WARM_UP_RECORDINGS if isinstance(measurement, Waveform) else WARM_UP_READINGS)

    def _forgotten(self, connection: sqlite3.Connection, found: dict[str, Stored], since: int, until: int) -> int:
        """When the detectors no longer remember some readings, as far as a warm-up would show."""
        ends = (
            Chunks(connection, found[each.key].number).away(until, self._count(each))
            for each in self._measurements
            if any(map(len, stream(connection, each, found, since, until)))
        )
        return max([until + 2 * self._spans[1], *ends])

    def pieces(
        self, connection: sqlite3.Connection, found: dict[str, Stored], start: int, end: int, warm_up: bool
    ) -> Iterator[tuple[Readings, list[Repair]]]:
        """Each with the repairs around it, none of which falls inside it.

        The last row comes alone, since more of its readings may follow and need the monitor from before it.
        """
        starts = dict.fromkeys(self._measurements, start)
        for each in self._measurements:
            if warm_up and each.key in found:
                earlier = Chunks(connection, found[each.key].number).away(start, -self._count(each))
                starts[each] = max(min(earlier, start - 2 * self._spans[1]), EARLIEST)
        earliest, zoned = min(start, *starts.values()), any(each.zoned for each in found.values())
        repairs = [each for each in find_repairs(connection, earliest, end, zoned) if each.machines & self._machines]
        for piece in replay(self._store, connection, found, starts, end, [each.time for each in repairs]):
            yield piece, repairs


class _Run:
    """One advance. A change that an earlier run has stored is not given again."""

    def __init__(
        self,
        watch: Watch,
        connection: sqlite3.Connection,
        found: dict[str, Stored],
        mark: _Mark,
        memory: _Memory,
        on_error: Callable[[str], None],
    ) -> None:
        self._watch, self._connection, self._found, self._on_error = watch, connection, found, on_error
        self.monitors, self.judged, self.standing = list(memory.monitors), mark.judged, mark.standing
        self.flags = memory.flags

    def replay(self, since: int, end: int, closing: bool = False, conclude: bool = False) -> Iterator[Change]:
        """`closing` adds a diagnosis of the last row, unless the stored ones end as the monitor now stands."""
        if since > end:
            return
        self.monitors = [(moment, each) for moment, each in self.monitors if moment < since]
        start, monitor = (self.monitors[-1][0] + 1, self.monitors[-1][1]) if self.monitors else (since, None)
        sensing, monitor, told = None, monitor or self._watch.monitor(), EARLIEST
        for piece, repairs in self._watch.pieces(self._connection, self._found, start, end, warm_up=not self.monitors):
            times, monitor = piece.clock(""), cast(RepairedMonitor, monitor.copy())
            monitor.heed(repairs, int(times[0]))
            for row, change in monitor.changes(sensing := monitor.sense(piece), self._on_error):
                if (moment := int(times[row])) >= since and self._is_new(moment, change, monitor):
                    told = moment
                    yield self._told(change, monitor, late=moment < self.judged)
            self.monitors = [*self.monitors[1 - MOST_MONITORS :], (int(times[-1]), monitor)]
        if sensing and closing:
            self.judged = max(self.judged, self.monitors[-1][0])
            standing = _digest(monitor.standing)
            if self.standing != standing or (conclude and monitor.is_alarmed and told < end):
                for _, diagnosis in monitor.diagnoses(sensing, [sensing.readings.count - 1], self._on_error):
                    self.standing, self.flags = standing, _flags(monitor, diagnosis)
                    yield Change(diagnosis, {}, [], {}, [])

    def _told(self, change: Change, monitor: Monitor, late: bool) -> Change:
        """Focused on the machines whose flags are up or differ from the stored ones, unless it comes amid those."""
        before, flags = self.flags, _flags(monitor, change.diagnosis)
        self.standing, self.flags = (None, None) if late else (_digest(monitor.standing), flags)
        if late or before is None:
            return change
        return replace(change, diagnosis=change.focused(name for name in flags if flags[name] != before.get(name)))

    def _is_new(self, moment: int, change: Change, monitor: Monitor) -> bool:
        events = [change.raised, change.cleared, list(change.lost), change.regained]
        digest = _digest([self._watch.name, events if any(events) else monitor.standing[1]])
        return bool(self._connection.execute("INSERT OR IGNORE INTO change VALUES (?, ?)", (moment, digest)).rowcount)


def _flags(monitor: Monitor, diagnosis: Diagnosis) -> Flags:
    abnormal = {diagnosis.model.elements[node].name for node in diagnosis.observations.abnormal}
    return {name: (flag, name in abnormal) for name, flag in monitor.standing[0].items()}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _reach(detector: Detector) -> tuple[int, int]:
    """How far back its windows and delays look together: in readings, and in time."""
    features = {each for feature in (*detector.inputs, *detector.conditions) for each in feature.lineage()}
    spans = [v for each in (detector, detector.judge, *features) for v in vars(each).values() if isinstance(v, Span)]
    return sum(span.length for span in spans if not span.timed), sum(span.length for span in spans if span.timed)
