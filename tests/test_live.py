"""Live readings through a real broker and a real OPC UA server, both on loopback. All readings are simulated."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from models import ROOT, fault, link
from paho.mqtt import publish

from ontodbn.errors import StorageError
from ontodbn.service import Reading, Service
from ontodbn.service.live import Live, Mqtt, OpcUa, Webhook, feeding, sources
from ontodbn.service.live.messages import read_message
from ontodbn.service.live.silence import Silence
from ontodbn.service.live.sources import Delivery, Inbox

PUMPS = (
    ":Pump rdfs:subClassOf odb:Equipment . :A a :Pump . :B a :Pump .\n"
    + fault("Wear", 0.05, "Pump")
    + link("Wear", "Hot", 0.9)
    + """:Hot a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.005 .
    :T a odb:Feature ; odb:appliesTo :Pump ; odb:unit "°C" .
    :D a odb:LimitDetector ; odb:detects :Hot ; odb:input :T ; odb:above 70 ; odb:onDelay 3 .
    """
)
ZONES = (
    ":Pump rdfs:subClassOf odb:Equipment . :A a :Pump .\n"
    + fault("Wear", 0.05, "Pump")
    + """:Hot a odb:Symptom ; odb:appliesTo :Pump ; odb:states "ok, warn, alarm" ; odb:normalState "ok" ;
        odb:hasTable "Wear, ok, warn, alarm\\nabsent, 0.998, 0.001, 0.001\\npresent, 0.2, 0.4, 0.4" .
    [] a odb:Link ; odb:cause :Wear ; odb:effect :Hot .
    :T a odb:Feature ; odb:appliesTo :Pump .
    :D a odb:LimitDetector ; odb:detects :Hot ; odb:input :T ; odb:hasZones "state, above\\nwarn, 70\\nalarm, 90" .
    """
)
START = datetime(2026, 1, 1, tzinfo=UTC)


def minute(number):
    return (START + timedelta(minutes=number)).isoformat()


def until(condition, seconds=90):
    """The limit leaves room for compiling."""
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def values(service, tag="A.T"):
    return service.intake.history(tag, points=10_000).values


def troubles(service):
    return " ".join(service.health()["troubles"])


class Broker:
    def __init__(self, program, folder):
        self.port, self._line = free_port(), [program, "-c", folder / "broker.conf"]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.start()

    def start(self, *settings):
        # As root it would otherwise become a user who cannot read the test's files.
        lines = [
            f"listener {self.port} 127.0.0.1",
            "user root",
            "log_dest none",
            *(settings or ["allow_anonymous true"]),
        ]
        self._line[-1].write_text("\n".join(lines) + "\n")
        self._process = subprocess.Popen(self._line)
        until(self._answers, 10)

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self._process.kill()
        self._process.wait()

    def send(self, *messages, retain=False):
        publish.multiple([(*each, 1, retain) for each in messages], "127.0.0.1", self.port)

    def heat(self, minutes, value=None, retain=False):
        payloads = ({"time": minute(k), "value": value or k / 100} for k in minutes)
        self.send(*(("plant/A/T", json.dumps(each)) for each in payloads), retain=retain)


@pytest.fixture(autouse=True)
def _quick_to_reconnect(monkeypatch):
    monkeypatch.setattr(feeding, "LONGEST_PAUSE", 0.2)


@pytest.fixture
def broker(mosquitto, tmp_path):
    yield (broker := Broker(mosquitto, tmp_path))
    broker.kill()


@pytest.fixture
def serve(write, tmp_path):
    return lambda text=PUMPS: Service(tmp_path / "pumps.kb", [write(text)])


@pytest.fixture
def pumps(serve):
    with serve() as service:
        yield service


@pytest.fixture
def listening(caplog):
    caplog.set_level("INFO", "ontodbn")
    return lambda times=1: until(lambda: caplog.text.count("Listening to") >= times)


def test_a_broker_is_killed_in_mid_stream(broker, pumps, listening):
    with Live(pumps, [Mqtt(broker.url)]):
        listening()
        broker.heat(range(300))
        until(lambda: values(pumps))
        broker.heat(range(300, 400))
        broker.kill()
        until(lambda: "does not answer" in troubles(pumps))
        broker.start()
        listening(2)
        broker.heat(range(500))  # a gateway that sends its buffer again
        until(lambda: len(values(pumps)) == 500)
        assert values(pumps) == [k / 100 for k in range(500)]
        assert pumps.health()["status"] == "ok"


def test_what_could_not_be_stored_comes_again_and_a_delay_runs_on(broker, serve, listening, monkeypatch):
    def full(*_, **__):
        raise StorageError("The disk is full.")

    with serve() as service, Live(service, [Mqtt(broker.url)]):
        listening()
        broker.heat([0], 80)
        until(lambda: values(service))
        monkeypatch.setattr(service.intake, "take", full)
        broker.heat([1], 81)
        until(lambda: "The disk is full" in troubles(service))
    broker.heat([2], 82)
    with serve() as service, Live(service, [Mqtt(broker.url)]) as live:
        until(lambda: live.counts["taken"] == 2)
        assert values(service) == [80, 81, 82]
        assert live.counts["repeated"] == 0
        assert [(case.asset, case.since) for case in service.kb.cases.find()] == [("A", minute(2))]


def test_retained_late_and_unreadable_messages_replace_nothing(broker, pumps, listening):
    pumps.intake.take([Reading("A.T", minute(9), 50)])
    broker.heat([1], 99, retain=True)
    broker.send(("B.T", "99"), retain=True)
    with Live(pumps, [Mqtt(broker.url)]):
        listening()
        broker.send(("A.T", b"\xff"), ("A.T", "[" * 10_000), ("A.T", '{"value": "\\ud800"}'), ("other", "1"))
        broker.send(("A.T", '{"value": 1, "time": [1]}'), ("A.T", '{"value": 1, "time": 1e400, "quality": {}}'))
        broker.send(("A.T", json.dumps({"time": minute(3), "value": 1, "quality": "Bad"})))
        broker.heat([2], 98)
        until(lambda: len(values(pumps)) == 4)
        assert (values(pumps), values(pumps, "B.T")) == ([99, 98, None, 50], [])
        assert pumps.intake.latest("A")[0].value == 50
        assert "a message on A.T was left out" in troubles(pumps)


@pytest.mark.filterwarnings("ignore:.*SSLSocket")  # paho leaves that of a failed handshake to the collector
def test_tls_and_a_password(broker, pumps, listening, tmp_path, monkeypatch):
    key, certificate, passwords = (tmp_path / name for name in ("key", "certificate", "passwords"))
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "plant", "secret"], check=True)
    broker.kill()
    broker.start(f"keyfile {key}", f"certfile {certificate}", f"password_file {passwords}")
    with Live(pumps, [Mqtt(broker.url.replace("mqtt", "mqtts"))]):
        until(lambda: "SSL_CERT_FILE" in troubles(pumps), 10)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        until(lambda: "ONTODBN_MQTT_USER" in troubles(pumps), 10)
        monkeypatch.setenv("ONTODBN_MQTT_USER", "plant")
        monkeypatch.setenv("ONTODBN_MQTT_PASSWORD", "secret")
        listening()


def test_the_command_without_a_knowledge_base(broker, write):
    broker.send(("plant/A", json.dumps([{"time": minute(k), "T": 80 + k} for k in range(3)])), retain=True)
    line = [
        sys.executable,
        "-m",
        "ontodbn",
        "monitor",
        write(PUMPS),
        "--mqtt",
        broker.url,
        "--topic",
        "plant/#",
        "--json",
    ]
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": str(ROOT)}) as process:
        try:
            change = next(each for each in map(json.loads, process.stdout) if each["raised"])
        finally:
            process.terminate()
    assert (change["time"], change["raised"], process.returncode) == (minute(2), {"A.Hot": "present"}, 0)


def test_an_opc_ua_server_is_killed_in_mid_stream(serve, listening):
    def start(*first):
        line = [sys.executable, ROOT / "tests/opcua_server.py", port]
        server = stack.enter_context(subprocess.Popen(line, stdin=subprocess.PIPE, text=True, bufsize=1))
        stack.callback(server.kill)
        print(*first, "", sep="\n", file=server.stdin)
        return server

    port, model = str(free_port()), PUMPS + ':T odb:staleAfter "2 s" .'
    with ExitStack() as stack:
        server = start(f"A.T 60 {minute(0)} Good", f"B.T 212 {minute(0)} Good")
        service = stack.enter_context(serve(model))
        stack.enter_context(Live(service, [OpcUa(f"opc.tcp://127.0.0.1:{port}")]))
        listening()
        for k, status in enumerate(["GoodClamped", "BadSensorFailure", "UncertainLastUsableValue", "Good"], 1):
            print(f"A.T {60 + k} {minute(k)} {status}", file=server.stdin)
        until(lambda: values(service).count(64) > 2)  # a steady value is confirmed
        trend = service.intake.history("A.T", end=minute(9))
        assert (trend.times, trend.values) == ([*map(minute, range(5))], [60, 61, None, None, 64])
        assert "BadSensorFailure" in trend.qualities[2]
        assert values(service, "B.T")[0] == pytest.approx(100)

        server.kill()
        until(lambda: "does not answer" in troubles(service))
        until(lambda: "Stale" in service.intake.latest("A")[0].quality)
        start(f"A.T 65 {datetime.now(UTC).isoformat()} Good")
        until(lambda: service.intake.latest("A")[0].value == 65)
        assert service.health()["status"] == "ok"


def test_a_silent_tag_becomes_unknown_and_clears_no_case(serve):
    with serve(PUMPS + ':T odb:staleAfter "1 s" .') as service, Live(service, []) as live:
        service.intake.on_change = (changes := []).append
        live.inbox.put(Delivery([Reading("A.T", START.timestamp() + k, 80 + k) for k in range(3)]))
        until(lambda: changes and "Stale" in changes[-1].lost.get("A.Hot", ""))
        assert [case.cleared_at for case in service.kb.cases.find()] == [None]


def test_an_old_retained_reading_marks_nothing_stale_among_newer_ones(serve):
    with serve(PUMPS + ':T odb:staleAfter "1 s" .') as service, Live(service, []) as live:
        service.intake.take([Reading("A.T", minute(9), 50)])
        live.inbox.put(Delivery([Reading(tag, minute(1), 60) for tag in ("A.T", "B.T")]))
        until(lambda: None in values(service, "B.T"))
        assert values(service) == [60, 50]


def test_by_default_a_tag_is_stale_after_ten_gaps(pumps):
    silence, catalogue = Silence(), pumps.intake.catalogue
    for k in (0, 1, 3, 2):
        silence.hear("A.T", START + timedelta(minutes=k), now=0)
    silence.hear("B.T", START, now=0)
    assert silence.marks(catalogue, 1199) == []
    assert {(tag, time.isoformat()[:16]) for tag, time, *_ in silence.marks(catalogue, 1201)} == {
        ("A.T", minute(23)[:16])
    }
    assert silence.marks(catalogue, 9999) == []


def test_live_readings_join_a_history_without_a_zone(pumps):
    pumps.intake.take([Reading("A.T", "2025-12-01T00:00:00", 1)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "XXX-8")
        time.tzset()
        with Live(pumps, []) as live:
            live.inbox.put(Delivery([Reading("A.T", minute(0), 2), Reading("B.T", "2026-01-01T08:00:00", 3)]))
    time.tzset()
    assert [pumps.intake.latest(name)[0].time for name in "AB"] == ["2026-01-01T08:00:00", minute(0)]


def test_tags_that_come_one_by_one_are_one_diagnosis_but_a_flag_keeps_its_time(serve):
    more = "".join(f":P{k} a :Pump ." for k in range(5)) + fault("Sag", 0.001) + link("Sag", "Hot", 0.5)
    first = [Reading(f"P{k}.T", minute(k), 60) for k in range(5)]
    with serve(PUMPS.replace("; odb:onDelay 3", "") + more) as service:
        receipt = service.intake.take(first, brief=True)
        assert [each.time for each in receipt.diagnoses] == [minute(0), minute(4)]
        receipt = service.intake.take([Reading("A.T", minute(5), 80), Reading("B.T", minute(6), 60)], brief=True)
        assert [each.time for each in receipt.diagnoses] == [minute(5), minute(6)]


def test_a_full_inbox_holds_up_its_source(monkeypatch):
    monkeypatch.setattr(sources, "MOST_WAITING", 3)
    inbox, deliveries = Inbox(), [Delivery([Reading("A.T", k, k)]) for k in range(5)]
    threading.Thread(target=lambda: list(map(inbox.put, deliveries)), daemon=True).start()
    time.sleep(0.1)
    assert (inbox.gather(1), inbox.gather(1)) == (deliveries[:3], deliveries[3:])


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        ("site/A.T", {"Timestamp": 1_767_225_600_000, "Value": 5}),
        ("site/A/T", {"ts": 1_767_225_600, "value": 5}),
        ("site/A", {"time": 1_767_225_600, "T": 5, "about": {}}),
        ("site", [{"tag": "A.T", "time": 1_767_225_600, "value": 5}]),
    ],
)
def test_the_forms_of_a_message(topic, payload):
    assert read_message(topic, json.dumps(payload).encode(), True, "A.T".__eq__) == [Reading("A.T", 1_767_225_600, 5)]


def test_a_webhook_hears_of_each_new_or_worse_case_despite_failures_and_restarts(serve):
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(307 if len(heard) == 1 else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def heat(service, number, value):
        service.intake.take([Reading("A.T", minute(number), value)])

    heard, receiver = [], HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, args=[0.02], daemon=True).start()
    url = f"http://127.0.0.1:{receiver.server_port}/key"
    with receiver:
        with serve(ZONES) as service:
            Webhook(service, url)
            heat(service, 0, 80)
            until(lambda: "status 307" in troubles(service))
            assert "/key" not in troubles(service)
        with serve(ZONES) as service:
            Webhook(service, url)
            until(lambda: len(heard) == 2)
            heat(service, 1, 60)
            heat(service, 2, 81)
            time.sleep(0.7)
            assert len(heard) == 2
            heat(service, 3, 95)
            until(lambda: len(heard) == 3, 10)
        receiver.shutdown()
    assert [(path, each["event"]) for path, each in heard] == [*[("/key", "opened")] * 2, ("/key", "worsened")]
    assert heard[0][1]["id"] == heard[1][1]["id"] != heard[2][1]["id"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--mqtt", "mqtt://me:secret@127.0.0.1"], "ONTODBN_MQTT_USER"),
        (["--mqtt", "127.0.0.1"], "mqtt://localhost:1883"),
        (["--mqtt", "mqtt://127.0.0.1/plant/#"], "--topic"),
        (["--mqtt", "mqtt://127.0.0.1"], "ontodbn[mqtt]"),
        (["--opcua", "opc.tcp://127.0.0.1"], "ontodbn[opcua]"),
    ],
)
def test_what_is_refused_before_connecting(arguments, message, run, write, monkeypatch):
    for module in ("paho.mqtt", "asyncua"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    output = run("monitor", write(PUMPS), *arguments, status=1).output
    assert message in output
    assert "secret" not in output
