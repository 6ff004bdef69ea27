"""Limits, windows, formulas and the quality of readings, against plain loops and hand-worked cases."""

import numpy as np
import pandas as pd
import pytest
from models import M1, fault, link, symptom

import ontodbn
from ontodbn.signals.feeds import Feed

ZONED = ':Level a odb:Symptom ; odb:states "ok, warn, alarm" ; odb:normalState "ok" ;'
ZONED += 'odb:hasPriorDistribution ".8, .1, .1" .'
A = ":A a odb:Feature ; odb:unit 'mm' ."


def limit(more, on="A", detects="Hot", name="D"):
    return f":{name} a odb:LimitDetector ; odb:detects :{detects} ; odb:input :{on} ; {more} ."


def minutely(**columns):
    count = len(next(iter(columns.values())))
    return pd.DataFrame(columns, pd.date_range("2026-03-14", periods=count, freq="min"))


def states(model, readings, name="Hot"):
    """The first letter of each row's finding, or ? where it is unknown."""
    return "".join(
        "?" if name in each.unknown else each.finding(name).state[0] for each in model.diagnose_rows(readings)
    )


def values(model, readings):
    [detector] = model.compiled.detectors
    return np.concatenate([stretch[detector.inputs[0]].values for stretch in Feed([detector]).read(readings)])


def test_zones_on_both_sides_with_a_deadband(model):
    m = model(
        ZONED
        + A
        + limit('odb:deadband 1 ; odb:hasZones "state, below, above\\nalarm, , 20\\nwarn, 2, 10"', detects="Level")
    )
    assert states(m, {"A": [10, 10.5, 9.5, 9, 21, 19.5, None, 19.5, 18, 1, 2.5, 3]}, "Level") == "owwoaa?awwwo"
    assert m.diagnose(readings={"A": 21}).findings[0].text == "Level is alarm: A is 21 mm, above the limit of 20 mm"


@pytest.mark.parametrize("delays", ["odb:onDelay 3 ; odb:offDelay 2", 'odb:onDelay "2 min" ; odb:offDelay "60 s"'])
def test_delays(model, delays):
    m = model(M1 + A + limit(f"odb:above 5 ; {delays}"))
    assert states(m, minutely(A=[9, 9, 0, 9, 9, 9, 0, 9, 0, 0, 9, None, 9, 9, 9])) == "aaaaappppaa?aap"


def test_a_chattering_signal_is_one_episode(model):
    signal = np.concatenate([np.linspace(0, 5, 50), np.full(200, 5), np.linspace(5, 0, 50)]) + np.random.default_rng(
        0
    ).uniform(-0.5, 0.5, 300)
    plain, calm = (
        model(M1 + A + limit(f"odb:above 5{more}")).monitor().push({"A": signal}) for more in ("", " ; odb:deadband 1")
    )
    assert len(plain) > 50
    assert [(change.raised, change.cleared) for change in calm] == [({}, []), ({"Hot": "present"}, []), ({}, ["Hot"])]


@pytest.mark.parametrize("statistic", ["Mean", "Rate"])
def test_windows_of_time_match_a_plain_loop(model, statistic):
    rng = np.random.default_rng(1)
    minutes, signal = (
        np.cumsum(rng.integers(1, 9, 300)),
        np.where(rng.random(300) < 0.1, np.nan, 1e4 + rng.normal(size=300)),
    )
    signal[100] = 1e15
    frame = pd.DataFrame({"A": signal}, pd.Timestamp("2026-03-14") + pd.to_timedelta(minutes, "min"))
    m = model(
        M1
        + A
        + f':W a odb:Feature ; odb:derivedFrom :A ; odb:statistic odb:{statistic} ; odb:window "1 h" .'
        + limit("odb:above 1", "W")
    )
    for now, value, found in zip(minutes, signal, values(m, frame), strict=True):
        inside = (now - 60 <= minutes) & (minutes <= now) & ~np.isnan(signal)
        if np.isnan(value) or now - minutes[inside][0] < 30:
            assert np.isnan(found)
        else:
            line = np.polyfit((minutes[inside] - now) / 60, signal[inside], 1)
            assert found == pytest.approx(signal[inside].mean() if statistic == "Mean" else line[0], rel=1e-6, abs=1e-4)


def test_a_counter_wraps_and_is_reset(model):
    m = model(
        M1 + A + ":R a odb:Feature ; odb:derivedFrom :A ; odb:statistic odb:CounterRate ." + limit("odb:above 9", "R")
    )
    frame = minutely(A=[2**32 - 700, 2**32 - 100, 500, 620, 20, 80, 80])
    np.testing.assert_allclose(values(m, frame), [np.nan, 10, 10, 2, np.nan, 1, 0])
    assert m.diagnose(readings=frame[:5]).unknown == {"Hot": "A was reset"}


