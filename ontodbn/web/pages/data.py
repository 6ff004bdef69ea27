"""The Data page, where uploads begin, and the tags that the model reads."""

from typing import Literal

from flask import Response, abort, request, send_file
from flask.typing import ResponseReturnValue

from ontodbn.errors import QueryError
from ontodbn.resources import EXAMPLES
from ontodbn.signals.waveforms import Waveform
from ontodbn.web.access import needs
from ontodbn.web.context import account, service
from ontodbn.web.pages.paging import Listing, paged
from ontodbn.web.pages.views import Data, action, done, page, pages
from ontodbn.wording import printable

EXAMPLE = EXAMPLES / "cooling-tower-fan" / "unbalance.csv"
TAGS_PER_PAGE = 25


class TagSearch(Listing):
    search: str = ""


def _serves_demo() -> bool:
    return "CoolingPlant" in service().model.compiled.assets and bool(service().intake.catalogue.match("CT1_TT102")[0])


@page("/data", "data.html")
def data(query: TagSearch) -> Data:
    known, words = service().intake.catalogue.by_key, query.search.casefold().split()
    found = [known[key] for key in sorted(known)]
    for word in words:
        found = [each for each in found if word in " ".join((*each.headings, each.label, each.machine)).casefold()]
    shown, paging = paged(found, query.page, TAGS_PER_PAGE)
    tags = [
        vars(latest)
        | {"tags": [tag for tag in each.headings if tag != each.key], "waveform": isinstance(each, Waveform)}
        for each, latest in zip(shown, service().kb.readings.latest(shown))
    ]
    return {
        "tags": tags,
        "measurements": len(known),
        "search": query.search,
        "paging": paging,
        "silenced": service().kb.silences.count(),
        "example": EXAMPLE.name if _serves_demo() else None,
    }


def _hold_chosen_file(kind: Literal["readings", "orders"]) -> ResponseReturnValue:
    if "example" in request.form:
        name, content = EXAMPLE.name, EXAMPLE.read_bytes()
    elif not (file := request.files.get("file")):
        raise QueryError("No file was chosen; choose one, and then ask for the preview.")
    elif not (content := file.read()):
        raise QueryError("The file is empty; choose another.")
    else:
        name = printable(file.filename or "")[-200:]
    return done(None, f"pages.{kind}_upload", token=service().uploads.hold(account().name, kind, name, content))


@action("/data/readings", "technician", data)
def choose_readings() -> ResponseReturnValue:
    return _hold_chosen_file("readings")


@action("/data/orders", "engineer", data)
def choose_orders() -> ResponseReturnValue:
    return _hold_chosen_file("orders")


@pages.get("/data/example.csv")
@needs("viewer")
def example_readings() -> Response:
    return send_file(EXAMPLE, "text/csv", as_attachment=True) if _serves_demo() else abort(404)
