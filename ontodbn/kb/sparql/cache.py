"""The part of the index that lies on disk: an Oxigraph store of the graphs up to some number.

Oxigraph allows a store one writer, and no reader beside it. So a finished store is never opened again. Each process
works on a copy of its own, whose large files are hard links.
"""

import hashlib
import os
import shutil
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyoxigraph
from pyoxigraph import DefaultGraph, NamedNode, Quad, RdfFormat, Store, parse

from ontodbn.kb.backups import Progress
from ontodbn.kb.database import Database
from ontodbn.kb.graphs import Graph, graphs_after

MOST_BEHIND = 4 * 2**20  # compressed bytes of graphs, or about 1,000 diagnoses, that are left to each process to load
BYTES_AT_ONCE = 48 * 2**20  # of N-Triples, which bounds the memory of a build


class Position(NamedTuple):
    """A graph's number, and a mark that tells this file's history up to there from any other."""

    number: int = 0
    mark: str = ""

    @classmethod
    def at(cls, connection: sqlite3.Connection, number: int = 2**63 - 1) -> "Position":
        """Each write adds a diagnosis or an event, which has a random IRI and is never replaced."""
        query = "SELECT iri FROM graph WHERE number <= ? AND kind != 'case' ORDER BY number DESC LIMIT 1"
        (last,) = connection.execute("SELECT ifnull(max(number), 0) FROM graph").fetchone()
        seal = repr((connection.execute(query, [number]).fetchone(), pyoxigraph.__version__))
        return cls(min(number, last), hashlib.sha256(seal.encode()).hexdigest()[:24])

    def is_in(self, connection: sqlite3.Connection) -> bool:
        return not self.number or self == self.at(connection, self.number)

    def is_behind(self, connection: sqlite3.Connection, times: int = 1) -> bool:
        query = "SELECT total(size) FROM (SELECT length(triples) AS size FROM graph WHERE number > ? LIMIT 50000)"
        return bool(connection.execute(query, [self.number]).fetchone()[0] > times * MOST_BEHIND)


def quads(graph: Graph, named: bool = False) -> Iterator[Quad]:
    """Blank nodes keep their names, so that a rule that is run again knows those that it made."""
    parsed = parse(graph.triples, RdfFormat.N_TRIPLES, lenient=True)
    return (
        (Quad(quad.subject, quad.predicate, quad.object, NamedNode(graph.iri)) for quad in parsed) if named else parsed
    )


def said_of(store: Store, iri: str) -> set[Quad]:
    return set(store.quads_for_pattern(NamedNode(iri), None, None, DefaultGraph()))


class Copy:
    """A folder that goes with this object. Its lock tells it from one that a killed process left."""

    def __init__(self, parent: Path) -> None:
        folder = Path(tempfile.mkdtemp(prefix="copy-", dir=parent))
        self.path, lock = folder / "store", _file_lock(folder / "lock")
        lock.acquire()
        self.remove = weakref.finalize(self, self._remove, folder, lock)

    @staticmethod
    def _remove(folder: Path, lock: Any) -> None:
        lock.release()
        shutil.rmtree(folder, ignore_errors=True)


class Cache:
    """Only its owner can read the folder, so each user has one."""

    def __init__(self, database: Database) -> None:
        self._database, file = database, database.path.absolute()
        self.folder = file.with_name(f"{file.name}-index-{os.getuid() if hasattr(os, 'getuid') else 0}")

    def position(self, connection: sqlite3.Connection) -> Position:
        """Of the newest store that fits the file."""
        names = (path.name.split("-") for path in self.folder.glob("[0-9]*-*"))
        found = (Position(int(number), mark) for number, mark, *_ in names if number.isdigit())
        return max((position for position in found if position.is_in(connection)), default=Position())

    def copy(self, connection: sqlite3.Connection) -> tuple[Position, Copy]:
        self.sweep()
        with self._lock("folder"):
            position, copy = self.position(connection), Copy(self.folder)
            if position.number:
                (self._path(position) / "CURRENT").stat()  # without which Oxigraph would take the store for a new one
                shutil.copytree(self._path(position), copy.path, copy_function=_link)
            return position, copy

    def sweep(self) -> None:
        """Remove the copies of processes that have ended."""
        for folder in self.folder.glob("copy-*"):
            with self._lock("folder"), suppress(TimeoutError, FileNotFoundError):
                with _file_lock(folder / "lock", seconds=0):
                    pass
                shutil.rmtree(folder, ignore_errors=True)

    def discard(self) -> None:
        for path in self.folder.glob("[0-9]*-*"):
            with self._lock("folder"):
                shutil.rmtree(path, ignore_errors=True)

    def needs_building(self) -> bool:
        with self._database.reading() as connection:
            return self.position(connection).is_behind(connection)

    def build(self, on_progress: Progress) -> None:
        """Bring a copy up to date and put it in place, unless another process has just done so."""
        on_progress(0)
        with self._lock("build"), self._database.reading() as connection:
            if not self.position(connection).is_behind(connection):
                on_progress(1)
                return
            (start, copy), end = self.copy(connection), Position.at(connection)
            try:
                _fill(copy.path, connection, start.number, end.number, on_progress)
                with self._lock("folder"):
                    outdated = list(self.folder.glob("[0-9]*-*"))
                    copy.path.rename(self._path(end))
                    for path in outdated:
                        shutil.rmtree(path, ignore_errors=True)
            finally:
                copy.remove()
        on_progress(1)

    def _path(self, position: Position) -> Path:
        return self.folder / f"{position.number}-{position.mark}"

    def _lock(self, name: str) -> Any:
        self.folder.mkdir(0o700, exist_ok=True)
        self.folder.chmod(0o700)
        return _file_lock(self.folder / f"{name}.lock")


def _file_lock(path: Path, seconds: float = -1) -> Any:
    from filelock import FileLock  # a small knowledge base needs none

    return FileLock(path, timeout=seconds, thread_local=False)


def _link(source: str, target: str) -> None:
    """Table files are never changed. Not every file system has hard links."""
    if source.endswith(".sst"):
        with suppress(OSError):
            return os.link(source, target)
    shutil.copyfile(source, target)
    return None


def _fill(path: Path, connection: sqlite3.Connection, start: int, end: int, on_progress: Progress) -> None:
    store, batch = Store(path), bytearray()
    for graph in graphs_after(connection, start):
        if graph.kind == "model":
            store.extend(quads(graph, named=True))
        else:
            for quad in said_of(store, graph.iri) if graph.kind == "case" and start else ():
                store.remove(quad)
            batch += graph.triples
        if len(batch) > BYTES_AT_ONCE or graph.number == end:
            store.bulk_load(bytes(batch), RdfFormat.N_TRIPLES, lenient=True)
            batch.clear()
            on_progress(0.9 * (graph.number - start) / (end - start))
    store.flush()
    store.optimize()  # or else each copy would compact its own files
