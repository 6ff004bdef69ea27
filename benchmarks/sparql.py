"""The saved queries against rdflib on the same triples, and the server's memory.

    python benchmarks/sparql.py [DIAGNOSES] [--alone]

Both sides read every row. rdflib has the triples in memory and the query parsed beforehand; at 100,000 diagnoses it
would need some 35 GB, so past RDFLIB_ALL it gets only the triples of the predicates that the saved queries name, which
can only help it. `--alone` leaves it out.
"""

import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
from harness import ROOT, duration, print_header, print_row, ratio, seconds
from history import filled
from pyoxigraph import RdfFormat, serialize

import ontodbn
from ontodbn.kb.cache import Cache
from ontodbn.kb.sparql import saved_queries
from ontodbn.ontology import PREFIXES

RDFLIB_ALL = 10_000


def fetch(address: str) -> bytes:
    with urlopen(address) as response:
        return response.read()


def serve(path: Path) -> dict[str, float]:
    """Each query's seconds over HTTP, from a server that has first to build its index."""
    Cache(ontodbn.KnowledgeBase(path).database).discard()
    line = [sys.executable, "-m", "ontodbn", "serve", path.with_suffix(".ttl"), "--kb", path, "--port", "0"]
    peak, start = 0, time.perf_counter()

    def watch() -> None:
        nonlocal peak
        while server.poll() is None:
            try:
                peak = max(peak, sum(each.memory_info().rss for each in (server, *server.children())))
            except psutil.Error:
                continue
            time.sleep(0.05)

    with psutil.Popen(line, stdout=subprocess.PIPE, text=True, cwd=ROOT) as server:
        try:
            threading.Thread(target=watch, daemon=True).start()
            address = re.findall(r"http://\S+", server.stdout.readline())[0] + "sparql?query="
            print(f"The server started in {duration(time.perf_counter() - start)}.")
            while True:
                try:
                    fetch(address + "outcomes")
                    break
                except HTTPError as error:
                    if b"being built" not in error.read():
                        raise
            print(f"It had built its index and answered after {duration(time.perf_counter() - start)}.")
            times = {name: min(seconds(fetch, address + name) for _ in range(3)) for name in saved_queries()}
            crowd = [threading.Thread(target=fetch, args=[address + name]) for name in [*saved_queries()] * 2]
            for step in (threading.Thread.start, threading.Thread.join):
                list(map(step, crowd))
            print(f"Its processes together peaked at {peak >> 20:,} MB, with {len(crowd)} queries at once at the end.")
            return times
        finally:
            server.terminate()


def compare(path: Path, count: int, alone: bool) -> None:
    import rdflib
    from rdflib.plugins.sparql import prepareQuery

    over_http, kb, graph = serve(path), ontodbn.KnowledgeBase(path), rdflib.Graph()
    named = {"rdf:type", *re.findall(r"\b(?:odb|prov|rdfs|sosa):[a-z]\w+", "".join(saved_queries().values()))}
    for predicate in () if alone else named if count > RDFLIB_ALL else ["?p"]:
        triples = kb.answer(
            f"CONSTRUCT WHERE {{ ?s {predicate} ?o }}", lambda answer: serialize(answer, format=RdfFormat.N_TRIPLES)
        )
        graph.parse(data=triples, format="nt")
    print(f"rdflib holds {len(graph):,} triples.")
    print_header("Query", "Rows", "Over HTTP", "In Python", "rdflib", "Ratio in Python")
    for name, text in saved_queries().items():
        rows, ours, peer = len(kb.query(name)), min(seconds(kb.query, name) for _ in range(3)), ["", ""]
        if not alone:
            query, found = prepareQuery(text, initNs=PREFIXES), []
            theirs = seconds(lambda: found.extend(graph.query(query)))  # noqa: B023
            assert len(found) == rows, name
            peer = [duration(theirs), ratio(theirs, ours)]
        print_row(name, f"{rows:,}", duration(over_http[name]), duration(ours), *peer)


if __name__ == "__main__":
    size = next((int(word) for word in sys.argv[1:] if word.isdigit()), 100_000)
    compare(filled(size)[1], size, "--alone" in sys.argv)
