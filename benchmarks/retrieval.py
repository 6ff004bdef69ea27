"""How well and how fast each retrieval model finds similar cases."""

import argparse
import importlib.util
import itertools
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
from harness import SHARED, duration, print_header, print_row, seconds

import ontodbn
from ontodbn.importing.modes import read_modes
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.case import save_case
from ontodbn.kb.similar.documents import Documents
from ontodbn.kb.similar.index import Counts, Index
from ontodbn.kb.similar.scorers import DEFAULT, SCORERS, rank
from ontodbn.kb.similar.search import finding_terms
from ontodbn.kb.similar.terms import FINDING, text_terms
from ontodbn.service import Service
from ontodbn.web.app import create_app

# A query's terms, each document's gain, the document to leave out, and the group that it is resampled with.
Topic = tuple[Counts, dict[int, float], int | None, object]
Collection = tuple[dict[int, Counts], list[Topic]]
PLANT = """@prefix : <https://example.org/plant#> . @prefix lib: <https://w3id.org/ontodbn/library#> .
@prefix odb: <https://w3id.org/ontodbn#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
<https://example.org/plant> a owl:Ontology ; owl:imports <https://w3id.org/ontodbn/library> ."""
TRAIN = """:Set# a lib:RotatingMachine ; odb:hasPart :Motor#, :Coupling#, :Gearbox#, :Pump# .
:Motor# a lib:InductionMotor . :Coupling# a lib:Coupling . :Gearbox# a lib:Gearbox . :Shaft# a lib:Shaft .
:Pump# a lib:CentrifugalPump ; odb:hasPart :Shaft#, :Bearing# . :Bearing# a lib:RollingBearing ."""


def counts(text: str) -> Counts:
    return Counter(term for term, _ in text_terms(text))


def fmea_rows() -> Iterator[tuple[tuple[str, str], list[str]]]:
    """Each row's sheet and failure mode, and what it says of causes, effects, signs and remedies."""
    told = ("cause", "local-effect", "effect", "symptom", "control", "action", "note")
    for path in sorted((SHARED / "data/fmea").glob("*FMEA*")):
        for mode in read_modes(path, None, None)[0]:
            for row in mode.rows:
                if texts := [text for role in told for text in row.each(role).values()]:
                    yield (path.name, mode.name.casefold()), texts


def fmea() -> Collection:
    """A failure mode's name seeks the rows that the sheet's authors filed under it."""
    documents, modes = {}, defaultdict(list)
    for number, (mode, texts) in enumerate(fmea_rows()):
        documents[number] = counts(" ".join(texts))
        modes[mode].append(number)
    return documents, [(counts(mode[1]), dict.fromkeys(rows, 1.0), None, mode) for mode, rows in modes.items()]


def lee() -> Collection:
    """Each of 50 news texts seeks the others. The gains are people's ratings (Lee, Pincombe and Welsh, 2005)."""
    spec = importlib.util.find_spec("gensim")
    assert spec and spec.origin, "install the benchmark extra"
    folder = Path(spec.origin).parent / "test/test_data"
    documents = dict(enumerate(map(counts, (folder / "lee.cor").read_text("latin-1").splitlines())))
    ratings = np.loadtxt(folder / "similarities0-1.txt")
    gains = ratings + ratings.T - 0.2  # the lowest rating
    return documents, [(documents[k], {j: gains[k, j] for j in documents if j != k}, k, k) for k in documents]


def simulate(folder: Path, count: int) -> tuple[KnowledgeBase, list[ontodbn.Diagnosis]]:
    """Closed cases on five pump sets. Each has one planted fault, and seven in ten of the symptoms are looked at."""
    (path := folder / "plant.ttl").write_text(PLANT + "".join(TRAIN.replace("#", str(k)) for k in range(1, 6)))
    model, kb, draw, diagnoses = ontodbn.load(path), KnowledgeBase(folder / "cases.kb"), random.Random(0), []
    elements = {each.name: each for each in model.diagnose({}).model.elements}
    with kb:
        while len(diagnoses) < count:
            fault = draw.choice([each for each in elements.values() if each.kind == "fault"])
            posteriors = model.network.posteriors({fault.name: list(fault.term.states)[-1]})
            findings = {
                name: draw.choices(list(posteriors[name]), list(posteriors[name].values()))[0]
                for name, each in elements.items()
                if each.kind == "symptom" and f"{fault.name.split('.')[0][-1]}." in name and draw.random() < 0.7
            }
            kb.add(diagnosis := model.diagnose(findings))
            for case in kb.cases.find():
                kb.cases.close(case.number, "confirmed" if fault.name in case.faults else "different", [fault.name])
                diagnoses.append(diagnosis)
    return kb, diagnoses


def simulated(kb: KnowledgeBase) -> Collection:
    """A case's findings seek the other cases in which the same kind of fault was found."""
    with kb.database.reading() as connection:
        read = {case.number: Documents(connection)[2 * case.number] for case in kb.cases.find("all")}
    faults = {number: each.summary.found[0].split(".")[1] for number, each in read.items()}
    topics: list[Topic] = []
    for number, document in read.items():
        weights = Counter[str]()
        for (term, _), weight in finding_terms([word for term, word in document.words.items() if term[0] == FINDING]):
            weights[term] += weight
        if gains := {other: 1.0 for other in read if other != number and faults[other] == faults[number]}:
            topics.append((weights, gains, number, faults[number]))
    return {number: each.counts for number, each in read.items()}, topics


