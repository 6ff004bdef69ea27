"""The pages of a case. Expected probabilities are worked out by hand from the small models' numbers."""

import csv
import io
import json
import re
from contextlib import ExitStack
from html import unescape

import pytest
from models import M2, fault, link, symptom
from servers import Visitor

from ontodbn.kb.diagnoses import Diagnoses
from ontodbn.service import Service
from ontodbn.web.app import create_app

PRICED = (
    M2
    + "".join(symptom(name, 0.01) + link("Bearing", name, 0.9) for name in ("Noise", "Heat", "Inside"))
    + """:Listen a odb:Check ; odb:reveals :Noise, :Heat ; odb:cost 9 .
    :Strip a odb:Check ; odb:reveals :Inside ; odb:cost 1 ; odb:needsShutdown true .
    :Bearing odb:hasConsequence [ a odb:Consequence ; odb:cost 1000 ] .
    :Swap a odb:Action ; odb:fixes :Bearing ; odb:cost 300 ; odb:hours 2 ; odb:hasStep [ rdfs:label "Pull it." ] .
    :Trim a odb:Action ; odb:fixes :Pitch ; odb:cost 50 ."""
)
TABS = ("", "/check", "/order", "/close", "/diagnoses")
# Joint weights with Vib present: both faults, the bearing alone, the pitch alone, and neither.
BOTH, BEARING, PITCH, NEITHER = 0.02 * (1 - 0.99 * 0.1 * 0.7), 0.08 * (1 - 0.099), 0.18 * (1 - 0.693), 0.72 * 0.01


def pumps(count):
    assets = "".join(f":P{k} a :Pump . :Bus :feeds :P{k} ." for k in range(count))
    terms = fault("Sag", 0.01, "Bus") + fault("Jam", 0.01, "Pump") + fault("Wear", 0.1, "Pump")
    signs = symptom("Slow", 0.001, "Pump") + symptom("Leak", 0.001, "Pump")
    links = link("Jam", "Slow", 0.9) + link("Sag", "Slow", 0.9, along=":feeds") + link("Wear", "Leak", 0.9)
    return ":Pump rdfs:subClassOf odb:Equipment . :Bus a odb:Equipment ." + assets + terms + signs + links


@pytest.fixture
def site(write, tmp_path):
    """A visitor to a model with one diagnosis stored, and its knowledge base."""
    with ExitStack() as stack:

        def site(text=PRICED, present=("Vib",), advice=True):
            service = stack.enter_context(Service(tmp_path / "site.kb", [write(text)]))
            diagnosis = service.model.diagnose(dict.fromkeys(present, "present"))
            service.kb.add(diagnosis if advice else diagnosis.without_advice())
            return Visitor(create_app(service).test_client()), service.kb

        yield site


def hypotheses(data):
    return {frozenset(each["faults"]): each["probability"] for each in data["incidents"][0]["hypotheses"]}


def names(data, kind):
    return [row["name"] for row in data["incidents"][0]["evidence"][kind]["rows"]]


def test_a_case_is_shown_from_its_record_alone(site, monkeypatch):
    visitor, _ = site()
    monkeypatch.delattr(Diagnoses, "reproduce")
    data, total = visitor.data("/cases/1"), BOTH + BEARING + PITCH + NEITHER
    assert hypotheses(data)[frozenset(["Bearing"])] == pytest.approx(BEARING / total)
    assert (names(data, "for"), names(data, "unmeasured")) == (["Vib"], ["Heat", "Inside", "Noise"])
    page = visitor.read("/cases/1")
    assert f">{(BOTH + BEARING) / total:.0%}</text>" in page
    assert "beats second, by 1.3 to 1" in page and "hasCondPr 0.9 in" in page


def test_advice_is_worked_out_for_a_record_without_it(site):
    visitor, _ = site(advice=False)
    assert visitor.data("/cases/1")["incidents"][0]["advice"]["next_check"] == "Listen"


def test_a_what_if_is_marked_and_not_stored(site):
    visitor, kb = site()
    path, quiet = "/cases/1?assume=Noise=absent", 0.1  # how much less likely the bearing makes silence
    data = visitor.data(path)
    assert hypotheses(data)[frozenset(["Pitch"])] == pytest.approx(PITCH / (quiet * (BOTH + BEARING) + PITCH + NEITHER))
    assert "What-if, not stored" in visitor.read(path) and "What-if, not" not in visitor.read("/cases/1")
    assert "No finding is abnormal" in visitor.read("/cases/1?assume=Vib=")
    assert (kb.diagnoses.count(), len(kb.cases.history(1))) == (1, 1)


