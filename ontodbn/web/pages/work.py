"""A case's work order, with its exports, and its close-out."""

from typing import Literal

from flask import Response
from flask.typing import ResponseReturnValue

from ontodbn.errors import NotFoundError
from ontodbn.kb import Case, Event
from ontodbn.kb.case import Outcome
from ontodbn.kb.cases import nodes_of
from ontodbn.kb.sparql.queries import Table
from ontodbn.web.context import service
from ontodbn.web.pages.explaining import MOST_EXPLAINED, Explanation, Focus
from ontodbn.web.pages.steps import Step, case_data, chosen, take
from ontodbn.web.pages.views import Data, action, done, page, pages

MOST_OFFERED, MOST_EVIDENCE = 8, 8  # suspects in the forms; findings of each kind on an order


class Ordering(Step):
    actions: list[str] = []


class CloseOut(Step):
    outcome: Outcome
    proposed: list[str] = []  # as the form showed them, since new readings may have changed them meanwhile
    also_found: str | None = None


@page("/cases/<int:number>/order", "work_order.html")
def work_order(number: int) -> Data:
    case, data = case_data(number)
    data |= {"order": _order(case, data["events"]), "choices": []}
    if case.status == "closed":
        return data
    shown, model = Explanation(case.diagnosis, Focus.on(case)), service().kb.cases.model(case)
    advice = [each["advice"] for each in shown.advised() if each.get("advice")]
    recommended, suspects = {action["name"] for each in advice for action in each["actions"]}, _suspects(shown, case)
    for name, task in service().kb.cases.actions(number).items():
        fixes = {fault: suspects.get(fault) for fault in (model.elements[node].name for node in task.nodes)}
        data["choices"].append(task.to_dict() | {"fixes": fixes, "recommended": name in recommended})
    data["choices"].sort(key=lambda each: (not each["recommended"], -max(p or 0 for p in each["fixes"].values())))
    return data | {"conclusion": shown.conclusion, "check_first": any(each["next_check"] for each in advice)}


def _suspects(shown: Explanation, case: Case) -> dict[str, float]:
    """The proposed faults and the likeliest others, each with its own probability."""
    suspects = {name for incident in shown.incidents for name in incident["suspects"]}
    ranked = [name for name in shown.faults if name in suspects][:MOST_OFFERED]
    return {name: shown.faults[name]["probability"] for name in (*case.faults, *ranked) if name in shown.faults}


def _order(case: Case, events: list[Event]) -> Data | None:
    """The latest order, with the evidence as it stood then."""
    if (event := next((each for each in reversed(events) if each.kind == "ordered"), None)) is None:
        return None
    shown = Explanation(event.details.get("diagnosis", case.diagnosis), Focus.on(case))
    groups = [shown.evidence(incident) for incident in shown.incidents[:MOST_EXPLAINED]]
    evidence = {kind: [row for each in groups for row in each[kind]] for kind in ("for", "against", "unexplained")}

    def total(key: Literal["cost", "hours"]) -> float | None:
        """Of the figures that the model states."""
        return sum(stated) if (stated := [each[key] for each in case.actions if each[key] is not None]) else None

    return {
        "by": event.by,
        "time": event.time,
        "note": event.note,
        "actions": case.actions,
        "cost": total("cost"),
        "hours": total("hours"),
        "needs_shutdown": any(each["needs_shutdown"] for each in case.actions),
        "conclusion": shown.conclusion,
        "evidence": {
            kind: [row["text"] for row in shown.rows(rows, most=MOST_EVIDENCE)]
            + [f"and {len(rows) - MOST_EVIDENCE:,} more"] * (len(rows) > MOST_EVIDENCE)
            for kind, rows in evidence.items()
        },
        "diagnosis": shown.stored["id"],
        "model_version": shown.model.version,
    }


@pages.get("/cases/<int:number>/order.csv")
def work_order_csv(number: int) -> Response:
    """A row for each action, or one for an order that is only a note."""
    case, data = case_data(number)
    if (order := _order(case, data["events"])) is None:
        raise NotFoundError(f"Case {number} has no work order; order the work first.")
    shared = {
        "case": number,
        "asset": case.asset,
        "status": case.status,
        "ordered_at": order["time"],
        "by": order["by"],
    }
    reasons = {"note": order["note"], "diagnosis": order["conclusion"], "evidence": "\n".join(order["evidence"]["for"])}
    keys = ("name", "label", "cost", "hours", "needs_shutdown")
    rows = [
        [*shared.values(), *map(each.get, keys), "\n".join(each.get("steps", ())), *reasons.values()]
        for each in order["actions"] or [{}]
    ]
    table = Table([*shared, "action", *keys[1:], "steps", *reasons], rows)
    saved_as = {"Content-Disposition": f"attachment; filename=work-order-{number}.csv"}
    return Response(table.for_spreadsheets(), mimetype="text/csv", headers=saved_as)


@action("/cases/<int:number>/order", "technician", work_order)
def place_order(number: int, form: Ordering) -> ResponseReturnValue:
    take("order", number, form, actions=form.actions)
    return done("The work is ordered.", "pages.work_order", number=number)


@page("/cases/<int:number>/close", "close_out.html")
def close_out(number: int) -> Data:
    case, data = case_data(number)
    model, suspects = service().kb.cases.model(case), _suspects(Explanation(case.diagnosis, Focus.on(case)), case)
    faults = (model.elements[node].name for node in nodes_of(model, case) if node in model.faults)
    return data | {
        "suspects": {name: chance for name, chance in suspects.items() if name in model.network.index},
        "other_faults": [name for name in faults if name not in suspects],
    }


@action("/cases/<int:number>/close", "technician", close_out)
def close_case(number: int, form: CloseOut) -> ResponseReturnValue:
    marks = chosen("fault:") | ({form.also_found: "found"} if form.also_found else {})
    # The outcome speaks for the proposed faults only where none of them is marked, so that the rest stay unknown.
    implied = {"confirmed": "found", "nothing": "ruled_out"}.get(form.outcome)
    if implied and marks.keys().isdisjoint(form.proposed):
        marks = dict.fromkeys(form.proposed, implied) | marks
    found, ruled_out = ([name for name, mark in marks.items() if mark == each] for each in ("found", "ruled_out"))
    take("close", number, form, outcome=form.outcome, found=found, ruled_out=ruled_out)
    return done(f"Case {number} is closed.", "pages.close_out", number=number)


@action("/cases/<int:number>/reopen", "technician", close_out)
def reopen_case(number: int, form: Step) -> ResponseReturnValue:
    take("reopen", number, form)
    return done(f"Case {number} is open again.", "pages.case", number=number)
