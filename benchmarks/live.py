"""Live readings through a real Mosquitto broker: the rate on the 200-machine plant, and a soak.

`live.py rate [MACHINES] [SCANS]` and `live.py soak [SECONDS]`. All readings are simulated.
"""

import json
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import mean

import psutil
from harness import duration, make_plant, peak_megabytes, plant_reference, print_header, print_row, ratio, seconds
from paho.mqtt.client import CallbackAPIVersion, Client

from ontodbn import KnowledgeBase

PEER_CALLS = 12
# The findings that change in a scan, whether each reading is a message, and the seconds between messages' times.
LOADS = [(0, False, 0), (4, False, 0), (36, False, 0), (360, False, 0), (36, True, 0), (36, True, 1e-4)]
SOAK_MACHINES, SOAK_SCANS_A_SECOND = 10, 2


@contextmanager
def broker(folder: Path) -> Iterator[tuple[str, Client]]:
    """Its address and a publisher."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (config := folder / "broker.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 1000000\nlog_dest none\n"
    )
    with subprocess.Popen([shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", config]) as process:
        try:
            time.sleep(0.5)
            (client := Client(CallbackAPIVersion.VERSION2)).connect("127.0.0.1", port)
            client.loop_start()
            yield f"mqtt://127.0.0.1:{port}", client
            client.disconnect()
        finally:
            process.terminate()


def sensed_plant(folder: Path, machines: int) -> tuple[Path, list[dict]]:
    """With a tag and a limit for each symptom."""
    path, truth = make_plant(folder, "--equipment", machines)
    text = path.read_text()
    for words in (line.split() for line in text.splitlines() if " a odb:Symptom " in line):
        text += f"""{words[0]}Level a odb:Feature ; odb:appliesTo {words[5]} .
            {words[0]}Limit a odb:LimitDetector ; odb:detects {words[0]} ;
                odb:input {words[0]}Level ; odb:above 5 .\n"""
    path.write_text(text)
    return path, truth["variables"]


def scans(variables: list[dict], changes: int) -> Iterator[dict[str, bool]]:
    """Which symptoms are present. So many change in each scan: those of new faults rise, and clear in the next."""
    rng, symptoms = random.Random(1), [each for each in variables if each["kind"] == "symptom"]
    present: list[str] = []
    assert changes < len(symptoms) / 2, "The plant is too small for so many changes."
    while True:
        yield {each["name"]: each["name"] in present for each in symptoms}
        if present:
            present = []
            continue
        while len(present) < changes:
            fault = rng.choice(list(rng.choice(symptoms)["causes"] or [None]))
            present += [each["name"] for each in symptoms if fault in each["causes"] and each["name"] not in present]
        present = present[:changes]


def messages(scan: dict[str, bool], moment: float, single: bool = False, step: float = 0) -> list[tuple[str, str]]:
    """One for each asset, or for each reading. Each has a time that is `step` after the one before."""
    rows: dict[str, dict[str, float]] = {}
    for name, present in scan.items():
        row = rows.setdefault(name if single else name.partition(".")[0], {"time": moment + step * len(rows)})
        row[f"{name}Level"] = round(random.random() + 8 * present, 4)
    return [(f"plant/{topic}", json.dumps(row)) for topic, row in rows.items()]


def peer_seconds(variables: list[dict]) -> float:
    """For one changed finding: the quicker of pyAgrum's engines, reused, giving all faults' posteriors."""
    reference, faults = plant_reference(), [each["name"] for each in variables if each["kind"] == "fault"]
    reference.gum.setNumberOfThreads(1)
    network, calm, times = reference.to_pyagrum(variables), next(scans(variables, 0)), []
    for kind in (reference.gum.ShaferShenoyInference, reference.gum.LazyPropagation):
        (engine := kind(network)).setEvidence(dict.fromkeys(calm, "absent"))

        def change(name: str, engine=engine) -> object:
            engine.chgEvidence(name, "present")
            engine.makeInference()
            return [engine.posterior(each)[1] for each in faults]

        first, *names = random.Random(1).sample(list(calm), 1 + PEER_CALLS)
        if seconds(change, first) < 10 * min(times, default=float("inf")):
            times.append(mean(seconds(change, name) for name in names))
    return min(times)


@contextmanager
def monitor(model: Path, url: str, kb: Path) -> Iterator[subprocess.Popen]:
    """`ontodbn monitor`, once it listens."""
    line = [sys.executable, "-m", "ontodbn", "monitor", model, "--mqtt", url, "--kb", kb]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            next(each for each in process.stderr if "Listening" in each)
            yield process
        finally:
            process.terminate()


def stored(kb: Path) -> int:
    """The readings on disk, or none while a row waits to be diagnosed."""
    query = "SELECT ifnull(sum(count), 0) FROM chunk WHERE NOT EXISTS (SELECT 1 FROM watch WHERE waiting NOT NULL)"
    with KnowledgeBase(kb).database.reading() as connection:
        return connection.execute(query).fetchone()[0]


def send(client: Client, kb: Path, some: list[list[tuple[str, str]]], total: int) -> None:
    for scan in some:
        [client.publish(*each, qos=1) for each in scan][-1].wait_for_publish()
    while stored(kb) < total:
        time.sleep(0.05)


def rate(machines: int = 200, count: int = 100) -> None:
    """From the first message's publication to the last one's commit. Single readings get a tenth of the scans."""
    with tempfile.TemporaryDirectory() as name:
        path, variables = sensed_plant(folder := Path(name), machines)
        print(f"pyAgrum takes {duration(peer := peer_seconds(variables))} for a changed finding.")
        columns = "Findings changed a scan", "Message", "Scans", "Readings a second", "pyAgrum loop", "Ratio"
        print_header(*columns, "Diagnoses", "Peak MB")
        for number, (changes, single, step) in enumerate(LOADS):
            source, start, kb = scans(variables, changes), time.time() - 3600, folder / f"{number}.kb"
            tags, own = len(next(scans(variables, 0))), count // 10 if single else count
            warm, *timed = (messages(next(source), start + k, single, step) for k in range(own + 1))
            with broker(folder) as (url, client), monitor(path, url, kb) as process:
                send(client, kb, [warm], tags)
                ours = seconds(send, client, kb, timed, tags * (own + 1))
                peak = peak_megabytes(process.pid)
            theirs, readings = peer * changes * own, tags * own
            kind = "a reading, at its own time" if step else "a reading" if single else "an asset"
            against = (f"{readings / theirs:,.0f}", ratio(theirs, ours)) if changes else ("", "")
            cells = f"{readings / ours:,.0f}", *against, KnowledgeBase(kb).diagnoses.count(), f"{peak:.0f}"
            print_row(f"{changes} of {tags:,}", kind, own, *cells)


def soak(length: int = 600) -> None:
    """`ontodbn monitor` is killed a tenth of the way in, and started again five seconds later."""
    with tempfile.TemporaryDirectory() as name, broker(folder := Path(name)) as (url, client), ExitStack() as running:
        path, variables = sensed_plant(folder, SOAK_MACHINES)
        process = running.enter_context(monitor(path, url, kb := folder / "soak.kb"))
        source, start, sent, total = scans(variables, 4), time.time(), 0, length * SOAK_SCANS_A_SECOND
        print_header("Seconds", "Readings acknowledged by the broker", "Memory MB")
        for k in range(total):
            time.sleep(max(start + k / SOAK_SCANS_A_SECOND - time.time(), 0))
            if k % 20 == 0:
                scan = next(source)
            for receipt in [client.publish(*each, qos=1) for each in messages(scan, time.time())]:
                receipt.wait_for_publish()
            sent += len(scan)
            if (k + 1) % (total // 10) == 0:
                memory = psutil.Process(process.pid).memory_info().rss
                print_row(f"{time.time() - start:.0f}", f"{sent:,}", f"{memory / 2**20:.1f}")
            if k == total // 10:
                process.kill()
                process.wait()
            elif k == total // 10 + 5 * SOAK_SCANS_A_SECOND:
                process = running.enter_context(monitor(path, url, kb))
        time.sleep(5)
        running.close()
        print(f"{stored(kb):,} of {sent:,} readings are stored, with {KnowledgeBase(kb).diagnoses.count()} diagnoses.")


if __name__ == "__main__":
    {"rate": rate, "soak": soak}[sys.argv[1]](*map(int, sys.argv[2:]))
