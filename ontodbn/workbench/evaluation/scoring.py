"""Judge diagnoses against the truth, one machine in one case at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ontodbn.bayes import Evidence, Posteriors
from ontodbn.bayes.excerpts import Cutter
from ontodbn.bayes.structure import reach
from ontodbn.compiler import Compiled
from ontodbn.errors import QueryError
from ontodbn.jit import Array
from ontodbn.learn.cases import Cases

DEEPEST = 5  # the longest list whose hit rate is given
FEW_MACHINES = 50  # up to which a batch of queries on the whole plant is quicker than an excerpt for each
TIED = 1e-9  # relative
EDGES = np.array([0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1])  # of the calibration's bins


class Machine(NamedTuple):
    """`rivals` are the faults that can cause any of its faults' `signs`, starting with its `own` ones."""

    own: Array
    rivals: Array
    signs: Array
    upstream: Array  # [sign, rival]


@dataclass(frozen=True)
class Solved:
    rows: Array
    weights: Array  # [case, state]
    truth: Array  # [case, fault]
    chances: Array  # [case, fault]
    log_evidence: Array
    abnormal: Array  # [case, variable]
    cutter: Callable[[int], Cutter]  # by case

    def scores(self, machine: Machine) -> Array:
        """[case, rival]: the probability of each that is upstream of an abnormal sign, and -1 for the others."""
        return np.where(self.abnormal[:, machine.signs] @ machine.upstream > 0, self.chances[:, machine.rivals], -1)


class Tally:
    """Counts of machines by case, and of faults by bin or kind. The last two kinds are ELSEWHERE and NO_FAULT."""

    def __init__(self, count: int, kinds: int) -> None:
        self.faulty, self.healthy, self.detected, self.false_alarms, self.silent, self.right = np.zeros((6, count))
        self.hits = np.zeros((count, DEEPEST))
        self.binned, self.predicted, self.present = np.zeros((3, count, len(EDGES) - 1))
        self.squared_errors = np.zeros(count)
        self.confusion, self.examples = np.zeros((kinds + 2, kinds + 2)), np.zeros(kinds + 2, int)


