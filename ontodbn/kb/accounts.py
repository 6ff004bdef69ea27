"""Accounts and their tokens. Neither a password nor a token is stored, only its hash."""

import hashlib
import re
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

from ontodbn.errors import NotFoundError, QueryError
from ontodbn.kb.database import Database
from ontodbn.kb.events import SYSTEM

Role = Literal["viewer", "technician", "engineer"]  # each may do all that those before it may
ROLES: tuple[Role, ...] = get_args(Role)
SHORTEST_PASSWORD = 10
LOGIN_SECONDS = 12 * 3600


@dataclass(frozen=True)
class Account:
    name: str
    role: Role

    def may_act_as(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Account]:
        with self._database.reading() as connection:
            return [Account(*row) for row in connection.execute("SELECT name, role FROM account ORDER BY name")]

    def exist(self) -> bool:
        with self._database.reading() as connection:
            return bool(connection.execute("SELECT 1 FROM account LIMIT 1").fetchone())

    def put(self, name: str, role: Role, password: str | None = None) -> None:
        """Add an account, or change its role. A new password ends its logins, and None keeps the old one."""
        if not re.fullmatch(r"\w[\w.@ -]{0,63}", name := name.strip()) or name.lower() == SYSTEM:
            raise QueryError(f"{name!r} cannot name an account; use up to 64 letters, digits, spaces and . @ _ -")
        if role not in ROLES:
            raise QueryError(f"There is no role {role!r}; use {' or '.join(ROLES)}.")
        if password is not None and len(password) < SHORTEST_PASSWORD:
            raise QueryError(f"The password is too short; use at least {SHORTEST_PASSWORD} characters.")
        hashed = password and _password_hash(password)
        with self._database.writing() as connection:
            connection.execute(
                """INSERT INTO account VALUES (?1, ?2, ?3)
                ON CONFLICT DO UPDATE SET role = ?2, password = ifnull(?3, password)""",
                (name, role, hashed),
            )
            if hashed:
                connection.execute("DELETE FROM token WHERE account = ? AND expires IS NOT NULL", [name])

    def remove(self, name: str) -> None:
        with self._changing(name) as (connection, name):
            connection.execute("DELETE FROM account WHERE name = ?", [name])

    def new_token(self, name: str, seconds: float | None = None) -> str:
        token = "odb_" + secrets.token_urlsafe(32)
        with self._changing(name) as (connection, name):
            connection.execute("DELETE FROM token WHERE expires < ?", [time.time()])
            row = (_digest(token), name, seconds and time.time() + seconds)
            connection.execute("INSERT INTO token VALUES (?, ?, ?)", row)
        return token

    def revoke(self, name: str) -> int:
        """End all of an account's tokens and logins, and count them."""
        with self._changing(name) as (connection, name):
            return connection.execute("DELETE FROM token WHERE account = ?", [name]).rowcount

    def log_in(self, name: str, password: str) -> str | None:
        """A token that lasts for a shift, if the password is right. An unknown name takes as long to refuse."""
        from werkzeug.security import check_password_hash

        with self._database.reading() as connection:
            (hashed,) = connection.execute("SELECT max(password) FROM account WHERE name = ?", [name]).fetchone()
        return (
            self.new_token(name, LOGIN_SECONDS)
            if check_password_hash(hashed or _decoy(), password) and hashed
            else None
        )

    def log_out(self, token: str) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM token WHERE hash = ?", [_digest(token)])

    def holder(self, token: str) -> Account | None:
        with self._database.reading() as connection:
            query = (
                "SELECT name, role FROM token JOIN account ON name = account WHERE hash = ? AND ifnull(expires > ?, 1)"
            )
            row = connection.execute(query, (_digest(token), time.time())).fetchone()
        return Account(*row) if row else None

    @contextmanager
    def _changing(self, name: str) -> Iterator[tuple[sqlite3.Connection, str]]:
        """A transaction, and the account's name as it is stored."""
        self.exist()  # which refuses a file that is not there, where writing would make it
        with self._database.writing() as connection:
            if not (row := connection.execute("SELECT name FROM account WHERE name = ?", [name.strip()]).fetchone()):
                raise NotFoundError(f"There is no account {name!r}; `ontodbn account list` shows them.")
            yield connection, row[0]


def _digest(token: str) -> str:
    """A token is random and long, so it needs no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()


def _password_hash(password: str) -> str:
    from werkzeug.security import generate_password_hash

    return generate_password_hash(password)


@cache
def _decoy() -> str:
    return _password_hash(secrets.token_hex())
