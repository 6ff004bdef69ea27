"""The engineer's pages: browsing the model, changing it, and asking in SPARQL."""

import csv
import html
import io
import re
from urllib.parse import quote

import pytest
from models import M1, M2, fault, link, m1, m3
from servers import Visitor
from test_versions import prior, soon

import ontodbn
from ontodbn.service import Service
from ontodbn.web.app import create_app

MARKUP = "<b id=x>bold</b>"
HEAD = "@prefix : <https://example.org/cooling-tower#> . @prefix odb: <https://w3id.org/ontodbn#> ."
HEAD += "@prefix owl: <http://www.w3.org/2002/07/owl#> ."


def visit(service):
    return Visitor(create_app(service).test_client())


def change(visitor, name, value, status=200, link=None, **fields):
    fields = {"base": visitor.data("/model")["version"], "reason": "Counted.", "value": value} | fields
    return visitor.send(f"/model/change/{name}" + (f"?link={quote(link)}" if link else ""), status, **fields)


def upload(visitor, name, text, **fields):
    fields |= {"base": visitor.data("/model")["version"], "files": (io.BytesIO(text.encode()), name)}
    answer = visitor.client.post("/model/upload", data=fields | {"csrf_token": "token"})
    assert answer.status_code == 303, answer.text
    visitor.read(answer.location)
    return answer.location, visitor.data(answer.location)


def written(service, name):
    return float(service.model[name].numbers.text)


def test_every_page_of_the_demo_opens(visitor, demo):
    case = demo.kb.cases.find(asset="Fan4")[0]
    paths = [f"?show={kind}" for kind in ("fault", "symptom", "condition", "link", "type")]
    paths += ["/checks", "/versions", f"/versions/{demo.model.version}", "/upload", "/diagram?asset=Fan1"]
    paths += ["/variables/Unbalance", "/variables/Pump1.LowFlow", "/change/Shaft1.Unbalance", "/diagram?around=HotOil"]
    paths += ["/sensitivity", f"/sensitivity?case={case.number}", f"/sensitivity?diagnosis={case.diagnosis}"]
    for path in paths:
        assert " style=" not in visitor.read("/model" + path)
        assert visitor.data("/model" + path)["served"]
    flow = visitor.data("/model/variables/Pump1.LowFlow")
    assert ("below", "800") in [(row["predicate"], row["value"]) for row in flow["detectors"][0]["statements"]]
    assert visitor.data("/model/variables/BlockedScreen")["actions"][0]["cost"] == 400
    assert "did you mean Unbalance" in visitor.read("/model/variables/Unbalanse", 404)
    assert 'value="Nope"' in visitor.read("/model/sensitivity?target=Nope", 404)


def test_search_paging_and_markup(tmp_path, write):
    with Service(tmp_path / "a.kb", [write(m3(60) + f':S rdfs:label "{MARKUP}" .')]) as service:
        visitor = visit(service)
        assert [row["name"] for row in visitor.data("/model?page=2")["rows"]] == [f"F{k:03}" for k in range(50, 60)]
        assert [row["name"] for row in visitor.data("/model?q=BOLD")["rows"]] == ["S"]
        for path in ("?show=link", "/variables/S", "/variables/F001", "/change/S", "/diagram?around=S"):
            assert MARKUP not in (text := visitor.read("/model" + path)) and "&lt;b id=x&gt;" in text


def test_the_tornado_matches_the_closed_form(tmp_path, write):
    with Service(tmp_path / "a.kb", [write(M1)]) as service:
        bars = visit(service).data("/model/sensitivity?target=Hot")["tornado"]
    bar = next(bar for bar in bars if bar["variable"] == "LowOil")
    assert (bar["low"], bar["high"]) == pytest.approx([1 - 0.95 * (1 - 0.8 * p) for p in (0.09, 0.11)])


