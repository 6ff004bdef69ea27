"""What each kind of detector states of its own: limits and zones, or classes and their parameters."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.compiler.fusion import read_scorer
from ontodbn.compiler.statistics import Settings, read_limits, read_span
from ontodbn.compiler.tables import distribution_row
from ontodbn.compiler.terms import Term
from ontodbn.jit import Array
from ontodbn.ontology import ODB, Ontology, Resource, Statement, local_name
from ontodbn.signals.adaptive import Adaptive
from ontodbn.signals.classifiers import Bernoulli, Classifier, Gaussian
from ontodbn.signals.detectors import Judge
from ontodbn.signals.features import Feature
from ontodbn.signals.fusion import Fused
from ontodbn.signals.limits import Limits, Soundness, Zone
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.process.following import Disturbance, Rooted
from ontodbn.signals.windows import Steps, Windowed
from ontodbn.wording import counted, listing

SIDES = {"above": 1, "below": -1}
DIRECTIONS = {"rise": 1, "fall": -1}


def _only_abnormal_state(ontology: Ontology, node: Resource, term: Term, remedy: str) -> int:
    if len(term.abnormal) != 1:
        raise ontology.error(node, f"detects {term.name}, which has several abnormal states", remedy)
    return term.states.index(term.abnormal[0])


def _require_one_number(ontology: Ontology, node: Resource, inputs: Sequence[Feature]) -> None:
    if len(inputs) != 1 or isinstance(inputs[0], Steps):
        raise ontology.error(node, "does not read one number", "give it one input, which may have an odb:formula")


def _limits(ontology: Ontology, node: Resource, term: Term, inputs: Sequence[Feature]) -> Limits:
    _require_one_number(ontology, node, inputs)
    limits, table = read_limits(ontology, node), ontology.statement(node, ODB.hasZones)
    if table and limits != (None, None):
        raise table.error("has both zones and a limit", "keep one")
    if table:
        zones = _zones(table, term)
    elif (limits := (inputs[0].above, inputs[0].below) if limits == (None, None) else limits) != (None, None):
        state = _only_abnormal_state(ontology, node, term, "give it odb:hasZones")
        zones = [Zone(state, side, limit) for side, limit in zip(SIDES.values(), limits) if limit is not None]
    else:
        raise ontology.error(node, "has no limit", "give it odb:above, odb:below or odb:hasZones")
    deadband = ontology.statement(node, ODB.deadband)
    return Limits(tuple(zones), deadband.number("the deadband", 0) if deadband else 0.0)


def _zones(table: Statement, term: Term) -> list[Zone]:
    """In the order of their distance from normal."""
    header, *rows = table.rows()
    if (
        header[0].lower() != "state"
        or not rows
        or not 0 < len(header[1:]) == len(SIDES.keys() & map(str.lower, header))
    ):
        raise table.error(f"has zones headed '{', '.join(header)}'", "head them with state, and above or below or both")
    zones = [
        Zone(term.states.index(term.state(table, row[0])), SIDES[side.lower()], table.number("the limit", text=cell))
        for row in rows
        for side, cell in zip(header[1:], row[1:])
        if cell
    ]
    lows, highs = ([zone.limit for zone in zones if zone.side == side] for side in (-1, 1))
    if (
        not zones
        or len({zone[1:] for zone in zones}) < len(zones)
        or max(lows, default=-np.inf) > min(highs, default=np.inf)
    ):
        raise table.error(
            "has zones that overlap or are empty", "give each its own limit, the lower ones under the upper"
        )
    return sorted(zones, key=lambda zone: zone.side * zone.limit)


def _soundness(ontology: Ontology, node: Resource, term: Term, inputs: Sequence[Feature]) -> Soundness:
    if derived := [feature.name for feature in inputs if not isinstance(feature, Measurement)]:
        raise ontology.error(node, f"checks {derived[0]}, which is derived", "name a measured feature")
    return Soundness(_only_abnormal_state(ontology, node, term, "give it a symptom with two states"))


def _rooted(ontology: Ontology, node: Resource, term: Term, inputs: Sequence[Feature]) -> Rooted | None:
    abnormal = _only_abnormal_state(ontology, node, term, "give it a symptom with two states")
    return Rooted(abnormal) if isinstance(inputs[-1], Disturbance) else None


def _adaptive(ontology: Ontology, node: Resource, term: Term, inputs: Sequence[Feature]) -> Adaptive:
    _require_one_number(ontology, node, inputs)
    settings: Settings = {}
    if direction := ontology.statement(node, ODB.direction):
        if direction.text.lower() not in DIRECTIONS:
            raise direction.error(f"has the direction {direction.text}", 'use "rise" or "fall", or none for both')
        settings["side"] = DIRECTIONS[direction.text.lower()]
    if sigmas := ontology.statement(node, ODB.sigmas):
        settings["sigmas"] = sigmas.number("sigmas", 1)
    if margin := ontology.statement(node, ODB.burstMargin):
        settings["burst_margin"] = margin.number("burstMargin", 0)
    if span := ontology.statement(node, ODB.adaptsAfter):
        settings["adapts_after"] = read_span(span, 1)
    return Adaptive(_only_abnormal_state(ontology, node, term, "give it a symptom with two states"), **settings)


def _cost(ontology: Ontology, node: Resource, key: NamedNode) -> float:
    return cost.number(f"the {local_name(key)}", 0) if (cost := ontology.statement(node, key)) else 1.0


def read_freedom(ontology: Ontology, node: Resource) -> float:
    stated = ontology.statement(node, ODB.degreesOfFreedom)
    return stated.number("the degrees of freedom", 1) if stated else np.inf


def _classifier(
    ontology: Ontology, node: Resource, term: Term, inputs: Sequence[Feature], binary: bool
) -> Classifier | None:
    for feature in inputs:
        if not binary and (feature.has_limit or isinstance(feature, Steps)):
            raise ontology.error(
                node, f"reads {feature.name}, which is binary", "use an odb:BernoulliClassifier for it"
            )
        if binary and isinstance(feature, Windowed) and not feature.has_limit:
            raise ontology.error(node, f"reads {feature.name}, which has no limit", "give that odb:above or odb:below")
    if (table := ontology.statement(node, ODB.hasClassTable)) is None:
        return None
    classes, (header, *rows) = _classes(ontology, node, table, term), table.rows()
    numbers = _by_input(table, header[2:], [row[2:] for row in rows], inputs)
    if not binary:
        covariance = _covariance(ontology.required(node, ODB.hasCovariance), inputs, len(rows))
        return Gaussian(*classes, numbers, covariance, read_freedom(ontology, node))
    if numbers.min() <= 0 or numbers.max() >= 1:
        raise table.error("has a chance that is not strictly between 0 and 1", "use, say, 0.001 for never")
    return Bernoulli(*classes, numbers)


def _classes(ontology: Ontology, node: Resource, table: Statement, term: Term) -> tuple[Array, Array, float, float]:
    """What every classifier has: its classes' states and shares, and the costs of a miss and of a false alarm."""
    header, *rows = table.rows()
    if [cell.lower() for cell in header[:2]] != ["state", "share"]:
        raise table.error(f"has a class table headed '{', '.join(header)}'", "head it with state, share and the inputs")
    states = np.array([term.states.index(term.state(table, row[0])) for row in rows], int)
    shares = distribution_row(table, [row[1] for row in rows], "its shares")
    if lacking := [state for k, state in enumerate(term.states) if not shares[states == k].any()]:
        raise table.error(f"has no class for the state {lacking[0]}", "give every state a row with a share above 0")
    return states, shares, _cost(ontology, node, ODB.missCost), _cost(ontology, node, ODB.falseAlarmCost)


