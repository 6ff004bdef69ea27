"""The knowledge base and the server, as the simulated history of a plant of 20 machines grows."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.request import Request, urlopen

from harness import ROOT
from history import filled

import ontodbn
from features import Feature

sys.path.insert(0, str(ROOT / "tests"))
from servers import serving

DIAGNOSES = 500


def send(address: str, path: str, body: bytes | None = None) -> None:
    with urlopen(Request(address + path, body, {"Content-Type": "application/json"})) as answer:
        answer.read()


def start(plant: Path, path: Path) -> None:
    with serving(plant, "--kb", path) as (_, address):
        send(address, "/")


def features(folder: Path, scale: float) -> Iterator[Feature]:
    plant, history = filled(round(DIAGNOSES * scale))
    path = Path(shutil.copy(history, folder))
    feature, on = partial(Feature, size=f"{DIAGNOSES * scale:,.0f} diagnoses"), ("--kb", path)
    yield feature("Start a server, view its worklist and stop it", http=partial(start, plant, path))
    with ontodbn.KnowledgeBase(path) as kb, serving(plant, *on) as (_, address):
        ask = partial(partial, send, address)
        # Each interface has its own copy, or the first to ask would build the index for the others.
        fresh, other = (shutil.copy(history, folder / name) for name in ("python.kb", "command.kb"))
        yield feature(
            "First query of diagnoses, which indexes them",
            python=partial(ontodbn.KnowledgeBase(fresh).query, "abnormal-findings"),
            command=["query", "abnormal-findings", "--kb", other],
            http=ask("/sparql?query=abnormal-findings"),
        )
        for name in ("best-hypotheses", "asset-history"):
            kb.query(name), send(address, f"/sparql?query={name}")
            query = partial(kb.query, name)
            yield feature(
                f"Query {name}", python=query, command=["query", name, *on], http=ask(f"/sparql?query={name}")
            )
        yield feature(
            "List 50 cases", python=partial(kb.cases.find, "all", limit=50), http=ask("/api/cases?status=all")
        )
        first, second, case = kb.cases.find(limit=3)
        yield feature(
            "Close a case",
            python=partial(kb.cases.close, first.number, "nothing"),
            http=ask(f"/api/cases/{second.number}/close", b'{"outcome": "nothing"}'),
        )
        kb.similar.refresh()
        similar = partial(kb.similar, like=1)
        yield feature(
            "Similar cases", python=similar, command=["similar", "--like", 1, *on], http=ask("/api/similar?like=1")
        )
        for name, earlier, page in (  # an earlier view compiles the template
            ("Worklist", "/", "/?state=closed"),
            ("Asset page", f"/assets/{first.asset}", f"/assets/{case.asset}"),
            ("Diagnosis page", "/cases/1", f"/cases/{case.number}"),
            ("Performance page", "/performance?days=1", "/performance"),
        ):
            send(address, earlier)
            yield feature(name, http=ask(page))
        yield feature("Backup", python=partial(kb.backup, folder / "a.kb"), command=["kb", "backup", "b.kb", *on])
        export = folder / "a.nq.gz"
        yield feature("Export", python=partial(kb.export_rdf, export), command=["kb", "export", "b.nq.gz", *on])
        restore = partial(ontodbn.KnowledgeBase(folder / "c.kb").import_rdf, export)
        yield feature("Import", python=restore, command=["kb", "import", export, "--kb", "d.kb"])
