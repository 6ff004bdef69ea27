"""/sparql: the query operation of the SPARQL 1.1 Protocol, and its service description."""

from flask import Blueprint, Response, abort, request
from pyoxigraph import RdfFormat, parse, serialize
from werkzeug.datastructures import MIMEAccept

from ontodbn.kb.sparql.queries import Dataset
from ontodbn.web.context import service

sparql = Blueprint("sparql", __name__)

_BOOLEANS = ["application/sparql-results+json", "application/sparql-results+xml", "application/json", "application/xml"]
_TABLES = [*_BOOLEANS, "text/csv", "text/tab-separated-values"]
_GRAPHS = ["text/turtle", "application/rdf+xml", "application/n-triples", "application/ld+json", "text/n3"]
_FORM, _DIRECT = "application/x-www-form-urlencoded", "application/sparql-query"
_DESCRIPTION = """@prefix sd: <http://www.w3.org/ns/sparql-service-description#> .
@prefix f: <http://www.w3.org/ns/formats/> .
[] a sd:Service ; sd:endpoint <sparql> ; sd:supportedLanguage sd:SPARQL11Query ;
    sd:resultFormat f:SPARQL_Results_JSON, f:SPARQL_Results_XML, f:SPARQL_Results_CSV, f:SPARQL_Results_TSV,
        f:Turtle, f:RDF_XML, f:N-Triples, f:JSON-LD, f:N3 ;
    sd:defaultDataset [ a sd:Dataset ; sd:defaultGraph [ a sd:Graph ] %s ] ."""
_SHORT_NAMES = {
    "json": [_BOOLEANS[0], "application/ld+json"],
    "xml": [_BOOLEANS[1], "application/rdf+xml"],
    "csv": ["text/csv"],
    "tsv": ["text/tab-separated-values"],
    "turtle": ["text/turtle"],
    "json-ld": ["application/ld+json"],
}


@sparql.route("/sparql", methods=["GET", "POST"])
@sparql.route("/sparql/", methods=["GET", "POST"])
def endpoint() -> Response:
    if request.method != "POST" and not request.args:
        return _description()
    query, given = _query(), request.values
    dataset = Dataset(request.base_url, given.getlist("default-graph-uri"), given.getlist("named-graph-uri"))
    media_types = {"select": _choose(_TABLES), "ask": _choose(_TABLES), "graph": _choose(_GRAPHS)}
    media_type, body = service().queries.run(query, media_types, dataset)
    return Response(body, mimetype=media_type, headers={"Vary": "Accept"})


def _query() -> str:
    if request.mimetype == "application/sparql-update" or "update" in request.values:
        abort(403, "This endpoint is read-only; make changes through /api.")
    queries = request.values.getlist("query")
    if request.method == "POST":
        if (
            request.mimetype not in (_FORM, _DIRECT)
            or request.mimetype_params.get("charset", "utf-8").lower() != "utf-8"
        ):
            abort(415, f"The request's content type is not supported; send {_DIRECT} or {_FORM}, in UTF-8.")
        if request.mimetype == _DIRECT:
            try:
                queries.append(request.get_data().decode("utf-8-sig"))
            except UnicodeError:
                abort(400, "The query is not text in UTF-8; send it as that.")
    if len(queries) != 1:
        abort(400, f"The request has {len(queries)} queries; send one, as the parameter `query`.")
    return queries[0]


def _choose(offers: list[str]) -> str | None:
    """A link cannot set Accept, so `format` may choose. SPARQLWrapper sends it, `output` and `results` in any case."""
    named = (request.values.get(key, "") for key in ("format", "output", "results"))
    asked = (each for name in named for each in _SHORT_NAMES.get(name, [name]) if each in offers)
    accepted = MIMEAccept(
        [(kind.partition(";")[0], weight) for kind, weight in request.accept_mimetypes] or [("*/*", 1)]
    )
    return next(asked, None) or accepted.best_match(offers)


def _description() -> Response:
    media_type = _choose(_GRAPHS) or _GRAPHS[0]
    versions = service().kb.versions.all()
    graphs = "".join(f"; sd:namedGraph [ sd:name <urn:ontodbn:model:{each.version}> ]" for each in versions)
    triples = parse(_DESCRIPTION % graphs, RdfFormat.TURTLE, base_iri=request.url_root)
    body = serialize(triples, format=RdfFormat.from_media_type(media_type))
    return Response(body, mimetype=media_type, headers={"Vary": "Accept"})