def formula(text):
    return M1 + A + f':B a odb:Feature . :X a odb:Feature ; odb:formula """{text}""" .' + limit("odb:above 1", "X")


@pytest.mark.parametrize("text", ["A # the outlet\n - B", "A#1 - A#2"])
def test_no_part_of_a_formula_is_dropped_as_a_comment(model, text):
    with pytest.raises(ontodbn.ModelError, match="X has a formula that has '#' in it"):
        model(formula(text))


def test_formulas(model):
    m = model(formula("max(A, 1, -B) / B - 2^3 + log10(A)"))
    np.testing.assert_allclose(values(m, {"A": [100, 100, None], "B": [4, 0, 1]}), [19, np.nan, np.nan])
    assert m.diagnose(readings={"A": 100, "B": 0}).unknown == {"Hot": "X cannot be worked out (from A 100 mm and B 0)"}


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "A.real", "A if B else 0", "C + 1", "A +", "9", "abs(A, B)", "-" * 500 + "A", "(" * 999],
)
def test_anything_but_arithmetic_is_refused(model, text):
    with pytest.raises(ontodbn.ModelError, match="X has a formula that"):
        model(formula(text))


def test_impossible_and_stuck_values_are_unknown_but_a_true_zero_is_not(model):
    m = model(M1 + ":A a odb:Feature ; odb:lowestPossible 0 ; odb:highestPossible 100 ." + limit("odb:above 50"))
    lively = list(range(1, 12))
    assert states(m, {"A": [-1, 101, 100]}) == "??p"
    assert states(m, {"A": [*lively, *[60] * 31, 61]}) == "a" * 11 + "p" * 29 + "??p"
    assert m.diagnose(readings={"A": [*lively, *[60] * 30]}).unknown == {"Hot": "A is stuck at 60"}
    assert "?" not in states(m, {"A": [*lively, *[0] * 99]}) + states(m, {"A": [1, *[60] * 99]})
    assert (
        states(
            model(M1 + ':A a odb:Feature ; odb:stuckAfter "2 min" .' + limit("odb:above 50")), minutely(A=[7, 7, 7, 8])
        )
        == "aa?a"
    )


@pytest.mark.parametrize(
    ("setting", "fresh"), [("", 13), (':A odb:staleAfter "3 min" .', 6), (":A odb:staleAfter 0 .", 20)]
)
def test_a_silent_tag_goes_stale(model, setting, fresh):
    other = symptom("Other", 0.1) + ":B a odb:Feature ." + limit("odb:above 5", "B", "Other", "E")
    m, tables = model(M1 + A + setting + limit("odb:above 5") + other), [minutely(A=[1, 2, 3]), minutely(B=[0] * 20)]
    assert states(m, tables) == "a" * fresh + "?" * (20 - fresh)
    assert fresh == 20 or m.diagnose(readings=tables).unknown == {"Hot": "A has had no new reading for 17 min"}


def test_a_stopped_machine_is_no_evidence_of_health(model):
    m = model(M1 + A + ":Run a odb:Feature ; rdfs:label 'running' . :A odb:validWhen :Run ." + limit("odb:above 5"))
    result = m.diagnose(readings={"A": 0, "Run": 0})
    assert (result.faults[0].probability, result.findings) == (pytest.approx(0.1), [])
    assert result.unknown == {"Hot": "A counts only with running, but running is 0"}
    assert states(m, {"A": [0, 9, 9], "Run": [1, None, 1]}) == "a?p"


def test_limits_can_depend_on_the_operating_state(model):
    loads = ":Load a odb:Feature . :High a odb:Feature ; odb:derivedFrom :Load ; odb:above 50 ."
    loads += ":Low a odb:Feature ; odb:derivedFrom :Load ; odb:below 20 ."
    m = model(
        M1
        + A
        + loads
        + limit("odb:above 9 ; odb:validWhen :High")
        + limit("odb:above 5 ; odb:validWhen :Low", name="E")
    )
    assert states(m, {"A": [7, 7, 7, 10], "Load": [80, 10, 30, 80]}) == "ap?p"


def test_a_sensor_can_be_the_fault(model):
    sensor = fault("Probe", 0.01) + symptom("Garbled", 0.001) + link("Probe", "Garbled", 0.9)
    m = model(M1 + A + limit("odb:above 5") + sensor + ":C a odb:SensorCheck ; odb:detects :Garbled ; odb:input :A .")
    assert states(m, {"A": [1, "I/O Timeout", None]}, "Garbled") == "ap?"
    result = m.diagnose(readings={"A": ["I/O Timeout"]})
    assert (result.hypotheses[0].faults, list(result.unknown)) == (("Probe",), ["Hot"])
    assert ontodbn.check(*m.compiled.ontology.files) == []
