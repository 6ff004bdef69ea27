"""The probabilities that the engineer wrote, and how the network's cells move with each of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from pyoxigraph import Literal

from ontodbn.bayes import DecisionList, Gate, Network, Table
from ontodbn.bayes.distributions import ANY
from ontodbn.bayes.gradients import step_starts
from ontodbn.compiler.elements import Element
from ontodbn.compiler.gates import build_gate, read_prior
from ontodbn.compiler.tables import TableText
from ontodbn.errors import ModelError
from ontodbn.jit import Array
from ontodbn.ontology import ODB, Ontology, Statement

NUDGE = 2.0**-12  # any size gives the exact slope, since cells are linear in each parameter
Slope = tuple["Parameter", Array, Array]  # some cells, and their derivatives by the parameter


@dataclass(frozen=True)
class Parameter:
    """One written number, shared by every asset that it applies to. The rest of its row moves in proportion."""

    statement: Statement
    label: str
    value: float


class Jacobian:
    """A sparse matrix with a row per parameter and a column per cell of the network's tables."""

    def __init__(self, ontology: Ontology, network: Network, elements: Sequence[Element]) -> None:
        found: dict[Parameter, list[tuple[Array, Array]]] = defaultdict(list)
        for node in {id(variable.distribution): node for node, variable in enumerate(network.variables)}.values():
            for parameter, cells, slopes in _slopes(ontology, network, elements, node):
                found[parameter].append((cells, slopes))
        self.parameters = list(found)
        pieces = [piece for own in found.values() for piece in own] or [(np.empty(0, int), np.empty(0))]
        self.cells, self.slopes = map(np.concatenate, zip(*pieces))
        self.rows = np.repeat(np.arange(len(found)), [sum(len(cells) for cells, _ in own) for own in found.values()])

    def pull_back(self, gradient: Array) -> Array:
        """The derivatives by the parameters, from those by the cells."""
        return np.bincount(self.rows, gradient[self.cells] * self.slopes, len(self.parameters))

    def moved(self, cells: Array, parameter: int, value: float) -> Array:
        """The cells as they would be with one parameter at another value."""
        own, moved = self.rows == parameter, cells.copy()
        np.add.at(moved, self.cells[own], self.slopes[own] * (value - self.parameters[parameter].value))
        return moved


def _slopes(ontology: Ontology, network: Network, elements: Sequence[Element], node: int) -> Iterator[Slope]:
    element, variable = elements[node], network.variables[node]
    if isinstance(gate := variable.distribution, Gate) and element.numbers.predicate in (
        ODB.hasPriorPr,
        ODB.hasPriorDistribution,
    ):
        starts = step_starts(network.tables, node, len(gate.steps))
        cells = np.concatenate([start + np.arange(step.size) for start, step in zip(starts, gate.steps)])
        for parameter, place in _gate_parameters(element):
            slopes = _gate_slopes(ontology, element, gate, parameter, place)
            yield parameter, cells[slopes != 0], slopes[slopes != 0]
    elif isinstance(gate, Table | DecisionList) and not _names_outcomes(element):
        parents, size = [elements[parent].term for parent in network.parents[node]], len(variable.states)
        for key, row, places in _rows(gate):
            asked = [f"{term.name} {term.states[state]}" for term, state in zip(parents, key) if state != ANY]
            given = f" given {', '.join(asked)}" if asked else " otherwise" * bool(parents)
            cells = (network.tables.cell_start[node] + places[:, None] * size + np.arange(size)).ravel()
            for parameter, place in _row_parameters(element, row, given):
                yield parameter, cells, np.tile(row_slopes(row, place), len(places))


def _names_outcomes(element: Element) -> bool:
    return element.numbers.predicate == ODB.hasTable and TableText(element.term, element.numbers).certain


def _rows(table: Table | DecisionList) -> Iterator[tuple[Sequence[int], Array, Array]]:
    """Each written row's parent states and numbers, and the rows of the engine's table that hold them."""
    if isinstance(table, Table):
        for number, key in enumerate(np.ndindex(table.shape[:-1])):
            yield key, table.probabilities[key], np.array([number])
    else:
        deciding = table.deciding_rows
        for number in np.unique(deciding).tolist():
            yield table.conditions[number].tolist(), table.outcomes[number], np.flatnonzero(deciding == number)


def _row_parameters(element: Element, row: Array, given: str) -> Iterator[tuple[Parameter, int]]:
    """Of two states only the abnormal one counts."""
    term, single = element.term, element.numbers.predicate == ODB.hasPriorPr
    for place, (state, value) in enumerate(zip(term.states, row.tolist())):
        if len(row) > 2 or state != (term.normal or term.states[0]):
            what = f"the prior of {term.name}" if not given else f"the chance of {term.name}"
            yield Parameter(element.numbers, what + ("" if single else f" {state}{given}"), value), place


def row_slopes(row: Array, place: int) -> Array:
    others = np.where(np.arange(len(row)) == place, 0, row if row[place] < 1 else 1)
    return np.asarray((np.arange(len(row)) == place) - others / others.sum())


def _gate_parameters(element: Element) -> Iterator[tuple[Parameter, int]]:
    yield from _row_parameters(element, read_prior(element.term, element.numbers), "")
    for strength, link in {cause.strength: cause.link for cause in element.causes if cause.strength}.items():
        ends = ((link.cause, link.cause_state), (link.effect, link.effect_state))
        cause, effect = (
            f"{term.name} {state}" if state and len(term.states) > 2 else term.name for term, state in ends
        )
        yield Parameter(strength, f"the strength of {cause} -> {effect}", float(strength.text)), 0


def _gate_slopes(ontology: Ontology, element: Element, gate: Gate, parameter: Parameter, place: int) -> Array:
    """Build the gate again with the statement nudged, whichever way its limits allow."""
    stated = parameter.statement
    for nudge in (NUDGE, -NUDGE):
        text = repr(parameter.value + nudge)
        if stated.predicate == ODB.hasPriorDistribution:
            row = read_prior(element.term, stated)
            text = ", ".join(map(repr, (row + nudge * row_slopes(row, place)).tolist()))
        nudged = replace(stated, object=Literal(text))
        causes = [cause._replace(strength=nudged) if cause.strength == stated else cause for cause in element.causes]
        try:
            grouped = [list(links) for _, links in groupby(causes, lambda cause: cause.name)]
            other = build_gate(
                ontology, element.term, nudged if stated == element.numbers else element.numbers, grouped
            )
        except ModelError:
            continue
        return np.concatenate([(new - old).ravel() / nudge for new, old in zip(other.steps, gate.steps)])
    return np.zeros(sum(step.size for step in gate.steps))
