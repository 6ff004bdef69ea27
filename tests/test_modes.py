"""Fault modes: the mathematics against slow references, and planted modes found again."""

import json
import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from models import fault, link, symptom
from sklearn.metrics import adjusted_rand_score, silhouette_score

import ontodbn
from ontodbn import KnowledgeBase, OntodbnError, learn
from ontodbn.learn.discovery import clustering, finding, refinement
from ontodbn.signals.samples import Samples

DIRECTIONS = np.array([[1, 1, 0, 0, 0], [0, -1, 1, 0, 0], [0, 0, 0, -1, 0]])
COLUMNS = ["Flow", "Oil temperature", "Current", "Head", "Speed"]


def readings(deviations, rng):
    return pd.DataFrame(50 + (deviations + rng.normal(size=deviations.shape)) * [1, 0.1, 3, 2, 0.01], columns=COLUMNS)


def planted(seed=0, sizes=(30, 20, 10)):
    rng, labels = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    rows = readings(DIRECTIONS[labels] * rng.uniform(10, 60, (len(labels), 1)), rng)
    return rows, readings(np.zeros((200, 5)), rng), labels


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_best_of_all_partitions(seed, refine):
    rng = np.random.default_rng(seed)
    points = clustering.unit(rng.normal(size=(7, 3)))
    partitions = np.array(list(product(range(3), repeat=7)))
    best = max(sum(np.linalg.norm(points[labels == k].sum(0)) for k in range(3)) for labels in partitions)
    found = finding.search(points, 3, refine, rng)
    assert found.fitness == pytest.approx(best / 7)
    assert np.sum(points * found.centres[found.labels]) == pytest.approx(best)


def test_the_silhouette_is_scikit_learns():
    rng = np.random.default_rng(0)
    points, labels = clustering.unit(rng.normal(size=(40, 4))), np.append(rng.integers(3, size=39), 7)
    assert clustering.silhouette(points, labels) == pytest.approx(silhouette_score(points, labels, metric="cosine"))


@pytest.mark.parametrize("family", [[0], [2, 1], [3, 0, 2]])
def test_the_score_is_the_product_of_each_solutions_predicted_chance(family):
    rng = np.random.default_rng(1)
    chosen, last = rng.integers(2, size=(9, 4)), rng.integers(2, size=(14, 4))
    counts = dict.fromkeys(product((0, 1), repeat=len(family)), refinement.SMOOTHING / 2 ** len(family))
    for row in last:
        counts[tuple(row[family])] += refinement.PRIOR_WEIGHT
    expected = 0
    for *parents, child in chosen[:, family]:
        expected += math.log(counts[*parents, child] / (counts[*parents, 0] + counts[*parents, 1]))
        counts[*parents, child] += 1
    assert refinement.dirichlet_scores(chosen, last, np.array([family])) == pytest.approx([expected])


def test_children_keep_a_dependence_between_genes():
    rng = np.random.default_rng(0)
    chosen = rng.integers(2, size=(200, 3))
    chosen[:, 2] = 1 - chosen[:, 0]
    children = refinement.sample(refinement.fit_network(chosen, chosen, rng), chosen, chosen, 2000, rng)
    assert np.mean(children[:, 0] != children[:, 2]) > 0.99
    assert children.mean(0) == pytest.approx(chosen.mean(0), abs=0.04)


def test_selection_favours_the_fit_and_the_rare():
    bits = np.array([[1, 0], [1, 0], [1, 0], [0, 1]])
    fit, common, _, rare = refinement.selection_chances(np.array([0.9, 0.5, 0.5, 0.5]), bits)
    assert min(fit, rare) > common


@pytest.mark.parametrize("sizes", [(40,), (30, 20), (30, 20, 10)])
def test_planted_modes_are_found_whatever_their_severity(sizes):
    rows, normal, labels = planted(sizes=sizes)
    found = learn.modes(rows, normal)
    assert [len(mode.members) for mode in found.modes] == list(sizes)
    assert adjusted_rand_score(labels, [each.mode for each in found.assign(rows)]) == 1
    for mode, direction in zip(found.modes, clustering.unit(DIRECTIONS)):
        assert [mode.signature.get(column, 0) for column in COLUMNS] == pytest.approx(direction, abs=0.07)


