"""Transactions on the SQLite file, and bringing its format up to date."""

import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from ontodbn.errors import StorageError
from ontodbn.resources import KB

APPLICATION_ID = int.from_bytes(b"ODBN")
MIGRATIONS = sorted((KB / "migrations").glob("*.sql"))
SECONDS_TO_WAIT = 60  # for another writer

_REMEDIES = {
    sqlite3.SQLITE_NOTADB: "name a knowledge base or a new file",
    sqlite3.SQLITE_CORRUPT: "restore it from a backup",
    sqlite3.SQLITE_BUSY: "close the program that is writing to it, and try again",
    sqlite3.SQLITE_FULL: "nothing was stored, so free some disk space and try again",
}


class _Current(threading.local):
    connection: sqlite3.Connection | None = None


class Database:
    """Threads may share it. A transaction that begins inside another is part of that one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._absolute = path.absolute()  # SQLite takes the name :memory: for a database that is never saved
        self._current, self._idle, self._kept = _Current(), list[sqlite3.Connection](), False
        self._writer = threading.Lock()  # SQLite's own lock is polled, with sleeps that starve some threads

    def keep_open(self) -> None:
        """Reuse connections until `close`. Otherwise the file is whole and closed between transactions."""
        self._kept = True

    def close(self) -> None:
        self._kept = False
        while self._idle:
            self._idle.pop().close()

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return nullcontext(outer) if (outer := self._current.connection) else self._transaction(write=False)

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """A transaction that leaves nothing behind unless it ends well. The first one creates the file."""
        return nullcontext(outer) if (outer := self._current.connection) else self._transaction(write=True)

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[sqlite3.Connection]:
        if not write and not self._absolute.is_file():
            raise StorageError(f"{self.path}: there is no such knowledge base; store a diagnosis with --kb first.")
        try:
            with self._writer if write else nullcontext(), self._connection() as connection:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
                connection.execute("COMMIT")
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            remedy = _REMEDIES.get(code, "check the path, its permissions and the disk")
            raise StorageError(f"{self.path}: the knowledge base cannot be used ({error}); {remedy}.") from None
        except zlib.error:
            raise StorageError(f"{self.path}: the knowledge base is damaged; restore it from a backup.") from None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            connection, fresh = self._idle.pop(), False
        except IndexError:
            connection = sqlite3.connect(self._absolute, SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False)
            fresh = True
        try:
            if fresh:
                connection.execute("PRAGMA synchronous = FULL")
                connection.execute("PRAGMA foreign_keys = ON")
                if _pending(connection, self.path):
                    _migrate(connection, self.path)
            self._current.connection = connection
            yield connection
        except BaseException:
            connection.close()  # which rolls back
            raise
        finally:
            self._current.connection = None
        if self._kept:
            self._idle.append(connection)
        else:
            connection.close()


def _pending(connection: sqlite3.Connection, path: Path) -> list[Path]:
    """The migrations that the file lacks. Its format version counts those that it has had."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise StorageError(f"{path}: the file is another program's database; name a knowledge base or a new file.")
    if version > len(MIGRATIONS):
        raise StorageError(f"{path}: a newer ontodbn wrote this knowledge base (format {version}); upgrade ontodbn.")
    return MIGRATIONS[version:]


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    connection.execute("BEGIN IMMEDIATE")
    for migration in _pending(connection, path):  # asked again under the lock, since another process may have won
        for statement in migration.read_text("utf-8").split(";\n"):
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {int(migration.name[:3])}")
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute("COMMIT")
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        # SQLite does not wait for this lock. The journal is as safe meanwhile, and whoever holds it switches next.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
