"""Take the step that a form asks for on a case, once however often the form is sent."""

from typing import Annotated, Any

from flask import request
from pydantic import Field

from ontodbn.errors import ConflictError
from ontodbn.kb import Case
from ontodbn.kb.cases import nodes_of
from ontodbn.ontology import ODB
from ontodbn.web.context import account, service
from ontodbn.web.pages.views import Data, Fields

_EVENTS = {
    "check": "checked",
    "undo": "undone",
    "order": "ordered",
    "close": "closed",
    "reopen": "reopened",
    "note": "noted",
}


class Step(Fields):
    seen: Annotated[int, Field(ge=0)]  # how many events the case had when the form was shown
    note: Annotated[str, Field(max_length=10_000)] = ""


def take(step: str, number: int, form: Step, **details: Any) -> None:
    """Call a method of `Cases`, unless this very step was taken since the form was shown. Any other is a conflict."""
    kb, by = service().kb, account().name
    with kb.database.writing():
        since = kb.cases.history(number)[form.seen :]
        for event in since:
            same = all(event.details.get(key) == value for key, value in details.items())
            if same and (event.kind, event.by, event.note) == (_EVENTS[step], by, form.note):
                return
        if step != "note" and (others := [event for event in since if event.kind != "noted"]):
            raise ConflictError(
                f"Nothing was saved, because {others[-1].by} has changed the case since this form was shown;"
                " look at it as it is now, and send the form again."
            )
        getattr(kb.cases, step)(number, by=by, note=form.note, **details)


def chosen(prefix: str) -> dict[str, str]:
    """The choices made in the fields whose names are this prefix and a variable's name."""
    return {key.removeprefix(prefix): value for key, value in request.form.items() if key.startswith(prefix) and value}


def case_data(number: int) -> tuple[Case, Data]:
    """What every page of a case needs, as of one moment."""
    with (kb := service().kb).database.reading():
        case, events = kb.cases.get(number), kb.cases.history(number)
    model = kb.cases.model(case)

    def label(name: str) -> str:
        """Of a variable, a check or an action. One that the model has lost keeps its name."""
        if name in model.network.index:
            return model.elements[model.network.index[name]].label
        nodes = nodes_of(model, case)
        tasks = (task for key in (ODB.fixes, ODB.reveals) for task in model.tasks.serving(key, nodes, model.elements))
        return next((task.label for task in tasks if task.name == name), name)

    return case, {"case": case, "events": events, "_label": label, "_may_work": account().may_act_as("technician")}