class Scorer:
    def __init__(self, model: Compiled) -> None:
        self._network, self._normal, self.exact = model.network, model.normal_slots, True
        self._faults = np.array(list(model.faults))
        self.machines = list(_machines(model))
        terms = [model.elements[node].term for node in model.faults]
        kinds = {term: place for place, term in enumerate(dict.fromkeys(terms))}
        self.kinds, self._kind = [term.name for term in kinds], np.array([kinds[term] for term in terms])
        owner = model.network.space.owner
        self._ailing = np.setdiff1d(np.flatnonzero(np.isin(owner, self._faults)), self._normal[self._faults])
        self._ailing_fault = np.searchsorted(self._faults, owner[self._ailing])

    def tally(self, cases: Cases, on_progress: Callable[[float], None], hits_only: bool = False) -> Tally:
        """`on_progress` is told the share of the cases in each batch."""
        tally, total = Tally(len(cases.shares), len(self.kinds)), int(np.count_nonzero(cases.shares))
        for rows, weights in cases.batches():
            solved = self._solve(cases, rows, weights)
            for machine in self.machines:
                _count_hits(tally, solved, machine)
            if not hits_only:
                self._count_the_rest(tally, solved, cases.shares[rows])
            on_progress(len(rows) / total)
        return tally

    def _distinct(self, weights: Array) -> tuple[list[Posteriors | None], Array]:
        """The posteriors under each distinct row of weights, and which is each row's."""
        keys: dict[bytes, int] = {}
        kinds = np.array([keys.setdefault(row.tobytes(), len(keys)) for row in weights])
        solved = self._network.posteriors_of_each(list(map(Evidence, weights[np.unique(kinds, return_index=True)[1]])))
        return solved, kinds

    def _solve(self, cases: Cases, rows: Array, weights: Array) -> Solved:
        distinct, kinds = self._distinct(weights)
        chances, log_evidence = [], []
        for kind, posteriors in enumerate(distinct):
            if posteriors is None:
                case = np.argmax(kinds == kind)
                try:
                    posteriors = self._network.posteriors(Evidence(weights[case]))
                except QueryError as error:
                    error.args = (f"{cases.origin}: in case {rows[case] + 1}: {error}",)
                    raise
            chances.append(np.bincount(self._ailing_fault, posteriors.of_states(self._ailing), len(self._faults)))
            log_evidence.append(posteriors.log_evidence)
            self.exact &= posteriors.exact
        abnormal = ((self._normal >= 0) & (weights[:, self._normal] < 1)).astype(np.float32)
        cutter = cache(lambda case: Cutter(self._network, Evidence(weights[case])))
        return Solved(
            rows, weights, cases.truth[rows], np.array(chances)[kinds], np.array(log_evidence)[kinds], abnormal, cutter
        )

    def _alarms(self, solved: Solved, machine: Machine, scores: Array) -> Array:
        """Whether at least one of a machine's suspects is faulty with a probability of a half or more.

        That lies between the greatest of their probabilities and the sum, so few cases need a query of their own.
        """
        alarms = scores.max(1) >= 0.5
        doubtful = np.flatnonzero(~alarms & (scores.clip(0).sum(1) >= 0.5))
        if len(self.machines) > FEW_MACHINES:
            for case in doubtful.tolist():
                suspects = set(self._faults[machine.own[scores[case] >= 0]].tolist())
                excerpt = solved.cutter(case).around(suspects)
                healthy, all_told = excerpt.weights * excerpt.exactly(suspects, ()), excerpt.weights
                alarms[case] = excerpt.network.log_weight(healthy) - excerpt.network.log_weight(all_told) <= np.log(0.5)
        elif len(doubtful):
            weights, cleared = solved.weights[doubtful], np.zeros((len(doubtful), len(self._faults)), bool)
            cleared[:, machine.own] = scores[doubtful] >= 0
            weights[:, self._ailing] *= ~cleared[:, self._ailing_fault]
            distinct, kinds = self._distinct(weights)
            log_healthy = np.array([-np.inf if each is None else each.log_evidence for each in distinct])[kinds]
            alarms[doubtful] = log_healthy - solved.log_evidence[doubtful] <= np.log(0.5)
        return np.asarray(alarms)

    def _count_the_rest(self, tally: Tally, solved: Solved, shares: Array) -> None:
        rows, truth, space = solved.rows, solved.truth, self._network.space
        seen = np.logical_or.reduceat(solved.weights < 1, space.state_start[: len(space.variables)].astype(int), axis=1)
        named, watched = np.zeros((2, *truth.shape), bool)
        for machine in self.machines:
            scores = solved.scores(machine)[:, : len(machine.own)]
            alarms, faulty = self._alarms(solved, machine, scores), truth[:, machine.own].any(1)
            named[:, machine.own] = scores >= 0.5
            named[np.flatnonzero(alarms), machine.own[scores[alarms].argmax(1)]] = True
            # A machine that nothing watches would pass for a quiet, healthy one.
            watched[:, machine.own] = seen[:, machine.signs].any(1, keepdims=True)
            tally.detected[rows] += alarms & faulty
            tally.right[rows] += faulty & (named[:, machine.own] == truth[:, machine.own]).all(1)
            tally.healthy[rows] += (healthy := watched[:, machine.own[0]] & ~faulty)
            tally.false_alarms[rows] += alarms & healthy
            blamed = np.where(alarms, self._kind[machine.own[scores.argmax(1)]], -1)
            np.add.at(tally.confusion[-1], blamed[healthy], shares[healthy])
            tally.examples[-1] += healthy.sum()
        for machine in self.machines:
            wrong = np.where(named[:, machine.rivals] & ~truth[:, machine.rivals], solved.scores(machine), -1)
            instead = np.where(wrong.max(1) >= 0, self._kind[machine.rivals[wrong.argmax(1)]], -1)
            cases, places = np.nonzero(truth[:, machine.own])
            kinds, found = self._kind[machine.own[places]], named[cases, machine.own[places]]
            mistaken = np.where(instead[cases] == kinds, -2, instead[cases])
            np.add.at(tally.confusion, (kinds, np.where(found, kinds, mistaken)), shares[cases])
            np.add.at(tally.examples, kinds, 1)
        chances, present, cases = solved.chances[watched], truth[watched], rows[np.nonzero(watched)[0]]
        cells = cases, np.digitize(chances, EDGES[1:-1])
        for sums, values in ((tally.binned, 1.0), (tally.predicted, chances), (tally.present, present * 1.0)):
            np.add.at(sums, cells, values)
        np.add.at(tally.squared_errors, cases, (chances - present) ** 2)


def _count_hits(tally: Tally, solved: Solved, machine: Machine) -> None:
    """A hit is a list with one of the machine's true faults in it. Ties count as if shuffled."""
    scores, truth, own = solved.scores(machine), solved.truth[:, machine.rivals], slice(len(machine.own))
    best, faulty = np.where(truth, scores, -1)[:, own].max(1, keepdims=True), truth[:, own].any(1)
    level = np.abs(scores - best) <= TIED * np.abs(best)
    above, tied = (~truth & ~level & (scores > best)).sum(1), (~truth & level).sum(1)
    right, missed = (truth & level)[:, own].sum(1), np.ones(len(best))
    for depth in range(DEEPEST):
        left = (tied - (depth - above)).clip(0)
        missed *= np.where((depth < above) | (best[:, 0] < 0), 1, left / (left + right).clip(1))
        tally.hits[solved.rows, depth] += 1 - missed
    tally.faulty[solved.rows] += faulty
    tally.silent[solved.rows] += faulty & (best[:, 0] < 0)


def _machines(model: Compiled) -> Iterator[Machine]:
    network, place = model.network, {node: k for k, node in enumerate(model.faults)}
    groups: dict[str, list[int]] = defaultdict(list)
    for node in model.faults:
        groups[model.plant.machine(model.elements[node].asset)].append(node)
    causes = cache(lambda node: reach(network.parents, [node]) & place.keys())

    def machine(own: Sequence[int]) -> Machine:
        signs = sorted(reach(network.children, own))
        rivals = [*own, *sorted(set[int]().union(*map(causes, signs)).difference(own))]
        upstream = np.array([[rival in causes(sign) for rival in rivals] for sign in signs], np.float32)
        places = np.array([place[node] for node in rivals])
        return Machine(places[: len(own)], places, np.array(signs), upstream)

    return map(machine, groups.values() if len(groups.keys() - {""}) > 1 else [list(model.faults)])
