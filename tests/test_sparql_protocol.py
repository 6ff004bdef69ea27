"""/sparql: the W3C's protocol tests, real clients, and the limits."""

import csv
import io
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlencode
from urllib.request import urlopen

import psutil
import pytest
import rdflib
from models import FAN
from rdflib.collection import Collection
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from rdflib.query import Result
from servers import serving
from SPARQLWrapper import CSV, JSON, JSONLD, POST, POSTDIRECTLY, XML, SPARQLWrapper

from ontodbn.errors import BusyError, QueryStoppedError
from ontodbn.kb.graphs import pack, put_graph
from ontodbn.kb.sparql.workers import Limits, Workers

PARTS = "SELECT ?part { :Fan1 odb:hasPart ?part }"
FOUR = {f"https://example.org/cooling-tower#{name}1" for name in ("Blades", "Shaft", "Gearbox", "Motor")}
SLOW = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"
MF, HT, CNT, UT = map(
    rdflib.Namespace,
    [
        "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#",
        "http://www.w3.org/2011/http#",
        "http://www.w3.org/2011/content#",
        "http://www.w3.org/2009/sparql/tests/test-update#",
    ],
)


def ask(client, query, accept="*/*", **more):
    return client.get("/sparql", query_string={"query": query, **more}, headers={"Accept": accept})


def test_the_w3c_manifest(shared, service, client):
    """Updates are all refused, so only their `bad_` entries apply."""
    folder = shared / "ontologies/sparql-protocol"
    manifest = rdflib.Graph().parse(folder / "manifest.ttl")
    value, passed = manifest.value, 0
    with service.kb.database.writing() as connection:
        for data in manifest.objects(None, UT.graphData):
            content = (folder / value(data, UT.graph).rpartition("/")[2]).read_bytes()
            put_graph(connection, str(value(data, rdflib.RDFS.label)), "model", pack(content))
    for entry in Collection(manifest, next(manifest.objects(None, MF.entries))):
        if "#update_" in entry:
            continue
        [request] = Collection(manifest, value(value(entry, MF.action), HT.requests))
        body, expected, headers = value(request, HT.body), value(request, HT.resp), value(request, HT.headers)
        response = client.open(
            str(value(request, HT.absolutePath)),
            method=str(value(request, HT.methodName)),
            data=value(body, CNT.chars).encode(value(body, CNT.characterEncoding)) if body else None,
            headers={
                str(value(each, HT.fieldName)): str(value(each, HT.fieldValue))
                for each in (Collection(manifest, headers) if headers else ())
            },
        )
        statuses = {status.rpartition("Code")[2] for status in manifest.objects(expected, MF.expectedStatus)}
        assert f"{response.status_code // 100}xx" in statuses, (entry, response.text)
        if (form := str(value(expected, MF.expectedFormat))) == "RDF":
            rdflib.Graph().parse(data=response.text, format=response.mimetype)
        elif form != "None":
            result = Result.parse(io.BytesIO(response.data), content_type=response.mimetype)
            assert result.type == {"boolean": "ASK", "tabular": "SELECT"}[form], entry
            if (answer := value(expected, MF.expectedBoolean)) is not None:
                assert result.askAnswer is answer.toPython(), entry
        passed += 1
    assert passed == 27


def test_formats_datasets_and_the_description(service, client):
    for kind in (
        "application/sparql-results+json",
        "application/sparql-results+xml",
        "text/csv",
        "text/tab-separated-values",
    ):
        response = ask(client, PARTS, f"text/html, {kind};q=0.9, */*;q=0.1")
        assert response.mimetype == kind
        assert {str(row[0]) for row in Result.parse(io.BytesIO(response.data), content_type=kind)} == FOUR
    for kind in ("text/turtle", "application/rdf+xml", "application/n-triples", "application/ld+json", "text/n3"):
        response = ask(client, "CONSTRUCT WHERE { :Fan1 odb:hasPart ?part }", kind)
        assert response.mimetype == kind
        assert set(map(str, rdflib.Graph().parse(data=response.text, format=kind).objects())) == FOUR
    assert ask(client, PARTS, "image/png").status_code == 406
    assert ask(client, PARTS, format="csv").mimetype == "text/csv"
    version = f"urn:ontodbn:model:{service.model.version}"
    for parameter, graph, count in ("default", version, 4), ("default", "urn:other", 0), ("named", version, 0):
        assert len(ask(client, PARTS, **{f"{parameter}-graph-uri": graph}).json["results"]["bindings"]) == count
    assert ask(client, PARTS, **{"default-graph-uri": "no iri"}).status_code == 400
    assert ask(client, "SELECT (<urn:unknown>(1) AS ?x) {}").status_code == 400
    description = rdflib.Graph().parse(data=client.get("/sparql").text)
    assert {"http://localhost/sparql", version} <= set(map(str, description.objects()))


