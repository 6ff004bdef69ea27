"""A variable's gate, from its prior and the strengths of its links."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import chain

import numpy as np

from ontodbn.bayes import AtLeast, Gate, NoisyMax, Ranked
from ontodbn.bayes.distributions import WIDEST_SUMMARY
from ontodbn.compiler.elements import Cause
from ontodbn.compiler.tables import distribution_row
from ontodbn.compiler.terms import Term
from ontodbn.jit import Array
from ontodbn.ontology import ODB, Ontology, Statement, local_name

RANKED = (ODB.Ranked, ODB.RankedTriangular)
Rows = list[list[float]]


def read_prior(term: Term, statement: Statement) -> Array:
    if statement.predicate == ODB.gate:
        raise statement.error("has a ranked gate but no causes", "name them with odb:hasCause, or give a prior instead")
    if statement.predicate == ODB.hasPriorDistribution:
        cells = [cell for row in statement.rows() for cell in row]
        if len(cells) != len(term.states):
            message = f"has {len(cells)} numbers in its prior distribution"
            raise statement.error(message, f"give one for each of {', '.join(term.states)}")
        return distribution_row(statement, cells, "its prior distribution")
    if len(term.abnormal) != 1:
        raise statement.error("has one prior but several states", "give odb:hasPriorDistribution, a number per state")
    prior = statement.number("prior", 0, 1)
    return np.array([1 - prior if state == term.normal else prior for state in term.states])


def build_gate(ontology: Ontology, term: Term, prior: Statement, causes: Sequence[Sequence[Cause]]) -> Gate:
    """`causes` has the links from each parent in turn."""
    gate, count = ontology.statement(term.node, ODB.gate), ontology.statement(term.node, ODB.atLeast)
    if count and (gate is None or gate.object != ODB.KOutOfN):
        raise count.error("has odb:atLeast, which its gate does not use", "give it odb:gate odb:KOutOfN")
    if gate and gate.object in RANKED:
        return _ranked(ontology, term, gate, prior, causes)
    severity = read_severity(ontology, term)
    leak, effects = read_prior(term, prior), [_checked_effect(term, links, severity) for links in causes]
    if gate is None or gate.object in (ODB.NoisyOr, ODB.NoisyMax):
        return noisy_gate(None, severity, leak, effects)
    if gate.object not in (ODB.NoisyAnd, ODB.KOutOfN):
        known = "odb:NoisyOr, odb:NoisyMax, odb:NoisyAnd, odb:KOutOfN, odb:Ranked or odb:RankedTriangular"
        raise gate.error(f"has the gate {gate.text}", f"use {known}")
    if len(term.states) != 2:
        raise gate.error(f"has the gate {gate.text} and {len(term.states)} states", "give it two, or use a table")
    needed = (
        len(causes) if gate.object == ODB.NoisyAnd else ontology.required(term.node, ODB.atLeast).whole("atLeast", 1)
    )
    return noisy_gate(needed, severity, leak, effects)


def noisy_gate(needed: int | None, severity: tuple[int, ...], leak: Array, effects: Sequence[Array]) -> Gate:
    """The gate at which `needed` parents must act, or with None the noisy-MAX."""
    if needed is None:
        return NoisyMax(leak, tuple(effects), severity)
    return AtLeast(needed, leak[severity[1]], tuple(effect[:, severity[1]] for effect in effects), severity[0])


def _ranked(
    ontology: Ontology, term: Term, gate: Statement, prior: Statement, causes: Sequence[Sequence[Cause]]
) -> Ranked:
    if unused := prior if prior.predicate != ODB.gate else ontology.statement(term.node, ODB.severity):
        raise unused.error(f"has odb:{local_name(unused.predicate)}, which its ranked gate does not use", "remove it")
    for _, link, strength in chain.from_iterable(causes):
        if strength:
            raise strength.error("has a strength, which a ranked gate does not use", "remove it")
        if link.cause.states != term.states and set(link.cause.states) == set(term.states):
            remedy = "list them alike or, if the cause counts the other way, rename its states, as in poor, fair, good"
            raise link.source.error("joins the same states in two orders", remedy)
    sizes = tuple(len(links[0].link.cause.states) for links in causes)
    if (most := sum(sizes) - len(sizes)) > WIDEST_SUMMARY:
        raise gate.error(f"has causes that score up to {most}", f"group them, so that no sum passes {WIDEST_SUMMARY}")
    return Ranked(sizes, len(term.states), gate.object == ODB.RankedTriangular)


def read_severity(ontology: Ontology, term: Term) -> tuple[int, ...]:
    if ranked := ontology.statement(term.node, ODB.severity):
        if sorted(order := [cell for row in ranked.rows() for cell in row]) != sorted(term.states):
            raise ranked.error(f"has the severity '{ranked.text}'", f"list each of {', '.join(term.states)} once")
        return tuple(map(term.states.index, order))
    if term.normal is None:
        raise term.source.error("has causes but no normal state", "name one with odb:normalState, or give a table")
    return tuple(map(term.states.index, (term.normal, *term.abnormal)))


def _checked_effect(term: Term, causes: Sequence[Cause], severity: tuple[int, ...]) -> Array:
    parent, strengths = causes[0].link.cause, []
    for _, link, strength in causes:
        if strength is None:
            raise link.source.error("has no strength", f"give it odb:hasCondPr, or give {term.name} a table")
        if link.effect_state in (None, term.states[severity[0]]):
            choices = " or ".join(term.states[state] for state in severity[1:])
            raise link.source.error("does not say what it causes", f"give odb:effectState: {choices}")
        if link.cause_state is None and parent.normal is None:
            raise link.source.error("does not say when it acts", f"give odb:causeState: {' or '.join(parent.states)}")
        strengths.append(strength.number("strength", 0, 1))
    routes = route_effects(term, causes, strengths, severity)
    if (most := max(1 - row[severity[0]] for route in routes for row in route)) > 1 + 1e-9:
        message = f"and its sister links have strengths that sum to {most:g} for one state of the cause"
        raise causes[0].link.source.error(message, "keep the sum at 1 or below, since a cause has one outcome")
    return np.asarray(np.maximum(joint_effect(routes, severity), 0))


def route_effects(
    term: Term, causes: Sequence[Cause], strengths: Sequence[float], severity: tuple[int, ...]
) -> list[Rows]:
    """By each route, what one parent brings about in each of its states. A link that names that state overrules."""
    parent = causes[0].link.cause
    routes: dict[object, Rows] = defaultdict(lambda: [[0.0] * len(term.states) for _ in parent.states])
    for (_, link, _), strength in sorted(zip(causes, strengths), key=lambda each: each[0].link.cause_state is not None):
        for state in [link.cause_state] if link.cause_state else parent.abnormal:
            routes[link.along, link.within][parent.states.index(state)][term.states.index(link.effect_state)] = strength
    for row in chain.from_iterable(routes.values()):
        row[severity[0]] = 1 - sum(row)
    return list(routes.values())


def joint_effect(routes: Sequence[Rows], severity: tuple[int, ...]) -> Array:
    """Links by different routes act independently."""

    def both(first: Array, second: Array) -> Array:
        return np.array([NoisyMax(a, (b[None],), severity).table()[0] for a, b in zip(first, second)])

    return reduce(both, map(np.array, routes))
