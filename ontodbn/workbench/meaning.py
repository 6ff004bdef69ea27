"""What a model means, as facts that stay the same whatever its syntax, files and order of statements."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode

from ontodbn.bayes import Table
from ontodbn.compiler import Compiled
from ontodbn.compiler.links import Link
from ontodbn.ontology import ODB, OWL, RDF, Ontology, local_name

# (thing, aspect) -> place -> value. A value is text, or for a table its rows as a frozenset of (key, text).
Facts = dict[tuple[str, str], dict[str, Any]]
Claim = tuple[str, str, str]  # subject, predicate and object, in words that do not depend on blank nodes' names

# What these say is compared in the compiled network, where overrides and short forms have taken effect.
COMPILED = {ODB.hasPriorPr, ODB.hasPriorDistribution, ODB.hasTable, ODB.isObserved, ODB.states, ODB.normalState}
COMPILED |= {ODB.hasSym, ODB.hasCause, ODB.hasCondition, ODB.cause, ODB.effect, ODB.hasCondPr, ODB.overrides}
COMPILED |= {ODB.along, ODB.within, ODB.causeState, ODB.effectState}
COMPILED |= {OWL.annotatedSource, OWL.annotatedProperty, OWL.annotatedTarget}
DECLARATIONS = {OWL.NamedIndividual, OWL.Class, OWL.ObjectProperty, OWL.DatatypeProperty, OWL.AnnotationProperty}
DECLARATIONS |= {OWL.Axiom, ODB.Link, ODB.Override, ODB.Revision}
DECLARATIONS |= {ODB.Fault, ODB.Symptom, ODB.Condition, ODB.Variable}
DEEPEST = 12  # of blank nodes within blank nodes


def _numbers(text: str) -> str:
    """Rows of cells, with each number in one spelling."""

    def cell(text: str) -> str:
        try:
            return f"{float(text):.12g}"
        except ValueError:
            return text.strip()

    return "\n".join(", ".join(map(cell, line.split(","))) for line in text.splitlines() if line.strip())


def network_facts(model: Compiled) -> Facts:
    facts: Facts = defaultdict(dict)
    variables, index, link_name = model.network.variables, model.network.index, cache(_link_name)

    @cache
    def rows(table: Table, parents: tuple[tuple[str, tuple[str, ...]], ...]) -> frozenset[tuple[str, str]]:
        keys = product(*([f"{name} {state}" for state in states] for name, states in parents))
        numbers = table.probabilities.reshape(-1, table.shape[-1]).tolist()
        return frozenset(
            (", ".join(sorted(key)), ", ".join(f"{p:.12g}" for p in row)) for key, row in zip(keys, numbers)
        )

    for element, variable in zip(model.elements, variables):
        term, place = element.term, model.plant.name(element.asset)
        facts[term.name, "kind"][place] = term.kind
        facts[term.name, "states"][place] = ", ".join(f"{s} (normal)" if s == term.normal else s for s in term.states)
        if element.name in model.standing:
            facts[term.name, "standing finding"][place] = model.standing[element.name]
        if element.numbers.predicate != ODB.hasTable:
            facts[term.name, "prior"][place] = _numbers(element.numbers.text)
        elif isinstance(variable.distribution, Table):
            parents = (model.elements[index[name]].term for name in variable.parents)
            facts[term.name, "table"][place] = rows(variable.distribution, tuple((p.name, p.states) for p in parents))
        else:
            facts[term.name, "table"][place] = _numbers(element.numbers.text)
        for cause in element.causes:
            source = model.elements[index[cause.name]]
            ends = " -> ".join(dict.fromkeys(filter(None, (model.plant.name(source.asset), place))))
            facts[link_name(cause.link), "strength"][ends] = (
                _numbers(cause.strength.text) if cause.strength else "in a table"
            )
    return facts


def _link_name(link: Link) -> str:
    cause, effect = (
        f"{term.name} ({state})" if state and len(term.abnormal) > 1 else term.name
        for term, state in ((link.cause, link.cause_state), (link.effect, link.effect_state))
    )
    route = "".join(
        f" {word} {local_name(node)}" for word, node in (("along", link.along), ("within", link.within)) if node
    )
    return f"the link {cause} -> {effect}{route}"


def claims(ontology: Ontology) -> Iterator[tuple[Claim, bool]]:
    """Everything else that is said, such as assets, labels and detectors, and whether a file says it or a rule."""
    said: dict[Any, list[tuple[NamedNode, Any, bool]]] = defaultdict(list)
    nested = set()
    for triple, source in ontology.triples():
        predicate, value = triple.predicate, triple.object
        if predicate not in COMPILED and not (predicate == RDF.type and value in DECLARATIONS):
            said[triple.subject].append((predicate, value, source in ontology.files))
            nested.add(value)

    def words(node: Any, depth: int = 0) -> str:
        if isinstance(node, Literal):
            return _numbers(node.value) + (f"@{node.language}" if node.language else "")
        if not isinstance(node, BlankNode) or depth > DEEPEST:
            return local_name(node) if isinstance(node, NamedNode) else "..."
        return (
            "["
            + "; ".join(
                sorted(f"{local_name(p)} {words(o, depth + 1)}" for p, o, stated in said.get(node, ()) if stated)
            )
            + "]"
        )

    for subject, facts in said.items():
        if ontology.is_a(subject, OWL.Ontology):
            continue
        is_link = ontology.is_a(subject, ODB.Link) or ontology.is_a(subject, ODB.Override)
        if isinstance(subject, NamedNode) or is_link:
            name = ontology.describe(subject)
            for predicate, value, stated in facts:
                if not (is_link and predicate == ODB.appliesTo):
                    yield (name, local_name(predicate), words(value)), stated
        elif subject not in nested:
            yield (ontology.describe(subject), "", words(subject)), any(stated for *_, stated in facts)
