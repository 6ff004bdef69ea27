"""Cases whose true faults are known, and how to draw them from a model."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

import numpy as np

from ontodbn.bayes.sampling import rows_given
from ontodbn.compiler import Compiled
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.errors import QueryError
from ontodbn.jit import Array

UNSEEN = -1
STATES_PER_BATCH, FIRST_BATCH, SECONDS_PER_BATCH = 2**22, 16, 1.0
MOST_CELLS = 2**28  # cases times variables
MACHINE_CASES, FAULTS, FEWEST_CASES = 20_000, 1000, 50  # the least that is simulated by default
PLANTED = 0.5  # the share of simulated cases that are given a fault


@dataclass(frozen=True)
class Cases:
    """`states` holds what each variable was seen to be, which replaces what the detectors made of the readings."""

    model: Compiled
    states: dict[int, Array]  # by variable: a state's place in each case, or UNSEEN
    truth: Array  # [case, fault]: whether it is present
    shares: Array  # how much each case counts; 0 for a row without labels
    sensing: Sensing | None = None
    origin: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def observed(self) -> list[int]:
        sensed = self.sensing.variables if self.sensing else []
        return sorted({*self.states, *(self.model.network.index[name] for name in sensed)})

    def batches(self) -> Iterator[tuple[Array, Array]]:
        """Some of the cases that count, with their evidence as [case, state]. Slow ones come few at a time."""
        network, counted = self.model.network, np.flatnonzero(self.shares)
        base = network.encode(self.model.standing).weights
        size = FIRST_BATCH
        while len(counted):
            rows, counted, start = counted[:size], counted[size:], time.perf_counter()
            weights = self.sensing.weights(network, base, rows) if self.sensing else np.tile(base, (len(rows), 1))
            for node, states in self.states.items():
                own, seen = weights[:, network.space.span(node)], states[rows, None]
                np.copyto(own, seen == np.arange(own.shape[1]), where=seen != UNSEEN)
            yield rows, weights
            growth = min(SECONDS_PER_BATCH / (time.perf_counter() - start), 16)
            size = max(min(int(size * growth), STATES_PER_BATCH // len(base)), FIRST_BATCH)


class Simulation:
    """Draws from the model given its standing findings, with a fault planted in half of them so that rare ones show.

    A case's share is its probability under the model over that under the whole mixture of planted and plain draws
    (defensive importance sampling). So it never passes 2, however many machines there are.
    """

    def __init__(self, model: Compiled, machines: int, count: int | None, seed: int) -> None:
        network, self._model = model.network, model
        normal = {node: network.space.state(node, network.variables[node].normal) for node in model.faults}
        posteriors, most = network.posteriors(model.standing), MOST_CELLS // len(network.variables)
        priors = np.array([np.delete(posteriors.vector(node), state).sum() + 1e-300 for node, state in normal.items()])
        if count is None:
            count = min(int(max(MACHINE_CASES / machines, FAULTS / (PLANTED + priors.sum()), FEWEST_CASES)), most)
        if not all(isinstance(each, int | np.integer) for each in (count, seed)) or seed < 0 or not 2 <= count <= most:
            raise QueryError(f"{count!r} cases with seed {seed!r} cannot be drawn; use 2 to {most:,}, and seed 0 up.")
        # Faults are planted half evenly, for their rows of confusions, and half by prior, for the totals.
        picks = dict(zip(normal, PLANTED * (1 / len(priors) + priors / priors.sum()) / 2))
        rng, self._states = np.random.default_rng(seed), dict[int, Array]()
        planted = rng.choice([UNSEEN, *picks], count, p=[1 - PLANTED, *picks.values()])
        mixture, log_fit = np.full(count, 1 - PLANTED), np.zeros(count)
        for node in TopologicalSorter(dict(enumerate(network.parents))).static_order():
            variable = network.variables[node]
            rows = np.array(rows_given(variable, [self._states[parent] for parent in network.parents[node]], count))
            if variable.name in model.standing:
                state = network.space.state(node, model.standing[variable.name])
                self._states[node] = np.full(count, state, np.int16)
                with np.errstate(divide="ignore"):
                    log_fit += np.log(rows[state])
                mixture += picks.get(node, 0)
                continue
            if node in picks:
                chance = np.delete(rows, normal[node], axis=0).sum(0)
                rows[normal[node], (planted == node) & (chance > 0)] = 0
            cumulative = rows.cumsum(0)
            states = self._states[node] = (cumulative[:-1] <= rng.random(count) * cumulative[-1]).sum(0, np.int16)
            if node in picks:  # where its causes rule a fault out, planting it changes nothing
                mixture += picks[node] * np.divide(states != normal[node], chance, np.ones(count), where=chance > 0)
        if np.isinf(log_fit.max()):
            raise QueryError("No simulated case fits the model's standing findings; draw more cases.")
        self._shares = np.exp(log_fit - log_fit.max()) / mixture
        self._truth = np.column_stack([self._states[node] != state for node, state in normal.items()])

    def observing(self, nodes: Iterable[int]) -> Cases:
        return Cases(self._model, {node: self._states[node] for node in nodes}, self._truth, self._shares)
