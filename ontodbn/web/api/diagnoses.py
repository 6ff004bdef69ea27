"""/api/diagnoses"""

from typing import Annotated, Any, Literal

from pydantic import Field

from ontodbn.diagnosis import Diagnosis
from ontodbn.diagnosis.inference import MethodName
from ontodbn.diagnosis.records import Record
from ontodbn.web.api.endpoints import Given, Number, Page, Paging, endpoint
from ontodbn.web.context import service

Soft = dict[Literal["likelihood", "probability"], dict[str, float]]
Findings = Annotated[dict[str, str | Soft | None], Field(examples=[{"Gearbox1.Grinding": "present"}])]


class Question(Given):
    findings: Findings
    asset: str | None = None
    top: Annotated[int, Field(ge=1, le=100)] = 5
    method: MethodName = "auto"
    per: Literal["cost", "hours"] = "cost"
    shutdown: bool = False
    cannot: list[str] = []
    advice: bool = True

    def diagnose(self) -> Diagnosis:
        findings: Any = self.findings
        diagnosis = service().model.diagnose_nearby(findings, self.asset, self.top, self.method)
        limits = self.model_fields_set & {"per", "shutdown", "cannot"}
        diagnosis = diagnosis.under(self.per, self.shutdown, self.cannot) if limits else diagnosis
        return diagnosis if self.advice else diagnosis.without_advice()


class OfCase(Paging):
    case: Number | None = None


@endpoint("POST", "/diagnoses", "technician", 201)
def store_diagnosis(body: Question) -> Record:
    """Diagnose, store the result, and open or continue its cases."""
    kb = service().kb
    return kb.diagnoses.get(kb.add(body.diagnose())[0])


@endpoint("POST", "/what-if")
def what_if(body: Question) -> Record:
    """Diagnose without storing anything."""
    return body.diagnose().to_record()


@endpoint("GET", "/diagnoses")
def list_diagnoses(query: OfCase) -> Page[Record]:
    """All diagnoses or those of one case, newest first."""
    diagnoses = service().kb.diagnoses
    return query.page(diagnoses.latest(query.case, query.limit, query.offset), diagnoses.count(query.case))


@endpoint("GET", "/diagnoses/<name>")
def get_diagnosis(name: str) -> Record:
    """A diagnosis as it was stored."""
    return service().kb.diagnoses.get(name)


@endpoint("GET", "/diagnoses/<name>/reproduced")
def reproduce_diagnosis(name: str) -> Record:
    """A stored diagnosis made again, from its findings and the model version that made it."""
    return service().kb.diagnoses.reproduce(name).to_record()
