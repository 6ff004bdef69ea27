"""Learning numbers and links. Expected values are conjugate closed forms, or come from enumeration."""

import re
from functools import partial
from graphlib import TopologicalSorter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from models import M1, M2, fault, link, m1, symptom
from scipy import optimize, stats

import ontodbn
from ontodbn.kb.orders import WorkOrder
from ontodbn.learn import links, parameters
from ontodbn.learn.em import Fit
from ontodbn.learn.gathering import gather
from ontodbn.learn.numbers import Numbers
from ontodbn.learn.samples import batches
from ontodbn.learn.screening import STRENGTHS, screen

A, P = "absent", "present"
PUMPS = (
    ":Pump a owl:Class ; rdfs:subClassOf odb:Equipment . :P1 a :Pump . :P2 a :Pump . :P3 a :Pump .\n"
    + fault("Leak", 0.1, "Pump")
    + fault("Wear", 0.1, "Pump")
    + symptom("Wet", 0.1, "Pump")
    + link("Leak", "Wet", 0.5)
)


@pytest.fixture
def beside(tmp_path):
    """The model with what was learned."""

    def beside(learned, *files):
        learned.save(path := tmp_path / "learned.ttl")
        return ontodbn.load(*(files or [tmp_path / "model.ttl"]), path)

    return beside


def draw(model, count, seed=0):
    network, rng, states = model.network, np.random.default_rng(seed), {}
    for node in TopologicalSorter(dict(enumerate(network.parents))).static_order():
        rows = network.variables[node].distribution.table()[tuple(states[each] for each in network.parents[node])]
        states[node] = (rows.cumsum(-1)[..., :-1] <= rng.random((count, 1))).sum(1)
    return pd.DataFrame({v.name: np.array(v.states)[states[node]] for node, v in enumerate(network.variables)})


def test_unvisited_rows_stay(model, beside):
    table = "Pitch, Bearing, absent, present\nabsent, absent, 0.99, 0.01\nabsent, present, 0.099, 0.901\n"
    table += "present, absent, 0.693, 0.307\npresent, present, 0.0693, 0.9307"
    text = fault("Bearing", 0.1) + fault("Pitch", 0.2) + f':Vib a odb:Symptom ; odb:hasTable """{table}""" .\n'
    learned = parameters(
        model(text + link("Pitch", "Vib") + link("Bearing", "Vib")),
        {"Bearing": [A], "Pitch": [A], "Vib": [A]},
        weight=10,
    )
    network = beside(learned).network
    for bearing, pitch, expected in ((P, A, 0.901), (A, P, 0.307), (A, A, 0.1 / 11)):
        assert network.posteriors({"Bearing": bearing, "Pitch": pitch})["Vib"][P] == pytest.approx(expected, 1e-5)


def test_states_keep_their_order_and_the_interval_is_the_posteriors(model, beside):
    text = ':Level a odb:Symptom ; odb:states "ok, warn, alarm" ; odb:normalState "ok" ;'
    text += ' odb:hasPriorDistribution "0.8, 0.1, 0.1" .'
    learned = parameters(model(text), {"Level": ["warn"]})
    assert list(beside(learned).network.posteriors()["Level"].values()) == pytest.approx([8 / 11, 2 / 11, 1 / 11], 1e-5)
    for state, count in (("ok", 8), ("warn", 2)):
        estimate = learned.estimates[f"prior of Level {state}"]
        assert (estimate.low, estimate.high) == pytest.approx(stats.beta(count, 11 - count).interval(0.9))


def test_repairs_are_a_biased_sample(shared, beside):
    fan = shared / "cases/fan/fan.ttl"
    repairs = {
        "fault": ["LowOil"] * 6 + ["Misalign"] * 4,
        "OilLevel": [P] * 3 + [A] * 7,
        "Vib2x": [A] * 6 + [P] * 4,
        "OilTemp": [P] * 6 + [A] * 4,
    }
    learned = parameters(ontodbn.load(fan), repairs)
    assert all(name.startswith("strength") for name in learned.estimates)
    assert learned.estimates["strength of LowOil -> OilLevel"].value < 0.9
    after = beside(learned, fan)
    assert after.network.posteriors()["Gearbox4.LowOil"][P] == pytest.approx(0.03)
    assert after.diagnose({"Gearbox4.VibGMF": P, "Gearbox4.OilIron": P}).faults[0].name == "Gearbox4.GearWear"


