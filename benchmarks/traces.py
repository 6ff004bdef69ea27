"""The trace detector on the simulated steam-heating unit: origins found, false episodes and speed."""

import runpy
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import ontodbn
from ontodbn.formats import process_turtle

FOLDER = Path(__file__).parents[1] / "examples/steam-heating"


def main(runs: int = 25) -> None:
    generator = runpy.run_path(str(FOLDER / "simulate.py"))
    simulate, process = generator["simulate"], ontodbn.learn.process(FOLDER / "normal.csv")
    with TemporaryDirectory() as folder:
        (learned := Path(folder, "steam.ttl")).write_text(process_turtle(process.network, "Steam", []), "utf-8")
        unit = ontodbn.load(FOLDER, learned)
    for fault, origin in generator["ORIGINS"].items():
        traced = followed = 0
        for seed in range(100, 100 + runs):
            traced += process.trace(readings := simulate(seed, fault, 600)).root == origin
            raised = [each.diagnosis.finding(name) for each in unit.monitor().push(readings) for name in each.raised]
            followed += [finding.trace.root for finding in raised] == [origin] and bool(
                unit.diagnose(readings=readings).hypotheses
            )
        print(f"{fault}: traced in {traced} of {runs} runs; one right flag, up to the end, in {followed}")
    readings, start = simulate(99, minutes=2000 * runs), time.perf_counter()
    false = sum(bool(change.raised) for change in unit.monitor().replay(readings))
    pace = len(readings) / (time.perf_counter() - start)
    print(f"normal: {false} flags in {len(readings):,} rows, at {pace:,.0f} rows/s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
