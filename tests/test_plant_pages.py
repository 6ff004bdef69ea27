"""The worklist and the asset page. Expected states follow from what the demo and these tests feed in."""

import html
import math
import time
from datetime import UTC, datetime, timedelta

import pytest
from servers import Visitor

from ontodbn.kb import WorkOrder
from ontodbn.kb.readings import Trend
from ontodbn.service import Service
from ontodbn.service.arrivals import Reading
from ontodbn.web.app import create_app
from ontodbn.web.pages.trends import chart

PUMPS = """
:Pump a owl:Class ; rdfs:subClassOf odb:Equipment .
:Wear a odb:Fault ; odb:appliesTo :Pump ; odb:hasPriorPr 0.1 ; rdfs:label "wear <b>" .
:Hot a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.001 .
:Loud a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.001 .
:Wet a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.3 .
[] a odb:Link ; odb:cause :Wear ; odb:effect :Hot ; odb:hasCondPr 0.9 .
[] a odb:Link ; odb:cause :Wear ; odb:effect :Loud ; odb:hasCondPr 0.5 .
[] a odb:Link ; odb:cause :Wear ; odb:effect :Wet ; odb:hasCondPr 0.5 .
:Heat a odb:Feature ; odb:appliesTo :Pump . :Noise a odb:Feature ; odb:appliesTo :Pump .
:HeatLimit a odb:LimitDetector ; odb:detects :Hot ; odb:input :Heat ; odb:above 80 .
:NoiseLimit a odb:LimitDetector ; odb:detects :Loud ; odb:input :Noise ; odb:above 90 .
:P1 rdfs:label "Überpumpe <script>" .
""" + " ".join(f":P{number} a :Pump ." for number in range(1, 46))


@pytest.fixture
def pumps(write, tmp_path):
    with Service(tmp_path / "pumps.kb", [write(PUMPS)]) as service:
        visitor = Visitor(create_app(service).test_client())
        visitor.service = service
        yield visitor


def feed(visitor, minutes_ago, pump="P1", **values):
    moment = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    visitor.service.intake.take([Reading(f"{pump}.{name}", moment, value) for name, value in values.items()])


def state(visitor, name="P1"):
    return visitor.data(f"/assets/{name}")["machine"]["state"]


def test_the_demo_lists_each_machine_once(visitor):
    data = visitor.data("/")
    cases = {case["asset"]: case for case in data["cases"]}
    assert set(cases) == {"Intake", "Fan4", "Fan6", "Fan8", "MakeUpPump"}
    assert cases["Intake"]["covers"] == ["Pump1", "Pump2", "Pump3", "Pump4"]
    assert [case["risk"] or 0 for case in data["cases"]] == sorted(
        (c["risk"] or 0 for c in data["cases"]), reverse=True
    )
    assert {each["name"]: each["state"] for each in data["machines"]} == {
        "Fan1": "silent",
        "Fan7": "stopped",
        **dict.fromkeys(["Fan2", "Fan3", "Fan5"], "healthy"),
    }
    assert [case["asset"] for case in visitor.data("/?search=pump3")["cases"]] == ["Intake"]
    assert [case["asset"] for case in visitor.data("/?search=BLOCKED+screen")["cases"]] == ["Intake"]
    assert [each["name"] for each in visitor.data("/?search=gearbox2")["machines"]] == ["Fan2"]
    assert len(visitor.data("/?state=closed")["cases"]) == data["counts"]["closed"] >= 9
    assert "Found" in visitor.read("/?state=closed")
    assert "Nothing here" in visitor.read("/?search=%25")
    visitor.read("/?state=fine", 422)


def test_nothing_is_healthy_once_readings_stop(visitor, monkeypatch):
    later = time.time() + 2 * 86_400
    monkeypatch.setattr("time.time", lambda: later)
    assert {each["state"] for each in visitor.data("/")["machines"]} == {"silent"}
    assert {each["quality"] for each in visitor.data("/assets/Fan2")["readings"]} == {"is overdue"}


def test_the_demo_assets(visitor, demo):
    demo.kb.orders.add([WorkOrder(id="77", asset="gearbox5", opened="2020-01-01", description="Oil <i>change")])
    for name in demo.model.compiled.assets:
        visitor.read(f"/assets/{name}")
    visitor.read("/assets/Fan99", 404)
    gearbox = visitor.data("/assets/Gearbox5?period=quarter")
    assert gearbox["within"] == ["CoolingPlant", "Fan5"]
    assert [(each["unit"], each["quality"]) for each in gearbox["readings"]] == [("°C", "good")]
    # The flag rises where 5 × 0.05 × N(78, 25) = 0.95 × N(62, 25).
    assert gearbox["trends"][0]["limits"] == [pytest.approx(70 + 25 / 16 * math.log(0.95 / 0.25), abs=0.03)]
    assert len(gearbox["repairs"]) == 2
    assert gearbox["history"][-1]["order"]["id"] == "77"
    assert "Oil &lt;i&gt;change" in visitor.read("/assets/Fan5")
    assert visitor.data("/assets/Pump1")["trends"][0]["limits"] == [800]
    [spectrum] = visitor.data("/assets/MakeUpPump")["spectra"]
    assert visitor.client.get(f"/spectra/{spectrum['detector']}.png").data.startswith(b"\x89PNG")
    visitor.read("/spectra/nothing.png", 404)


