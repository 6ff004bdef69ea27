"""A learned classifier as Turtle: a whole small model, or a detector for a symptom of another."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.compiler import Compiled
from ontodbn.compiler.fusion import TERM_HEADER
from ontodbn.errors import QueryError, sentence_end, suggest
from ontodbn.formats.identifiers import identifiers
from ontodbn.learn.classifiers.table import Examples
from ontodbn.learn.labels import label_key
from ontodbn.ontology import ODB, RDF, RDFS, local_name
from ontodbn.ontology.namespaces import PROV
from ontodbn.ontology.turtle import Description, cells, write_turtle
from ontodbn.signals.fusion import Fusion, Scorer
from ontodbn.wording import listing

HEADING = "Written by `ontodbn learn classifier` for {}. Fitting it again replaces this file."
BASE, LEGAL = "https://example.org/learned#", r"[A-Za-z]\w*"
NONE = "none"
HEALTHY = (NONE, "normal", "ok", "healthy", "good", "no fault", "no_fault", "absent", "false", "no", 0.0)


class Draft:
    """What surrounds the numbers. `classes` pairs each state with the number of a label that stands for it."""

    def __init__(self, label: str, examples: Examples) -> None:
        self._examples, self._keys = examples, list(map(label_key, examples.names))
        self._label, self._names = label, identifiers([label, *(each.heading for each in examples.columns)], LEGAL)
        self._things: list[tuple[NamedNode, Description]] = []
        self._features: dict[str, NamedNode] = {}
        self._scope: Description = []
        self._base, self._prefixes = BASE, {"": BASE}
        self._variable, self._classes = NamedNode(BASE + self._names[label]), list[tuple[str, int]]()

    def as_model(self, normal: object, priors: list[float]) -> None:
        """One fault whose states are the labels, with their shares of the rows as its prior."""
        names, known = self._examples.names, HEALTHY if normal is None else (label_key(str(normal)),)
        healthy = next((names[self._keys.index(key)] for key in known if key in self._keys), None)
        if healthy is None and known != (NONE,):
            raise QueryError(
                f"It is not clear which of {listing(names)} is healthy; name it with --normal,"
                f" or give --normal {NONE} if all are faults."
            )
        self._classes = [(name, k) for k, name in enumerate(names)]
        if healthy is None:
            names, priors = [*names, NONE], [*priors, 0.0]
            self._classes += [(NONE, k) for k in range(len(self._keys))]
        facts = (ODB.states, cells([names])), (ODB.normalState, healthy or NONE)
        prior = ODB.hasPriorDistribution, cells([priors])
        self._things.append((self._variable, [(RDF.type, ODB.Fault), (RDFS.label, self._label), *facts, prior]))

    def as_detector(self, model: Compiled, symptom: str, states: Mapping[Any, str]) -> None:
        ontology, terms = model.ontology, {each.term.name: each.term for each in model.elements}
        if (term := terms.get(symptom)) is None:
            raise QueryError(f"The model has no symptom {symptom}; {sentence_end(suggest(symptom, terms))}")
        if rivals := [d.node for d in model.declarations if d.term.node == term.node and d.kind != ODB.FusedClassifier]:
            raise QueryError(f"{local_name(rivals[0])} already detects {symptom}; remove it, or name another symptom.")
        own = {label_key(state): state for state in term.states}
        given = {label_key(str(label)): label_key(state) for label, state in states.items()}
        for k, key in enumerate(self._keys):
            if (state := own.get(given.get(key, key))) is None:
                name, options = self._examples.names[k], listing(list(term.states))
                raise QueryError(f"The label {name} is no state of {symptom}; give --state {name}=STATE, of {options}.")
            self._classes.append((state, k))
        if lacking := [state for state in term.abnormal if state not in dict(self._classes)]:
            raise QueryError(f"No row is labelled {lacking[0]}, a state of {symptom}; add some, or remove that state.")
        if term.normal and term.normal not in dict(self._classes):  # it then says which fault, and not whether
            self._classes += [(term.normal, k) for k in range(len(self._keys))]
        self._variable, self._prefixes = term.node, dict(ontology.prefixes)
        self._base = term.node.value.removesuffix(local_name(term.node))
        hosts = ontology.objects(term.node, ODB.appliesTo)
        self._scope = [(ODB.appliesTo, each) for each in hosts if isinstance(each, NamedNode)]
        earlier = [d.node for d in model.declarations if d.term.node == term.node]
        for node in ontology.instances(ODB.Feature):
            # Those that an earlier fit declared go with its file.
            if isinstance(node, NamedNode) and not set(ontology.objects(node, PROV.wasDerivedFrom)) & set(earlier):
                headings = local_name(node), *(tag.text for tag in ontology.statements(node, ODB.tag))
                self._features |= {heading.casefold(): node for heading in headings}

    def write(self, scorer: Scorer, report: str, source: str) -> str:
        node, data = (NamedNode(self._variable.value + end) for end in ("Classifier", "ClassifierData"))
        inputs = [self._feature(heading, categories, node) for heading, categories in self._examples.columns]
        shares = scorer.priors[[k for _, k in self._classes]]
        classes = [[state, share, k] for (state, k), share in zip(self._classes, (shares / shares.sum()).tolist())]
        detector: Description = [
            (RDF.type, ODB.FusedClassifier),
            (RDFS.comment, report),
            (PROV.wasDerivedFrom, data),
            (ODB.detects, self._variable),
            *((ODB.input, each) for each in inputs),
            # Without healthy rows, normal ties with the rest; this breaks the tie for the flag.
            *[(ODB.missCost, 10)] * (len(classes) > len(self._keys)),
            (ODB.hasClassTable, cells([["state", "share", "label"], *classes])),
            *_numbers(scorer, list(map(local_name, inputs))),
        ]
        provenance: Description = [(RDF.type, PROV.Entity), (RDFS.comment, source)]
        things = [*self._things, (data, provenance), (node, detector)]
        return write_turtle(HEADING.format(local_name(self._variable)), things, self._prefixes)

    def _feature(self, heading: str, categories: tuple[str, ...], detector: NamedNode) -> NamedNode:
        if not (node := self._features.get(heading.casefold())):
            node, tag = NamedNode(self._base + self._names[heading]), [(ODB.tag, heading)]
            facts: Description = [(RDF.type, ODB.Feature), (RDFS.label, heading), (PROV.wasDerivedFrom, detector)]
            tags = tag * (self._names[heading] != heading)
            self._things.append((node, [*facts, *self._scope, *tags, (ODB.stuckAfter, 0)]))
        if categories:
            self._things.append((node, [(ODB.categories, cells([categories]))]))
        return node


def _numbers(scorer: Scorer, inputs: list[str]) -> Description:
    terms, clusters = scorer.terms, scorer.clusters
    names = [inputs[k] for k in terms.inputs]
    columns = terms.forms, terms.offsets, terms.centres, terms.spreads, terms.limits, terms.zero_limits
    means = ([k, *row] for k, row in zip(clusters.states, np.c_[clusters.shares, clusters.means].tolist()))
    layers = zip((ODB.hasHiddenLayer, ODB.hasOutputLayer), scorer.layers or ()) if scorer.fusion.weight else ()
    return [
        (ODB.hasFusion, cells([Fusion._fields, scorer.fusion])),
        (ODB.degreesOfFreedom, int(clusters.freedom)),
        (ODB.hasTerms, cells([TERM_HEADER, *zip(names, *columns)])),
        (ODB.hasClusters, cells([["label", "share", *names], *means])),
        (ODB.hasCovariance, cells(clusters.covariance.reshape(-1, len(names)).tolist())),
        *((key, cells(weights.T.tolist())) for key, weights in layers),
    ]
