"""Detection and tracing on Tennessee Eastman, PetShop and the Gaussian networks, and attribution against DoWhy.

DoWhy needs an older SciPy than ontodbn, so it runs in another environment: give that interpreter as --dowhy.
"""

import argparse
import json
import subprocess
import tempfile
import time
from graphlib import TopologicalSorter
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from harness import SHARED, duration, print_header, print_row, ratio
from scipy.signal import lfilter

from ontodbn import learn

ROOTS = {4: {"XMV_10", "XMEAS_9"}, 6: {"XMEAS_1", "XMV_3"}, 14: {"XMV_10", "XMEAS_9", "XMEAS_21"}}
DOWHY = """
import json, sys, time
import networkx, pandas
from dowhy import gcm
gcm.config.disable_progress_bars()
gcm.config.set_default_n_jobs(1)
gcm.util.general.set_random_seed(0)
job = json.load(open(sys.argv[1]))
model = gcm.InvertibleStructuralCausalModel(networkx.DiGraph(job["edges"]))
for node in model.graph:
    linear = gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor())
    model.set_causal_mechanism(node, linear if model.graph.in_degree(node) else gcm.EmpiricalDistribution())
gcm.fit(model, pandas.DataFrame(job["normal"]))
start = time.perf_counter()
scores = gcm.attribute_anomalies(model, job["target"], pandas.DataFrame(job["faulty"]))
print(json.dumps([time.perf_counter() - start, pandas.DataFrame(scores).idxmax(axis=1).tolist()]))
"""


def eastman(_):
    def read(name):
        return pd.read_csv(SHARED / "data/tep" / f"{name}.csv.gz").drop(columns="fault")

    short, long = read("train/d00"), read("val/d00_te")
    process = learn.process([short, long])
    print_header("Fault", "Detected", "False alarms before onset", "Onset found (160 is true)", "First causes")
    rates = []
    for path in sorted((SHARED / "data/tep/val").glob("*.csv.gz"))[1:]:
        run, fault = read(f"val/{path.name[:6]}"), int(path.name[1:3])
        flags, trace = process.flags(run), process.trace(run)
        rates.append((flags[160:].mean(), flags[:160].mean()))
        verdict = "" if fault not in ROOTS else " (listed)" if trace.causes[0] in ROOTS[fault] else " (WRONG)"
        print_row(fault, *(f"{rate:.3f}" for rate in rates[-1]), trace.onset, ", ".join(trace.causes[:3]) + verdict)
    print_row("mean", *(f"{rate:.4f}" for rate in np.mean(rates, axis=0)), "", "")

    print_header("Fitted on", "Normal run", "False alarms", "Stuck tags named", "Other false alarms: mean", "worst")
    for fitted, name, normal, run in [
        ("both", "val", [short, long], long),
        ("val", "train", long, short),
        ("train", "val", short, long),
    ]:
        process, named, alarms = learn.process(normal), 0, []
        for tag in run.columns[1:]:
            broken = run.assign(**{tag: run[tag].where(run.index < 160, 0.0)})
            trace = process.trace(broken)
            named += trace.sensors == [tag] == trace.causes[:1]
            alarms.append(process.flags(broken).mean())
        print_row(
            fitted,
            name,
            f"{process.flags(run).mean():.3f}",
            f"{named} of 52",
            f"{np.mean(alarms):.3f}",
            f"{max(alarms):.3f}",
        )


def simulated_plant(seed, size=20):
    """A function that gives new runs of one random plant, with lags and slow tags."""
    rng = np.random.default_rng(seed)
    gains = np.tril(rng.uniform(-0.9, 0.9, (size, size)) * (rng.random((size, size)) < 3 / size), -1)
    inertia, lags = rng.uniform(0, 0.95, size), rng.integers(0, 3, (size, size))

    def run(rows, freedom=1000, blanks=0.0):
        tags = rng.standard_t(freedom, (size, rows + 200))
        for tag in range(size):
            drive = sum(gains[tag, up] * np.roll(tags[up], lags[tag, up]) for up in np.flatnonzero(gains[tag]))
            tags[tag] = lfilter([1], [1, -inertia[tag]], tags[tag] + (1 - inertia[tag]) * drive)
        return pd.DataFrame(tags.T[200:] + 100).add_prefix("T").mask(rng.random((rows, size)) < blanks)

    return run


