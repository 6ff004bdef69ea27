"""The Oxigraph store that answers queries: a copy of the cache, the graphs since, the models in use, and the rules."""

import re
import shutil
import sqlite3
import threading
from collections.abc import Callable
from typing import TypeVar

from pyoxigraph import Store

from ontodbn.errors import SparqlError, StorageError
from ontodbn.kb.backups import Progress
from ontodbn.kb.database import Database
from ontodbn.kb.graphs import graphs_after
from ontodbn.kb.sparql.cache import Cache, Copy, Position
from ontodbn.kb.sparql.content import CasesInMemory, Content, Models, models_in_use, prefixes_of
from ontodbn.kb.sparql.queries import Dataset, check_query, evaluate, saved_queries
from ontodbn.ontology import PREFIXES
from ontodbn.ontology.guard import Answer

Result = TypeVar("Result")
PATIENCE = 2  # how many times its usual lag a cache may be behind while another process builds the next
_OF_CASES = "# needs: only the models and the cases"
_DAMAGE = re.compile("Corruption|Invalid argument|NotFound|IO error: No such file|Not able to find")  # as RocksDB says


class BehindError(Exception):
    """No query can be answered until the cache is built."""


class Index:
    """It catches up with the file before each query. `on_stage` is told what it turns to, in words."""

    def __init__(self, database: Database, on_stage: Callable[[str], None] = lambda _: None) -> None:
        self._database, self._on_stage, self._lock = database, on_stage, threading.Lock()
        self.cache, self._cases = Cache(database), CasesInMemory()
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
        query = saved_queries().get(query.strip(), query)
        is_saved = query in saved_queries().values()

        def attempt() -> Result:
            if is_saved and _OF_CASES in query and not (dataset and (dataset.default or dataset.named)):
                with self._lock:
                    with self._database.reading() as connection:
                        store = self._cases.store(connection, self._on_stage)
                    if store is not None:
                        self._on_stage("The query")
                        return read(evaluate(store, query, PREFIXES, dataset))
            with self._database.reading() as connection:
                models = models_in_use(connection)
            prefixes = prefixes_of(models)
            if not is_saved:
                self._on_stage("The query")
                check_query(query, prefixes, dataset)
            if on_progress and self.cache.needs_building():
                self.cache.build(on_progress)
            with self._lock:
                self._on_stage("")
                store = self._catch_up(models, patient=bool(on_progress))
                self._on_stage("The query")
                return read(evaluate(store, query, prefixes, dataset))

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
        self._content: Content | None = None
        self._copy: Copy | None = None  # let go of after the store that is open in it
        self._basis: object = None
        self._position = Position()

    def _catch_up(self, models: Models, patient: bool) -> Store:
        with self._database.reading() as connection:
            cached, latest = self.cache.position(connection), Position.at(connection)
            if self._basis != (cached, models) or not self._position.is_in(connection):
                self._forget()
            if latest != self._position:
                self.is_due = cached.is_behind(connection)
                if self.is_due and not patient and cached.is_behind(connection, PATIENCE):
                    raise BehindError
            self._basis = None  # so that a failure half way leaves nothing to build on
            content = self._content = self._content or Content(self._open(connection, cached), connection, models)
            for graph in graphs_after(connection, self._position.number):
                content.load(graph)
        content.derived.update(self._on_stage)
        self._basis, self._position = (cached, models), latest
        return content.store

    def _open(self, connection: sqlite3.Connection, cached: Position) -> Store:
        if cached.number:
            self._position, self._copy = self.cache.copy(connection)
            if not self._position.number:
                raise FileNotFoundError("another process has just discarded it")
            return Store(self._copy.path)
        if self.cache.folder.is_dir() and not self.is_due:
            self.cache.discard()  # another file's
        return Store()
