"""A case, and its row and graph."""

import json
import sqlite3
from dataclasses import dataclass, field
from typing import Any, Literal

from pyoxigraph import NamedNode

from ontodbn.errors import NotFoundError
from ontodbn.kb.episodes import Nodes
from ontodbn.kb.events import moment
from ontodbn.kb.graphs import pack, put_graph
from ontodbn.kb.machines import note_case
from ontodbn.kb.rdf import describe
from ontodbn.ontology import ODB, PROV, RDF, RDFS

Status = Literal["open", "checking", "ordered", "closed"]
Outcome = Literal["confirmed", "different", "nothing", "uninspected"]


@dataclass(frozen=True, kw_only=True)
class Case:
    """One episode on one machine. Faults and findings are given as names with their IRIs."""

    number: int
    iri: str
    status: Status = "open"
    since: str  # the time of its first readings, or else of its first diagnosis
    observed_at: str | None = None  # the time of its latest readings
    cleared_at: str | None = None  # when its last flag fell
    closed_at: str | None = None

    # What its latest diagnosis says.
    asset: str
    place: str
    machines: list[str]
    findings: Nodes
    conclusion: str
    probability: float
    faults: Nodes
    label: str
    risk: float | None
    next_step: str
    brief_step: str = ""  # the next check or else the action, in a few words
    label_probability: float = 0.0  # of the explanation that `label` names; of the least likely, if it names several
    signs: str = ""  # its flagged findings in a few words
    diagnosis: str  # with the answers to its checks
    basis: str  # without them

    # What people did.
    checks: list[dict[str, Any]] = field(default_factory=list)  # each with "findings" and "cannot"
    actions: list[dict[str, Any]] = field(default_factory=list)  # of its work order
    outcome: Outcome | None = None
    found: Nodes = field(default_factory=dict)
    ruled_out: Nodes = field(default_factory=dict)
    chances: dict[str, float] = field(default_factory=dict)  # of its proposed faults, when it was closed

    @property
    def answers(self) -> dict[str, Any]:
        return {name: finding for check in self.checks for name, finding in check["findings"].items()}

    @property
    def cannot(self) -> list[str]:
        return [name for check in self.checks for name in check["cannot"]]


def read_cases(connection: sqlite3.Connection, clauses: str, *values: object) -> list[Case]:
    return [
        Case(**json.loads(record)) for (record,) in connection.execute(f"SELECT record FROM cases {clauses}", values)
    ]


def read_case(connection: sqlite3.Connection, number: int) -> Case:
    if found := 0 < number < 2**63 and read_cases(connection, "WHERE number = ?", number):
        return found[0]
    raise NotFoundError(f"There is no case {number}; choose one from the list of cases.")


def save_case(connection: sqlite3.Connection, case: Case) -> Case:
    connection.execute(
        "INSERT INTO cases (number, record) VALUES (?, ?) ON CONFLICT DO UPDATE SET record = excluded.record",
        (case.number, json.dumps(vars(case), ensure_ascii=False)),
    )
    connection.execute("DELETE FROM case_finding WHERE case_number = ?", [case.number])
    if case.status != "closed" and not case.cleared_at:
        connection.executemany(
            "INSERT INTO case_finding VALUES (?, ?)", ((iri, case.number) for iri in case.findings.values())
        )
    words = " ".join([case.label, case.signs, *case.faults, *case.found])
    note_case(connection, case.number, {case.asset, *case.machines}, case.status != "closed", case.since, words)
    triples = describe(
        NamedNode(case.iri),
        (RDF.type, ODB.Case),
        (ODB.caseNumber, case.number),
        (ODB.asset, NamedNode(case.place) if case.asset else None),
        (ODB.status, case.status),
        (ODB.outcome, case.outcome),
        (PROV.startedAtTime, moment(case.since)),
        (ODB.clearedAt, moment(case.cleared_at)),
        (PROV.endedAtTime, moment(case.closed_at)),
        (ODB.latestDiagnosis, NamedNode(case.diagnosis)),
        (RDFS.label, case.label or None),
        (ODB.conclusion, case.conclusion),
        (ODB.faultProbability, case.probability),
        (ODB.risk, case.risk),
        (ODB.advice, case.next_step or None),
        (ODB.proposes, list(map(NamedNode, case.faults.values()))),
        (ODB.found, list(map(NamedNode, case.found.values()))),
        (ODB.ruledOut, list(map(NamedNode, case.ruled_out.values()))),
    )
    put_graph(connection, case.iri, "case", pack(triples.encode()))
    return case
