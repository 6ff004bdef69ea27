import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from models import FAN, M1, fault, link, symptom

import ontodbn

SVG = "{http://www.w3.org/2000/svg}"


def drawn(svg, kind):
    groups = (group for group in ElementTree.fromstring(svg).iter(f"{SVG}g") if group.get("class") == kind)
    return sorted(" ".join(text.text for text in group.iter(f"{SVG}text")) for group in groups)


def pumps(count):
    assets = "".join(f":P{k} a :Pump . :Bus :feeds :P{k} ." for k in range(count))
    terms = fault("Sag", 0.01, "Bus") + fault("Jam", 0.1, "Pump") + symptom("Slow", 0.02, "Pump")
    links = link("Jam", "Slow", 0.9) + link("Sag", "Slow", 0.7, along=":feeds")
    return ":Pump rdfs:subClassOf odb:Equipment . :Bus a odb:Equipment ." + assets + terms + links


def test_a_small_plant_is_drawn_asset_by_asset_and_a_large_one_by_type(model):
    assert drawn(model(pumps(2)).diagram(), "cluster") == ["Bus", "P0", "P1"]
    svg = model(pumps(100)).diagram()
    assert (drawn(svg, "cluster"), drawn(svg, "edge")) == (["Bus", "Pump × 100"], ["0.7", "0.9"])


def test_one_asset_or_variable_comes_with_its_neighbours(model):
    plant = model(pumps(100))
    assert drawn(plant.diagram(asset="P7"), "node") == ["Jam 0.1", "Sag 0.01", "Slow 0.02"]
    assert drawn(plant.diagram(around="P7.Jam"), "node") == ["Jam 0.1", "Slow 0.02"]


@pytest.mark.parametrize("label", ["<b>oil</b>", r"a\N &lt; \" \\", "<script>x</script>", "凉水塔"])
def test_labels_stay_text(model, label):
    assert f"{label} 0.1" in drawn(model(M1 + f":LowOil rdfs:label {json.dumps(label)} .").diagram(), "node")


def test_too_much_to_draw(model):
    with pytest.raises(ontodbn.TooLargeError, match="--around"):
        model("".join(fault(f"F{k}", 0.1) for k in range(501))).diagram()


def test_the_command_writes_only_svg_files(run, tmp_path):
    run("diagram", FAN, "--asset", "Gearbox1", "-o", tmp_path / "fan.svg")
    assert drawn((tmp_path / "fan.svg").read_bytes(), "node")
    assert "ends in .svg" in run("diagram", FAN, "-o", tmp_path / "fan.ttl", status=1).stderr


def test_drawing_says_nothing_on_the_terminal():
    code = "from ontodbn.workbench.diagram import *\nwith canvas('a') as g: g.add_node('b'); print(as_svg(g))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout[:4], done.stderr) == ("<svg", "")


def test_an_asset_is_not_passed_over_for_a_variable(run):
    said = run("diagram", FAN, "--asset", "Gearbox1", "--around", "Shaft1.Unbalance", status=1).stderr
    assert "either --asset or --around" in said
