"""Finding cases, and the steps that people take on them."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal, get_args

from ontodbn.bayes import Findings
from ontodbn.compiler import Compiled
from ontodbn.compiler.tasks import Task
from ontodbn.diagnosis import Diagnosis
from ontodbn.diagnosis.advice.whatif import fault_node
from ontodbn.errors import ConflictError, QueryError, sentence_end, suggest
from ontodbn.kb.case import Case, Outcome, Status, read_case, read_cases, save_case
from ontodbn.kb.database import Database
from ontodbn.kb.diagnoses import Diagnoses
from ontodbn.kb.episodes import Nodes, nodes_named
from ontodbn.kb.events import Event, log_event, now, read_events
from ontodbn.kb.filing import answered, with_answers
from ontodbn.kb.versions import Versions
from ontodbn.ontology import ODB
from ontodbn.wording import listing

Selection = Literal["active", "all"] | Status  # active is all but closed
Order = Literal["risk", "newest"]
_ORDERS = {"risk": "risk DESC, probability DESC, number", "newest": "number DESC"}


class Cases:
    """Each step takes who acts, by default this program's user, and a note. It returns the case as it then is."""

    def __init__(self, database: Database, versions: Versions, diagnoses: Diagnoses) -> None:
        self._database, self._versions, self._diagnoses = database, versions, diagnoses

    def get(self, number: int) -> Case:
        with self._database.reading() as connection:
            return read_case(connection, number)

    def find(
        self,
        status: Selection = "active",
        asset: str | None = None,
        order: Order = "risk",
        limit: int = -1,
        offset: int = 0,
    ) -> list[Case]:
        condition, values = _selecting(status, asset)
        with self._database.reading() as connection:
            return read_cases(
                connection, f"{condition} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?", *values, limit, offset
            )

    def count(self, status: Selection = "active", asset: str | None = None) -> int:
        condition, values = _selecting(status, asset)
        with self._database.reading() as connection:
            return int(connection.execute(f"SELECT count(*) FROM cases {condition}", values).fetchone()[0])

    def history(self, number: int) -> list[Event]:
        with self._database.reading() as connection:
            return read_events(connection, "case_number = ?", read_case(connection, number).number)

    def filed(self, number: int, limit: int, offset: int = 0) -> list[tuple[str, str]]:
        """The ids of a case's diagnoses and when they were stored, newest first. It reads none of their records."""
        query = """SELECT replace(iri, 'urn:uuid:', ''), stored_at FROM case_diagnosis JOIN diagnosis
            ON number = diagnosis WHERE case_number = ? ORDER BY diagnosis DESC LIMIT ? OFFSET ?"""
        with self._database.reading() as connection:
            return connection.execute(query, [number, limit, offset]).fetchall()

    def precedents(self, case: Case) -> list[Case]:
        """The earlier cases on its machine that found a fault which it found or else proposes, newest first."""
        clauses = """WHERE place = ? AND number < ? AND EXISTS (SELECT 1 FROM json_each(record, '$.found')
            WHERE value IN (SELECT value FROM json_each(?))) ORDER BY number DESC"""
        with self._database.reading() as connection:
            return read_cases(connection, clauses, case.place, case.number, json.dumps(case.found or case.faults))

    def diagnosis(self, number: int) -> Diagnosis:
        """From the case's latest findings and its answers."""
        return answered(self._diagnoses, case := self.get(number), self.model(case))

    def actions(self, number: int) -> dict[str, Task]:
        """Those that fix a fault on the case's machines, by name."""
        model = self.model(case := self.get(number))
        faults = filter(model.faults.__contains__, nodes_of(model, case))
        return {task.name: task for task in model.tasks.serving(ODB.fixes, faults, model.elements)}

    def check(
        self,
        number: int,
        findings: Findings | None = None,
        cannot: Collection[str] = (),
        by: str | None = None,
        note: str = "",
    ) -> Case:
        """Record what a check showed, or the checks that cannot be made, and diagnose again."""
        if not findings and not cannot:
            raise QueryError("The check has no result; give findings, or name a check that cannot be made.")
        check = {"findings": dict(findings or {}), "cannot": _names(cannot)}
        with self._changing(number) as (connection, case):
            case = replace(
                case, checks=[*case.checks, check], status="checking" if case.status == "open" else case.status
            )
            case = with_answers(connection, self._diagnoses, case, self.model(case))
            log_event(connection, "checked", by, note, case, **check)
            return save_case(connection, case)

    def undo(self, number: int, by: str | None = None, note: str = "") -> Case:
        """Take back the last check."""
        with self._changing(number) as (connection, case):
            if not case.checks:
                raise ConflictError(f"Case {number} has no check to undo.")
            log_event(connection, "undone", by, note, case, **case.checks[-1])
            status = "open" if case.status == "checking" and len(case.checks) == 1 else case.status
            case = replace(case, checks=case.checks[:-1], status=status)
            return save_case(connection, with_answers(connection, self._diagnoses, case, self.model(case), always=True))

    def order(self, number: int, actions: Collection[str] | None = None, by: str | None = None, note: str = "") -> Case:
        """Order actions by name, by default those that fix the likeliest faults. The note can describe other work."""
        with self._changing(number) as (connection, case):
            known, model = self.actions(number), self.model(case)
            if actions is None:
                likely = {model.network.index.get(name) for name in case.faults}
                actions = [name for name, task in known.items() if likely.intersection(task.nodes)]
            if unknown := [name for name in _names(actions) if name not in known]:
                raise QueryError(
                    f"Case {number} has no action {unknown[0]!r}; {sentence_end(suggest(unknown[0], known))}"
                )
            if not actions and not note.strip():
                raise QueryError("The work order is empty; name an action, or describe the work in a note.")
            log_event(connection, "ordered", by, note, case, actions=_names(actions), diagnosis=case.diagnosis)
            tasks = [known[name].to_dict() for name in _names(actions)]
            return save_case(connection, replace(case, status="ordered", actions=tasks))

    def close(
        self,
        number: int,
        outcome: Outcome,
        found: Collection[str] | None = None,
        ruled_out: Collection[str] | None = None,
        by: str | None = None,
        note: str = "",
    ) -> Case:
        """By default "confirmed" finds the proposed faults and "nothing" rules them out. The rest stay unknown."""
        with self._changing(number) as (connection, case):
            model = self.model(case)
            present = case.faults if found is None and outcome == "confirmed" else _faults(model, found)
            absent = case.faults if ruled_out is None and outcome == "nothing" else _faults(model, ruled_out)
            _check_outcome(outcome, present, absent, note)
            log_event(connection, "closed", by, note, case, outcome=outcome, found=[*present], ruled_out=[*absent])
            closed = replace(case, status="closed", outcome=outcome, found=present, ruled_out=absent, closed_at=now())
            faults = self._diagnoses.get(case.diagnosis)["faults"]
            chances = {each["name"]: each["probability"] for each in faults if each["name"] in case.faults}
            return save_case(connection, replace(closed, chances=chances))

    def reopen(self, number: int, by: str | None = None, note: str = "") -> Case:
        """Take back a close-out."""
        with self._database.writing() as connection:
            if (case := read_case(connection, number)).status != "closed":
                raise ConflictError(f"Case {number} is not closed, so there is nothing to reopen.")
            log_event(connection, "reopened", by, note, case)
            ordered = any(event.kind == "ordered" for event in self.history(number))
            status: Status = "ordered" if ordered else "checking" if case.checks else "open"
            return save_case(
                connection,
                replace(case, status=status, outcome=None, found={}, ruled_out={}, chances={}, closed_at=None),
            )

    def note(self, number: int, note: str, by: str | None = None) -> Case:
        if not note.strip():
            raise QueryError("The note is empty; write something in it.")
        with self._database.writing() as connection:
            log_event(connection, "noted", by, note, case := read_case(connection, number))
            return case

    @contextmanager
    def _changing(self, number: int) -> Iterator[tuple[sqlite3.Connection, Case]]:
        with self._database.writing() as connection:
            if (case := read_case(connection, number)).status == "closed":
                raise ConflictError(f"Case {number} is closed; reopen it first.")
            yield connection, case

    def model(self, case: Case) -> Compiled:
        """The version in use of the model that made the case, unless it lacks one of its variables or checks."""
        with self._database.reading() as connection:
            made, current = connection.execute(
                """SELECT made.version, current.version FROM diagnosis JOIN model AS made USING (version)
                JOIN model AS current ON current.family = made.family AND current.in_use WHERE iri = ?""",
                [case.basis],
            ).fetchone()
        model = self._versions.compiled(current)
        fits = all(name in model.network.index for name in (*case.findings, *case.answers))
        fits &= all(name in model.network.index or name in model.check_names for name in case.cannot)
        return model if fits else self._versions.compiled(made)


