"""Announce new and worsened cases to the one address that the user has given."""

import hashlib
import json
import os
import sqlite3
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any

from ontodbn.errors import RemoteError
from ontodbn.kb.case import Case, read_case
from ontodbn.service.live.sources import address
from ontodbn.service.service import Service
from ontodbn.wording import printable

HOW_TO_LOG_IN = "set ONTODBN_WEBHOOK_TOKEN in the environment"
SECONDS_TO_ANSWER, LONGEST_PAUSE, MOST_AT_ONCE = 10, 60, 20
LIKELIER, RISKIER = 0.15, 1.5
_FIELDS = "number iri status asset since observed_at cleared_at conclusion probability risk next_step"

Extent = dict[str, Any]  # how bad a case is: its probability, its risk, and the level of each flagged finding


class Webhook:
    """The cases are the outbox. What each was last announced with is stored only once the receiver has answered."""

    def __init__(self, service: Service, url: str) -> None:
        self._service, self._database = service, service.kb.database
        self._url = address(url, ["http", "https"], "https://example.org/hook", HOW_TO_LOG_IN)
        self._name = f"{self._url.scheme}://{self._url.netloc}"  # the rest is often a key
        self._key = hashlib.sha256(f"webhook {url}".encode()).hexdigest()
        self._pause, self._due, self._failure = 0.5, 0.0, tuple[str, ...]()
        with self._database.writing() as connection:  # a new address is not told of the past
            query = "INSERT OR IGNORE INTO outbox (endpoint, sent) SELECT ?, ifnull(max(number), 0) FROM diagnosis"
            if connection.execute(query, [self._key]).rowcount:
                for case in service.kb.cases.find(limit=-1):
                    self._remember(connection, case, self._extent(case))
        service.every(0.5, "webhook", self._keep_up)

    def _keep_up(self) -> None:
        if time.monotonic() < self._due:
            raise RemoteError(*self._failure)
        query = """SELECT case_number, max(diagnosis) AS last FROM case_diagnosis INDEXED BY case_diagnosis_by_diagnosis
            WHERE diagnosis > (SELECT sent FROM outbox WHERE endpoint = ?) GROUP BY case_number ORDER BY last"""
        with self._database.reading() as connection:
            changed = connection.execute(query, [self._key]).fetchall()
        if not changed:
            return
        until = changed[:MOST_AT_ONCE][-1][1]
        try:
            for number in (number for number, last in changed if last <= until):
                self._announce(number)
        except RemoteError as error:
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            self._due, self._failure = time.monotonic() + self._pause, error.args
            raise
        with self._database.writing() as connection:
            connection.execute("UPDATE outbox SET sent = ? WHERE endpoint = ?", (until, self._key))

    def _announce(self, number: int) -> None:
        with self._database.reading() as connection:
            case, query = (
                read_case(connection, number),
                "SELECT extent FROM announced WHERE endpoint = ? AND number = ?",
            )
            row = connection.execute(query, (self._key, number)).fetchone()
        if case.status == "closed":
            return
        extent, before = self._extent(case), json.loads(row[0]) if row else None
        if before and not _is_worse(extent, before):
            return
        event = "worsened" if before else "opened"
        self._post(
            {
                "id": hashlib.sha256(f"{case.iri} {before}".encode()).hexdigest()[:32],
                "event": event,
                "text": f"Case {number} on {case.asset or 'the plant'} has {event}. {case.conclusion}",
                "case": {key: getattr(case, key) for key in _FIELDS.split()}
                | {"faults": list(case.faults), "findings": list(case.findings)},
            }
        )
        with self._database.writing() as connection:
            self._remember(connection, case, _worst(extent, before or extent))

    def _remember(self, connection: sqlite3.Connection, case: Case, extent: Extent) -> None:
        connection.execute("REPLACE INTO announced VALUES (?, ?, ?)", (self._key, case.number, json.dumps(extent)))

    def _extent(self, case: Case) -> Extent:
        """A finding's level is how far its state lies from the normal one, in the order of the model's states."""
        levels, network = dict.fromkeys(case.findings, 1), self._service.model.network
        for finding in self._service.kb.diagnoses.get(case.basis)["findings"]:
            if (name := finding["name"]) in levels and name in network.index:
                states, normal = network[name].states, network[name].normal
                if (state := finding.get("flag") or finding["state"]) in states and normal in states:
                    levels[name] = abs(states.index(state) - states.index(normal))
        return {"probability": case.probability, "risk": case.risk or 0, "levels": levels}

    def _post(self, message: dict[str, Any]) -> None:
        """http.client follows no redirect and uses no proxy, so nothing goes to another address."""
        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        path = (self._url.path or "/") + (f"?{self._url.query}" if self._url.query else "")
        headers = {"Content-Type": "application/json", "Idempotency-Key": message["id"], "User-Agent": "ontodbn"}
        if token := os.environ.get("ONTODBN_WEBHOOK_TOKEN", "").strip():
            headers["Authorization"] = f"Bearer {token}"
        try:
            with closing(kind(self._url.netloc, timeout=SECONDS_TO_ANSWER)) as connection:
                connection.request("POST", path, json.dumps(message), headers)
                status = connection.getresponse().status
        except OSError as error:
            trouble = printable(f"does not answer ({error.strerror or error})")
            raise RemoteError(self._name, trouble, "check that the webhook's receiver is running") from None
        except (HTTPException, ValueError) as error:  # whose text may quote the token
            trouble = f"cannot be talked to ({type(error).__name__})"
            raise RemoteError(self._name, trouble, "check the webhook's address and token") from None
        if not 200 <= status < 300:
            remedy = HOW_TO_LOG_IN if status in (401, 403) else "give its final address, and check its log"
            raise RemoteError(self._name, f"refused an announcement with HTTP status {status}", remedy)
        self._pause = 0.5


def _is_worse(now: Extent, before: Extent) -> bool:
    return bool(
        now["probability"] > before["probability"] + LIKELIER
        or now["risk"] > RISKIER * before["risk"]
        or any(level > before["levels"].get(name, 0) for name, level in now["levels"].items())
    )


def _worst(one: Extent, other: Extent) -> Extent:
    """So that a flag which comes and goes is announced once."""
    levels = other["levels"] | {name: max(level, other["levels"].get(name, 0)) for name, level in one["levels"].items()}
    return {key: max(one[key], other[key]) for key in ("probability", "risk")} | {"levels": levels}
