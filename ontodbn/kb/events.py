"""Who did what and when."""

import getpass
import json
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pyoxigraph import Literal, NamedNode

from ontodbn.kb.graphs import pack, put_graph
from ontodbn.kb.rdf import describe
from ontodbn.ontology import ODB, PROV, RDF, RDFS, XSD

if TYPE_CHECKING:
    from ontodbn.kb.case import Case

SYSTEM = "ontodbn"  # the actor where no person acted
_simulated_time = ContextVar[datetime | None]("simulated_time", default=None)


@dataclass(frozen=True)
class Event:
    kind: str
    by: str
    time: str
    note: str
    details: dict[str, Any]


def now() -> str:
    return (_simulated_time.get() or datetime.now(UTC)).astimezone(UTC).isoformat()


@contextmanager
def dated(time: datetime) -> Iterator[None]:
    """Date what this thread stores at another time, for a simulated history."""
    token = _simulated_time.set(time)
    try:
        yield
    finally:
        _simulated_time.reset(token)


def moment(time: str | None) -> Literal | None:
    return Literal(time, datatype=XSD.dateTime) if time else None


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def log_event(
    connection: sqlite3.Connection, kind: str, by: str | None, note: str, case: "Case | None" = None, **details: Any
) -> None:
    """Without `by`, the actor is the user who runs this program."""
    iri, time, actor, text = uuid.uuid4().urn, now(), by or local_user(), json.dumps(details, ensure_ascii=False)
    connection.execute(
        "INSERT INTO event (iri, case_number, kind, actor, time, note, details) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (iri, case.number if case else None, kind, actor, time, note, text),
    )
    triples = describe(
        NamedNode(iri),
        (RDF.type, [ODB.Event, PROV.Activity]),
        (ODB.inCase, NamedNode(case.iri) if case else None),
        (ODB.eventKind, kind),
        (ODB.actor, actor),
        (PROV.endedAtTime, moment(time)),
        (RDFS.comment, note or None),
        (ODB.details, text if details else None),
    )
    put_graph(connection, iri, "event", pack(triples.encode()))


def read_events(connection: sqlite3.Connection, condition: str, *values: object) -> list[Event]:
    """Those that meet an SQL condition, oldest first."""
    query = f"SELECT kind, actor, time, note, details FROM event WHERE {condition} ORDER BY number"
    return [
        Event(kind, by, time, note, json.loads(text))
        for kind, by, time, note, text in connection.execute(query, values)
    ]
