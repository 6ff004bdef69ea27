"""The independent parts of a plant, each as a small model, so that work on one does not grow with the rest."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from ontodbn.bayes import Network
from ontodbn.bayes.structure import reach
from ontodbn.signals.detectors import Detector

if TYPE_CHECKING:
    from ontodbn.compiler.translator import Compiled

MOST_UNIONS = 32  # models of several parts that are kept


class Parts:
    """No link leads from one part to another. Machines stay whole, and so do the detectors that share readings.

    A check or an action lies on one asset, and so in one part.
    """

    def __init__(self, whole: "Compiled") -> None:
        self._whole, self.nodes = whole, _connected(whole)
        self._part_of = {node: part for part, nodes in enumerate(self.nodes) for node in nodes}
        self._detectors: dict[int, list[tuple[int, int, Detector]]] = defaultdict(list)
        for number, declaration in enumerate(whole.declarations):
            for place, detector in enumerate(declaration.copies):
                self._detectors[self.holding(detector.variable)].append((number, place, detector))
        self._single, self._union = cache(self._build), lru_cache(MOST_UNIONS)(self._build)

    def holding(self, name: str) -> int:
        """The number of a variable's part."""
        return self._part_of[self._whole.network.space.node(name)]

    def model(self, parts: Iterable[int]) -> "Compiled":
        """These parts together. None stands for all."""
        if len(chosen := frozenset(parts)) in (0, len(self.nodes)):
            return self._whole
        return self._single(chosen) if len(chosen) == 1 else self._union(chosen)

    def _build(self, parts: frozenset[int]) -> "Compiled":
        """Everything keeps its order, by which ties are ranked."""
        whole, nodes = self._whole, sorted(node for part in parts for node in self.nodes[part])
        network, copies = Network(whole.network.variables[node] for node in nodes), defaultdict(list)
        for number, _, detector in sorted(each for part in parts for each in self._detectors.get(part, ())):
            copies[number].append(detector)
        return replace(
            whole,
            network=network,
            elements=[whole.elements[node] for node in nodes],
            standing={name: whole.standing[name] for name in network.index if name in whole.standing},
            declarations=[replace(whole.declarations[number], copies=own) for number, own in copies.items()],
            part_of=whole,
        )


def _connected(model: "Compiled") -> list[list[int]]:
    network, readers = model.network, defaultdict(list)
    for detector in model.detectors:
        for measurement in detector.measurements:
            readers[measurement.key].append(network.index[detector.variable])
    neighbours = [[*parents, *children] for parents, children in zip(network.parents, network.children)]
    for group in (*model.on_machine.values(), *readers.values()):
        for one, other in pairwise(group):
            neighbours[one].append(other)
            neighbours[other].append(one)
    parts, done = [], set[int]()
    for node in range(len(neighbours)):
        if node not in done:
            parts.append(sorted(reach(neighbours, [node])))
            done.update(parts[-1])
    return parts
