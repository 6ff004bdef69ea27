"""What each link that a model lacks would gain in log-likelihood, while all other numbers stay.

With a link of strength s, a case's probability is 1 + s u times what it was. Most of the work is to find each u.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ontodbn.bayes import NoisyMax
from ontodbn.bayes.structure import reach
from ontodbn.compiler.assets import Asset
from ontodbn.compiler.links import Link
from ontodbn.compiler.overrides import naming
from ontodbn.compiler.terms import Term
from ontodbn.jit import Array
from ontodbn.learn.em import Fit
from ontodbn.learn.numbers import Numbers
from ontodbn.learn.samples import Batch
from ontodbn.ontology import ODB, RDF
from ontodbn.ontology.turtle import Description

STRENGTHS = np.geomspace(0.005, 0.99, 24)
CAUSES = {
    "symptom": ("fault", "condition"),
    "fault": ("fault", "condition"),
    "variable": ("fault", "condition", "variable"),
}


class Candidate(NamedTuple):
    cause: Term
    effect: Term
    state: str
    cause_state: str | None  # for a cause that has no normal state

    def facts(self, strength: float) -> Description:
        link = Link(self.cause, self.effect, None, None, self.cause_state, self.state, None, self.cause.source)
        return [(RDF.type, ODB.Link), *naming(link), (ODB.hasCondPr, strength), (ODB.basis, ODB.Learned)]

    @property
    def names(self) -> tuple[str, str, str, str | None]:
        return self.cause.name, self.effect.name, self.state, self.cause_state


def screen(
    numbers: Numbers,
    batches: Sequence[Batch],
    fit: Fit,
    effects: Collection[str] | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> dict[Candidate, float]:
    """Each candidate's gain at the best of STRENGTHS, over all assets."""
    sums: dict[Candidate, Array] = defaultdict(lambda: np.zeros(len(STRENGTHS)))
    for done, batch in enumerate(batches):
        own = _Screen(numbers, batch, fit.values)
        for place, element in enumerate(batch.elements):
            on_progress((done + place / len(batch.elements)) / len(batches))
            if effects is None or element.term.name in effects:
                for candidate, gains in own.gains(place):
                    sums[candidate] += gains
    return {candidate: float(gains.max()) for candidate, gains in sums.items()}


def counts(numbers: Numbers, batches: Sequence[Batch], fit: Fit, candidate: Candidate) -> Array:
    """The cases with the cause, those of them that showed the effect, and those that would by the other causes."""
    sums = np.zeros(3)
    for batch in batches:
        own = _Screen(numbers, batch, fit.values)
        for place in (place for place, element in enumerate(batch.elements) if element.term == candidate.effect):
            sums += own.counts(place, candidate)
    return sums


