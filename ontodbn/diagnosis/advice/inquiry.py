"""Further questions about one set of findings."""

from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ontodbn.bayes import Evidence, Network, Posteriors
from ontodbn.bayes.excerpts import Cutter, Excerpt
from ontodbn.bayes.structure import reach
from ontodbn.diagnosis.findings import Observations
from ontodbn.errors import QueryError
from ontodbn.jit import Array

FEW_VARIABLES = 200  # a network of no more is asked as a whole


@dataclass(frozen=True)
class Constraints:
    """What the person can do. `cannot` names checks, or variables, that are out of reach."""

    per: Literal["cost", "hours"] = "cost"
    shutdown: bool = False
    cannot: Collection[str] = ()

    def __post_init__(self) -> None:
        if self.per not in ("cost", "hours"):
            raise QueryError(f"Checks cannot be ranked per {self.per!r}; use 'cost' or 'hours'.")


class Inquiry:
    """The findings with the network that judged them, which an approximate method may have simplified."""

    def __init__(self, seen: Observations, network: Network, posteriors: Posteriors, limits: Constraints) -> None:
        self.limits = limits
        self.seen, self.model, self.network, self.posteriors = seen, seen.model, network, posteriors
        self._excerpt, self._abnormal = Excerpt.whole(network, seen.evidence), set(seen.abnormal)
        self._faults: Collection[int] = self.model.faults
        self._left_out: dict[int, Posteriors] = {}

    @cached_property
    def _cutter(self) -> Cutter:
        return Cutter(self.network, self.seen.evidence)

    def around(self, abnormal: Collection[int], faults: Collection[int]) -> "Inquiry":
        """For questions about these findings and faults, their causes and the faults' effects, at the cost of those."""
        if len(self.network.variables) <= FEW_VARIABLES or not self.posteriors.exact or not (abnormal or faults):
            return self
        cutter, near, network = self._cutter, copy(self), self.model.network
        near._excerpt = cutter.around(reach(network.children, faults) | reach(network.parents, [*abnormal, *faults]))
        near._faults, near._left_out = faults, {}
        return near

    def without(self, finding: int, node: int) -> Array:
        """The posterior of a fault, or of the finding's own variable, with that finding left out."""
        excerpt = self._excerpt
        if finding not in self._left_out:
            wanted = excerpt.placed([finding, *self._faults])
            self._left_out[finding] = excerpt.network.posteriors_for(excerpt.without([finding]), wanted)
        return self._left_out[finding].vector(excerpt.places[node])

    def log_weights(self, suspects: Sequence[int], worlds: Iterable[Collection[int]]) -> Callable[..., list[float]]:
        """A function of some findings to leave out. But for a constant, it gives each world's ln P(the others, it).

        A world is the set of the suspects that are faulty.
        """
        excerpt = self._excerpt
        masks = [excerpt.exactly(suspects, each) for each in worlds]

        def logs(*left_out: int) -> list[float]:
            weights = excerpt.without(left_out).weights
            return [excerpt.network.log_weight(weights * mask) for mask in masks]

        return logs

    def joints(self, sets: Sequence[Sequence[int]]) -> tuple[list[Array], bool]:
        """Each set's joint posterior, and whether they are exact."""
        excerpt = self._excerpt
        known = self.posteriors if excerpt.network is self.network else None
        return excerpt.network.joint_posteriors(Evidence(excerpt.weights), list(map(excerpt.placed, sets)), known)

    def joints_if(self, sets: Sequence[Sequence[int]], suspects: Sequence[int], faulty: Collection[int]) -> list[Array]:
        """The same, if exactly the `faulty` among the suspects are abnormal."""
        excerpt = self._excerpt
        weights = excerpt.weights * excerpt.exactly(suspects, faulty)
        return excerpt.network.joint_posteriors(Evidence(weights), list(map(excerpt.placed, sets)))[0]

    def boundaries(self, sets: Sequence[Sequence[int]], among: Iterable[int]) -> list[list[int]]:
        """For each set, those of `among` that it depends on directly."""
        excerpt = self._excerpt
        placed = list(map(excerpt.placed, sets))
        found = excerpt.network.boundaries(Evidence(excerpt.weights), placed, set(excerpt.placed(among)))
        return [[excerpt.nodes[place] for place in each] for each in found]

    def chance(self, node: int, without: int | None = None) -> float:
        """That a variable is abnormal, perhaps without one finding."""
        variable = self.network.variables[node]
        vector = self.posteriors.vector(node) if without is None else self.without(without, node)
        return float(sum(p for state, p in zip(variable.states, vector.tolist()) if state != variable.normal))

    def findings_around(self, faults: Collection[int]) -> list[int]:
        """The findings on these faults, their causes and their effects, the abnormal ones first."""
        near = reach(self.model.network.children, faults) | reach(self.model.network.parents, faults)
        return sorted(filter(self.seen.__contains__, near), key=lambda node: (node not in self._abnormal, node))
