"""A diagnosis on some parts of a plant is held to the one on the whole."""

import random

import pytest
from models import fault, link, symptom

from ontodbn.errors import QueryError
from ontodbn.kb import KnowledgeBase

PLANT = (
    ":Pump rdfs:subClassOf odb:Equipment . :Bus rdfs:subClassOf odb:Equipment . :feeds a owl:ObjectProperty .\n"
    + "".join(f":P{k} a :Pump .\n" for k in range(6))
    + ":B a :Bus ; :feeds :P0, :P1 .\n"
    + fault("Wear", 0.02, "Pump")
    + fault("Dry", 0.03, "Pump")
    + fault("Sag", 0.01, "Bus")
    + "".join(symptom(name, 0.01, "Pump") for name in ("Hot", "Loud", "Slow", "Unlinked"))
    + link("Wear", "Hot", 0.6)
    + link("Wear", "Loud", 0.9)
    + link("Dry", "Hot", 0.8)
    + link("Dry", "Slow", 0.4)
    + link("Sag", "Slow", 0.7, along=":feeds")
    + """:Listen a odb:Check ; odb:reveals :Loud ; odb:cost 5 .
    :Mend a odb:Action ; odb:fixes :Wear, :Dry ; odb:cost 90 .
    :Wear odb:hasConsequence [ a odb:Consequence ; rdfs:label "a seizure" ; odb:cost 900 ] .
    """
)


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(rounded, value))
    return pytest.approx(value, abs=1e-9) if isinstance(value, float) else value


def test_links_machines_and_shared_readings_keep_variables_together(model):
    plant = model(
        PLANT
        + """:Air a odb:Feature .
        :A a odb:LimitDetector ; odb:detects :Hot ; odb:appliesTo :P2, :P3 ; odb:input :Air ; odb:above 30 ."""
    ).compiled
    parts = [{plant.machines[node] for node in nodes} for nodes in plant.parts.nodes]
    assert sorted(map(sorted, parts)) == [["B", "P0", "P1"], ["P2", "P3"], ["P4"], ["P5"]]
    part = plant.around(["P2.Unlinked"])
    assert [each.variable for each in part.detectors] == ["P2.Hot", "P3.Hot"]
    assert part is plant.around(["P3.Wear"]) and part.whole is plant and part.version == plant.version


@pytest.mark.parametrize("standing", ["", symptom("Leaky", 0.1, "P5") + ':Leaky odb:isObserved "present" .'])
def test_parts_give_the_record_of_the_whole(model, standing):
    plant, rng = model(PLANT + standing), random.Random(1)
    names = [each.name for each in plant.compiled.elements if each.kind == "symptom"]
    for _ in range(15):
        first, later = (
            {name: rng.choice(["present", "present", "absent"]) for name in rng.sample(names, count)}
            for count in (3, 1)
        )
        near, whole = plant.diagnose_nearby(first), plant.diagnose(first)
        assert len(near.model.elements) < len(whole.model.elements)
        assert near.to_record() == rounded(whole.to_record())
        near, whole = (each.assume(later).under(cannot=["P4.Listen"]) for each in (near, whole))
        assert near.to_record() == rounded(whole.to_record())


def test_the_whole_model_is_stored_and_a_check_may_lie_in_another_part(model, tmp_path):
    plant = model(PLANT)
    (name,) = KnowledgeBase(tmp_path / "kb").add(plant.diagnose_nearby({"P4.Hot": "present"}))
    kb = KnowledgeBase(tmp_path / "kb")
    assert kb.query('ASK { [] odb:name "P0.Wear" }')
    assert len(kb.diagnoses.reproduce(name).model.elements) == 6
    kb.cases.check(1, {"P2.Loud": "present"}, cannot=["P5.Listen"])
    expected = plant.diagnose({"P4.Hot": "present", "P2.Loud": "present"})
    assert kb.cases.diagnosis(1).conclusion == expected.conclusion


def test_unknown_names_get_suggestions_from_the_whole_plant(model):
    plant = model(PLANT)
    with pytest.raises(QueryError, match=r"did you mean.*P2\.Loud"):
        plant.diagnose_nearby({"P2.Lound": "present"})
    with pytest.raises(QueryError, match=r"did you mean.*P2\.Loud"):
        plant.diagnose_nearby({"P4.Hot": "present"}).assume({"P2.Lound": "present"})
