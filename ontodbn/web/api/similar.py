"""/api/similar and /api/orders"""

from dataclasses import dataclass
from typing import Annotated

from flask import request
from pydantic import Field

from ontodbn.importing import work_orders
from ontodbn.kb import Hit
from ontodbn.kb.orders import Tally
from ontodbn.kb.similar.documents import Kind
from ontodbn.kb.similar.scorers import DEFAULT, Scorer
from ontodbn.signals.exports import DateOrder
from ontodbn.web.api.endpoints import Given, Number, Text, endpoint
from ontodbn.web.context import service


class Resembling(Given):
    text: Text = ""
    findings: Annotated[Text, Field(description="The names of abnormal findings, with commas between.")] = ""
    like: Number | None = None
    top: Annotated[int, Field(ge=1, le=500)] = 10
    kind: Kind | None = None
    scorer: Scorer = DEFAULT


class OrderFile(Given):
    sheet: Text | None = None
    date_order: DateOrder | None = None
    columns: Annotated[Text, Field(description="Columns' roles, such as id=Job,cause=Why.")] = ""


@dataclass(frozen=True)
class ImportedOrders(Tally):
    remarks: list[str]


def _listed(name: str) -> list[str]:
    """A parameter's items, whether it is repeated or has commas."""
    return [item for given in request.args.getlist(name) for item in given.split(",") if item.strip()]


@endpoint("GET", "/similar")
def find_similar(query: Resembling) -> list[Hit]:
    """Cases and work orders that resemble the text, the findings and the case `like`, best first."""
    return service().kb.similar(findings=_listed("findings"), **query.model_dump(exclude={"findings"}))


@endpoint(
    "POST",
    "/orders",
    "engineer",
    media=("text/csv", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
)
def import_orders(query: OrderFile) -> ImportedOrders:
    """Import a maintenance system's export of work orders. The body is the file."""
    columns: dict[str, list[str]] = {}
    for role, _, heading in (each.partition("=") for each in _listed("columns")):
        columns.setdefault(role.strip().lower(), []).append(heading)
    read = work_orders("The body", content=request.get_data(), columns=columns, **query.model_dump(exclude={"columns"}))
    tally = service().kb.orders.add(read)
    service().kb.similar.refresh()
    return ImportedOrders(**vars(tally), remarks=read.remarks)