def nodes_of(model: Compiled, case: Case) -> list[int]:
    """The variables on a case's machines, and those on none."""
    return sorted(node for machine in {case.asset, *case.machines, ""} for node in model.on_machine.get(machine, ()))


def _selecting(status: Selection, asset: str | None) -> tuple[str, Sequence[str]]:
    if status not in (known := ("active", "all", *get_args(Status))):
        raise QueryError(f"No case is {status!r}; {sentence_end(suggest(status, known))}")
    condition = {"active": "status != 'closed'", "all": "1"}.get(status, f"status = '{status}'")
    return (f"WHERE {condition}", ()) if asset is None else (f"WHERE asset = ? AND +{condition}", (asset,))


def _names(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _faults(model: Compiled, names: Collection[str] | None) -> Nodes:
    return nodes_named(model, (model.elements[fault_node(model, name)].name for name in _names(names or ())))


def _check_outcome(outcome: Outcome, found: Nodes, ruled_out: Nodes, note: str) -> None:
    if outcome not in get_args(Outcome):
        raise QueryError(f"There is no outcome {json.dumps(outcome)}; use {' or '.join(get_args(Outcome))}.")
    if both := [name for name in found if name in ruled_out]:
        raise QueryError(f"{listing(both)} cannot be both found and ruled out; keep one.")
    if not found and (outcome == "confirmed" or (outcome == "different" and not note.strip())):
        raise QueryError("No fault is named; say which was found, or describe a different one in a note.")
    if (found and outcome == "nothing") or ((found or ruled_out) and outcome == "uninspected"):
        raise QueryError(f"The outcome {outcome} does not fit the faults that are named; choose another, or drop them.")
