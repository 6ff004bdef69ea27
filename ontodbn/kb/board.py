"""Look up machines by their state, and the cases and work orders on them."""

import json
import sqlite3
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from ontodbn.compiler import Compiled
from ontodbn.kb.case import Case, read_case, read_cases
from ontodbn.kb.machines import REPORTS_LAST, read_sightings, seconds
from ontodbn.kb.orders import WorkOrder
from ontodbn.kb.roster import roster
from ontodbn.kb.sightings import Sighting, State, is_running

MOST_WORDS = 10  # of a search
_STATES: dict[State, str] = {  # in the worklist's order
    "case": "busy = 1",
    "flagged": "busy = 0 AND verdict = 'flagged' AND due >= :now",
    "silent": "busy = 0 AND (verdict = 'silent' OR due < :now)",
    "partial": "busy = 0 AND verdict IN ('partial', 'healthy') AND due >= :now"
    " AND (verdict = 'partial' OR first_due < :now)",
    "stopped": "busy = 0 AND verdict = 'stopped' AND due >= :now",
    "healthy": "busy = 0 AND verdict = 'healthy' AND due >= :now AND first_due >= :now",
}
_STATE = "CASE " + " ".join(f"WHEN {condition} THEN '{state}'" for state, condition in _STATES.items()) + " END"
_AMONG = "IN (SELECT value FROM json_each(:names))"


@dataclass(frozen=True)
class Machine:
    name: str
    label: str
    state: State
    heard: str | None  # when it was last observed
    overdue: bool
    running: bool | None
    detail: str