@pytest.mark.parametrize("assumed", ["Nope=present", "Nope=", "Vib=loud", "="])
def test_a_bad_what_if_gives_the_stored_diagnosis_and_a_message(site, assumed):
    page = site()[0].read(f"/cases/1?assume={assumed}")
    assert "cannot be worked out" in page and "What-if, not" not in page


def test_a_flood_is_one_incident_in_few_boxes_and_each_case_shows_only_its_own(site):
    visitor, kb = site(pumps(100), [*(f"P{k}.Slow" for k in range(100)), *(f"P{k}.Leak" for k in range(5))])
    [flood], [leak] = kb.cases.find(asset="Bus"), kb.cases.find(asset="P3")
    assert [each["findings"] for each in visitor.data(f"/cases/{leak.number}")["incidents"]] == [["P3.Leak"]]
    assert [len(each["findings"]) for each in visitor.data(f"/cases/{flood.number}")["incidents"]] == [100]
    page = visitor.read(f"/cases/{flood.number}")
    assert page.count('class="node"') == 3 and "Slow × 100" in page and "Show all 100" in page
    whole = f"/diagnoses/{flood.diagnosis}"
    assert "6 separate incidents" in visitor.read(whole) and "hypotheses" not in visitor.data(whole)
    assert visitor.data(f"{whole}?first=P4.Leak")["incidents"][0]["findings"] == ["P4.Leak"]


def test_the_guide_takes_several_answers_once_and_undoes_once(site):
    visitor, kb = site()
    assert [each["name"] for each in visitor.data("/cases/1/check")["questions"]] == ["Heat", "Noise"]
    assert visitor.data("/cases/1/check?shutdown=1")["check"]["name"] == "Strip"
    form = {"seen": 1, "asked": ["Heat", "Noise"], "state:Noise": "present", "state:Heat": ""}
    for _ in range(2):
        assert "Checking is done" in visitor.send("/cases/1/check", **form)
    assert kb.cases.get(1).checks == [{"findings": {"Noise": "present"}, "cannot": ["Heat"]}]
    assert "Nothing was saved" in visitor.send("/cases/1/check", 409, **form | {"state:Noise": "absent"})
    visitor.send("/cases/1/check", seen=2, asked="Inside", cannot="Strip")
    assert kb.cases.get(1).cannot == ["Heat", "Strip"]
    for _ in range(2):
        visitor.send("/cases/1/undo", seen=3)
    assert len(kb.cases.get(1).checks) == 1


def test_a_variable_with_more_states_offers_each(site):
    graded = """:Level a odb:Symptom ; odb:states "ok, low, dry" ; odb:normalState "ok" ;
        odb:hasPriorDistribution "0.98, 0.01, 0.01" ."""
    visitor, kb = site(M2 + graded + link("Bearing", "Level", 0.9, effectState='"dry"'))
    assert re.findall(r'name="state:Level" value="(\w+)"', visitor.read("/cases/1/check")) == ["ok", "low", "dry"]
    visitor.send("/cases/1/check", seen=1, asked="Level", **{"state:Level": "dry"})
    assert kb.cases.get(1).answers == {"Level": "dry"}


def test_an_order_keeps_its_evidence_and_is_safe_in_a_spreadsheet(site):
    visitor, kb = site()
    assert re.findall(r'name="actions" value="(\w+)" checked', visitor.read("/cases/1/order")) == ["Swap"]
    visitor.read("/cases/1/order.csv", 404)
    assert "order is empty" in visitor.send("/cases/1/order", 422, seen=1)
    assert "Pull it." in visitor.send("/cases/1/order", seen=1, actions=["Swap", "Trim"], note="=1+1")
    kb.cases.check(1, {"Noise": "present"})
    order = visitor.data("/cases/1/order")["order"]
    assert (order["cost"], order["hours"], order["evidence"]["for"]) == (350, 2, ["Vib is present"])
    rows = csv.DictReader(io.StringIO(visitor.read("/cases/1/order.csv")))
    assert [(row["action"], row["note"]) for row in rows] == [("Swap", "'=1+1"), ("Trim", "'=1+1")]


