"""Decision support against enumeration and closed forms."""

import itertools
import math

import numpy as np
import pytest
from enumeration import Joint
from models import FAN, M1, M2, fault, link, symptom
from test_diagnosis import random_model

import ontodbn
from ontodbn import KnowledgeBase, QueryError


def entropy(joint, names):
    p = joint.marginal(*dict.fromkeys(names))
    return -sum(x * math.log2(x) for x in np.ravel(p) if x > 0)


def chance(joint, name):
    return joint.fault_sets([name])[frozenset([name])]


def test_the_fans_best_checks_and_the_weight_of_a_finding(shared):
    fan = ontodbn.load(shared / "cases/fan/fan.ttl")
    checks = fan.diagnose({"Fan4.Vib2x": "present", "Motor4.Sideband": "present"}).to_dict()["checks"]
    assert [(check["name"], round(check["bits"], 6)) for check in checks[:3]] == [
        ("Fan4.VibAxial", 0.508464), ("Motor4.Current", 0.232394), ("Fan4.Vib1x", 0.182561),
    ]  # fmt: skip
    findings = dict.fromkeys(["Fan4.Vib1x", "Fan4.Vib2x", "Gearbox4.OilTemp", "Fan4.Noise"], "present")
    weight = fan.diagnose(findings | {"Motor4.EnvMotor": "absent"}).weights("Gearbox4.LowOil")[0]
    assert (weight.finding.name, round(weight.probability, 6), round(weight.without, 6)) == (
        "Gearbox4.OilTemp",
        0.519193,
        0.092865,
    )


def priced(rng):
    """Consequences, repairs that overlap, and checks that reveal several variables or a fault."""
    losses, repairs, fixes = (
        rng.uniform(0, 100, 5),
        rng.uniform(0, 40, 4),
        [rng.permutation(5)[: rng.integers(1, 4)] for _ in range(4)],
    )
    text = "".join(
        f":F{k} odb:hasConsequence [ a odb:Consequence ; odb:cost {loss} ] ." for k, loss in enumerate(losses)
    )
    text += "".join(
        f":R{k} a odb:Action ; odb:cost {cost} ; odb:fixes {', '.join(f':F{f}' for f in fixed)} ."
        for k, (cost, fixed) in enumerate(zip(repairs, fixes))
    )
    text += ":Both a odb:Check ; odb:reveals :S0, :S1 ; odb:cost 1 . "
    text += ":Open a odb:Check ; odb:reveals :F0, :S2 ; odb:cost 2 ."

    def least(joint, suspects):
        risks = {int(name[1]): chance(joint, name) * losses[int(name[1])] for name in suspects}
        return min(
            sum(repairs[k] for k in chosen)
            + sum(risk for f, risk in risks.items() if not any(f in fixes[k] for k in chosen))
            for size in range(5)
            for chosen in itertools.combinations(range(4), size)
        )

    return text, least


@pytest.fixture(params=["whole", "excerpts"])
def either_way(request, monkeypatch):
    """Only large networks are cut into excerpts, and those are too large to enumerate."""
    if request.param == "excerpts":
        monkeypatch.setattr("ontodbn.diagnosis.advice.inquiry.FEW_VARIABLES", 0)
        monkeypatch.setattr("ontodbn.bayes.excerpts.LARGEST_SHARE", 1)


@pytest.mark.parametrize("seed", range(30))
def test_information_costs_and_weights_match_enumeration(model, seed, either_way):
    rng = np.random.default_rng(seed)
    (text, findings), (costs, least) = random_model(rng), priced(rng)
    findings = {name: seen for name, seen in findings.items() if rng.random() < 0.7}
    m = model(text + costs)
    variables, result = m.network.variables, m.diagnose(findings)
    joint = Joint(variables, findings)
    everyone = [fault.name for fault in result.faults if fault.suspect]
    for checks, suspects in [
        (result.checks, everyone),
        *((each.advice.checks, each.suspects) for each in result.incidents),
    ]:
        for check in checks:
            bits = (
                entropy(joint, check.reveals) + entropy(joint, suspects) - entropy(joint, [*check.reveals, *suspects])
            )
            assert (check.bits, check.exact) == (pytest.approx(bits, abs=1e-10), True)
    for incident in (each for each in result.incidents if each.suspects):
        advice, now = incident.advice, least(joint, incident.suspects)
        assert advice.options[0].expected_cost == pytest.approx(now)
        for check in (each for each in advice.checks if each.name in advice.savings):
            outcomes = itertools.product(*(m.network[name].states for name in check.reveals))
            given = [Joint(variables, findings | dict(zip(check.reveals, states))) for states in outcomes]
            after = sum(each.total / joint.total * least(each, incident.suspects) for each in given if each.total)
            assert advice.savings[check.name] == pytest.approx(now - after, abs=1e-9)
        for weight in incident.weights:
            assert weight.without == pytest.approx(
                chance(Joint(variables, findings | {weight.finding.name: None}), weight.fault)
            )
        if contest := incident.contest:
            first, second = (frozenset(each.faults) for each in incident.hypotheses[:2])
            for finding, factor in contest.factors:
                sets = Joint(variables, findings | {finding.name: None}).fault_sets(incident.suspects)
                assert contest.odds / factor == pytest.approx(sets[first] / sets[second])


