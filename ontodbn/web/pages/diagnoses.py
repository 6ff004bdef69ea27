"""The diagnosis page, of a case or of one stored diagnosis, and a case's list of diagnoses."""

from functools import partial
from typing import Annotated, Any

from flask import g, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from ontodbn.diagnosis.records import Record
from ontodbn.errors import QueryError
from ontodbn.kb import Hit
from ontodbn.web.context import service, wants_json
from ontodbn.web.pages.explaining import MOST_EXPLAINED, Explanation, Focus
from ontodbn.web.pages.paging import Listing, Paging
from ontodbn.web.pages.steps import Step, case_data, take
from ontodbn.web.pages.views import Data, Fields, action, done, page
from ontodbn.workbench.incident_diagram import best_explanation, draw_incident

MOST_ROWS, MOST_SIMILAR, MOST_RECENT, DIAGNOSES_PER_PAGE = 6, 4, 3, 20


class View(Fields):
    assume: Annotated[list[str], Field(max_length=200)] = []  # NAME=STATE, or NAME= to withdraw a finding
    first: str | None = None  # a finding whose incident is to lead
    full: bool = False

    @property
    def assumed(self) -> dict[str, str | None]:
        return {name: state or None for name, _, state in (each.partition("=") for each in self.assume)}


class StoredView(View):
    case: int | None = None  # to show only its incidents


@page("/cases/<int:number>", "diagnosis.html")
def case(number: int, query: View) -> Data:
    kb, (case, data) = service().kb, case_data(number)
    return {
        **data,
        **_explained(case.diagnosis, Focus.on(case), query, "pages.case", number=number),
        "precedents": kb.cases.precedents(case),
        "similar": _past(like=number),
        "diagnoses": [{"id": name, "time": time} for name, time in kb.cases.filed(number, MOST_RECENT)],
        "diagnosis_count": kb.diagnoses.count(number),
    }


@page("/diagnoses/<name>", "diagnosis.html")
def diagnosis(name: str, query: StoredView) -> Data:
    focus = None if query.case is None else Focus.on(service().kb.cases.get(query.case))
    data = _explained(name, focus, query, "pages.diagnosis", name=name, case=query.case)
    findings = [each for incident in data["incidents"] for each in incident["findings"]]
    return data | {"similar": _past(findings=findings) if findings else []}


@page("/cases/<int:number>/diagnoses", "case_diagnoses.html")
def case_diagnoses(number: int, query: Listing) -> Data:
    kb, (case, data) = service().kb, case_data(number)
    paging = Paging.of(query.page, kb.diagnoses.count(number), DIAGNOSES_PER_PAGE)
    filed = kb.cases.filed(number, DIAGNOSES_PER_PAGE, paging.offset)
    shown = (Explanation(name, Focus.on(case)) for name, _ in filed)
    return data | {
        "diagnoses": [_origin(each.stored) | {"conclusion": each.conclusion} for each in shown],
        "paging": paging,
    }


@action("/cases/<int:number>/note", "technician", case)
def note_case(number: int, form: Step) -> ResponseReturnValue:
    take("note", number, form)
    return done(None, "pages.case", number=number, _anchor="history")


def _explained(stored: str, focus: Focus | None, view: View, endpoint: str, **place: Any) -> Data:
    assumed = view.assumed
    try:
        shown = Explanation(stored, focus, tuple(assumed.items()), view.first)
    except QueryError as error:
        if wants_json() or not assumed:
            raise
        g.error, assumed = f"That what-if cannot be worked out, so this is the stored diagnosis. {error}", {}
        shown = Explanation(stored, focus, (), view.first)
    recorded = shown.recorded

    def address(changes: dict[str, str | None] | None = None, **options: Any) -> str:
        """This page with other assumptions. To assume what was stored is to assume nothing."""
        kept = {
            n: s for n, s in (assumed | (changes or {})).items() if n not in (changes or {}) or s != recorded.get(n)
        }
        given: Data = {"assume": [f"{name}={state or ''}" for name, state in kept.items()], "first": view.first}
        given |= {"full": 1 if view.full else None, **options}
        return url_for(endpoint, **place, **given)

    def source(name: str) -> str:
        return url_for("pages.variable", name=name, version=shown.model.version)

    most, chances = None if view.full else MOST_ROWS, {name: each["probability"] for name, each in shown.faults.items()}
    calm = [] if shown.incidents else shown.nearby([focus.machine] if focus else None)
    return {
        "diagnosis": _origin(shown.stored),
        "conclusion": shown.conclusion,
        "caveat": shown.caveat,
        "what_if": [
            {"name": name, "label": shown[name].label, "state": state, "stored": recorded.get(name)}
            for name, state in assumed.items()
        ],
        "incidents": [_in_full(shown, incident, most) for incident in shown.advised()],
        "other_incidents": [
            {key: each[key] for key in ("conclusion", "machines", "findings")}
            for each in shown.incidents[MOST_EXPLAINED:]
        ],
        "findings": {"count": len(calm), "rows": shown.rows(({"name": name} for name in calm), most=most and 4 * most)},
        "_shown": shown,
        "_address": address,
        "_source": source,
        "_draw": partial(draw_incident, shown.model, chances=chances, findings=shown.findings, link=source),
    }


def _origin(record: Record) -> Data:
    return {key: record[key] for key in ("id", "stored_at", "time", "model_version", "cases")}


def _in_full(shown: Explanation, incident: Record, most: int | None) -> Data:
    groups, weights = shown.evidence(incident), incident.get("weights", ())
    complete = len(incident["hypotheses"]) == 2 ** len(incident["suspects"])
    return incident | {
        "best": best_explanation(incident),
        "covered": 1.0 if complete else min(sum(each["probability"] for each in incident["hypotheses"]), 1.0),
        "evidence": {
            key: {"count": len(each), "rows": shown.rows(each, weights, most)} for key, each in groups.items()
        },
    }


def _past(**resembling: Any) -> list[Hit]:
    """Work orders, and cases that were inspected and share a finding: a word in common is too little."""
    hits = service().kb.similar(**resembling, top=5 * MOST_SIMILAR)
    return [hit for hit in hits if hit.kind == "order" or (hit.findings and hit.outcome not in (None, "uninspected"))][
        :MOST_SIMILAR
    ]
