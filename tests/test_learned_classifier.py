import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, multivariate_t

import ontodbn
from ontodbn.learn.classifiers.bayes import along_tree
from ontodbn.learn.classifiers.table import fold
from ontodbn.signals.classifiers import Gaussian
from ontodbn.signals.fusion import Fusion, weigh

MEANS = {"hot": [53, 20, 9], "ok": [50, 20, 9], "worn": [50, 22, 11]}
COVARIANCE = np.eye(3) * 0.5 + 0.5


def table(count, seed):
    random = np.random.default_rng(seed)
    labels = np.tile(list(MEANS), count // 3)
    values = np.array([MEANS[each] for each in labels]) + random.multivariate_normal([0, 0, 0], COVARIANCE, count)
    frame = pd.DataFrame(values, columns=["oil temp", "flow", "load"])
    frame.loc[::7, "load"] = np.nan
    mode, on, time = (
        random.choice(["a", "b", "c"], count),
        random.random(count) < 0.5,
        pd.date_range("2026", periods=count),
    )
    return frame.assign(time=time, run=np.arange(count) // 30, mode=mode, on=on, fault=labels)


@pytest.fixture(scope="module")
def learned():
    return ontodbn.learn.classifier(table(900, 0))


def test_probabilities_approach_the_true_posteriors(learned):
    rows = table(600, 1).dropna()
    densities = np.array([multivariate_normal(m, COVARIANCE).pdf(rows.iloc[:, :3]) for m in MEANS.values()]).T
    assert learned.left_out == {"time": "time", "run": "run"}
    assert np.abs(learned.predict_proba(rows) - densities / densities.sum(1)[:, None]).mean(axis=None) < 0.025


def test_a_dead_sensor_is_marginalised_and_named_and_the_model_gives_the_same_numbers(learned, write):
    rows = table(9, 2).assign(flow=0.0)
    expected = learned.predict_proba(rows.assign(flow=np.nan))
    assert np.allclose(learned.predict_proba(rows), expected)
    assert learned.implausible(rows).sum().to_dict() == {"oil temp": 0, "flow": 9, "load": 0, "mode": 0, "on": 0}
    model = ontodbn.load(write(learned.to_turtle()))
    for k in range(9):
        found = model.diagnose(readings=rows[k : k + 1]).to_dict()
        assert found["faults"][0]["probability"] == pytest.approx(1 - expected["ok"][k])
        assert "flow is 0, which is implausible" in str(found)


def test_a_detector_divides_out_its_training_prior(learned, write):
    path = write("""@prefix : <https://example.org/m#> . @prefix odb: <https://w3id.org/ontodbn#> .
        :Wear a odb:Fault ; odb:hasPriorPr 0.01 . :Odd a odb:Symptom ; odb:hasPriorPr 0 . :flow a odb:Feature .
        [] a odb:Link ; odb:cause :Wear ; odb:effect :Odd ; odb:hasCondPr 1 .""")
    with pytest.raises(ontodbn.QueryError, match="no state of Odd"):
        learned.to_turtle(ontodbn.load(path), "Odd")
    turtle = learned.to_turtle(ontodbn.load(path), "Odd", states={"ok": "absent", "hot": "present", "worn": "present"})
    healthy = learned.predict_proba(row := table(3, 3)[1:2])["ok"].item()
    odds = (1 - healthy) / healthy / 2 / 99
    found = ontodbn.load(path, write(turtle, "fit.ttl")).diagnose(readings=row).to_dict()
    assert found["faults"][0]["probability"] == pytest.approx(odds / (1 + odds))


def test_a_worse_fault_than_any_in_training_is_no_dead_sensor(learned):
    assert learned.predict(table(3, 4)[1:2].assign(**{"oil temp": 70, "flow": 20, "load": 9})) == ["hot"]


def test_leaving_inputs_out_agrees_with_scipy():
    random = np.random.default_rng(0)
    means, roots, row = random.normal(size=(3, 5)), random.normal(size=(3, 5, 8)), random.normal(size=5)
    row[[1, 3]], scales = np.nan, roots @ roots.mT
    joints, _, without = weigh(Gaussian(np.arange(3), np.ones(3) / 3, 1, 1, means, scales, 4), row[None])
    for seen, found in (([0, 2, 4], joints[0]), ([0, 4], without[0, :, 2])):
        expected = [multivariate_t(m[seen], s[np.ix_(seen, seen)], 4).logpdf(row[seen]) for m, s in zip(means, scales)]
        assert np.diff(found) == pytest.approx(np.diff(expected))


def test_a_tree_keeps_the_strongest_links():
    full = np.array([[[1, 0.8, 0.3], [0.8, 1, 0.5], [0.3, 0.5, 1]]])
    assert along_tree(full, np.ones(1))[0, 0] == pytest.approx([1, 0.8, 0.4])


def test_weight_shifts_to_the_bayesian_network():
    neural = np.array([[0.8, 0.2], [0.5, 0.5], [0.1, 0.9]])
    fused = Fusion(1, 0.5, 0.2, 0.6).fuse(np.array([[0.9, 0.1]]), neural, np.ones(2) / 2)
    assert fused[:, 0] == pytest.approx([0.85, 0.8, 0.9])


def test_folds_keep_runs_and_neighbours_together():
    labels = np.repeat([0, 1], 10)
    assert fold(labels, np.arange(20) // 5).tolist() == np.repeat([0, 1, 2, 3], 5).tolist()
    assert fold(labels, labels).tolist() == np.repeat(range(5), 2).tolist() * 2


def test_unreadable_cells_are_reported_and_units_are_never_ignored():
    frame = pd.DataFrame({"x": [*np.random.default_rng(0).normal(size=39).round(2), "Bad"], "fault": ["a", "b"] * 20})
    assert "x has 1 unreadable cell" in ontodbn.learn.classifier(frame.astype(str)).report()
    with pytest.raises(ontodbn.ReadingsError, match="convert them"):
        ontodbn.learn.classifier(ontodbn.Export(frame, units={"x": "degF"}))


def test_a_misspelt_label_column_gets_a_suggestion(write):
    with pytest.raises(ontodbn.ReadingsError, match="no column falt; did you mean fault"):
        ontodbn.learn.classifier(write("x,fault\n1,a\n2,b\n", "rows.csv"), "falt")


def test_both_encodings_of_an_accent_are_one_label():
    frame = pd.DataFrame(
        {"x": np.random.default_rng(0).normal(size=40), "fault": ["ok", "us\xe9", "ok", "use\u0301"] * 10}
    )
    assert list(ontodbn.learn.classifier(frame).classes) == ["ok", "us\xe9"]
