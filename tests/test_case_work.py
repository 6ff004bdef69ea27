"""Cases: how diagnoses are filed, and what people do with them."""

import pandas as pd
import pytest
from models import FAN, M2, fault, link, symptom

import ontodbn
from ontodbn import KnowledgeBase
from ontodbn.errors import ConflictError, NotFoundError, QueryError

PUMPS = (
    ":Pump rdfs:subClassOf odb:Equipment . :A a :Pump . :B a :Pump . :C a :Pump ."
    + ":Bus a odb:Equipment ; :feeds :A, :B, :C ."
    + fault("Sag", 0.001, "Bus")
    + fault("Jam", 0.05, "Pump")
    + fault("Leak", 0.05, "Pump")
    + symptom("Slow", 0.001, "Pump")
    + symptom("Hot", 0.01, "Pump")
    + symptom("Wet", 0.001, "Pump")
    + link("Sag", "Slow", 0.95, along=":feeds")
    + link("Jam", "Slow", 0.5)
    + link("Jam", "Hot", 0.8)
    + link("Leak", "Wet", 0.9)
    + ':Free a odb:Action ; rdfs:label "free the rotor" ; odb:fixes :Jam ; odb:cost 10 .'
    + ":Heat a odb:Feature ; odb:appliesTo :Pump ."
    + ":HotLimit a odb:LimitDetector ; odb:detects :Hot ; odb:input :Heat ; odb:above 80 ."
)


@pytest.fixture
def kb(tmp_path):
    return KnowledgeBase(tmp_path / "plant.kb")


@pytest.fixture
def pumps(model):
    return model(PUMPS)


def present(*names):
    return dict.fromkeys(names, "present")


def heat(start, *values):
    return pd.DataFrame({"time": pd.date_range(start, periods=len(values), freq="h"), "A.Heat": values})


def test_the_samples_of_one_episode_form_one_case(kb, pumps):
    kb.add(pumps.diagnose_rows(heat("2026-01-01", 60, 90, 91, 92, 61, 93, 62)))
    [case] = kb.cases.find()
    assert (case.asset, case.since, case.cleared_at) == ("A", "2026-01-01T01:00:00", "2026-01-01T06:00:00")
    assert (kb.diagnoses.count(), kb.diagnoses.count(case.number)) == (7, 6)


def test_a_later_episode_is_another_case_unless_someone_is_at_work_on_the_first(kb, pumps):
    kb.add(pumps.diagnose_rows(heat("2026-01-01", 90, 60)))
    kb.add(pumps.diagnose_rows(heat("2026-02-01", 90, 60)))
    assert [(case.status, case.outcome) for case in kb.cases.find("all", order="newest")] == [
        ("open", None),
        ("closed", "uninspected"),
    ]
    kb.cases.order(2)
    kb.add(pumps.diagnose_rows(heat("2026-03-01", 90)))
    assert (kb.cases.count("all"), kb.cases.get(2).cleared_at) == (2, None)


def test_old_readings_change_no_case_and_open_none_twice(kb, pumps):
    kb.add(pumps.diagnose_rows(heat("2026-01-01", 60, 90, 91)))
    before = kb.cases.get(1)
    kb.add(pumps.diagnose(readings=heat("2026-01-01", 60)))
    assert kb.cases.get(1) == before
    kb.cases.close(1, "confirmed")
    kb.add(pumps.diagnose_rows(heat("2026-01-01", 60, 90, 91)))
    assert kb.cases.count("all") == 1


def test_an_unknown_reading_does_not_clear_a_case(kb, pumps):
    kb.add(pumps.diagnose_rows(heat("2026-01-01", 90, "I/O Timeout")))
    assert kb.cases.get(1).cleared_at is None


def test_unrelated_machines_get_a_case_each_and_one_machine_gets_one(kb, pumps):
    kb.add(pumps.diagnose(present("A.Hot", "A.Wet", "B.Wet")))
    assert {case.asset: set(case.faults) for case in kb.cases.find()} == {"A": {"A.Jam", "A.Leak"}, "B": {"B.Leak"}}


def test_a_flood_is_one_case_at_its_root_cause(kb, pumps):
    for count in (1, 2, 3):
        kb.add(pumps.diagnose(present(*["A.Slow", "B.Slow", "C.Slow"][:count])))
    [case] = kb.cases.find("all")
    assert (case.asset, list(case.faults), case.machines) == ("Bus", ["Bus.Sag"], ["A", "B", "C"])


@pytest.mark.parametrize(("miss", "reading", "cases"), [(1, 1, 0), (100, 1, 1), (100, 0, 0), (10_000, 0, 1)])
def test_a_detectors_costs_decide_when_a_case_opens(kb, model, miss, reading, cases):
    """The posterior odds of Vib are 9 to 99 after a 1, and 1 to 891 after a 0."""
    judge = f""":x a odb:Feature . :Judge a odb:BernoulliClassifier ; odb:detects :Vib ; odb:input :x ;
        odb:missCost {miss} ; odb:hasClassTable "state, share, x\\nabsent, 0.99, 0.1\\npresent, 0.01, 0.9" ."""
    kb.add(model(M2 + judge).diagnose(readings={"x": [reading]}))
    assert kb.cases.count() == cases


