"""Keep each machine's stored state up, as models are served, readings arrive and diagnoses are filed."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median_low

from ontodbn.compiler import Compiled
from ontodbn.jit import Array
from ontodbn.kb.chunks import DAY
from ontodbn.kb.roster import natural, roster
from ontodbn.kb.sightings import Sighting, verdict
from ontodbn.signals.measurements import NEVER, STALE_GAPS, Measurement

LEAST_PATIENCE, REPORTS_LAST = 15 * 60, 7 * DAY
TIMES_KEPT = 10


def seconds(time: str) -> float:
    """From 1970. A time without a zone is the plant's own, which is taken to be the server's."""
    return datetime.fromisoformat(time).timestamp()


def is_enrolled(connection: sqlite3.Connection, model: Compiled) -> bool:
    return bool(connection.execute("SELECT 1 FROM machine WHERE version = ? LIMIT 1", [model.version]).fetchone())


def enrol(connection: sqlite3.Connection, model: Compiled) -> None:
    """List the machines of the version that is served, and no others."""
    machines = roster(model)
    names = sorted(machines.members, key=natural)
    connection.execute("UPDATE machine SET version = NULL")
    connection.executemany(
        """INSERT INTO machine (place, name, version, rank, words) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
        SET name = excluded.name, version = excluded.version, rank = excluded.rank, words = excluded.words""",
        ((machines.place(name), name, model.version, rank, machines.words(name)) for rank, name in enumerate(names)),
    )
    _mark_busy(connection, names)


def read_sightings(connection: sqlite3.Connection, place: str) -> list[Sighting]:
    row = connection.execute("SELECT record FROM machine WHERE place = ?", [place]).fetchone()
    return [Sighting(**each) for each in json.loads(row[0])] if row else []


def _save(connection: sqlite3.Connection, place: str, sightings: Collection[Sighting]) -> None:
    query = "UPDATE machine SET record = ?, verdict = ? WHERE place = ?"
    connection.execute(query, (json.dumps(list(map(vars, sightings))), verdict(sightings), place))


def note_sightings(connection: sqlite3.Connection, model: Compiled, new: Mapping[str, list[Sighting]]) -> None:
    """Late readings change nothing. A detector's new finding ends a report, but a report hides no detector's flag."""
    machines = roster(model)
    for machine, own in new.items():
        place, watched = machines.place(machine), {each.variable for each in machines.detectors.get(machine, ())}
        connection.execute("INSERT INTO machine (place, name) VALUES (?, ?) ON CONFLICT DO NOTHING", (place, machine))
        kept = {
            (each.name, each.sensed): each
            for each in read_sightings(connection, place)
            if each.name in (watched if each.sensed else machines.model.network.index)
        }
        for each in own:
            if seconds(each.time) >= seconds(kept.get((each.name, each.sensed), each).time):
                if each.finding:
                    kept.pop((each.name, False), None)
                kept[each.name, each.sensed] = each
        _save(connection, place, kept.values())
        times = [seconds(each.time) for each in kept.values() if each.sensed or not watched]
        if not _time_by_pulses(connection, model, machine) and times:  # its readings, if any, are not stored here
            due = max(times) + (DAY if watched else REPORTS_LAST)
            query = "UPDATE machine SET heard = ?1, due = ?2, first_due = ?2 WHERE place = ?3"
            connection.execute(query, (max(times), due, place))


def note_readings(connection: sqlite3.Connection, measurement: Measurement, times: Array, zoned: bool) -> None:
    """Take the times of good readings, in nanoseconds. Call `note_heard` after a submission's last."""
    moments = [each / 1e9 for each in times[-TIMES_KEPT:].tolist()]
    if not zoned:
        moments = [datetime.fromtimestamp(each, UTC).replace(tzinfo=None).timestamp() for each in moments]
    row = connection.execute("SELECT times FROM pulse WHERE key = ?", [measurement.key]).fetchone()
    if last := sorted({*moments, *(json.loads(row[0]) if row else ())})[-TIMES_KEPT:]:
        due = last[-1] + _patience(measurement, last)
        connection.execute("REPLACE INTO pulse VALUES (?, ?, ?, ?)", (measurement.key, json.dumps(last), last[-1], due))


def _patience(measurement: Measurement, times: list[float]) -> float:
    if measurement.stale_after:
        return REPORTS_LAST if measurement.stale_after == NEVER else measurement.stale_after.length / 1e9
    if len(times) < 2:
        return DAY
    gap = median_low(later - earlier for earlier, later in pairwise(times))
    return max(min(STALE_GAPS * gap, 2 * gap + DAY), LEAST_PATIENCE)


def note_heard(connection: sqlite3.Connection, model: Compiled, keys: Iterable[str]) -> None:
    for machine in {machine for key in keys for machine in roster(model).readers[key]}:
        _time_by_pulses(connection, model, machine)


def _time_by_pulses(connection: sqlite3.Connection, model: Compiled, machine: str) -> bool:
    """A tag that is sent only when it changes is never missed while others come."""
    machines = roster(model)
    own = machines.measurements.get(machine, {})
    query = "SELECT pulse.key, heard, due FROM json_each(?) CROSS JOIN pulse ON pulse.key = value"
    if rows := connection.execute(query, [json.dumps(list(own))]).fetchall():
        dues = [due for key, _, due in rows if own[key].stale_after != NEVER] or [max(due for *_, due in rows)]
        connection.execute(
            "UPDATE machine SET heard = ?, due = ?, first_due = ? WHERE place = ?",
            (max(heard for _, heard, _ in rows), max(dues), min(dues), machines.place(machine)),
        )
    return bool(rows)


def note_case(
    connection: sqlite3.Connection, number: int, machines: Collection[str], active: bool, since: str, words: str
) -> None:
    """Closing a case settles what people had reported on its machines, which may since have been repaired."""
    query = "DELETE FROM case_machine WHERE case_number = ? RETURNING machine, active"
    before = dict(connection.execute(query, [number]).fetchall())
    connection.executemany(
        "INSERT INTO case_machine VALUES (?, ?, ?, ?, ?)",
        ((machine, number, active, since, f"{machine} {words}".casefold()) for machine in machines),
    )
    _mark_busy(connection, {*before, *machines})
    for machine in () if active else filter(before.get, before):
        query = "SELECT place FROM machine WHERE name = ? AND NOT busy"
        for (place,) in connection.execute(query, [machine]).fetchall():
            _save(connection, place, [each for each in read_sightings(connection, place) if each.sensed])


def _mark_busy(connection: sqlite3.Connection, machines: Iterable[str]) -> None:
    query = "UPDATE machine SET busy = EXISTS (SELECT 1 FROM case_machine WHERE machine = ?1 AND active = 1)"
    connection.executemany(f"{query} WHERE name = ?1", ([each] for each in machines))
