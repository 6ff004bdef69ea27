"""Derivatives against finite differences of models that are written out again."""

import json
import re

import numpy as np
import pytest
from models import M1, M2, fault, link, symptom

import ontodbn

TEMPLATE = (
    ":A a :Pump . :B a :Pump . :Bus :feeds :A, :B . :Bus a odb:Equipment ."
    + fault("Sag", "<>", "Bus")
    + fault("Jam", "<>", "Pump")
    + ':Wear a odb:Fault ; odb:appliesTo :Pump ; odb:states "ok, mild, bad" ; odb:normalState "ok" ;'
    + ' odb:hasPriorDistribution "0.7, 0.2, 0.1" .'
    + symptom("Slow", "<>", "Pump")
    + symptom("Trip", "<>", "Pump")
    + ":Trip odb:gate odb:NoisyAnd ."
    + link("Sag", "Slow", "<>", along=":feeds")
    + link("Jam", "Slow", "<>")
    + link("Jam", "Wear", "<>", effectState='"mild"')
    + link("Wear", "Slow", "<>", causeState='"bad"')
    + link("Slow", "Trip", "<>")
    + link("Jam", "Trip", "<>")
    + "[] a odb:Override ; odb:overrides :Jam ; odb:appliesTo :B ; odb:hasPriorPr <> ."
    + ':Hum a odb:Symptom ; odb:appliesTo :Pump ; odb:hasCause :Jam ; odb:hasTable "Jam, absent, present'
    + '\\nabsent, 0.89, 0.11\\npresent, 0.4, 0.6" .'
)


def filled(values):
    numbers = iter(values)
    return re.sub("<>", lambda _: f"{next(numbers):.15f}", TEMPLATE)


@pytest.mark.parametrize("seed", range(6))
def test_derivatives_match_finite_differences(model, seed):
    rng, step = np.random.default_rng(seed), 1e-6
    values = rng.uniform(0.05, 0.95, TEMPLATE.count("<>")).round(6)
    values[[2, 5][seed % 2]] = seed % 2  # a prior of 0 and a strength of 1 have derivatives too
    findings = {
        "A.Trip": "present",
        "B.Slow": ["absent", "present"][seed % 3 > 0],
        "B.Hum": {"likelihood": {"absent": 1, "present": 3}},
    }
    name, state = [("A.Jam", "present"), ("Bus.Sag", "absent"), ("A.Wear", "bad")][seed % 3]

    def posterior(text):
        return model(text).network.posteriors(findings)[name][state]

    study, text = model(filled(values)).diagnose(findings).sensitivity(f"{name}={state}"), filled(values)
    by_value = {round(parameter.value, 6): slope for parameter, slope in study.derivatives.items()}
    assert (study.probability, len(by_value)) == (pytest.approx(posterior(text)), len(values) + 5)
    for k, value in enumerate(values):
        nudge = -step if value == 1 else step
        moved = posterior(filled(values + nudge * np.eye(len(values))[k]))
        assert by_value[value] == pytest.approx((moved - study.probability) / nudge, rel=1e-3, abs=1e-5)
    rows = {
        0.2: ("0.7, 0.2, 0.1", f"{0.7 - step * 7 / 8}, {0.2 + step}, {0.1 - step / 8}"),
        0.6: ("0.4, 0.6", f"{0.4 - step}, {0.6 + step}"),
    }
    for value, change in rows.items():
        assert by_value[value] == pytest.approx(
            (posterior(text.replace(*change)) - study.probability) / step, rel=1e-3, abs=1e-5
        )


def test_the_tornado_is_exact_and_says_when_the_best_hypothesis_changes(model):
    bars = {bar.parameter.label: bar for bar in model(M1).diagnose({"Hot": "present"}).sensitivity().tornado()}
    prior = bars["the prior of LowOil"]
    assert (prior.low, prior.high) == pytest.approx((0.615709, 0.666916), abs=1e-6)
    assert prior.holds == (pytest.approx(0.05 / 0.86, abs=1e-7), None)  # where 0.81 p = 0.05 (1 − p)
    assert bars["the prior of Hot"].holds == (None, pytest.approx(0.08 / 0.88, abs=1e-7))  # 0.1 (0.8 + 0.2 p) = 0.9 p


