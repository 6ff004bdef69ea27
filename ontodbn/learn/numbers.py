"""The expert's numbers as rows that sum to one, and the network in which each of them is a cell of a table."""

from collections import Counter as Tally
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.bayes import AtLeast, DecisionList, Network, NoisyMax, Table, Variable
from ontodbn.compiler import Compiled
from ontodbn.compiler.elements import Cause
from ontodbn.compiler.gates import read_prior
from ontodbn.compiler.links import Link
from ontodbn.compiler.tables import TableText
from ontodbn.compiler.terms import Term
from ontodbn.compiler.translator import translate
from ontodbn.errors import ModelError, Problems
from ontodbn.jit import Array
from ontodbn.ontology import ODB, OWL, Statement
from ontodbn.ontology.loading import restore_ontology

USUAL_WEIGHTS = (10.0, 100.0)  # between these, the weight at which a row's rarer outcomes are worth one case
FIXED = -1


def expert_model(model: Compiled, links: NamedNode | None = None, added: Mapping[str, bytes] | None = None) -> Compiled:
    """The model without its learned revisions and without the learned links in the file of the ontology `links`."""
    old = model.ontology
    ontology = restore_ontology({**old.files, **(added or {})}, old.paths, next(iter(old.languages), None))
    without = set(ontology.instances(ODB.LearnedRevision))
    if links and ontology.is_a(links, OWL.Ontology):
        earlier = ontology.subjects(ODB.basis, ODB.Learned)
        without.update(node for node in earlier if ontology.file_of(node) == ontology.file_of(links))
    if (compiled := translate(ontology, problems := Problems(), without=without)) is None:
        raise ModelError(*problems.errors)
    return compiled


class Number(NamedTuple):
    statement: Statement
    subject: Term | Link
    label: str


@dataclass(frozen=True, eq=False)
class Row:
    """A prior, a row of a table, or what one cause brings about. Of two outcomes only one is a written number."""

    start: int
    expert: Array
    prior: Array  # in cases
    numbers: Sequence[Number | None]
    caused: bool  # whether it holds when a cause is present, or else is a prior or a false-alarm rate
    line: int = 0  # in its table

    @property
    def slots(self) -> Array:
        return self.start + np.arange(len(self.expert))