def test_answers_count_in_later_diagnoses_and_can_be_undone(kb, pumps):
    def chance(findings):
        return pytest.approx(pumps.diagnose(findings).fault_probability)

    kb.add(pumps.diagnose(readings=heat("2026-01-01", 90)))
    case = kb.cases.check(1, {"A.Slow": "absent"}, by="tech")
    assert (case.status, case.probability) == ("checking", chance({"A.Hot": "present", "A.Slow": "absent"}))
    kb.add(pumps.diagnose(readings=heat("2026-01-02", 95)))
    assert kb.cases.get(1).probability == case.probability
    assert "95" in kb.cases.diagnosis(1).finding("A.Hot").text
    assert kb.cases.check(1, {"A.Hot": "absent"}).probability == 0
    kb.cases.undo(1)
    case = kb.cases.undo(1)
    assert (case.status, case.probability) == ("open", chance({"A.Hot": "present"}))
    assert kb.cases.diagnosis(1).finding("A.Hot").source == "detector"
    with pytest.raises(ConflictError, match="no check to undo"):
        kb.cases.undo(1)


def test_a_check_that_cannot_be_made_is_not_asked_again(kb, pumps):
    kb.add(pumps.diagnose(present("A.Hot")))
    assert "Slow" in kb.cases.get(1).next_step
    assert "Slow" not in kb.cases.check(1, cannot="A.Slow").next_step


def test_who_did_what_is_kept_through_a_close_out_and_its_reversal(kb, pumps):
    kb.add(pumps.diagnose(present("A.Hot")))
    assert [action["label"] for action in kb.cases.order(1, by="planner").actions] == ["free the rotor (A)"]
    case = kb.cases.close(1, "different", found="A.Leak", ruled_out=["A.Jam"], by="tech", note="a wet seal")
    assert (list(case.found), list(case.ruled_out)) == (["A.Leak"], ["A.Jam"])
    with pytest.raises(ConflictError, match="reopen it"):
        kb.cases.close(1, "nothing")
    assert kb.query("SELECT ?name { [] odb:outcome 'different' ; odb:found/odb:name ?name }") == [{"name": "A.Leak"}]
    assert kb.cases.reopen(1, by="lead").status == "ordered"
    assert kb.query("SELECT ?status { ?case odb:status ?status FILTER NOT EXISTS { ?case odb:found [] } }") == [
        {"status": "ordered"}
    ]
    assert [(event.kind, event.by) for event in kb.cases.history(1)] == [
        ("opened", "ontodbn"),
        ("ordered", "planner"),
        ("closed", "tech"),
        ("reopened", "lead"),
    ]


@pytest.mark.parametrize(
    ("outcome", "found", "ruled_out"),
    [("confirmed", ["A.Jam"], []), ("nothing", [], ["A.Jam"]), ("uninspected", [], [])],
)
def test_a_fault_that_nobody_inspected_stays_unknown(kb, pumps, outcome, found, ruled_out):
    kb.add(pumps.diagnose(present("A.Hot")))
    case = kb.cases.close(1, outcome)
    assert (list(case.found), list(case.ruled_out)) == (found, ruled_out)


@pytest.mark.parametrize(
    ("step", "arguments", "message"),
    [
        ("check", [{"A.Slow": "yse"}], "absent"),
        ("check", [{}], "no result"),
        ("check", [None, ["Nonesuch"]], "no check"),
        ("order", [["A.Fre"]], "did you mean A.Free"),
        ("order", [[]], "empty"),
        ("close", ["fixed"], "no outcome"),
        ("close", ["different"], "No fault is named"),
        ("close", ["confirmed", ["A.Hot"]], "fault"),
        ("close", ["nothing", ["A.Leak"]], "does not fit"),
        ("close", ["confirmed", None, ["A.Jam"]], "both"),
    ],
)
def test_a_bad_step_changes_nothing(kb, pumps, step, arguments, message):
    kb.add(pumps.diagnose(present("A.Hot")))
    before = kb.cases.get(1), kb.cases.history(1), kb.diagnoses.count()
    with pytest.raises(QueryError, match=message):
        getattr(kb.cases, step)(1, *arguments)
    assert (kb.cases.get(1), kb.cases.history(1), kb.diagnoses.count()) == before
    with pytest.raises(NotFoundError):
        kb.cases.get(2**70)


def test_a_diagnosis_is_reproduced_from_the_file_alone(kb, write, shared):
    sources = [write(PUMPS + ":Wet odb:isObserved true ."), shared / "networks/bif/asia.bif.gz"]
    results = [
        ontodbn.load(FAN).diagnose(readings=FAN / "unbalance.csv").under("hours", shutdown=True),
        ontodbn.load(sources[0]).diagnose(
            {"A.Wet": None, "B.Hot": {"probability": {"absent": 0.2, "present": 0.8}}}, top=2
        ),
        ontodbn.load(sources[0]).diagnose(present("A.Slow"), asset="A", method="greedy"),
        ontodbn.load(sources[1], faults=["tub", "lung"], symptoms=["xray"], normal="no").diagnose({"xray": "yes"}),
    ]
    iris = kb.add(results)
    sources[0].unlink()
    other = KnowledgeBase(kb.path)
    for iri, result in zip(iris, results):
        again, stored = other.diagnoses.reproduce(iri), other.diagnoses.get(iri)
        assert [(each.name, pytest.approx(each.probability, rel=1e-12)) for each in again.faults] == [
            (each.name, each.probability) for each in result.faults
        ]
        assert (again.conclusion, again.time, again.model.version) == (
            stored["conclusion"],
            result.time,
            stored["model_version"],
        )
        assert [each.to_dict() for each in again.findings] == stored["findings"]
        assert [each.name for each in again.checks] == [each["name"] for each in stored["checks"]]
    assert list(other.versions.files(results[-1].model.version).values()) == [sources[1].read_bytes()]
