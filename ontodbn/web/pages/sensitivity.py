"""Which of the model's numbers a conclusion rests on."""

from pydantic import Field

from ontodbn.compiler import Compiled
from ontodbn.diagnosis.advice.sensitivity import Bar, Sensitivity
from ontodbn.errors import NotFoundError, QueryError, TooLargeError
from ontodbn.model import Model
from ontodbn.web.context import service
from ontodbn.web.pages.model import OfVersion, about, find
from ontodbn.web.pages.views import Data, page, with_error


class Study(OfVersion):
    case: int | None = None
    diagnosis: str | None = None
    target: str | None = Field(None, max_length=500)


@page("/model/sensitivity", "model/sensitivity.html")
def sensitivity(query: Study) -> Data:
    kb, diagnosis = service().kb, None
    if query.case is not None:
        diagnosis = kb.cases.diagnosis(query.case)
    elif query.diagnosis:
        diagnosis = kb.diagnoses.reproduce(query.diagnosis)
    compiled = diagnosis.model if diagnosis else query.compiled
    data = about(compiled) | {"case": query.case, "diagnosis": query.diagnosis}
    data["_choices"] = [each.name for each in diagnosis.faults[:50]] if diagnosis else []
    try:
        if diagnosis:
            data["conclusion"] = diagnosis.conclusion
            return data | _tornado(compiled, diagnosis.sensitivity(query.target))
        if query.target:
            name, equals, state = (
                (query.target, "", "") if query.target in compiled.network.index else query.target.partition("=")
            )
            name = find(compiled, name.strip())[1][0].name
            return data | _tornado(part := compiled.around([name]), Model(part).sensitivity(name + equals + state))
    except (QueryError, TooLargeError, NotFoundError) as error:
        return data | with_error(error)
    return data | {"cases": [{"number": c.number, "asset": c.asset, "label": c.label} for c in kb.cases.find(limit=10)]}


def _tornado(compiled: Compiled, study: Sensitivity) -> Data:
    bars, centre = study.tornado(), study.probability
    owners: dict[object, str] = {each.node: each.term.name for each in compiled.declarations}
    for element in compiled.elements:
        owners |= dict.fromkeys((element.numbers, *(cause.strength for cause in element.causes)), element.term.name)

    def row(bar: Bar) -> Data:
        statement = bar.parameter.statement
        return bar.to_dict() | {"variable": owners.get(statement) or owners.get(statement.subject)}

    return {
        "target": study.target,
        "probability": centre,
        "has_hypotheses": bool(len(study.suspects)),
        "tornado": list(map(row, bars)),
        "_widest": max((abs(end - centre) for bar in bars for end in (bar.low, bar.high)), default=0) or 1,
    }
