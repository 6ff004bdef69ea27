"""Stored diagnoses: each as its record in JSON and as a graph."""

import json
import pickle
import sqlite3
import uuid
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import Any

from pyoxigraph import NamedNode, RdfFormat, Store

from ontodbn.compiler import Compiled
from ontodbn.diagnosis import Diagnosis
from ontodbn.diagnosis.records import Record, recall
from ontodbn.errors import NotFoundError
from ontodbn.kb.case import Case
from ontodbn.kb.database import Database
from ontodbn.kb.episodes import find_episodes, is_flagged, nodes_named
from ontodbn.kb.events import now
from ontodbn.kb.graphs import pack, put_graph
from ontodbn.kb.rdf import DiagnosisGraph, describe
from ontodbn.kb.sightings import find_sightings
from ontodbn.kb.traces import insert_trace
from ontodbn.kb.versions import Versions
from ontodbn.ontology import ODB, PREFIXES

ENTRIES_IN_MEMORY = 64


class Entry:
    """A diagnosis made ready for storing, before the file is locked. It holds far less memory than the diagnosis."""

    def __init__(self, diagnosis: Diagnosis, stored_at: str | None = None) -> None:
        self.iri, self.stored_at = uuid.uuid4().urn, stored_at or now()
        self.model, self.time = diagnosis.model, diagnosis.time
        record = diagnosis.to_record()
        self.record, unknown = pack(json.dumps(record, allow_nan=False).encode()), record["unknown"]
        self.triples = pack(DiagnosisGraph(diagnosis, NamedNode(self.iri), self.stored_at).triples)
        self.traces = [finding.trace for finding in diagnosis.foreground if finding.trace]
        self.episodes = list(find_episodes(diagnosis))
        self.sightings = find_sightings(diagnosis, self.stored_at)
        calm = (finding.name for finding in diagnosis.foreground if not is_flagged(self.model, finding))
        self.calm = set(nodes_named(self.model, calm).values())
        self.unknown = set(nodes_named(self.model, filter(self.model.network.index.__contains__, unknown)).values())

    def __getstate__(self) -> dict[str, Any]:
        """Whoever unpickles an entry gives it its model back."""
        return vars(self) | {"model": None}

    def insert(self, connection: sqlite3.Connection, cases: Collection[Case]) -> None:
        number = connection.execute(
            "INSERT INTO diagnosis (iri, version, stored_at, record) VALUES (?, ?, ?, ?)",
            (self.iri, self.model.version, self.stored_at, self.record),
        ).lastrowid
        connection.executemany("INSERT INTO case_diagnosis VALUES (?, ?)", ((case.number, number) for case in cases))
        for trace in self.traces:
            insert_trace(connection, trace, "a detector's readings", self.model, self.iri.removeprefix("urn:uuid:"))
        links = describe(NamedNode(self.iri), (ODB.inCase, [NamedNode(case.iri) for case in cases])).encode()
        put_graph(
            connection, self.iri, "diagnosis", pack(zlib.decompress(self.triples) + links) if links else self.triples
        )


@contextmanager
def made_ready(diagnoses: Iterable[Diagnosis | Entry]) -> Iterator[Iterable[Entry]]:
    """All their entries. Those of a long history wait in a temporary file."""
    entries, models = (each if isinstance(each, Entry) else Entry(each) for each in diagnoses), list[Compiled]()
    first = list(islice(entries, ENTRIES_IN_MEMORY))

    def again() -> Iterator[Entry]:
        yield from first
        file.seek(0)
        for model in models:
            (entry := pickle.load(file)).model = model
            yield entry

    with SpooledTemporaryFile(1) as file:
        for entry in entries:
            models.append(entry.model)
            pickle.dump(entry, file)
        yield again()


class Diagnoses:
    """Each is named by its IRI, or by the UUID that ends it."""

    def __init__(self, database: Database, versions: Versions) -> None:
        self._database, self._versions = database, versions

    def get(self, name: str) -> Record:
        """The result as it was stored, with its `id`, `stored_at` and `cases`."""
        iri = "urn:uuid:" + name.removeprefix("urn:uuid:")
        with self._database.reading() as connection:
            query = "SELECT number, version, stored_at, record FROM diagnosis WHERE iri = ?"
            if (row := connection.execute(query, [iri]).fetchone()) is None:
                raise NotFoundError(f"There is no diagnosis {name!r}; take one from a case.")
            number, version, stored_at, packed = row
            record = json.loads(zlib.decompress(packed)) if packed else self._from_graph(connection, iri, version)
            cases = connection.execute("SELECT case_number FROM case_diagnosis WHERE diagnosis = ?", [number])
            return {
                "id": iri.removeprefix("urn:uuid:"),
                "stored_at": stored_at,
                "cases": [n for (n,) in cases],
                **record,
            }

    def reproduce(self, name: str, model: Compiled | None = None) -> Diagnosis:
        """The diagnosis made again from its findings, by the version that made it or by `model`."""
        record = self.get(name)
        return recall(model or self._versions.compiled(record["model_version"]), record)

    def latest(self, case: int | None = None, limit: int = 50, offset: int = 0) -> list[Record]:
        """All diagnoses or one case's, newest first."""
        query = "SELECT iri FROM diagnosis ORDER BY number DESC"
        if case is not None:
            query = """SELECT iri FROM case_diagnosis JOIN diagnosis ON number = diagnosis
                WHERE case_number = :case ORDER BY diagnosis DESC"""
        with self._database.reading() as connection:
            values = {"case": case, "limit": limit, "offset": offset}
            return [
                self.get(iri)
                for (iri,) in connection.execute(f"{query} LIMIT :limit OFFSET :offset", values).fetchall()
            ]

    def count(self, case: int | None = None) -> int:
        with self._database.reading() as connection:
            if case is None:  # none is ever deleted, and counting would read the whole table
                return int(connection.execute("SELECT ifnull(max(number), 0) FROM diagnosis").fetchone()[0])
            return int(
                connection.execute("SELECT count(*) FROM case_diagnosis WHERE case_number = ?", [case]).fetchone()[0]
            )

    def _from_graph(self, connection: sqlite3.Connection, iri: str, version: str) -> Record:
        """A diagnosis of format 1 has its findings and its request only in RDF."""
        (packed,) = connection.execute("SELECT triples FROM graph WHERE iri = ?", [iri]).fetchone()
        (store := Store()).load(zlib.decompress(packed), RdfFormat.N_TRIPLES)
        model = self._versions.compiled(version)

        def select(query: str) -> list[list[str]]:
            rows: Any = store.query(f"SELECT {query}", prefixes=PREFIXES)
            return [[term.value for term in row] for row in rows]

        given = select("?name ?evidence { ?finding odb:about/odb:name ?name ; odb:evidence ?evidence }")
        asked = select("?asset { [] a odb:Diagnosis ; odb:asset ?asset }")
        top = max((int(rank) for (rank,) in select("?rank { [] odb:rank ?rank }")), default=5)
        times = select("?time { [] a odb:Finding ; prov:wasDerivedFrom/sosa:resultTime ?time }")
        record = {
            "findings": [{"name": name, "evidence": json.loads(evidence)} for name, evidence in given],
            "asset": next((name for name, node in model.assets.items() if [node.value] in asked), None),
            "time": times[0][0] if times else None,
            "request": {"withdrawn": [], "top": top},
        }
        return recall(model, record).to_record()