def test_the_command_prints_and_plots(run, write, tmp_path):
    arguments = ["sensitivity", write(M2), "--observe", "Vib=present", "--target", "Pitch"]
    assert run(*arguments, "--plot", tmp_path / "bars.png").stdout.startswith("P(Pitch) is 0.4824.")
    assert (tmp_path / "bars.png").read_bytes().startswith(b"\x89PNG")
    assert len(json.loads(run(*arguments, "--json").stdout)["tornado"]) == 5


TABLES = (
    fault("Jam", 0.2)
    + fault("Sag", 0.3)
    + fault("Far", 0.1)
    + symptom("Hum", 0.1)
    + link("Sag", "Hum", 0.7)
    + ':Trip a odb:Symptom ; odb:hasCause :Jam, :Sag ; odb:hasTable "Jam, Sag, absent, present'
    + '\\npresent, present, <>\\nabsent, absent, <>\\n*, present, <>\\n*, *, <>" .'
    + ':Slow a odb:Symptom ; odb:hasCause :Jam ; odb:hasTable "Jam, absent, present\\nabsent, <>\\npresent, <>" .'
    + ':Stop a odb:Symptom ; odb:hasCause :Trip ; odb:hasTable "Trip, Stop\\nabsent, absent\\npresent, present" .'
)
ROWS = {
    "Trip present given Jam present, Sag present": 1.0,
    "Trip present given Jam absent, Sag absent": 0.0,
    "Trip present given Sag present": 0.4,
    "Trip present otherwise": 0.4,
    "Slow present given Jam absent": 0.0,
    "Slow present given Jam present": 0.6,
}


@pytest.mark.parametrize("target", ["Jam", "Sag", "Far", "Stop"])
@pytest.mark.parametrize(
    "findings",
    [
        {"Stop": "present", "Slow": "absent"},
        {"Slow": "present", "Hum": "present"},
        {
            "Trip": {"probability": {"absent": 0.3, "present": 0.7}},
            "Hum": {"probability": {"absent": 0.6, "present": 0.4}},
        },
    ],
)
def test_open_rows_certain_entries_and_fixed_probabilities_have_derivatives(model, findings, target):
    def loaded(rows):
        numbers = iter(rows.values())
        return model(re.sub("<>", lambda _: f"{1 - (p := next(numbers)):.9f}, {p:.9f}", TABLES))

    study = loaded(ROWS).sensitivity(target, findings)
    slopes = {each.label.removeprefix("the chance of "): slope for each, slope in study.derivatives.items()}
    assert len(slopes) == len(ROWS) + 5  # Stop names outcomes, and has no numbers
    for label, value in ROWS.items():
        step = -1e-5 if value == 1 else 1e-5
        moved = loaded(ROWS | {label: value + step}).network.posteriors(findings)[target]["present"]
        assert slopes[label] == pytest.approx((moved - study.probability) / step, rel=1e-3, abs=1e-4)


