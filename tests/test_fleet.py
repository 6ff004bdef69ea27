"""A replay on workers is held to the monitor of each part in one process."""

import json
import logging
import os
import pickle
import re
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from models import FAN, ROOT
from test_monitor import EVERYTHING
from test_recordings import MODEL, RATE, SINE

import ontodbn
from ontodbn.diagnosis.diagnoser import Diagnoser, Request
from ontodbn.diagnosis.monitoring import Monitor
from ontodbn.fleet import costs, pools, replay, tasks
from ontodbn.formats import process_turtle
from ontodbn.signals.series import Readings

PUMPS = """
@prefix : <https://example.org/fleet#> . @prefix odb: <https://w3id.org/ontodbn#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Run a odb:Feature ; odb:appliesTo :Pump .
:Level a odb:Feature ; odb:appliesTo :Pump ; odb:validWhen :Run .
:Current a odb:Feature ; odb:appliesTo :Pump .
:Smooth a odb:Feature ; odb:derivedFrom :Level ; odb:statistic odb:Mean ; odb:window 5 .
:Wear a odb:Fault ; odb:appliesTo :Pump ; odb:hasPriorPr 0.01 ; rdfs:label "wear"@en, "Abrieb"@de .
:High a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.05 .
:Odd a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.05 .
:Strain a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.005 .
[] a odb:Link ; odb:cause :Wear ; odb:effect :High ; odb:hasCondPr 0.9 .
[] a odb:Link ; odb:cause :Wear ; odb:effect :Odd ; odb:hasCondPr 0.3 .
[] a odb:Link ; odb:cause :Wear ; odb:effect :Strain ; odb:hasCondPr 0.8 .
:D1 a odb:LimitDetector ; odb:detects :High ; odb:input :Smooth ; odb:above 4 ; odb:deadband 2 .
:D2 a odb:AdaptiveDetector ; odb:detects :Odd ; odb:input :Level .
:D3 a odb:GaussianClassifier ; odb:detects :Strain ; odb:input :Current ; odb:onDelay 150 ;
    odb:hasClassTable "state, share, Current\\nabsent, 0.95, 100\\npresent, 0.05, 112" ;
    odb:hasCovariance "Current\\n9" .
:P0 a :Pump . :P1 a :Pump . :P2 a :Pump .
"""
SUPPLY = """
:Dip a odb:Fault ; odb:hasPriorPr 0.01 .
[] a odb:Link ; odb:cause :Dip ; odb:effect :Strain ; odb:hasCondPr 0.5 .
"""


