"""Kill a real server while clients write, and check that the file holds all that was acknowledged, whole and once."""

import argparse
import json
import random
import shutil
import sqlite3
import sys
import tempfile
import time
import uuid
import zlib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from harness import ROOT, duration, print_header, print_row

sys.path.insert(0, str(ROOT / "tests"))
from models import PREFIXES, fault, link, symptom
from servers import serving

CLIENTS, PUMPS_EACH, KILLS_BETWEEN_AUDITS = 4, 5, 20
MODEL = (
    f"{PREFIXES}:Pump a owl:Class ; rdfs:subClassOf odb:Equipment .\n"
    + "".join(f":Pump{k} a :Pump .\n" for k in range(CLIENTS * PUMPS_EACH))
    + fault("Wear", 0.1, "Pump")
    + "".join(symptom(name, 0.05, "Pump") + link("Wear", name, 0.8) for name in ("Hot", "Noise"))
)
STATUS_AFTER = {"opened": "open", "checked": "checking", "ordered": "ordered", "closed": "closed"}


@dataclass
class Write:
    path: str
    body: dict[str, Any]
    mark: str  # by which it is found in the file: a diagnosis's weight or a step's note
    key: str | None
    answer: Any = None
    tries: int = 0


class Client:
    """Takes its own pumps through their cases. Half its writes have a key, and those are repeated until answered."""

    def __init__(self, number: int) -> None:
        self.number, self.random, self.writes = number, random.Random(number), list[Write]()

    def work(self, address: str, only_repeat: bool = False) -> None:
        with closing(HTTPConnection(address.removeprefix("http://"), timeout=120)) as self.connection:
            if self.writes and (last := self.writes[-1]).key and last.answer is None:
                self.send(last)
            while not only_repeat:
                pump = f"Pump{self.number * PUMPS_EACH + self.random.randrange(PUMPS_EACH)}"
                weight = 2 + self.random.random()
                findings = {f"{pump}.Hot": {"likelihood": {"present": weight, "absent": 1}}}
                [case] = self.write("/api/diagnoses", {"findings": findings}, repr(weight))["cases"]
                steps = {"check": {"findings": {f"{pump}.Noise": "present"}}, "note": {}, "order": {}}
                for step, body in (steps | {"close": {"outcome": "confirmed"}}).items():
                    self.write(f"/api/cases/{case}/{step}", body | {"note": (note := uuid.uuid4().hex)}, note)

    def write(self, path: str, body: dict[str, Any], mark: str) -> Any:
        self.writes.append(Write(path, body, mark, uuid.uuid4().hex if self.random.random() < 0.5 else None))
        return self.send(self.writes[-1])

    def send(self, write: Write) -> Any:
        write.tries += 1
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": write.key} if write.key else {})
        self.connection.request("POST", write.path, json.dumps(write.body), headers)
        answer = json.loads((response := self.connection.getresponse()).read())
        assert response.status < 300, answer
        write.answer = answer.get("cases", True)
        return answer


def audit(file: Path, writes: list[Write]) -> Counter[str]:
    """Of a copy, so that it is the next server that recovers the file itself."""
    with tempfile.TemporaryDirectory() as folder:
        for part in file.parent.glob(f"{file.name}*"):
            shutil.copy(part, folder)
        with closing(sqlite3.connect(Path(folder, file.name))) as connection:
            return Counter(faults(connection, writes))


def faults(connection: sqlite3.Connection, writes: list[Write]) -> Iterator[str]:
    def rows(query: str) -> list[Any]:
        return connection.execute(query).fetchall()

    if rows("PRAGMA integrity_check") != [("ok",)] or rows("PRAGMA foreign_key_check"):
        yield "damaged"
    graphs = {iri: zlib.decompress(triples).decode() for iri, triples in rows("SELECT iri, triples FROM graph")}
    cases = {number: json.loads(record) for number, record in rows("SELECT number, record FROM cases")}
    case_of = dict(rows("SELECT diagnosis, case_number FROM case_diagnosis"))
    marks, status, diagnoses = Counter[str](), {}, {}
    for number, iri, record in rows("SELECT number, iri, record FROM diagnosis ORDER BY number"):
        first, *answers = json.loads(zlib.decompress(record))["findings"]
        marks.update([] if answers else [repr(first["evidence"]["likelihood"]["present"])])
        diagnoses[case_of.get(number)] = iri
        if number not in case_of or f"inCase> <{cases[case_of[number]]['iri']}>" not in graphs.pop(iri, ""):
            yield "half-written"
    for iri, case, kind, note in rows("SELECT iri, case_number, kind, note FROM event ORDER BY number"):
        marks[note] += 1
        if kind in STATUS_AFTER and (kind != "checked" or status.get(case) != "ordered"):
            status[case] = STATUS_AFTER[kind]
        if f'"{kind}"' not in graphs.pop(iri, ""):
            yield "half-written"
    for number, case in cases.items():
        graph, latest = graphs.pop(case["iri"], ""), diagnoses.get(number)
        agree = (case["status"], case["diagnosis"]) == (status.get(number), latest)
        if not (agree and f'status> "{case["status"]}"' in graph and f"<{latest}>" in graph):
            yield "half-written"
    yield from ("half-written" for iri in graphs if not iri.startswith("urn:ontodbn:model:"))
    yield from ("lost" for write in writes if write.answer and not marks[write.mark])
    yield from ("doubled" for write in writes if marks[write.mark] > 1)


def main(kills: int, folder: Path) -> bool:
    (model := folder / "pumps.ttl").write_text(MODEL, "utf-8")
    file, clients, chance = folder / "plant.kb", list(map(Client, range(CLIENTS))), random.Random(0)
    found, start = Counter[str](), time.perf_counter()

    def writes() -> list[Write]:
        return [write for client in clients for write in client.writes]

    for kill in range(1, kills + 1):
        with ThreadPoolExecutor(CLIENTS) as pool, serving(model, "--kb", file) as (process, address):
            before, working = len(writes()), [pool.submit(client.work, address) for client in clients]
            while len(writes()) < before + 2 * CLIENTS and not any(each.done() for each in working):
                time.sleep(0.005)  # until writes are being answered
            time.sleep(chance.uniform(0, 0.15))
            process.kill()
        for each in working:
            with suppress(OSError, HTTPException):
                each.result()
        if kill % KILLS_BETWEEN_AUDITS == 0:
            found |= audit(file, writes())
            print(f"{kill} kills", file=sys.stderr)
    with serving(model, "--kb", file) as (_, address):
        for client in clients:
            client.work(address, only_repeat=True)
    found |= audit(file, writes())
    kinds = ("lost", "half-written", "doubled", "damaged")
    print_header("Kills", "Acknowledged writes", "Repeated with a key", *map(str.capitalize, kinds), "Time")
    answered, repeated = sum(bool(each.answer) for each in writes()), sum(each.tries > 1 for each in writes())
    print_row(kills, answered, repeated, *(found[kind] for kind in kinds), duration(time.perf_counter() - start))
    return not found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(parser.parse_args().kills, Path(scratch)) else 1)
