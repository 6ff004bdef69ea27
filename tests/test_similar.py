"""Searching cases and work orders, which are all invented."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ontodbn import KnowledgeBase, OntodbnError
from ontodbn.kb import WorkOrder
from ontodbn.kb.similar.search import MOST_UNSAVED

PUMPS = """
:Pump a owl:Class ; rdfs:subClassOf odb:Equipment .
:Pump1 a :Pump . :Pump2 a :Pump . :Pump7 a :Pump .
:Wear a odb:Fault ; odb:appliesTo :Pump ; odb:hasPriorPr 0.05 .
:Crack a odb:Fault ; rdfs:label "裂纹" ; odb:appliesTo :Pump ; odb:hasPriorPr 0.05 .
:GravelNoise a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.001 .
:Heat a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.001 .
:Drip a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.001 .
[] a odb:Link ; odb:cause :Wear ; odb:effect :GravelNoise ; odb:hasCondPr 0.9 .
[] a odb:Link ; odb:cause :Wear ; odb:effect :Heat ; odb:hasCondPr 0.5 .
[] a odb:Link ; odb:cause :Crack ; odb:effect :Drip ; odb:hasCondPr 0.9 .
"""


@pytest.fixture
def kb(service):
    return service.kb


@pytest.fixture
def pumps(model, kb):
    pumps = model(PUMPS)
    kb.add(pumps.diagnose({name: "present"}) for name in ("Pump2.GravelNoise", "Pump1.Drip", "Pump7.GravelNoise"))
    kb.cases.close(1, "different", ["Pump2.Crack"], note="Split volute")
    kb.orders.add([WorkOrder(id="W1", description="Sounds like gravel", cause="Cavitation", remedy="Clear strainer")])
    return pumps


def ids(hits):
    return [hit.id for hit in hits]


@pytest.mark.parametrize(
    ("written", "sought", "matched"),
    [
        ("Bearing replaced", "BEARINGS", ["bearings"]),
        ("leaking valves", "the valve leaks", ["valve", "leaks"]),
        ("Fuite à l'étanchéité", "etancheite", ["etancheite"]),
        ("Schweissnaht", "Schweißnaht", ["schweissnaht"]),
        ("更换水泵轴承", "轴承损坏", ["轴承"]),
        ("更换水泵轴承", "泵", ["泵"]),
        ("Ｐ－１０１漏油", "p101", ["p101", "101"]),
        ("ПОДШИПНИК", "подшипник", ["подшипник"]),
        ("drop <b>table</b>", "'; DROP \"x* NEAR(\0", ["drop"]),
    ],
)
def test_spellings(tmp_path, written, sought, matched):
    kb = KnowledgeBase(tmp_path / "plant.kb")
    kb.orders.add([WorkOrder(id="1", description=written), WorkOrder(id="2", description="The other one")])
    assert [(hit.title, hit.terms) for hit in kb.similar(sought)] == [(written, matched)]


@pytest.mark.parametrize("saved", [False, True])
def test_findings_match_across_assets(kb, pumps, saved):
    if saved:
        kb.similar.refresh()
    hits = {hit.id: hit for hit in kb.similar(findings=["Pump7.gravelNoise"])}
    assert hits.keys() == {"1", "3", "W1"}
    assert (hits["1"].findings, hits["1"].found) == (["gravelNoise"], ["Pump2.Crack"])
    assert hits["1"].ending == "A different fault: 裂纹 on Pump2. Note: Split volute."
    assert (hits["W1"].terms, hits["W1"].ending) == (["gravel"], "Cause: Cavitation. Remedy: Clear strainer.")
    assert ids(kb.similar(like=3, kind="case")) == ["1", "2"]
    assert ids(kb.similar(like=3, kind="order")) == ["W1"]
    diagnosis = pumps.diagnose({"Pump7.Drip": "present", "Pump7.GravelNoise": "absent"})
    assert [(hit.id, hit.findings) for hit in kb.similar(findings=diagnosis, top=1)] == [("2", ["Drip"])]


def test_it_keeps_up(kb, pumps):
    kb.similar.refresh()
    kb.cases.note(2, "Puddle")
    kb.cases.check(3, {"Pump7.Heat": "present", "Pump7.Drip": "absent"})
    kb.cases.reopen(1)
    kb.orders.add([WorkOrder(id="w1", description="Rattles")])
    for _ in range(2):
        assert ids(kb.similar("puddles")) == ids(kb.similar("裂纹")) == ids(kb.similar(findings=["Drip"])) == ["2"]
        assert ids(kb.similar(findings=["Heat\0"])) == ["3"]
        assert (ids(kb.similar("rattle")), kb.similar("cavitation")) == (["w1"], [])
        assert kb.similar("volute")[0].ending == "Not closed."
        kb.similar.refresh()
    assert kb.similar.behind() == 0


def test_an_export_is_indexed_again(kb, pumps, tmp_path):
    kb.similar.refresh()
    kb.export_rdf(tmp_path / "all.nq")
    (copy := KnowledgeBase(tmp_path / "copy.kb")).import_rdf(tmp_path / "all.nq")
    assert set(ids(hits := copy.similar("volute strainer"))) == {"1", "W1"}
    assert hits == kb.similar("volute strainer")


def test_a_search_does_not_wait_for_a_writer(kb, pumps):
    with ThreadPoolExecutor(1) as pool, kb.database.writing():
        assert ids(pool.submit(kb.similar, "volute").result(5)) == ["1"]


def test_a_search_within_a_reading_writes_nothing(tmp_path):
    kb = KnowledgeBase(tmp_path / "plant.kb")
    kb.orders.add(WorkOrder(id=str(k), notes="leak") for k in range(20))
    with kb.database.reading():
        assert ids(kb.similar("leak", top=2)) == ["19", "18"]
    assert kb.similar.behind() == 20
    assert (ids(kb.similar("leak", top=2)), kb.similar.behind()) == (["19", "18"], 0)


def test_several_writers_and_searchers(kb):
    def work(worker):
        own = KnowledgeBase(kb.path) if worker % 2 else kb  # which shares no more than another process does
        for turn in range(4):
            own.orders.add(WorkOrder(id=f"{worker}.{turn}.{k}", notes=f"leak w{worker}") for k in range(MOST_UNSAVED))
            assert len(own.similar(f"w{worker}", top=999)) == (turn + 1) * MOST_UNSAVED

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(kb.similar("leak", top=999)) == 16 * MOST_UNSAVED


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({}, "is empty"),
        ({"like": 9}, "no case 9"),
        ({"findings": {"Pump1.Drip": "absent"}}, "takes no states"),
        ({"text": "leak", "scorer": "bm52"}, "bm25"),
        ({"text": "leak", "top": 0}, "1 or more"),
    ],
)
def test_bad_searches(kb, search, message):
    with pytest.raises(OntodbnError, match=message):
        kb.similar(**search)


def test_the_command_and_the_api(kb, pumps, run, client):
    expected = [vars(hit) for hit in kb.similar("volute", ["Drip", "GravelNoise"])]
    arguments = "similar", "volute", "--finding", "Drip", "--finding", "GravelNoise", "--kb", kb.path
    assert json.loads(run(*arguments, "--json").stdout) == expected
    assert client.get("/api/similar?text=volute&findings=Drip,GravelNoise").json == expected
    assert client.get("/api/similar?text=volute&findings=Drip&findings=GravelNoise").json == expected
    assert "Matching findings: GravelNoise. Matching words: volute, gravel and noise." in run(*arguments).stdout
    assert [client.get(f"/api/similar?{query}").status_code for query in ("", "like=9", "text=the")] == [422, 404, 200]
