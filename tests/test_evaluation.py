"""Evaluations against enumeration, closed forms and one diagnosis at a time."""

import json
import subprocess
import sys
from collections import Counter
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from enumeration import Joint
from models import FAN, M1, M2, RIG, fault, link, m1, m3, symptom
from pytest import approx

import ontodbn
from ontodbn import ImpossibleFindingsError, OntodbnError, QueryError, TableError

FAULTS, SIGNS = ["F0", "F1", "F2", "F3"], ["S0", "S1", "S2", "S3"]
STATES = ("absent", "present")


def random_model(rng, rarity=1.0):
    text = "".join(fault(name, f"{rarity * rng.uniform(0.03, 0.2):.12f}") for name in FAULTS) + link("F0", "F1", 0.3)
    for name in SIGNS:
        text += symptom(name, f"{rarity * rng.uniform(0.01, 0.2):.12f}")
        text += "".join(link(cause, name, round(rng.uniform(0.2, 0.9), 2)) for cause in rng.permutation(FAULTS)[:3])
    return text


def outcomes(model, signs, **standing):
    """Every case with its probability, and what each figure makes of it, from the multiplied-out joint."""
    variables = model.network.variables
    for states in product(STATES, repeat=len(signs)):
        findings = dict(zip(signs, states))
        joint = Joint(variables, findings | standing)
        chances, sets = {name: joint.marginal(name)[1] for name in FAULTS}, joint.fault_sets(FAULTS)
        causes = [name for name in signs if findings[name] == "present"]
        for name in causes:
            causes += model.network[name].parents
        listed = sorted(chances.keys() & causes, key=chances.get, reverse=True)
        alarm = sum(p for faults, p in sets.items() if faults & set(listed)) >= 0.5
        named = [name for name in listed if chances[name] >= 0.5 or (alarm and name == listed[0])]
        for faults, p in sets.items():
            yield findings, faults, p * joint.total, listed, named, chances


def figures(cases):
    def mean(value, among):
        chosen = [case for case in cases if among(case[1])]
        return sum(case[2] * value(case[1], *case[3:]) for case in chosen) / sum(case[2] for case in chosen)

    return {
        "top 1": mean(lambda true, listed, *_: bool(true & set(listed[:1])), bool),
        "top 3": mean(lambda true, listed, *_: bool(true & set(listed[:3])), bool),
        "silent": mean(lambda true, listed, *_: not true & set(listed), bool),
        "detected": mean(lambda _, __, named, ___: bool(named), bool),
        "all_right": mean(lambda true, _, named, __: true == set(named), bool),
        "false_alarms": mean(lambda _, __, named, ___: bool(named), lambda true: not true),
        "brier": mean(lambda true, _, __, p: np.mean([(p[name] - (name in true)) ** 2 for name in p]), lambda _: True),
    }


def rates(result):
    named = {key: getattr(result, key) for key in ("silent", "detected", "all_right", "false_alarms", "brier")}
    return named | {"top 1": result.hit_rates[1], "top 3": result.hit_rates[3]}


def near(rate, expected):
    return abs(rate.value - expected) <= 4 * rate.standard_error


