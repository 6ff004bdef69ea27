"""EM's speed against pyAgrum and pgmpy, and how often learned intervals and suggested links are right."""

import argparse
import logging
import os
import re
import statistics
import tempfile
import time
import warnings
from graphlib import TopologicalSorter
from pathlib import Path

if __name__ == "__main__":  # and not for those who import its generators
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
from harness import SHARED, duration, print_header, print_row, ratio, seconds
from peers import pyagrum_network

import ontodbn
from ontodbn.bayes import Network, Table, Variable
from ontodbn.bayes.sampling import rows_given
from ontodbn.learn.em import iterate
from ontodbn.learn.gathering import gather
from ontodbn.learn.numbers import Numbers, expert_model
from ontodbn.learn.samples import batches

FAN = SHARED / "cases/fan/fan.ttl"
MISSING = 0.3


def draw(network: Network, count: int, rng: np.random.Generator) -> pd.DataFrame:
    states = {}
    for node in TopologicalSorter(dict(enumerate(network.parents))).static_order():
        rows = rows_given(network.variables[node], [states[parent] for parent in network.parents[node]], count)
        states[node] = (rows.cumsum(0)[:-1] <= rng.random(count)).sum(0)
    return pd.DataFrame({v.name: np.array(v.states)[states[node]] for node, v in enumerate(network.variables)})


