"""Copies of a knowledge base, which appear whole or not at all."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ontodbn.errors import ConflictError, StorageError
from ontodbn.kb.database import PRIVATE, Database, remedy_for

Progress = Callable[[float], None]
_COMPANIONS = ("-wal", "-shm", "-journal")


def back_up(database: Database, target: Path, overwrite: bool, on_progress: Progress) -> None:
    with (
        database.reading() as connection,
        new_file(target, overwrite, database.path) as draft,
        closing(sqlite3.connect(draft)) as copy,
    ):
        connection.execute("SELECT * FROM sqlite_schema").fetchall()  # fixes the moment, or each write would restart it
        connection.backup(copy, pages=4096, progress=lambda _, left, total: on_progress(1 - left / total))
        if not is_sound(copy):
            raise StorageError(f"{database.path}: the knowledge base is damaged; restore it from an earlier backup.")


def is_sound(connection: sqlite3.Connection) -> bool:
    try:
        whole = connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
        return whole and not connection.execute("PRAGMA foreign_key_check").fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_CORRUPT:
            return False
        raise


@contextmanager
def new_file(target: Path, overwrite: bool, source: Path | None = None) -> Iterator[Path]:
    """An empty file in a private folder, which becomes `target` if all ends well. It is as private as `source`."""
    try:
        _check_free(target, overwrite, source)
        with TemporaryDirectory(prefix=".ontodbn-", dir=target.absolute().parent) as folder:
            (draft := Path(folder, "draft")).touch(PRIVATE)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if source:
                draft.chmod(source.stat().st_mode & (PRIVATE if source.stat().st_gid == draft.stat().st_gid else 0o600))
            _check_free(target, overwrite, source)
            draft.replace(target)
        if os.name == "posix":  # the new name must outlast a power cut too
            os.fsync(parent := os.open(target.absolute().parent, os.O_RDONLY))
            os.close(parent)
    except OSError as error:
        remedy = "check its folder, and that the disk has room"
        raise StorageError(f"{target}: the file cannot be written ({error.strerror}); {remedy}.") from None
    except sqlite3.Error as error:
        raise StorageError(f"{target}: the file cannot be made ({error}); {remedy_for(error)}.") from None


def _check_free(target: Path, overwrite: bool, source: Path | None) -> None:
    if source and (
        target.resolve() in [Path(f"{source.resolve()}{ending}") for ending in _COMPANIONS]
        or (target.exists() and target.samefile(source))
    ):
        raise ConflictError(f"{target}: the file is the knowledge base itself; name another.")
    if os.path.lexists(target) and not (overwrite and target.is_file()):
        raise ConflictError(f"{target}: the file exists; name another{', or give --force' if source else ''}.")
    if logs := [log for ending in _COMPANIONS if (log := Path(f"{target}{ending}")).exists()]:
        raise ConflictError(f"{target}: {logs[0].name} shows that a knowledge base is in use there; name another file.")
