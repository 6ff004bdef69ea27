"""The server: its rate against a plain service's, a crowd of clients, and a long history."""

import http.client
import json
import pickle
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode

from harness import ROOT, SHARED, duration, make_plant, print_header, print_row, ratio, seconds
from history import filled

import ontodbn

sys.path.insert(0, str(ROOT / "tests"))
from servers import serving

RATE_SECONDS, RATE_CLIENTS, CROWD_SECONDS, CROWD_CLIENTS = 10, 4, 60, 32


class Client(http.client.HTTPConnection):
    def __init__(self, address: str) -> None:
        super().__init__(address.removeprefix("http://"))

    def ask(self, path: str, body: object = None) -> tuple[int, Any]:
        headers = {"Content-Type": "application/json", "Accept": "application/sparql-results+json, */*;q=0.1"}
        self.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body), headers)
        return (answer := self.getresponse()).status, answer.read()


def questions(model: ontodbn.Model) -> list[dict[str, Any]]:
    """A machine with two symptoms present and two absent."""
    rng, elements = random.Random(0), model.compiled.elements
    machines = [
        symptoms
        for nodes in model.compiled.on_machine.values()
        if len(symptoms := [elements[node].name for node in nodes if elements[node].kind == "symptom"]) >= 4
    ]
    states = ("present", "present", "absent", "absent")
    return [{"findings": dict(zip(rng.sample(rng.choice(machines), 4), states))} for _ in range(5000)]


def rate(address: str, bodies: list[dict[str, Any]]) -> tuple[float, float]:
    """Requests a second, and the probability of the first one's best hypothesis."""
    best = json.loads(Client(address).ask("/api/diagnoses", bodies[0])[1])["hypotheses"][0]["probability"]
    numbers, start = count(), time.perf_counter()

    def work(_: int) -> None:
        client = Client(address)
        while time.perf_counter() < start + RATE_SECONDS:
            assert client.ask("/api/diagnoses", bodies[next(numbers) % len(bodies)])[0] == 201

    with ThreadPoolExecutor(RATE_CLIENTS) as pool:
        list(pool.map(work, range(RATE_CLIENTS)))
    return next(numbers) / (time.perf_counter() - start), best


def plain_rate(model: ontodbn.Model, bodies: list[dict[str, Any]], stem: Path) -> tuple[float, float]:
    network, compiled = model.to_pgmpy(), model.compiled
    faults = {compiled.elements[node].name for node in compiled.faults}
    (saved := stem.with_suffix(".pickle")).write_bytes(
        pickle.dumps((network, dict(zip(model.network.index, compiled.machines)), faults))
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    line = [sys.executable, ROOT / "benchmarks/plain_service.py", saved, stem.with_suffix(".sqlite3"), str(port)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            return rate(f"http://127.0.0.1:{port}", bodies)
        finally:
            process.kill()


def rates(folder: Path) -> None:
    print_header("Diagnose and store", "ontodbn, a second", "Flask, pgmpy and owlready2", "Ratio")
    models = {"The fan": SHARED / "cases/fan/fan.ttl"}
    models |= {f"{size} machines": make_plant(folder, "--equipment", size)[0] for size in (20, 200)}
    for name, path in models.items():
        model = ontodbn.load(path)
        for advice in (True, False):
            bodies, stem = [body | {"advice": advice} for body in questions(model)], folder / f"{name} {advice}"
            with serving(path, "--kb", stem.with_suffix(".kb")) as (_, address):
                ours, best = rate(address, bodies)
            theirs, their_best = plain_rate(model, bodies, stem)
            assert abs(best - their_best) < 1e-9
            print_row(name + ", without advice" * (not advice), f"{ours:.0f}", f"{theirs:.3g}", ratio(ours, theirs))


def crowd(folder: Path) -> None:
    path = make_plant(folder, "--equipment", 20)[0]
    bodies = questions(ontodbn.load(path))
    closed = urlencode({"query": "SELECT (COUNT(*) AS ?n) { ?case odb:status 'closed' }"})

    def work(seed: int) -> Counter[tuple[str, int]]:
        rng, client, seen, end = random.Random(seed), Client(address), Counter(), time.monotonic() + CROWD_SECONDS
        while time.monotonic() < end:
            kind = rng.choice(["diagnoses", "diagnoses", "queries", "close-outs"])
            if kind == "diagnoses":
                seen[kind, client.ask("/api/diagnoses", rng.choice(bodies))[0]] += 1
            elif kind == "queries":
                seen[kind, client.ask(f"/sparql?{closed}")[0]] += 1
            else:
                status, page = client.ask("/api/cases?limit=5")
                seen["lists", status] += 1
                with suppress(IndexError):
                    number = rng.choice(json.loads(page)["items"])["number"]
                    seen[kind, client.ask(f"/api/cases/{number}/close", {"outcome": "uninspected"})[0]] += 1
        return seen

    with serving(path, "--kb", folder / "crowd.kb") as (_, address), ThreadPoolExecutor(CROWD_CLIENTS) as pool:
        seen, client = sum(pool.map(work, range(CROWD_CLIENTS)), Counter()), Client(address)
        totals = [json.loads(client.ask(f"/api/{path}")[1])["total"] for path in ("diagnoses", "cases?status=closed")]
        by_sparql = int(json.loads(client.ask(f"/sparql?{closed}")[1])["results"]["bindings"][0]["n"]["value"])
    print_header(f"{CROWD_CLIENTS} clients for {CROWD_SECONDS} s", "Status", "Answers")
    for (kind, status), number in sorted(seen.items()):
        print_row(kind, status, f"{number:,}")
    print(f"\nStored: {totals[0]:,} diagnoses, and {totals[1]:,} closed cases, of which SPARQL sees {by_sparql:,}.")


def timings(plant: Path, kb: Path) -> dict[str, float]:
    findings = next(iter(questions(ontodbn.load(plant))))["findings"]
    line = [
        sys.executable,
        "-m",
        "ontodbn",
        "diagnose",
        plant,
        "--kb",
        kb,
        *(f"--observe={n}={s}" for n, s in findings.items()),
    ]
    command, starts = (
        median(seconds(partial(subprocess.run, line, capture_output=True, check=True)) for _ in range(7)),
        [],
    )
    for _ in range(5):
        start = time.perf_counter()
        with serving(plant, "--kb", kb) as (_, address):
            client = Client(address)
            assert client.ask("/")[0] == 200
            starts.append(time.perf_counter() - start)
            page, cases = (median(seconds(client.ask, path) for _ in range(50)) for path in ("/", "/api/cases"))
    return {
        "`diagnose --kb`": command,
        "From the start to the first page": median(starts),
        "That page again": page,
        "The list of open cases": cases,
    }


def history(folder: Path) -> None:
    plant, full = filled(100_000)
    empty, large = timings(plant, folder / "empty.kb"), timings(plant, shutil.copy(full, folder / "large.kb"))
    print_header("Work", "A new file", "100,000 diagnoses", "Ratio")
    for work in empty:
        print_row(work, duration(empty[work]), duration(large[work]), ratio(large[work], empty[work]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or ["rates", "crowd", "history"]:
            {"rates": rates, "crowd": crowd, "history": history}[part](Path(folder))
