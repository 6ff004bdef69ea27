"""Models and diagnoses as RDF."""

import json
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import count
from typing import Any
from urllib.parse import quote

from pyoxigraph import Literal, NamedNode

from ontodbn.compiler import Compiled, Element
from ontodbn.compiler.assets import Asset
from ontodbn.compiler.tasks import Task
from ontodbn.diagnosis import Diagnosis, Finding, Hypothesis, Incident
from ontodbn.kb.graphs import n_triples
from ontodbn.ontology import ODB, PROV, RDF, RDFS, SOSA, XSD

MOST_NODES_KEPT = 2**14


def model_iri(version: str) -> NamedNode:
    return NamedNode(f"urn:ontodbn:model:{version}")


def node_iri(element: Element) -> NamedNode:
    """Built from the IRIs of the asset and term, so it lasts through versions and differs between unrelated models."""
    return _node_iri(element.asset, element.term.node)


@lru_cache(MOST_NODES_KEPT)
def _node_iri(asset: Asset, term: NamedNode) -> NamedNode:
    return NamedNode("urn:ontodbn:node:" + ";".join(quote(part.value, safe=":/") for part in (asset, term) if part))


_written = cache(str)  # a predicate
_PLAIN = (str, int, float, bool)


def describe(subject: NamedNode, *facts: tuple[NamedNode, Any]) -> str:
    """N-Triples from (predicate, value) pairs. A list gives several values and None gives none."""
    start = str(subject)
    return "".join(
        [
            f"{start} {_written(predicate)} {Literal(value) if isinstance(value, _PLAIN) else value!s} .\n"
            for predicate, values in facts
            if values is not None
            for value in (values if type(values) is list else (values,))
            if value is not None
        ]
    )


def _node(element: Element) -> str:
    return _node_text(element.name, element.label, element.asset, element.term.node)


@lru_cache(MOST_NODES_KEPT)
def _node_text(name: str, label: str, asset: Asset, term: NamedNode) -> str:
    facts = (RDF.type, ODB.Node), (ODB.name, name), (RDFS.label, label), (ODB.term, term), (ODB.asset, asset)
    return describe(_node_iri(asset, term), *facts)


def _version(model: Compiled) -> str:
    return describe(model_iri(model.version), (RDF.type, [ODB.ModelVersion, PROV.Entity]), (ODB.version, model.version))


def model_graph(model: Compiled) -> bytes:
    statements = n_triples(triple for triple, _ in model.ontology.triples())
    return statements + "".join([_version(model), *map(_node, model.elements)]).encode()