class _Screen:
    """One batch's share. An effect is known by its `place` in the batch, and its states by their rank in severity."""

    def __init__(self, numbers: Numbers, batch: Batch, values: Array) -> None:
        self._numbers, self._batch, self._values, self._shares = numbers, batch, values, batch.shares.sum(0)
        self._pairs = cache(
            lambda cause, effect: set(numbers.model.plant.pairs(cause.assets, effect.assets, None, None))
        )
        possible = batch.weights > 0
        self._certain = possible & (np.add.reduceat(possible, batch.starts[:-1], 1) == 1)[:, batch.owner]

    def gains(self, place: int) -> Iterator[tuple[Candidate, Array]]:
        """Where the effect was absent, u is −P(cause | all findings), and one query a case serves every effect."""
        if not (causes := self._causes(place)):
            return
        term, severity = self._batch.elements[place].term, self._severity(place)
        absent = self._certain[:, self._batch.starts[place] + severity[0]]
        joints, seen = self._joints(place, rows := self._observed(place) & ~absent)
        for cause, cause_state, acting in causes:
            joint, losses = joints[..., acting].sum(-1).T, self._losses(acting)[self._batch.starts[place] + severity[0]]
            for rank in range(1, len(severity)):
                slopes = (joint[:, :rank] * (seen[:, [rank]] - seen[:, :rank])).sum(1)
                gains = self._shares[rows] @ _log_ratios(slopes) + losses
                yield Candidate(cause, term, term.states[severity[rank]], cause_state), gains

    def counts(self, place: int, candidate: Candidate) -> Array:
        sums, rank = np.zeros(3), self._severity(place).index(candidate.effect.states.index(candidate.state))
        for cause, cause_state, acting in self._causes(place):
            if (cause, cause_state) == (candidate.cause, candidate.cause_state):
                joints, seen = self._joints(place, rows := self._observed(place))
                present = (joint := joints[..., acting].sum(-1).T) * seen
                alone = joint[:, rank] / np.maximum(joint.sum(1), 1e-300)
                sums += self._shares[rows] @ np.column_stack([present.sum(1), present[:, rank], present.sum(1) * alone])
        return sums

    @cached_property
    def _losses(self) -> Callable[[tuple[int, ...]], Array]:
        """For a cause's acting states, as [state, strength]: the gains over the cases that are certain of a state."""
        posteriors, shares = self._batch.posteriors(self._values, self._batch.weights), self._certain.T * self._shares
        return cache(lambda acting: shares @ _log_ratios(-posteriors[:, acting].sum(1)))

    def _observed(self, place: int) -> Array:
        return np.asarray((self._batch.weights[:, slice(*self._batch.starts[place : place + 2])] < 1).any(1))

    def _severity(self, place: int) -> list[int]:
        gate = self._numbers.model.network.variables[self._batch.nodes[place]].distribution
        term = self._batch.elements[place].term
        if isinstance(gate, NoisyMax):
            return list(gate.severity)
        return [term.states.index(each) for each in (term.normal or "", *term.abnormal)]

    def _causes(self, place: int) -> list[tuple[Term, str | None, tuple[int, ...]]]:
        """Each possible cause, the state that its link would name, and the batch's states in which it would act."""
        batch, found = self._batch, []
        if self._observed(place).any() and (batch.counted & self._numbers.marked({batch.nodes[place]})).any():
            for other, state in self._allowed(place):
                cause, start = batch.elements[other].term, batch.starts[other]
                acting = tuple(start + cause.states.index(each) for each in ([state] if state else cause.abnormal))
                found.append((cause, state, acting))
        return found

    def _allowed(self, place: int) -> Iterator[tuple[int, str | None]]:
        """The causes that a plain link would join to this variable, with no cycle, into a gate that takes one more."""
        model, batch = self._numbers.model, self._batch
        effect, node = batch.elements[place], batch.nodes[place]
        takes_more = isinstance(model.network.variables[node].distribution, NoisyMax) or not effect.causes
        if not takes_more or effect.numbers.predicate == ODB.hasTable or effect.term.normal is None:
            return
        linked, below = {cause.link.cause for cause in effect.causes}, reach(model.network.children, [node])
        for other in self._near(effect.asset):
            cause = batch.elements[other]
            possible = cause.kind in CAUSES.get(effect.kind, ()) and batch.nodes[other] not in below
            if (
                possible
                and cause.term not in linked
                and (cause.asset, effect.asset) in self._pairs(cause.term, effect.term)
            ):
                yield from ((other, state) for state in ([None] if cause.term.normal else cause.term.states))

    def _near(self, asset: Asset) -> Sequence[int]:
        """A plain link stays within a whole, unless one end has no asset."""
        if asset is None:
            return range(len(self._batch.elements))
        wholes = (None, *self._numbers.model.plant.wholes(asset))
        return sorted({place for whole in wholes for place in self._within[whole]})

    @cached_property
    def _within(self) -> dict[Asset, list[int]]:
        places = defaultdict(list)
        for place, element in enumerate(self._batch.elements):
            for whole in self._numbers.model.plant.wholes(element.asset) if element.asset else [None]:
                places[whole].append(place)
        return places

    def _joints(self, place: int, rows: Array) -> tuple[Array, Array]:
        """P(the effect's rank, a state | the other findings) as [rank, case, state], over P(the effect's finding |
        those); and that finding, as [case, rank].
        """
        batch, severity = self._batch, self._severity(place)
        weights, span = batch.weights[rows], slice(*batch.starts[place : place + 2])
        seen, joints = weights[:, span].copy(), np.zeros((len(severity), *weights.shape))
        if not rows.any():
            return joints, seen
        weights[:, span] = 1
        chances = (marginals := batch.posteriors(self._values, weights))[:, span]
        for joint, state in zip(joints, severity[:-1]):
            weights[:, span] = np.arange(len(severity)) == state
            if (possible := chances[:, state] > 0).any():
                joint[possible] = chances[possible, state, None] * batch.posteriors(self._values, weights[possible])
        joints[-1] = np.maximum(marginals - joints.sum(0), 0)
        return joints / np.maximum((chances * seen).sum(1, keepdims=True), 1e-300), seen[:, severity]


def _log_ratios(slopes: Array) -> Array:
    """ln(1 + s u), as [case, strength]."""
    return np.asarray(np.log1p(np.outer(np.maximum(slopes, -1), STRENGTHS)))
