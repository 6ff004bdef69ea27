"""What goes into and out of a process: tables, logs, graphs and Turtle. All data but the shared are simulated."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from models import ROOT

import ontodbn
from ontodbn.formats import process_turtle
from ontodbn.learn.processes.graphs import read_graph
from ontodbn.learn.processes.moments import LAGS, Moments
from ontodbn.signals.process.tables import block_of

CHAIN = [("Feed", "Level"), ("Level", "Flow")]
VALVE = [("Open", "IsOpen"), ("IsOpen", "Flowing"), ("Open", "Jam"), ("IsOpen", "Jam"), ("OilOk", "LowOil")]
ODB = "@prefix odb: <https://w3id.org/ontodbn#> . @prefix : <http://example.org/#> .\n"


def tank(seed, rows=300, shift=0):
    feed, level, flow = np.random.default_rng(seed).normal(size=(3, rows))
    level += feed + shift * (np.arange(rows) >= 200)
    times = pd.date_range("2026-03-14", periods=rows, freq="min", name="time")
    return pd.DataFrame({"Feed": feed, "Level": level, "Flow": flow + level}, times).round(3)


def valve(seed, faulty=False):
    """A valve that answers in about a second. A faulty one stays shut at 300 s, and the oil runs low at 310 s."""
    random = np.random.default_rng(seed)
    rows = [(0, "OilOk", True), (0, "Mode", "Auto"), *((0, tag, False) for tag in ("Open", "IsOpen", "Flowing"))]
    for step in range(1, 15):
        answer = 20 * step + random.uniform(0.8, 1.2)
        rows += [(time, tag, step % 2 == 1) for time, tag in ((20 * step, "Open"), (answer, "IsOpen"))]
        rows.append((answer + 0.3, "Flowing", step % 2 == 1))
    if faulty:
        rows += [(300, "Open", True), (305, "Jam", True), (310, "OilOk", False), (311, "LowOil", True)]
    return pd.DataFrame(rows, columns=["time_s", "tag", "value"]).astype({"value": str}).round(3)


def wide(log):
    return log.pivot(index="time_s", columns="tag", values="value").ffill()


def numbers(log):
    return (wide(log).drop(columns="Mode") == "True").astype(float)


@pytest.mark.parametrize("shape", [pd.DataFrame, wide, numbers, lambda log: log[::-1]])
def test_each_alarm_is_traced_to_the_switch_behind_it(shape):
    process = ontodbn.learn.process([shape(valve(seed)) for seed in range(3)], VALVE)
    trace = process.trace(shape(valve(3, True)), ["Jam", "LowOil"])
    assert trace.causes[:2] == ["IsOpen", "OilOk"]
    assert trace.paths == [["IsOpen", "Jam"], ["OilOk", "LowOil"]]
    assert trace.times[trace.onset] == 300
    assert "Fire is no tag" in process.trace(shape(valve(3, True)), ["Jam", "Fire"]).conclusion
    assert process.trace(shape(valve(3, True))).causes[:2] == ["IsOpen", "OilOk"]
    assert [series[-1] for series in trace.trend("IsOpen")] == [0, 1, 0]


def test_a_log_gets_a_flag_for_each_of_its_own_rows():
    process, log = ontodbn.learn.process([valve(0), valve(1)], VALVE), valve(2, True).sample(frac=1, random_state=0)
    assert process.flags(log).tolist() == (log.time_s >= 305).tolist()
    assert process.trace(valve(2)).onset is None


def test_a_switch_that_stood_wrong_throughout_comes_after_one_that_changed():
    def with_door(log, shut):
        return pd.concat([pd.DataFrame([(0, "Shut", shut)], columns=log.columns), log])

    process = ontodbn.learn.process(with_door(valve(0), "yes"), [*VALVE, ("Shut", "OilOk")])
    assert process.trace(with_door(valve(1, True), "no"), "LowOil").causes == ["OilOk", "Shut"]


def test_links_and_new_text_states_need_no_graph():
    process = ontodbn.learn.process([valve(0), valve(1)])
    assert set(process.network.links) == set(VALVE[:2])
    log = pd.concat([valve(2), pd.DataFrame([(290, "Mode", "Manual")], columns=["time_s", "tag", "value"])])
    assert process.trace(log).causes == ["Mode"]


@pytest.mark.parametrize(
    "normal", [tank(0).rename(columns={"Feed": 'Feed, "raw"'}), valve(0)], ids=["analog", "states"]
)
def test_turtle_loads_as_the_same_numbers(normal, tmp_path):
    network = ontodbn.learn.process(normal).network
    (path := tmp_path / "process.ttl").write_text(process_turtle(network), "utf-8")
    assert ontodbn.check(path) == []
    assert ontodbn.load(path).process().network == network
    beside = ontodbn.load(path, ontodbn.__path__[0] + "/../examples/cooling-tower-fan")
    assert beside.network.variables
    assert beside.process().network == network


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Level, Flow, 0", "Level, Flaw, 0", "unknown tag Flaw"),
        ("Level, Flow, 0", "Level, Feed, 0", "loop with no lag"),
    ],
)
def test_check_finds_a_bad_edit(old, new, message, tmp_path):
    text = process_turtle(ontodbn.learn.process(tank(0), CHAIN).network)
    (path := tmp_path / "process.ttl").write_text(text.replace(old, new), "utf-8")
    assert message in str(ontodbn.check(path)[0])


def test_every_form_of_a_graph_means_the_same(tmp_path):
    graph, edges = nx.DiGraph(CHAIN), pd.DataFrame(CHAIN, columns=["Cause", "Effect"])
    nx.write_gml(graph, tmp_path / "g.gml")
    edges.to_csv(tmp_path / "edges.csv", sep=";", index=False)
    (adjacency := nx.to_pandas_adjacency(graph)).to_csv(tmp_path / "adjacency.csv")
    rules = "".join(f'[] a odb:RequiredLink ; odb:fromTag "{a}" ; odb:toTag "{b}" .' for a, b in CHAIN)
    (tmp_path / "g.ttl").write_text(ODB + rules)
    for form in (graph, CHAIN, edges, adjacency, nx.to_dict_of_lists(graph), *tmp_path.iterdir()):
        assert (read_graph(form).required, read_graph(form).closed) == (set(CHAIN), set(graph))
    with pytest.raises(ontodbn.OntodbnError, match="no direction"):
        read_graph(nx.Graph(CHAIN))


def test_the_ontology_fixes_forbids_and_orients_links(tmp_path):
    (path := tmp_path / "rules.ttl").write_text(
        ODB + ':FT1 a odb:Sensor ; odb:tag "Flow" . [] a odb:RequiredLink ; odb:fromTag :FT1 ; odb:toTag "Feed" .'
        '[] a odb:ForbiddenLink ; odb:fromTag "Feed", "Level" ; odb:toTag "Feed", "Level" .'
        '[] a odb:OrientedLink ; odb:fromTag "Level" ; odb:toTag :FT1 .'
    )
    links = ontodbn.learn.process(tank(0, 2000), model=path).network.links
    assert {(link.cause, link.effect) for link in links if not link.lag} == {("Flow", "Feed"), ("Level", "Flow")}


def test_analog_tags_read_alike_in_every_shape(tmp_path):
    frame = tank(0, shift=8)
    long = frame.reset_index().melt("time", var_name="tag")
    frame.to_csv(tmp_path / "wide.csv", sep=";", decimal=",")
    long.to_csv(tmp_path / "long.csv", index=False)
    for source in (long, frame[::-1], frame.reset_index().astype(str), *tmp_path.iterdir()):
        assert np.array_equal((block := block_of(source)).columns(list(frame)), frame)
        assert np.array_equal(block.times, block_of(frame).times)
    process = ontodbn.learn.process(tank(1).reset_index().melt("time", var_name="tag"), CHAIN)
    assert process.flags(frame)[210:].all()
    assert np.array_equal(process.flags(frame[::-1]), process.flags(frame)[::-1])
    assert np.array_equal(process.flags(long), np.tile(process.flags(frame), 3))


def test_several_header_rows_are_joined(shared):
    path = shared / "data/petshop/low_traffic/train/issue_1/metrics.csv"
    frame = pd.read_csv(path, header=[0, 1, 2], index_col=0)
    for block in map(block_of, (path, frame)):
        assert block.tags == tuple(map(" | ".join, frame.columns))
        np.testing.assert_allclose(block.values, frame)
        assert block.times.tolist() == frame.index.tolist()


def test_a_gaussian_network_is_converted_and_traced(shared, tmp_path, run):
    source = shared / "networks/gaussian/ecoli70.json"
    run("convert", source, converted := tmp_path / "ecoli.ttl")
    assert (network := ontodbn.load(converted).process().network) == ontodbn.load(source).process().network
    cpds = json.loads(source.read_text())["cpds"]
    row = {}
    for name in nx.topological_sort(nx.DiGraph({name: cpd["parents"] for name, cpd in cpds.items()}).reverse()):
        row[name] = sum(gain * row.get(parent, 1) for parent, [gain] in cpds[name]["coefficients"].items())
        row[name] += 9 * cpds[name]["variance"][0] ** 0.5 * (name == "atpD")
    assert {tag.name: tag.mean for tag in network.tags}["sucA"] == pytest.approx(row["sucA"])
    pd.DataFrame([row]).to_csv(readings := tmp_path / "row.csv", index=False)
    assert json.loads(run("trace", source, "--readings", readings, "--json").stdout)["causes"][0]["tag"] == "atpD"
    assert "only Turtle" in run("convert", source, tmp_path / "ecoli.bif", status=1).output


def test_the_commands_learn_and_report(tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tank(0).to_csv("normal.csv")
    tank(1, shift=8).to_csv("fault.csv")
    pd.DataFrame(CHAIN, columns=["from", "to"]).to_csv("graph.csv", index=False)
    run("learn", "process", "normal.csv", "--graph", "graph.csv", "-o", "tank.ttl")
    report = run("trace", "tank.ttl", "--readings", "fault.csv", "--target", "Flow").stdout
    assert "2026-03-14 03:20:00" in report
    assert "Level → Flow" in report
    assert "not an earlier fit" in run("learn", "process", "normal.csv", "-o", "fault.csv", status=1).output
    assert (
        "did you mean Flow" in run("trace", "tank.ttl", "--readings", "fault.csv", "--target", "flw", status=1).output
    )


def test_the_lathe_logs(shared):
    data = shared / "data/causrca"
    process = ontodbn.learn.process(sorted(data.glob("real_op/*.csv"))[:4], data / "expert_graph/expert_graph.gml")
    for folder in data.glob("dig_twin/*/exp_*"):
        truth, run = json.loads(next(folder.glob("*.json")).read_text()), min(folder.glob("run_*"))
        log, times = pd.read_csv(next(run.glob("*.csv"))), json.loads((run / "causes.json").read_text())
        trace = process.trace(log[log.time_s <= times["diagnosis_at"]], truth["alarms"])
        assert trace.causes[0] in truth["manipulatedVars"]


def test_headings_and_cells_as_users_write_them():
    process, log = ontodbn.learn.process(valve(0), VALVE), valve(1, True)
    for heading in ("TIME_S", "Time"):
        spelt = log.rename(columns={"time_s": heading}).assign(tag=log.tag.str.upper())
        assert process.trace(spelt, "Jam").ranking == process.trace(log, "Jam").ranking
    frame = tank(0).rename(columns={"Feed": "TSS"})
    assert block_of(frame).tags == block_of(frame[::-1]).tags == tuple(frame)
    for dress in ("{:.2f} m", "({:.2f})", "{:.2f}-"):
        with pytest.raises(ontodbn.OntodbnError, match=r"Level reads .* write bare numbers"):
            block_of(frame.assign(Level=frame.Level.abs().map(dress.format)))


def test_streamed_moments_are_those_of_the_lagged_table():
    frame, moments = tank(0), Moments(np.ones(3))
    moments.add(frame.to_numpy()[:100])
    moments.add(frame.to_numpy()[100 - LAGS :], LAGS)
    lagged = pd.concat([frame.shift(lag) for lag in range(LAGS + 1)], axis=1).dropna()
    means, _, covariance = moments.summary()
    np.testing.assert_allclose(means, lagged.mean())
    np.testing.assert_allclose(covariance, lagged.cov(ddof=0))


def test_a_quickly_cycling_valve_that_sticks_is_found_without_a_graph():
    command, times = np.arange(3000) // 10 % 2 == 1, pd.date_range("2026-01-01", periods=3000, freq="s")
    normal = pd.DataFrame({"Command": command, "Valve": np.roll(command, 1), "Flow": np.roll(command, 2)}, times)
    stuck = normal[:200].copy()
    stuck.iloc[105:, 1:] = False
    assert ontodbn.learn.process(normal).trace(stuck, "Flow").paths == [["Valve", "Flow"]]


def test_learning_and_tracing_report_their_progress():
    run, learning, tracing = ROOT / "examples/steam-heating/normal.csv", [], []
    ontodbn.learn.process([run, run], on_progress=learning.append).trace(run, on_progress=tracing.append)
    assert (learning, tracing) == ([0.5, 1], [1])