def _fused(ontology: Ontology, node: Resource, term: Term, inputs: Sequence[Feature]) -> Fused:
    table = ontology.required(node, ODB.hasClassTable)
    classes = _classes(ontology, node, table, term)
    scorer, labels = read_scorer(ontology, node, [feature.name for feature in inputs], read_freedom(ontology, node))
    return Fused(*classes, scorer, labels)


def _by_input(table: Statement, header: list[str], rows: list[list[str]], inputs: Sequence[Feature]) -> Array:
    """A table's numbers, with its columns in the order of the inputs."""
    names = [feature.name for feature in inputs]
    if sorted(header) != sorted(names):
        odd = sorted(set(header) ^ set(names)) or header
        message = f"has inputs and columns of {local_name(table.predicate)} that differ in {listing(odd)}"
        raise table.error(message, "give one column per input, or delete the old fit and fit again")
    return np.array(
        [[table.number("in a table the cell", text=row[header.index(name)]) for name in names] for row in rows]
    )


def _covariance(table: Statement, inputs: Sequence[Feature], classes: int) -> Array:
    """One matrix, or one per class."""
    header, *rows = table.rows()
    numbers, size = _by_input(table, header, rows, inputs), len(inputs)
    if len(rows) not in (size, size * classes):
        remedy = f"give {size} for all classes together, or {size * classes} for each class in turn"
        raise table.error(f"has a covariance of {counted(len(rows), 'row')}", remedy)
    matrices = numbers.reshape(-1, size, size)[:, [header.index(feature.name) for feature in inputs]]
    if (variances := np.diagonal(matrices, axis1=1, axis2=2)).min() > 0:
        spreads = np.sqrt(variances)
        with np.errstate(over="ignore"):  # clipped, a correlation that is too large is still refused
            correlations = (matrices / spreads[:, :, None] / spreads[:, None, :]).clip(-2, 2)
        if np.allclose(correlations, correlations.mT) and np.linalg.eigvalsh(correlations).min() > 1e-12:
            return matrices if len(matrices) > 1 else np.asarray(matrices[0])
    raise table.error("has a covariance that no data could have", "give a symmetric, positive definite matrix")


JUDGES: dict[NamedNode, Callable[[Ontology, Resource, Term, Sequence[Feature]], Judge | None]] = {
    ODB.LimitDetector: _limits,
    ODB.AdaptiveDetector: _adaptive,
    ODB.SensorCheck: _soundness,
    ODB.TraceDetector: _rooted,
    ODB.BernoulliClassifier: partial(_classifier, binary=True),
    ODB.GaussianClassifier: partial(_classifier, binary=False),
    ODB.FusedClassifier: _fused,
}
