"""Loading, checking, diagnosing and judging a generated plant, with most of its symptoms observed."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from harness import ROOT, make_plant
from pyoxigraph import RdfFormat, parse, serialize

import ontodbn
from features import Feature
from ontodbn.diagnosis.advice.guidance import next_check

sys.path.insert(0, str(ROOT / "tests"))
from servers import serving

MACHINES, CASES = 200, 20


def features(folder: Path, scale: float) -> Iterator[Feature]:
    path, truth = make_plant(folder, "--equipment", machines := int(MACHINES * scale), "--seed", 7, "--cases", 1)
    (case,), size, text = truth["cases"], f"{machines} machines", path.read_text("utf-8")
    del truth  # or the garbage collector's walks over its variables would be timed too
    findings, fault = case["findings"], case["true_faults"][0]
    # A command line cannot hold so many findings, so there the model states them.
    observed = folder / "observed.ttl"
    observed.write_text(text[: text.index("<https://plant.example/synthetic> a")] + _standing(findings), "utf-8")
    (newer := folder / "newer.ttl").write_text(text.replace("odb:hasCondPr 0.5", "odb:hasCondPr 0.4"), "utf-8")
    model, both = ontodbn.load(path), (path, observed)

    yield Feature("Load Turtle", size, lambda: ontodbn.load(path))
    for name, syntax in {"RDF/XML": RdfFormat.RDF_XML, "JSON-LD": RdfFormat.JSON_LD}.items():
        serialize(parse(path=path), other := path.with_suffix(f".{syntax.file_extension}"), syntax)
        yield Feature(f"Load {name}", size, lambda other=other: ontodbn.load(other))
    yield Feature("Convert to XDSL", size, lambda: model.save(folder / "saved.xdsl"), ["convert", path, "plant.xdsl"])
    yield Feature("Load XDSL", size, lambda: ontodbn.load(folder / "saved.xdsl"))
    yield Feature("Diff", size, lambda: model.diff(ontodbn.load(newer)), ["diff", path, newer])
    yield Feature("Assess", size, lambda: model.assess(findings).to_dict(), ["assess", *both])
    yield Feature("Diagnose with advice, as text", size, command=["diagnose", *both])
    yield Feature(
        "What if a fault is repaired",
        size,
        lambda: model.diagnose(findings).after_repair(fault),
        ["what-if", *both, "--repair", fault],
    )
    yield Feature(
        f"Evaluate {CASES} simulated cases",
        size,
        lambda: model.evaluate(count=CASES),
        ["evaluate", path, "--count", CASES],
    )
    with serving(path, "--kb", folder / "plant.kb") as (_, address):

        def ask(route: str, body: object = None) -> bytes:
            request = Request(address + route, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
            with build_opener(ProxyHandler({})).open(request) as answer:
                return answer.read()

        ask("/api/what-if", {"findings": {fault: "present"}})
        yield Feature("Check", size, lambda: ontodbn.check(path), ["check", path], lambda: ask("/model/checks"))
        yield Feature("Diagram", size, model.diagram, ["diagram", path], lambda: ask("/model/diagram.svg"))
        yield Feature(
            "Diagnose with advice, as JSON",
            size,
            lambda: json.dumps(model.diagnose(findings).to_dict()),
            ["diagnose", *both, "--json"],
            lambda: ask("/api/diagnoses", {"findings": findings}),
        )
        few = {name: "present" for name in model.diagnose().predict(fault) if model[name].kind == "symptom"}
        stored = json.loads(ask("/api/diagnoses", {"findings": few}))["id"]
        yield Feature(
            "Sensitivity to one fault's symptoms",
            size,
            lambda: model.sensitivity(fault, few).to_dict(),
            ["sensitivity", path, "--target", fault, *(f"--observe={name}=present" for name in few)],
            lambda: ask(f"/model/sensitivity?diagnosis={stored}&target={fault}"),
        )
        # The command would wait for an answer.
        yield Feature(
            "Guide: the first question",
            size,
            lambda: next_check(model.diagnose(findings).incidents),
            http=lambda: ask("/cases/1/check"),
        )


def _standing(findings: dict[str, str]) -> str:
    override = '[] a odb:Override ; odb:appliesTo :{} ; odb:overrides :{} ; odb:isObserved "{}" .\n'
    return "".join(override.format(*name.split("."), state) for name, state in findings.items())