def false_alarms(_):
    print_header("Normal rows", "Noise", "Stated", "Mean of 10 plants", "Worst")
    kinds = {"Gaussian": {}, "Student's t(4)": {"freedom": 4}, "Gaussian, 5% blank": {"blanks": 0.05}}
    cases = [(rows, "Gaussian", 0.01) for rows in (40, 100, 300, 1000, 5000)]
    cases += [(1000, kind, 0.01) for kind in list(kinds)[1:]] + [(5000, "Gaussian", rate) for rate in (0.001, 0.05)]
    for rows, kind, rate in cases:
        found = [
            learn.process(run(rows, **kinds[kind]), false_alarm_rate=rate).flags(run(10_000, **kinds[kind])).mean()
            for run in map(simulated_plant, range(100, 110))
        ]
        print_row(rows, kind, rate, f"{np.mean(found):.4f}", f"{max(found):.4f}")


def petshop(_):
    def read(folder, metric):
        table = pd.read_csv(next(folder.glob("metrics.csv*")), header=[0, 1, 2], index_col=0)
        return table.xs((metric, "Average"), axis=1, level=(1, 2))

    def rank(process, frame, root):
        return [*process.trace(frame, "PetSite").causes, *[None] * 10, root].index(root)

    rng, ranks = np.random.default_rng(0), {}
    for scenario in sorted((SHARED / "data/petshop").glob("*_traffic")):
        calls = pd.read_csv(scenario / "graph.csv", index_col=0)
        edges = [(callee, caller) for caller in calls.index for callee in calls if calls.loc[caller, callee]]
        for metric in ("latency", "availability"):
            normal = read(scenario / "noissue", metric)
            graph = SimpleNamespace(nodes=list(calls), edges=edges)
            process = learn.process(normal, graph)
            for issue in sorted(scenario.glob("train/issue_*")):
                truth = json.loads((issue / "target.json").read_text())
                if truth["target"]["metric"] == metric:
                    frame, root = read(issue, metric), truth["root_cause"]["node"]
                    ranks.setdefault("The issues", []).append(rank(process, frame, root))
                    after = frame[frame.index >= truth["target"]["timestamp"]]
                    ranks.setdefault("The issues, rows after the alert", []).append(rank(process, after, root))
            process = learn.process(normal[:400], graph)
            for root in [*normal.columns[normal.notna().mean() > 0.9]] * 3:
                # Each caller takes on a random part of its callee's delay or failures, whatever normal data suggest.
                shifts = {root: rng.uniform(0.25, 2) if metric == "latency" else -rng.uniform(2, 20)}
                for caller in TopologicalSorter({n: [a for a, b in edges if b == n] for n in calls}).static_order():
                    if passed := [shifts[a] for a, b in edges if b == caller and a in shifts]:
                        shifts[caller] = max(passed, key=abs) * rng.uniform(0.2, 1)
                if "PetSite" in shifts:
                    frame = normal[(start := rng.integers(400, len(normal) - 5)) : start + 5].copy()
                    frame.iloc[2:] += pd.Series(shifts).reindex(frame.columns, fill_value=0)
                    ranks.setdefault(f"Simulated {metric} faults at each service", []).append(
                        rank(process, frame, root)
                    )
    print_header("PetShop", "Cases", "Top-1", "Top-3")
    for name, found in ranks.items():
        print_row(name, len(found), sum(place < 1 for place in found), sum(place < 3 for place in found))


