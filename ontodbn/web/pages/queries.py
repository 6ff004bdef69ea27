"""Ask the knowledge base in SPARQL."""

import re
import zlib
from collections.abc import Iterable
from io import BytesIO
from urllib.parse import unquote

from flask import Response, g, request, send_file, url_for

from ontodbn.errors import OntodbnError
from ontodbn.kb.sparql.queries import Table, saved_queries, shortened
from ontodbn.ontology import PREFIXES
from ontodbn.ontology.namespaces import name_in
from ontodbn.web.context import service
from ontodbn.web.pages.paging import paged
from ontodbn.web.pages.views import Data, action, page, pages, with_error
from ontodbn.workbench.catalogue import catalogue

ROWS, LONGEST_CELL = 200, 2000
_NODE = "urn:ontodbn:node:"


def _typed() -> str:
    """The query, which a saved one's name stands for."""
    text = request.values.get("query", "")
    return saved_queries().get(text.strip(), text)


@page("/query", "query.html")
def query() -> Data:
    prefixes = service().model.compiled.ontology.prefixes | PREFIXES
    saved = {name: text.partition("\n")[0].removeprefix("# ") for name, text in saved_queries().items()}
    data: Data = {"query": (text := _typed()), "prefixes": prefixes, "saved": saved}
    if not text.strip() or "error" in g:
        return data
    try:
        table = service().queries.table(text)
    except OntodbnError as error:
        return data | with_error(error)
    rows, paging = paged(table.rows, max(1, request.values.get("page", 1, int)), ROWS)
    links = _links(text, Table(table.names, rows))
    rows = [[cell if isinstance(cell, str | int | float | None) else str(cell) for cell in row] for row in rows]
    cells = [[(_shown(cell, prefixes), link) for cell, link in zip(*pair)] for pair in zip(rows, links)]
    return data | {"names": table.names, "rows": rows, "links": links, "paging": paging, "_cells": cells}


pages.add_url_rule("/query", view_func=query, methods=["POST"])  # for queries too long for an address


@action("/query.csv", "viewer", query)
def query_csv() -> Response:
    return send_file(BytesIO(service().queries.table(_typed()).for_spreadsheets()), "text/csv", True, "answer.csv")


def _shown(cell: object, prefixes: dict[str, str]) -> object:
    if not isinstance(cell, str):
        return cell
    if cell.startswith(_NODE):
        return _variable_name(cell)
    cell = shortened(cell, prefixes)
    return cell if len(cell) <= LONGEST_CELL else f"{cell[:LONGEST_CELL]}… (all of it is in the CSV)"


def _variable_name(iri: str) -> str:
    return ".".join(name_in(unquote(part)) for part in iri.removeprefix(_NODE).split(";"))


def _links(text: str, table: Table) -> list[list[str | None]]:
    """Our own page for each cell that has one. No address is ever taken from the data."""
    model, texts = service().model.compiled, {cell for row in table.rows for cell in row if isinstance(cell, str)}
    terms, found = catalogue(model).terms, _stored(texts)
    for cell in texts:
        name = _variable_name(cell) if cell.startswith(_NODE) else name_in(cell)
        if name in model.assets and cell in (name, model.assets[name].value):
            found[cell] = url_for("pages.asset", name=name)
        elif (name in terms and cell == terms[name].node.value) or (
            name in model.network.index and (cell == name or cell.startswith(_NODE))
        ):
            found[cell] = url_for("pages.variable", name=name)
    numbered = re.findall(r"[:#]caseNumber>?\s+[?$](\w+)", text)
    return [
        [
            url_for("pages.case", number=cell)
            if column in numbered and type(cell) is int and cell > 0
            else found.get(cell)
            for column, cell in zip(table.names, row)
        ]
        for row in table.rows
    ]


def _stored(texts: Iterable[str]) -> dict[object, str]:
    found: dict[object, str] = {}
    with service().kb.database.reading() as connection:
        for iri in (text for text in texts if text.startswith("urn:")):
            match connection.execute(
                "SELECT kind, triples FROM graph WHERE iri = ? AND kind != 'event'", [iri]
            ).fetchone():
                case ("case", packed) if number := re.search(rb'#caseNumber> "(\d+)"', zlib.decompress(packed)):
                    found[iri] = url_for("pages.case", number=int(number[1]))
                case ("diagnosis", _):
                    found[iri] = url_for("pages.diagnosis", name=iri.removeprefix("urn:uuid:"))
    return found
