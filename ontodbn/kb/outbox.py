"""Publish the stored graphs to a remote store. The graphs are the outbox, and each endpoint has a cursor in them.

The cursor moves only after the store has answered, and sending a graph twice leaves the store as sending it once.
"""

import hashlib
import re
import sqlite3
import time
from collections.abc import Callable, Iterator

from pyoxigraph import NamedNode

from ontodbn.errors import RemoteError
from ontodbn.kb.database import Database
from ontodbn.kb.graphs import Graph, graphs_after
from ontodbn.ontology.blanks import name_blanks
from ontodbn.ontology.endpoints import SECONDS_TO_ANSWER, Endpoint

BATCH_BYTES = 1 << 20
TURN_SECONDS = 2 * SECONDS_TO_ANSWER  # after which a publisher that has not come back is taken for dead
LONGEST_PAUSE = 60
_STAMP = "<urn:ontodbn:stamp>"


class Outbox:
    def __init__(self, database: Database, url: str) -> None:
        self._database, self._endpoint = database, Endpoint(url, "PUBLISH")
        self._key = hashlib.sha256(url.encode()).hexdigest()
        self._pause, self._due = 0.5, 0.0
        self._failure: tuple[str, ...] = ()

    def waiting(self) -> int:
        with self._database.reading() as connection:
            query = "SELECT count(*) FROM graph WHERE number > ifnull((SELECT sent FROM outbox WHERE endpoint = ?), 0)"
            return int(connection.execute(query, [self._key]).fetchone()[0])

    def publish(self, again: bool, on_progress: Callable[[float], None]) -> int:
        """Send what waits now, taking turns with any other publisher. Returns how many graphs this one sent."""
        if again:
            self.waiting()  # which refuses a file that is not there
            with self._database.writing() as connection:
                query = "UPDATE outbox SET sent = 0, stamp = stamp + 1, taken_at = 0 WHERE endpoint = ?"
                connection.execute(query, [self._key])
        total, sent = self.waiting(), 0
        while sent < total and (count := self._send_batch()) != 0:
            if count is None:
                time.sleep(0.1)
            sent += count or 0
            on_progress(min(sent / total, 1))
        return sent

    def keep_up(self, stopping: Callable[[], bool]) -> None:
        """For a server to call often. After a failure it leaves the store alone for longer and longer."""
        if time.monotonic() < self._due:
            raise RemoteError(*self._failure)
        try:
            while not stopping() and self.waiting() and self._send_batch():
                self._pause = 0.5
        except RemoteError as error:
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            self._due, self._failure = time.monotonic() + self._pause, error.args
            raise

    def _send_batch(self) -> int | None:
        """How many graphs were sent, or None when it is another publisher's turn. No lock is held while sending."""
        with self._database.writing() as connection:
            connection.execute("INSERT OR IGNORE INTO outbox (endpoint) VALUES (?)", [self._key])
            query = "SELECT sent, stamp, taken_at FROM outbox WHERE endpoint = ?"
            sent, stamp, taken_at = connection.execute(query, [self._key]).fetchone()
            if abs(time.time() - taken_at) < TURN_SECONDS:
                return None
            if not (batch := list(_batch(connection, sent))):
                return 0
            stamp = max(stamp + 1, time.time_ns() // 1000)  # a count alone would fall back with a restored backup
            connection.execute(
                "UPDATE outbox SET stamp = ?, taken_at = ? WHERE endpoint = ?", (stamp, time.time(), self._key)
            )
        try:
            for number, update in enumerate(_requests(batch, stamp)):
                if number and not self._record(stamp, sent, time.time()):  # a large model outlasts one turn
                    return None
                self._endpoint.send(update)
            sent = batch[-1].number
        finally:
            self._record(stamp, sent, 0)
        return len(batch)

    def _record(self, stamp: int, sent: int, taken_at: float) -> bool:
        """False when another publisher has taken over."""
        with self._database.writing() as connection:
            query = "UPDATE outbox SET sent = ?, taken_at = ? WHERE endpoint = ? AND stamp = ?"
            return bool(connection.execute(query, (sent, taken_at, self._key, stamp)).rowcount)


def _batch(connection: sqlite3.Connection, after: int) -> Iterator[Graph]:
    size = 0
    for graph in graphs_after(connection, after):
        yield graph
        if (size := size + len(graph.triples)) >= BATCH_BYTES:
            return


def _requests(batch: list[Graph], stamp: int) -> Iterator[str]:
    operations, size = list[str](), 0
    for operation in (each for graph in batch for each in _operations(graph, stamp)):
        if operations and size + len(operation) > 2 * BATCH_BYTES:
            yield ";\n".join(operations)
            operations, size = [], 0
        operations.append(operation)
        size += len(operation)
    yield ";\n".join(operations)


def _operations(graph: Graph, stamp: int) -> Iterator[str]:
    name, triples = NamedNode(graph.iri), name_blanks(graph.triples, graph.iri).decode()
    # SPARQL reads \u before it reads strings, so a user's backslash must never be followed by a plain u.
    triples = re.sub(r"\\\\([uU])?", lambda found: rf"\\\u{ord(found[1]):04X}" if found[1] else found[0], triples)
    if graph.kind in ("case", "model"):  # another knowledge base may have sent a version with other names for blanks
        # A request that timed out may still arrive, and must not bring an earlier state back.
        newest = f"FILTER NOT EXISTS {{ GRAPH {name} {{ {name} {_STAMP} ?stamp }} FILTER (?stamp > {stamp}) }}"
        state, triples = (triples, "") if graph.kind == "case" else ("", triples)
        yield (
            f"DELETE {{ GRAPH {name} {{ ?s ?p ?o }} }} WHERE {{ {{ {newest} }} GRAPH {name} {{ ?s ?p ?o }} }};\n"
            f"INSERT {{ GRAPH {name} {{ {state} {name} {_STAMP} {stamp} }} }} WHERE {{ {newest} }}"
        )
    start = 0
    while start < len(triples):
        end = triples.find("\n", start + BATCH_BYTES) + 1 or len(triples)
        yield f"INSERT DATA {{ GRAPH {name} {{ {triples[start:end]} }} }}"
        start = end
