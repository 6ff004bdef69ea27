"""Mutate sound files, and report each input that gives neither a result nor an OntodbnError, or costs too much.

python tests/fuzzer.py [--seconds PER_PARSER] [--seed N] [--keep FOLDER] [PARSER]...
"""

import argparse
import gc
import io
import random
import re
import resource
import signal
import time
import traceback
import warnings
import zipfile
from collections import Counter
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from models import PREFIXES, ROOT
from pyoxigraph import RdfFormat, parse, serialize
from scipy.io import savemat, wavfile
from test_exports import pieces
from test_formats_readers import BOOLEAN, NUMBER, SOUND, expression, hugin
from test_importing import FMEA, REGISTER
from test_work_orders import PLAIN

import ontodbn
from ontodbn import importing
from ontodbn.ontology.syntaxes import read_file
from ontodbn.signals.recordings import read_recordings
from ontodbn.signals.waveforms import Waveform

MOST_SECONDS, MOST_MEGABYTES = 3, 200  # for one input, and that it adds to the peak
TOKEN = re.compile(rb"[\w.+-]+|[\x80-\xff]+|\s+|.", re.DOTALL)
NUMBERS = [*"012.²٣", "-1", "0.5", "-0", "1e308", "1e999", "1e-320", "nan", "inf", "-inf", "99999", "4294967296"]
NUMBERS += ["1_0", "0x1", "1e", "1,5", "50%"]
NUMBERS += ["9" * 19, "9" * 400, "9" * 5000, "0001-01-01", "9999-12-31T23:59:60+99:99", "31/02/26 25:00", "1/0"]
MARKS = [*"\"'()[]{}<>,;:|#%&*\\/=^@ \t\r\n\0\ufeff\u2028İß😀", "", '""', "&#0;", "\\ud800", "null", "true", "[]", "{}"]
ODD = [text.encode() for text in NUMBERS + MARKS] + [b"\xff"]