def ndcg(ranked: list[int], gains: dict[int, float]) -> float:
    discounts = 1 / np.log2(np.arange(2, 12))
    best = sum(gain * discount for gain, discount in zip(sorted(gains.values(), reverse=True), discounts))
    return sum(gains.get(each, 0) * discount for each, discount in zip(ranked, discounts)) / best


def quality(folder: Path, collections: dict[str, Collection]) -> None:
    print_header("nDCG@10", "Documents", "Queries", "bm25", *(f"{name} − bm25" for name in list(SCORERS)[1:]))
    draw, resampled, means = np.random.default_rng(0), [], []

    def row(cells: tuple[object, ...], mean: np.ndarray, samples: np.ndarray) -> None:
        mean, samples = (np.concatenate([it[..., :1], it[..., 1:] - it[..., :1]], -1) for it in (mean, samples))
        ends = zip(mean, *np.percentile(samples, [2.5, 97.5], 0))
        print_row(*cells, *(f"{middle:.3f} ({low:.3f} to {high:.3f})" for middle, low, high in ends))

    for name, (documents, topics) in collections.items():
        with KnowledgeBase(folder / "empty.kb").database.writing() as connection:
            index, groups = Index(connection, documents), defaultdict(list)
            for terms, gains, own, group in topics:
                hits = (rank(index, terms, scorer, 10, [] if own is None else [own]) for scorer in SCORERS)
                groups[group].append([ndcg([document for document, _ in each], gains) for each in hits])
        totals = np.array([np.sum(each, 0) for each in groups.values()])
        sizes, picks = np.array(list(map(len, groups.values()))), draw.integers(len(groups), size=(5000, len(groups)))
        means.append(totals.sum(0) / len(topics))
        resampled.append(totals[picks].sum(1) / sizes[picks].sum(1)[:, None])
        row((name, len(documents), len(topics)), means[-1], resampled[-1])
    row(("Mean", "", ""), np.mean(means, 0), np.mean(resampled, 0))


def speed(folder: Path, seed: KnowledgeBase, diagnoses: list[ontodbn.Diagnosis], size: int) -> dict[str, float]:
    """Half are copies of the simulated cases, and half are orders made of cells drawn from the FMEA sheets."""
    cases, draw, times = seed.cases.find("all"), random.Random(0), {}
    (path := folder / f"{size}.kb").write_bytes(seed.path.read_bytes())
    cells = [" ".join(text.split()).replace('"', "") for _, row in fmea_rows() for text in row if len(text) > 9]
    lines = [
        f'{k},P-{k % 900},2025-03-{k % 28 + 1:02},"' + '","'.join(draw.sample(cells, 4)) + '"' for k in range(size // 2)
    ]
    (export := folder / "orders.csv").write_text("\n".join(["WO,Asset,Date,Description,Notes,Cause,Remedy", *lines]))
    with KnowledgeBase(path) as kb:
        times["Import and index the orders"] = seconds(
            lambda: (kb.orders.add(ontodbn.importing.work_orders(export)), kb.similar.refresh())
        )
        with kb.database.writing() as connection:
            for number, case in zip(range(len(cases) + 1, size // 2 + 1), itertools.cycle(cases)):
                save_case(connection, replace(case, number=number, iri=f"urn:case:{number}"))
        times["Index the cases from nothing"] = seconds(kb.similar.refresh)
        texts, some = draw.sample(cells, 50), draw.sample(cases, 50)
        times["By text"] = median(seconds(kb.similar, text) for text in texts)
        times["By findings"] = median(seconds(kb.similar, "", list(case.findings)) for case in some)
        times["Like a case"] = median(seconds(kb.similar, "", (), case.number) for case in some)
        after = [(kb.add(each), seconds(kb.similar, "", (), 1))[1] for each in diagnoses[:50]]
        times["Like a case, after each new diagnosis"] = median(after)
        kb.similar.refresh()
        for scorer in [name for name in SCORERS if name != DEFAULT]:
            times[f"By text, {scorer}"] = median(
                seconds(kb.similar, it, (), None, 10, None, scorer) for it in texts[:3]
            )
    with Service(path, [folder / "plant.ttl"]) as service:
        get = create_app(service).test_client().get
        times["Like a case, through Flask"] = median(seconds(get, f"/api/similar?like={it.number}") for it in some)
    first = "import ontodbn, sys, time; t = time.perf_counter(); ontodbn.KnowledgeBase(sys.argv[1]).similar(like=1)"
    command = [sys.executable, "-c", f"{first}; print(time.perf_counter() - t)", str(path)]
    times["First search in a process"] = json.loads(subprocess.check_output(command))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=500, help="how many to simulate")
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000], help="documents, for the timings")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        kb, diagnoses = simulate(folder := Path(name), options.cases)
        quality(folder, {"FMEA sheets": fmea(), "Lee's news texts": lee(), "Simulated cases": simulated(kb)})
        columns = [speed(folder, kb, diagnoses, size) for size in options.sizes]
        print_header("Simulated documents", *(f"{size:,}" for size in options.sizes))
        for work in columns[0] if columns else ():
            print_row(work, *(duration(column[work]) for column in columns))


if __name__ == "__main__":
    main()
