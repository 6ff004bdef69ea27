"""Learning from tables and from a knowledge base, and importing spreadsheets."""

import sys
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import numpy as np
import pandas as pd
from harness import ROOT, make_plant
from history import fill
from learning import FAN, blanked, draw
from modes import planted
from scipy.stats import genextreme
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

import ontodbn
from features import Feature
from ontodbn import importing, learn

sys.path.insert(0, str(ROOT / "tests"))
from models import PREFIXES, symptom
from servers import serving

WORDS = np.array([a + b for a in ("sea", "bel", "sha", "pum", "mot", "val") for b in ("ring", "ter", "low", "net")])


def features(folder: Path, scale: float) -> Iterator[Feature]:
    def saved(name: str, table: Any) -> Path:
        pd.DataFrame(table).to_csv(folder / name, index=False, float_format="%.6g")
        return folder / name

    for area in (_cases, _readings, _sheets):
        yield from area(folder, scale, saved, np.random.default_rng(1))


def _post(url: str, body: bytes, kind: str) -> None:
    """A form's page leads on to its proposal, which is part of the wait."""
    headers = {"Content-Type": kind, "Cookie": "ontodbn_csrf=token"}
    urlopen(Request(url, body, headers)).read()


def _form(url: str, **fields: Any) -> None:
    boundary, body = encode_multipart(fields | {"csrf_token": "token"})
    _post(url, body, f'multipart/form-data; boundary="{boundary}"')


def _cases(folder: Path, scale: float, saved: Any, rng: np.random.Generator) -> Iterator[Feature]:
    fan, count = ontodbn.load(FAN), int(2000 * scale)
    cases = saved("cases.csv", blanked(draw(fan.network, count, rng), rng))
    plant = ontodbn.load(path := make_plant(folder, "--equipment", 8)[0])
    fill(kb := folder / "history.kb", plant, diagnoses := int(500 * scale))
    with serving(path, "--kb", kb) as (_, address):
        for what, work in (("parameters", learn.parameters), ("links", learn.links)):
            command = ["learn", what, FAN, "--cases", cases]
            yield Feature(f"Learn {what} from a table", f"{count:,} cases", partial(work, fan, cases), command)
            yield Feature(
                f"Learn {what} from a knowledge base",
                f"{diagnoses:,} diagnoses",
                partial(work, plant, kb=kb),
                ["learn", what, path, "--kb", kb],
                partial(_form, f"{address}/model/learn") if what == "parameters" else None,  # it may find no link
            )


def _readings(folder: Path, scale: float, saved: Any, rng: np.random.Generator) -> Iterator[Feature]:
    episodes, normal, labels = planted(6, count := int(3000 * scale), 20)
    rows, size = saved("rows.csv", episodes.assign(fault=np.where(labels, labels.astype(str), "ok"))), f"{count:,} rows"
    learned, fitted = [], folder / "classifier.ttl"
    fit = ["learn", "classifier", rows, "-o", fitted]
    yield Feature("Learn a classifier", size, lambda: learned.append(learn.classifier(rows)), fit)
    score = ["diagnose", fitted, "--readings", rows, "--each-row"]
    yield Feature("Score with it", size, lambda: learned[0].predict_proba(rows), score)

    inputs = ", ".join(f":{name}" for name in episodes)
    text = PREFIXES + symptom("Odd", 0.01) + "".join(f":{name} a odb:Feature .\n" for name in episodes)
    text += f':Judge a odb:GaussianClassifier ; odb:detects :Odd ; odb:input {inputs} ; odb:labelColumn "odd" .'
    (model := folder / "detector.ttl").write_text(text, "utf-8")
    graded = saved("graded.csv", episodes.assign(odd=np.where(labels, "present", "absent")))
    command = ["learn", "detectors", model, "--readings", graded]
    yield Feature("Learn detectors", size, partial(learn.detectors, ontodbn.load(model), graded), command)

    episodes, normal, drafts = saved("episodes.csv", episodes), saved("normal.csv", normal), folder / "drafts.ttl"
    command = ["learn", "modes", episodes, "--normal", normal]
    yield Feature("Find modes", size, lambda: learn.modes(episodes, normal).save(drafts), command)
    command = ["learn", "modes", episodes, "--assign", drafts]
    yield Feature("Assign modes", size, lambda: learn.Modes.read(drafts).assign(episodes), command)

    maxima = genextreme.rvs(-0.1, size=int(1000 * scale), random_state=rng)
    command = ["learn", "limit", saved("maxima.csv", {"Level": maxima})]
    yield Feature("Learn a limit", f"{len(maxima):,} maxima", lambda: learn.limit(maxima).to_dict(), command)


def _sheets(folder: Path, scale: float, saved: Any, rng: np.random.Generator) -> Iterator[Feature]:
    def phrases(count: int, length: int) -> list[str]:
        return list(map(" ".join, rng.choice(WORDS, (count, length))))

    rows = np.arange(count := int(300 * scale))
    texts = {"Failure mode": 3, "Cause": 3, "End effect": 2, "Detection method": 2, "Action": 3}
    sheet = {"Item": [f"Part {k // 10}" for k in rows], **{name: phrases(count, n) for name, n in texts.items()}}
    fmea = saved("fmea.csv", sheet | {name: rng.integers(1, 11, count) for name in "SOD"})
    sheet = {"Asset": [f"A-{k}" for k in rows], "Type": [("Skid", "Centrifugal pump", "Valve")[k % 3] for k in rows]}
    sheet |= {"Parent": [f"A-{k - k % 3}" if k % 3 else "" for k in rows], "Tags": [f"Heat=TT{k}" for k in rows]}
    register = saved("register.csv", sheet)
    votes = {f"Expert {k}": rng.choice(["yes", "no"], count) for k in range(12)}
    panel = saved("panel.csv", {"Indicator": [f"Sign {k}" for k in rows], **votes})
    numbers = range(int(3000 * scale))
    sheet = {"WO": numbers, "Asset": [f"A-{k % 900}" for k in numbers]}
    sheet |= {"Date": pd.date_range("2020", periods=len(numbers), freq="h")}
    orders = saved(
        "orders.csv", sheet | {name: phrases(len(numbers), 6) for name in ("Description", "Cause", "Remedy")}
    )

    def store() -> None:
        with ontodbn.KnowledgeBase(folder / "python.kb") as kb:
            kb.orders.add(importing.work_orders(orders))
            kb.similar.refresh()

    size = f"{count:,} rows"
    yield Feature("Import a register", size, partial(importing.assets, register), ["import", "assets", register])
    yield Feature("Import a panel", size, partial(importing.panel, panel), ["import", "panel", panel])
    with serving(FAN, "--kb", folder / "served.kb") as (_, address):
        form = {
            "base": ontodbn.load(FAN).version,
            "alone": "true",
            "files": FileStorage(BytesIO(fmea.read_bytes()), fmea.name),
        }
        upload = partial(_form, f"{address}/model/upload", **form)
        yield Feature("Import an FMEA", size, partial(importing.fmea, fmea), ["import", "fmea", fmea], upload)
        yield Feature(
            "Import work orders",
            f"{len(numbers):,} orders",
            store,
            ["import", "orders", orders, "--kb", folder / "command.kb"],
            partial(_post, f"{address}/api/orders", orders.read_bytes(), "text/csv"),
        )
