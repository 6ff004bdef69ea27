"""The list of traces, and one trace."""

from flask import request
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from ontodbn.errors import QueryError
from ontodbn.ontology import local_name
from ontodbn.signals.exports import DateOrder, Decimal
from ontodbn.signals.process.drawing import draw
from ontodbn.web.context import service
from ontodbn.web.pages.paging import Listing, Paging
from ontodbn.web.pages.views import Data, Fields, action, done, page

TRACES_PER_PAGE = 30


class Aim(Fields):
    target: str | None = None
    process: str | None = None


class Period(Aim):
    start: str | None = None
    end: str | None = None


class File(Aim):
    date_order: DateOrder | None = None
    decimal: Decimal | None = None


@page("/traces", "traces.html")
def traces(query: Listing) -> Data:
    stored, model = service().kb.traces, service().model.compiled
    paging = Paging.of(query.page, stored.count(), TRACES_PER_PAGE)
    return {
        "traces": stored.latest(TRACES_PER_PAGE, paging.offset),
        "paging": paging,
        "processes": list(map(local_name, model.processes)),
        "tags": sorted({tag for network in model.processes.values() for tag in network.names}),
        "stores_readings": bool(model.disturbances),
    }


@page("/traces/<name>", "trace.html")
def trace(name: str) -> Data:
    record = service().kb.traces.get(name)
    return {"trace": record, "_picture": Markup(draw(record))}


@action("/traces", "technician", traces)
def trace_period(form: Period) -> ResponseReturnValue:
    return _show(service().tracing.period(**form.model_dump()))


@action("/traces/file", "technician", traces)
def trace_file(form: File) -> ResponseReturnValue:
    if not (file := request.files.get("file")):
        raise QueryError("No file was chosen; choose one with the readings from around the fault.")
    return _show(service().tracing.upload(file.read(), (file.filename or "")[-200:], **form.model_dump()))


def _show(iri: str) -> ResponseReturnValue:
    return done(None, "pages.trace", name=iri.removeprefix("urn:uuid:"))
