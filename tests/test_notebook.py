"""Results show in a notebook as short HTML, in which users' text stays text."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
from models import FAN

import ontodbn
from ontodbn import learn
from ontodbn.notebook import MOST_ROWS

MARKUP = "<img src=x> & co"
OIL = f""":LowOil a odb:Fault ; odb:hasPriorPr 0.1 ; rdfs:label "{MARKUP}" .
:Hot a odb:Symptom ; odb:hasPriorPr 0.05 . [] a odb:Link ; odb:cause :LowOil ; odb:effect :Hot ; odb:hasCondPr 0.8 ."""


def shown(result):
    root = ElementTree.fromstring(page := result._repr_html_())
    assert len(page) < 12_000
    assert {each.tag for each in root.iter()} <= {"div", "p", "b", "table", "thead", "tbody", "tr", "th", "td"}
    return " | ".join(root.itertext())


def test_a_model_and_its_results(model):
    oil, hot = model(OIL), {"Hot": "present"}  # P(low oil | hot) = 0.081 / 0.126
    assert "fault | 1 | LowOil" in shown(oil)
    assert f"64% | {MARKUP}" in shown(oil.diagnose(hot))
    assert f"10% | {MARKUP}" in shown(oil.diagnose())
    assert f"{MARKUP} | absent 36%, present 64% | absent 90%, present 10%" in shown(oil.assess(hot))
    assert "is 0.6429" in shown(oil.sensitivity(findings=hot))
    assert "Top-1 hit rate" in shown(oil.evaluate(count=50))


def test_long_tables_are_cut():
    assessment = ontodbn.load(FAN).assess()
    assert shown(assessment).endswith(f"and {len(assessment) - MOST_ROWS} more")


def test_what_is_learned(model):
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"Hot": ["present", "absent"] * 10, "LowOil": ["present", "absent"] * 10})
    assert "expert | weight | learned" in shown(learn.parameters(model(OIL), cases, held_out=False))
    assert "call for none" in shown(learn.links(model(OIL), cases))
    assert "from 60 blocks" in shown(learn.limit(rng.gumbel(70, 2, 60)))
    normal = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("ABC"))
    assert "2 modes in 40" in shown(learn.modes(normal[:40] + np.repeat([[-12, 9, 0], [0, 0, 15]], 20, 0), normal))
    frame = pd.DataFrame({MARKUP: normal.A[:60] + np.repeat([0, 9], 30), "fault": np.repeat(["a", "b"], 30)})
    assert f"Inputs: {MARKUP}." in shown(learn.classifier(frame, label="fault"))
    assert f"{MARKUP} | 1,200" in shown(learn.Fitted("", {MARKUP: 1200}))


def test_processes_show_their_links():
    cause, noise = np.random.default_rng(0).normal(size=(2, 400))
    switch = np.arange(400) // 20 % 2 == 0
    for first, second in ((cause, cause + noise), (switch, np.roll(switch, 1))):
        process = ontodbn.learn.process(pd.DataFrame({"<b>": first, "y": second}), [("<b>", "y")])
        assert ">&lt;b&gt;</td>" in process._repr_html_()
