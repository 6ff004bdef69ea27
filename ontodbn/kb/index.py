"""The Oxigraph store that answers queries: a copy of the cache, the graphs since, the models in use, and the rules."""

import json
import re
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Callable
from typing import TypeVar

from pyoxigraph import Quad, Store

from ontodbn.errors import SparqlError, StorageError
from ontodbn.kb.backups import Progress
from ontodbn.kb.cache import Cache, Copy, Position, quads, said_of
from ontodbn.kb.database import Database
from ontodbn.kb.derived import Derived
from ontodbn.kb.graphs import Graph, graphs_after
from ontodbn.kb.sparql import Dataset, check_query, evaluate, saved_queries
from ontodbn.ontology import PREFIXES
from ontodbn.ontology.guard import Answer

Result = TypeVar("Result")
PATIENCE = 2  # how many times its usual lag a cache may be behind while another process builds the next
_DAMAGE = re.compile("Corruption|Invalid argument|NotFound|IO error: No such file|Not able to find")  # as RocksDB says


class BehindError(Exception):
    """No query can be answered until the cache is built."""


class Index:
    """It catches up with the file before each query. `on_stage` is told what it turns to, in words."""

    def __init__(self, database: Database, on_stage: Callable[[str], None] = lambda _: None) -> None:
        self._database, self._on_stage, self._lock = database, on_stage, threading.Lock()
        self.cache = Cache(database)
        self.is_due = False  # whether the cache wanted building at the last query
        self._forget()

    def answer(
        self,
        query: str,
        read: Callable[[Answer], Result],
        dataset: Dataset | None = None,
        on_progress: Progress | None = None,
    ) -> Result:
        """What `read` makes of the answer. With `on_progress` the cache is built here, and otherwise by another."""
        query = saved_queries().get(query, query)

        def attempt() -> Result:
            with self._database.reading() as connection:
                rows = connection.execute("SELECT version, prefixes FROM model WHERE in_use ORDER BY stored_at")
                models = {version: json.loads(prefixes) for version, prefixes in rows}
            prefixes = {name: iri for each in models.values() for name, iri in each.items()} | PREFIXES
            self._on_stage("The query")
            if query not in saved_queries().values():
                check_query(query, prefixes, dataset)
            if on_progress and self.cache.needs_building():
                self.cache.build(on_progress)
            with self._lock:
                self._on_stage("")
                self._catch_up(models, patient=bool(on_progress))
                self._on_stage("The query")
                return read(evaluate(self._store, query, prefixes, dataset))

        return self.repairing(attempt)

    def repairing(self, work: Callable[[], Result], again: bool = True) -> Result:
        """Oxigraph finds damage only as it reads. Then the work is done once more, without the cache."""
        try:
            return work()
        except (OSError, RuntimeError) as error:
            damaged = isinstance(error, FileNotFoundError | shutil.Error) or _DAMAGE.match(str(error))
            if not (damaged or getattr(error, "errno", None) or str(error).startswith("IO error")):
                raise SparqlError(f"The query cannot be answered ({error}); change it or its format.") from None
            self.close()
            if not (damaged and again):
                problem = f"the index cannot be used ({error}); check the folder's permissions and the disk"
                raise StorageError(f"{self.cache.folder}: {problem}.") from None
        self.cache.discard()
        return self.repairing(work, again=False)

    def close(self) -> None:
        with self._lock:
            self._forget()

    def _forget(self) -> None:
        self._store, self._derived = Store(), Derived(Store())
        self._copy: Copy | None = None  # let go of after the store that is open in it
        self._basis: object = None
        self._position = Position()

    def _catch_up(self, models: dict[str, dict[str, str]], patient: bool) -> None:
        with self._database.reading() as connection:
            cached, latest = self.cache.position(connection), Position.at(connection)
            if self._basis != (cached, models) or not self._position.is_in(connection):
                self._forget()
            if latest != self._position:
                self.is_due = cached.is_behind(connection)
                if self.is_due and not patient and cached.is_behind(connection, PATIENCE):
                    raise BehindError
            fresh, self._basis = self._basis is None, None  # so that a failure half way leaves nothing to build on
            if fresh:
                self._start(connection, cached, models)
            for graph in graphs_after(connection, self._position.number):
                self._load(graph)
        self._derived.update(self._on_stage)
        self._basis, self._position = (cached, models), latest

    def _start(self, connection: sqlite3.Connection, cached: Position, models: dict[str, dict[str, str]]) -> None:
        if cached.number:
            self._position, self._copy = self.cache.copy(connection)
            if not self._position.number:
                raise FileNotFoundError("another process has just discarded it")
            self._store = Store(self._copy.path)
        elif self.cache.folder.is_dir() and not self.is_due:
            self.cache.discard()  # another file's
        self._derived = Derived(self._store)
        for version, prefixes in models.items():
            query = "SELECT triples FROM graph WHERE iri = 'urn:ontodbn:model:' || ?"
            (packed,) = connection.execute(query, [version]).fetchone()
            self._store.extend(quads(Graph(0, "", "model", zlib.decompress(packed))))
            query = "SELECT name, content FROM model_file WHERE version = ? AND name LIKE '%.rq'"
            self._derived.include(dict(connection.execute(query, [version])), prefixes)

    def _load(self, graph: Graph) -> None:
        new = set(quads(graph, named=graph.kind == "model"))
        old = said_of(self._store, graph.iri) - self._derived.quads if graph.kind == "case" else set[Quad]()
        for quad in old - new:
            self._store.remove(quad)
        self._store.extend(new - old)
        self._derived.notice(new - old, old - new)
