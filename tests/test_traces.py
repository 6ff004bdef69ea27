"""Traces in the rest of the product, on the steam-heating example, whose faults have known origins."""

import io
import json
import re
import runpy
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from models import ROOT
from servers import Visitor

import ontodbn
from ontodbn.formats import process_turtle
from ontodbn.service import Service
from ontodbn.signals.process.network import Link, Network, Tag
from ontodbn.signals.process.process import Process
from ontodbn.web.app import create_app

FOLDER = ROOT / "examples/steam-heating"
GENERATOR = runpy.run_path(str(FOLDER / "simulate.py"))
simulate, ORIGINS = GENERATOR["simulate"], GENERATOR["ORIGINS"]
FAULTS = {
    "fouling": "HeaterB.Fouling",
    "strainer": "HeaterC.BlockedStrainer",
    "boiler": "Boiler.WeakFiring",
    "pump": "FeedPump.WornImpeller",
}
PATH = ["C_Steam", "C_Shell", "C_Outlet", "Delivery"]  # as the simulation's equations run
MARKUP = '<script>"&'


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    learned = tmp_path_factory.mktemp("steam") / "steam.ttl"
    learned.write_text(process_turtle(ontodbn.learn.process(FOLDER / "normal.csv").network, "Steam", []), "utf-8")
    return [FOLDER, learned]


@pytest.fixture(scope="module")
def unit(files):
    return ontodbn.load(*files)


@pytest.fixture
def served(files, tmp_path):
    with Service(tmp_path / "steam.kb", files) as service:
        yield service


def story(changes):
    return [(each.diagnosis.time, each.events, [f.text for f in each.diagnosis.findings]) for each in changes]


def joined(*runs):
    frame = pd.concat(runs)
    return frame.set_axis(pd.date_range("2026-03-02", periods=len(frame), freq="min", name="time"))


def test_the_files_come_from_the_generator():
    for file, arguments in GENERATOR["FILES"].items():
        assert np.allclose(pd.read_csv(FOLDER / file, index_col=0), simulate(*arguments), rtol=2e-3)


@pytest.mark.parametrize("fault", ORIGINS)
def test_planted_origins_are_found_and_name_their_faults(unit, fault):
    for readings in (FOLDER / f"{fault}.csv", simulate(20, fault)):
        trace = unit.process().trace(readings)
        assert (trace.root, trace.onset) == (ORIGINS[fault], pytest.approx(60, abs=2))
        diagnosis = unit.diagnose(readings=readings)
        assert diagnosis.hypotheses[0].faults == (FAULTS[fault],)
        [finding] = [each for each in diagnosis.findings if each.abnormal]
        assert finding.trace.root == ORIGINS[fault]
        assert " → ".join(finding.trace.paths[0]) in finding.text


def test_a_trace_says_which_tags_it_had_no_column_for(unit):
    frame = pd.read_csv(FOLDER / "strainer.csv")
    assert not unit.process().trace(frame.rename(columns=str.lower)).missing
    misspelt = unit.process().trace(frame.rename(columns={"C_Steam": "C Steam"}))
    assert misspelt.missing == ("C_Steam",) and "The readings lack C_Steam, where a fault" in misspelt.conclusion


def test_the_command_drops_no_run_unseen(files, run):
    runs = "--readings", FOLDER / "strainer.csv", "--readings", FOLDER / "normal.csv"
    assert "give one --readings" in run("trace", *files, *runs, status=1).output
    assert "-0%" not in run("trace", *files, *runs[:2]).output


def test_normal_running_and_a_dead_root_sensor_raise_nothing(unit):
    assert unit.process().trace(FOLDER / "sensor.csv").sensors == ["A_Trap"]
    readings = simulate(21, minutes=2000)
    readings.loc[readings.index[1500:], "B_Outlet"] = 0.0
    changes = unit.monitor().push(readings)
    assert not any(change.raised for change in changes)
    assert list(changes[-1].lost) == ["HeaterB.HeatTransferChanged"]