@pytest.mark.parametrize(
    ("form", "found", "ruled_out"),
    [
        ({"outcome": "confirmed"}, ["Bearing"], []),
        ({"outcome": "confirmed", "also_found": "Pitch"}, ["Bearing", "Pitch"], []),
        ({"outcome": "confirmed", "proposed": ["Bearing", "Pitch"], "fault:Pitch": "found"}, ["Pitch"], []),
        ({"outcome": "different", "fault:Pitch": "found", "fault:Bearing": "ruled_out"}, ["Pitch"], ["Bearing"]),
        ({"outcome": "nothing", "fault:Pitch": ""}, [], ["Bearing"]),
        ({"outcome": "uninspected"}, [], []),
    ],
)
def test_closing_and_reopening(site, form, found, ruled_out):
    visitor, kb = site()
    for _ in range(2):
        visitor.send("/cases/1/close", **{"seen": 1, "proposed": "Bearing"} | form)
    case = kb.cases.get(1)
    assert (case.outcome, [*case.found], [*case.ruled_out]) == (form["outcome"], found, ruled_out)
    assert all("Closed" in visitor.read(f"/cases/1{tab}") for tab in TABS)
    assert "open again" in visitor.send("/cases/1/reopen", seen=2)


def test_a_refused_close_out_keeps_what_was_typed(site):
    page = site()[0].send("/cases/1/close", 422, seen=1, outcome="nothing", note="Dry.", **{"fault:Pitch": "found"})
    assert "does not fit" in page and ">Dry.</textarea>" in page and 'name="fault:Pitch" value="found" checked' in page


def test_a_fault_that_was_found_before_is_mentioned(site):
    visitor, kb = site()
    kb.cases.close(1, "confirmed")
    kb.add(kb.cases.diagnosis(1))
    data = visitor.data("/cases/2")
    assert ([each["number"] for each in data["precedents"]], [hit["id"] for hit in data["similar"]]) == ([1], ["1"])
    assert "Found here before" in visitor.read("/cases/2") and "Found here before" not in visitor.read("/cases/1")


def test_markup_stays_text_and_nothing_breaks_the_policy(site):
    text = '<b onclick="x">&amp;</b>'
    labels = "".join(
        f":{name} rdfs:label {json.dumps(text)} ." for name in ("Bearing", "Vib", "Noise", "Swap", "Listen")
    )
    visitor, _ = site(PRICED + labels)
    visitor.send("/cases/1/order", seen=1, actions="Swap", note=text)
    visitor.send("/cases/1/note", seen=1, note=text)
    for tab in (*TABS, "?assume=Noise=present"):
        page = visitor.read(f"/cases/1{tab}")
        assert text in unescape(page) and not re.search(r"<b |<style| style=|<\?xml", page)


def test_a_viewer_is_offered_no_step_and_may_take_none(site):
    visitor, kb = site()
    kb.accounts.put("guest", "viewer")
    visitor.client.set_cookie("ontodbn_login", kb.accounts.new_token("guest"))
    assert "Save the note" not in visitor.read("/cases/1")
    assert all("<fieldset disabled>" in visitor.read(f"/cases/1/{tab}") for tab in ("check", "order", "close"))
    for step in ("check", "undo", "order", "close", "reopen", "note"):
        visitor.send(f"/cases/1/{step}", 403, seen=1)


@pytest.mark.parametrize("text", [M2, symptom("Vib", 0.1) + fault("Other", 0.1)], ids=["no costs", "no suspect"])
def test_bare_models_have_every_page(site, text):
    visitor, _ = site(text)
    assert all("Case 1" in visitor.read(f"/cases/1{tab}") for tab in TABS)
    assert "Look into it" in visitor.send("/cases/1/order", seen=1, note="Look into it")
    assert "Look into it" in visitor.read("/cases/1/order.csv")


def test_every_case_of_the_demo_has_its_pages(demo, visitor):
    for case in demo.kb.cases.find("all"):
        assert all(f"Case {case.number}" in visitor.read(f"/cases/{case.number}{tab}") for tab in TABS)
        assert visitor.data(f"/cases/{case.number}")["conclusion"] == case.conclusion
