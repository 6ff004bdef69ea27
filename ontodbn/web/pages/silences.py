"""All that is silenced now, and the small forms of templates/silencing.html."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from flask import flash, g, redirect
from flask.typing import ResponseReturnValue
from pydantic import Field

from ontodbn.kb.silences import Kind, Silence
from ontodbn.web.context import account, service
from ontodbn.web.filters import when
from ontodbn.web.pages.views import Data, Fields, action, done, page, pages


class Returning(Fields):
    kind: Kind
    name: str
    back: str = ""


class Quieting(Returning):
    reason: str = ""
    hours: Annotated[float, Field(gt=0, le=10**4)] = 24
    until: datetime | None = None


class TakingBack(Returning):
    mistaken: bool = False


@pages.app_template_global()
def silences_of(name: str, kind: Literal["symptom", "sensor"]) -> list[Silence]:
    """One query serves all the controls of a page."""
    if "silences" not in g:
        g.silences = {}
        for each in service().kb.silences.find():
            g.silences.setdefault((each.name, "sensor" if each.kind == "bad" else "symptom"), []).append(each)
    return list(g.silences.get((name, kind), ()))


@page("/silenced", "silenced.html")
def silenced() -> Data:
    model, measurements = service().model.compiled, service().intake.catalogue.by_key

    def described(each: Silence) -> Data:
        if each.kind == "bad" and (measurement := measurements.get(each.name)):
            return {"label": measurement.label, "machine": measurement.machine}
        if each.kind != "bad" and (node := model.network.index.get(each.name)) is not None:
            return {"label": model.elements[node].label, "machine": model.machines[node]}
        return {"label": "no longer in the model", "machine": ""}

    return {"silences": [vars(each) | described(each) for each in service().kb.silences.find()]}


def _back(form: Returning, message: str) -> ResponseReturnValue:
    if not re.fullmatch(r"/(?![/\\])[!-~]*", form.back):  # only to a page of this server
        return done(message, "pages.silenced")
    flash(message)
    return redirect(form.back, 303)


@action("/silenced", "technician", silenced)
def silence(form: Quieting) -> ResponseReturnValue:
    silencing, until = service().silencing, form.until or datetime.now(UTC) + timedelta(hours=form.hours)
    if form.kind == "bad":
        made = silencing.mark_bad(form.name, form.reason, account().name)
        return _back(form, f"{made.name} is marked as bad, and counts as unknown until it is marked as good.")
    act = silencing.shelve if form.kind == "shelved" else silencing.acknowledge
    made = act(form.name, form.reason, until, account().name)
    effect = " It opens no new case meanwhile." * (form.kind == "shelved")
    return _back(form, f"{made.name} is {form.kind} until {when(made.until or '')}.{effect}")


@action("/silenced/take-back", "technician", silenced)
def take_back(form: TakingBack) -> ResponseReturnValue:
    service().silencing.take_back(form.kind, form.name, account().name, mistaken=form.mistaken)
    if form.kind == "bad":
        return _back(form, f"{form.name} counts again{'' if form.mistaken else ' from its next reading'}.")
    return _back(form, f"{form.name} is no longer {form.kind}.")
