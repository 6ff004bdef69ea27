"""Loading from and publishing to a real Oxigraph server, and to mocks for what it never does."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
import servers
from conftest import need
from models import FAN, M1, PREFIXES, ROOT, chances, m1
from pyoxigraph import NamedNode, RdfFormat, Store
from test_backups import fill
from test_docs import blocks

import ontodbn
from ontodbn import KnowledgeBase, ModelError, RemoteError
from ontodbn.kb import outbox
from ontodbn.ontology import endpoints
from ontodbn.ontology.blanks import name_blanks
from ontodbn.service import Service, serving


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Oxigraph:
    def __init__(self, program, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.update, self.source = f"{self.url}/update", f"sparql+{self.url}/query"
        self.command = [program, "serve", "--location", folder, "--bind", f"127.0.0.1:{self.port}"]

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.PIPE)
        assert b"Listening" in self.process.stderr.readline()

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def put(self, turtle, graph="default"):
        urlopen(
            Request(f"{self.url}/store?{graph}", turtle.encode(), {"Content-Type": "text/turtle"}, method="PUT")
        ).close()

    def mirrors(self, kb):
        ours, theirs = Store(), Store()
        with kb.database.reading() as connection:
            for iri, packed in connection.execute("SELECT iri, triples FROM graph"):
                ours.load(name_blanks(zlib.decompress(packed), iri), RdfFormat.N_TRIPLES, to_graph=NamedNode(iri))
        with urlopen(Request(f"{self.url}/store", headers={"Accept": "application/n-quads"})) as response:
            theirs.load(response.read(), RdfFormat.N_QUADS)
        return set(ours) == {quad for quad in theirs if quad.predicate.value != "urn:ontodbn:stamp"}


@pytest.fixture
def store(tmp_path):
    program = shutil.which("oxigraph", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    need(program, "needs the oxigraph server")
    (store := Oxigraph(program, tmp_path / "store")).start()
    yield store
    store.kill()


@pytest.fixture
def mock():
    """Answers with the (status, headers, body) in `replies`, and keeps each request's headers in `heard`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.heard.append(self.headers)
            status, headers, body = server.replies.pop(0)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.replies, server.url = [], [], f"http://127.0.0.1:{server.server_port}/sparql"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def kb(tmp_path, model):
    return fill(tmp_path / "plant.kb", model(M1))


def test_a_model_from_an_endpoint_is_the_same_model_with_a_stable_version(store, run):
    twins = ":A rdfs:seeAlso [ rdfs:seeAlso [ rdfs:label 'a' ] ], [ rdfs:seeAlso [ rdfs:label 'b' ] ] ."
    turtle = "".join(path.read_text("utf-8") for path in FAN.glob("*.ttl")) + twins
    store.put(turtle)
    store.put(turtle, "graph=http://example.org/plant%23fan")
    first, second = ontodbn.load(store.source), ontodbn.load(f"{store.source}#http://example.org/plant#fan")
    assert first.version == second.version
    readings = FAN / "unbalance.csv"
    expected = chances(ontodbn.load(FAN).diagnose(readings=readings))
    assert chances(first.diagnose(readings=readings)) == pytest.approx(expected)
    assert "nothing in that graph" in run("diagnose", f"{store.source}#urn:typo", status=1).output
    assert "no graph's IRI" in run("diagnose", f"{store.source}#urn:a>{{}}", status=1).output


def test_the_manuals_command(store, tmp_path):
    store.put(PREFIXES + M1, "graph=https://example.org/plant")
    (line,) = blocks(ROOT / "docs/operations.md", "console")
    words = shlex.split(line.replace("\\\n", "").replace("http://localhost:7878", store.url))
    everything = Request(f"{store.url}/store", headers={"Accept": "application/n-quads"})
    with servers.serving(*words[2:], cwd=tmp_path):
        until(lambda: b"urn:ontodbn:stamp" in urlopen(everything).read())


def test_neither_an_import_nor_a_plain_address_reaches_an_endpoint(mock, write):
    with pytest.raises(ModelError, match="nothing is downloaded"):
        ontodbn.load(write(f"{M1} <urn:x> a owl:Ontology ; owl:imports <sparql+{mock.url}>, <{mock.url}> ."))
    with pytest.raises(ModelError, match=r"sparql\+URL"):
        ontodbn.load(mock.url)
    assert mock.heard == []


def test_an_answer_that_is_cut_short_or_no_sparql_is_refused(mock):
    count = """<sparql xmlns="http://www.w3.org/2005/sparql-results#"><head><variable name="n"/></head><results>
        <result><binding name="n"><literal>99</literal></binding></result></results></sparql>"""
    mock.replies += [(200, {}, count), (200, {}, PREFIXES + M1), (200, {}, "<html>Log in</html>")]
    for message in ("sent 8 of 99 triples", "does not answer in SPARQL"):
        with pytest.raises(ModelError, match=message):
            ontodbn.load(f"sparql+{mock.url}")


