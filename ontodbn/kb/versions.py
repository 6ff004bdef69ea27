"""The versions of models, with their files, and which of them is served."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

from ontodbn.compiler import Compiled, compile_ontology
from ontodbn.errors import ConflictError, NotFoundError
from ontodbn.kb.database import Database
from ontodbn.kb.events import Event, log_event, now, read_events
from ontodbn.kb.graphs import pack, put_graph
from ontodbn.kb.machines import enrol
from ontodbn.kb.rdf import model_graph, model_iri
from ontodbn.ontology.loading import restore_ontology

MOST_KEPT = 4  # compiled again and held in memory


@dataclass(frozen=True)
class Version:
    version: str
    stored_at: str
    files: list[str]
    served: bool


class Versions:
    """A version is a hash of a model's files. Any unique start of it will do as its name."""

    def __init__(self, database: Database, language: str | None = None) -> None:
        self._database, self._language = database, language
        self._alive = WeakValueDictionary[str, Compiled]()
        self._compile = lru_cache(MOST_KEPT)(self._compile_again)

    def all(self) -> list[Version]:
        """Newest first."""
        with self._database.reading() as connection:
            rows = connection.execute("SELECT version, stored_at FROM model ORDER BY stored_at DESC").fetchall()
            served, names = self.served(), "SELECT name FROM model_file WHERE version = ? ORDER BY rowid"
            return [
                Version(version, time, [name for (name,) in connection.execute(names, [version])], version == served)
                for version, time in rows
            ]

    def files(self, version: str) -> dict[str, bytes]:
        """The files as their authors saved them."""
        with self._database.reading() as connection:
            query = "SELECT name, ifnull(original, content) FROM model_file WHERE version = ? ORDER BY rowid"
            return dict(connection.execute(query, [self._in_full(connection, version)]))

    def compiled(self, version: str) -> Compiled:
        if model := self._alive.get(version):
            return model
        with self._database.reading() as connection:
            version = self._in_full(connection, version)
        return self._alive.get(version) or self._alive.setdefault(version, self._compile(version))

    def remember(self, model: Compiled) -> None:
        """While the model lives, its version is not compiled again from the stored files."""
        self._alive.setdefault(model.version, model.whole)

    def served(self, kind: str | None = None) -> str | None:
        """The version that was served last, or the last that was "loaded" from files."""
        if not self._database.exists:
            return None
        with self._database.reading() as connection:
            query = "SELECT max(number), details FROM event WHERE kind = ?"
            rows = (connection.execute(query, [each]).fetchone() for each in ([kind] if kind else ["loaded", "served"]))
            _, details = max((row for row in rows if row[0]), default=(0, None))
        return json.loads(details)["version"] if details else None

    def last_used(self) -> str | None:
        """The version that made the latest diagnosis."""
        with self._database.reading() as connection:
            (_, version) = connection.execute("SELECT max(number), version FROM diagnosis").fetchone()
        return str(version) if version else None

    def history(self) -> list[Event]:
        with self._database.reading() as connection:
            return read_events(connection, "kind IN ('loaded', 'served')")

    def edits(self, version: str) -> dict[str, str]:
        """The digests of a version's files that are not the engineer's, each with that of the one it replaces or ""."""
        query = """SELECT json_extract(details, '$.edits') FROM event WHERE json_extract(details, '$.version') = ?
            AND kind IN ('loaded', 'served') AND (kind = 'loaded' OR json_extract(details, '$.edits') IS NOT NULL)
            ORDER BY number DESC"""
        with self._database.reading() as connection:
            (edits,) = connection.execute(query, [version]).fetchone() or [None]
        return dict(json.loads(edits or "{}"))

    @contextmanager
    def unmoved(self, version: str | None) -> Iterator[None]:
        """A transaction that starts only if this version is still the served one."""
        with self._database.writing():
            if (served := self.served()) not in (None, version):
                raise ConflictError(
                    f"Version {served} has been served meanwhile; look at it, and make the change again."
                )
            yield

    def serve(
        self,
        model: Compiled | str,
        by: str | None = None,
        note: str = "",
        kind: str = "served",
        edits: Mapping[str, str] | None = None,
    ) -> str:
        """Serve a new model, or roll back to a stored version. A running server follows within a second."""
        model = self.compiled(model) if isinstance(model, str) else model
        with self._database.writing() as connection:
            self.use(connection, model)
            enrol(connection, model)
            log_event(
                connection, kind, by, note, None, version=model.version, **({} if edits is None else {"edits": edits})
            )
        return model.version

    def use(self, connection: sqlite3.Connection, model: Compiled) -> None:
        """Store a version if it is new, and make it the one of its family that queries see."""
        self.remember(model := model.whole)
        known = connection.execute("SELECT in_use FROM model WHERE version = ?", [model.version]).fetchone()
        if not known:
            _insert(connection, model)
        if not known or not known[0]:
            connection.execute("UPDATE model SET in_use = version = ? WHERE family = ?", [model.version, model.family])

    def _in_full(self, connection: sqlite3.Connection, version: str) -> str:
        found = connection.execute("SELECT version FROM model WHERE instr(version, ?) = 1", [version or " "]).fetchall()
        if len(found) != 1:
            raise NotFoundError(f"No one version starts with {version!r}; `ontodbn kb versions` lists them.")
        return str(found[0][0])

    def _compile_again(self, version: str) -> Compiled:
        with self._database.reading() as connection:
            query = "SELECT name, content, path, original FROM model_file WHERE version = ? ORDER BY rowid"
            rows = connection.execute(query, [version]).fetchall()
        paths = {name: Path(path) for name, _, path, _ in rows if path}
        ontology = restore_ontology({name: content for name, content, *_ in rows}, paths, self._language)
        ontology.originals = {name: original for name, *_, original in rows if original}
        return compile_ontology(ontology)


def _insert(connection: sqlite3.Connection, model: Compiled) -> None:
    ontology, version = model.ontology, model.version
    connection.execute(
        "INSERT INTO model (version, family, stored_at, prefixes) VALUES (?, ?, ?, ?)",
        (version, model.family, now(), json.dumps(ontology.prefixes)),
    )
    connection.executemany(
        "INSERT INTO model_file (version, name, content, path, original) VALUES (?, ?, ?, ?, ?)",
        (
            (version, name, content, str(ontology.paths.get(name, "")), ontology.originals.get(name))
            for name, content in ontology.files.items()
        ),
    )
    put_graph(connection, model_iri(version).value, "model", pack(model_graph(model)))