@pytest.mark.parametrize("recorded", ["always", "alarms"])
@pytest.mark.parametrize("gate", ["NoisyOr", "NoisyAnd"])
def test_em_finds_the_maximum_of_the_enumerated_posterior(model, recorded, gate):
    expert = model(M2 + f":Vib odb:gate odb:{gate} .\n" + symptom("Hot", 0.2) + link("Bearing", "Hot", 0.6))
    names, rng = ["Bearing", "Pitch", "Vib", "Hot"], np.random.default_rng(1)
    codes = np.where(rng.random((60, 4)) < 0.3, -1, rng.random((60, 4)) < 0.4)
    codes = codes[(codes[:, 2:] == 1).any(1)] if recorded == "alarms" else codes
    worlds, start = np.array(list(product((0, 1), repeat=4))), np.array([0.1, 0.2, 0.01, 0.9, 0.3, 0.2, 0.6])
    fits = ((codes[:, None] == worlds) | (codes[:, None] < 0)).all(2)
    alarms = ((codes[:, None, 2:] >= 0) & (worlds[:, 2:] == 1)).any(2) | (recorded == "always")

    def loss(logits):
        b, p, leak, by_b, by_p, hot, heats = values = 1 / (1 + np.exp(-logits))
        x, y = by_b * worlds[:, 0], by_p * worlds[:, 1]
        vib = 1 - (1 - leak) * ((1 - x) * (1 - y) if gate == "NoisyOr" else 1 - x * y)
        chances = np.column_stack(np.broadcast_arrays(b, p, vib, 1 - (1 - hot) * (1 - heats * worlds[:, 0])))
        joint = np.where(worlds, chances, 1 - chances).prod(1)
        return -np.log(fits @ joint / (alarms @ joint)).sum() - 20 * (
            start @ np.log(values) + (1 - start) @ np.log(1 - values)
        )

    best = 1 / (1 + np.exp(-optimize.minimize(loss, np.log(start / (1 - start))).x))
    learned = parameters(expert, pd.DataFrame(np.array([A, P, ""])[codes], columns=names), weight=20, recorded=recorded)
    order = ["prior of Bearing", "prior of Pitch", "false-alarm rate of Vib", "strength of Bearing -> Vib"]
    order += ["strength of Pitch -> Vib", "false-alarm rate of Hot", "strength of Bearing -> Hot"]
    assert [learned.estimates[name].value for name in order] == pytest.approx(best, abs=1e-4)


def test_noisy_max_and_open_rows(model, beside):
    text = fault("F", 0.5) + ':S a odb:Symptom ; odb:states "warn, ok, alarm" ; odb:normalState "ok" ;'
    text += ' odb:hasPriorDistribution "0, 1, 0" .\n'
    text += link("F", "S", 0.2, effectState='"warn"') + link("F", "S", 0.3, effectState='"alarm"') + link("S", "T")
    text += ':T a odb:Symptom ; odb:hasTable """S, present, absent\nalarm, 0.5, 0.5\n*, 0.1, 0.9""" .'
    cases = {"F": [P, P, P, A], "S": ["warn", "warn", "ok", "warn"], "T": [P, P, A, A]}
    learned = parameters(model(text), cases, weight=10, recorded="always")
    assert "Left out 1 case that the model rules out" in learned.notes[-1]
    network = beside(learned).network
    assert list(network.posteriors({"F": P})["S"].values()) == pytest.approx([4 / 13, 6 / 13, 3 / 13], 1e-5)
    assert [network.posteriors({"S": state})["T"][P] for state in ("ok", "alarm")] == pytest.approx([3 / 13, 0.5], 1e-5)


def test_assets_are_pooled_and_an_override_learns_apart(model, beside):
    expert = model(
        PUMPS
        + "[] a odb:Override ; odb:overrides :Leak ; odb:appliesTo :P3 ; odb:hasPriorPr 0.5 ; odb:expertWeight 2 ."
    )
    learned = parameters(expert, {"P1.Leak": [P, A, A], "P2.Leak": [P, A, ""], "P3.Leak": [A, A, A]}, recorded="always")
    priors = beside(learned).network.posteriors()
    assert [priors[f"P{k}.Leak"][P] for k in (1, 2, 3)] == pytest.approx([3 / 15, 3 / 15, 1 / 5])


def test_an_uninspected_fault_is_unknown(model):
    expert, cases = model(M2), {"fault": ["Bearing", "", "none"]}
    for inspected, absent in ((False, 1), (True, 2)):
        learned = parameters(expert, cases, recorded="always", inspected=inspected)
        assert learned.estimates["prior of Pitch"].value == pytest.approx(2 / (10 + absent), 1e-4)