TASKS = (
    M2
    + "".join(symptom(name, 0.01) + link("Bearing", name, 0.9) for name in ("Quick", "Cheap", "Inside", "Hidden"))
    + """:Listen a odb:Check ; odb:reveals :Quick ; odb:cost 9 ; odb:hours 1 .
    :Sample a odb:Check ; odb:reveals :Cheap ; odb:cost 3 ; odb:hours 8 .
    :Strip a odb:Check ; odb:reveals :Inside ; odb:cost 1 ; odb:hours 0.1 ; odb:needsShutdown true .
    :Hidden odb:cannotCheck true . :Bearing odb:hasConsequence [ a odb:Consequence ; odb:cost 1000 ] .
    :Swap a odb:Action ; odb:fixes :Bearing ; odb:cost 300 ; rdfs:label "swap the bearing" ;
        odb:hasStep [ odb:stepNumber 10 ; rdfs:label "Fit." ], [ odb:stepNumber 9 ; rdfs:label "Pull." ] ."""
)


def test_checks_are_ranked_by_cost_or_time_within_what_is_allowed(model):
    result = model(TASKS).diagnose({"Vib": "present"})
    assert [(check.name, check.allowed) for check in result.checks] == [
        ("Sample", True),
        ("Listen", True),
        ("Strip", False),
    ]
    for limits, best in [
        ({"per": "hours"}, "Listen"),
        ({"shutdown": True}, "Strip"),
        ({"cannot": ["Cheap"]}, "Listen"),
        ({"cannot": "Sample"}, "Listen"),
    ]:
        assert result.under(**limits).incidents[0].advice.next_check.name == best
    with pytest.raises(QueryError, match="did you mean Sample"):
        result.under(cannot=["Sampel"])


def test_no_check_is_worth_its_cost_when_it_cannot_change_the_action(model, tmp_path):
    result = model(TASKS.replace("odb:cost 300 ", "odb:cost 5 ")).diagnose({"Vib": "present"})
    advice = result.incidents[0].advice
    assert advice.text == (
        "No check without a shutdown is worth its cost."
        " Recommended: swap the bearing, at an expected cost of 5 against 592 to keep running."
    )
    assert advice.actions[0].steps == ("Pull.", "Fit.")
    (kb := KnowledgeBase(tmp_path / "a.kb")).add(result)
    assert kb.query("SELECT * { [] odb:advice ?text ; odb:recommends/odb:proposesTask :Swap }") == [
        {"text": advice.text}
    ]


def test_an_override_prices_a_repair_on_one_asset(model):
    pumps = ":A a :Pump . :B a :Pump ." + fault("F", 0.5, "Pump") + symptom("S", 0.01, "Pump") + link("F", "S", 0.9)
    costs = """:F odb:hasConsequence [ a odb:Consequence ; odb:cost 100 ] .
    :Fix a odb:Action ; odb:fixes :F ; odb:cost 10 .
        [] a odb:Override ; odb:overrides :Fix ; odb:appliesTo :B ; odb:cost 500 ."""
    result = model(pumps + costs).diagnose({"A.S": "present", "B.S": "present"})
    assert [incident.advice.options[0].label for incident in result.incidents] == ["Fix (A)", "keep running"]


def test_consequences_and_unmeasured_symptoms(model):
    text = M1 + fault("Leak", 0.2) + link("Leak", "LowOil", 0.9) + symptom("Puddle", 0.01) + link("Leak", "Puddle", 0.7)
    best = model(text).diagnose({"Hot": "present"}).hypotheses[0]
    assert (best.consequences, best.unmeasured) == ({"LowOil": "Leak"}, {"Puddle": 0.7})


def signs(count, cause=None):
    return "".join(symptom(f"S{k}", 0.01) + (link(cause, f"S{k}", 0.99) if cause else "") for k in range(count))


