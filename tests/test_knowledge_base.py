import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from models import FAN, M1, M2, m1

import ontodbn
from ontodbn import KnowledgeBase, KnowledgeBaseError


@pytest.fixture
def kb(tmp_path):
    return KnowledgeBase(tmp_path / "plant.kb")


def test_a_diagnosis_comes_back_with_its_findings_and_model_version(kb, model):
    m = model(M2)
    [iri] = kb.add(m.diagnose({"Vib": "present"}))
    [row] = kb.query("""SELECT * { ?d odb:usedModel/odb:version ?version ; odb:hasHypothesis [ odb:rank 1 ;
        odb:probability ?p ; odb:proposes/odb:term ?fault ; odb:explains [ a sosa:Observation ;
        sosa:observedProperty :Vib ; sosa:hasSimpleResult ?state ] ] }""")
    fault = "https://example.org/test#Bearing"
    assert row == {
        "d": iri,
        "version": m.version,
        "p": pytest.approx(0.470637, abs=1e-6),
        "fault": fault,
        "state": "present",
    }
    assert kb.query("ASK { ?asset odb:hasConfirmedFault ?fault }") is False


def test_findings_lead_to_their_readings_and_reproduce_the_diagnosis(kb):
    fan = ontodbn.load(FAN)
    result = fan.diagnose(readings=FAN / "unbalance.csv")
    kb.add(result)
    latest = float((FAN / "unbalance.csv").read_text().splitlines()[-1].split(",")[1])
    assert kb.query("""SELECT ?value ?time { [] sosa:usedProcedure :ClimbClassifier ; prov:wasDerivedFrom [
        sosa:hasFeatureOfInterest :Shaft1 ; sosa:hasSimpleResult ?value ; sosa:resultTime ?time ] }""") == [
        {"value": latest, "time": "2026-03-15T23:00:00"}
    ]
    stored = kb.query("SELECT * { [] odb:about/odb:name ?name ; odb:evidence ?evidence }")
    assert fan.diagnose({row["name"]: json.loads(row["evidence"]) for row in stored}).faults == result.faults
    assert len(kb.query("abnormal-findings")) == len(kb.query("best-hypotheses")) == 1


def test_the_default_graph_holds_the_last_version_of_each_model(kb, model):
    old, new = model(m1(0.1)), model(m1(0.2))
    kb.add([old.diagnose(), ontodbn.load(FAN).diagnose(), new.diagnose()])
    priors = "<https://example.org/test#LowOil> odb:hasPriorPr ?p"
    assert kb.query(f"SELECT ?p {{ {priors} }}") == [{"p": 0.2}]
    assert kb.query(f"SELECT ?p {{ GRAPH <urn:ontodbn:model:{old.version}> {{ {priors} }} }}") == [{"p": 0.1}]
    assert kb.query("ASK { ?fan odb:contains ?part }") is True


def test_users_text_stays_text(kb, model):
    label = 'x" } ; DROP TABLE model; -- <b>[red]水'
    kb.add(model(M1 + f":LowOil rdfs:label {json.dumps(label)} .").diagnose({"Hot": "present"}))
    assert kb.query("best-hypotheses")[0]["faults"] == label


def test_a_failure_stores_nothing(kb, model):
    m = model(M1)
    kb.add(m.diagnose())
    with pytest.raises(ontodbn.QueryError):
        kb.add(m.diagnose({"Hot": state}) for state in ("present", "yse"))
    assert len(kb.query("SELECT * { ?d a odb:Diagnosis }")) == 1


def test_writers_may_race_to_create_the_file(kb, model):
    results = [model(M1).diagnose({"Hot": "present"}) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        iris = {iri for stored in pool.map(kb.add, results) for iri in stored}
    assert {row["d"] for row in kb.query("SELECT * { ?d a odb:Diagnosis }")} == iris


@pytest.mark.parametrize(
    "query",
    [
        "SELECT nonsense",
        "DELETE WHERE { ?s ?p ?o }",
        "SELECT * { SERVICE <urn:nowhere> { ?s ?p ?o } }",
        "SELECT * { ?a ?b ?c .serviceSILENT<urn:nowhere>{ ?s ?p ?o } }",
        r"SELECT * { \u0053ERVICE <urn:nowhere> { ?s ?p ?o } }",
        "ASK " + "{" * 5000 + "}" * 5000,
        "ASK " + "{#}\n" * 5000 + "}" * 5000,
        "ASK { FILTER (" + "1+" * 20_000 + "1) }",
        "ASK { ?a " + "a|" * 20_000 + "a ?b }",
        "ASK { " + "{} UNION " * 10_000 + "{} }",
    ],
    ids=range(10),
)
def test_only_plain_queries_run(kb, model, query):
    kb.add(model(M1).diagnose())
    with pytest.raises(KnowledgeBaseError, match="The query is"):
        kb.query(query)
    assert kb.query('SELECT ?service { BIND ("in service" AS ?service) }') == [{"service": "in service"}]


def test_long_lists_and_texts_are_not_taken_for_long_queries(kb, model):
    kb.add(model(M1).diagnose())
    rows = " ".join(f'({k} "{{(")' for k in range(3000))
    assert kb.query(f"SELECT (COUNT(*) AS ?n) {{ VALUES (?a ?b) {{ {rows} }} }}") == [{"n": 3000}]
    with pytest.raises(KnowledgeBaseError, match="did you mean best-hypotheses"):
        kb.query("best-hypothesis")


def test_every_name_is_a_file_and_damage_is_reported(tmp_path, model, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (kb := KnowledgeBase(":memory:")).add(model(M1).diagnose())
    assert kb.query("ASK { ?d a odb:Diagnosis }") is True
    with closing(sqlite3.connect(kb.path.absolute())) as connection, connection:
        connection.execute("UPDATE graph SET triples = x'00'")
    with pytest.raises(KnowledgeBaseError, match="damaged"):
        KnowledgeBase(":memory:").query("ASK {}")


def test_other_files_are_left_alone(tmp_path, model, write):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE mine (x)")
    for path in (tmp_path / "other.db", write("some notes " * 100, "notes.txt")):
        before = path.read_bytes()
        with pytest.raises(KnowledgeBaseError, match="name a knowledge base or a new file"):
            KnowledgeBase(path).add(model(M1).diagnose())
        assert path.read_bytes() == before
    with pytest.raises(KnowledgeBaseError, match="no such knowledge base"):
        KnowledgeBase(tmp_path / "typo.kb").query("ASK {}")
    assert not (tmp_path / "typo.kb").exists()


def test_a_newer_format_is_refused(kb, model):
    kb.add(model(M1).diagnose())
    with closing(sqlite3.connect(kb.path)) as connection:
        connection.execute("PRAGMA user_version = 999")
    with pytest.raises(KnowledgeBaseError, match="upgrade ontodbn"):
        kb.query("ASK {}")