def test_learning_again_gives_the_same_file_and_the_expert_keeps_the_last_word(model, beside, write, tmp_path):
    cases = draw(model(m1(0.3)), 200)
    first = parameters(model(M1), cases)
    assert parameters(beside(first), cases[::-1]).turtle == first.turtle
    assert first.held_out.log_likelihood[1] > first.held_out.log_likelihood[0]
    write("[] a odb:Revision ; odb:overrides :LowOil ; odb:hasPriorPr 0.02 .", "revisions.ttl")
    assert ontodbn.load(tmp_path).network.posteriors()["LowOil"][P] == pytest.approx(0.02)
    assert any("no longer in force" in str(each) for each in ontodbn.check(tmp_path))
    again = beside(parameters(ontodbn.load(tmp_path), cases, weight=10), tmp_path)
    assert again.network.posteriors()["LowOil"][P] == pytest.approx(((cases.LowOil == P).sum() + 0.2) / 210, 1e-5)


def test_work_orders_count_once_against_running_time(model, tmp_path):
    orders = [WorkOrder(id="7", asset="P1", cause="leak"), WorkOrder(id="8", asset="p2", cause="Leak")]
    orders += [
        WorkOrder(id="9", asset="P1", cause="Leak", status="CAN"),
        WorkOrder(id="10", asset="P1", description="no wear"),
    ]
    (kb := ontodbn.KnowledgeBase(tmp_path / "plant.kb")).orders.add(orders)
    again = [*orders, WorkOrder(id="007", asset="P1", cause="Leak")]
    learned = parameters(expert := model(PUMPS), kb=kb, orders=again, hours=1000, period=100)
    assert {name: each.value for name, each in learned.estimates.items()} == pytest.approx({"prior of Leak": 3 / 40})
    assert not parameters(expert, orders=orders).estimates


def test_closed_cases_without_running_time_give_only_strengths(model, tmp_path):
    expert, kb = (
        model(M1 + symptom("Noise", 0.05) + link("LowOil", "Noise", 0.5)),
        ontodbn.KnowledgeBase(tmp_path / "plant.kb"),
    )
    for number in range(1, 7):
        kb.add(expert.diagnose({"Hot": P}))
        kb.cases.check(number, {"Noise": A})
        kb.cases.close(number, "confirmed", ["LowOil"])
    estimates = parameters(expert, kb=kb).estimates
    assert all(name.startswith("strength") for name in estimates)
    assert estimates["strength of LowOil -> Noise"].value == pytest.approx(5 / 16, abs=0.005)


@pytest.mark.parametrize("on_alarm", [False, True])
def test_a_missing_link_is_found_and_no_other(model, beside, on_alarm):
    lacking = M2 + symptom("Hot", 0.05) + link("Bearing", "Hot", 0.7) + symptom("Hum", 0.1)
    cases = draw(model(lacking + link("Pitch", "Hum", 0.6)), 3000)
    cases = cases[(cases[["Vib", "Hot", "Hum"]] == P).any(axis=1)] if on_alarm else cases
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.3)
    learned = links(model(lacking), cases)
    [found] = learned.suggestions
    assert (found.cause, found.effect, found.strength.value) == ("Pitch", "Hum", pytest.approx(0.6, abs=0.12))
    assert (after := beside(learned)).network["Hum"].parents == ("Pitch",)
    assert links(after, cases).turtle == learned.turtle
    assert parameters(after, cases, held_out=False).estimates["strength of Pitch -> Hum"].weight == 2


def test_a_screened_gain_is_that_of_adding_the_link(model):
    text = M2 + ':Hum a odb:Symptom ; odb:states "warn, ok, alarm" ; odb:normalState "ok" ;'
    text += ' odb:hasPriorDistribution "0.1, 0.8, 0.1" .\n' + link("Bearing", "Hum", 0.4, effectState='"warn"')
    cases = draw(model(text + link("Pitch", "Hum", 0.5, effectState='"alarm"')), 60)
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.3)

    def log_likelihood(added):
        network = model(text + added).network
        return sum(network.log_evidence({k: v for k, v in row.items() if v == v}) for row in cases.to_dict("records"))

    numbers = Numbers(model(text).compiled)
    every = batches(numbers, gather(numbers.model, cases, print, recorded="always").samples)
    gains = {each.names[:3]: gain for each, gain in screen(numbers, every, Fit(numbers.expert, None, 0, True)).items()}
    for state in ("warn", "alarm"):
        best = max(log_likelihood(link("Pitch", "Hum", each, effectState=f'"{state}"')) for each in STRENGTHS)
        assert gains["Pitch", "Hum", state] == pytest.approx(best - log_likelihood(""))


