"""What refinement adds to k-means restarts in equal time, and how well modes agree with labels.

Usage: python benchmarks/modes.py [SEEDS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, duration, print_header, print_row, seconds
from sklearn.metrics import adjusted_rand_score

from ontodbn import learn
from ontodbn.learn.discovery import clustering, finding, refinement
from ontodbn.learn.discovery.episodes import from_table

Case = tuple[pd.DataFrame, pd.DataFrame, np.ndarray]  # episodes, normal rows and labels


def planted(count: int, rows: int, columns: int = 30) -> Case:
    """Simulated: modes of unequal frequency, which move a few columns each, at severities from 6 to 20."""
    rng = np.random.default_rng(count)
    directions = clustering.unit(rng.normal(size=(count, columns)) ** 3)
    shares = 1 / np.arange(1, count + 1)
    labels = rng.choice(count, rows, p=shares / shares.sum())
    values = directions[labels] * rng.uniform(6, 20, (rows, 1)) + rng.normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x"), pd.DataFrame(rng.normal(size=(500, columns))).add_prefix("x"), labels


def tep() -> Case:
    normal, *runs = map(pd.read_csv, sorted((SHARED / "data/tep/train").glob("d*.csv.gz")))
    rows = pd.concat(runs).iloc[::3]
    return rows.drop(columns="fault"), normal, rows["fault"].to_numpy()


def skab() -> Case:
    """The testbed drifts between runs, so each is taken from the mean of its own normal start."""
    folder, runs, calm = SHARED / "data/skab/train", [], []
    for run in pd.read_csv(folder / "index.csv").dropna().itertuples():
        rows = pd.read_csv(folder / run.file, sep=";")
        values, onset = rows.iloc[:, 1:9], int(run.first_anomalous_row)
        values = values - values[:onset].mean()
        runs.append(values[rows["anomaly"] == 1].assign(fault=run.fault))
        calm.append(values[:onset])
    rows = pd.concat(runs)
    return rows.drop(columns="fault"), pd.concat(calm), rows["fault"].to_numpy()


def hydraulic() -> Case:
    """A label is the set of faulty parts among cooler, valve and pump."""
    rows = pd.concat(pd.read_csv(SHARED / f"data/hydraulic/{part}.csv") for part in ("train", "val"))
    labels = ((rows[["cooler", "valve", "pump_leak"]] != [100, 100, 0]) @ [1, 2, 4]).to_numpy()
    return rows.iloc[labels > 0, 1:18], rows.iloc[labels == 0, 1:18], labels[labels > 0]


def compare(name: str, case: Case, seeds: int) -> None:
    episodes = from_table(*case[:2])
    points, labels = clustering.unit(episodes.deviations[episodes.abnormal]), case[2][episodes.abnormal]
    count, figures = len(set(labels)), []
    for seed in range(seeds):
        began = time.process_time()
        refined = finding.search(points, count, True, np.random.default_rng(seed))
        spent, rng, runs = time.process_time() - began, np.random.default_rng(seed), []
        while time.process_time() - began < 2 * spent:
            runs.append(clustering.start(points, count, rng))
        three = clustering.fittest(runs[: refinement.POPULATION]), clustering.fittest(runs), refined
        figures.append(
            [*(each.fitness for each in three), *(adjusted_rand_score(labels, e.labels) for e in three), spent]
        )
    gains, means = np.array(figures)[:, 2] - np.array(figures)[:, 1], np.mean(figures, 0)
    found = learn.modes(*case[:2])
    assigned = np.array([each.mode or "" for each in found.assign(case[0])])[episodes.abnormal]
    print_row(
        f"{name}: {len(points):,} rows, {count} labels",
        " / ".join(f"{each:.4f}" for each in means[:3]),
        " / ".join(f"{each:.2f}" for each in means[3:6]),
        f"{(gains > 1e-5).sum()} to {(gains < -1e-5).sum()}",
        duration(means[6]),
        f"{len(found.modes)} modes, {adjusted_rand_score(labels, assigned):.2f}",
    )


def main(seeds: int = 30) -> None:
    finding.search(np.eye(3), 2, True, np.random.default_rng(0))  # imports scipy
    print("Each triple is 20 starts / restarts in the refinement's time / refined.")
    print_header("Data", "Mean cosine", "Adjusted Rand index", "Refined wins to losses", "Time", "Defaults")
    cases = {"planted": planted(6, 1000), "planted, many": planted(20, 2000), "tep": tep(), "skab": skab()}
    for name, case in (cases | {"hydraulic": hydraulic()}).items():
        compare(name, case, seeds)
    print_header("Rows of 30 columns, as CSV", "Finding", "Assigning")
    with tempfile.TemporaryDirectory() as folder:
        for rows in (1000, 10_000, 100_000):
            episodes, normal, _ = planted(6, rows)
            episodes.round(3).to_csv(file := Path(folder, "episodes.csv"), index=False)
            assign = learn.modes(episodes[:500], normal).assign
            print_row(f"{rows:,}", duration(seconds(learn.modes, file, normal)), duration(seconds(assign, file)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
