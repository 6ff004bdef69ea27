"""Readings in each form of file, replays, recordings and processes. All are simulated."""

import sys
import urllib.request
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import process_scale
from fleet import write_fleet
from harness import ROOT

import ontodbn
from features import Feature

sys.path.append(str(ROOT / "tests"))
from servers import serving

SOSA = "[] s:madeBySensor <https://example.org/{1}> ; s:resultTime '{0}' ; s:hasSimpleResult {2} .\n"


def post(address: str, file: Path) -> None:
    request = urllib.request.Request(address, file.read_bytes(), {"Content-Type": "application/octet-stream"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


def write_sosa(frame: pd.DataFrame, path: Path) -> None:
    rows = frame.melt("time").dropna().astype(str).itertuples(index=False)
    path.write_text("@prefix s: <http://www.w3.org/ns/sosa/> .\n" + "".join(SOSA.format(*row) for row in rows))


def tables(folder: Path, scale: float) -> Iterator[Feature]:
    write_fleet(folder, 10, 14 * scale)
    model, year = ontodbn.load(source := folder / "model.ttl"), pd.read_csv(folder / "history.csv")
    for name, suffix, rows, write in (
        ("wide CSV", "csv", 20_000, partial(pd.DataFrame.to_csv, index=False)),
        (
            "long CSV",
            "csv",
            2000,
            lambda frame, to: frame.set_index("time").stack().rename_axis(["time", "tag"]).rename("value").to_csv(to),
        ),
        ("Parquet", "parquet", 20_000, pd.DataFrame.to_parquet),
        ("JSON Lines", "jsonl", 2000, partial(pd.DataFrame.to_json, orient="records", lines=True)),
        ("xlsx", "xlsx", 500, partial(pd.DataFrame.to_excel, index=False)),
        ("SOSA", "ttl", 200, write_sosa),
    ):
        write(year[: round(rows * scale)], file := folder / f"{name}.{suffix}")
        work, command = partial(model.diagnose, readings=file), ["diagnose", source, "--readings", file]
        yield Feature(f"Diagnose from {name}", f"{rows:,} rows of 50 tags", work, command)


def replays(folder: Path, scale: float) -> Iterator[Feature]:
    for name, size, pumps, days in (
        ("a longer history", "10 pumps, 30 days", 10, 30 * scale),
        ("more machines", "50 pumps, 3 days", max(round(50 * scale), 10), 3),
    ):
        write_fleet(folder, pumps, days)
        replay = ontodbn.load(source := folder / "model.ttl").replay(file := folder / "history.csv")
        yield Feature(f"Replay {name}", size, partial(list, replay), ["monitor", source, "--readings", file, "--json"])


def recordings(folder: Path, scale: float) -> Iterator[Feature]:
    model, random = ontodbn.load(source := ROOT / "examples/motor-bearing"), np.random.default_rng(0)
    for name, size, count, seconds in (
        ("a longer recording", "10 s at 12 kHz", 1, 10 * scale),
        ("more recordings", "20 of 2 s", round(20 * scale), 2),
    ):
        files = [folder / f"{number}.npz" for number in range(count)]
        for file in files:
            np.savez(file, DE=random.normal(0, 0.03, round(12_000 * seconds) + 1), fs=12_000, rpm=1797)
        command = ["diagnose", source, *(word for file in files for word in ("--readings", file))]
        yield Feature(f"Diagnose from {name}", size, partial(model.diagnose, readings=files), command)


def processes(folder: Path, scale: float) -> Iterator[Feature]:
    process_scale.write(normal := folder / "normal.csv", round(30_000 * scale))
    command = ["learn", "process", normal, "-o", folder / "again.ttl"]
    yield Feature("Learn a process", "30,000 rows of 60 tags", partial(ontodbn.learn.process, normal), command)
    run = pd.read_csv(normal, nrows=round(3000 * scale))
    process = ontodbn.learn.process(normal)
    (source := folder / "process.ttl").write_text(ontodbn.formats.process_turtle(process.network), "utf-8")
    run.loc[len(run) // 2 :, "T5"] += 6
    run.to_csv(file := folder / "run.csv", index=False)
    with serving(source, "--kb", folder / "traces.kb") as (_, address):
        post(f"{address}/api/traces?target=T0", file)  # which loads the reader
        http = partial(post, f"{address}/api/traces", file)
        yield Feature(
            "Trace", "3,000 rows of 60 tags", partial(process.trace, file), ["trace", source, "--readings", file], http
        )


def features(folder: Path, scale: float) -> Iterator[Feature]:
    for each in (tables, replays, recordings, processes):
        yield from each(folder, scale)