def test_links_do_not_cross_between_machines(model):
    cases = draw(expert := model(PUMPS), 300)
    assert not links(expert, cases.assign(**{"P2.Wet": cases["P1.Wear"]}).drop(columns=["P2.Leak"])).suggestions


def test_commands(run, write, tmp_path):
    model, cases = write(M1), write("Hot;fault\nyes;LowOil\nno;none\nno;none\n", "cases.csv")
    report = run(
        "learn", "parameters", model, "--cases", cases, "--cases", cases, "-o", tmp_path / "learned.ttl"
    ).output
    assert re.search(r"prior of LowOil +0.1 +10 +0.154", report)  # 2/13
    assert "none of 0" in run("learn", "links", model, "--cases", cases).output
    assert "not an earlier fit" in run("learn", "parameters", model, "--cases", cases, "-o", model, status=1).output
    assert "--output" in run("learn", "parameters", model, "--cases", cases).output
    assert "--output" not in run("learn", "links", model, "--cases", cases).output
    for name, message in (("learned.txt", "end the name in .ttl"), ("none/learned.ttl", "its folder is missing")):
        assert message in run("learn", "parameters", model, "-o", tmp_path / name, status=1).output
    assert "nothing to learn from" in run("learn", "parameters", model, status=1).output


@pytest.mark.parametrize("name", ["cases.csv.gz", "cases.parquet", "cases.jsonl"])
def test_cases_may_be_in_any_kind_of_table(model, tmp_path, name):
    cases, path = (
        pd.DataFrame({"Hot": [True, False, None, False], "fault": ["LowOil", "none", None, "none"]}),
        tmp_path / name,
    )
    {".gz": cases.to_csv, ".parquet": cases.to_parquet, ".jsonl": partial(cases.to_json, orient="records", lines=True)}[
        path.suffix
    ](path, index=False)
    learned = parameters(model(M1), path, recorded="always")
    assert (learned.estimates["prior of LowOil"].value, learned.notes) == (pytest.approx(2 / 13), [])


def test_the_page_offers_what_the_demo_teaches(visitor, demo):
    before, cases = demo.model.version, demo.kb.cases.count("all")
    assert f"{demo.kb.cases.count('closed')} closed cases" in visitor.read("/model/learn")
    answer = visitor.client.post("/model/learn", data={"csrf_token": "token"})
    page, learned = visitor.read(answer.location), visitor.data(answer.location)["learned"]
    assert "held-out" in page and "running hours" in page and f"{cases} cases" in page
    assert {each["name"].split()[0] for each in learned["estimates"]} == {"prior", "false-alarm", "strength"}
    visitor.send(answer.location, base=before, reason="Six weeks of repairs")
    assert demo.model.version != before
    assert "The served version has exactly this" in visitor.send("/model/learn")


def test_what_was_learned_lapses_with_its_link(model, beside, write):
    learned = parameters(expert := model(M1), draw(expert, 100))
    write(fault("LowOil", 0.1) + symptom("Hot", 0.05))
    assert beside(learned).network["Hot"].parents == ()


def test_a_network_file_learns_its_tables(shared, beside):
    network = ontodbn.load(file := next(shared.rglob("alarm.bif*")))
    cases = draw(network, 300)
    rows = cases[(cases.HYPOVOLEMIA == "TRUE") & (cases.LVFAILURE == "FALSE")]
    given = {"HYPOVOLEMIA": "TRUE", "LVFAILURE": "FALSE"}
    expert = network.network.posteriors(given)["LVEDVOLUME"]["HIGH"]
    after = beside(parameters(network, cases, weight=5, held_out=False), file).network
    expected = (5 * expert + (rows.LVEDVOLUME == "HIGH").sum()) / (5 + len(rows))
    assert after.posteriors(given)["LVEDVOLUME"]["HIGH"] == pytest.approx(expected, 1e-4)


def test_batches_reuse_only_the_networks_that_are_unchanged(model):
    cases = draw(model(M2), 30)

    def built(text, earlier=()):
        numbers = Numbers(model(text).compiled)
        samples = gather(numbers.model, cases, print, recorded="always").samples
        return numbers, batches(numbers, samples, earlier=earlier)

    _, [first] = built(M2)
    for added, reused in ((symptom("Apart", 0.2), True), (link("Pitch", "Bearing", 0.5), False)):
        (numbers, [again]), (_, [fresh]) = built(M2 + added, [first]), built(M2 + added)
        assert (again.network is first.network) == reused
        ours, expected = (each.expect(numbers.expert, each.shares.sum(0)) for each in (again, fresh))
        assert ours[0] == pytest.approx(expected[0]) and ours[1] == pytest.approx(expected[1])
