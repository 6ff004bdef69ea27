"""Transactions on the SQLite file, and bringing its format up to date."""

import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from ontodbn.errors import StorageError
from ontodbn.resources import KB

APPLICATION_ID = int.from_bytes(b"ODBN")
MIGRATIONS = sorted((KB / "migrations").glob("*.sql"))
SECONDS_TO_WAIT = 60  # for another writer
PRIVATE = 0o660  # for the owner and the group, since the file holds password hashes

_REMEDIES = {
    sqlite3.SQLITE_NOTADB: "name a knowledge base or a new file",
    sqlite3.SQLITE_CORRUPT: "restore it from a backup",
    sqlite3.SQLITE_BUSY: "close the program that is writing to it, and try again",
    sqlite3.SQLITE_FULL: "nothing was stored, so free some disk space and try again",
    sqlite3.SQLITE_IOERR: "free some disk space, or check the disk and its quota, and try again",
}
_SETTINGS = ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON", f"journal_size_limit = {64 << 20}")
_opening = threading.Lock()  # closing a new file drops the locks that any other thread has on it by then


class _Current(threading.local):
    connection: sqlite3.Connection | None = None


class Database:
    """Threads may share it. A transaction that begins inside another is part of that one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._absolute = path.absolute()  # SQLite takes the name :memory: for a database that is never saved
        self._current, self._idle, self._kept = _Current(), list[sqlite3.Connection](), False
        self._writer = threading.Lock()  # SQLite's own lock is polled, with sleeps that starve some threads
        self.trouble: str | None = None  # why the last write failed, until one succeeds

    def keep_open(self) -> None:
        """Reuse connections until `close`. Otherwise the file is whole and closed between transactions."""
        self._kept = True

    def close(self) -> None:
        self._kept = False
        while self._idle:
            self._idle.pop().close()

    @property
    def exists(self) -> bool:
        return self._absolute.is_file()

    @property
    def in_transaction(self) -> bool:
        return self._current.connection is not None

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return nullcontext(outer) if (outer := self._current.connection) else self._transaction(write=False)

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """A transaction that leaves nothing behind unless it ends well. The first one creates the file."""
        return nullcontext(outer) if (outer := self._current.connection) else self._transaction(write=True)

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[sqlite3.Connection]:
        if not write and not self.exists:
            raise StorageError(f"{self.path}: there is no such knowledge base; store a diagnosis with --kb first.")
        try:
            with self._writer if write else nullcontext(), self._connection() as connection:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
                connection.execute("COMMIT")
                if write:
                    self.trouble = None
        except sqlite3.Error as error:
            message = f"{self.path}: the knowledge base cannot be used ({error}); {remedy_for(error)}."
            if write:
                self.trouble = message
            raise StorageError(message) from None
        except zlib.error:
            raise StorageError(f"{self.path}: the knowledge base is damaged; restore it from a backup.") from None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        self._current.connection = connection
        try:
            yield connection
        finally:
            self._current.connection = None
            with suppress(sqlite3.Error):
                connection.rollback()
            # It is kept after a failure too, since a full disk may have no room to open the file again.
            if self._kept and not connection.in_transaction:
                self._idle.append(connection)
            else:
                connection.close()

    def _connect(self) -> sqlite3.Connection:
        with _opening:
            with suppress(OSError):  # it is there, or SQLite will say why it cannot be
                self._absolute.resolve().touch(PRIVATE, exist_ok=False)
            connection = sqlite3.connect(self._absolute, SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False)
        try:
            for setting in _SETTINGS:
                connection.execute(f"PRAGMA {setting}")
            if _pending(connection, self.path):
                migrate(connection, self.path, len(MIGRATIONS))
            _use_log(connection)
        except BaseException:
            connection.close()
            raise
        return connection


def remedy_for(error: sqlite3.Error) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return _REMEDIES.get(code, "check the path, its permissions and the disk")


def _pending(connection: sqlite3.Connection, path: Path, wanted: int | None = None) -> list[Path]:
    """The migrations that the file lacks. Its format version counts those that it has had."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise StorageError(f"{path}: the file is another program's database; name a knowledge base or a new file.")
    if version > len(MIGRATIONS):
        raise StorageError(f"{path}: a newer ontodbn wrote this knowledge base (format {version}); upgrade ontodbn.")
    return MIGRATIONS[version:wanted]


def migrate(connection: sqlite3.Connection, path: Path, wanted: int) -> None:
    connection.execute("BEGIN IMMEDIATE")
    for migration in _pending(connection, path, wanted):  # asked again under the lock, as another process may have won
        for statement in migration.read_text("utf-8").split(";\n"):
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {int(migration.name[:3])}")
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute("COMMIT")


def _use_log(connection: sqlite3.Connection) -> None:
    """Asked at every opening, since the process that made the file may have been killed just before it."""
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        # SQLite does not wait for this lock. The journal is as safe meanwhile, and the next opening switches.
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_READONLY):
            raise