class Board:
    """One moment's view of the served model's machines. With `search`, of those that have all its words."""

    def __init__(self, connection: sqlite3.Connection, model: Compiled, search: str = "") -> None:
        self._connection, self._roster = connection, roster(model)
        self._words = {f"word{k}": word for k, word in enumerate(search.casefold().split()[:MOST_WORDS])}
        self._values = {"version": model.version, "now": time.time(), **self._words}

    def _select(self, query: str, **values: object) -> sqlite3.Cursor:
        return self._connection.execute(query, self._values | values)

    def _matching(self, text: str) -> str:
        return "".join(f" AND instr({text}, :{word})" for word in self._words)

    def _in_state(self, state: State) -> str:
        return f"FROM machine WHERE version = :version AND {_STATES[state]}{self._matching('words')}"

    def counts(self) -> dict[State, int]:
        if self._words:  # one pass over the words, where the index alone would do otherwise
            query = (
                f"SELECT {_STATE}, count(*) FROM machine WHERE +version = :version{self._matching('words')} GROUP BY 1"
            )
            return dict.fromkeys(_STATES, 0) | dict(self._select(query).fetchall())
        return {state: self._select(f"SELECT count(*) {self._in_state(state)}").fetchone()[0] for state in _STATES}

    def machines(self, state: State, limit: int, offset: int) -> list[Machine]:
        page = f"SELECT rowid {self._in_state(state)} ORDER BY rank LIMIT :limit OFFSET :offset"
        return self._machines(f"rowid IN ({page})", limit=limit, offset=offset)

    def named(self, names: Collection[str]) -> dict[str, Machine]:
        found = self._machines(f"name {_AMONG} AND +version = :version", names=json.dumps(list(names)))
        return {each.name: each for each in found}

    def sightings(self, machine: str) -> dict[str, Sighting]:
        """By variable. A report outweighs a detector, but one of nothing wrong counts only for a while."""
        found, oldest = read_sightings(self._connection, self._roster.place(machine)), time.time() - REPORTS_LAST
        current = (each for each in found if each.sensed or each.flagged or seconds(each.time) > oldest)
        return {each.name: each for each in sorted(current, key=lambda each: not each.sensed)}

    def overdue(self, keys: Collection[str]) -> set[str]:
        """Those of these measurements whose readings have stopped coming."""
        rows = self._select(f"SELECT key FROM pulse WHERE key {_AMONG} AND due < :now", names=json.dumps(list(keys)))
        return {key for (key,) in rows}

    def _machines(self, condition: str, **values: object) -> list[Machine]:
        query = f"SELECT name, place, {_STATE}, heard, due < :now FROM machine WHERE {condition} ORDER BY rank"
        machines = []
        for name, place, state, heard, overdue in self._select(query, **values).fetchall():
            sightings = read_sightings(self._connection, place) if heard else []
            last = datetime.fromtimestamp(heard, UTC).isoformat() if heard else None
            running, overdue = None if overdue else is_running(sightings), bool(heard and overdue)
            detail = _detail(state, sightings, bool(heard), overdue, name in self._roster.detectors)
            machines.append(Machine(name, self._roster.label(name), state, last, overdue, running, detail))
        return machines

    def _cases(self, closed: bool) -> str:
        condition = "WHERE status = 'closed'" if closed else "WHERE status != 'closed'"
        if not self._words:
            return condition
        words = self._matching("own.words || ' ' || ifnull(machine.words, '')")
        return f"""{condition} AND number IN (SELECT case_number FROM case_machine AS own
            LEFT JOIN machine ON name = own.machine WHERE active = {int(not closed)}{words})"""

    def count_cases(self, closed: bool) -> int:
        if closed and not self._words:  # none is ever deleted, and counting would take as long as the history is
            return int(self._select("SELECT ifnull(max(number), 0) FROM cases").fetchone()[0]) - self.count_cases(False)
        return int(self._select(f"SELECT count(*) FROM cases {self._cases(closed)}").fetchone()[0])

    def cases(self, closed: bool, limit: int, offset: int) -> list[Case]:
        order = "number DESC" if closed else "risk DESC, probability DESC, number"
        query = f"SELECT record FROM cases {self._cases(closed)} ORDER BY {order} LIMIT :limit OFFSET :offset"
        return [Case(**json.loads(record)) for (record,) in self._select(query, limit=limit, offset=offset)]

    def cases_on(self, machines: Collection[str], limit: int) -> list[Case]:
        """Those that are not closed, the riskiest first."""
        covering = (
            "SELECT case_number FROM case_machine WHERE active = 1 AND machine IN (SELECT value FROM json_each(?))"
        )
        clauses = f"WHERE number IN ({covering}) ORDER BY risk DESC, probability DESC, number LIMIT ?"
        return read_cases(self._connection, clauses, json.dumps(list(machines)), limit)

    def repairs(self, machine: str, since: str) -> list[Case]:
        """The cases that were closed with a fault found."""
        clauses = """WHERE number IN (SELECT case_number FROM case_machine WHERE machine = ?)
            AND json_extract(record, '$.outcome') IN ('confirmed', 'different')
            AND julianday(json_extract(record, '$.closed_at')) >= julianday(?)"""
        return read_cases(self._connection, clauses, machine, since)

    def count_history(self, machines: Collection[str], assets: Collection[str]) -> int:
        return int(self._past("SELECT count(*) FROM past", machines, assets).fetchone()[0])

    def history(
        self, machines: Collection[str], assets: Collection[str], limit: int, offset: int
    ) -> list[Case | WorkOrder]:
        """The cases that these machines have had and the work orders of these assets, the newest first."""
        rows = self._past(f"SELECT * FROM past ORDER BY 1 DESC, 2 DESC LIMIT {limit} OFFSET {offset}", machines, assets)
        return [
            WorkOrder(**json.loads(order)) if order else read_case(self._connection, number)
            for _, number, order in rows
        ]

    def _past(self, query: str, machines: Collection[str], assets: Collection[str]) -> sqlite3.Cursor:
        past = f"""SELECT DISTINCT since, case_number, NULL FROM case_machine WHERE machine {_AMONG} UNION ALL
            SELECT coalesce(nullif(json_extract(record, '$.opened'), ''), json_extract(record, '$.closed')), 0, record
            FROM work_order
            WHERE lower(json_extract(record, '$.asset')) IN (SELECT lower(value) FROM json_each(:assets))"""
        return self._select(
            f"WITH past AS ({past}) {query}", names=json.dumps([*machines]), assets=json.dumps([*assets])
        )


def _detail(state: State, sightings: Collection[Sighting], heard: bool, overdue: bool, watched: bool) -> str:
    if overdue:
        return "its readings have stopped coming" if watched else "nothing was reported lately"
    if not heard:
        return "no readings yet" if watched else "never observed, and no detector watches it"
    unknown = [each for each in sightings if not each.finding and (each.running is False) == (state == "stopped")]
    if state == "flagged":
        return next((str(each.finding["text"]) for each in sightings if each.flagged and each.finding), "")
    if state == "stopped":
        return next((each.why.rpartition(", but ")[2].partition(", within ")[0] for each in unknown), "")
    if unknown:
        return unknown[0].why
    words = {"partial": "some of its readings have stopped coming", "silent": "nothing is known of it at present"}
    return words.get(state, "no flag is up" if state == "healthy" else "")