@pytest.mark.parametrize("as_a_large_plant", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_labelled_figures_are_those_of_enumeration(model, seed, as_a_large_plant, monkeypatch):
    if as_a_large_plant:
        monkeypatch.setattr("ontodbn.workbench.evaluation.scoring.FEW_MACHINES", 0)
        monkeypatch.setattr("ontodbn.bayes.excerpts.LARGEST_SHARE", 1)
    loaded = model(random_model(np.random.default_rng(seed)))
    cases = [(*case[:2], 1, *case[3:]) for case in outcomes(loaded, SIGNS)]
    table = pd.DataFrame([findings | {"fault": "+".join(true) or "none"} for findings, true, *_ in cases])
    result = loaded.evaluate(table)
    assert {key: rate.value for key, rate in rates(result).items()} == approx(figures(cases))
    pairs = Counter()
    for _, true, _, _, named, _ in cases:
        wrong = next((name for name in named if name not in true), "no fault")
        pairs.update((name, name if name in named else wrong) for name in true or ["no fault"])
    found = {(true, k): p * row.count for true, row in result.confusion.items() for k, p in row.named.items()}
    assert found == approx(dict(pairs))
    for each in result.calibration:
        within = [(p, name in c[1]) for c in cases for name, p in c[5].items() if each.low <= p < each.high]
        assert (each.predicted, each.present.value) == approx(np.mean(within, 0))


@pytest.mark.parametrize(("seed", "rarity"), list(product(range(3), [1, 1e-5])))
def test_simulated_figures_and_gains_are_those_of_enumeration(model, seed, rarity):
    loaded = model(random_model(np.random.default_rng(seed), rarity))
    result, expected = loaded.evaluate(sensors=SIGNS[:2], seed=seed), figures(list(outcomes(loaded, SIGNS[:2])))
    assert result.hit_rates[1].count > 9000 and result.hit_rates[1].standard_error < 0.01
    assert [key for key, rate in rates(result).items() if not near(rate, expected[key])] == []
    assert {sensor.name for sensor in result.sensors} == {"S2", "S3"}
    for sensor in result.sensors:
        more = figures(list(outcomes(loaded, [*SIGNS[:2], sensor.name])))
        assert near(sensor.gain, more["top 1"] - expected["top 1"])
    assert result.sensors[0].gain.value >= result.sensors[1].gain.value


def test_simulation_keeps_to_standing_findings(model):
    text = random_model(np.random.default_rng(0)) + ":Wet a odb:Condition ; odb:hasPriorPr 0.1 ; odb:isObserved true ."
    loaded = model(text + link("F2", "Wet", 0.6) + link("Wet", "F3", 0.4))
    result, expected = loaded.evaluate(), figures(list(outcomes(loaded, SIGNS, Wet="present")))
    assert [key for key, rate in rates(result).items() if not near(rate, expected[key])] == []


def test_standard_errors_are_the_spread_over_seeds(model):
    loaded = model(M2)
    found = [loaded.evaluate(count=400, seed=seed).hit_rates[1] for seed in range(150)]
    assert np.std([each.value for each in found]) == approx(np.mean([each.standard_error for each in found]), rel=0.2)
    assert loaded.evaluate(count=400, seed=0).hit_rates[1] == found[0]


@pytest.mark.parametrize("example", [FAN, RIG])
def test_a_model_is_calibrated_on_its_own_cases(example):
    result = ontodbn.load(example).evaluate(next_sensor=False)
    assert len(result.calibration) > 1
    assert all(near(each.present, each.predicted) for each in result.calibration)


def test_ties_count_as_if_shuffled(model):
    result = model(m3(5)).evaluate({"S": ["present"], "fault": ["F003 + F004"]})
    for top in range(1, 6):
        assert result.hit_rates[top].value == approx(np.mean([min(row[:top]) < 2 for row in permutations(range(5))]))


def test_machines_are_judged_alone(model):
    pumps = "".join(f":P{k} a :Pump .\n" for k in range(60)) + ":Pump rdfs:subClassOf odb:Equipment .\n"
    plant = model(pumps + fault("Wear", 0.1, "Pump") + symptom("Hot", 0.05, "Pump") + link("Wear", "Hot", 0.8))
    result = plant.evaluate()
    assert result.machines == 60 and near(result.hit_rates[1], 1 - 0.2 * 0.95) and near(result.false_alarms, 0.05)
    watched = plant.evaluate(sensors="P1*.Hot")
    assert near(watched.false_alarms, 0.05) and near(watched.sensors[0].gain, 0.81 * 49 / 60)
    assert all(near(each.present, each.predicted) for each in watched.calibration)
    rare = model(pumps + fault("Wear", 0.000001, "Pump") + symptom("Hot", 0.05, "Pump") + link("Wear", "Hot", 0.8))
    assert (found := rare.evaluate().hit_rates[1]).count > 900 and near(found, 0.81)


def test_a_fault_competes_with_those_of_other_machines(model):
    text = ":Bus a odb:Equipment . :Pump a odb:Equipment . :Bus :feeds :Pump . :feeds a owl:ObjectProperty .\n"
    text += fault("Sag", 0.1, "Bus") + fault("Wear", 0.01, "Pump") + symptom("Slow", 0.001, "Pump")
    loaded = model(text + link("Wear", "Slow", 0.9) + link("Sag", "Slow", 0.9, along=":feeds"))
    result = loaded.evaluate({"Slow": ["present"], "fault": ["Wear"]})
    assert [result.hit_rates[top].value for top in (1, 2)] == [0, 1]
    assert result.confusion["Wear"].named == {"Sag": 1}
    assert loaded.evaluate({"Slow": ["present"], "fault": ["Wear + Sag"]}).hit_rates[1].value == 1


def test_the_wrong_asset_is_no_right_answer():
    findings = {f"{node}.FewerPackets": ["present"] for node in ("Switch2", "Host3")} | {"Switch2.FewerOctets": ["no"]}
    findings |= {"Switch1.FewerPackets": ["absent"], "fault": ["Host3.IpFault"]}
    result = ontodbn.load(FAN.parent / "snmp-network").evaluate(findings, next_sensor=False)
    assert result.confusion["IpFault"].named == {"same, elsewhere": 1} and result.hit_rates[1].value == 0


def test_a_plant_is_calibrated(shared, tmp_path):
    subprocess.run([sys.executable, shared / "tools/make_plant.py", tmp_path / "plant", "--equipment=200"], check=True)
    done = []
    result = ontodbn.load(tmp_path / "plant.ttl").evaluate(on_progress=done.append)
    assert result.machines == 218 and result.exact and done == sorted(done) and done[-1] == approx(1)
    assert all(near(each.present, each.predicted) for each in result.calibration)


def test_the_rig_is_judged_by_its_label_tables(shared):
    rig, cycles = ontodbn.load(RIG), pd.read_csv(path := shared / "data/hydraulic/val.csv")
    healthy = {
        "Cooler": ("cooler", 100),
        "Valve": ("valve", 100),
        "Pump": ("pump_leak", 0),
        "Accu": ("accumulator", 130),
    }
    truth = [{part for part, (key, good) in healthy.items() if row[key] != good} for _, row in cycles.iterrows()]
    firsts = [next((f.name for f in each.faults if f.suspect), "") for each in rig.diagnose_rows(cycles)]
    hits = [any(part in first for part in true) for first, true in zip(firsts, truth) if true]
    assert rig.evaluate(path).hit_rates[1].value == approx(np.mean(hits), abs=1 / len(hits))


@pytest.mark.parametrize(
    "text",
    [
        "Vib,fault\npresent,Bearing\npresent,Pitch\nabsent,none\n,Bearing + Pitch\n",
        'Log\n\ndate;VIB;True faults\n2026-01-01;Yes;bearing\n2026-01-01;1;pitch\n\n;0;OK\n;NA;"Pitch;Bearing"',
        "Vib,Bearing,Pitch\npresent,1,0\nTRUE,absent,present\nabsent,no,0.0\n,1,1\npresent,,1\n",
    ],
)
def test_tables_as_people_write_them(model, write, text):
    result = model(M2).evaluate(write(text, "cases.csv"))
    assert (result.cases, result.hit_rates[1].value, result.hit_rates[2].value) == approx((4, 1 / 3, 2 / 3))
    assert (result.false_alarms.value, result.false_alarms.count) == (0, 1)


def test_cases_on_a_named_sheet(model, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "cases.xlsx") as book:
        for sheet, count in (("Old", 1), ("New", 3)):
            pd.DataFrame({"Vib": ["present"] * count, "fault": "Bearing"}).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(TableError, match="Old and New all hold readings; choose one with --sheet"):
        model(M2).evaluate(path)
    assert model(M2).evaluate(ontodbn.Export(path, sheet="New")).cases == 3


def test_a_detected_class_stands_for_its_fault(shared):
    transformer, samples = ontodbn.load(FAN.parent / "transformer"), pd.read_csv(shared / "data/dga/val.csv")
    firsts = [next((f.name for f in each.faults if f.suspect), "") for each in transformer.diagnose_rows(samples)]
    expected = np.mean([first.endswith(label) for first, label in zip(firsts, samples["label"])])
    assert transformer.evaluate(samples, "label", next_sensor=False).hit_rates[1].value == approx(expected)


def test_findings_replace_readings():
    fan, readings = ontodbn.load(FAN), pd.read_csv(FAN / "unbalance.csv")
    readings["fault"] = [None] * (len(readings) - 1) + ["Unbalance"]
    result = fan.evaluate(readings, next_sensor=False)
    assert (result.cases, result.hit_rates[1].value) == (1, 1) and "Skipped 47 rows" in result.notes[-1]
    with_unit = readings.rename(columns=lambda tag: f"{tag} (°C)" if tag == "CT1_TT102" else tag)
    assert fan.evaluate(with_unit, next_sensor=False).to_dict() == result.to_dict()
    assert fan.evaluate(readings.assign(Climbing1x="absent"), next_sensor=False).detected.value == 0


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"cases": {"Hot": ["present"]}}, TableError, "no column of true faults"),
        ({"cases": {"Hot": ["present"], "fault": ["LowOil"]}, "truth": "found"}, TableError, "no column found"),
        ({"cases": {"Hott": ["present"], "fault": ["LowOil"]}}, TableError, "no column holds findings"),
        (
            {"cases": {"Hot": ["yes", "no"], "fault": ["ok", "LowOill"]}},
            TableError,
            "case 2, fault.*did you mean LowOil",
        ),
        ({"cases": {"Hot": ["warm"], "fault": ["none"]}}, TableError, "case 1, Hot: Hot has no state 'warm'"),
        ({"cases": {"Hot": ["present"], "fault": [""]}}, TableError, "no row is labelled"),
        ({"cases": {"Hot": ["no"], "hot": ["no"], "fault": ["ok"]}}, TableError, "two columns hold Hot"),
        ({"cases": {"Hot": [], "fault": []}}, TableError, "there is no case"),
        ({"cases": 3}, TableError, "no table"),
        ({"cases": "cases.csv", "sensors": "Hot"}, QueryError, "only for simulated"),
        ({"truth": "found"}, QueryError, "no table"),
        ({"sensors": "LowOil"}, QueryError, "no symptom 'LowOil'"),
        ({"count": 10**12}, QueryError, "cannot be drawn"),
        ({"seed": -1}, QueryError, "cannot be drawn"),
    ],
)
def test_bad_input_is_named(model, options, error, message):
    with pytest.raises(error, match=message):
        model(M1).evaluate(**options)


def test_impossible_findings_name_their_case(model):
    with pytest.raises(ImpossibleFindingsError, match="in case 2"):
        model(m1(0, 0)).evaluate({"Hot": ["absent", "present"], "fault": ["none", "none"]})


def test_the_command_and_the_plot(run, write, tmp_path):
    path, table = write(M2), write("Vib,found\npresent,Bearing\npresent,Pitch\n", "cases.csv")
    options = ("evaluate", path, "--cases", table, "--truth", "found")
    assert "50.0% ± 50.0%" in run(*options, "--plot", tmp_path / "figure.svg").stdout
    assert "Bearing" in (tmp_path / "figure.svg").read_text("utf-8")
    printed = json.loads(run(*options, "--json").stdout)
    assert printed == ontodbn.load(path).evaluate(table, "found").to_dict() and printed["false_alarms"] is None
    for name in ("figure.ttl", "missing/figure.png"):
        with pytest.raises(OntodbnError, match=name):
            ontodbn.load(path).evaluate(count=10).plot(tmp_path / name)