def test_the_monitor_follows_one_fault_after_another_however_readings_are_cut(unit):
    readings = joined(simulate(22, "pump", 200), simulate(22, minutes=500)[200:], simulate(22, "fouling", 100))
    readings.iloc[30:70, 1] = readings.iloc[30, 1]
    readings = readings.drop(readings.index[[40, *range(480, 500)]])
    whole = unit.monitor().push(readings)
    assert [name for each in whole for name in each.raised] == ["FeedPump.HeadChanged", "HeaterB.HeatTransferChanged"]
    assert [name for each in whole for name in each.cleared] == ["FeedPump.HeadChanged"]
    cuts = sorted({0, *range(58, 82), 479, *np.random.default_rng(0).integers(len(readings), size=12).tolist()})
    monitor = unit.monitor()
    pieces = (readings.iloc[start:stop] for start, stop in zip(cuts, [*cuts[1:], None]))
    assert story([change for piece in pieces for change in monitor.push(piece)]) == story(whole)


def test_a_root_gives_way_when_it_mends_while_another_fault_lasts(unit):
    readings = joined(simulate(25, "pump", 200), simulate(25, "strainer", 500)[200:])
    raised = [name for each in unit.monitor().push(readings) for name in each.raised]
    assert (raised[0], raised[-1]) == ("FeedPump.HeadChanged", "HeaterC.SteamFlowChanged")


def test_faster_readings_count_once_a_step(unit):
    readings = simulate(23, "boiler")
    faster = readings.resample("20s").ffill()
    assert story(unit.monitor().push(faster)) == story(unit.monitor().push(readings))


def test_tags_that_are_logged_one_after_another_make_whole_rows(unit):
    log = simulate(23, "pump", 80).stack().rename_axis(["time", "tag"]).rename("value").reset_index()
    log["time"] += pd.to_timedelta(log.index % 51 * 100, "ms")
    log = log[(log.tag != "RoomTemperature") | (log.index % 2 == 1)]  # so every other step is incomplete
    whole, monitor = unit.monitor().push(log), unit.monitor()
    assert [name for each in whole for name in each.raised] == ["FeedPump.HeadChanged"]
    pieces = (log.iloc[start:stop] for start, stop in pairwise([0, *range(3300, 3700, 37), None]))
    assert story([change for piece in pieces for change in monitor.push(piece)]) == story(whole)


def test_a_detector_needs_a_process_that_has_its_tags(files, write):
    assert ontodbn.check(*files) == []
    assert {problem.remedy for problem in ontodbn.check(FOLDER)} == {"run `ontodbn learn process`"}
    stranger = write(
        """:S a odb:Symptom ; odb:hasPriorPr 0.1 . :Wind a odb:Feature .
        :D a odb:TraceDetector ; odb:detects :S ; odb:input :Wind ."""
    )
    with pytest.raises(ontodbn.OntodbnError, match="reads Wind, which no process"):
        ontodbn.load(stranger, files[1])


def test_the_picture_marks_the_root_and_doubtful_links_and_keeps_text_as_text():
    tags = Tag(MARKUP, 0, 1, 1), Tag("B", 0, 1.5, 1), Tag("C", 0, 1.8, 1)
    process = Process(Network(tags, (Link(MARKUP, "B", 0, 1.0), Link("B", "C", 0, 1.0, oriented=False))))
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)).cumsum(1), columns=[MARKUP, "B", "C"])
    frame.iloc[40:] += 9
    frame.iloc[5:9, 1] = np.nan
    for rows in (frame, frame[-1:]):
        picture = (trace := process.trace(rows, "C"))._repr_svg_()
        texts = ["".join(each.itertext()) for each in ElementTree.fromstring(picture).iterfind(".//{*}text")]
        assert [text for text in texts if text[:1] in "<BC"] == [f"{MARKUP}root cause", "B", "Ctarget"]
        assert "cannot tell its direction" in texts[-1]
        assert [link["doubtful"] for link in trace.to_record()["chart"]["links"]] == [False, True]
        assert not re.search("<script|style|nan", picture)


