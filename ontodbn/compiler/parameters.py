"""The probabilities that the engineer wrote, and how the network's cells move with each of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ontodbn.bayes import AtLeast, DecisionList, Gate, Network, Table
from ontodbn.bayes.distributions import ANY
from ontodbn.bayes.gradients import step_starts
from ontodbn.compiler.elements import Element
from ontodbn.compiler.gates import joint_effect, noisy_gate, read_prior, read_severity, route_effects
from ontodbn.compiler.links import Link
from ontodbn.compiler.tables import TableText
from ontodbn.jit import Array
from ontodbn.ontology import ODB, Ontology, Statement

Slope = tuple["Parameter", Array, Array]  # some cells, and their derivatives by the parameter


@dataclass(frozen=True)
class Parameter:
    """One written number, shared by every asset that it applies to. The rest of its row moves in proportion."""

    statement: Statement
    label: str
    value: float
    normal: bool = False  # whether it is the chance of the normal state, which is only what the others leave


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
        yield from _gate_slopes(ontology, element, gate, step_starts(network.tables, node, len(gate.steps)))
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
            label = what + ("" if single else f" {state}{given}")
            yield Parameter(element.numbers, label, value, state == term.normal), place


def row_slopes(row: Array, place: int) -> Array:
    others = np.where(np.arange(len(row)) == place, 0, row if row[place] < 1 else 1)
    return np.asarray((np.arange(len(row)) == place) - others / others.sum())


def _strength(link: Link, strength: Statement) -> Parameter:
    ends = ((link.cause, link.cause_state), (link.effect, link.effect_state))
    cause, effect = (f"{term.name} {state}" if state and len(term.states) > 2 else term.name for term, state in ends)
    return Parameter(strength, f"the strength of {cause} -> {effect}", float(strength.text))


def _gate_slopes(ontology: Ontology, element: Element, gate: Gate, starts: Sequence[int]) -> Iterator[Slope]:
    """Cells are linear in each number, so building the gate again with a number greater by one gives its slopes.

    Each parent has a step of its own, so one link from every parent is raised at once.
    """
    term, needed = element.term, gate.count if isinstance(gate, AtLeast) else None
    severity, leak = read_severity(ontology, term), read_prior(term, element.numbers)
    parents = [list(causes) for _, causes in groupby(element.causes, lambda cause: cause.name)]
    stated = [[_strength(link, strength) for _, link, strength in causes if strength] for causes in parents]

    def steps(leak: Array, raised: int | None) -> list[Array]:
        values = ([each.value + (k == raised) for k, each in enumerate(own)] for own in stated)
        effects = [joint_effect(route_effects(term, *each, severity), severity) for each in zip(parents, values)]
        return noisy_gate(needed, severity, leak, effects).steps

    def slope(parameter: Parameter, step: int, new: Array) -> Slope:
        (moved,) = (slopes := (new - gate.steps[step]).ravel()).nonzero()
        return parameter, starts[step] + moved, slopes[moved]

    leaking = 0 if needed is None else -1  # the step that holds the leak
    for parameter, place in _row_parameters(element, leak, ""):
        yield slope(parameter, leaking, steps(leak + row_slopes(leak, place), None)[leaking])
    raised = [steps(leak, k) for k in range(max(map(len, stated)))]
    for step, own in enumerate(stated):
        for k, parameter in enumerate(own):
            yield slope(parameter, step, raised[k][step])
