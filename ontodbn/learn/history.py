"""Samples from a knowledge base: its cases, and the time for which machines ran without one."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from ontodbn.bayes.structure import reach
from ontodbn.compiler import Compiled
from ontodbn.diagnosis.records import all_findings
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.errors import QueryError, ReadingsError
from ontodbn.jit import Array
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.case import Case
from ontodbn.kb.replay import replay
from ontodbn.learn.cases import UNSEEN
from ontodbn.learn.samples import Gathered, Sample, distinct
from ontodbn.signals.detectors import UNKNOWN, Detector
from ontodbn.signals.feeds import Feed
from ontodbn.signals.measurements import STALE_GAPS
from ontodbn.signals.samples import EARLIEST, LATEST
from ontodbn.wording import counted

HOUR = 3600e9  # nanoseconds
FAULTY = -2  # in any state but the normal one


class _Calm(NamedTuple):
    """A machine's running time outside its cases."""

    nodes: list[int]
    states: Array  # [pattern, node]
    hours: Array
    first: float
    last: float


def instant(time: str) -> float:
    """In nanoseconds, as readings are stored."""
    return (parsed := datetime.fromisoformat(time)).replace(tzinfo=parsed.tzinfo or UTC).timestamp() * 1e9


def add_history(
    into: Gathered,
    model: Compiled,
    kb: KnowledgeBase,
    cases: Sequence[Case],
    period: float,
    timed: Collection[str],
    on_progress: Callable[[float], None],
) -> None:
    """A case is one period. Among healthy periods it informs every number, and without them only strengths.

    The machines in `timed` get their faults' priors from elsewhere.
    """
    index, spans, detectors = model.network.index, defaultdict(list), defaultdict(list)
    for case in cases:
        for machine in {case.asset, *case.machines}:
            spans[machine].append(
                (
                    instant(case.since),
                    instant(case.cleared_at or case.observed_at or case.since) + 1e3 * (not case.cleared_at),
                )
            )
    for detector in model.detectors:
        detectors[model.machines[index[detector.variable]]].append(detector)
    calms = {}
    with kb.database.reading() as connection:
        for done, (machine, own) in enumerate(detectors.items()):
            on_progress(done / len(detectors))
            try:
                if calm := _calm(model, kb, connection, own, spans[machine]):
                    calms[machine] = calm
            except ReadingsError as error:
                into.notes.append(f"The running time of {machine} is unknown: {error}")

    def among_healthy(machines: Collection[str]) -> list[str]:
        """Causes elsewhere are shared, so each machine would count their healthy periods again."""
        nodes = [node for machine in machines for node in model.on_machine[machine]]
        elsewhere = reach(model.network.parents, nodes).difference(nodes)
        counted_apart = (node for node in nodes if node in model.faults and model.machines[node] in timed)
        return [model.elements[node].name for node in (*elsewhere, *counted_apart)]

    for machine, calm in calms.items():
        weights = np.hstack([_weights(model, *each) for each in zip(calm.nodes, calm.states.T)])
        names = [model.elements[node].name for node in calm.nodes]
        into.samples.append(Sample(names, weights, calm.hours / period, given=among_healthy([machine])))
    groups, unusable = defaultdict(list), 0
    for case in cases:
        machines = tuple(sorted({case.asset, *case.machines} & model.on_machine.keys()))
        nodes = {node for machine in (*machines, "") for node in model.on_machine.get(machine, ())}
        try:
            states, alarms, sensed = _seen(model, nodes, case, all_findings(kb.diagnoses.get(case.basis)))
        except QueryError:  # a state that the model no longer has
            alarms = set()
        if not alarms:
            unusable += 1
            continue
        since = instant(case.since)
        watched = sensed and all(each in calms and calms[each].first <= since <= calms[each].last for each in machines)
        groups[machines, watched].append((states, alarms))
    for (machines, watched), seen in groups.items():
        order = sorted({node for states, _ in seen for node in states})
        columns = (_weights(model, node, np.array([states.get(node, UNSEEN) for states, _ in seen])) for node in order)
        names, weights, shares = (
            [model.elements[node].name for node in order],
            np.hstack(list(columns)),
            np.ones(len(seen)),
        )
        flags = np.array([[node in alarms for node in order] for _, alarms in seen])
        into.samples.append(
            Sample(names, weights, shares, given=among_healthy(machines))
            if watched
            else Sample(names, weights, shares, flags, (), True)
        )
    inspected, hours = (
        sum(bool(case.found or case.ruled_out) for case in cases),
        sum(each.hours.sum() for each in calms.values()),
    )
    into.sources.append(f"The knowledge base: {counted(len(cases), 'case')}, {inspected:,} of them inspected.")
    if calms:
        into.sources.append(
            f"Its readings: {hours:,.0f} running hours outside cases on {counted(len(calms), 'machine')},"
            f" in periods of {period:g} hours."
        )
    if alone := sum(len(seen) for (_, watched), seen in groups.items() if not watched):
        into.notes.append(
            f"Only strengths are learned from {counted(alone, 'case')} without stored readings of healthy periods."
        )
    if unusable:
        into.notes.append(f"Left out {counted(unusable, 'case')} without an abnormal finding that fits this model.")