def test_conflict_points_at_the_finding_that_does_not_fit(model):
    m = model(fault("F", 0.5) + signs(4, "F"))
    agreeing = {f"S{k}": "present" for k in range(4)}
    assert m.diagnose(agreeing).incidents[0].doubt.text is None
    findings = agreeing | {"S2": "absent"}
    doubt, variables = m.diagnose(findings).incidents[0].doubt, m.network.variables
    apart = math.prod(Joint(variables, {name: state}).total for name, state in findings.items())
    assert doubt.conflict == pytest.approx(math.log2(apart / Joint(variables, findings).total))
    assert "most likely to be wrong is S2 being absent" in doubt.text


def test_many_alarms_that_no_fault_shares_point_outside_the_model(model):
    m = model(signs(6) + "".join(fault(f"F{k}", 0.001) + link(f"F{k}", f"S{k}", 0.9) for k in range(6)))
    assert not m.diagnose({"S0": "present", "S1": "absent"}).incidents[0].doubt.outside_model
    assert "probably not in the model" in m.diagnose({f"S{k}": "present" for k in range(5)}).incidents[0].doubt.text


def test_a_repair_is_an_intervention_and_not_an_observation(model):
    result = model(M2).diagnose({"Vib": "present"})
    pitch = 0.360813 + 0.121538
    assert result.after_repair("Bearing")["Vib"].probability == pytest.approx(1 - 0.99 * (1 - 0.3 * pitch), abs=1e-6)
    assert result.assume({"Bearing": "absent"}).faults[0].probability == pytest.approx(
        0.360813 / (0.360813 + 0.047012), abs=1e-5
    )
    assert result.predict("Bearing")["Vib"].probability == pytest.approx(1 - 0.99 * 0.1 * (1 - 0.3 * pitch), abs=1e-6)
    with pytest.raises(QueryError, match="Vib is a symptom"):
        result.after_repair("Vib")


def test_damage_outlasts_its_cause_unless_it_clears_with_it(model):
    text = M1 + fault("Leak", 0.2) + link("Leak", "LowOil", 0.9)
    assert list(model(text).diagnose({"Hot": "present"}).after_repair("Leak")) == ["Leak"]
    forecast = model(text + ":LowOil odb:clearsWithCause true .").diagnose({"Hot": "present"}).after_repair("Leak")
    assert forecast["Hot"].probability == pytest.approx(0.126)


def test_the_guide_takes_answers_skips_and_undoes_and_ends_on_an_action(run, write):
    said = run("guide", write(TASKS), "--observe", "Vib=present", input="no\nundo\nwhat\nskip\nyes\n").stdout
    assert [line[6:12] for line in said.splitlines() if line.startswith("Next, ")] == [
        "Sample",
        "Listen",
        "Sample",
        "Listen",
    ]
    assert "Took back the answer on Cheap." in said
    assert said.endswith("to keep running.\n  swap the bearing:\n    1. Pull.\n    2. Fit.\n")
    assert "To act now: swap" in run("guide", write(TASKS), "--observe", "Vib=present", input="").stdout


def test_the_report_and_json_show_the_same_advice(run):
    arguments = ["diagnose", FAN, "--readings", FAN / "unbalance.csv", "--shutdown"]
    result = ontodbn.load(FAN).diagnose(readings=FAN / "unbalance.csv").under(shutdown=True)
    assert result.incidents[0].advice.check_text in " ".join(run(*arguments).stdout.split())
    assert result.incidents[0].advice.check_text in run(*arguments, "--json").stdout


BARE = """network n {} variable Wear { type discrete [2] {no, yes}; } variable Hot { type discrete [2] {no, yes}; }
probability (Wear) { table 0.9, 0.1; } probability (Hot | Wear) { (no) 0.95, 0.05; (yes) 0.2, 0.8; }"""


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["guide"], "A fault is 64% likely"),  # 0.08 / (0.08 + 0.045)
        (["sensitivity"], "P(Wear) is 0.6400"),
        (["what-if", "--break", "Wear = yes"], "100%     80%  Hot"),
        (["what-if", "--assume", "Hot=yes"], "No fault's probability would change"),
    ],
)
def test_advice_commands_give_roles_to_a_network_file(run, write, command, expected):
    roles = ["--fault", "Wear", "--symptom", "Hot", "--normal", "no"]
    assert expected in run(*command, write(BARE, "bare.bif"), *roles, "--observe", "Hot=yes", input="").stdout


@pytest.mark.parametrize("command", [["assess"], ["sensitivity"], ["what-if", "--break", "Wear"]])
def test_a_link_without_effect_is_named_beside_the_probabilities(run, write, command):
    apart = ":A a odb:Equipment . :B a odb:Equipment ." + fault("Wear", 0.1) + fault("Jam", 0.1, "A")
    path = write(apart + symptom("Hot", 0.1, "B") + link("Jam", "Hot", 0.8))
    assert "joins no assets" in run(*command, path).stderr
