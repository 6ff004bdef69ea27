"""Choose how to get posteriors: by a fixed circuit, by a plan made for the evidence, or by sampling."""

import math
from collections.abc import Iterable
from functools import cached_property, partial

import numpy as np

from ontodbn.bayes.circuit import EIGHT_LANES, ONE_LANE, Circuit, build_circuit, evaluate
from ontodbn.bayes.contradiction import contradiction
from ontodbn.bayes.distributions import Gate
from ontodbn.bayes.engine import sum_out
from ontodbn.bayes.evidence import Evidence, StateSpace
from ontodbn.bayes.results import UNKNOWN, Estimate, Posteriors
from ontodbn.bayes.sampling import Sample
from ontodbn.bayes.structure import Adjacency
from ontodbn.bayes.tables import Tables
from ontodbn.errors import TooLargeError
from ontodbn.jit import Array

# Planning a query takes about as long as running this much tape, plus so much for each node.
TAPE_PER_QUERY, TAPE_PER_NODE = 30_000, 500
LONGEST_TAPE = 200_000
LANE_GAIN = 6  # how much more tape the same time runs, per case, in eight lanes


class Solver:
    def __init__(
        self, space: StateSpace, parents: Adjacency, tables: Tables, memory_limit: int, seed: int, reused: bool = True
    ) -> None:
        self.space, self.parents, self.tables, self.memory_limit, self.seed = space, parents, tables, memory_limit, seed
        self._reused = reused  # else a circuit would not repay its building

    def mask(self, nodes: Iterable[int]) -> Array:
        mask = np.zeros(len(self.tables.restricted), bool)
        mask[list(nodes)] = True
        return mask

    @cached_property
    def everything(self) -> Array:
        return np.arange(len(self.tables.restricted)) < len(self.parents)

    @cached_property
    def eager(self) -> Array:
        """The variables whose posteriors are always worked out: all but the childless gates of several parents."""
        gates = self.mask(
            n for n, v in enumerate(self.space.variables) if len(v.parents) > 1 and isinstance(v.distribution, Gate)
        )
        return np.asarray(
            self.everything & ~gates | self.mask(parent for parents in self.parents for parent in parents)
        )

    def _circuit(self, gain: int) -> Circuit | None:
        longest = self._reused * gain * min(TAPE_PER_QUERY + TAPE_PER_NODE * len(self.everything), LONGEST_TAPE)
        # A row of tape, and its cells in every lane, take under 100 bytes.
        return build_circuit(
            self.tables, self.everything, len(self.space.owner), min(longest, self.memory_limit // 100)
        )

    @cached_property
    def _single_circuit(self) -> Circuit | None:
        return self._circuit(1)

    @cached_property
    def batch_circuit(self) -> Circuit | None:
        return self._single_circuit or self._circuit(LANE_GAIN)

    def posteriors(self, evidence: Evidence, exact: bool, first: Iterable[int] | None = None) -> Posteriors:
        if solved := self._by_circuit(evidence.weights):
            return Posteriors(self.space, solved[0], solved[1] + evidence.log_scale)
        return self.planned(evidence, exact, self.eager if first is None else self.mask(first))

    def _by_circuit(self, weights: Array) -> tuple[Array, float] | None:
        """The posteriors and the log weight, if the network has a circuit and that can tell."""
        if circuit := self._single_circuit:
            values = np.empty((1, len(weights)))
            if not math.isnan(log_value := evaluate(circuit, weights[None], values, ONE_LANE).item()):
                return values[0], log_value
        return None

    def log_weight(self, weights: Array) -> float:
        if solved := self._by_circuit(weights):
            return solved[1]
        try:
            return sum_out(self.tables, weights, self.mask([]), self.memory_limit)
        except TooLargeError:
            return self.sample(Evidence(weights)).log_evidence

    def planned(self, evidence: Evidence, exact: bool, wanted: Array) -> Posteriors:
        values = np.full(len(evidence.weights), UNKNOWN)
        complete = partial(self._complete, evidence, values, exact)
        try:
            return Posteriors(self.space, values, self.sum_out(evidence, wanted, values), complete)
        except TooLargeError:
            pass
        log_evidence, sample = self.log_evidence(evidence, exact, values)
        return Posteriors(self.space, values, log_evidence, complete, sample)

    def log_evidence(self, evidence: Evidence, exact: bool, values: Array | None = None) -> tuple[float, Sample | None]:
        """Only what lies upstream of the evidence is solved, which may fit in memory where the whole does not."""
        try:
            return self.sum_out(evidence, self.mask([]), values), None
        except TooLargeError:
            if exact:
                raise
        sample = self.sample(evidence)
        return Estimate(sample.log_evidence + evidence.log_scale, sample.log_evidence_error), sample

    def _complete(self, evidence: Evidence, values: Array, exact: bool, node: int) -> Sample | None:
        """Fill in all the missing posteriors, or else just one. A sample is returned when not even that fits."""
        for wanted in (self.everything, self.mask([node])):
            try:
                self.sum_out(evidence, wanted, values)
                return None
            except TooLargeError:
                if exact and wanted is not self.everything:
                    raise
        return self.sample(evidence)

    def solve_rows(self, weights: Array, values: Array) -> Array:
        """Each case's log value, with its posteriors in `values`; NaN for one that needs a plan of its own."""
        circuit = self.batch_circuit
        return evaluate(circuit, weights, values, EIGHT_LANES) if circuit else np.full(len(weights), np.nan)

    def sample(self, evidence: Evidence) -> Sample:
        return Sample(self.space, self.parents, self.tables, evidence.weights, self.seed, self.memory_limit)

    def sum_out(self, evidence: Evidence, wanted: Array, values: Array | None = None) -> float:
        return self.checked(evidence, sum_out(self.tables, evidence.weights, wanted, self.memory_limit, values))

    def checked(self, evidence: Evidence, log_value: float) -> float:
        """A log value in the findings' own scale, or the error that says why they are impossible."""
        if log_value > -math.inf:
            return log_value + evidence.log_scale
        raise contradiction(self.space, evidence, self._is_possible)

    def _is_possible(self, weights: Array) -> bool:
        try:
            return sum_out(self.tables, weights, self.mask([]), self.memory_limit) > -math.inf
        except TooLargeError:
            return True  # the zeros alone showed no clash, and more cannot be known
