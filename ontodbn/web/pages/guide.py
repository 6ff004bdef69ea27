"""The guided check: one check at a time, until none is worth its cost."""

from flask.typing import ResponseReturnValue

from ontodbn.diagnosis import Incident
from ontodbn.diagnosis.advice.guidance import Question, next_check, recommendation
from ontodbn.web.context import service
from ontodbn.web.pages.explaining import MOST_EXPLAINED, Focus
from ontodbn.web.pages.steps import Step, case_data, chosen, take
from ontodbn.web.pages.views import Data, Fields, action, done, page


class Reach(Fields):
    shutdown: bool = False


class Answer(Step, Reach):
    cannot: list[str] = []  # the check, when it cannot be made at all
    asked: list[str] = []  # its variables


@page("/cases/<int:number>/check", "guide.html")
def guide(number: int, query: Reach) -> Data:
    case, data = case_data(number)
    data |= {"shutdown": query.shutdown, "check": None, "questions": [], "incidents": []}
    if case.status == "closed":
        return data
    diagnosis = service().kb.cases.diagnosis(number).under(shutdown=query.shutdown, cannot=case.cannot)
    incidents, model = Focus.on(case).among(diagnosis), diagnosis.model
    if due := next_check(incidents):
        incident, check = due
        data["check"] = check.to_dict() | {"saving": incident.advice.savings.get(check.name)}
        data["questions"] = [Question.about(model.elements[model.network.index[name]]) for name in check.reveals]
    return data | {"incidents": list(map(_standing, incidents[:MOST_EXPLAINED])), "caveat": diagnosis.caveat}


def _standing(incident: Incident) -> Data:
    return {
        "conclusion": incident.conclusion,
        "doubt": incident.doubt.text,
        "checks": incident.advice.check_text,
        "need_shutdown": [check.task.label for check in incident.advice.checks if not check.allowed],
        "recommendation": recommendation(incident),
    }


@action("/cases/<int:number>/check", "technician", guide)
def answer_check(number: int, form: Answer) -> ResponseReturnValue:
    findings = {} if form.cannot else chosen("state:")
    take("check", number, form, findings=findings, cannot=form.cannot or [n for n in form.asked if n not in findings])
    return done(None, "pages.guide", number=number, shutdown=1 if form.shutdown else None)


@action("/cases/<int:number>/undo", "technician", guide)
def undo_answer(number: int, form: Answer) -> ResponseReturnValue:
    take("undo", number, form)
    return done("The answer is taken back.", "pages.guide", number=number, shutdown=1 if form.shutdown else None)
