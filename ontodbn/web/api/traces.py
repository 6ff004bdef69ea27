"""/api/traces"""

from flask import Response, abort, request
from pydantic import Field

from ontodbn.kb.traces import Record, Summary
from ontodbn.signals.exports import DateOrder, Decimal
from ontodbn.signals.process.drawing import draw
from ontodbn.web.api.endpoints import Given, Page, Paging, endpoint
from ontodbn.web.api.readings import MEDIA, Word
from ontodbn.web.context import service


class Aim(Given):
    target: Word | None = None
    process: Word | None = None


class Period(Aim):
    start: Word | None = Field(default=None, examples=["2026-03-14T08:00:00"])
    end: Word | None = None


class FileOptions(Aim):
    name: Word = "upload"
    date_order: DateOrder | None = None
    decimal: Decimal | None = None
    time_column: Word | None = None
    sheet: Word | None = None


NO_PERIOD = Period()


@endpoint("POST", "/traces", "technician", 201, media=tuple(each for each in MEDIA if each != "audio/wav"))
def store_trace(query: FileOptions, body: Period = NO_PERIOD) -> Record:
    """Trace a period of stored readings, or the file that is the body, and store the trace."""
    tracing = service().tracing
    if body is NO_PERIOD:
        return get_trace(tracing.upload(request.get_data(), **query.model_dump()))
    if stray := sorted(query.model_fields_set):
        abort(422, f"{stray[0]} is an option for files; for stored readings, send start, end and target as JSON.")
    return get_trace(tracing.period(**body.model_dump()))


@endpoint("GET", "/traces")
def list_traces(query: Paging) -> Page[Summary]:
    """Newest first."""
    traces = service().kb.traces
    return query.page(traces.latest(query.limit, query.offset), traces.count())


@endpoint("GET", "/traces/<name>")
def get_trace(name: str) -> Record:
    """A trace as it was stored, with the trends of the tags on its paths."""
    return service().kb.traces.get(name)


@endpoint("GET", "/traces/<name>/svg")
def draw_trace(name: str) -> Response:
    """A trace's paths and trends as a picture."""
    return Response(draw(get_trace(name)), mimetype="image/svg+xml")