class Published:
    """One of the published Gaussian networks, as a graph that can be sampled."""

    def __init__(self, name):
        content = json.loads((SHARED / f"networks/gaussian/{name}.json").read_text())
        self.cpds, self.edges, self.rng = content["cpds"], set(map(tuple, content["arcs"])), np.random.default_rng(1)
        self.nodes = list(TopologicalSorter({n: cpd["parents"] for n, cpd in self.cpds.items()}).static_order())
        self.above = {}
        for node in self.nodes:
            self.above[node] = {node}.union(*(self.above[parent] for parent in self.cpds[node]["parents"]))

    def sample(self, rows, shifted=None):
        data = {}
        for node in self.nodes:
            cpd = self.cpds[node]
            noise = (self.rng.normal(size=rows) + 5 * (node == shifted)) * cpd["variance"][0] ** 0.5
            parents = sum(cpd["coefficients"][parent][0] * data[parent] for parent in cpd["parents"])
            data[node] = cpd["coefficients"]["(Intercept)"][0] + parents + noise
        return pd.DataFrame(data)[sorted(data)]


def gaussian(options):
    print_header("Network", "Graph", "Rows", "Top-1, no target", "Top-1, a target below", "True paths", "Lagged links")
    for name in ("ecoli70", "magic-niab", "arth150"):
        truth = Published(name)
        normal = truth.sample(5000)
        for graph in (truth, None):
            process = learn.process(normal, graph)
            for rows in (1, 5):
                hits = []
                for root in truth.rng.choice(truth.nodes, options.faults).tolist():
                    below = [node for node in truth.nodes if root in truth.above[node] and node != root] or [root]
                    frame, target = truth.sample(rows, root), str(truth.rng.choice(below))
                    trace = process.trace(frame, target)
                    true_path = (
                        trace.paths and trace.paths[0][0] == root and set(pairwise(trace.paths[0])) <= truth.edges
                    )
                    hits.append((process.trace(frame).causes[0] == root, trace.causes[0] == root, bool(true_path)))
                lagged = sum(link.lag > 0 for link in process.network.links)
                print_row(name, "true" if graph else "learned", rows, *(f"{x:.3f}" for x in np.mean(hits, 0)), lagged)


def dowhy(options):
    if not options.dowhy:
        print("\nDoWhy was skipped: give --dowhy, a Python interpreter that has it.")
        return
    print_header("Network", "Tags upstream", "Faults", "Top-1", "DoWhy's", "Time a fault", "DoWhy's", "Ratio")
    for name in options.networks:
        truth = Published(name)
        target = max(truth.nodes, key=lambda node: len(truth.above[node]))
        normal, roots = truth.sample(5000), truth.rng.choice(sorted(truth.above[target]), options.peer_faults).tolist()
        frames, process = [truth.sample(1, root) for root in roots], learn.process(normal, truth)
        start = time.perf_counter()
        ours = [process.trace(frame, target).causes[0] for frame in frames]
        our_time = time.perf_counter() - start
        tables = {"normal": normal.to_dict("list"), "faulty": pd.concat(frames).to_dict("list")}
        with tempfile.TemporaryDirectory() as folder:
            (job := Path(folder, "job.json")).write_text(
                json.dumps({"edges": sorted(truth.edges), "target": target, **tables})
            )
            their_time, theirs = json.loads(subprocess.check_output([options.dowhy, "-c", DOWHY, job]))
        hits = [sum(map(str.__eq__, found, roots)) for found in (ours, theirs)]
        times = [duration(total / len(roots)) for total in (our_time, their_time)]
        print_row(name, len(truth.above[target]), len(roots), *hits, *times, ratio(their_time, our_time))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (eastman, false_alarms, petshop, gaussian, dowhy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--faults", type=int, default=1000, help="planted in each Gaussian network")
    parser.add_argument("--dowhy", help="a Python interpreter that has DoWhy")
    parser.add_argument("--networks", nargs="+", default=["ecoli70", "magic-niab"], help="for DoWhy")
    parser.add_argument("--peer-faults", type=int, default=5, help="for DoWhy, in each network")
    options = parser.parse_args()
    for name in options.only:
        parts[name](options)
