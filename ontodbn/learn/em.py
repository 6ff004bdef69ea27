"""Expectation-maximisation under Dirichlet priors, and how sure its result is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ontodbn.jit import Array
from ontodbn.learn.numbers import Numbers
from ontodbn.learn.samples import Batch

MOST_ROUNDS = 300  # of three iterations each
LARGEST_BLOCK = 3000  # numbers whose errors are worked out together


class Step(NamedTuple):
    values: Array  # after the step
    counts: Array
    log_likelihood: float  # before it


class Fit(NamedTuple):
    values: Array
    counts: Array
    objective: float  # the log-likelihood and the log prior
    settled: bool


def iterate(numbers: Numbers, batches: Sequence[Batch], values: Array, without: int | None = None) -> Step:
    """One iteration, perhaps `without` one fold. Each row becomes (prior + counts) over its total."""
    log_likelihood, counts = 0.0, np.zeros(numbers.size)
    for batch in batches:
        own = batch.expect(values, batch.shares.sum(0) - (0 if without is None else batch.shares[without]))
        log_likelihood, counts = log_likelihood + own[0], counts + own[1]
    known, moves = numbers.prior + counts, numbers.movable & (numbers.totals(counts) > 0)
    return Step(np.where(moves, known / numbers.totals(known), numbers.expert), counts, log_likelihood)


def maximise(
    numbers: Numbers,
    batches: Sequence[Batch],
    start: Array,
    without: int | None = None,
    tolerance: float = 1e-6,
    on_progress: Callable[[float], None] | None = None,
) -> Fit:
    """EM, with a leap along each two steps (Varadhan and Roland's SQUAREM, 2008), until no log moves by `tolerance`."""
    free, longest, values = numbers.movable, 1.0, start

    def objective(at: Array, step: Step) -> float:
        return step.log_likelihood + float(numbers.prior[free] @ np.log(at[free]))

    for _ in range(MOST_ROUNDS):
        first = iterate(numbers, batches, values, without)
        reached, change = objective(values, first), np.log(first.values[free] / values[free])
        if (distance := np.abs(change).max(initial=0)) < tolerance:
            break
        if on_progress:
            on_progress(float(np.clip(np.log(distance) / np.log(tolerance), 0, 1)))
        second = iterate(numbers, batches, first.values, without)
        bend = np.log(second.values[free] / first.values[free]) - change
        length = float(np.clip(np.linalg.norm(change) / max(float(np.linalg.norm(bend)), 1e-300), 1, longest))
        leap = values.copy()
        leap[free] *= np.exp(np.clip(2 * length * change + length**2 * bend, -5, 5))
        leap = np.where(free, leap / numbers.totals(leap), leap)
        third = iterate(numbers, batches, leap, without)
        if objective(leap, third) > reached - 0.5:
            values, longest = third.values, longest * (4 if length == longest else 1)
        else:
            values, longest = second.values, max(longest / 4, 1)
    return Fit(first.values, first.counts, reached, bool(distance < tolerance))


def worth(numbers: Numbers, batches: Sequence[Batch], fit: Fit) -> Array:
    """Per number: how many fully observed cases the prior and the data together are worth.

    The information is the sum of the squares of the cases' scores, plus the prior's. Its inverse gives the variance,
    and the result is the size of the Beta with that variance. For complete cases it is exactly the posterior's.
    """
    values, rows, variances = fit.values, numbers.row_of, np.zeros(numbers.size)
    order = np.lexsort((values, rows))
    largest = order[np.flatnonzero(np.diff(rows, append=-1))][rows]  # it takes up what the rest of its row leave
    free = np.flatnonzero(numbers.movable & (numbers.totals(fit.counts) > 0) & (largest != np.arange(len(rows))))
    curvature = numbers.prior / np.where(values > 0, values, 1) ** 2
    cuts = np.searchsorted(rows[free], rows[free[LARGEST_BLOCK::LARGEST_BLOCK]])
    blocks = [block for block in np.split(free, cuts) if len(block)]
    if len(blocks) > 4:  # too many to hold, so each row stands alone
        blocks = np.split(free, np.flatnonzero(np.diff(rows[free])) + 1)
    matrices = [
        np.diag(curvature[each]) + np.equal.outer(rows[each], rows[each]) * curvature[largest[each]] for each in blocks
    ]
    for scores in (scores for batch in batches for scores in batch.scores(values)):
        for block, matrix in zip(blocks, matrices):
            along = scores[:, block] - scores[:, largest[block]]
            matrix += along.T @ along
    for block, matrix in zip(blocks, matrices):
        covariance = np.linalg.inv(matrix)
        variances[block] = covariance.diagonal()
        np.add.at(variances, largest[block], (covariance * np.equal.outer(rows[block], rows[block])).sum(1))
    complete = numbers.totals(numbers.prior + fit.counts)
    return np.asarray(
        np.minimum(np.divide(values * (1 - values), variances, complete.copy(), where=variances > 0), complete)
    )
