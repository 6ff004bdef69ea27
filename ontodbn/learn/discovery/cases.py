"""The cases that a knowledge base's model does not explain. Their signs name terms, so like machines pool."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.compiler import Compiled
from ontodbn.diagnosis.records import Record
from ontodbn.errors import QueryError
from ontodbn.jit import Array
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.case import Case
from ontodbn.kb.readings import screened, stream
from ontodbn.learn.discovery.episodes import ABNORMAL, FEWEST_NORMAL, Episodes
from ontodbn.learn.history import instant
from ontodbn.ontology import local_name
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.series import SECOND, UNITS_OF_TIME

LOOK_BACK, MOST_DIAGNOSES = 7 * UNITS_OF_TIME["d"], 2000  # where normal readings are sought


def from_cases(kb: KnowledgeBase, on_progress: Callable[[float], None]) -> Episodes:
    if (version := kb.versions.served() or kb.versions.last_used()) is None:
        raise QueryError(f"{kb.path}: the knowledge base has no diagnoses; store some, or give a table.")
    model, cases, rows = kb.versions.compiled(version), kb.cases.find("all", order="newest")[::-1], []
    read, baselines = lru_cache(16)(kb.diagnoses.get), _Baselines(kb)
    with kb.database.reading():
        for place, case in enumerate(cases):
            # People have explained a case in which they found a modelled fault, or nothing.
            if not case.found and case.outcome != "nothing" and _is_unexplained(case, record := read(case.diagnosis)):
                rows.append((case, _signs(model, case, record, baselines)))
            on_progress(place / len(cases))
    signs = sorted({sign for _, row in rows for sign in row})
    table = [[row.get(sign, 0.0 if "=" in sign else np.nan) for sign in signs] for _, row in rows]
    return Episodes(
        str(kb.path),
        [str(case.number) for case, _ in rows],
        signs,
        np.array(table).reshape(len(rows), len(signs)),
        model=model,
        machines=[case.asset for case, _ in rows],
        cases=[NamedNode(case.iri) for case, _ in rows],
    )


def _is_unexplained(case: Case, record: Record) -> bool:
    own = (each for each in record["incidents"] if case.findings.keys() & each["findings"])
    best = (next((h for h in each["hypotheses"] if h["faults"]), None) for each in own)
    return case.outcome == "different" or case.probability < 0.5 or any(not h or h["unexplained"] for h in best)


def _signs(model: Compiled, case: Case, record: Record, baselines: "_Baselines") -> dict[str, float]:
    """1 for each symptom shown, and up to ±1 for each reading. Of a machine's like parts, the worst counts."""
    signs: dict[str, float] = {}
    for finding in record["findings"]:
        node = model.network.index.get(finding["name"])
        if node is None or model.machines[node] not in (case.asset, *case.machines):
            continue
        term, state = model.elements[node].term, finding["state"] if finding["abnormal"] else finding.get("flag")
        if term.kind == "symptom" and state in term.abnormal:
            signs[f"{term.name}={state}"] = 1.0
        detector = model.detector_named.get(finding.get("detector", ""))
        for each in detector.measurements if detector and term.kind == "symptom" else ():
            if each.key in finding["readings"] and len(normal := baselines.before(each, case)) >= FEWEST_NORMAL:
                name, deviation = local_name(NamedNode(each.term)), _deviation(finding["readings"][each.key], normal)
                signs[name] = max(signs.get(name, 0.0), deviation, key=abs)
    return signs


def _deviation(value: float, normal: Array) -> float:
    """By the median and its absolute deviation, which earlier episodes among the readings hardly move."""
    centre = np.median(normal)
    spreads = (value - centre) / (1.4826 * np.median(np.abs(normal - centre)) or normal.std() or 1e-100)
    return float(np.clip(spreads / (2 * ABNORMAL), -1, 1)) if abs(spreads) >= ABNORMAL else 0.0


class _Baselines:
    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb

    def before(self, measurement: Measurement, case: Case) -> Array:
        """The stored readings that led up to a case, or else those of stored diagnoses that flagged nothing there."""
        end = int(instant(case.since)) // SECOND * SECOND - 1
        with self._kb.database.reading() as connection:
            pieces = stream(connection, measurement, self._kb.readings.find([measurement]), end - LOOK_BACK, end)
            values = np.concatenate([[], *(screened(measurement, piece).values for piece in pieces)])
        good = values[~np.isnan(values)]
        return good if len(good) >= FEWEST_NORMAL else self._calm.get(measurement.key, good)

    @cached_property
    def _calm(self) -> dict[str, Array]:
        values = defaultdict(list)
        for record in self._kb.diagnoses.latest(limit=MOST_DIAGNOSES):
            abnormal = {key for each in record["findings"] if each["abnormal"] for key in each.get("readings", ())}
            for key, value in {
                k: v for each in record["findings"] for k, v in each.get("readings", {}).items()
            }.items():
                if key not in abnormal:
                    values[key].append(value)
        return {key: np.array(each) for key, each in values.items()}
