"""Detectors as they are declared, and their copy on each asset."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pyoxigraph import NamedNode

from ontodbn.compiler.assets import Plant
from ontodbn.compiler.disturbances import Disturbances
from ontodbn.compiler.features import Features
from ontodbn.compiler.judges import JUDGES
from ontodbn.compiler.statistics import read_span
from ontodbn.compiler.terms import Term
from ontodbn.errors import Problem
from ontodbn.ontology import ODB, Ontology, Resource, Value, local_name
from ontodbn.signals.detectors import AT_ONCE, Detector
from ontodbn.signals.features import Feature
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.process.following import Disturbance
from ontodbn.wording import listing


@dataclass(frozen=True)
class Declaration:
    """A detector as written, with its copies."""

    node: NamedNode
    kind: NamedNode
    term: Term
    copies: list[Detector]


def read_detector(
    plant: Plant, terms: Mapping[Value, Term], features: Features, disturbances: Disturbances, node: Resource
) -> Declaration | None:
    ontology = plant.ontology
    kinds, detects = [kind for kind in JUDGES if ontology.is_a(node, kind)], ontology.required(node, ODB.detects)
    if len(kinds) != 1 or not isinstance(node, NamedNode):
        remedy = f"name it, and make it one of {listing(list(map(local_name, JUDGES)))}"
        raise ontology.error(node, "is not a detector that can run", remedy)
    if not ontology.is_a(detects.object, ODB.Variable):
        raise detects.error(f"detects {detects.text}, which is not a symptom", "declare it, or correct its name")
    if (term := terms.get(detects.object)) is None:
        return None
    if term.normal is None:
        raise detects.error(f"detects {term.name}, which has no normal state", "name one with odb:normalState")
    stated = sorted(ontology.statements(node, ODB.input) or [ontology.required(node, ODB.input)], key=lambda s: s.text)
    on, off = (
        read_span(span, 0) if (span := ontology.statement(node, key)) else AT_ONCE
        for key in (ODB.onDelay, ODB.offDelay)
    )
    scope, copies = set(plant.targets(node)), list[Detector]()
    if scope and term.assets and None not in scope and scope.isdisjoint(term.assets):
        raise detects.error(f"applies to no asset that has {term.name}", "correct or remove its odb:appliesTo")
    fitted_by = "process" if kinds[0] == ODB.TraceDetector else "detectors"
    for asset in term.assets:
        if None in scope or asset in scope:
            inputs = tuple(features.read_input(statement, asset) for statement in stated)
            inputs = disturbances.inputs(node, inputs) if fitted_by == "process" else inputs
            judge = copies[0].judge if copies else JUDGES[kinds[0]](ontology, node, term, inputs)
            name, variable = (plant.qualified(asset, local) for local in (local_name(node), term.name))
            normal, conditions = term.states.index(term.normal), features.read_conditions(node, asset)
            rest = inputs, judge, conditions, on, off, fitted_by
            copies.append(Detector(name, node.value, variable, term.states, normal, *rest))
    return Declaration(node, kinds[0], term, copies)


def _evidence(feature: Feature) -> Iterator[Measurement]:
    """The readings that a feature draws on, as against those that only say when it counts."""
    if isinstance(feature, Measurement):
        yield feature
    elif not isinstance(feature, Disturbance):  # a trace has one root, so its detectors never repeat each other
        yield from dict.fromkeys(each for source in feature.sources for each in _evidence(source))


def detector_problems(ontology: Ontology, declarations: Sequence[Declaration]) -> Iterator[Problem]:
    """What only shows when all detectors are seen together."""
    judges: dict[str, Detector] = {}
    readers: dict[str, dict[NamedNode, str]] = defaultdict(dict)
    for declaration in declarations:
        file, name = ontology.file_of(declaration.node), local_name(declaration.node)
        for detector in declaration.copies:
            other = judges.setdefault(detector.variable, detector)
            if other is not detector and not (other.conditions and detector.conditions):
                message = f"detects {declaration.term.name}, as {local_name(NamedNode(other.term))} does"
                yield Problem(
                    file, name, message, "give one detector all the inputs, or say with odb:validWhen when each counts"
                )
            if detector.judge is None:
                remedy = f"run `ontodbn learn {detector.fitted_by}`"
                remedy += ", or give odb:hasClassTable" * (detector.fitted_by == "detectors")
                yield Problem(file, name, "is not fitted", remedy, "warning")
            for feature in detector.inputs if declaration.kind != ODB.SensorCheck else ():
                for measurement in _evidence(feature):
                    readers[measurement.key][declaration.node] = detector.variable
    shared: dict[tuple[NamedNode, ...], list[str]] = defaultdict(list)
    for key, nodes in readers.items():
        if len(set(nodes.values())) > 1:
            shared[tuple(nodes)].append(key)
    for group, measurements in shared.items():
        yield Problem(
            ontology.file_of(group[0]),
            listing([local_name(node) for node in group]),
            f"share the readings {listing(measurements, 4)}",
            "the network takes their findings as independent, so merge any two that respond to the same fault",
            "warning",
        )
