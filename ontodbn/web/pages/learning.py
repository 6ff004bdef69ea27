"""Learn from the knowledge base, and offer the result as a proposal."""

from typing import Literal

from flask.typing import ResponseReturnValue
from pydantic import Field

from ontodbn import learn
from ontodbn.errors import OntodbnError
from ontodbn.learn.gathering import WEEK
from ontodbn.learn.gathering import Data as Sources
from ontodbn.service.proposals import propose
from ontodbn.web.context import service
from ontodbn.web.pages.changes import offer
from ontodbn.web.pages.model import about
from ontodbn.web.pages.views import Data, Fields, action, page


class Lesson(Fields):
    what: Literal["parameters", "links"] = "parameters"
    weight: float | None = Field(None, gt=0)
    hours: float | None = Field(None, gt=0)
    period: float = Field(WEEK, gt=0)


@page("/model/learn", "model/learn.html")
def model_learn() -> Data:
    cases = service().kb.cases
    return about(service().model.compiled) | {"closed": cases.count("closed"), "active": cases.count(), "period": WEEK}


@action("/model/learn", "engineer", model_learn)
def learn_model(form: Lesson) -> ResponseReturnValue:
    model, kb = service().model, service().kb
    sources = Sources(kb=kb, hours=form.hours, period=form.period)
    learned: learn.Links | learn.Parameters
    if form.what == "links":
        learned = learn.links(model, weight=form.weight, **sources)
        estimates, effect = (
            [each.strength for each in learned.suggestions],
            [each.evidence for each in learned.suggestions],
        )
    else:
        learned = learn.parameters(model, weight=form.weight, **sources)
        estimates = sorted(learned.estimates.values(), key=lambda each: -each.cases)
        effect = learned.held_out.sentences if learned.held_out else ["There are too few cases to hold any out."]
    if not estimates:
        nothing = "call for no new link" if form.what == "links" else "say nothing about any number"
        raise OntodbnError(" ".join([f"The cases so far {nothing}.", *learned.sources, *learned.notes]))
    proposal = propose(kb.versions, model.version, {f"learned-{form.what}.ttl": learned.turtle.encode()})
    return offer(
        proposal, [*learned.sources, *learned.notes], {"effect": effect, "estimates": list(map(vars, estimates))}
    )
