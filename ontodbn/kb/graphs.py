"""The table of RDF graphs, which indexes and remote stores follow."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from pyoxigraph import RdfFormat, Triple, serialize

Kind = Literal["model", "diagnosis", "case", "event", "trace"]


class Graph(NamedTuple):
    """A case's graph replaces its earlier self, and has only triples whose subject is `iri`. Others never change."""

    number: int
    iri: str
    kind: Kind
    triples: bytes  # N-Triples


def n_triples(triples: Iterable[Triple]) -> bytes:
    return serialize(triples, format=RdfFormat.N_TRIPLES) or b""


def pack(content: bytes) -> bytes:
    return zlib.compress(content, 1)


def put_graph(connection: sqlite3.Connection, iri: str, kind: Kind, packed: bytes) -> None:
    connection.execute("REPLACE INTO graph (iri, kind, triples) VALUES (?, ?, ?)", (iri, kind, packed))


def graphs_after(connection: sqlite3.Connection, number: int, kind: Kind | None = None) -> Iterator[Graph]:
    """The graphs that were added or changed since the one with this number, oldest first."""
    query = "SELECT number, iri, kind, triples FROM graph WHERE number > ? AND kind = ifnull(?, kind) ORDER BY number"
    rows = connection.execute(query, (number, kind))
    return (Graph(number, iri, kind, zlib.decompress(triples)) for number, iri, kind, triples in rows)
