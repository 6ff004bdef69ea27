"""What one Oxigraph store holds: the models in use, some graphs, and what the rules derive from them."""

import json
import sqlite3
import zlib
from collections.abc import Callable

from pyoxigraph import Quad, Store

from ontodbn.kb.graphs import Graph, graphs_after
from ontodbn.kb.sparql.cache import Position, quads, said_of
from ontodbn.kb.sparql.derived import Derived
from ontodbn.ontology import ODB, PREFIXES

Models = dict[str, dict[str, str]]  # the versions in use, with their prefixes
MOST_CASES_IN_MEMORY = 20_000  # which take about 200 MB


def models_in_use(connection: sqlite3.Connection) -> Models:
    rows = connection.execute("SELECT version, prefixes FROM model WHERE in_use ORDER BY stored_at")
    return {version: json.loads(prefixes) for version, prefixes in rows}


def prefixes_of(models: Models) -> dict[str, str]:
    """Those that are predefined in queries."""
    return {name: iri for each in models.values() for name, iri in each.items()} | PREFIXES


class Content:
    def __init__(self, store: Store, connection: sqlite3.Connection, models: Models) -> None:
        self.store, self.derived = store, Derived(store)
        for version, prefixes in models.items():
            query = "SELECT triples FROM graph WHERE iri = 'urn:ontodbn:model:' || ?"
            (packed,) = connection.execute(query, [version]).fetchone()
            store.extend(quads(Graph(0, "", "model", zlib.decompress(packed))))
            query = "SELECT name, content FROM model_file WHERE version = ? AND name LIKE '%.rq'"
            self.derived.include(dict(connection.execute(query, [version])), prefixes)

    def load(self, graph: Graph) -> set[Quad]:
        new = set(quads(graph, named=graph.kind == "model"))
        old = said_of(self.store, graph.iri) - self.derived.quads if graph.kind == "case" else set[Quad]()
        for quad in old - new:
            self.store.remove(quad)
        self.store.extend(new - old)
        self.derived.notice(new - old, old - new)
        return new


class CasesInMemory:
    """The models and the cases alone, which is all that most saved queries read. It is far quicker than the disk."""

    def __init__(self) -> None:
        self._content: Content | None = None
        self._models: Models = {}
        self._position, self._suffices = Position(), True

    def store(self, connection: sqlite3.Connection, on_stage: Callable[[str], None]) -> Store | None:
        """None when it would be too large, or could answer otherwise than the whole index does."""
        models, latest = models_in_use(connection), Position.at(connection)
        if self._content and (models, latest) == (self._models, self._position):
            return self._content.store if self._suffices else None
        content, self._content = self._content, None  # so that a failure half way leaves nothing to build on
        if connection.execute("SELECT 1 FROM cases WHERE number > ? LIMIT 1", [MOST_CASES_IN_MEMORY]).fetchone():
            return None
        if content is None or models != self._models or not self._position.is_in(connection):
            content, self._models, self._position = Content(Store(), connection, models), models, Position()
            self._suffices = not content.derived.has_users_rules
        for graph in graphs_after(connection, self._position.number, "case") if self._suffices else ():
            # A fault that has since left the model is described only by the diagnoses.
            faults = [quad.object for quad in content.load(graph) if quad.predicate in (ODB.proposes, ODB.found)]
            self._suffices &= all(any(content.store.quads_for_pattern(node, ODB.term, None)) for node in faults)  # type: ignore[arg-type]
        if self._suffices:
            content.derived.update(on_stage)
        self._content, self._position = content, latest
        return content.store if self._suffices else None