def test_a_changed_library_number_downloads_as_the_same_model(service, tmp_path):
    visitor, first = visit(service), service.model.version
    assert 'value="0.3"' in change(visitor, "Unbalance", "0.3", 422, reason=" ")
    assert "no probability" in change(visitor, "Unbalance", "1.4", 422)
    change(visitor, "Unbalance", "4%", scope="Shaft1", reason=MARKUP)
    assert "more specific" in change(visitor, "Unbalance", "0.3", 422)
    change(visitor, "ThermalBow", "0.03")
    assert "meanwhile" in change(visitor, "ThermalBow", "0.05", 409, base=first)
    effect = next(e for e in visitor.data("/model/variables/ThermalBow")["effects"] if e["effect"]["name"] == "HotOil")
    change(visitor, "ThermalBow", "0.7", link=effect["id"])
    assert (written(service, "Shaft1.Unbalance"), written(service, "Shaft1.ThermalBow")) == (0.04, 0.03)
    assert {c.strength.text for c in service.model["Gearbox1.HotOil"].causes if "Bow" in c.name} == {"0.7"}
    assert visitor.data(f"/model/variables/ThermalBow?version={first}")["priors"][0]["value"] == "0.01"
    assert MARKUP not in visitor.read("/model/versions") + visitor.read("/model/variables/Unbalance")
    files = visitor.data(f"/model/versions/{service.model.version}")["files"]
    (number,) = (k for k, file in enumerate(files) if file["edited"])
    beside = tmp_path / "fan" / files[number]["name"]
    assert not beside.exists()
    beside.write_bytes(visitor.client.get(f"/api/models/{service.model.version}/files/{number}").data)
    assert ontodbn.load(tmp_path / "fan").version == service.model.version
    change(visitor, "Unbalance", "", scope="Shaft1", withdraw="1")
    assert written(service, "Shaft1.Unbalance") == 0.02
    visitor.send(f"/model/versions/{first}", base=service.model.version, reason="Too hasty.")
    assert service.model.version == first


def test_numbers_of_a_variable_with_several_states_and_a_decimal_comma(service):
    visitor = visit(service)
    change(visitor, "GearWear", "0.9, 0.07, 0.03")
    severe = next(each for each in visitor.data("/model/variables/HotOil")["causes"] if each["cause"]["state"])
    change(visitor, "HotOil", "0.45", link=severe["id"])
    change(visitor, "RecentStart", "0,2")
    assert service.model["Gearbox1.GearWear"].numbers.text == "0.9, 0.07, 0.03"
    assert "0.45" in [cause.strength.text for cause in service.model["Gearbox1.HotOil"].causes]
    assert written(service, "Fan1.RecentStart") == 0.2


def test_a_revision_yields_only_to_a_more_specific_override(write):
    plant = ":P a owl:Class ; rdfs:subClassOf odb:Equipment . :A a :P . :B a :P . :C a :P ."
    plant += ":F a odb:Fault ; odb:appliesTo :P ; odb:hasPriorPr 0.1 ."
    plant += "[] a odb:Override ; odb:overrides :F ; odb:appliesTo :B, :C ; odb:hasPriorPr 0.2 ."
    plant += "[] a odb:Revision ; odb:overrides :F ; odb:hasPriorPr 0.3 ."
    plant += "[] a odb:Revision ; odb:overrides :F ; odb:appliesTo :C ; odb:hasPriorPr 0.4 ."
    posteriors = ontodbn.load(write(plant)).network.posteriors()
    assert [posteriors[f"{name}.F"]["present"] for name in "ABC"] == pytest.approx([0.3, 0.2, 0.4])


def test_edits_outlive_changes_to_the_files_or_clash_openly(tmp_path, write):
    kb, path = tmp_path / "a.kb", write(M1)
    with Service(kb, [path]) as service:
        change(visit(service), "LowOil", "0.3")
        write(m1(0.2) + fault("Leak", 0.01) + link("Leak", "Hot", 0.5))
        soon(lambda: "Leak" in service.model.network.index)
        assert prior(service) == 0.3 and "still wins" in visit(service).read("/model/checks")
    write(M2)
    with Service(kb, [path]) as service:
        visitor = visit(service)
        assert prior(service) == 0.3 and "no longer fit" in visitor.read("/model/checks")
        visitor.send("/model/checks", base=service.model.version, reason="The fault is gone.")
        assert "Pitch" in service.model.network.index and service.health()["status"] == "ok"


