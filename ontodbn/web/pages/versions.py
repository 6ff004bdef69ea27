"""The model's versions: who made each and why, how they differ, and rolling back."""

from dataclasses import asdict

from flask.typing import ResponseReturnValue

from ontodbn.errors import OntodbnError
from ontodbn.kb import Event
from ontodbn.service.proposals import digest
from ontodbn.web.context import account, service
from ontodbn.web.pages.model import Paged, about, model_checks
from ontodbn.web.pages.paging import paged
from ontodbn.web.pages.views import Data, Fields, action, done, page
from ontodbn.workbench.diff import Difference, compare


class Reasoned(Fields):
    reason: str = ""
    base: str  # the version that was served when the form was shown

    @property
    def why(self) -> str:
        if not self.reason:
            raise OntodbnError("The change has no reason; say why, for those who read the versions later.")
        return self.reason


class Comparison(Paged):
    against: str | None = None


def differences(difference: Difference, number: int) -> Data:
    changes, paging = paged(difference.changes, number, 200)
    return {"changes": list(map(asdict, changes)), "paging": paging, "shifts": list(map(str, difference.expectations))}


def _step(event: Event) -> Data:
    return {"version": event.details["version"], "by": event.by, "time": event.time, "note": event.note}


@page("/model/versions", "model/versions.html")
def model_versions(query: Paged) -> Data:
    versions = service().kb.versions
    history = list(map(_step, versions.history()))
    logged = {step["version"] for step in history}
    history += [
        {"version": each.version, "by": "", "time": each.stored_at, "note": "Stored with a diagnosis."}
        for each in versions.all()
        if each.version not in logged
    ]
    history, paging = paged(sorted(history, key=lambda step: step["time"])[::-1], query.page)
    return about(service().model.compiled) | {"history": history, "paging": paging}


@page("/model/versions/<name>", "model/version.html")
def model_version(name: str, query: Comparison) -> Data:
    versions = service().kb.versions
    compiled, history = versions.compiled(name), list(map(_step, versions.history()))
    order, edits = [step["version"] for step in history], versions.edits(compiled.version)
    earlier = order[: order.index(compiled.version)] if compiled.version in order else []
    other = versions.compiled(against) if (against := query.against or next(reversed(earlier), None)) else None
    return about(compiled) | {
        "history": [step for step in history if step["version"] == compiled.version][::-1],
        "files": [
            {"name": file, "bytes": len(content), "edited": digest(content) in edits}
            for file, content in versions.files(compiled.version).items()
        ],
        "against": other and other.version,
        "difference": other and differences(compare(other, compiled), query.page),
        "_others": [each for each in versions.all() if each.version != compiled.version],
    }


@action("/model/versions/<name>", "engineer", model_version)
def roll_back(name: str, form: Reasoned) -> ResponseReturnValue:
    versions = service().kb.versions
    compiled = versions.compiled(name)
    with versions.unmoved(form.base):
        versions.serve(compiled, account().name, form.why)
    service().serving.follow()
    return done(f"Version {compiled.version[:8]} is now served.", "pages.model_versions")


@action("/model/checks", "engineer", model_checks)
def drop_edits(form: Reasoned) -> ResponseReturnValue:
    service().serving.drop_edits(form.base, account().name, form.why)
    return done("The files are now served without the edits.", "pages.model_versions")
