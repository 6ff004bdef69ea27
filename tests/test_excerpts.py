"""An excerpt of a network against enumeration of the whole."""

import math

import numpy as np
import pytest
from enumeration import Joint, random_findings, random_variables

from ontodbn.bayes import Evidence, Network, Variable, noisy_or
from ontodbn.bayes.excerpts import Cutter


def two_state(name, prior, **strengths):
    return Variable(name, ("absent", "present"), tuple(strengths), noisy_or(prior, list(strengths.values())), "absent")


@pytest.mark.parametrize("seed", range(150))
def test_an_excerpt_answers_as_the_whole_does(seed, monkeypatch):
    monkeypatch.setattr("ontodbn.bayes.excerpts.LARGEST_SHARE", 1)
    rng = np.random.default_rng(seed)
    variables = random_variables(rng)
    quiet = {v.name: getattr(v.distribution, "quiet_state", -1) for v in variables}
    absent = {v.name: v.states[quiet[v.name]] for v in variables if quiet[v.name] >= 0 and rng.random() < 0.7}
    findings, network = random_findings(rng, variables) | absent, Network(variables)
    while not (joint := Joint(variables, findings)).total:
        findings.popitem()
    asked = rng.permutation(len(variables))[:2].tolist()
    names, evidence = [variables[node].name for node in asked], network.encode(findings)
    excerpt = Cutter(network, evidence).around(set(asked))
    (together,), _ = excerpt.network.joint_posteriors(Evidence(excerpt.weights), [excerpt.placed(asked)])
    assert together == pytest.approx(joint.marginal(*names), abs=1e-12)
    without, expected = excerpt.network.posteriors(excerpt.without(asked[:1])), findings | {names[0]: None}
    for node, name in zip(excerpt.placed(asked), names):
        assert without.vector(node) == pytest.approx(Joint(variables, expected).marginal(name), abs=1e-12)
    logs = [excerpt.network.log_weight(excerpt.weights * mask) for mask in (excerpt.exactly(asked, asked[:1]), 1)]
    assert math.exp(logs[0] - logs[1]) == pytest.approx(joint.fault_sets(names).get(frozenset(names[:1]), 0), abs=1e-12)


def test_an_excerpt_ends_at_absent_findings_and_observed_conditions():
    variables = [two_state("Coast", 0.5)]
    for k in range(50):
        variables += [two_state(f"Rust{k}", 0.1, Coast=0.2), two_state(f"Stain{k}", 0.1, **{f"Rust{k}": 0.9})]
    variables.append(two_state("Leak", 0.1, **{f"Rust{k}": 0.5 for k in range(50)}))
    network = Network(variables)
    findings = {"Coast": "present", "Leak": "absent"} | {f"Stain{k}": "present" for k in range(50)}
    assert list(Cutter(network, network.encode(findings)).around({1}).network.index) == ["Coast", "Rust0", "Stain0"]


def test_a_cause_with_hundreds_of_absent_effects_does_not_underflow():
    signs = [two_state(f"Sign{k}", 0.1, Sag=0.9) for k in range(400)]
    network = Network([two_state("Sag", 0.1), two_state("Trip", 0, Sag=0.5), *signs])
    excerpt = Cutter(network, network.encode({sign.name: "absent" for sign in signs[:200]})).around({1})
    logs = [excerpt.network.log_weight(excerpt.weights * excerpt.exactly([1], each)) for each in ([1], [])]
    assert logs[0] - logs[1] == pytest.approx(math.log(0.1 * 0.5 / 0.9) + 200 * math.log(0.1))
