"""Replaying a fleet's history on two single-threaded Dask workers, against one, and against no worker at all.

The readings are those of replay.py, simulated, with each tenth of its year standing for ten other pumps.
The pumps stand apart, or are joined into one part by a shared supply.
Usage: fleet.py [PUMPS [DAYS]]
"""

import hashlib
import logging
import os
import sys
import tempfile
import time
from functools import cache, partial
from itertools import product
from pathlib import Path

import pandas as pd
import psutil
import pyarrow as pa
from distributed import Client, LocalCluster
from harness import duration, in_own_process, print_header, print_row
from intake import SUPPLY
from pyarrow import csv
from replay import MODEL, PUMPS, simulate

import ontodbn
from ontodbn.cli.monitor import _text

VIEWS = {"text": partial(_text, as_json=False), "JSON": partial(_text, as_json=True)}


@cache
def _year() -> pd.DataFrame:
    return simulate(0)


def write_fleet(folder: Path, pumps: int, days: float) -> None:
    year, rows, tens = _year(), round(days * 1440), []
    for ten in range(pumps // PUMPS):
        start = ten * (len(year) - rows) // (pumps // PUMPS)
        tens.append(year[start : start + rows].set_index(year.index[:rows]).add_prefix(f"S{ten}"))
    table = pa.Table.from_pandas(pd.concat(tens, axis=1).copy().reset_index().astype({"time": "datetime64[s]"}))
    csv.write_csv(table, folder / "history.csv")
    csv.write_csv(table[:1440], folder / "day.csv")
    assets = "".join(f":S{ten}P{k} a :Pump .\n" for ten in range(len(tens)) for k in range(PUMPS))
    (folder / "model.ttl").write_text(MODEL[: MODEL.index(":P0 a")] + assets, "utf-8")


def measure(title: str, replay: ontodbn.Replay, client: Client | None = None) -> tuple[float, float, bytes]:
    """The wall time, the busiest worker's processor time, and a hash of the output."""

    def clocks() -> list[float]:
        return [time.perf_counter(), time.process_time(), *(client.run(time.process_time).values() if client else ())]

    before, digest, count = clocks(), hashlib.sha256(), 0
    for text in replay:
        digest.update(text.encode())
        count += 1
    wall, own, *workers = (after - start for after, start in zip(clocks(), before))
    sizes = client.run(lambda: psutil.Process().memory_info().rss >> 20).values() if client else ()
    print_row(title, count, duration(wall), duration(own), " + ".join(map(duration, workers)), max(sizes, default=""))
    return wall, max(workers, default=0), digest.digest()


def alone(folder: Path) -> tuple[int, float, float]:
    """The number of changes, and the wall and processor time with loading the model."""
    list(ontodbn.load(folder / "model.ttl").replay(folder / "day.csv", workers=1))
    wall, own = time.perf_counter(), time.process_time()
    replay = ontodbn.load(folder / "model.ttl").replay(folder / "history.csv", view=VIEWS["text"], workers=1)
    return sum(1 for _ in replay), time.perf_counter() - wall, time.process_time() - own


def on_workers(folder: Path) -> None:
    print_header("Replay", "Changes", "Wall", "CPU of caller and scheduler", "CPU of workers", "MB a worker")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    (folder / "joined.ttl").write_text((folder / "model.ttl").read_text("utf-8") + SUPPLY, "utf-8")
    plants = {"apart": ontodbn.load(folder / "model.ttl"), "joined": ontodbn.load(folder / "joined.ttl")}
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, silence_logs=logging.ERROR, **options) as cluster,
        Client(cluster) as client,
    ):
        results = {}
        for workers in range(3):
            where = {"cluster": client} if workers else {"workers": 1}
            if workers:
                cluster.scale(workers)
                client.wait_for_workers(workers)
            for plant, model in plants.items():
                for _ in range(1 + workers):  # so that each has compiled the model and loaded the numerical code
                    list(model.replay([folder / "day.csv"], **where))
                for output, view in VIEWS.items():
                    title = f"{plant}, {output}, {('one process', 'one worker', 'two workers')[workers]}"
                    replay = model.replay(folder / "history.csv", view=view, **where)
                    results[plant, output, workers] = measure(title, replay, client if workers else None)
    print_header("Replay", "Two workers against one", "By the busiest's CPU", "Against one process")
    for plant, output in product(plants, VIEWS):
        here, one, two = (results[plant, output, workers] for workers in range(3))
        assert here[2] == one[2] == two[2]
        print_row(f"{plant}, {output}", *(f"{x:.2f}×" for x in (one[0] / two[0], one[1] / two[1], here[0] / two[0])))


def main(pumps: int = 100, days: int = 25) -> None:
    print(f"{pumps} pumps, {days} days, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print_header("Pumps in one process", "Changes", "Wall", "CPU", "Peak MB")
    with tempfile.TemporaryDirectory() as name:
        for count in (10 * pumps, pumps):
            write_fleet(folder := Path(name), count, days)
            (changes, wall, own), peak = in_own_process(alone, folder)
            print_row(count, changes, duration(wall), duration(own), f"{peak:.0f}")
        on_workers(folder)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