def _weights(model: Compiled, node: int, states: Array) -> Array:
    term = model.elements[node].term
    every, abnormal = np.arange(len(term.states)), np.array(term.states) != term.normal
    return np.asarray(
        np.where(states[:, None] == FAULTY, abnormal, (states[:, None] == every) | (states[:, None] == UNSEEN)), float
    )


def _seen(
    model: Compiled, nodes: set[int], case: Case, findings: Sequence[dict[str, Any]]
) -> tuple[dict[int, int], set[int], bool]:
    """Each known state, the findings that could have opened the case (none if none did), and whether a detector did."""
    space, index = model.network.space, model.network.index

    def likeliest(given: dict[str, Any]) -> dict[int, int]:
        known = {index[name]: each for name, each in given.items() if index.get(name) in nodes and each is not None}
        return {node: int(space.vector(node, each).argmax()) for node, each in known.items()}

    new = [each for each in findings if each.get("source") != "model"]
    states = likeliest({each["name"]: each["evidence"] for each in new})
    alarms = {node for node in states if model.normal_slots[node] >= 0}
    raised = {node for node in alarms if space.state_start[node] + states[node] != model.normal_slots[node]}
    sensed = any(index.get(each["name"]) in raised and each.get("source") == "detector" for each in new)
    states = likeliest(case.answers) | states
    states |= {node: FAULTY for name in case.found if (node := index.get(name, -1)) in nodes}
    states |= likeliest({name: model.network[name].normal for name in case.ruled_out if name in index})
    return states, alarms if raised else set(), sensed


def _calm(
    model: Compiled,
    kb: KnowledgeBase,
    connection: sqlite3.Connection,
    detectors: Sequence[Detector],
    spans: Sequence[tuple[float, float]],
) -> _Calm | None:
    """Replay the stored readings. A row stands for the time since the one before, unless that was an outage."""
    measurements = list({each.key: each for detector in detectors for each in detector.measurements}.values())
    if not (found := kb.readings.find(measurements)):
        return None
    feed, names = Feed(detectors), sorted({each.variable for each in detectors}, key=model.network.index.__getitem__)
    nodes = [model.network.index[name] for name in names]
    signs = [model.normal_slots[node] >= 0 for node in nodes]
    # Detectors that hold only in some operating states tell whether the machine runs.
    telling = [
        any(each.conditions and each.variable == name for each in detectors) and sign
        for name, sign in zip(names, signs)
    ]
    times, states = [], []
    for piece in replay(kb.readings, connection, found, dict.fromkeys(measurements, EARLIEST), LATEST):
        sensing, own = Sensing(feed.stretch(piece), feed.detectors), np.full((piece.count, len(names)), UNSEEN, np.int8)
        for name in sensing.variables:
            sensing.weigh(
                name, np.arange(piece.count), weights := np.ones((piece.count, len(model.network[name].states)))
            )
            own[:, names.index(name)] = np.where(sensing.flags(name) == UNKNOWN, UNSEEN, weights.argmax(1))
        times.append(piece.clock("Running time"))
        states.append(own)
    if sum(map(len, times)) < 2:
        return None
    clock, seen = np.concatenate(times), np.concatenate(states)
    gaps = np.diff(clock, prepend=clock[0])
    gaps = np.where(gaps > STALE_GAPS * (usual := np.median(gaps[1:])), usual, gaps)
    calm = (seen[:, telling if any(telling) else signs] != UNSEEN).any(1) & (gaps > 0)
    normal = [model.normal_slots[node] - model.network.space.state_start[node] for node in nodes]
    quiet = np.append(np.flatnonzero(((seen == normal) | (seen == UNSEEN))[:, signs].all(1)), len(clock))
    for span in spans:
        start, end = np.searchsorted(clock, np.array(span, np.int64))
        calm[start : quiet[np.searchsorted(quiet, end)]] = False  # windows remember a fault after its repair
    if not calm.any():
        return None
    patterns, places = distinct(seen[calm])
    return _Calm(nodes, patterns, np.bincount(places, gaps[calm]) / HOUR, float(clock[0]), float(clock[-1]))