def test_a_server_follows_its_endpoint_and_publishes_through_an_outage(store, tmp_path, monkeypatch):
    monkeypatch.setattr(serving, "SECONDS_BETWEEN_READS", 1)
    store.put(PREFIXES + M1)
    with Service(tmp_path / "plant.kb", [store.source]) as service:
        service.publish_to(store.update)
        first, waiting = service.model.version, outbox.Outbox(service.kb.database, store.update).waiting
        store.kill()
        [iri] = service.kb.add(service.model.diagnose({"Hot": "present"}))
        until(lambda: f"{store.update}: the endpoint does not answer" in str(service.health()["troubles"]))
        store.start()
        store.put(PREFIXES + m1(0.2))
        until(lambda: service.model.version != first and not waiting() and service.health()["status"] == "ok")
    store.put("")
    assert store.mirrors(service.kb)
    assert KnowledgeBase(service.kb.path).diagnoses.reproduce(iri).model.version == first


def test_publishing_mirrors_the_graphs_however_often_it_is_repeated(kb, store, run):
    assert run("kb", "publish", store.update, "--kb", kb.path).output == "Published 7 graphs.\n"
    assert store.mirrors(kb)
    assert kb.publish(store.update) == 0
    kb.cases.reopen(1)
    assert kb.publish(store.update) == 2
    assert kb.publish(store.update, again=True) == 8
    assert store.mirrors(kb)
    published = ontodbn.load(f"{store.source}#urn:ontodbn:model:{kb.versions.all()[0].version}")
    assert chances(published.diagnose({"Hot": "present"})) == {"LowOil": pytest.approx(0.081 / 0.126)}


def test_the_store_may_be_killed_in_mid_stream_under_two_publishers(kb, store, monkeypatch):
    monkeypatch.setattr(outbox, "BATCH_BYTES", 3000)
    kb.publish(store.update)
    waiting = outbox.Outbox(kb.database, store.update).waiting
    with kb.database.writing():
        for number in range(100):
            kb.cases.reopen(1, note=str(number))
            kb.cases.close(1, "nothing")
    with ThreadPoolExecutor(2) as pool:
        for left in (180, 120, 0):
            both = [pool.submit(KnowledgeBase(kb.path).publish, store.update) for _ in range(2)]
            until(lambda left=left: waiting() <= left)
            store.kill()
            for each in both:
                with suppress(RemoteError):
                    each.result()
            store.start()
    assert store.mirrors(kb)


def test_a_publisher_that_dies_before_recording_and_a_request_that_comes_late(kb, store, monkeypatch, tmp_path):
    send, sent, dead = endpoints.Endpoint.send, [], KnowledgeBase(tmp_path / "dead.kb")
    monkeypatch.setattr(outbox, "BATCH_BYTES", 30_000)  # so that the model takes several requests

    def spy(endpoint, update):
        sent.append(update)
        send(endpoint, update)
        kb.backup(dead.path, overwrite=True)  # the file as a kill at this moment would leave it

    with monkeypatch.context() as patch:
        patch.setattr(endpoints.Endpoint, "send", spy)
        kb.publish(store.update)
    monkeypatch.setattr(outbox, "TURN_SECONDS", 0.3)
    dead.cases.reopen(1)
    assert dead.publish(store.update) > 2  # the two new ones, and the batch that was not recorded
    assert store.mirrors(dead)
    dead.publish(store.update, again=True)
    for update in reversed(sent):
        endpoints.Endpoint(store.update, "PUBLISH").send(update)
    assert store.mirrors(dead)
    assert not any("\\\\u0022" in update for update in sent)


def test_credentials_go_to_their_endpoint_and_nowhere_else(kb, mock, run, monkeypatch):
    monkeypatch.setenv("ONTODBN_PUBLISH_TOKEN", "hunter2")
    mock.replies += [
        (401, {}, "hunter2"),
        (302, {"Location": "/login"}, ""),
        (200, {}, ""),
        (503, {}, ""),
        (500, {}, ""),
    ]
    for url, message in [
        (f"{mock.url}?key=hunter2", "ONTODBN_PUBLISH_USER"),
        (mock.url, "redirects"),
        (mock.url, "503"),
        (mock.url.replace("//", "//me:hunter2@"), "credentials in its address"),
        ("file:///hunter2", "no valid address"),
    ]:
        output = run("kb", "publish", url, "--kb", kb.path, status=1).output
        assert message in output and "hunter2" not in output
    assert "500" in run("check", f"sparql+{mock.url}", status=1).output
    bearer = "Bearer hunter2"
    assert [headers["Authorization"] for headers in mock.heard] == [bearer, bearer, None, bearer, None]
    assert b"hunter2" not in kb.path.read_bytes()
    assert outbox.Outbox(kb.database, mock.url).waiting() == 7


def test_a_silent_store_times_out_and_is_then_left_alone(kb, monkeypatch):
    monkeypatch.setattr(endpoints, "SECONDS_TO_ANSWER", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        box = outbox.Outbox(kb.database, f"http://127.0.0.1:{silent.getsockname()[1]}/")
        with pytest.raises(RemoteError, match="timed out"):
            box.keep_up(lambda: False)
        monkeypatch.setattr(endpoints.Endpoint, "send", pytest.fail)
        with pytest.raises(RemoteError, match="timed out"):
            box.keep_up(lambda: False)


def test_the_missing_extra_is_named(kb, mock, monkeypatch):
    monkeypatch.setitem(sys.modules, "SPARQLWrapper", None)
    with pytest.raises(ontodbn.OntodbnError, match=r"ontodbn\[remote\]"):
        kb.publish(mock.url)
