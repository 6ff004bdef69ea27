"""Stored traces: each as its record in JSON, with the trends that are drawn, and as a graph."""

import json
import sqlite3
import zlib
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from pyoxigraph import NamedNode

from ontodbn.compiler import Compiled
from ontodbn.errors import NotFoundError
from ontodbn.kb.database import Database
from ontodbn.kb.events import moment, now
from ontodbn.kb.graphs import pack, put_graph
from ontodbn.kb.rdf import describe, model_iri
from ontodbn.kb.versions import Versions
from ontodbn.ontology import ODB, PROV, RDF, RDFS

if TYPE_CHECKING:
    from ontodbn.signals.process.traces import Trace

Record = dict[str, Any]  # a Summary, with all that `Trace.to_record` gives


@dataclass(frozen=True)
class Summary:
    id: str
    stored_at: str
    origin: str  # the readings that were traced, in words
    model_version: str | None
    diagnosis: str | None  # the first whose finding rests on it
    conclusion: str
    root: str | None
    target: str | None
    onset_time: str | None


def insert_trace(
    connection: sqlite3.Connection, trace: "Trace", origin: str, model: Compiled | None, diagnosis: str | None = None
) -> str:
    """A trace is named by its content, so one that is there already stays as it is."""
    iri = f"urn:uuid:{trace.id}"
    if not connection.execute("SELECT 1 FROM trace WHERE iri = ?", [iri]).fetchone():
        record, version = trace.to_record(), model.version if model else None
        found = (record[key] for key in ("conclusion", "root", "target", "onset_time"))
        summary = Summary(trace.id, now(), origin, version, diagnosis, *found)
        row = iri, json.dumps(asdict(summary)), pack(json.dumps(record).encode())
        connection.execute("INSERT INTO trace (iri, summary, record) VALUES (?, ?, ?)", row)
        put_graph(connection, iri, "trace", pack(_graph(iri, trace, summary).encode()))
    return iri


def _graph(iri: str, trace: "Trace", summary: Summary) -> str:
    def time(row: int | None) -> object:
        return moment(trace.when(row).replace(" ", "T")) if row is not None and trace.dated else None

    causes = {NamedNode(f"{iri}#cause{k}"): each for k, each in enumerate(trace.ranking if trace.root else (), 1)}
    links = {NamedNode(f"{iri}#link{k}"): each for k, each in enumerate(trace.steps if trace.root else (), 1)}
    texts = [
        describe(
            NamedNode(iri),
            (RDF.type, [ODB.Trace, PROV.Entity]),
            (PROV.generatedAtTime, moment(summary.stored_at)),
            (ODB.usedModel, model_iri(summary.model_version) if summary.model_version else None),
            (RDFS.comment, summary.origin or None),
            (ODB.conclusion, trace.conclusion),
            (ODB.targetTag, trace.target),
            (ODB.onset, time(trace.onset)),
            (ODB.deadSensor, list(trace.sensors)),
            (ODB.hasTracedCause, list(causes)),
            (ODB.hasTracedLink, list(links)),
        )
    ]
    for rank, (node, cause) in enumerate(causes.items(), 1):
        figures = (ODB.departure, cause.departure), (ODB.deviationShare, cause.share), (ODB.onset, time(cause.onset))
        texts.append(describe(node, (RDF.type, ODB.TracedCause), (ODB.rank, rank), (ODB.tag, cause.tag), *figures))
    for node, step in links.items():
        ends = (ODB.fromTag, step[0]), (ODB.toTag, step[1]), (ODB.isDoubtful, step in trace.unoriented)
        texts.append(describe(node, (RDF.type, ODB.TracedLink), *ends))
    return "".join(texts)


class Traces:
    """Each is named by its IRI, or by the UUID that ends it."""

    def __init__(self, database: Database, versions: Versions) -> None:
        self._database, self._versions = database, versions

    def add(self, trace: "Trace", origin: str = "", model: Compiled | None = None) -> str:
        """Store a trace, with a word on its readings and the model that holds its process. Returns its IRI."""
        with self._database.writing() as connection:
            if model:
                self._versions.use(connection, model)
            return insert_trace(connection, trace, origin, model)

    def get(self, name: str) -> Record:
        with self._database.reading() as connection:
            query, iri = "SELECT summary, record FROM trace WHERE iri = ?", "urn:uuid:" + name.removeprefix("urn:uuid:")
            if (row := connection.execute(query, [iri]).fetchone()) is None:
                raise NotFoundError(f"There is no trace {name!r}; take one from the list of traces.")
            return {**json.loads(row[0]), **json.loads(zlib.decompress(row[1]))}

    def latest(self, limit: int = 50, offset: int = 0) -> list[Summary]:
        """Newest first."""
        with self._database.reading() as connection:
            rows = connection.execute(
                "SELECT summary FROM trace ORDER BY number DESC LIMIT ? OFFSET ?", (limit, offset)
            )
            return [Summary(**json.loads(summary)) for (summary,) in rows]

    def count(self) -> int:
        with self._database.reading() as connection:  # none is ever deleted
            return int(connection.execute("SELECT ifnull(max(number), 0) FROM trace").fetchone()[0])