class Numbers:
    """All rows, end to end. Assets that share a statement share its row. An expert's 0 or 1 stays as it is."""

    def __init__(self, model: Compiled, weight: float | None = None) -> None:
        self.model, self._weight, self.size = model, weight, 0
        self._rows: dict[object, Row] = {}
        self._recipes: dict[int, Any] = {}  # by distribution
        self._forms: dict[int, tuple[Hashable, Array]] = {}
        self._used: dict[int, list[Row]] = {}
        for node, variable in enumerate(model.network.variables):
            if (key := id(variable.distribution)) not in self._recipes:
                self._using = self._used[key] = []
                self._recipes[key] = self._recipe(node)
                self._forms[key] = _form(variable, self._recipes[key])
        self.rows = list(self._rows.values())
        self.expert, self.prior = (
            np.concatenate([[], *(getattr(r, k) for r in self.rows)]) for k in ("expert", "prior")
        )
        self.row_of = np.repeat(np.arange(len(self.rows)), [len(row.expert) for row in self.rows])

    def totals(self, values: Array) -> Array:
        """The sum of each slot's row."""
        return np.bincount(self.row_of, values, len(self.rows))[self.row_of]

    def marked(self, nodes: Iterator[int] | set[int], wanted: Callable[[Row], bool] = bool) -> Array:
        """Which slots these variables use."""
        marks, variables = np.zeros(self.size, bool), self.model.network.variables
        for key in {id(variables[node].distribution) for node in nodes}:
            for row in filter(wanted, self._used[key]):
                marks[row.slots] = True
        return marks

    @cached_property
    def movable(self) -> Array:
        """Not zeros, certainties, or a strength that has other sister links on some assets than on others."""
        owned = [
            {each.statement for each in row.numbers if each and isinstance(each.subject, Link)} for row in self.rows
        ]
        uses = Tally(statement for own in owned for statement in own)
        whole = np.array([all(uses[statement] == 1 for statement in own) for own in owned], bool)
        return np.asarray(whole[self.row_of] & (self.expert > 0) & (self.totals(self.expert > 0) > 1))

    def _row(self, key: object, expert: Array, numbers: Sequence[Number | None], caused: bool, line: int = 0) -> Array:
        if key not in self._rows:
            ontology, owner = self.model.ontology, next(filter(None, numbers)).statement.subject
            stated = ontology.statement(owner, ODB.expertWeight)
            weight = stated.number("the weight", 0.01, 1e9) if stated else self._weight
            prior = expert * (weight or np.clip(1 / max(1 - expert.max(), 1e-9), *USUAL_WEIGHTS))
            if ODB.Learned in ontology.objects(owner, ODB.basis):  # a suggested link, which came from the cases
                prior = (expert > 0) * 1.0
            self._rows[key] = Row(self.size, expert, prior, numbers, caused, line)
            self.size += len(expert)
        self._using.append(self._rows[key])
        return self._rows[key].slots

    def _outcomes(self, node: int, row: Array, given: str = "", caused: bool = False, line: int = 0) -> Array:
        term, statement = self.model.elements[node].term, self.model.elements[node].numbers
        single, unwritten = statement.predicate == ODB.hasPriorPr, term.normal or term.states[0]
        what = "chance" if given else "false-alarm rate" if term.kind == "symptom" and single else "prior"
        numbers = [
            Number(statement, term, f"{what} of {term.name}" + f" {state}{given}" * (not single))
            if len(row) != 2 or state != unwritten
            else None
            for state in term.states
        ]
        return self._row((statement, line), row, numbers, caused, line)

    def _recipe(self, node: int) -> Any:
        """The slots of a table; or those of a gate's leak, and of each route from each parent; or None."""
        element, network = self.model.elements[node], self.model.network
        gate, term = network.variables[node].distribution, element.term
        if element.numbers.predicate == ODB.gate:
            return None
        if element.numbers.predicate != ODB.hasTable:
            leak = self._outcomes(node, read_prior(term, element.numbers))
            by_parent = [list(links) for _, links in groupby(element.causes, lambda cause: cause.name)]
            return (leak, [self._routes(term, links) for links in by_parent]) if by_parent else leak
        if (text := TableText(term, element.numbers)).certain or (isinstance(gate, DecisionList) and gate.merged):
            return None
        parents = [self.model.elements[parent].term for parent in network.parents[node]]
        slots = np.zeros(gate.outcomes.shape if isinstance(gate, DecisionList) else gate.shape, int)
        for line, cells in enumerate(text.rows):
            asked = [(parent, state) for parent, state in zip(parents, cells) if state in parent.states]
            given = (
                " given " + ", ".join(f"{parent.name} {state}" for parent, state in asked)
                if asked
                else " otherwise" * bool(parents)
            )
            caused = any(parent.kind != "condition" and parent.normal not in (None, state) for parent, state in asked)
            place: Any = line if isinstance(gate, DecisionList) else tuple(p.states.index(state) for p, state in asked)
            row = gate.outcomes[line] if isinstance(gate, DecisionList) else gate.table()[place]
            slots[place] = self._outcomes(node, row, given, caused, line)
        return slots[gate.deciding_rows] if isinstance(gate, DecisionList) else slots

    def _routes(self, term: Term, causes: Sequence[Cause]) -> list[Array]:
        """Per route: the slots of what the parent brings about in each of its states."""
        parent, routes = causes[0].link.cause, dict[object, dict[str, dict[str, Cause]]]()
        for cause in sorted(causes, key=lambda cause: cause.link.cause_state is not None):
            link = cause.link
            for state in [link.cause_state] if link.cause_state else parent.abnormal:
                routes.setdefault((link.along, link.within), {}).setdefault(state, {})[link.effect_state or ""] = cause
        tables = [np.full((len(parent.states), len(term.states)), FIXED) for _ in routes]
        for table, route in zip(tables, routes.values()):
            for state, effects in route.items():
                numbers = [_strength(effects.get(each)) for each in term.states]
                row = np.array([float(each.statement.text) if each else 0 for each in numbers], float)
                row[self._resting(term)] = max(round(1 - row.sum(), 12), 0)
                table[parent.states.index(state)] = self._row(tuple(numbers), row, numbers, True)
        return tables

    def _resting(self, term: Term) -> int:
        ranked = self.model.ontology.statement(term.node, ODB.severity)
        return term.states.index(ranked.rows()[0][0] if ranked else term.normal or "")

    def layout(self, nodes: Sequence[int]) -> tuple[Hashable, Array]:
        """A key that is equal in any model where these variables expand alike, and the slots that they use."""
        variables = [self.model.network.variables[node] for node in nodes]
        forms, slots = zip(*(self._forms[id(each.distribution)] for each in variables))
        used, places = np.unique(np.concatenate([[FIXED], *slots]), return_inverse=True)
        names, used = tuple((each.name, each.states, each.parents) for each in variables), used[1:]
        return (names, forms, places.tobytes(), self.expert[used].tobytes(), self.movable[used].tobytes()), used

    def expand(self, nodes: Sequence[int]) -> tuple[Network, Array]:
        """These variables in order, and each cell's slot. What a leak or a cause brings about becomes a variable."""
        own, added, slots = [], list[Variable](), dict[str, Array]()

        def add(variable: Variable, parents: Sequence[str], distribution: Any) -> str:
            added.append(Variable(f"\0{len(added)}", variable.states, tuple(parents), distribution))
            return added[-1].name

        def mechanism(variable: Variable, parents: Sequence[str], places: Array, rest: Array) -> str:
            slots[name := add(variable, parents, Table(np.where(places < 0, rest, self.expert[places])))] = places
            return name

        for node in nodes:
            variable = self.model.network.variables[node]
            gate, recipe = variable.distribution, self._recipes[id(variable.distribution)]
            if isinstance(recipe, tuple) and isinstance(gate, NoisyMax | AtLeast):
                severity = gate.severity if isinstance(gate, NoisyMax) else (gate.normal, 1 - gate.normal)
                same = np.eye(len(severity))
                rest = same[severity[0]]
                acts = [
                    [mechanism(variable, [p], each, rest) for each in routes]
                    for p, routes in zip(variable.parents, recipe[1])
                ]
                if isinstance(gate, AtLeast):
                    any_route = [add(variable, each, NoisyMax(rest, (same,) * len(each), severity)) for each in acts]
                    acts = [[add(variable, any_route, replace(gate, leak=0.0, chances=(1 - rest,) * len(acts)))]]
                causes = (mechanism(variable, [], recipe[0], rest), *(name for each in acts for name in each))
                variable = replace(
                    variable, parents=causes, distribution=NoisyMax(rest, (same,) * len(causes), severity)
                )
            elif recipe is not None:
                slots[variable.name] = recipe
            own.append(replace(variable, normal=None))
        network = Network([*own, *added])
        cells = np.full(len(network.tables.cells), FIXED)
        for name, places in slots.items():
            cells[network.tables.cell_start[network.index[name]] :][: places.size] = places.ravel()
        return network, np.where(np.append(self.movable, False)[cells], cells, FIXED)


def _form(variable: Variable, recipe: Any) -> tuple[Hashable, Array]:
    """A distribution's content, and its recipe's slots end to end."""
    gate = variable.distribution
    tables = [gate.probabilities] if isinstance(gate, Table) else gate.steps
    groups = [[recipe[0]], *recipe[1]] if isinstance(recipe, tuple) else [] if recipe is None else [[recipe]]
    form = type(gate).__name__, tuple(map(len, groups)), *(table.tobytes() for table in tables)
    return form, np.concatenate([[FIXED], *(slots.ravel() for group in groups for slots in group)])


def _strength(cause: Cause | None) -> Number | None:
    if cause is None or cause.strength is None:
        return None
    ends = ((cause.link.cause, cause.link.cause_state), (cause.link.effect, cause.link.effect_state))
    names = (f"{term.name} {state}" if state and len(term.states) > 2 else term.name for term, state in ends)
    return Number(cause.strength, cause.link, "strength of " + " -> ".join(names))
