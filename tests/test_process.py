"""The process network's closed forms against slow references, and faults planted in simulated plants."""

import json
from itertools import combinations, pairwise, product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from ontodbn import OntodbnError, learn
from ontodbn.learn.processes.constraints import Constraints
from ontodbn.learn.processes.fitting import fit
from ontodbn.learn.processes.structure import reversible
from ontodbn.signals.process import process as running
from ontodbn.signals.process.blocks import Block
from ontodbn.signals.process.gaussian import Gaussian
from ontodbn.signals.process.network import Link, Network, Tag
from ontodbn.signals.process.paths import PARENT_COST, best_parents

LINKS = {("Feed", "Flow", 0): 0.9, ("Flow", "Level", 1): 0.8, ("Level", "Level", 1): 0.6, ("Heat", "Outlet", 0): 0.7}
LINKS |= {("Level", "Outlet", 2): 0.5, ("Feed", "Feed", 1): 0.7}
NAMES = ["Feed", "Flow", "Level", "Heat", "Outlet", "Spare"]


def respond(noise, links=LINKS, names=NAMES):
    """The structural equations, one reading at a time."""
    values = noise.copy()
    for row, place in product(range(len(values)), range(len(names))):
        for (cause, effect, lag), gain in links.items():
            if effect == names[place] and row >= lag:
                values[row, place] += gain * values[row - lag, names.index(cause)]
    return values


def plant(rows, seed, fault=None, start=100):
    noise = np.random.default_rng(seed).normal(size=(rows, len(NAMES)))
    if fault:
        noise[start:, NAMES.index(fault)] += 5
    return pd.DataFrame(respond(noise) + 50, columns=NAMES)


def gaussian_of(links, names):
    tags = tuple(Tag(name, 0.0, 1.0, 1.0) for name in names)
    return Gaussian(Network(tags, tuple(Link(*key, gain) for key, gain in links.items())))


def graph(*edges):
    return SimpleNamespace(nodes={node for edge in edges for node in edge}, edges=edges)


def links_of(network):
    return {(link.cause, link.effect, link.lag): link.coefficient for link in network.links}


@pytest.fixture(scope="module")
def normal():
    return plant(4000, 0)


@pytest.fixture(scope="module")
def process(normal):
    return learn.process(normal)


def test_links_lags_and_gains_are_recovered(process):
    assert links_of(process.network) == pytest.approx(LINKS, abs=0.05)


def test_blocks_give_the_same_gains_as_one_table(normal, process):
    blocks = (Block(tuple(NAMES), part, continues=at > 0) for at, part in enumerate(np.split(normal.to_numpy(), 40)))
    assert links_of(fit(blocks)) == pytest.approx(links_of(process.network), abs=1e-6)


def test_start_ups_constants_gaps_and_blanks_are_skipped(normal):
    values = np.column_stack([normal + 1e6, np.full(4000, 7.0), np.full(4000, np.nan)])
    for start in (0, 2000):
        values[start : start + 60, :3] -= np.linspace(50, 0, 60)[:, None]
    values[np.random.default_rng(0).random(values.shape) < 0.03] = np.nan
    network = fit([Block((*NAMES, "Setpoint", "Empty"), values, np.r_[:2000, 9000:11000].astype(float))])
    assert links_of(network) == pytest.approx(LINKS, abs=0.06)
    assert [tag.name for tag in network.tags if tag.constant] == ["Setpoint"] and "Empty" not in network.names


def test_a_graph_may_have_cycles_and_unmeasured_nodes(normal):
    given = graph(("Feed", "Flow"), ("Flow", "Feed"), ("Flow", "Pipe"), ("Pipe", "Level"))
    process = learn.process(normal, given)
    pairs = {key[:2] for key in links_of(process.network) if key[1] in given.nodes and key[0] != key[1]}
    assert pairs == {("Feed", "Flow"), ("Flow", "Feed"), ("Flow", "Level")}
    assert process.trace(plant(200, 1, "Level"), "Outlet").paths[0] == ["Level", "Outlet"]


def test_constraints_fix_forbid_and_orient(normal):
    rules = Constraints(*map(frozenset, ({("Spare", "Heat")}, {("Flow", "Level")}, {("Outlet", "Heat")})))
    pairs = {key[:2] for key in links_of(fit([Block(tuple(NAMES), normal.to_numpy())], rules))}
    assert {("Spare", "Heat"), ("Outlet", "Heat")} <= pairs and not {("Flow", "Level"), ("Heat", "Outlet")} & pairs


