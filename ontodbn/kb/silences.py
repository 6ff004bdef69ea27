"""Acknowledged and shelved symptoms, and sensors that are marked as bad, as they are kept."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ontodbn.errors import ConflictError, QueryError
from ontodbn.kb.database import Database
from ontodbn.kb.diagnoses import Entry
from ontodbn.kb.events import SYSTEM, local_user, log_event, now
from ontodbn.signals.series import DISTRUSTED
from ontodbn.wording import printable

Kind = Literal["acknowledged", "shelved", "bad"]
Spans = list[tuple[int, int]]  # of readings' times, with both ends
LONGEST_REASON = 500
_BEGINNINGS = {"acknowledged": "acknowledged", "shelved": "shelved", "bad": "marked bad"}
_ENDINGS = {"acknowledged": "unacknowledged", "shelved": "unshelved", "bad": "marked good"}
_STANDING = "ended_at IS NULL AND (until IS NULL OR until > ?)"


@dataclass(frozen=True)
class Silence:
    """`name` is a symptom's, or for a bad sensor its measurement's. Only that has no expiry."""

    kind: Kind
    name: str
    by: str
    reason: str
    since: str
    until: str | None


class Silences:
    """Those that stand now. `Service.silencing` makes and ends them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, name: str | None = None) -> list[Silence]:
        """All of them or one name's, the newest first."""
        with self._database.reading() as connection:
            if name is None:
                return read_silences(connection, _STANDING, now())
            return read_silences(connection, f"{_STANDING} AND name = ?", now(), name)

    def count(self) -> int:
        with self._database.reading() as connection:
            return int(connection.execute(f"SELECT count(*) FROM silence WHERE {_STANDING}", [now()]).fetchone()[0])


def read_silences(connection: sqlite3.Connection, condition: str, *values: object) -> list[Silence]:
    query = f"SELECT kind, name, actor, reason, since, until FROM silence WHERE {condition} ORDER BY since DESC"
    return [Silence(*row) for row in connection.execute(query, values)]


def begin(
    connection: sqlite3.Connection,
    kind: Kind,
    name: str,
    by: str | None,
    reason: str,
    until: str | None = None,
    node: str | None = None,
    spans: Spans | None = None,
) -> Silence:
    """It takes the place of one of the same kind and name."""
    if not (reason := printable(reason).strip()) or len(reason) > LONGEST_REASON:
        raise QueryError(f"Give a reason of up to {LONGEST_REASON} characters, so that others know why.")
    silence = Silence(kind, name, by or local_user(), reason, now(), until)
    _close(connection, kind, name)
    connection.execute(
        "INSERT INTO silence VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?, ?)",
        (*vars(silence).values(), node, json.dumps(spans) if spans else None),
    )
    log_event(connection, _BEGINNINGS[kind], by, reason, name=name, until=until)
    return silence


def end(connection: sqlite3.Connection, kind: Kind, name: str, by: str | None, note: str, **details: object) -> None:
    if not _close(connection, kind, name):
        raise ConflictError(f"{printable(name)} is not {_BEGINNINGS[kind]}, so there is nothing to take back.")
    log_event(connection, _ENDINGS[kind], by, note, None, name=name, **details)


def _close(connection: sqlite3.Connection, kind: Kind, name: str) -> int:
    query = "UPDATE silence SET ended_at = ? WHERE name = ? AND kind = ? AND ended_at IS NULL"
    return connection.execute(query, (now(), name, kind)).rowcount


def all_shelved(connection: sqlite3.Connection, nodes: Iterable[str]) -> bool:
    shelved = connection.execute(f"SELECT node FROM silence WHERE kind = 'shelved' AND {_STANDING}", [now()])
    return {node for (node,) in shelved}.issuperset(nodes)


def all_raised(connection: sqlite3.Connection, nodes: Iterable[str]) -> bool:
    return all(connection.execute("SELECT 1 FROM raised_flag WHERE node = ?", [node]).fetchone() for node in nodes)


def follow_flags(connection: sqlite3.Connection, entry: Entry, still_up: set[str]) -> None:
    """Note which flags are up, for the end of a shelving. One that falls takes its acknowledgement with it.

    Newer readings than the entry's show that those in `still_up` have not fallen.
    """
    query = "DELETE FROM raised_flag WHERE node IN (SELECT value FROM json_each(?)) RETURNING node"
    down = connection.execute(query, [json.dumps(list((entry.calm | entry.unknown) - still_up))]).fetchall()
    for node in entry.calm.intersection(node for (node,) in down):
        for each in read_silences(connection, "ended_at IS NULL AND kind = 'acknowledged' AND node = ?", node):
            end(connection, each.kind, each.name, SYSTEM, "Its flag fell.")
    raised = ((node, entry.iri) for episode in entry.episodes for node in episode.findings.values())
    connection.executemany("REPLACE INTO raised_flag VALUES (?, ?)", raised)


def distrusted(connection: sqlite3.Connection) -> dict[str, list[tuple[int, int, str]]]:
    """By measurement: the first and last times of the readings that do not count, and why."""
    found: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
    for name, reason, spans in connection.execute("SELECT name, reason, spans FROM silence WHERE spans NOT NULL"):
        found[name] += [(first, last, f"{DISTRUSTED} ({reason})") for first, last in json.loads(spans)]
    return found