def mutate(content, rng):
    if content.startswith(b"PK") and rng.random() < 0.9:  # or the checksum would stop nearly all
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
            chosen = rng.choice([name for name in old.namelist() if re.search("sheet|book|npy", name)])
            for name in old.namelist():
                new.writestr(name, mutate(old.read(name), rng) if name == chosen else old.read(name))
        return packed.getvalue()
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        parts = (TOKEN.findall(content) if rng.random() < 0.8 else content.splitlines(True)) or [b""]
        at, other = rng.randrange(len(parts)), rng.randrange(len(parts))
        span = slice(at, at + rng.choice([1, 1, 2, 3, 8]))
        match rng.randrange(12):
            case 0 | 1:
                del parts[span]
            case 2 | 3:
                parts[at] = rng.choice(ODD)
            case 4:
                parts.insert(at, rng.choice(ODD))
            case 5 | 6 | 7:  # one of its own kind gets past the syntax
                numbers = [k for k, part in enumerate(parts) if part[:1].isdigit()]
                parts[rng.choice(numbers or [at])] = rng.choice(NUMBERS).encode()
            case 8 | 9:
                words = [k for k, part in enumerate(parts) if part[:1].isalpha()] or [at]
                parts[rng.choice(words)] = parts[rng.choice(words)]
            case 10:
                piece = b"".join(parts[span])
                parts[span] = [piece * rng.choice([2, 2, 3, 40, 60_000 // (len(piece) + 1) + 1])]
            case _:
                parts = parts[:at] + parts[other:] if rng.random() < 0.7 else parts[:at]
        content = b"".join(parts)
    return content


def written(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def documented(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}[^\n]*\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def ontology(path):
    read_file(path, path.read_bytes())


def network(path):
    ontodbn.load(path).version  # noqa: B018 - this compiles its statements too


def readings(path):
    for whole in (False, True):
        pieces(path, {"A": "°C", "B": ""}, whole)


def recording(path):
    names = dict.fromkeys(["name", "label", "key", "term"], "A")
    waveform = Waveform(**names, headings=("A",), unit="", machine="", asset=None, channel=1)
    list(read_recordings(path, [waveform], (), True))


def formula(path):
    text = path.read_bytes().decode(errors="replace").replace("\\", "\\\\").replace('"', '\\"')
    path.write_text(
        PREFIXES + ":A a odb:Feature . :B a odb:Feature . :S a odb:Symptom ; odb:hasPriorPr 0.1 ."
        f':F a odb:Feature ; odb:formula """{text}""" .'
        ":D a odb:LimitDetector ; odb:detects :S ; odb:input :F ; odb:above 1 .",
        "utf-8",
    )
    ontodbn.load(path).diagnose(readings={"A": [1.0, 0.0], "B": [-2.0, 0.0]})


def literals(path):
    """Each line is one literal of a model, so that the mutations fall inside them."""
    texts = iter(path.read_bytes().decode(errors="replace").replace("\\", "").replace('"', "").split("\n===\n"))
    path.write_text(LITERAL.sub(lambda _: f'"""{next(texts, "")}"""', MODELS[path.stem]), "utf-8")
    ontodbn.load(path)


def exchange(path):
    with TemporaryDirectory() as folder:
        ontodbn.KnowledgeBase(Path(folder, "new.kb")).import_rdf(path)


def learned_process():
    with TemporaryDirectory() as folder:
        Path(folder, "a.json").write_text(GAUSSIAN)
        ontodbn.load(Path(folder, "a.json")).save(Path(folder, "a.ttl"))
        return Path(folder, "a.ttl").read_bytes()


def exports():
    with TemporaryDirectory() as folder:
        kb = ontodbn.KnowledgeBase(Path(folder, "old.kb"))
        Path(folder, "oil.bif").write_text(SOUND["a.bif"])
        oil = ontodbn.load(Path(folder, "oil.bif"), faults=["LowOil"], symptoms=["Hot"], normal=["FALSE"])
        kb.add([oil.diagnose({"Hot": "TRUE"})])
        kb.export_rdf(Path(folder, "a.trig"))
        return Path(folder, "a.trig").read_bytes()


LITERAL = re.compile(r'"""(.*?)"""', re.DOTALL)
MODELS = {
    page: "\n".join(documented(f"docs/{page}.md", "turtle"))
    for page in ("modelling", "assessments", "detectors", "vibration", "advice")
}
MODELS |= {
    name: "".join(path.read_text("utf-8") for path in sorted((ROOT / "examples" / name).glob("*.ttl")))
    for name in ("ship-fire", "transformer", "pump-vibration")
}
WIDE = "Plant\nTimestamp;A [degF];B\n14-Mar-26 08:00;1,5;On\n14-Mar-26 09:00;I/O Timeout;Off\nTotal;3;\n"
LONG = "Tag,Time,Value,Unit,Quality\nA,2026-03-14T08:00:00+01:00,1.5,K,192\nB,2026-03-14T08:01:00Z,2,,Good\n"
SPLIT = "Date,Time,A,B\n,,°C,\n3/14/2026,8:00:00 AM,1,2\n3/15/2026,8:00:01.5 PM,3,4\n"
PAIRED = "time,A,time,B\n1773475200,1,1773475230,2\n1773475260,3,1773475290,4\n"
SOSA = """@prefix s: <http://www.w3.org/ns/sosa/> . @prefix x: <http://www.w3.org/2001/XMLSchema#> .
@prefix q: <http://qudt.org/schema/qudt/> . @prefix : <https://example.org/t#> .
[] a s:Observation ; s:observedProperty :A ; s:resultTime "2026-03-14T08:00:00"^^x:dateTime ;
    s:hasResult [ q:numericValue 1.5 ; q:unit <http://qudt.org/vocab/unit/DEG_C> ] .
[] a s:Observation ; s:madeBySensor :B ; s:phenomenonTime "2026-03-14T08:00:00" ; s:hasSimpleResult 2 ."""
MANCHESTER = """Prefix: : <urn:t#> Prefix: odb: <https://w3id.org/ontodbn#> Ontology: <urn:t>
ObjectProperty: feeds Characteristics: Transitive InverseOf: fedBy Domain: Pump
DataProperty: built Range: xsd:integer[>= 1900]
Class: Pump SubClassOf: odb:Equipment, feeds min 1 Pump EquivalentTo: not (feeds only {P1}) or built value 3
Individual: P1 Types: Pump Facts: Annotations: odb:hasCondPr 0.5f feeds P1, built "2000"^^xsd:integer
    Annotations: rdfs:label "one"@en
DisjointClasses: Pump, inverse feeds some Pump"""
OWL_XML = """<!DOCTYPE Ontology [<!ENTITY t "urn:t#">]><Ontology xmlns="http://www.w3.org/2002/07/owl#"
xml:base="urn:t" ontologyIRI="urn:t"><Prefix name="t" IRI="&t;"/><Declaration><Class IRI="#P"/></Declaration>
<SubClassOf><Annotation><AnnotationProperty abbreviatedIRI="t:n"/><Literal xml:lang="en">a</Literal></Annotation>
<Class IRI="#P"/><ObjectMinCardinality cardinality="1"><ObjectProperty IRI="#f"/></ObjectMinCardinality></SubClassOf>
<AnnotationAssertion><AnnotationProperty IRI="#n"/><IRI>#P</IRI><Literal datatypeIRI="&t;d">0.5</Literal>
</AnnotationAssertion><ClassAssertion><Class IRI="#P"/><AnonymousIndividual nodeID="b"/></ClassAssertion></Ontology>"""
JSON_LD = """{"@context": {"@vocab": "urn:t#", "n": {"@id": "urn:n", "@type": "@id"}},
"@graph": [{"@id": "urn:a", "@type": "P", "n": "urn:b", "p": [0.5, {"@value": "a", "@language": "en"}]}]}"""
GAUSSIAN = """{"nodes": ["A", "B"], "arcs": [["A", "B"]], "cpds": {
"A": {"coefficients": {"(Intercept)": [1.5]}, "variance": [2], "parents": []},
"B": {"coefficients": {"(Intercept)": [0], "A": [0.5]}, "variance": [1], "parents": ["A"]}}}"""


@cache
def parsers():
    """Each parser's way in, and its sound files by name."""
    frame, wave = pd.read_csv(io.StringIO(LONG)), np.sin(np.arange(16.0))
    turtle, sheets = documented("docs/tutorial.md", "turtle")[0], documented("docs/tutorial.md", "csv")
    fmeca, _, panel = documented("docs/importing.md", "csv")
    hugins = [
        expression('if(and(A, not(L == "lo")), NoisyOR(A, 0.2, N > 1, 0.5), -2^2 + 2*N >= -4)'),
        expression("Binomial(max(0, N), 1 / 4)", NUMBER),
        expression("N / 2", "subtype = interval; state_values = (-infinity 0.5 1);"),
        hugin(BOOLEAN, "model_nodes = (L A); model_data = (true, N == 2, false, Distribution(1, 3));"),
    ]
    tables = {
        f"{page}.ttl": "\n===\n".join(LITERAL.findall(text)) for page, text in MODELS.items() if LITERAL.search(text)
    }
    found = {name[2:]: (network, {name: text}) for name, text in SOUND.items()} | {
        "hugin": (network, {f"{k}.net": text for k, text in enumerate(hugins)}),
        "gaussian": (network, {"a.json": GAUSSIAN}),
        "functional": (ontology, {"a.ofn": (ROOT / "tests/java/axioms.ofn").read_bytes()}),
        "manchester": (ontology, {"a.omn": MANCHESTER}),
        "owl-xml": (ontology, {"a.owx": OWL_XML}),
        "rdf-xml": (ontology, {"a.rdf": serialize(parse(turtle, RdfFormat.TURTLE), format=RdfFormat.RDF_XML)}),
        "json-ld": (ontology, {"a.jsonld": JSON_LD}),
        "turtle": (ontodbn.load, {f"{page}.ttl": text for page, text in MODELS.items() if text}),
        "process": (lambda path: ontodbn.load(path).process().limits, {"a.ttl": learned_process()}),
        "literals": (literals, tables),
        "formulas": (formula, {"a.ttl": "max(A, 2, B) / sqrt(abs(A - 1.5)) ^ -2 + ln(B)"}),
        "csv": (
            readings,
            {
                "w.csv": WIDE,
                "l.csv": LONG,
                "s.csv": SPLIT,
                "e.csv": "date,A,B\n46095.5,1,2\n46096,3,4\n",
                "p.csv": PAIRED,
            },
        ),
        "xlsx": (readings, {"a.xlsx": written(frame.to_excel, index=False)}),
        "parquet": (readings, {"a.parquet": frame.to_parquet()}),
        "json-lines": (readings, {"a.jsonl": frame.to_json(orient="records", lines=True)}),
        "sosa": (readings, {"a.ttl": SOSA}),
        "channels": (
            recording,
            {
                "a.csv": "time (ms),A\n" + "".join(f"{k},{value:.2f}\n" for k, value in enumerate(wave)),
                "a.wav": written(wavfile.write, 1000, wave),
                "a.npz": written(np.savez, A=wave, fs=1000, rpm=60),
            },
        ),
        "mat": (recording, {"a.mat": written(savemat, {"A": wave, "fs": 1000})}),
        "fmea": (partial(importing.fmea, exposure=720), {"a.csv": FMEA, "b.csv": fmeca, "c.csv": sheets[1]}),
        "assets": (importing.assets, {"a.csv": REGISTER, "b.csv": sheets[0]}),
        "panel": (importing.panel, {"a.csv": sheets[2]}),
        "votes": (partial(importing.panel, states=["low", "medium", "high"], scale=(1, 5)), {"a.csv": panel}),
        "orders": (importing.work_orders, {"a.csv": PLAIN, "b.csv": documented("docs/similar-cases.md", "csv")[0]}),
        "exchange": (exchange, {"a.trig": exports()}),
    }
    return {
        parser: (read, {name: text.encode() if isinstance(text, str) else text for name, text in files.items()})
        for parser, (read, files) in found.items()
    }


def outcome(parser, path, content):
    """Anything but "read" or "refused" is raised, and so is a warning that a user would see."""
    path.write_bytes(content)
    try:
        with warnings.catch_warnings(action="error"):
            parsers()[parser][0](path)
    except ontodbn.OntodbnError as error:
        str(error).encode()
        return "refused"
    return "read"


def mutants(parser, seed):
    rng, files = random.Random(f"{parser} {seed}"), list(parsers()[parser][1].items())
    while True:
        name, content = rng.choice(files)
        yield name, mutate(content, rng)


class TooSlow(BaseException):
    pass


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def fuzz(parser, seconds, seed, folder):
    def interrupt(*_):
        raise TooSlow

    for name, content in parsers()[parser][1].items():  # which also compiles and imports what is needed
        (folder / name).write_bytes(content)
        parsers()[parser][0](folder / name)
    signal.signal(signal.SIGALRM, interrupt)
    counts, seen, end = Counter(), set(), time.monotonic() + seconds
    for number, (name, content) in enumerate(mutants(parser, seed)):
        if time.monotonic() > end:
            break
        try:
            before = peak()
            signal.setitimer(signal.ITIMER_REAL, MOST_SECONDS)
            result = outcome(parser, folder / name, content)
            assert peak() - before < MOST_MEGABYTES, f"took {peak() - before:.0f} MB"
        except (Exception, TooSlow) as error:
            result, frames = "findings", traceback.extract_tb(error.__traceback__)
            last = ([frame for frame in frames if "/ontodbn/" in frame.filename] or frames)[-1]
            if (place := f"{Path(last.filename).name}:{last.lineno} {type(error).__name__}") not in seen:
                seen.add(place)
                (kept := folder / f"{parser}-{seed}-{number}-{name}").write_bytes(content)
                print(f"  {kept.name}: {place} {str(error)[:120]!r}", flush=True)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        counts[result] += 1
        if number % 100 == 0:  # a model is garbage in cycles, and mostly in memory that the collector cannot see
            gc.collect()
    return counts


if __name__ == "__main__":
    line = argparse.ArgumentParser(description=__doc__)
    line.add_argument("parsers", nargs="*")
    line.add_argument("--seconds", type=float, default=4)
    line.add_argument("--seed", type=int, default=0)
    line.add_argument("--keep", type=Path, help="a folder for the findings")
    given = line.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    with TemporaryDirectory() as scratch:
        for parser in given.parsers or parsers():
            counts = fuzz(parser, given.seconds, given.seed, given.keep or Path(scratch))
            print(f"{parser:<12}{counts.total():>7,} inputs  {dict(counts)}  peak {peak():.0f} MB", flush=True)