def test_independent_rows_get_no_lags_and_an_unknown_direction_is_told():
    links, names = {("A", "B", 0): 1.0, ("C", "E", 0): 1.0, ("D", "E", 0): 1.0}, list("ABCDE")
    noise = np.random.default_rng(0).normal(size=(3000, 5))
    process = learn.process(pd.DataFrame(respond(noise, links, names), columns=names))
    found = {("".join(sorted(link.cause + link.effect)), link.lag, link.oriented) for link in process.network.links}
    assert found == {("AB", 0, False), ("CE", 0, True), ("DE", 0, True)}
    trace = process.trace(pd.DataFrame([[0.0, 7, 0, 0, 0]], columns=names))
    assert trace.causes[0] == "B" and "cannot tell whether B drives or follows A" in trace.conclusion


@pytest.mark.parametrize("seed", range(20))
def test_reversible_links_are_those_that_an_equivalent_graph_reverses(seed):
    def colliders(edges):
        pairs = combinations(sorted(edges), 2)
        return {(a, b, c) for (a, c), (b, d) in pairs if c == d and (a, b) not in edges and (b, a) not in edges}

    rng, expected = np.random.default_rng(seed), set()
    edges = {pair for pair in combinations(range(5), 2) if rng.random() < 0.55}
    for rank in product(range(5), repeat=5):
        if len(set(rank)) == 5:
            other = {(a, b) if rank[a] < rank[b] else (b, a) for a, b in edges}
            expected |= edges - other if colliders(other) == colliders(edges) else set()
    assert reversible([[a for a, b in edges if b == node] for node in range(5)], np.zeros((5, 5), bool)) == expected


def test_predictions_with_blanks_match_conditioning_on_summed_impulse_responses():
    gaussian, rng = gaussian_of(LINKS, NAMES), np.random.default_rng(0)
    impulses = [respond(np.eye(1, 600, place).reshape(100, 6)) for place in range(6)]
    responses = np.nan_to_num(np.concatenate([gaussian.windows(impulse) for impulse in impulses]))
    covariance = responses.T @ responses
    window = np.where(rng.random((30, 18)) < 0.3, np.nan, rng.normal(size=(30, 18)))
    expected, spread = gaussian.predict(window)
    for row, tag in product(range(30), range(6)):
        seen = [column for column in gaussian.informants(tag) if not np.isnan(window[row, column])]
        weights = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[tag, seen])
        assert expected[row, tag] == pytest.approx(weights @ window[row, seen], abs=1e-6)
        assert spread[row, tag] ** 2 == pytest.approx(covariance[tag, tag] - weights @ covariance[tag, seen])


@pytest.mark.parametrize(("count", "least"), [(3, 20), (6, 20), (9, 18)])
def test_best_parents_match_trying_every_subset(count, least):
    names, agreed = [f"T{place}" for place in range(count + 1)], 0
    for rng in map(np.random.default_rng, range(20)):
        pairs = [pair for pair in combinations(names, 2) if pair[1] == names[-1] or rng.random() < 0.2]
        links = {(*pair, 0): rng.uniform(0.3, 1) for pair in pairs}
        effects = respond(np.eye(count + 1), links, names)
        covariance = effects.T @ effects
        row = (rng.normal(size=count + 1) + 8 * np.eye(count + 1)[rng.integers(count)]) @ effects
        scores = {}
        for subset in (list(subset) for size in range(count + 1) for subset in combinations(range(count), size)):
            weights = np.linalg.solve(covariance[np.ix_(subset, subset)], covariance[-1, subset])
            variance = covariance[-1, -1] - weights @ covariance[-1, subset]
            scores[tuple(subset)] = (weights @ row[subset], variance**0.5, PARENT_COST * len(subset))
        means, spreads, costs = np.array(list(scores.values())).T
        best = list(scores)[np.argmax(norm.logpdf(row[-1], means, spreads) - costs)]
        agreed += tuple(best_parents(gaussian_of(links, names), count, row[None])) == best
    assert agreed >= least


def test_shares_match_replaying_each_tags_noise_alone_and_sum_to_one():
    noise = np.random.default_rng(0).normal(size=(30, 6))
    noise[12, 1] = 0
    values = respond(noise)
    target = values[-8:, 4].copy()
    expected = [respond(noise * alone)[-8:, 4] @ target / (target @ target) for alone in np.eye(6)]
    values[12, 1] = np.nan
    shares = gaussian_of(LINKS, NAMES).shares(values, 4, 8)
    assert shares == pytest.approx(expected) and shares.sum() == pytest.approx(1)


@pytest.mark.parametrize(("rows", "rate"), [(100, 0.01), (1000, 0.01), (3000, 0.05)])
def test_the_stated_false_alarm_rate_holds_on_new_runs(rows, rate):
    new = plant(5000, 99)
    found = [learn.process(plant(rows, seed), false_alarm_rate=rate).flags(new).mean() for seed in range(5)]
    assert 0 < np.mean(found) <= rate