def test_a_report_keeps_a_flood_whole(visitor, demo):
    [before] = demo.kb.cases.find(asset="Intake")
    visitor.send("/assets/Intake", finding="Intake.LevelDrop=present")
    after = demo.kb.cases.get(before.number)
    assert set(after.machines) >= set(before.machines)
    assert after.label_probability > before.label_probability
    assert after.status == "open"


def test_paging_and_users_text(pumps):
    feed(pumps, 1, "P45", Heat=99, Noise=95)
    feed(pumps, 1, "P1", Heat=50, Noise=50)
    pages = [pumps.data(f"/?page={number}") for number in (1, 2, 99)]
    listed = [each.get("asset") or each["name"] for page in pages for each in (*page["cases"], *page["machines"])]
    assert listed == ["P45", *(f"P{number}" for number in range(2, 45)), "P1"]
    for path in ("/?search=überpumpe", "/assets/P1"):
        assert html.escape("Überpumpe <script>") in pumps.read(path)
    assert "Wear &lt;b&gt; on P45" in pumps.read("/")


def test_a_page_past_the_end_is_the_last_and_its_links_outlast_a_failed_form(visitor, demo):
    assert [each["case"]["asset"] for each in visitor.data("/assets/Fan5?history=9")["history"]] == ["Fan5", "Fan5"]
    assert len(visitor.data("/cases/1/diagnoses?page=9")["diagnoses"]) == demo.kb.diagnoses.count(1) > 0
    assert 'href="/data?page=2#tags"' in visitor.send("/data/readings", 422)


def test_a_machine_through_its_states(pumps):
    assert state(pumps) == "silent"
    feed(pumps, 9, Heat=50)
    assert state(pumps) == "partial"
    feed(pumps, 8, Heat=51, Noise=50)
    assert state(pumps) == "healthy"
    feed(pumps, 7, Heat=99, Noise=95)
    assert state(pumps) == "case"
    pumps.service.kb.cases.close(1, "nothing")
    assert state(pumps) == "flagged"
    pumps.service.kb.add(pumps.service.model.diagnose({"P1.Hot": "absent", "P1.Loud": "absent"}))
    assert state(pumps) == "flagged"
    feed(pumps, 6, Heat=50, Noise=50)
    assert state(pumps) == "healthy"
    feed(pumps, 5, Heat=99, Noise=95)
    feed(pumps, 4, Heat=50, Noise=50)
    assert "Its flags have fallen" in pumps.read("/")


def test_a_stuck_sensor_shows(pumps):
    for step in range(50):
        feed(pumps, 50 - step, Heat=min(step, 15) + 40, Noise=step + 1)
    data = pumps.data("/assets/P1")
    assert data["machine"]["state"] == "partial"
    assert [each["quality"] for each in data["readings"]] == ["is stuck at 55", "good"]


def test_a_report_is_diagnosed_with_the_readings(pumps):
    feed(pumps, 9, Heat=50, Noise=50)
    assert "my note" in pumps.send("/assets/P1", 422, finding="P2.Wet=present", note="my note")
    pumps.send("/assets/P1", 422, finding="P1.Wet=soaked")
    pumps.send("/assets/P1", finding="P1.Wet=present")
    [case] = pumps.data("/")["cases"]
    worn, sound = 0.1 * 0.1 * 0.5 * 0.65, 0.9 * 0.3  # the leaks of the two absent symptoms cancel
    assert case["probability"] == pytest.approx(worn / (worn + sound))
    assert case["fault"] is None and "No likely fault" in pumps.read("/")
    feed(pumps, 8, Heat=99, Noise=50)
    worn, sound = 0.1 * (1 - 0.999 * 0.1) * 0.5 * 0.65, 0.9 * 0.001 * 0.3
    assert pumps.data("/")["cases"][0]["probability"] == pytest.approx(worn / (worn + sound))
    feed(pumps, 7, Heat=50, Noise=50)
    pumps.service.kb.cases.close(1, "confirmed")
    assert state(pumps) == "healthy"
    pumps.send("/assets/P2", finding="P2.Wet=absent")
    assert state(pumps, "P2") == "silent"


def test_trouble_shows_on_the_worklist(pumps):
    pumps.service.failures["publish"] = "The store is <down>."
    assert "degraded" in pumps.read("/") and "&lt;down&gt;" in pumps.read("/")


def test_a_model_without_assets(write, tmp_path):
    text = """:Wear a odb:Fault ; odb:hasPriorPr 0.1 . :Hot a odb:Symptom ; odb:hasPriorPr 0.01 .
        [] a odb:Link ; odb:cause :Wear ; odb:effect :Hot ; odb:hasCondPr 0.9 ."""
    with Service(tmp_path / "one.kb", [write(text)]) as service:
        visitor = Visitor(create_app(service).test_client())
        for finding, expected in (("absent", "healthy"), ("present", "case")):
            service.kb.add(service.model.diagnose({"Hot": finding}))
            assert [name for name, count in visitor.data("/")["counts"].items() if count] == [expected]
            assert "The whole plant" in visitor.read("/")


def test_gaps_break_the_line():
    hours, values = [0, 1, 2, 3, 4, 20, 21], [1, 2, None, 2, 1, 1, 2]
    times = [f"2026-01-01T{hour:02}:00:00Z" for hour in hours]
    start = datetime.fromisoformat(times[0]).timestamp()
    assert chart(Trend("", "", "", times, values, []), [], [], start, start + 86_400).path.count("M") == 3
