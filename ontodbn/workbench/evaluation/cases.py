"""Draw cases from a model, with their true faults."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

import numpy as np

from ontodbn.bayes.sampling import rows_given
from ontodbn.compiler import Compiled
from ontodbn.errors import QueryError
from ontodbn.jit import Array
from ontodbn.learn.cases import UNSEEN, Cases

MOST_CELLS = 2**28  # cases times variables
MACHINE_CASES, FAULTS, FEWEST_CASES = 20_000, 1000, 50  # the least that is simulated by default
PLANTED = 0.5  # the share of simulated cases that are given a fault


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
