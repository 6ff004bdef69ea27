"""Root causes in the causRCA change logs (Mehling, Pieper and Lueke 2025), through the public names."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, print_header, print_row

import ontodbn

DATA = SHARED / "data/causrca"
GROUPS = ("coolant", "hydraulics", "probe")


def average_precision(ranked: list[str], true: list[str]) -> float:
    hits = np.isin(ranked[:3], true)
    return float((hits * hits.cumsum() / np.arange(1, len(hits) + 1)).sum() / min(3, len(true)))


def wide(log: pd.DataFrame) -> pd.DataFrame:
    return log.pivot_table(index="time_s", columns="node", values="value", aggfunc="last").ffill()


def cases(group: str) -> list[tuple[pd.DataFrame, list[str], list[str]]]:
    """Each run up to its diagnosis, with the alarms then active and the true causes."""
    found = []
    for run in sorted(DATA.glob(f"dig_twin/exp_{group}/*/run_*")):
        log = pd.read_csv(next(run.glob("*.csv")))
        log = log[log.time_s <= json.loads((run / "causes.json").read_text())["diagnosis_at"]]
        alarms = log[log.type == "Alarm"].groupby("node").value.last().astype(str)
        truth = json.loads(next(run.parent.glob("*.json")).read_text())["manipulatedVars"]
        found.append((log, list(alarms.index[alarms == "True"]), truth))
    return found


def main() -> None:
    normal = [pd.read_csv(file) for file in sorted(DATA.glob("real_op/*.csv"))]
    whole: Path = DATA / "expert_graph/expert_graph.gml"
    print_header("MAP@3", *GROUPS)
    for name, shape, graph, told in (
        ("Long logs, the group's graph, the active alarms", pd.DataFrame, "own", True),
        ("The whole machine's graph", pd.DataFrame, whole, True),
        ("Wide frames", wide, "own", True),
        ("Wide frames without times", lambda log: wide(log).reset_index(drop=True), "own", True),
        ("No alarms named", pd.DataFrame, "own", False),
        ("No alarms named, the whole machine's graph", pd.DataFrame, whole, False),
        ("No graph", pd.DataFrame, None, True),
    ):
        scores = []
        for group in GROUPS:
            given = DATA / f"dig_twin/exp_{group}/{group}_expert_graph.gml" if graph == "own" else graph
            process = ontodbn.learn.process(list(map(shape, normal)), given)
            traces = [(process.trace(shape(log), alarms if told else None), true) for log, alarms, true in cases(group)]
            scores.append(np.mean([average_precision(trace.causes, true) for trace, true in traces]))
        print_row(name, *(f"{score:.3f}" for score in scores))
    shares = [
        ontodbn.learn.process(normal[:k] + normal[k + 1 :], whole).flags(run).mean() for k, run in enumerate(normal)
    ]
    print(f"\nRows flagged in each normal run when it is left out: {', '.join(f'{share:.1%}' for share in shares)}")


if __name__ == "__main__":
    main()