def test_long_tables_are_flagged_in_pieces_as_they_would_be_whole(process, monkeypatch):
    run = plant(1500, 3)
    run.loc[500:, "Heat"] += 0.7
    whole = process.flags(run)
    monkeypatch.setattr(running, "ROWS_AT_ONCE", 100)
    assert 0.1 < whole.mean() < 0.9 and (process.flags(run) == whole).all()


@pytest.mark.parametrize("path", [["Feed", "Flow", "Level", "Outlet"], ["Level", "Outlet"], ["Heat", "Outlet"]])
def test_a_fault_is_traced_to_its_root(process, path):
    trace = process.trace(plant(300, 2, path[0]), "Outlet")
    assert (trace.causes[0], trace.paths[0]) == (path[0], path)
    assert trace.onset == pytest.approx(100, abs=1) and trace.ranking[0].share > 0.5
    assert json.loads(json.dumps(trace.to_dict(), allow_nan=False))["paths"][0] == path


def test_a_control_loop_hides_the_measurement_but_not_the_cause():
    links = {("Level", "Level", 1): 0.3, ("Valve", "Level", 1): -0.5, ("Level", "Valve", 0): 0.8}
    links, names = links | {("Valve", "Valve", 1): 1.0, ("Valve", "Steam", 0): 2.0}, ["Level", "Valve", "Steam"]
    noise = np.random.default_rng(0).normal(size=(2300, 3)) * [1, 0.3, 1]
    noise[2100:, 0] += 5
    run = pd.DataFrame(respond(noise, links, names), columns=names)
    assert abs(run.Level[2110:].mean()) < 0.2
    assert learn.process(run[:2000]).trace(run[2000:], "Steam").paths[0] == ["Level", "Valve", "Steam"]


def test_a_dead_sensor_is_named_and_hides_no_fault(process):
    run, faulty = plant(600, 4), plant(600, 4, "Heat", 400)
    run.loc[100:, "Flow"] = faulty.loc[100:, "Flow"] = 0.0
    assert process.trace(run).sensors == process.trace(run).causes[:1] == ["Flow"]
    assert process.flags(run).mean() < 0.03
    assert (process.trace(faulty).sensors, process.trace(faulty).causes[0]) == (["Flow"], "Heat")


def test_a_flat_reading_that_the_process_answers_is_no_sensor(process):
    run = plant(300, 5)
    noise = np.random.default_rng(5).normal(size=(300, 6))
    noise[:, 0] = np.where(run.index < 100, run.Feed - 50, -20)
    run[:] = respond(noise, {key: gain for key, gain in LINKS.items() if key[1] != "Feed"}) + 50
    trace = process.trace(run, "Outlet")
    assert (trace.sensors, trace.causes[0]) == ([], "Feed")


def test_a_tag_that_never_moved_can_be_the_cause_and_a_standing_offset_is_not():
    rng, chain = np.random.default_rng(0), ["Store", "Search", "Site"]
    normal = pd.DataFrame(rng.normal(99, 0.1, (305, 2)), columns=["Site", "Cache"]).assign(Store=100.0, Search=100.0)
    process = learn.process(normal[:300], graph(*pairwise(chain), ("Cache", "Site")))
    run = normal[300:].copy()
    run["Cache"] -= 50
    run.loc[302:, chain] -= [5, 4, 3]
    assert process.trace(run, "Site").paths[0] == chain


def test_a_running_total_is_no_cause(normal):
    process = learn.process(normal.assign(Total=np.arange(4000.0)))
    assert process.trace(plant(200, 6, "Heat").assign(Total=np.arange(4000.0, 4200))).causes[0] == "Heat"


def test_mistakes_are_named(process, normal):
    for call, message in [
        (lambda: process.trace(normal, "Outlett"), "did you mean Outlet"),
        (lambda: process.flags(normal.add_prefix("x")), "none of the process's tags"),
        (lambda: process.trace(normal * np.nan), "no readings"),
        (lambda: learn.process(normal[:5]), "longer record"),
        (lambda: learn.process(normal, graph(("a", "b"))), "graph"),
        (lambda: learn.process(normal, false_alarm_rate=5), "between 0 and 0.5"),
    ]:
        with pytest.raises(OntodbnError, match=message):
            call()


def test_tennessee_eastman(shared):
    def read(name):
        return pd.read_csv(shared / f"data/tep/{name}.csv.gz").drop(columns="fault")

    process = learn.process([read("train/d00"), read("val/d00_te")])
    listed = pd.read_csv(shared / "data/tep/faults.csv", index_col="fault").root_cause_tags.dropna()
    for fault, tags in listed.items():
        trace = process.trace(read(f"val/d{fault:02}_te"))
        assert trace.causes[0] in tags.split() and trace.onset == 160 and not trace.sensors
