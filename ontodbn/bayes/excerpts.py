"""Cut out the part of a network that bears on some variables, so that many queries about them cost no more than it.

Dependence ends at an observed parent, at a variable with no finding at or below it, and at an absent noisy-OR
finding, which is a separate weight on each of its causes.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self, cast

import numpy as np

from ontodbn.bayes.distributions import NoisyMax, Table
from ontodbn.bayes.evidence import Evidence
from ontodbn.bayes.network import Network
from ontodbn.bayes.reduction import TINY, reduce
from ontodbn.jit import Array

LARGEST_SHARE = 0.25  # of a network's variables; a larger excerpt would not repay its building


@dataclass(frozen=True)
class Excerpt:
    """Its posteriors are the whole network's, and its log evidence differs from the whole's by a constant."""

    network: Network
    nodes: Sequence[int]  # in the whole network
    places: Mapping[int, int] | range  # of those in the excerpt
    weights: Array
    outside: Array  # the share of the weights that stands for findings outside the excerpt

    @classmethod
    def whole(cls, network: Network, evidence: Evidence) -> Self:
        nodes = range(len(network.variables))
        return cls(network, nodes, nodes, evidence.weights, np.ones(len(evidence.weights)))

    def placed(self, nodes: Iterable[int]) -> list[int]:
        return [self.places[node] for node in nodes]

    def without(self, nodes: Iterable[int]) -> Evidence:
        """The evidence without the findings on these variables."""
        weights = self.weights.copy()
        for span in map(self.network.space.span, self.placed(nodes)):
            weights[span] = self.outside[span]
        return Evidence(weights)

    def exactly(self, nodes: Iterable[int], abnormal: Collection[int]) -> Array:
        """The weights that hold these variables normal, but for the `abnormal` among them."""
        layout, mask = self.network.space.layout, np.ones(len(self.weights))
        for node in nodes:
            start, states = layout[(variable := self.network.variables[self.places[node]]).name]
            mask[start : start + len(states)] = [(state != variable.normal) == (node in abnormal) for state in states]
        return mask


class Cutter:
    def __init__(self, network: Network, evidence: Evidence) -> None:
        self._network, self._evidence, tables, count = network, evidence, network.tables, len(network.variables)
        starts, quiet = tables.state_start[:count].astype(int), tables.quiet[:count]
        settled = np.add.reduceat(evidence.weights > 0, starts) == 1
        folded = settled & (quiet >= 0) & (evidence.weights[starts + quiet] > 0)
        relevant = reduce(tables, evidence.weights, np.zeros(len(tables.quiet), bool)).relevant[:count]
        self._settled, self._folded, self._binding = settled.data, folded.data, (relevant & ~folded).data

    def around(self, asked: Collection[int]) -> Excerpt:
        """An excerpt for queries on these variables, with any of their own findings changed or left out."""
        network, inner = self._network, self._reached(asked)
        if inner is None:
            return Excerpt.whole(network, self._evidence)
        nodes = sorted(inner.union(*(network.parents[node] for node in inner)))
        outside = np.array([w for node in nodes for w in self._outside(node, asked)])
        if outside.min() < TINY:  # only the engine's own folding is safe from underflow
            return Excerpt.whole(network, self._evidence)
        excerpt = network.sibling(
            variable if node in inner else replace(variable, parents=(), distribution=_even(len(variable.states)))
            for node, variable in ((node, network.variables[node]) for node in nodes)
        )
        weights = np.concatenate([self._evidence.weights[network.space.span(node)] for node in nodes]) * outside
        return Excerpt(excerpt, nodes, {node: place for place, node in enumerate(nodes)}, weights, outside)

    def _reached(self, asked: Collection[int]) -> set[int] | None:
        """The variables whose distributions count, unless they are too many."""
        network, reached, frontier = self._network, set(asked), list(asked)
        while frontier and len(reached) <= LARGEST_SHARE * len(network.variables):
            node = frontier.pop()
            near = [parent for parent in network.parents[node] if not self._settled[parent]]
            if node in asked or not self._settled[node]:
                near += [child for child in network.children[node] if self._binding[child]]
            frontier += (new := set(near) - reached)
            reached |= new
        return None if frontier else reached

    def _outside(self, node: int, asked: Collection[int]) -> list[float]:
        """For each of a variable's states, the chance that it leaves its absent effects so."""
        network = self._network
        chances = [1.0] * len(network.variables[node].states)
        for child in network.children[node] if node in asked or not self._settled[node] else ():
            if self._folded[child] and child not in asked:
                gate = cast(NoisyMax, network.variables[child].distribution)
                quiet = gate.effects[network.parents[child].index(node)][:, gate.quiet_state].tolist()
                chances = [chance * each for chance, each in zip(chances, quiet)]
        return chances


@cache
def _even(size: int) -> Table:
    return Table(np.full(size, 1 / size))
