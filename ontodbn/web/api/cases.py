"""/api/cases"""

from typing import Any

from ontodbn.kb import Case, Event
from ontodbn.kb.case import Outcome
from ontodbn.kb.cases import Order, Selection
from ontodbn.web.api.diagnoses import Findings
from ontodbn.web.api.endpoints import Given, Page, Paging, Text, endpoint
from ontodbn.web.context import account, service


class Filter(Paging):
    status: Selection = "active"
    asset: str | None = None
    order: Order = "risk"


class Step(Given):
    note: Text = ""

    def arguments(self) -> dict[str, Any]:
        return self.model_dump() | {"by": account().name}


class Check(Step):
    findings: Findings = {}
    cannot: list[str] = []


class WorkOrder(Step):
    actions: list[str] | None = None


class CloseOut(Step):
    outcome: Outcome
    found: list[str] | None = None
    ruled_out: list[str] | None = None


@endpoint("GET", "/cases")
def list_cases(query: Filter) -> Page[Case]:
    """Cases, by default those that are not closed, the riskiest first."""
    with (kb := service().kb).database.reading():
        return query.page(kb.cases.find(**query.model_dump()), kb.cases.count(query.status, query.asset))


@endpoint("GET", "/cases/<int:number>")
def get_case(number: int) -> Case:
    """One case."""
    return service().kb.cases.get(number)


@endpoint("GET", "/cases/<int:number>/history")
def case_history(number: int) -> list[Event]:
    """Who did what and when, oldest first."""
    return service().kb.cases.history(number)


@endpoint("POST", "/cases/<int:number>/check", "technician")
def check_case(number: int, body: Check) -> Case:
    """Record what a check showed, or which checks cannot be made, and diagnose again."""
    return service().kb.cases.check(number, **body.arguments())


@endpoint("POST", "/cases/<int:number>/undo", "technician")
def undo_check(number: int, body: Step) -> Case:
    """Take back the last check."""
    return service().kb.cases.undo(number, **body.arguments())


@endpoint("POST", "/cases/<int:number>/order", "technician")
def order_work(number: int, body: WorkOrder) -> Case:
    """Order actions, by default those that fix the likeliest faults."""
    return service().kb.cases.order(number, **body.arguments())


@endpoint("POST", "/cases/<int:number>/close", "technician")
def close_case(number: int, body: CloseOut) -> Case:
    """Close a case. By default, confirmed finds the proposed faults, and nothing rules them out."""
    return service().kb.cases.close(number, **body.arguments())


@endpoint("POST", "/cases/<int:number>/reopen", "technician")
def reopen_case(number: int, body: Step) -> Case:
    """Take back a close-out."""
    return service().kb.cases.reopen(number, **body.arguments())


@endpoint("POST", "/cases/<int:number>/note", "technician")
def add_note(number: int, body: Step) -> Case:
    """Add a note to the case's history."""
    return service().kb.cases.note(number, **body.arguments())
