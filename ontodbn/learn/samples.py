"""Cases with the way in which they came to be recorded, and their likelihood given that."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ontodbn.bayes import Network
from ontodbn.bayes.counting import LONGEST_TAPE, Counter
from ontodbn.bayes.structure import reach
from ontodbn.jit import Array
from ontodbn.learn.numbers import FIXED, Numbers

FOLDS = 5
TAPE_PER_NODE = 300  # up to this a circuit beats a plan for each case, however large the plant; a row takes 100 bytes
SCORES_AT_ONCE = 2**22
QUERIES_PER_CIRCUIT = 100  # building one takes about as long as planning these


@dataclass(frozen=True)
class Sample:
    """Cases on the same variables. A case's share is the number of periods that it stands for."""

    names: Sequence[str]
    weights: Array  # [case, state of each name in turn]
    shares: Array
    alarms: Array | None = None  # [case, name]: had all these been normal, the case would not have been recorded
    given: Sequence[str] = ()  # the cases were chosen by these, so they say nothing of them or of their causes
    strengths_only: bool = False  # whether to leave priors and false-alarm rates as they are


@dataclass
class Gathered:
    samples: list[Sample] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # in words, for the provenance
    notes: list[str] = field(default_factory=list)


def distinct(rows: Array) -> tuple[Array, Array]:
    """The distinct rows in a fixed order, and each row's place among them."""
    rows = np.ascontiguousarray(rows)
    _, first, places = np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel(), True, True)
    return rows[first], places