def history(seed=0, rows=1500):
    """Simulated: levels that rest inside the deadband for long, currents that creep up, and long stops."""
    rng, columns, steps = np.random.default_rng(seed), {}, np.arange(rows)
    for pump in range(3):
        level = np.repeat(rng.choice([1, 3, 3, 5], rows // 100), 100) + rng.normal(0, 0.05, rows)
        columns[f"P{pump}.Level"] = np.where(rng.random(rows) < 0.01, np.nan, level)
        columns[f"P{pump}.Current"] = 100 + (steps + 130 * pump) % 400 / 40 + rng.normal(0, 0.1, rows)
        columns[f"P{pump}.Run"] = np.repeat(rng.random(rows // 150) > 0.2, 150).astype(int)
    return pd.DataFrame(columns, pd.date_range("2026-03-14", periods=rows, freq="min", name="time"))


@pytest.fixture
def pumps(tmp_path):
    (path := tmp_path / "pumps.ttl").write_text(PUMPS, "utf-8")
    return path


@pytest.fixture
def cut_every(monkeypatch):
    monkeypatch.setattr(replay, "CELLS_PER_UNIT", 1)
    return lambda rows: monkeypatch.setattr(replay, "FEWEST_ROWS", rows)


@pytest.fixture
def sent(monkeypatch):
    """Tasks are pickled as ever, but run in this process. Lists their names."""
    names = []

    def send(name, task):
        names.append(name)
        return SimpleNamespace(done=lambda: False, result=lambda: pickle.loads(pickle.dumps(pools._run(task))))

    monkeypatch.setattr(replay, "local_pool", lambda size: nullcontext(pools.Pool(size, send)))
    return names


def changes_by_part(model, readings, findings=None):
    parts, changes = model.compiled.parts, []
    watched = sorted({parts.holding(detector.variable) for detector in model.compiled.detectors})
    if len(watched) == 1:
        return model.monitor(findings).push(readings)
    for part in (parts.model([number]) for number in watched):
        own = {name: state for name, state in (findings or {}).items() if name in part.network.index}
        changes += Monitor(Diagnoser(part), Request(own, None, 5, "auto")).push(readings)
    return sorted(changes, key=lambda change: change.diagnosis.row)


def alone(model, readings, **options):
    return [change.to_dict() for change in changes_by_part(model, readings, **options)]


@pytest.mark.parametrize("supply", ["", SUPPLY], ids=["apart", "joined"])
@pytest.mark.parametrize(("rows", "workers"), [(13, 2), (64, 3), (500, 8), (64, 1)])
def test_any_cuts_give_the_same_changes(write, cut_every, sent, rows, workers, supply):
    cut_every(rows)
    model, frame, shares = ontodbn.load(write(PUMPS + supply)), history(rows), []
    expected = alone(model, frame)
    assert len(expected) > 30
    assert list(model.replay(frame, workers=workers, on_progress=shares.append)) == expected
    assert shares == sorted(shares) and shares[-1] == 1
    assert ("skim" in sent) == (workers > (1 if supply else 3))  # only a part above one worker's share is cut by time


def test_the_parts_report_the_flags_and_chances_of_the_whole_plant(pumps):
    def events(changes):
        kinds = "raised", "cleared", "lost", "regained"
        return {(change["row"], kind, name) for change in changes for kind in kinds for name in change[kind]}

    model, frame, findings = ontodbn.load(pumps), history(), {"P1.Odd": "present"}
    changes, rows = list(model.replay(frame, findings)), list(model.diagnose_rows(frame, findings))
    assert events(changes) == events(change.to_dict() for change in model.monitor(findings).replay(frame))
    for change in changes:
        (fault,) = change["faults"]
        assert fault["states"] == pytest.approx(rows[change["row"] - 1].posteriors[fault["name"]])
    with pytest.raises(ontodbn.QueryError, match=r"P1\.Odd"):
        list(model.replay(frame, {"P1.Od": "present"}))


def test_the_command_names_the_machine_and_keeps_to_an_asset(pumps, run, tmp_path):
    history().to_csv(file := tmp_path / "history.csv")
    for options, machines in (((), {"P0", "P1", "P2"}), (("--asset", "P1"), {"P1"})):
        text = run("monitor", pumps, "--readings", file, *options).stdout
        assert set(re.findall(r"(?m)^2026\S+  (.*?):", text)) == machines


def test_every_kind_of_memory_crosses_a_cut(model, cut_every, sent):
    rng, times = np.random.default_rng(0), pd.date_range("2026-03-14", periods=150, freq="min")
    wave = np.sin(np.arange(150) / 9) + rng.normal(0, 0.15, (2, 150))
    often = pd.DataFrame({"A": wave[0].round(1), "Run": 1, "C": np.cumsum(rng.integers(0, 25, 150))}, times)
    often = often.astype(object).mask(rng.random(often.shape) < 0.04, "I/O Timeout")
    tables = [often, pd.DataFrame({"B": wave[1]}, times)[rng.random(150) < 0.5]]
    cut_every(7)
    m = model(EVERYTHING)
    assert list(m.replay(tables, {"SPlain": "absent"}, workers=2)) == alone(m, tables, findings={"SPlain": "absent"})


@pytest.mark.parametrize("example", ["radar-targets", "ship-fire"])
def test_fused_classifiers_agree_to_the_last_digit(example, cut_every, sent):
    cut_every(37)
    model = ontodbn.load(folder := ROOT / "examples" / example)
    frame = pd.read_csv(folder / "simulated.csv")[:200]
    assert list(model.replay(frame, workers=2)) == alone(model, frame)


def test_a_traced_disturbance_crosses_cuts(cut_every, sent, tmp_path):
    folder = ROOT / "examples/steam-heating"
    learned = process_turtle(ontodbn.learn.process(folder / "normal.csv").network, "Steam", [])
    (tmp_path / "steam.ttl").write_text(learned, "utf-8")
    model = ontodbn.load(folder, tmp_path / "steam.ttl")
    cut_every(50)
    told = list(model.replay(folder / "pump.csv", workers=2).with_entries())
    assert [view for view, _ in told] == alone(model, folder / "pump.csv")
    assert any(entry.traces for _, entry in told)


def test_recordings_cross_cuts(write, cut_every, sent):
    recordings = [ontodbn.Recording({"DE": size * SINE}, RATE, 1500) for size in (1, 1.1, 3, 3.1, 1.2, 3.2, 3.3, 1)]
    model = ontodbn.load(write(MODEL))
    cut_every(1)
    assert len(expected := alone(model, recordings)) == 5
    assert list(model.replay(recordings, workers=2)) == expected


def test_a_long_replay_moves_to_workers_and_a_short_one_stays(pumps, cut_every, sent, monkeypatch):
    cut_every(100)
    model, frame = ontodbn.load(pumps), history()
    assert list(model.replay(frame[:400])) == alone(model, frame[:400]) and not sent
    monkeypatch.setattr("loky.cpu_count", lambda: 4)
    for name in ("START_SECONDS", "START_SECONDS_PER_VARIABLE", "LEAST_GAIN"):
        monkeypatch.setattr(costs, name, 0)
    assert list(model.replay(frame)) == alone(model, frame)
    assert "watch" in sent


@pytest.mark.parametrize(("watching", "reading", "workers"), [(10, 1, 4), (1, 3, 1), (0.1, 0, 1)])
def test_workers_start_only_for_work_that_they_can_take_over(watching, reading, workers, monkeypatch):
    clock = SimpleNamespace(thread=0.0, others=0.0)
    monkeypatch.setattr(costs, "thread_time", lambda: clock.thread)
    monkeypatch.setattr(costs, "process_time", lambda: clock.thread + clock.others)
    monkeypatch.setattr("loky.cpu_count", lambda: 4)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**40))

    def work():
        clock.thread += watching
        yield None

    meter = costs.Costs(600, 0.01)
    assert meter.workers_after(Readings("", {}, 1, progress=0.1)) == 1
    list(meter.watching(work()))
    clock.others += reading
    assert meter.workers_after(Readings("", {}, 1, progress=0.2)) == workers


def test_bad_readings_are_refused_after_the_changes_before_them(pumps, cut_every, sent, monkeypatch):
    cut_every(100)
    model, frame, seen = ontodbn.load(pumps), history(), []
    pieces = replay.Replay._pieces

    def failing(self):
        yield from (replace(each, progress=0.5) for each in pieces(replace(self, readings=frame[:700])))
        raise ontodbn.ReadingsError("row 701 has no time")

    with pytest.raises(ontodbn.ReadingsError, match=r"no column for P0\.Run"):
        list(model.replay(frame.drop(columns="P0.Run"), workers=2))
    monkeypatch.setattr(replay.Replay, "_pieces", failing)
    with pytest.raises(ontodbn.ReadingsError, match="row 701"):
        for each in model.replay(frame, workers=2):
            seen.append(each)
    assert seen == alone(model, frame[:700])


def test_findings_that_cannot_occur_stop_a_replay_at_the_same_change_on_workers(write, cut_every, sent):
    cut_every(100)
    never = ":Wear odb:hasPriorPr 0 . :High odb:hasPriorPr 0 ."
    text = re.sub(r"(:(Wear|High) a .*?) ; odb:hasPriorPr [\d.]+", r"\1", PUMPS)
    model, frame, outcomes = ontodbn.load(write(text + never)), history(), []
    for workers in (1, 2, 8):
        seen = []
        with pytest.raises(ontodbn.OntodbnError, match="In row") as raised:
            seen.extend(model.replay(frame, workers=workers))
        outcomes.append((seen, str(raised.value)))
    assert outcomes[0][0] and outcomes[0] == outcomes[1] == outcomes[2]


def stored(path):
    """Cases, diagnoses and machines' states, without the identifiers and times that each storing makes anew."""
    kb = ontodbn.KnowledgeBase(path)
    with kb.database.reading() as connection:
        cases = connection.execute("SELECT record FROM cases ORDER BY number").fetchall()
    text = json.dumps([[json.loads(record) for (record,) in cases], kb.diagnoses.latest(limit=10**6)])
    return len(cases), re.sub(r'[0-9a-f-]{36}|"(stored|closed|opened)_at": "[^"]*"', "", text)


def test_the_command_prints_and_stores_the_same_with_local_workers(pumps, cut_every, run, tmp_path):
    cut_every(200)
    history().to_csv(file := tmp_path / "history.csv")
    command = "monitor", pumps, "--readings", file, "--language", "de"
    text = run(*command, "--workers", "2", "--kb", tmp_path / "two.kb").stdout
    assert text == run(*command, "--workers", "1").stdout and "Abrieb" in text
    changes = changes_by_part(ontodbn.load(pumps, language="de"), file)
    ontodbn.KnowledgeBase(tmp_path / "one.kb").add(change.diagnosis for change in changes)
    assert stored(tmp_path / "two.kb") == stored(tmp_path / "one.kb")
    assert stored(tmp_path / "one.kb")[0] >= 3


def test_a_stored_replay_keeps_to_the_machines_concerned_and_has_the_cases_of_whole_diagnoses(write, tmp_path):
    model, (focused, whole) = ontodbn.load(write(PUMPS + SUPPLY)), (ontodbn.KnowledgeBase(tmp_path / n) for n in "ab")
    model.replay(history(), workers=1).store(focused)
    whole.add(change.diagnosis for change in model.monitor().replay(history()))
    assert any(each.get("background") for each in focused.diagnoses.latest(limit=-1))
    one, other = (
        [(case.asset, case.since, case.cleared_at, case.findings, case.conclusion) for case in kb.cases.find()]
        for kb in (focused, whole)
    )
    assert one == other and len(one) >= 3


def test_a_cluster_loses_a_worker_and_no_change(pumps, cut_every, tmp_path):
    distributed = pytest.importorskip("distributed")
    cut_every(50)
    model, frame, seen = ontodbn.load(pumps), history(), []
    pumps.unlink()  # workers need not see the files
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, silence_logs=logging.CRITICAL, **options) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads", "1"]
        command += ["--host", "127.0.0.1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        workers = {each.pid: each for each in (subprocess.Popen(command, cwd=tmp_path, env=environment) for _ in "ab")}
        try:
            cluster.wait_for_workers(2, 60)
            changes = model.replay(frame, view=lambda c: (os.getpid(), c.to_dict()), cluster=cluster.scheduler_address)
            for pid, change in changes:
                if not seen:
                    workers[pid].kill()
                seen.append((pid, change))
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()
    assert [change for _, change in seen] == alone(model, frame)
    assert {seen[0][0], seen[-1][0]} == set(workers)


def test_a_worker_with_another_release_is_refused(pumps, sent, monkeypatch):
    releases = iter(["1", "2"])
    monkeypatch.setattr(tasks, "version", lambda _: next(releases))
    with pytest.raises(ontodbn.OntodbnError, match="same ontodbn on every worker"):
        list(ontodbn.load(pumps).replay(history(), workers=2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "tcp://127.0.0.1:1"}, r"ontodbn\[cluster\]"),
        ({"workers": 0}, "whole number from 1"),
        ({"workers": 2, "cluster": "tcp://127.0.0.1:1"}, "either a cluster or"),
    ],
)
def test_options_that_cannot_work(options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ontodbn.OntodbnError, match=message):
        list(ontodbn.load(FAN).replay(FAN / "thermal-bow.csv", **options))
