"""Visitors' queries, within limits. Oxigraph cannot cancel a query, so each runs in a process that can be killed."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import psutil
from pyoxigraph import QueryResultsFormat, RdfFormat, parse, parse_query_results

from ontodbn.errors import BusyError, QueryStoppedError, StorageError
from ontodbn.kb.database import Database
from ontodbn.kb.sparql.cache import Cache
from ontodbn.kb.sparql.index import BehindError
from ontodbn.kb.sparql.queries import Dataset, Table
from ontodbn.kb.sparql.worker import forward, send

log = logging.getLogger("ontodbn")
# Empty stand-ins for the two packages keep their __init__ from importing numba, which takes a second and 100 MB.
_START = """import sys, types
for name, folder in ("ontodbn", sys.argv[1]), ("ontodbn.kb", sys.argv[1] + "/kb"):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [folder]
from ontodbn.kb.sparql.worker import main
main(sys.argv[2])"""


@dataclass(frozen=True)
class Limits:
    seconds: float = 30  # for a query to run, and as long again to wait
    megabytes: int = 250  # by which it may grow its process
    answer_bytes: int = 32 * 2**20
    running: int = 3
    admitted: int = 32  # running or waiting


class _Worker:
    def __init__(self, path: Path) -> None:
        line = [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2]), str(path)]
        self.process: Any = psutil.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self.replies, self.usual_memory = SimpleQueue[Any](), 0.0
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with self.process.stdout:
            forward(self.process.stdout, self.replies)
        self.replies.put(("ended", None))

    def ask(self, *request: object) -> None:
        with suppress(OSError, ValueError):  # the replies will say that it has ended
            send(self.process.stdin, *request)

    @property
    def megabytes(self) -> float:
        with suppress(psutil.Error):
            return float(self.process.memory_info().rss / 2**20)
        return 0

    def stop(self) -> None:
        with suppress(psutil.Error):
            self.process.kill()
        with suppress(OSError):
            self.process.stdin.close()
        self.process.wait()

    def answer(self, limits: Limits, *request: object) -> Any:
        """Each stage has the limits to itself. Loading the store, which has no name, is bounded by the cache."""
        self.ask(*request)
        stage, deadline, memory = "", 0.0, 0.0
        while True:
            try:
                kind, value = self.replies.get(timeout=0.02)
            except Empty:
                kind, value = "", None
            if kind == "done":
                return value
            if kind == "failed":
                raise value
            if kind == "stage":
                stage, deadline, memory = value, time.monotonic() + limits.seconds, self.megabytes
            elif kind == "ended":
                self._give_up(stage or "The query", "ended the process that ran it")
            elif stage and time.monotonic() > deadline:
                self._give_up(stage, f"was stopped after {limits.seconds:g} seconds")
            elif stage and self.megabytes > memory + limits.megabytes:
                self._give_up(stage, f"was stopped at {limits.megabytes} MB of memory")

    def _give_up(self, stage: str, problem: str) -> None:
        self.stop()
        raise QueryStoppedError(f"{stage} {problem}; join its patterns by shared variables, or ask for less.")


class Workers:
    """Threads may share them. Each starts when it is first needed."""

    def __init__(self, database: Database, limits: Limits | None = None) -> None:
        self._path, self._cache, self.limits = database.path.absolute(), Cache(database), limits or Limits()
        self._admitted = threading.Semaphore(self.limits.admitted)
        self._running = threading.Semaphore(self.limits.running)
        self._idle, self._all, self._lock = list[_Worker](), set[_Worker](), threading.RLock()
        self._builder: threading.Thread | None = None
        self._closed, self._progress, self._failure = False, 0.0, ""

    def table(self, query: str) -> Table:
        """The answer to a query, or to the saved query of that name, for a page or a spreadsheet."""
        rows, graph = QueryResultsFormat.JSON, RdfFormat.N_TRIPLES
        kind, body = self.run(query, {"select": rows.media_type, "ask": rows.media_type, "graph": graph.media_type})
        return Table.of(parse(body, graph) if kind == graph.media_type else parse_query_results(body, rows))

    def run(
        self, query: str, media_types: Mapping[str, str | None], dataset: Dataset | None = None
    ) -> tuple[str, bytes]:
        """The answer in the media type that is given for its form: "select", "ask" or "graph"."""
        deadline = time.monotonic() + self.limits.seconds
        with _holding(self._admitted, 0):
            while True:
                try:
                    with _holding(self._running, self.limits.seconds), self._worker() as worker:
                        kind, body, due = worker.answer(
                            self.limits, query, dataset, media_types, self.limits.answer_bytes
                        )
                except BehindError:
                    self._await_cache(deadline)
                else:
                    if due and not self._failure:
                        self._start_building()
                    return kind, body

    def keep_up(self) -> None:
        """Start to build the cache if it is due, and raise why the last build failed."""
        failure = self._failure
        if self._cache.needs_building():
            self._start_building()
            if failure:
                raise StorageError(failure)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in list(self._all):
                self._retire(worker)
        self._cache.sweep()

    @contextmanager
    def _worker(self) -> Iterator[_Worker]:
        with self._lock:
            while self._idle and self._idle[-1].process.poll() is not None:
                self._retire(self._idle.pop())
            worker = self._idle.pop() if self._idle else self._hire()
        try:
            yield worker
            worker.usual_memory = worker.usual_memory or worker.megabytes
        finally:  # a process keeps the memory that a large query took
            most = min(worker.usual_memory, self.limits.megabytes) + self.limits.megabytes / 2
            if worker.process.poll() is None and worker.megabytes < most:
                self._idle.append(worker)
            else:
                self._retire(worker)

    def _hire(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise StorageError("The server is stopping; try again when it is back.")
            self._all.add(worker := _Worker(self._path))
            return worker

    def _retire(self, worker: _Worker) -> None:
        self._all.discard(worker)
        worker.stop()

    def _start_building(self) -> threading.Thread:
        with self._lock:
            if not (self._builder and self._builder.is_alive()):
                self._builder = threading.Thread(target=self._build, args=[self._hire()], daemon=True)
                self._builder.start()
            return self._builder

    def _build(self, worker: _Worker) -> None:
        worker.ask("build")
        self._progress = -1
        while (reply := worker.replies.get())[0] == "progress":
            if reply[1] // 0.1 > self._progress // 0.1:
                log.info("Indexing for SPARQL: %.0f%%.", 100 * reply[1])
            self._progress = reply[1]
        self._failure = "" if reply[0] == "done" else str(reply[1] or "Indexing was cut short; try again.")
        self._retire(worker)

    def _await_cache(self, deadline: float) -> None:
        (builder := self._start_building()).join(max(0, deadline - time.monotonic()))
        if builder.is_alive():
            raise StorageError(f"The index is being built, and is {max(0, self._progress):.0%} done; try again soon.")
        if self._failure:
            raise StorageError(self._failure)


@contextmanager
def _holding(places: threading.Semaphore, seconds: float) -> Iterator[None]:
    if not places.acquire(timeout=seconds):
        raise BusyError("Too many queries are waiting; try again soon.")
    try:
        yield
    finally:
        places.release()