class DiagnosisGraph:
    """One diagnosis. It describes each node that it mentions, so it stays readable when the model moves on."""

    def __init__(self, diagnosis: Diagnosis, iri: NamedNode, stored_at: str) -> None:
        self._diagnosis, self._iri, self._numbers = diagnosis, iri, count(1)
        self._time = Literal(diagnosis.time or stored_at, datatype=XSD.dateTime)
        self._nodes: dict[str, NamedNode] = {}
        self._readings: dict[str, NamedNode] = {}
        self._hypotheses: dict[int, NamedNode] = {}
        self._texts = [_version(diagnosis.model)]
        self._findings = {finding.name: self._finding(finding) for finding in diagnosis.foreground}
        self._add_diagnosis(Literal(stored_at, datatype=XSD.dateTime))
        self.triples = "".join(self._texts).encode()

    def _new(self, *facts: tuple[NamedNode, Any]) -> NamedNode:
        subject = NamedNode(f"{self._iri.value}#{next(self._numbers)}")
        self._texts.append(describe(subject, *facts))
        return subject

    def _element(self, name: str) -> Element:
        return self._diagnosis.model.elements[self._diagnosis.model.network.index[name]]

    def _node(self, name: str) -> NamedNode:
        if name not in self._nodes:
            self._nodes[name] = node_iri(self._element(name))
            self._texts.append(_node(self._element(name)))
        return self._nodes[name]

    def _finding(self, finding: Finding) -> NamedNode:
        for measurement, value in finding.readings:
            if measurement.key not in self._readings:
                self._readings[measurement.key] = self._new(
                    (RDF.type, SOSA.Observation),
                    (SOSA.observedProperty, NamedNode(measurement.term)),
                    (SOSA.hasFeatureOfInterest, NamedNode(measurement.asset) if measurement.asset else None),
                    (SOSA.hasSimpleResult, value),
                    (SOSA.resultTime, self._time if self._diagnosis.time else None),
                )
        element = self._element(finding.name)
        return self._new(
            (RDF.type, [ODB.Finding, SOSA.Observation]),
            (ODB.about, self._node(finding.name)),
            (SOSA.observedProperty, element.term.node),
            (SOSA.hasFeatureOfInterest, element.asset),
            (SOSA.hasSimpleResult, finding.state),
            (SOSA.resultTime, self._time),
            (SOSA.usedProcedure, NamedNode(finding.detector.term) if finding.detector else None),
            (PROV.wasDerivedFrom, [self._readings[measurement.key] for measurement, _ in finding.readings]),
            (ODB.evidence, json.dumps(finding.evidence, ensure_ascii=False)),
            (ODB.isAbnormal, finding.abnormal),
            (ODB.flag, finding.flag),
            (ODB.hasTrace, NamedNode(f"urn:uuid:{finding.trace_id}") if finding.trace_id else None),
            (RDFS.comment, finding.text),
        )

    def _ranked(self, hypotheses: Iterable[Hypothesis]) -> list[NamedNode]:
        """A lone incident shares its hypotheses with the diagnosis, and so do their nodes."""
        nodes = []
        for rank, hypothesis in enumerate(hypotheses, 1):
            if id(hypothesis) not in self._hypotheses:
                self._hypotheses[id(hypothesis)] = self._new(
                    (RDF.type, ODB.Hypothesis),
                    (RDFS.label, hypothesis.label),
                    (ODB.rank, rank),
                    (ODB.probability, hypothesis.probability),
                    (ODB.proposes, [self._node(name) for name in hypothesis.faults]),
                    (ODB.explains, [self._findings[reason.finding.name] for reason in hypothesis.explains]),
                    (ODB.opposedBy, [self._findings[reason.finding.name] for reason in hypothesis.against]),
                    (ODB.leavesUnexplained, [self._findings[finding.name] for finding in hypothesis.unexplained]),
                )
            nodes.append(self._hypotheses[id(hypothesis)])
        return nodes

    def _proposal(self, task: Task, *facts: tuple[NamedNode, Any]) -> NamedNode:
        about = [self._node(self._diagnosis.model.elements[node].name) for node in task.nodes]
        term = NamedNode(task.term) if task.term else None
        return self._new(
            (RDF.type, ODB.Proposal), (RDFS.label, task.label), (ODB.proposesTask, term), (ODB.about, about), *facts
        )

    def _support(self, incident: Incident) -> list[tuple[NamedNode, Any]]:
        advice, doubt, check = incident.advice, incident.doubt, incident.advice.next_check
        weights = [
            self._new(
                (RDF.type, ODB.Estimate),
                (ODB.about, self._node(weight.fault)),
                (ODB.without, self._findings[weight.finding.name]),
                (ODB.probability, weight.without),
            )
            for weight in incident.weights
        ]
        return [
            (ODB.advice, advice.text),
            (ODB.nextCheck, self._proposal(check.task, (ODB.bits, check.bits)) if check else None),
            (ODB.recommends, [self._proposal(action) for action in advice.actions]),
            (ODB.expectedCost, advice.options[0].expected_cost if advice.options else None),
            (ODB.conflict, doubt.conflict),
            (RDFS.comment, [doubt.text, incident.contest.text if incident.contest else None]),
            (ODB.hasWeight, weights),
        ]

    def _add_diagnosis(self, stored_at: Literal) -> None:
        diagnosis, version = self._diagnosis, model_iri(self._diagnosis.model.version)
        incidents = [
            self._new(
                (RDF.type, ODB.Incident),
                (ODB.conclusion, incident.conclusion),
                (ODB.faultProbability, incident.fault_probability),
                (ODB.hasFinding, [self._findings[finding.name] for finding in incident.findings]),
                (ODB.hasHypothesis, self._ranked(incident.hypotheses)),
                *(self._support(incident) if incident in diagnosis.advised else ()),
            )
            for incident in diagnosis.incidents
        ]
        estimates = [
            self._new(
                (RDF.type, ODB.Estimate), (ODB.about, self._node(fault.name)), (ODB.probability, fault.probability)
            )
            for fault in diagnosis.nearby_faults
            if fault.suspect
        ]
        hypotheses = self._ranked(diagnosis.hypotheses)
        own = describe(
            self._iri,
            (RDF.type, [ODB.Diagnosis, PROV.Entity]),
            (PROV.generatedAtTime, stored_at),
            (PROV.wasDerivedFrom, [version, *self._findings.values()]),
            (ODB.usedModel, version),
            (ODB.asset, diagnosis.model.assets[diagnosis.asset] if diagnosis.asset else None),
            (ODB.conclusion, diagnosis.conclusion),
            (ODB.faultProbability, diagnosis.fault_probability),
            (ODB.logEvidence, diagnosis.log_evidence),
            (ODB.isExact, diagnosis.exact),
            (ODB.hasFinding, list(self._findings.values())),
            (ODB.hasIncident, incidents),
            (ODB.hasHypothesis, hypotheses),
            (ODB.hasEstimate, estimates),
        )
        self._texts.append(own)
