"""Following a deviation upstream, through the parents that account for it."""

import heapq
from collections.abc import Callable

import numpy as np

from ontodbn.signals.process.blocks import Floats, Mask
from ontodbn.signals.process.gaussian import Gaussian

MOST_TRIED_IN_FULL = 6
PARENT_COST = 1.0  # in nats a row: a parent must make the value e times as likely


def best_parents(gaussian: Gaussian, tag: int, window: Floats) -> list[int]:
    """The parent tags whose readings give the tag's own the highest density, with the other parents integrated out.

    A parent counts with all its lags. The tag's own past is left out, since it would explain any lasting fault.
    A wide family is searched by adding, dropping or swapping one parent at a time.
    """
    window = window[~np.isnan(window[:, tag])]
    known = np.count_nonzero(~np.isnan(window), axis=0)
    columns = [column for column in gaussian.parents[tag] if column % gaussian.size != tag and known[column]]
    if not columns:
        return []
    parents, owner = np.unique(np.array(columns) % gaussian.size, return_inverse=True)
    values = window[:, columns]
    values = np.where(np.isnan(values), np.nanmean(values, axis=0), values)

    def best(subsets: Mask) -> Mask:
        weights, spread = gaussian.regressions(tag, columns, subsets[:, owner])
        misses = ((window[:, tag] - weights @ values.T) ** 2).mean(1) / spread**2
        return np.asarray(subsets[np.argmin(misses / 2 + np.log(spread) + PARENT_COST * subsets.sum(1))])

    count = len(parents)
    if count <= MOST_TRIED_IN_FULL:
        chosen = best((np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1)
    else:
        chosen = best(np.array([_climb(np.full(count, start), best) for start in (False, True)]))
    return [int(parent) for parent in parents[chosen]]


def _climb(subset: Mask, best: Callable[[Mask], Mask]) -> Mask:
    flips = np.eye(len(subset), dtype=bool)
    while True:
        better = best(np.vstack([subset, subset ^ flips]))
        if (better == subset).all():
            swaps = (flips[subset][:, None] | flips[~subset]).reshape(-1, len(subset))
            better = best(np.vstack([subset, subset ^ swaps]))
        if (better == subset).all():
            return subset
        subset = better


def routes(start: int, steps: Callable[[int], dict[int, float]]) -> dict[int, list[int]]:
    """The cheapest route from `start` to each tag that `steps`, with their costs, can reach."""
    found: dict[int, list[int]] = {}
    queue = [(0.0, [start])]
    while queue:
        cost, route = heapq.heappop(queue)
        if route[-1] not in found:
            found[route[-1]] = route
            for tag, step in steps(route[-1]).items():
                if tag not in found:
                    heapq.heappush(queue, (cost + step, [*route, tag]))
    return found
