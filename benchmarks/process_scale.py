"""Learning a process from a large simulated CSV, against pandas reading it. Give a number of rows to try it small."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import duration, in_own_process, print_header, print_row, seconds

import ontodbn

TAGS, PART = 60, 50_000


def write(path: Path, rows: int, digits: int = 4) -> None:
    """Each tag follows two earlier ones. One part's readings recur under new times, since writing is slow."""
    random = np.random.default_rng(0)
    values = random.normal(size=(min(rows, PART), TAGS))
    for tag in range(2, TAGS):
        values[:, tag] += values[:, random.choice(tag, 2, replace=False)] @ random.uniform(-0.8, 0.8, 2)
    lines = pd.DataFrame(values + 50).to_csv(index=False, header=False, float_format=f"%.{digits}f").splitlines()
    with path.open("w") as file:
        file.write(",".join(["time", *(f"T{tag}" for tag in range(TAGS))]) + "\n")
        for start in range(0, rows, PART):
            times = np.datetime64("2026-01-01T00:00:00") + np.arange(start, min(start + PART, rows))
            file.writelines(f"{time},{line}\n" for time, line in zip(times.astype(str), lines))


def learn(path: Path, repeats: int = 3) -> float:
    return min(seconds(ontodbn.learn.process, path) for _ in range(repeats))


def read(path: Path, repeats: int = 3) -> float:
    return min(seconds(pd.read_csv, path) for _ in range(repeats))


def main(rows: int = 500_000) -> None:
    print_header("Rows of 60 tags", "pandas reads", "Learning from the file", "Ratio", "Peak memory in learning")
    with tempfile.TemporaryDirectory() as folder:
        for count, digits in ((rows, 4), (rows, 14), (10 * rows, 4)):
            write(path := Path(folder) / "normal.csv", count, digits)
            os.sync()  # or writing it out would take a core from the timings
            reading = in_own_process(read, path) if count == rows else None
            learning = in_own_process(learn, path, 3 if reading else 1)
            assert learning
            (spent, peak), base = learning, reading and reading[0]
            cells = (duration(base), duration(spent), f"{spent / base:.2f}") if base else ("", duration(spent), "")
            print_row(f"{count:,}, to {digits} places", *cells, f"{peak:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