SENSED = (
    ":A a :Pump . :B a :Pump . :Pump rdfs:subClassOf odb:Equipment ."
    + fault("Sag", 0.2)
    + symptom("Odd", 0.05, "Pump")
    + link("Sag", "Odd", 0.7)
    + ":x a odb:Feature ; odb:appliesTo :Pump . :y a odb:Feature ; odb:appliesTo :Pump ."
    + ":Judge odb:detects :Odd ; odb:input :x, :y ; "
)
CLASSES = "state, share, x, y\\nabsent, 0.5, {}, {}\\nabsent, 0.3, {}, {}\\npresent, 0.2, {}, {}"
GAUSSIAN = f'a odb:GaussianClassifier ; odb:hasClassTable "{CLASSES}" ; odb:hasCovariance "x, y'
CLASSIFIERS = [
    f'a odb:BernoulliClassifier ; odb:hasClassTable "{CLASSES}" .',
    GAUSSIAN + '\\n1.1, 0.25\\n0.25, 1.3" .',
    GAUSSIAN + '\\n1.1, 0.25\\n0.25, 1.3\\n1.4, 0.15\\n0.15, 1.5\\n1.6, 0.35\\n0.35, 1.7" ; odb:degreesOfFreedom 4.5 .',
]


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_classifiers_numbers_have_derivatives_summed_over_assets(model, classifier):
    text, step = SENSED + classifier.format(0.11, 0.22, 0.33, 0.44, 0.88, 0.77), 1e-6
    readings = {"A.x": [1.0], "A.y": [0.0], "B.x": [1.0], "B.y": [np.nan]}

    def posterior(text):
        return model(text).diagnose(readings=readings).posteriors["Sag"]["present"]

    study = model(text).sensitivity("Sag", readings=readings)
    own = {each.value: slope for each, slope in study.derivatives.items() if each.label.endswith("Judge")}
    assert set(own) == set(map(float, re.findall(r"\d\.\d+", text.removeprefix(SENSED))))
    for value, slope in own.items():
        moves = {value: value + step}
        if value in (shares := (0.5, 0.3, 0.2)):
            moves = {share: share * (1 - step / (1 - value)) for share in shares} | moves
        moved = re.sub(r"\d\.\d+", lambda m, moves=moves: str(moves.get(float(m[0]), m[0])), text.removeprefix(SENSED))
        assert slope == pytest.approx((posterior(SENSED + moved) - study.probability) / step, rel=1e-3, abs=1e-6)
    for bar in study.tornado():
        if bar.parameter.label == "the chance of x when present in Judge":
            assert bar.low == pytest.approx(posterior(text.replace("0.88", "0.792")))
            break
    else:
        assert "Gaussian" in classifier


def test_the_tornado_leaves_out_the_chance_of_a_normal_state(model):
    wear = ':Wear a odb:Fault ; odb:states "ok, mild, bad" ; odb:normalState "ok" ;'
    wear += ' odb:hasPriorDistribution "0.98, 0.015, 0.005" .'
    bars = model(wear).sensitivity("Wear").tornado()
    assert [bar.parameter.label for bar in bars] == ["the prior of Wear mild", "the prior of Wear bad"]
    assert bars[0].high == pytest.approx(0.0165 + 0.005 * (1 - 0.0165) / 0.985)


def test_an_observed_target_says_that_nothing_moves_it(run, write):
    said = run("sensitivity", write(M1), "--observe", "Hot=present", "--target", "Hot").stdout
    assert said == "P(Hot) is 1.0000. None of the model's probabilities moves it.\n"


def test_a_network_files_gate_may_list_its_parents_in_any_order(write):
    states = '<state id="present"/><state id="absent"/>'
    nodes = "".join(
        f'<cpt id="{name}">{states}<probabilities>{p} {1 - p}</probabilities></cpt>'
        for name, p in (("A", 0.1), ("B", 0.2))
    )
    nodes += f'<noisymax id="S">{states}<parents>B A</parents><strengths>0 1 0 1</strengths>'
    nodes += "<parameters>0.3 0.7 0 1 0.9 0.1 0 1 0.01 0.99</parameters></noisymax>"
    study = ontodbn.load(write(f"<smile><nodes>{nodes}</nodes></smile>", "n.xdsl")).sensitivity("S=present")
    slopes = {each.label: slope for each, slope in study.derivatives.items()}
    # P(S) = 1 − 0.99 (1 − 0.1 a) (1 − 0.2 b)
    assert slopes["the strength of A -> S"] == pytest.approx(0.99 * 0.1 * (1 - 0.2 * 0.3))
    assert slopes["the strength of B -> S"] == pytest.approx(0.99 * 0.2 * (1 - 0.1 * 0.9))