class _Expanded(NamedTuple):
    """What is slow to build. The counter knows only the batch's own slots, so it serves other models too."""

    network: Network
    counter: Counter

    @classmethod
    def of(cls, numbers: Numbers, nodes: list[int], used: Array) -> "_Expanded":
        network, slots = numbers.expand(nodes)
        own = np.where(slots == FIXED, FIXED, np.searchsorted(used, slots))
        longest = min(TAPE_PER_NODE * len(network.tables.quiet), network.memory_limit // 100)
        return cls(network, Counter(network, own, network.tables.state_start[len(nodes)], max(longest, LONGEST_TAPE)))


class Batch:
    """The cases of all assets that have the same network. `shares` is [fold, distinct case].

    A case y counts ln P(y) − ln(P(given) − P(given, no alarm)). For EM the second term stands for the quiet periods
    that went unrecorded (Dempster, Laird and Rubin, 1977, section 4.2).
    """

    def __init__(
        self,
        numbers: Numbers,
        nodes: list[int],
        samples: Sequence[tuple[Sample, list[int]]],
        seed: int,
        known: dict[Hashable, _Expanded],
    ) -> None:
        model, (first, _) = numbers.model, samples[0]
        self.nodes, self.elements = nodes, [model.elements[node] for node in nodes]
        self.layout, self._used = numbers.layout(nodes)
        self.expanded = known[self.layout] = known.get(self.layout) or _Expanded.of(numbers, nodes, self._used)
        self.network, self._counter = self.expanded
        self._latest, self._asked = (numbers.expert, self.network), 0
        self.starts = self.network.tables.state_start[: len(nodes) + 1].astype(int)
        self.owner = np.repeat(np.arange(len(nodes)), np.diff(self.starts))
        self.normal = np.array([state == each.term.normal for each in self.elements for state in each.term.states])
        width = len(self.owner)

        standing = {each.name: model.standing[each.name] for each in self.elements if each.name in model.standing}
        index, self._base = model.network.index, self.network.encode(standing).weights[:width]
        chosen = reach(model.network.parents, (index[name] for name in (*first.given, *standing)))
        self.counted = numbers.marked(set(nodes)) & ~numbers.marked(chosen) & numbers.movable
        self.teaches = self.counted & numbers.marked(set(nodes), lambda row: row.caused or not first.strengths_only)
        self.counted = self.teaches if first.given else self.counted

        rows, places = distinct(np.concatenate([self._laid_out(*each) for each in samples]))
        self.shares = _folded(np.concatenate([each.shares for each, _ in samples]), places, len(rows), seed)
        possible = np.isfinite(self._logs(numbers.expert, rows[:, :width]))
        self.impossible, rows, self.shares = self.shares[:, ~possible].sum(), rows[possible], self.shares[:, possible]
        self.weights = np.ascontiguousarray(rows[:, :width])
        given = np.where(np.isin(nodes, list(chosen))[self.owner], self.weights, self._base)
        self._given = distinct(given) if chosen else None
        self._quiet = (
            None
            if first.alarms is None
            else distinct(np.where(rows[:, width:][:, self.owner], self.normal * given, given))
        )

    def _laid_out(self, sample: Sample, places: list[int]) -> Array:
        """Each case's weights over all the network's variables, and then its alarms."""
        rows = np.tile(
            np.append(self._base, np.zeros(0 if sample.alarms is None else len(self.nodes))), (len(sample.shares), 1)
        )
        columns = np.concatenate([np.arange(self.starts[place], self.starts[place + 1]) for place in places])
        rows[:, columns] *= sample.weights
        if sample.alarms is not None:
            rows[:, len(self._base) + np.array(places)] = sample.alarms
        return rows

    def _logs(self, values: Array, weights: Array) -> Array:
        return self._counter.count(values[self._used], np.ascontiguousarray(weights), np.zeros(len(weights)))[0]

    def _count(self, values: Array, weights: Array, shares: Array, apart: bool = False) -> tuple[Array, Array]:
        logs, own = self._counter.count(values[self._used], weights, shares, apart)
        counts = np.zeros((*own.shape[:-1], len(values)))
        counts[..., self._used] = own
        return logs, counts

    def _selection(self, values: Array) -> tuple[Array, Array]:
        """Per case: ln P(being recorded), and the quiet periods that it stands for besides."""
        logs = self._logs(values, self._given[0])[self._given[1]] if self._given else np.zeros(len(self.weights))
        if self._quiet is None:
            return logs, np.zeros(len(logs))
        alarm = np.maximum(-np.expm1(self._logs(values, self._quiet[0])[self._quiet[1]] - logs), 1e-12)
        return logs + np.log(alarm), 1 / alarm - 1

    def logs(self, values: Array, rows: Array) -> Array:
        return np.asarray(self._logs(values, self.weights[rows]) - self._selection(values)[0][rows])

    def expect(self, values: Array, shares: Array) -> tuple[float, Array]:
        """The log-likelihood, and the expected counts."""
        rows = slice(None) if shares.all() else shares > 0  # those that are held out need no inference
        logs, counts = self._count(values, self.weights[rows], shares[rows])
        recorded, unseen = self._selection(values)
        if self._quiet:
            quiet, places = self._quiet
            counts += self._count(values, quiet, np.bincount(places, shares * unseen, len(quiet)))[1]
        return float(shares[rows] @ (logs - recorded[rows])), counts * self.counted

    def scores(self, values: Array) -> Iterator[Array]:
        """Each case's gradient, times the root of its share. Only differences within a row count."""
        unseen, size = self._selection(values)[1], max(SCORES_AT_ONCE // max(len(values), 1), 8)
        scale, roots = self.counted / np.where(values > 0, values, 1), np.sqrt(self.shares.sum(0))
        for start in range(0, len(self.weights), size):
            rows = slice(start, start + size)
            counts = self._count(values, self.weights[rows], roots[rows], apart=True)[1]
            if self._quiet:
                quiet = self._quiet[0][self._quiet[1][rows]]
                counts += self._count(values, quiet, (roots * unseen)[rows], apart=True)[1]
            yield counts * scale

    def posteriors(self, values: Array, weights: Array) -> Array:
        """Of the variables' states, as [case, state]."""
        before = self._asked if self._latest[0] is values else 0
        self._asked = before + len(weights)
        if not before or before <= QUERIES_PER_CIRCUIT < self._asked:
            cells = self._counter.cells(values[self._used])
            self._latest = values, self.network.with_cells(cells, self._asked > QUERIES_PER_CIRCUIT)
        network = self._latest[1]
        full = np.ones((len(weights), len(network.space.owner)))
        full[:, : len(self.owner)] = weights
        return np.nan_to_num(network.posteriors_of_weights(full, np.arange(len(self.owner))))

    def abnormal(self, probabilities: Array) -> Array:
        """Per case and variable."""
        return np.add.reduceat(probabilities * ~self.normal, self.starts[:-1], 1)


def _folded(shares: Array, places: Array, count: int, seed: int) -> Array:
    """Cases are dealt to the folds at random, whatever their order. A stretch of many periods is shared among them."""
    single = np.sort(places[shares == 1])
    folds = np.tile(np.bincount(places, shares * (shares != 1), count) / FOLDS, (FOLDS, 1))
    np.add.at(folds, ((np.random.default_rng(seed).permutation(len(single)) + seed) % FOLDS, single), 1)
    return folds


def batches(numbers: Numbers, samples: Sequence[Sample], seed: int = 0, earlier: Sequence[Batch] = ()) -> list[Batch]:
    """Only what lies upstream of a finding matters. The networks of `earlier` batches are reused where they fit."""
    model, network = numbers.model, numbers.model.network
    groups, first = defaultdict(list), dict[object, list[int]]()
    for sample in (each for each in samples if len(each.shares) and each.names):
        seen, given = ([network.index[name] for name in names] for names in (sample.names, sample.given))
        place = {node: k for k, node in enumerate(sorted(reach(network.parents, seen)))}
        shape = tuple(
            (
                id((v := network.variables[node]).distribution),
                model.standing.get(v.name),
                *map(place.get, network.parents[node]),
            )
            for node in place
        )
        key = (shape, frozenset(map(place.get, given)), sample.alarms is None, sample.strengths_only)
        first.setdefault(key, list(place))
        groups[key].append((sample, [place[node] for node in seen]))
    known = {batch.layout: batch.expanded for batch in earlier}
    return [Batch(numbers, first[key], own, seed + k, known) for k, (key, own) in enumerate(groups.items())]
