"""Choosing parents from a correlation matrix by BIC, with the best order score search of Andrews et al. (2023)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ontodbn.signals.process.blocks import Floats, Mask

MOST_PARENTS = 20
ROWS_A_PARENT = 15
SMALLEST_GAIN = 0.002  # of the variance left, so that very long records still give sparse networks
LEAST_VARIANCE = 1e-8
MOST_SWEEPS = 5
BROKEN_RULE = 1e3


class Search:
    """Columns are those of a window, and masks are by effect and cause."""

    def __init__(self, correlation: Floats, counts: Floats, required: Mask, allowed: Mask, live: Mask) -> None:
        self.correlation = correlation + LEAST_VARIANCE * np.eye(len(correlation))
        self.size, self.required, self.allowed = len(required), required, allowed
        # The extended BIC of Chen and Chen (2008): the more candidates there are, the more a parent must earn.
        choices = np.where(np.arange(len(counts)) < self.size, self.size, len(counts) ** 2)
        self.costs = np.maximum(np.log(counts * choices) / counts, SMALLEST_GAIN)
        self.counts = counts
        self.live = np.tile(live, len(correlation) // self.size)
        self.fitted: dict[tuple[int, frozenset[int]], tuple[float, list[int]]] = {}

    def select(self, tag: int, candidates: Sequence[int], forced: Sequence[int] = ()) -> tuple[float, list[int]]:
        """The cost and the parents that forward selection and then backward elimination find."""
        columns = np.array([*forced, *(column for column in candidates if column not in forced), tag])
        costs = np.maximum(self.costs[columns[:-1]], self.costs[tag])
        chosen: list[int] = []
        factors = np.zeros((len(forced) + min(MOST_PARENTS, int(self.counts[tag]) // ROWS_A_PARENT), len(columns)))
        variances, toward = self.correlation[columns, columns], self.correlation[tag, columns]
        for count in range(min(len(factors), len(columns) - 1)):
            best = count
            if count >= len(forced):
                explained = toward[:-1] ** 2 / (np.maximum(variances[:-1], 100 * LEAST_VARIANCE) * variances[-1])
                best = int((explained - costs).argmax())
                if explained[best] < costs[best] / 2 or best in chosen:
                    break
            factor = (self.correlation[columns[best], columns] - factors[:count, best] @ factors[:count]) / max(
                variances[best], 1e-12
            ) ** 0.5
            factors[count] = factor
            variances -= factor**2
            toward -= factor * factor[-1]
            chosen.append(best)
        family = columns[[*chosen, -1]]
        cost, kept = eliminate(self.correlation[np.ix_(family, family)], costs[chosen], len(forced))
        return cost, family[kept].tolist()

    def past(self, tag: int) -> list[int]:
        """The lagged columns that the tag may depend on."""
        sources = np.tile(self.allowed[tag] | (np.arange(self.size) == tag), len(self.live) // self.size) & self.live
        return [column for column in np.flatnonzero(sources).tolist() if column >= self.size]

    def family(self, tag: int, earlier: Sequence[int], past: Sequence[int]) -> tuple[float, list[int]]:
        if not self.live[tag]:
            return 0.0, []
        usable = [other for other in earlier if self.allowed[tag, other] and self.live[other]]
        return self.select(tag, [*usable, *past], [other for other in usable if self.required[tag, other]])

    def order(self) -> list[int]:
        """An order of the tags, causes first. Each is moved in turn to its best place among its neighbours."""
        tags = range(self.size)
        near = self.required.copy()
        pasts = []
        for tag in tags:
            blanket = self.family(tag, [other for other in tags if other != tag], self.past(tag))[1]
            near[tag, [column for column in blanket if column < self.size]] = True
            lagged = {*blanket, *self.family(tag, [], self.past(tag))[1]}
            pasts.append(sorted(column for column in lagged if column >= self.size))
        neighbours = [frozenset(np.flatnonzero(row).tolist()) for row in near | near.T]

        def cost(tag: int, earlier: frozenset[int]) -> float:
            if (tag, earlier) not in self.fitted:
                self.fitted[tag, earlier] = self.family(tag, sorted(earlier), pasts[tag])
            return self.fitted[tag, earlier][0] - BROKEN_RULE * int(self.required[tag, list(earlier)].sum())

        order = self._required_first(self._sinks_last(pasts))
        if (self.allowed == self.required).all() and not np.triu(self.required[np.ix_(order, order)]).any():
            return order
        for _ in range(MOST_SWEEPS):
            moved = False
            for tag in list(order):
                place = order.index(tag)
                order.remove(tag)
                stops = [at for at, other in enumerate(order) if other in neighbours[tag]]
                totals, change = [cost(tag, frozenset())], 0.0
                for count, at in enumerate(stops, 1):
                    earlier = neighbours[order[at]].intersection(order[:at])
                    change += cost(order[at], earlier) - cost(order[at], earlier | {tag})
                    totals.append(change + cost(tag, frozenset(order[stop] for stop in stops[:count])))
                best = int(np.argmin(totals))
                if totals[best] < totals[sum(at < place for at in stops)] - 1e-7:
                    place, moved = stops[best - 1] + 1 if best else 0, True
                order.insert(place, tag)
            if not moved:
                break
        return order

    def _sinks_last(self, pasts: Sequence[Sequence[int]]) -> list[int]:
        """A first order, from the end: integrating out a tag without effects links no others, and may unlink some."""
        columns = [*range(self.size), *sorted({column for past in pasts for column in past})]
        precision = np.linalg.inv(self.correlation[np.ix_(columns, columns)]).astype(float)[: self.size, : self.size]
        cost, left, order = self.costs[: self.size].min(), list(range(self.size)), []

        def links(among: Floats) -> Floats:
            return np.asarray(np.minimum(among**2 / np.outer(among.diagonal(), among.diagonal()), cost))

        def without(among: Floats, at: int) -> Floats:
            rest = np.arange(len(among)) != at
            return np.asarray(among[rest][:, rest] - np.outer(among[rest, at], among[at, rest]) / among[at, at])

        fills: dict[int, float] = {}
        while left:
            linked = links(precision) >= cost
            for at, tag in enumerate(left):
                if tag not in fills:
                    near = np.flatnonzero(linked[at])
                    among, own = precision[np.ix_(near, near)], int(np.searchsorted(near, at))
                    before = np.delete(np.delete(links(among), own, 0), own, 1)
                    fills[tag] = round((links(without(among, own)) - before).sum() / cost) + 1e-3 * len(near)
            at = min(range(len(left)), key=lambda at: fills[left[at]])
            for other in np.flatnonzero(linked[linked[at]].any(0)):
                del fills[left[other]]
            order.append(left.pop(at))
            precision = without(precision, at)
        return order[::-1]

    def _required_first(self, start: Sequence[int]) -> list[int]:
        """A topological order of the required links, with each cycle cut at one link."""
        order: list[int] = []
        met: set[int] = set()
        stack = [(tag, False) for tag in reversed(start)]
        while stack:
            tag, ready = stack.pop()
            if ready:
                order.append(tag)
            elif tag not in met:
                met.add(tag)
                stack += [(tag, True), *((int(cause), False) for cause in np.flatnonzero(self.required[tag]))]
        return order


def eliminate(among: Floats, costs: Floats, forced: int) -> tuple[float, list[int]]:
    """Drop the parents of the last column that do not earn their cost, but for the first `forced` of them."""
    chosen = list(range(len(costs)))
    while True:
        family = [*chosen, -1]
        precision = np.linalg.inv(among[family][:, family])
        losses = precision[-1, :-1] ** 2 / (precision.diagonal()[:-1] * precision[-1, -1]) - costs[chosen]
        losses[:forced] = np.inf
        if not chosen or losses.min() > 0:
            return float(costs[chosen].sum() - np.log(abs(precision[-1, -1]))), chosen
        del chosen[int(losses.argmin())]


def reversible(parents: Sequence[Sequence[int]], fixed: Mask) -> set[tuple[int, int]]:
    """The (cause, effect) links without lag that no collider, `fixed` link or rule of Meek (1995) orients."""
    size = len(parents)

    def apart(one: int, other: int) -> bool:
        return not any(a < size and b in parents[a] for a, b in ((one, other), (other, one)))

    links = {(cause, effect) for effect in range(size) for cause in parents[effect] if cause < size}
    free = {(cause, effect) for cause, effect in links if not fixed[effect, cause]}

    def compelled(cause: int, effect: int) -> bool:
        others = [other for other in parents[effect] if other != cause]
        settled = [other for other in others if (other, effect) not in free]
        return (
            any(apart(other, cause) for other in others)
            or any((up, cause) not in free and apart(up, effect) for up in parents[cause])
            or any((cause, other) in links and (cause, other) not in free for other in settled)
            or any(
                apart(*pair) and all((cause, other) in free or (other, cause) in free for other in pair)
                for pair in combinations(settled, 2)
            )
        )

    while found := {link for link in free if compelled(*link)}:
        free -= found
    return free
