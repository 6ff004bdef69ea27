"""The saved queries against rdflib on the same triples, and the server's memory.

    python benchmarks/sparql.py [DIAGNOSES] [--limit SECONDS] [--alone]

Both sides read every row, and each time is the best of three. rdflib has the triples in memory and the query parsed
beforehand. All 27 million would not fit, so it gets those of the predicates and classes that the query names, which can
only help it. Its runs of one query share the `--limit`, and `--alone` leaves it out.
The knowledge base is timed in a `with` block, and also without one, when each query opens and closes the file.
"""

import argparse
import gc
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import rdflib
from harness import ROOT, duration, print_header, print_row, ratio, seconds
from history import filled
from pyoxigraph import RdfFormat, serialize
from rdflib.plugins.sparql import prepareQuery

import ontodbn
from ontodbn.kb.sparql.cache import Cache
from ontodbn.kb.sparql.queries import saved_queries
from ontodbn.ontology import PREFIXES

RUNS = 3


def best(work: Callable[..., object], *arguments: object) -> float:
    return min(seconds(work, *arguments) for _ in range(RUNS))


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
                    fetch(address + "best-hypotheses")
                    break
                except HTTPError as error:
                    if b"being built" not in error.read():
                        raise
            print(f"It had built its index and answered after {duration(time.perf_counter() - start)}.")
            times = {name: best(fetch, address + name) for name in saved_queries()}
            crowd = [threading.Thread(target=fetch, args=[address + name]) for name in [*saved_queries()] * 2]
            for step in (threading.Thread.start, threading.Thread.join):
                list(map(step, crowd))
            print(f"Its processes together peaked at {peak >> 20:,} MB, with {len(crowd)} queries at once at the end.")
            return times
        finally:
            server.terminate()


def with_rdflib(kb: ontodbn.KnowledgeBase, text: str, rows: int, limit: int) -> tuple[int, float]:
    """The triples that it was given, and its seconds."""
    graph, query = rdflib.Graph(), prepareQuery(text, initNs=PREFIXES)
    triples = b""
    for name in set(re.findall(r"\b(?:odb|prov|rdfs|sosa):\w+", text)):
        pattern = f"?s a {name}" if name.partition(":")[2][0].isupper() else f"?s {name} ?o"
        triples += kb.answer(f"CONSTRUCT WHERE {{ {pattern} }}", partial(serialize, format=RdfFormat.N_TRIPLES))
    graph.parse(data=triples, format="nt")  # at once, since blank nodes are named anew in each
    gc.collect()
    gc.disable()  # or rdflib would be charged for walking its graph
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(limit)
    least = float(limit)
    with suppress(KeyboardInterrupt):
        for _ in range(RUNS):
            start = time.perf_counter()
            assert len(list(graph.query(query))) == rows
            least = min(least, time.perf_counter() - start)
    signal.alarm(0)
    gc.enable()
    return len(graph), least


def compare(path: Path, limit: int, alone: bool) -> None:
    over_http, kb = serve(path), ontodbn.KnowledgeBase(path)
    ways = "Over HTTP", "Opening the file", "In Python"
    print_header("Query", "Rows", *ways, "rdflib's triples", "rdflib", "Ratio in Python")
    for name, text in saved_queries().items():
        rows, opening, peer = len(kb.query(name)), best(kb.query, name), [""] * 3
        kb.database.keep_open()  # as `with` does, whose end would also drop the index
        ours = best(kb.query, name)
        kb.database.close()
        if not alone:
            triples, theirs = with_rdflib(kb, text, rows, limit)
            over = "over " * (theirs >= limit)
            peer = [f"{triples:,}", over + duration(theirs), over + ratio(theirs, ours)]
        print_row(name, f"{rows:,}", *map(duration, (over_http[name], opening, ours)), *peer)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("diagnoses", nargs="?", type=int, default=100_000)
    parser.add_argument("--limit", type=int, default=120)
    parser.add_argument("--alone", action="store_true")
    given = parser.parse_args()
    compare(filled(given.diagnoses)[1], given.limit, given.alone)
