"""The learned classifier on public data, with defaults only: accuracy, dead sensors, calibration and speed.

Name some rows, such as `dga valve`, to run only those. The baselines are the best in the data's README.
"""

import runpy
import sys
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from harness import ROOT, SHARED, duration, print_header, print_row, ratio
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score

import ontodbn

DATA, PARTS, ONSET = SHARED / "data", ("train", "val"), 160
EXAMPLES = "ship-fire", "radar-targets"
MOST_ROWS_WITH_A_DEAD_SENSOR = 2500


def tep(part: str) -> pd.DataFrame:
    runs = (pd.read_csv(file).assign(fault=int(file.name[1:3])) for file in sorted(DATA.glob(f"tep/{part}/d*")))
    return pd.concat([run[ONSET * (part == "val") :].drop(columns="minute") for run in runs], ignore_index=True)


def rows() -> Iterator[tuple[str, float, str, list[pd.DataFrame]]]:
    rig = [pd.read_csv(DATA / f"hydraulic/{part}.csv") for part in PARTS]
    for label, best in (("cooler", 0.98), ("valve", 0.99), ("pump_leak", 1.0), ("accumulator", 0.63)):
        yield f"hydraulic, {label}", best, label, [each[[*each.columns[1:18], label]] for each in rig]
    yield "tep", 0.67, "fault", list(map(tep, PARTS))
    yield "dga", 0.87, "label", [pd.read_csv(DATA / f"dga/{part}.csv").iloc[:, 1:] for part in PARTS]
    fire = [pd.read_csv(DATA / f"fire/{part}.csv.gz") for part in PARTS]
    yield "fire, six sensors", 1.0, "label", [each.iloc[:, 3:] for each in fire]
    yield "fire, three sensors", 0.92, "label", [each[["temp", "smoke", "co", "label"]] for each in fire]


def calibration_error(confidence: Any, right: Any) -> float:
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    return float(np.abs(np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)).sum() / len(right))


def one_row(predict: Callable[[pd.DataFrame], object], row: pd.DataFrame) -> float:
    return float(np.median(timeit.repeat(lambda: predict(row), number=1, repeat=41)))


def examples() -> None:
    """On fresh simulations. The noise has half of each sensor's standard deviation."""
    fire, radar = (runpy.run_path(str(ROOT / f"examples/{name}/simulate.py"))["simulate"] for name in EXAMPLES)
    clean, sensors = fire(500, 2), ["temperature", "smoke", "CO"]
    noise = np.random.default_rng(0).normal(0, clean[sensors].std() / 2, (len(clean), 3))
    print_header("Simulated example", "Bayesian network", "Neural network", "Fusion")
    for name, label, train, test in (
        ("Fire, clean", "fire", fire(100, 1), clean),
        ("Fire, noisy", "fire", fire(100, 1), clean.assign(**(clean[sensors] + noise))),
        ("Fire, smoke sensor dead", "fire", fire(100, 1), clean.assign(smoke=0)),
        ("Radar, a fifth missing", "target", radar(500, 1), radar(3000, 2)),
    ):
        learned = ontodbn.learn.classifier(train, label)
        said = (learned.predict_proba(test, by).idxmax(axis=1) for by in ("bayes", "neural", "fused"))
        print_row(name, *(f"{balanced_accuracy_score(test[label], each):.3f}" for each in said))


def main() -> None:
    warnings.filterwarnings("ignore", "y_pred contains classes")  # val has only some of the faults of tep
    print_header(
        *("Set", "Best baseline", "Cross-validated", "Clean", "One sensor at zero", "Kept", "Rows with a false doubt"),
        *("Calibration error", "Fitting", "One row", "Against the forest"),
    )
    for name, best, label, (train, val) in rows():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        start = time.perf_counter()
        learned = ontodbn.learn.classifier(train, label)
        fitting, truth = time.perf_counter() - start, val.pop(label)
        said, some = learned.predict(val), slice(None, None, len(val) // MOST_ROWS_WITH_A_DEAD_SENSOR + 1)
        dead = np.mean([balanced_accuracy_score(truth[some], learned.predict(val[some].assign(**{c: 0}))) for c in val])
        forest = RandomForestClassifier(random_state=0).fit(train[val.columns], train[label])
        ours, theirs = (one_row(each.predict_proba, val[:1]) for each in (learned, forest))
        print_row(
            name,
            f"{best:.2f}",
            *(f"{each:.3f}" for each in (learned.scores[-1].accuracy, balanced_accuracy_score(truth, said), dead)),
            f"{dead / balanced_accuracy_score(truth[some], said[some]):.1%}",
            f"{learned.implausible(val).any(axis=1).mean():.1%}",
            f"{calibration_error(learned.predict_proba(val).to_numpy().max(1), said == truth):.3f}",
            *map(duration, (fitting, ours)),
            ratio(theirs, ours),
        )


if __name__ == "__main__":
    main()
    if "examples" in (sys.argv[1:] or ["examples"]):
        examples()