def test_a_trace_from_the_command_line_is_stored_once_queried_and_exported(files, run, tmp_path):
    kb, svg = ontodbn.KnowledgeBase(tmp_path / "steam.kb"), tmp_path / "paths.svg"
    for _ in range(2):
        options = "--target", "Delivery", "--kb", kb.path, "--svg", svg, "--json"
        assert (
            json.loads(run("trace", files[1], "--readings", FOLDER / "strainer.csv", *options).stdout)["paths"][0]
            == PATH
        )
    assert "C_Shell" in svg.read_text("utf-8")
    kb.export_rdf(tmp_path / "all.nq")
    (copy := ontodbn.KnowledgeBase(tmp_path / "copy.kb")).import_rdf(tmp_path / "all.nq")
    [stored] = copy.traces.latest()
    assert (stored.origin, copy.traces.get(stored.id)) == ("strainer.csv", kb.traces.get(stored.id))
    links = copy.query("SELECT ?a ?b { [] a odb:Trace ; odb:hasTracedLink [ odb:fromTag ?a ; odb:toTag ?b ] }")
    assert {(row["a"], row["b"]) for row in links} == set(pairwise(PATH))
    assert "C_Steam" in run("query", "traced-roots", "--kb", copy.path).stdout


def test_the_intake_opens_a_case_whose_finding_links_to_its_trace(files, unit, tmp_path):
    readings, texts = simulate(24, "fouling"), []
    for piece in (readings[:65], readings[65:75], readings[75:]):  # with a restart before each
        with Service(tmp_path / "steam.kb", files) as service:
            texts += [(each.time, each.events) for each in service.intake.submit(piece).diagnoses]
    assert texts == [each[:2] for each in story(unit.monitor().push(readings))]
    with Service(tmp_path / "steam.kb") as service:
        visitor, [trace] = Visitor(create_app(service).test_client()), service.kb.traces.latest()
        assert f'href="/traces/{trace.id}"' in visitor.read("/cases/1")
        assert f'href="/diagnoses/{trace.diagnosis}"' in visitor.read(f"/traces/{trace.id}")
        again = service.kb.diagnoses.reproduce(trace.diagnosis)
        assert again.finding("HeaterB.HeatTransferChanged").trace_id == trace.id
        query = "SELECT ?tag { [] odb:hasTrace/odb:hasTracedCause [ odb:rank 1 ; odb:tag ?tag ] }"
        assert service.kb.query(query) == [{"tag": "B_Outlet"}]


def test_the_api_and_the_pages_trace_files_and_periods(served):
    client, content = create_app(served).test_client(), (FOLDER / "strainer.csv").read_bytes()
    visitor = Visitor(client)
    assert "Nothing has been traced" in visitor.read("/traces")
    assert "No readings of the process" in visitor.send("/traces", 422)
    sent = client.post("/api/traces?target=Delivery", data=content, content_type="text/csv").json
    served.intake.submit(FOLDER / "strainer.csv")
    assert client.post("/api/traces", json={"target": "Delivery"}).json["paths"] == sent["paths"] == [PATH]
    assert client.post("/api/traces", json={"end": "2026-03-04T00:55"}).json["root"] is None
    assert "Delivery" in client.post("/api/traces", json={"target": "Delivry"}).json["error"]
    assert client.get(f"/api/traces/{sent['id']}").json == sent
    assert client.get(f"/api/traces/{sent['id']}/svg").text in visitor.read(f"/traces/{sent['id']}")
    assert client.get("/api/traces").json["items"][-1]["id"] == sent["id"]
    page = visitor.send("/traces/file", file=(io.BytesIO((FOLDER / "pump.csv").read_bytes()), "<b>.csv"))
    assert "It began at PumpPressure" in page
    assert "&lt;b&gt;.csv" in page
    assert "notes.csv" in visitor.send("/traces/file", 422, file=(io.BytesIO(b""), "notes.csv"))
    blank = (simulate(0) * np.nan).to_csv()
    assert "no readings of the process" in client.post("/api/traces", data=blank, content_type="text/csv").json["error"]
    assert 'href="/traces"' in visitor.read("/")


def test_a_model_without_a_process_has_no_traces_in_its_navigation(client):
    assert 'href="/traces"' not in client.get("/").text
    assert "ontodbn learn process" in client.post("/api/traces", json={}).json["error"]