def test_a_write_shows_in_the_next_query_and_text_stays_text(service, client):
    assert ask(client, "ASK { [] a odb:Case }").json["boolean"] is False
    service.kb.add(service.model.diagnose(readings=FAN / "unbalance.csv"))
    service.kb.cases.note(1, '=1+1;"x"', by="@me")
    query = "SELECT ?actor ?note (-1 AS ?n) { [] odb:eventKind 'noted' ; odb:actor ?actor ; rdfs:comment ?note }"
    sheet = service.queries.table(query).for_spreadsheets().decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(sheet)))[1] == ["'@me", '\'=1+1;"x"', "-1"]
    assert list(csv.reader(io.StringIO(ask(client, query, "text/csv").text)))[1] == ["@me", '=1+1;"x"', "-1"]
    assert service.queries.table("ASK {}").rows == [[True]]
    assert len(service.queries.table("CONSTRUCT WHERE { :Fan1 odb:hasPart ?part }").rows) == 4


def test_nothing_is_fetched_read_or_changed(client, write):
    file = write("<urn:a> <urn:b> <urn:c> .", "secret.nt").as_uri()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        for refused in ("ASK { SERVICE <%s> {} }", "ASK { SERVICESILENT<%s>{} }", "LOAD <%s>"):
            assert ask(client, refused % address).status_code == 400
        assert client.post("/sparql", data={"update": f"LOAD <{address}>"}).status_code == 403
        for source in (address, file):
            query = (
                f"ASK FROM <{source}> FROM NAMED <{source}> {{ {{ ?s ?p ?o }} UNION {{ GRAPH ?g {{ ?s ?p ?o }} }} }}"
            )
            assert ask(client, query).json["boolean"] is False
            assert ask(client, "ASK { ?s ?p ?o }", **{"default-graph-uri": source}).json["boolean"] is False
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_runaways_are_stopped_while_others_go_on(service, client):
    service.queries.limits = Limits(seconds=2, answer_bytes=100_000)
    with ThreadPoolExecutor() as pool:
        runaway = pool.submit(ask, client.application.test_client(), SLOW)
        assert len(ask(client, PARTS).json["results"]["bindings"]) == 4
        assert runaway.result().status_code == 503
        assert "stopped after 2 seconds" in runaway.result().json["error"]
    assert "LIMIT and OFFSET" in ask(client, "SELECT * { ?a ?b ?c . ?d ?e ?f }").json["error"]
    service.queries.limits = Limits(megabytes=40)
    with pytest.raises(QueryStoppedError, match="40 MB of memory"):
        service.queries.table("SELECT * { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i } ORDER BY ?a")
    assert len(service.queries.table(PARTS).rows) == 4


def test_the_queue_is_bounded(service):
    workers = Workers(service.kb.database, Limits(seconds=0.5, admitted=1))
    with ThreadPoolExecutor() as pool:
        errors = {type(each.exception()) for each in [pool.submit(workers.table, SLOW) for _ in range(2)]}
    workers.close()
    assert errors == {BusyError, QueryStoppedError}


def test_a_real_server_with_real_clients_and_its_death(tmp_path):
    def get(query):
        with urlopen(f"{address}/sparql?{urlencode({'query': query})}") as response:
            return {row["part"]["value"] for row in json.load(response)["results"]["bindings"]}

    def wrapped(query, format, directly=False):
        wrapper = SPARQLWrapper(f"{address}/sparql", returnFormat=format)
        wrapper.setQuery(query)
        if directly:
            wrapper.setMethod(POST)
            wrapper.setRequestMethod(POSTDIRECTLY)
        return wrapper.queryAndConvert()

    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    with serving(FAN, "--kb", tmp_path / "plant.kb") as (server, address), ThreadPoolExecutor(16) as pool:
        assert list(pool.map(get, [PARTS] * 16)) == [FOUR] * 16
        assert {row["part"]["value"] for row in wrapped(PARTS, JSON, True)["results"]["bindings"]} == FOUR
        assert {node.firstChild.data for node in wrapped(PARTS, XML).getElementsByTagName("uri")} == FOUR
        assert set(wrapped(PARTS, CSV).decode().split()[1:]) == FOUR
        for format in (XML, JSONLD):
            assert len(wrapped("CONSTRUCT WHERE { :Fan1 odb:hasPart ?part }", format)) == 4
        for options in ({}, {"method": "POST", "returnFormat": "json"}, {"method": "POST_FORM"}):
            graph = rdflib.Graph(SPARQLStore(f"{address}/sparql", **options), rdflib.graph.DATASET_DEFAULT_GRAPH_ID)
            fan, part = rdflib.URIRef("https://example.org/cooling-tower#Fan1"), "https://w3id.org/ontodbn#hasPart"
            assert set(map(str, graph.objects(fan, rdflib.URIRef(part)))) == FOUR

        workers = psutil.Process(server.pid).children()
        assert workers
        assert not any("llvmlite" in each.path for worker in workers for each in worker.memory_maps())
        pool.submit(get, SLOW)
        pool.submit(get, SLOW.replace("SELECT (COUNT(*) AS ?n)", "SELECT DISTINCT ?b ?e ?h ?k"))
        time.sleep(0.5)
        server.kill()
        deadline = time.monotonic() + 10
        while any(map(alive, workers)) and time.monotonic() < deadline:
            time.sleep(0.05)
        survivors = list(filter(alive, workers))
        for worker in survivors:
            worker.kill()
        assert survivors == []