def blanked(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return frame.mask(rng.random(frame.shape) < MISSING)


def likelihood(variables: list[Variable], frame: pd.DataFrame) -> float:
    """By plain queries, which share no code with the counting."""
    network = Network(variables)
    return sum(network.log_evidence({k: v for k, v in row.items() if v == v}) for row in frame.to_dict("records"))


def with_tables(network: Network, table_of) -> list[Variable]:
    return [Variable(v.name, v.states, v.parents, Table(np.ascontiguousarray(table_of(v)))) for v in network.variables]


def by_pyagrum(start: Network, frame: pd.DataFrame, folder: Path) -> tuple[float, list[Variable]]:
    """The time is that of two iterations less that of one, so that reading the data does not count."""
    import pyagrum as gum

    frame.fillna("?").to_csv(path := folder / "cases.csv", index=False)
    network = pyagrum_network([(v.name, v.states, v.parents, v.distribution.table()) for v in start.variables])
    times, results = [], []
    for iterations in (1, 2):
        learner = gum.BNLearner(str(path), network, ["?"])
        learner.setNumberOfThreads(1)
        learner.useSmoothingPrior(1e-9)
        learner.useEM(1e-12, 0.0)
        learner.EMsetMaxIter(iterations)
        times.append(seconds(lambda learner=learner: results.append(learner.learnParameters(network))))
    learned = results[0]

    def table(v: Variable) -> np.ndarray:
        axes = learned.cpt(v.name).names[::-1]
        return learned.cpt(v.name).toarray().transpose([axes.index(name) for name in (*v.parents, v.name)])

    return times[1] - times[0], with_tables(start, table)


def by_pgmpy(model: ontodbn.Model, frame: pd.DataFrame) -> float:
    """pgmpy's EM drops rows with a missing value, so this times its E step's least part: one posterior query a case."""
    from pgmpy.inference import VariableElimination

    engine = VariableElimination(model.to_pgmpy())

    def answer(row: dict[str, str]) -> None:
        seen = {name: state for name, state in row.items() if state == state}
        engine.query([name for name in row if name not in seen][:1], seen, show_progress=False)

    some = frame[frame.isna().any(axis=1)].to_dict("records")
    return seconds(lambda: list(map(answer, some))) * len(frame) / len(some)


def speed(count: int, peer_count: int, folder: Path) -> None:
    """The peers go case by case and would take many minutes, so their time on the first cases is scaled up."""
    print_header("Network", "ontodbn", "pyAgrum", "pgmpy, at least", "Ratio", "ln L, ours", "pyAgrum's", "Whole fit")
    for name in ("alarm", "hepar2"):
        truth, rng = ontodbn.load(next(SHARED.rglob(f"{name}.bif*"))), np.random.default_rng(0)
        frame = blanked(draw(truth.network, count, rng), rng)
        blurred = Network(with_tables(truth.network, lambda v: 0.7 * v.distribution.table() + 0.3 / len(v.states)))
        model, some = ontodbn.from_pgmpy(ontodbn.to_pgmpy(blurred)), frame[:peer_count]
        numbers = Numbers(expert_model(model.compiled), 1e-9)
        every, few = (batches(numbers, gather(numbers.model, each, print).samples) for each in (frame, some))
        after = iterate(numbers, few, iterate(numbers, few, numbers.expert).values).log_likelihood
        ours = statistics.median(seconds(iterate, numbers, every, numbers.expert) for _ in range(5))
        theirs, learned = by_pyagrum(blurred, some, folder)
        peers = [each * count / len(some) for each in (theirs, by_pgmpy(model, some))]
        fits, whole = (after, likelihood(learned, some)), seconds(ontodbn.learn.parameters, model, frame)
        times = map(duration, (ours, *peers))
        print_row(name, *times, ratio(min(peers), ours), *(f"{each:,.4f}" for each in fits), duration(whole))


def alarmed(model: ontodbn.Model, frame: pd.DataFrame) -> pd.DataFrame:
    return frame[(frame[[name for name in frame if model[name].kind == "symptom"]] == "present").any(axis=1)]


def coverage(count: int, repeats: int, folder: Path) -> None:
    """The truth is the fan with each number's odds off by a factor of e to a normal of deviation 0.5."""
    expert = ontodbn.load(FAN)
    print_header("Recorded", "Told", "Intervals", "Priors covered", "False-alarm rates", "Strengths", "All", "Time")
    for recorded, told in (("always", "auto"), ("alarms", "auto"), ("alarms", "always")):
        hits, times = {"prior": [], "false-alarm": [], "strength": []}, []
        for seed in range(repeats):
            rng = np.random.default_rng(seed)

            def off(found: re.Match[str], rng: np.random.Generator = rng) -> str:
                odds = float(found[2]) / (1 - float(found[2])) * np.exp(rng.normal(0, 0.5))
                return f"{found[1]}{odds / (1 + odds):.8f}"

            (path := folder / "truth.ttl").write_text(re.sub(r"(Pr )(0\.\d+)", off, FAN.read_text("utf-8")), "utf-8")
            truth = ontodbn.load(path)
            frame = draw(truth.network, count * 8, rng)
            frame = blanked((alarmed(truth, frame) if recorded == "alarms" else frame)[:count], rng)
            start = time.perf_counter()
            learned = ontodbn.learn.parameters(expert, frame, recorded=told, held_out=False)
            times.append(time.perf_counter() - start)
            rows = Numbers(truth.compiled).rows
            for name, value in ((n.label, p) for row in rows for n, p in zip(row.numbers, row.expert) if n):
                estimate = learned.estimates.get(name)
                hits[name.split()[0]].append(bool(estimate and estimate.low <= value <= estimate.high))
        every = [hit for own in hits.values() for hit in own]
        shares = (f"{np.mean(own):.1%}" for own in (*hits.values(), every))
        print_row(recorded, told, len(every), *shares, duration(statistics.median(times)))


def missing_links(count: int, repeats: int, folder: Path) -> None:
    """The model is the fan without three links, drawn at random."""
    truth, lines = ontodbn.load(FAN), FAN.read_text("utf-8").splitlines()
    print_header("Recorded", "Links removed", "Found", "Wrongly suggested", "Time")
    for recorded in ("always", "alarms"):
        found, wrong, times = 0, 0, []
        for seed in range(repeats):
            rng = np.random.default_rng(seed)
            removed = rng.choice([line for line in lines if "a odb:Link" in line], 3, replace=False).tolist()
            (path := folder / "lacking.ttl").write_text(
                "\n".join(line for line in lines if line not in removed), "utf-8"
            )
            frame = draw(truth.network, count * 8, rng)
            frame = blanked((alarmed(truth, frame) if recorded == "alarms" else frame)[:count], rng)
            start = time.perf_counter()
            learned = ontodbn.learn.links(ontodbn.load(path), frame)
            times.append(time.perf_counter() - start)
            suggested = {f":{each.cause}-{each.effect}" for each in learned.suggestions}
            right = len(suggested & {line.split()[0] for line in removed})
            found, wrong = found + right, wrong + len(suggested) - right
        print_row(recorded, 3 * repeats, found, wrong, duration(statistics.median(times)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "coverage", "links"])
    parser.add_argument("--cases", type=int, help="10,000 for speed and 5,000 for the rest by default")
    parser.add_argument("--peer-cases", type=int, default=100)
    parser.add_argument("--repeats", type=int, help="100 for coverage and 10 for links by default")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        if "speed" in arguments.parts:
            speed(arguments.cases or 10_000, arguments.peer_cases, Path(scratch))
        if "coverage" in arguments.parts:
            coverage(arguments.cases or 5000, arguments.repeats or 100, Path(scratch))
        if "links" in arguments.parts:
            missing_links(arguments.cases or 5000, arguments.repeats or 10, Path(scratch))