def test_a_seed_gives_the_same_drafts():
    rows, normal, _ = planted()
    first, second = (learn.modes(rows, normal, count=5, refine=True, seed=3) for _ in range(2))
    assert len(first.modes) == 5 and first.draft.turtle == second.draft.turtle


def test_saved_modes_assign_new_rows_or_none(tmp_path):
    learn.modes(*planted()[:2]).save(path := tmp_path / "drafts.ttl")
    assert ontodbn.check(path) == []
    new = readings(
        np.array([[0, -30, 30, 0, 0], [0, 0, 0, 0, 30], [0] * 5, [30, np.nan, 0, 0, 0]]), np.random.default_rng(5)
    )
    verdicts = [(each.mode, each.abnormal) for each in learn.Modes.read(path).assign(new)]
    assert verdicts == [("Mode2", True), (None, True), (None, False), ("Mode1", True)]
    assert ontodbn.load(path).diagnose({"ModeHeadLow": "present"}).faults[0].name == "Mode3"


def test_the_command_keeps_rows_of_one_day_apart_and_never_loses_edits(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, normal, _ = planted()
    rows.assign(date="2026-01-01", id=range(60), job=[f"J{k}" for k in range(60)]).to_csv(
        "rows.csv", sep=";", decimal=","
    )
    normal.to_csv("normal.csv", index=False)
    command = ("learn", "modes", "rows.csv", "--normal", "normal.csv", "--name", "job", "-o", "drafts.ttl")
    found = json.loads(run(*command, "--json").stdout)
    assert found["signs"] == COLUMNS and found["modes"][2]["members"] == [f"J{k}" for k in range(50, 60)]
    (drafts := tmp_path / "drafts.ttl").write_text(drafts.read_text().replace("Mode3", "Cavitation"))
    assert "may hold edits" in run(*command, status=1).output
    assert "60  Cavitation" in run("learn", "modes", "rows.csv", "--assign", "drafts.ttl").stdout
    assert "Mode3: Head low" in run(*command, "--force").stdout


def test_bad_requests_name_the_remedy():
    rows, normal, _ = planted()
    for message, arguments, options in [
        ("raw readings", (normal,), {}),
        ("no column Head", (rows, normal.drop(columns="Head")), {}),
        ("did you mean Flow", (rows, normal), {"ignore": "Flw"}),
        ("ask for 1 to 60", (rows, normal), {"count": 0}),
        ("2 abnormal rows", (rows[:2], normal), {}),
        ("under 5 normal", (rows, normal[:2]), {}),
    ]:
        with pytest.raises(OntodbnError, match=message):
            learn.modes(*arguments, **options)


PUMPS = (
    ":Pump rdfs:subClassOf odb:Equipment . :A a :Pump . :B a :Pump . :C a :Pump ."
    + fault("Leak", 0.05, "Pump")
    + fault("Jam", 0.0001, "Pump")
    + "".join(symptom(name, 0.01, "Pump") for name in ("Wet", "Hot", "Loud", "Slow"))
    + link("Leak", "Wet", 0.9)
    + link("Jam", "Hot", 0.9)
    + link("Jam", "Slow", 0.1)
    + link("Jam", "Loud", 0.001)
    + ":Heat a odb:Feature ; odb:appliesTo :Pump ."
    + ":HotLimit a odb:LimitDetector ; odb:detects :Hot ; odb:input :Heat ; odb:above 80 ."
)


def test_unexplained_cases_pool_over_like_machines(write, tmp_path):
    pumps, kb = ontodbn.load(file := write(PUMPS)), KnowledgeBase(tmp_path / "plant.kb")

    def case(pump, symptoms, outcome):
        kb.add(pumps.diagnose({f"{pump}.{name}": "present" for name in symptoms}))
        kb.cases.close(number := kb.cases.find(order="newest")[0].number, outcome, note="Not in the model")
        return str(number)

    loud = [case(pump, ["Loud", "Slow"], "uninspected") for pump in "ABCAB"]
    wet = [case(pump, ["Wet"], "different") for pump in "ABCA"]
    case("A", ["Wet"], "confirmed"), case("B", ["Wet"], "uninspected"), case("C", ["Loud"], "nothing")
    for pump, usual in zip("ABC", (40, 55, 70)):
        heat = [*(usual + np.arange(6) / 5), 90, usual]
        kb.add(pumps.diagnose_rows({"time": pd.date_range("2030-01-01", periods=8, freq="h"), f"{pump}.Heat": heat}))
    found = learn.modes(kb)
    assert [list(mode.members) for mode in found.modes] == [loud, wet, ["13", "14", "15"]]
    assert found.modes[2].signature == pytest.approx({"Heat": 0.5**0.5, "Hot=present": 0.5**0.5})
    found.save(drafts := tmp_path / "drafts.ttl")
    [problem] = ontodbn.check(file, drafts)  # Mode2 looks just like a leak
    assert problem.severity == "warning" and "no finding tells them apart" in problem.message
    result = ontodbn.load(file, drafts).diagnose({"C.Loud": "present", "C.Slow": "present"})
    assert list(result.hypotheses[0].faults) == ["C.Mode1"]
    case("C", ["Loud", "Slow"], "uninspected"), case("C", ["Slow"], "uninspected")
    assert [each.mode for each in learn.Modes.read(drafts).assign(kb)[-2:]] == ["Mode1", None]


def test_tables_in_other_units_are_converted(tmp_path):
    rows, normal, labels = planted()

    def head(frame, unit, factor):
        return frame.assign(Head=frame.Head * factor).rename(columns={"Head": f"Head [{unit}]"})

    learn.modes([head(rows[:55], "m", 1), head(rows[55:], "cm", 100)], head(normal, "mm", 1000)).save(
        tmp_path / "d.ttl"
    )
    assigned = learn.Modes.read(tmp_path / "d.ttl").assign(head(rows, "km", 0.001))
    assert [each.mode for each in assigned] == [f"Mode{label + 1}" for label in labels]


def test_stored_readings_give_normal_and_a_draft_names_its_effects_state(write, tmp_path):
    graded = """:Noise a odb:Symptom ; odb:appliesTo :Pump ; odb:states "low, mid, high" ; odb:normalState "low" ;
        odb:hasPriorDistribution "0.9, 0.07, 0.03" ."""
    pumps, kb = ontodbn.load(file := write(PUMPS + graded)), KnowledgeBase(tmp_path / "plant.kb")
    times = pd.date_range("2030-01-01", periods=10, freq="h", unit="ns")
    for detector in pumps.compiled.detectors:
        [heat] = detector.measurements
        kb.readings.add(heat, Samples(times.asi8[:9], np.array([70.0, 75, 80] * 3)), False)
        findings = {heat.key.replace("Heat", "Noise"): "high"}
        kb.add(pumps.diagnose(findings, {"time": times[9:], heat.key: 75 + 4.5 * 1.4826 * 5}))
    [mode] = (found := learn.modes(kb)).modes
    assert mode.signature["Heat"] / mode.signature["Noise=high"] == pytest.approx(4.5 / 6, abs=1e-3)
    found.save(drafts := tmp_path / "drafts.ttl")
    noise = ontodbn.load(file, drafts).network.posteriors({"A.Mode1": "present"})["A.Noise"]
    assert noise["high"] == pytest.approx(1 - 0.97 * (1 - 4 / 5))


@pytest.mark.parametrize("count", [1, 3])
def test_identical_episodes_are_one_mode_whatever_is_blank(count):
    rows = pd.DataFrame({"a": [9.0] * 11 + [None], "b": [-9.0] * 12, "c": [4.5] * 12})
    normal = pd.DataFrame(dict.fromkeys("abc", (-1, -1, 0, 1, 1)))
    assert len(learn.modes(rows[:11], normal, count=count, refine=True).modes) == 1
    assert learn.modes(rows, normal, count=1).modes[0].signature == pytest.approx(
        {"a": 2 / 3, "b": -2 / 3, "c": 1 / 3}, abs=1e-3
    )
