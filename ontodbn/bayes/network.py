"""A discrete Bayesian network and the questions that it answers."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ontodbn.bayes.batch import solve_frame, solve_many, solve_weights
from ontodbn.bayes.distributions import Variable
from ontodbn.bayes.evidence import Evidence, Findings, StateSpace
from ontodbn.bayes.joints import boundaries, joint_posteriors
from ontodbn.bayes.mpe import most_probable
from ontodbn.bayes.parts import Part, combine
from ontodbn.bayes.ranking import Question, rank
from ontodbn.bayes.results import Assignment, Explanation, Posteriors
from ontodbn.bayes.simplification import without_weak_links
from ontodbn.bayes.solver import Solver
from ontodbn.bayes.structure import d_separated, validate
from ontodbn.bayes.tables import flatten
from ontodbn.errors import QueryError, TooLargeError
from ontodbn.jit import Array

if TYPE_CHECKING:
    import pandas as pd

MEMORY_LIMIT = 2 * 2**30
MOST_ASSIGNMENTS = 10_000
Names = str | Iterable[str]


class Network:
    """An immutable network. Evidence is an argument of each query, and threads may query at once.

    Evidence maps a variable's name to a state's name, `{"likelihood": {state: weight}}`, `{"probability": {state: p}}`
    or None for unknown. Logarithms are natural. A query whose exact answer would pass the memory limit is sampled and
    marked so, unless it is asked with `exact=True`, when it raises TooLargeError.
    """

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.variables = tuple(variables)
        self.index = {variable.name: node for node, variable in enumerate(self.variables)}
        self.parents = validate(self.variables, self.index)
        self.tables, self._flags = flatten(self.variables, self.parents)
        self.space = StateSpace(self.variables, self.index, self.tables.state_start)
        self._solver = Solver(self.space, self.parents, self.tables, MEMORY_LIMIT, seed=0)

    def __getitem__(self, name: str) -> Variable:
        return self.variables[self.space.node(name)]

    def __repr__(self) -> str:
        return f"<Network of {len(self.variables)} variables and {sum(map(len, self.parents))} links>"

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.variables]
        for node, parents in enumerate(self.parents):
            for parent in parents:
                children[parent].append(node)
        return children

    @property
    def memory_limit(self) -> int:
        """The most bytes that the tables of one exact query may take."""
        return self._solver.memory_limit

    def with_options(self, *, memory_limit: int | None = None, seed: int | None = None) -> "Network":
        """The same network with another memory limit, or another seed for sampling."""
        limit, seed = (
            self.memory_limit if memory_limit is None else memory_limit,
            self._solver.seed if seed is None else seed,
        )
        if not all(isinstance(number, int | np.integer) and number >= 0 for number in (limit, seed)):
            raise QueryError(f"The memory limit is {limit!r} and the seed {seed!r}; use whole numbers from 0 up.")
        other = copy.copy(self)
        other._solver = Solver(self.space, self.parents, self.tables, limit, seed)
        return other

    def with_cells(self, cells: Array, reused: bool = False) -> "Network":
        """For exact queries, few unless `reused`: the same network with other numbers in its flat tables."""
        other = copy.copy(self)
        other.tables = self.tables._replace(cells=cells)
        other._solver = Solver(self.space, self.parents, other.tables, self.memory_limit, self._solver.seed, reused)
        return other

    def sibling(self, variables: Iterable[Variable], reused: bool = False) -> "Network":
        """For few queries unless `reused`: a network of other variables, with this one's options."""
        other = Network(variables)
        other._solver = Solver(other.space, other.parents, other.tables, self.memory_limit, self._solver.seed, reused)
        return other

    def simplified(self, threshold: float) -> "Network":
        """An approximation without the links that are weaker than `threshold`. Their average effect stays."""
        if not 0 <= threshold <= 1:
            raise QueryError(f"The threshold for weak links is {threshold!r}; use a number between 0 and 1.")
        priors = self.posteriors()
        variables = without_weak_links(self.variables, threshold, lambda name: priors.vector(self.index[name]))
        return self.sibling(variables, reused=True)

    def encode(self, evidence: Findings | Evidence | None) -> Evidence:
        """Check findings and turn them into weights, which several queries can then share."""
        if isinstance(evidence, Evidence):
            return evidence
        return self.space.encode({} if evidence is None else evidence, self._posterior)

    def _posterior(self, evidence: Evidence, node: int) -> Array:
        return self.posteriors_for(evidence, [node], exact=True).vector(node)

    def _nodes(self, names: Names) -> list[int]:
        return list(dict.fromkeys(map(self.space.node, [names] if isinstance(names, str) else names)))

    def posteriors(self, evidence: Findings | Evidence | None = None, *, exact: bool = False) -> Posteriors:
        """P(variable | evidence) for every variable."""
        return self._solver.posteriors(self.encode(evidence), exact)

    def posteriors_for(self, evidence: Evidence, nodes: Sequence[int], *, exact: bool = False) -> Posteriors:
        """The same, but only these are worked out at once, and the others if they are read."""
        return self._solver.posteriors(evidence, exact, nodes)

    def posteriors_batch(
        self, frame: "pd.DataFrame", *, exact: bool = False, threads: int | None = None
    ) -> "pd.DataFrame":
        """The posteriors of many cases: a row of state names each, blank where unobserved. Repeats are solved once.

        The result has the frame's index and a column for each (variable, state). All cores work unless told otherwise.
        """
        return solve_frame(self._solver, frame, exact, threads)

    def posteriors_of_each(self, cases: Sequence[Evidence], *, exact: bool = False) -> list[Posteriors | None]:
        """The batch path for encoded evidence. None stands for a case that raises an error when asked alone."""
        return solve_many(self._solver, cases, exact, None)

    def posteriors_of_weights(self, weights: Array, states: Array) -> Array:
        """The batch path for a row of weights per case: the posteriors of some states, or NaN for a case that fails."""
        return solve_weights(self._solver, weights, states)

    def joint_posteriors(
        self, evidence: Evidence, sets: Sequence[Sequence[int]], known: Posteriors | None = None
    ) -> tuple[list[Array], bool]:
        """Each set's joint posterior, and whether they are exact. `known` may hold a sample to reuse."""
        if not sets:
            return [], True
        if known is None or known.exact:
            with suppress(TooLargeError):
                return joint_posteriors(self.tables, evidence.weights, sets, self.memory_limit), True
        sample = (known.sample if known else None) or self._solver.sample(evidence)
        return [sample.joint(nodes) for nodes in sets], False

    def boundaries(self, evidence: Evidence, sets: Sequence[Sequence[int]], among: set[int]) -> list[list[int]]:
        return boundaries(self.tables, self.parents, evidence.weights, sets, among)

    def log_evidence(self, evidence: Findings | Evidence | None = None, *, exact: bool = False) -> float:
        """ln P(evidence), with a likelihood's weights as given. A sampled one has a `standard_error`."""
        return self._solver.log_evidence(self.encode(evidence), exact)[0]

    def log_weight(self, weights: Array) -> float:
        """The log evidence of bare weights, which is -inf for impossible ones."""
        return self._solver.log_weight(weights)

    def mpe(self, evidence: Findings | Evidence | None = None, *, exact: bool = False) -> Explanation:
        """The most probable explanation: the states of all variables that maximise their joint with the evidence."""
        evidence, solver = self.encode(evidence), self._solver
        try:
            log_joint, states, proven = most_probable(
                self.tables, evidence.weights, solver.everything, solver.memory_limit
            )
        except TooLargeError:
            if exact:
                raise
            (log_joint, states), proven = solver.sample(evidence).likeliest(), False
        log_joint = solver.checked(evidence, log_joint)
        _demand(exact, proven)
        return Explanation(self.space.named(states), log_joint, proven)

    def map(
        self, evidence: Findings | Evidence | None, over: Names, top: int = 1, *, exact: bool = False
    ) -> list[Assignment]:
        """Marginal MAP: the `top` likeliest joint states of the variables `over`, with all others summed out."""
        nodes, evidence = self._nodes(over), self.encode(evidence)
        reference = dict.fromkeys(nodes, 0)
        parts = self._rank(evidence, reference, top, exact)
        parts = [self._solver.sample(evidence).rank(reference, top, flags=False)] if parts is None else parts
        proven, variables, ranked = all(part.exact for part in parts), [self.variables[node] for node in nodes], []
        for choice in combine(parts, top):
            chosen = choice.states(parts)
            ranked.append(
                (-choice.log_probability, [chosen[node] for node in nodes], choice.ties, choice.standard_error(parts))
            )
        return [
            Assignment({v.name: v.states[k] for v, k in zip(variables, states)}, math.exp(-loss), ties, proven, error)
            for loss, states, ties, error in sorted(ranked)[:top]
        ]

    def rank_abnormal(
        self, evidence: Evidence, nodes: Sequence[int], top: int, known: Posteriors | None, exact: bool
    ) -> list[Part]:
        """Marginal MAP over whether each node is abnormal (1) or normal (0), by independent parts.

        A part's reference is the assignment in which all its nodes are normal. `known` may hold a sample to reuse.
        """
        normal = {node: self.space.state(node, self.variables[node].normal) for node in nodes}
        asked = {self._flags.get(node, node): node for node in nodes}
        reference = {key: normal[node] if key == node else 0 for key, node in asked.items()}
        sample = known.sample if known else None
        if sample or (parts := self._rank(evidence, reference, top, exact)) is None:
            return [(sample or self._solver.sample(evidence)).rank(normal, top, flags=True)]
        return [
            replace(
                part,
                nodes=[asked[key] for key in part.nodes],
                states=[[int(state != reference[key]) for key, state in zip(part.nodes, row)] for row in part.states],
            )
            for part in parts
        ]

    def _rank(self, evidence: Evidence, reference: Mapping[int, int], top: int, exact: bool) -> list[Part] | None:
        """The searched parts, or None when only sampling can answer."""
        states = np.full(len(self.tables.restricted), -1)
        states[list(reference)] = list(reference.values())
        try:
            log_evidence, parts = rank(
                Question(self.tables, evidence.weights, states, checked_top(top), self.memory_limit)
            )
        except TooLargeError:
            if exact or not reference:
                raise
            return None
        self._solver.checked(evidence, log_evidence)
        _demand(exact, all(part.exact for part in parts))
        return parts

    def d_separated(self, first: Names, second: Names, given: Names = ()) -> bool:
        """Whether the links alone make two variables, or sets of them, independent once `given` are observed."""
        return d_separated(self.parents, self.children, *(set(self._nodes(names)) for names in (first, second, given)))


def _demand(exact: bool, proven: bool) -> None:
    if exact and not proven:
        raise TooLargeError("The search ran out of budget before its best answer was proven; allow an inexact one.")


def checked_top(top: int) -> int:
    if not isinstance(top, int | np.integer) or not 1 <= top <= MOST_ASSIGNMENTS:
        raise QueryError(f"top is {top!r}; use a whole number from 1 to {MOST_ASSIGNMENTS:,}.")
    return int(top)
