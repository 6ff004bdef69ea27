"""Gather or draw the cases, score them, and try each sensor that is not yet there."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

import numpy as np

from ontodbn.bayes.structure import reach
from ontodbn.compiler import Compiled
from ontodbn.errors import QueryError, sentence_end, suggest
from ontodbn.formats import Needs
from ontodbn.learn.labelled import read_cases
from ontodbn.workbench.evaluation.cases import Simulation
from ontodbn.workbench.evaluation.result import ELSEWHERE, NO_FAULT, Bin, Confusions, Evaluation, Sensor, rate
from ontodbn.workbench.evaluation.scoring import EDGES, Scorer, Tally

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source


def evaluate(
    model: Compiled,
    table: "Source | Sequence[Source] | None",
    truth: str | None,
    sensors: str | Sequence[str] | None,
    count: int | None,
    seed: int,
    next_sensor: bool,
    on_progress: Callable[[float], None] | None,
) -> Evaluation:
    (needs := Needs(model)).check(None)
    if not model.faults:
        raise QueryError("The model has no fault to find; declare one, or read the model with `ontodbn assess`.")
    if table is None and truth:
        raise QueryError(f"There is no table to find the column {truth} in; give --cases FILE (cases= in Python).")
    if table is not None and sensors is not None:
        raise QueryError("A table's columns say what is observed; choose sensors only for simulated cases.")
    scorer, cases = Scorer(model), None if table is None else read_cases(model, table, truth)
    observed = cases.observed if cases else _observed(model, sensors)
    needs.check({(element := model.elements[node]).name: element.term.states[0] for node in observed})
    candidates = _candidates(model, observed, len(scorer.machines) > 1) if next_sensor else {}
    passes, done = 1 + len(candidates) + bool(cases and candidates), 0.0

    def progress(share: float) -> None:
        nonlocal done
        done += share / passes
        if on_progress:
            on_progress(min(done, 1.0))

    if not cases or candidates:
        drawn = (simulation := Simulation(model, len(scorer.machines), count, seed)).observing(observed)
    cases = cases or drawn
    tally, shares, gains = scorer.tally(cases, progress), cases.shares, []
    if candidates:
        before = tally if cases is drawn else scorer.tally(drawn, progress, hits_only=True)
    for name, nodes in candidates.items():
        after = scorer.tally(simulation.observing([*observed, *nodes]), progress, hits_only=True)
        if gain := rate(after.hits[:, 0] - before.hits[:, 0], before.faulty, drawn.shares):
            gains.append(Sensor(name, [model.elements[node].name for node in nodes], gain))
    return Evaluation(
        simulated=table is None,
        cases=int(np.count_nonzero(shares)),
        machines=len(scorer.machines),
        observed=[model.elements[node].name for node in observed],
        hit_rates={top: each for top, hits in enumerate(tally.hits.T, 1) if (each := rate(hits, tally.faulty, shares))},
        all_right=rate(tally.right, tally.faulty, shares),
        silent=rate(tally.silent, tally.faulty, shares),
        detected=rate(tally.detected, tally.faulty, shares),
        false_alarms=rate(tally.false_alarms, tally.healthy, shares),
        brier=rate(tally.squared_errors, tally.binned.sum(1), shares),
        calibration=[
            Bin(float(low), float(high), float(shares @ predicted / (shares @ counts)), present)
            for low, high, counts, predicted, sums in zip(
                EDGES, EDGES[1:], tally.binned.T, tally.predicted.T, tally.present.T
            )
            if (present := rate(sums, counts, shares))
        ],
        confusion=_confusion(tally, [*scorer.kinds, ELSEWHERE, NO_FAULT]),
        sensors=sorted(gains, key=lambda sensor: -round(sensor.gain.value, 12)),
        exact=scorer.exact,
        notes=cases.notes,
        model_version=model.version,
    )


def _confusion(tally: Tally, names: Sequence[str]) -> dict[str, Confusions]:
    return {
        name: Confusions(int(count), {names[k]: float(row[k] / row.sum()) for k in np.flatnonzero(row).tolist()})
        for name, count, row in zip(names, tally.examples, tally.confusion)
        if count
    }


def _observed(model: Compiled, sensors: str | Sequence[str] | None) -> list[int]:
    """The variables that these patterns name. By default those with a detector, or else every symptom."""
    elements, index = model.elements, model.network.index
    if sensors is None:
        detected = sorted({index[detector.variable] for detector in model.detectors})
        if nodes := detected or [node for node, element in enumerate(elements) if element.kind == "symptom"]:
            return nodes
        raise QueryError("The model has no symptom; name what is observed with --sensor NAME (sensors= in Python).")
    options = {element.name: element.term.name for element in elements if element.kind != "fault"}
    chosen = set()
    for pattern in [sensors] if isinstance(sensors, str) else sensors:
        plain = pattern.replace("[", "[[]")
        names = [name for name, term in options.items() if fnmatchcase(name, plain) or fnmatchcase(term, plain)]
        if not names:
            raise QueryError(f"The model has no symptom {pattern!r}; {sentence_end(suggest(pattern, options))}")
        chosen.update(names)
    return sorted(index[name] for name in chosen)


def _candidates(model: Compiled, observed: Sequence[int], by_term: bool) -> dict[str, list[int]]:
    """The symptoms and conditions that could bear on a fault. A plant fits one kind of sensor to all its machines."""
    network, candidates = model.network, defaultdict(list)
    for node in sorted(reach(network.parents, reach(network.children, model.faults)).difference(observed)):
        element = model.elements[node]
        if element.kind in ("symptom", "condition") and element.name not in model.standing:
            candidates[element.term.name if by_term else element.name].append(node)
    return candidates