def test_an_upload_is_shown_first_and_clashes_with_a_later_change_of_its_file(tmp_path, write):
    kb, path = tmp_path / "a.kb", write(M1)
    with Service(kb, [path]) as service:
        visitor, text = visit(service), path.read_text()
        address, bad = upload(visitor, path.name, text.replace("0.8", "1.8"))
        assert not bad["ok"] and "1.8" in visitor.send(address, 422, base="-", reason="Try.")
        address, shown = upload(visitor, path.name, text.replace("0.8", "0.6"))
        stale, _ = upload(visitor, path.name, text.replace("0.8", "0.5"))
        assert [(each["old"], each["new"]) for each in shown["difference"]["changes"]] == [("0.8", "0.6")]
        assert service.model.version == shown["base"]
        visitor.send(address, base="-", reason="Measured.")
        visitor.send(stale, 409, base="-", reason="Late.")
    write(m1(0.2))
    with Service(kb, [path]) as service:
        assert service.model.version == shown["proposed"] and "both" in service.health()["troubles"][0]


def test_an_upload_reaches_only_its_version_and_the_library(service, tmp_path):
    visitor = visit(service)
    (other := tmp_path / "other.ttl").write_text(HEAD + "<urn:other> a owl:Ontology .")
    for iri, ok in ((other.as_uri(), False), ("https://w3id.org/ontodbn/library/pump", True)):
        text = f"{HEAD} <urn:new> a owl:Ontology ; owl:imports <{iri}>, <https://example.org/cooling-tower> ."
        shown = upload(visitor, "new.ttl", text + ":P a <https://w3id.org/ontodbn/library#CentrifugalPump> .")[1]
        assert shown["ok"] == ok
    assert any("P" in each["places"] for each in shown["difference"]["changes"])
    assert "not an ontology" in upload(visitor, "rule.rq", "CONSTRUCT {} {}")[1]["problems"][0]["message"]


def test_an_fmea_sheet_adds_to_the_model(service):
    visitor, sheet = visit(service), "Item,Failure mode,Effect,Occurrence\nGearbox,Cracked case,Oil puddle,{}\n"
    for rank in (3, 5):
        address, shown = upload(visitor, "gears.csv", sheet.format(rank))
        assert shown["files"] == {"gears.fmea.ttl": None if rank == 3 else "gears.fmea.ttl"}
        visitor.send(address, base="-", reason="From the workshop.")
    assert service.model["Gearbox1.CrackedCase"].kind == "fault"


def test_a_viewer_changes_nothing(service):
    service.kb.accounts.put("vera", "viewer")
    visitor = visit(service)
    visitor.client.set_cookie("ontodbn_login", service.kb.accounts.new_token("vera"))
    assert "/model/change" not in visitor.read("/model/variables/Unbalance")
    for path in ("change/Unbalance", "upload", "checks", "proposals/1", f"versions/{service.model.version}"):
        visitor.send(f"/model/{path}", 403)


def test_sparql(visitor, demo):
    case = demo.kb.cases.find(asset="Fan4")[0]
    query = f"""SELECT ?c ?n ?a ?d ?f ?other ?text {{ VALUES (?n ?other ?text) {{ ({case.number} <http://x.test/Fan4>
        "=1{MARKUP}") }} ?c odb:caseNumber ?n ; odb:asset ?a ; odb:latestDiagnosis ?d ; odb:proposes ?f }}"""
    text = visitor.send("/query", query=query + "#" * 90_000)
    links = re.findall(r'href="([^"]*)"', text.partition("<tbody>")[2].partition("</tr>")[0])
    ends = [case.number, case.number, "Fan4", case.diagnosis[9:], "Shaft4.Unbalance"]
    assert [each.rpartition("/")[2] for each in links] == list(map(str, ends)) and MARKUP not in text
    assert list(csv.reader(io.StringIO(visitor.send("/query.csv", query=query))))[1][-1] == f"'=1{MARKUP}"
    for path in ("/query", "/query.csv"):
        assert "SELECT <oops" in html.unescape(visitor.send(path, 400, query="SELECT <oops"))
    many = "SELECT ?n { VALUES ?n { " + " ".join(map(str, range(250))) + " } } ORDER BY ?n"
    assert visitor.data(f"/query?page=2&query={quote(many)}")["rows"] == [[n] for n in range(200, 250)]
    assert "odb:caseNumber" in visitor.read("/query?query=open-cases")
