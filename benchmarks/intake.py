"""Submitting readings: a year of 50 tags in one upload, and small posts and trends on two sizes of plant and history.

The readings are simulated, as for replay.py. `intake.py 30 100` tries it with 30 days and 100 pumps.
"""

import io
import sys
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path
from statistics import median

import pandas as pd
from harness import duration, print_header, print_row, seconds
from replay import MODEL, PUMPS, simulate

from ontodbn.service import Reading, Service
from ontodbn.web.app import create_app

POSTS = 100
SUPPLY = """:Sag a odb:Fault ; odb:hasPriorPr 0.001 .
[] a odb:Link ; odb:cause :Sag ; odb:effect :Straining ; odb:hasCondPr 0.8 ."""  # joins all pumps into one part


def usual(work: Callable[[], object], rounds: int = POSTS) -> str:
    return duration(median(seconds(work) for _ in range(rounds)))


def measure(folder: Path, pumps: int, days: int, year: pd.DataFrame, joined: bool) -> None:
    more = "".join(f":P{k} a :Pump .\n" for k in range(PUMPS, pumps))
    (model := folder / "model.ttl").write_text(MODEL + more + SUPPLY * joined)
    history, file = year[: days * 1440], io.BytesIO()
    history.to_parquet(file, compression="zstd", row_group_size=2**16)
    minutes, own = count(1), year[:1440].filter(like="P0.").to_dict("records")

    def row() -> list[Reading]:
        moment = history.index[-1] + pd.Timedelta(minutes=(minute := next(minutes)))
        return [Reading(tag, moment.isoformat(), value) for tag, value in own[minute % 1440].items()]

    with Service(kb := folder / f"{pumps}-{days}-{joined}.kb", [model]) as service:
        intake, client, answers = service.intake, create_app(service).test_client(), []
        parquet = {"data": file.getvalue(), "content_type": "application/octet-stream"}
        upload = seconds(lambda: answers.append(client.post("/api/readings", **parquet).json))
        cells = [
            f"{duration(upload)} for {answers[0]['taken']:,} readings and {answers[0]['diagnosed']:,} diagnoses",
            duration(seconds(lambda: service.model.monitor().push(history))) if pumps == PUMPS else "",
            usual(lambda: intake.take(row())),
            usual(lambda: client.post("/api/readings", json=[each._asdict() for each in row()])),
            usual(lambda: [intake.take([each]) for each in row()]),
            usual(lambda: intake.history("P0.Bearing"), 10),
            usual(lambda: intake.latest("P0")),
        ]
    with Service(kb, [model]) as service:
        service.intake.latest("P0")
        cells.append(usual(lambda: service.intake.take(row()), 1))
    print_row(f"{pumps}{', as one part' * joined}", days, *cells, f"{kb.stat().st_size / 2**20:.0f}")


def main(most_days: int = 365, most_pumps: int = 2000) -> None:
    print_header(
        *("Pumps", "Days", "Upload as Parquet", "Monitor alone", "5 readings", "Over HTTP", "In 5 posts"),
        *("Whole trend", "Latest", "After a restart", "File MB"),
    )
    year = simulate(0)
    with tempfile.TemporaryDirectory() as name:
        for pumps, days in ((PUMPS, most_days // 10), (PUMPS, most_days), (most_pumps, most_days // 10)):
            measure(Path(name), pumps, days, year, joined=False)
        measure(Path(name), 5 * PUMPS, most_days // 10, year, joined=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
