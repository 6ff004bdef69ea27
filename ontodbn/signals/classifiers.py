"""Bayes classifiers: how well each class accounts for each row of readings."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ontodbn.jit import Array, kernel
from ontodbn.signals.detectors import UNKNOWN, Detector, Judge, Verdict
from ontodbn.signals.features import Feature, Stretch
from ontodbn.signals.marginals import marginals
from ontodbn.wording import about

MOST_FEATURES_DESCRIBED = 3
CELLS_AT_ONCE = 2**16
# No classifier is right so far into its tails that it should outvote every other finding.
LEAST_LIKELIHOOD = 1e-12


@dataclass(frozen=True, eq=False)
class Classifier(Judge):
    """Classes with their priors. Each class stands for one state of the variable that is detected."""

    states: Array  # per class
    shares: Array  # per class
    miss_cost: float
    false_alarm_cost: float

    @abstractmethod
    def log_densities(self, inputs: Sequence[Feature], stretch: Stretch) -> Array:
        """ln p(row | class) up to a constant per row, with missing inputs marginalised; NaN when all are missing."""

    @abstractmethod
    def pull_back(self, inputs: Sequence[Feature], stretch: Stretch, row: int, by_class: Array) -> dict[str, Array]:
        """The derivatives of Σ by_class × ln p(row | class) by each of its fields of numbers."""

    def judge(self, detector: Detector, stretch: Stretch, counted: Array | None) -> Verdict:
        scores, totals = self.log_densities(detector.inputs, stretch), np.bincount(self.states, self.shares)
        costs = self.miss_cost, self.false_alarm_cost
        return Verdict(
            *_decide(np.ascontiguousarray(scores), self.states, self.shares, totals, detector.normal, *costs)
        )


@kernel
def _decide(
    scores: Array, states: Array, shares: Array, totals: Array, normal: int, miss: float, false_alarm: float
) -> tuple[Array, Array]:
    """Each row's flag of least expected loss, and its likelihoods, which the training prior is divided out of."""
    flags, likelihoods = np.full(len(scores), UNKNOWN), np.zeros((len(scores), len(totals)))
    for row in range(len(scores)):
        peak = scores[row, 0]
        if peak != peak:
            continue
        for k in range(len(states)):
            peak = max(peak, scores[row, k])
        for k in range(len(states)):
            likelihoods[row, states[k]] += shares[k] * (
                1.0 if scores[row, k] == peak else np.exp(scores[row, k] - peak)
            )
        worst, abnormal, largest = 1 if normal == 0 else 0, 0.0, 0.0
        for state in range(len(totals)):
            largest = max(largest, likelihoods[row, state] / totals[state])
            if state != normal:
                abnormal += likelihoods[row, state]
                worst = state if likelihoods[row, state] > likelihoods[row, worst] else worst
        flags[row] = worst if miss * abnormal >= false_alarm * likelihoods[row, normal] else normal
        for state in range(len(totals)):
            share = likelihoods[row, state] / totals[state]
            likelihoods[row, state] = 1.0 if share >= largest * (1 - 1e-15) else max(share / largest, LEAST_LIKELIHOOD)
    return flags, likelihoods


@dataclass(frozen=True, eq=False)
class Bernoulli(Classifier):
    """Independent binary features. `chances[c, i]` is P(input i is 1 | class c).

    With two classes, p = chances[normal] and q = chances[abnormal], the log posterior odds of normal are
    g(x) = Σ x ln[p(1−q) / (q(1−p))] + Σ ln[(1−p) / (1−q)] + ln[P(normal) / P(abnormal)].
    """

    chances: Array

    def log_densities(self, inputs: Sequence[Feature], stretch: Stretch) -> Array:
        ones, tests = binary_matrices(inputs, stretch)
        # Row by row, or the last digits would depend on where the readings were cut.
        hits, misses = (np.ascontiguousarray(each)[:, None] for each in (ones, tests - ones))
        scores = (hits @ np.log(self.chances).T + misses @ np.log1p(-self.chances).T)[:, 0]
        return np.where(tests.any(1, keepdims=True), scores, np.nan)

    def pull_back(self, inputs: Sequence[Feature], stretch: Stretch, row: int, by_class: Array) -> dict[str, Array]:
        ones, tests = (matrix[row] for matrix in binary_matrices(inputs, stretch))
        return {"chances": by_class[:, None] * (ones / self.chances - (tests - ones) / (1 - self.chances))}

    def describe(self, detector: Detector, stretch: Stretch, row: int, flag: int) -> list[str]:
        return [feature.describe(stretch, row) for feature in detector.inputs]


@dataclass(frozen=True, eq=False)
class Gaussian(Classifier):
    """Gaussian classes, or with a finite `freedom` Student's t classes, whose `covariance` is then the scale matrix.

    Gaussian classes with one covariance have linear boundaries.
    """

    means: Array  # [class, input]
    covariance: Array  # [input, input], or [class, input, input]
    freedom: float = math.inf

    @cached_property
    def _units(self) -> tuple[Array, Array]:
        """Standard units keep the solve accurate when inputs differ in scale by orders of magnitude."""
        variances = np.atleast_2d(np.diagonal(self.covariance, axis1=-2, axis2=-1))
        return self.means.mean(0), np.sqrt(variances.mean(0))

    @cached_property
    def _standard(self) -> tuple[Array, Array, Array]:
        """Each class's mean, precision and ln det(covariance), in standard units."""
        (centre, spread), (classes, size) = self._units, self.means.shape
        covariance = self.covariance / np.outer(spread, spread)
        precisions = np.broadcast_to(np.linalg.inv(covariance), (classes, size, size)).copy()
        return np.ascontiguousarray((self.means - centre) / spread), precisions, np.linalg.slogdet(covariance)[1]

    def measure(self, rows: Array) -> tuple[Array, Array, Array, Array]:
        """The `marginals` of some rows in standard units, with the whole of ln det(covariance)."""
        (centre, spread), (means, precisions, determinants) = self._units, self._standard
        squares, logs, pulls, diagonals = marginals(np.ascontiguousarray((rows - centre) / spread), means, precisions)
        return squares, logs + determinants, pulls, diagonals

    def density(self, squares: Array, determinants: Array, sizes: Array) -> Array:
        """ln p(row | class), up to a constant that depends only on `sizes`, the number of inputs that are known."""
        if self.freedom < math.inf:
            squares = (self.freedom + sizes) * np.log1p(np.maximum(squares, 0) / self.freedom)
        return np.asarray((squares + determinants) / -2)

    def completed(self, rows: Array, pulls: Array, weights: Array) -> Array:
        """Rows with each gap at its expected value, given each class's probability in `weights`."""
        centre, spread = self._units
        return np.where(np.isnan(rows), centre + spread * np.einsum("rc,rci->ri", weights, pulls), rows)

    def parts(self, count: int) -> list[slice]:
        """So many rows, in parts that are measured in little memory."""
        step = CELLS_AT_ONCE // self.means.size + 1
        return [slice(start, start + step) for start in range(0, count, step)]

    def log_densities(self, inputs: Sequence[Feature], stretch: Stretch) -> Array:
        rows, (centre, spread), (means, precisions, _) = value_matrix(inputs, stretch), self._units, self._standard
        if self.covariance.ndim == 2 and self.freedom == math.inf:  # the squares cancel in a row without gaps
            weights = precisions[0] @ means.T
            scores = np.einsum("ri,ic->rc", (rows - centre) / spread, weights) - (means * weights.T).sum(1) / 2
        else:
            scores = np.full((len(rows), len(means)), np.nan)
        rest = np.flatnonzero(np.isnan(scores[:, 0]))
        for part in (rest[part] for part in self.parts(len(rest))):
            sizes = (~np.isnan(rows[part])).sum(1, keepdims=True)
            scores[part] = np.where(sizes, self.density(*self.measure(rows[part])[:2], sizes), np.nan)
        return np.asarray(scores)

    def pull_back(self, inputs: Sequence[Feature], stretch: Stretch, row: int, by_class: Array) -> dict[str, Array]:
        values, (classes, size) = value_matrix(inputs, stretch)[row], self.means.shape
        seen = np.flatnonzero(~np.isnan(values))
        block, precisions = np.ix_(np.arange(classes), seen, seen), np.zeros((classes, size, size))
        precisions[block] = np.linalg.inv(np.broadcast_to(self.covariance, precisions.shape)[block])
        offsets = np.nan_to_num(values - self.means)
        pulls = np.einsum("cij,cj->ci", precisions, offsets)
        squares, tails, slopes = (pulls * offsets).sum(1), np.ones(classes), {}
        if self.freedom < math.inf:
            tails = (self.freedom + len(seen)) / (self.freedom + squares)
            slopes["freedom"] = by_class @ (tails * squares / self.freedom - np.log1p(squares / self.freedom)) / 2
        cells = (np.einsum("c,ci,cj->cij", tails, pulls, pulls) - precisions) * by_class[:, None, None]
        cells *= 1 - np.eye(size) / 2  # a cell off the diagonal moves with its mirror image
        slopes["covariance"] = cells if self.covariance.ndim == 3 else cells.sum(0)
        return {"means": (by_class * tails)[:, None] * pulls} | slopes

    def describe(self, detector: Detector, stretch: Stretch, row: int, flag: int) -> list[str]:
        inputs, shares = detector.inputs, self.shares * (self.states == detector.normal)
        # Several normal classes are described as one, with their joint mean and covariance.
        offsets = self.means - (mean := np.average(self.means, 0, shares))
        covariance = np.average(self.covariance + offsets[:, :, None] * offsets[:, None, :], 0, shares)
        values = np.array([stretch[feature].values[row] for feature in inputs])
        known = np.flatnonzero(~np.isnan(values))
        spread = np.sqrt(np.diag(covariance))[known]
        precision = np.linalg.inv(covariance[np.ix_(known, known)] / np.outer(spread, spread))
        # Inputs move together, so each is compared with what a normal asset shows given all the others.
        surprise, variance = precision @ ((values - mean)[known] / spread), 1 / np.diag(precision)
        expected, scatter = values[known] - surprise * variance * spread, np.sqrt(variance) * spread
        given = " given the other readings" if len(known) > 1 else ""
        return [
            f"{inputs[known[k]].describe(stretch, row)} (normally {about(expected[k], scatter[k])}{given})"
            for k in np.argsort(-(surprise**2) * variance)[:MOST_FEATURES_DESCRIBED]
        ] + [inputs[k].describe(stretch, row) for k in np.flatnonzero(np.isnan(values))]


def squared_distances(rows: Array, mean: Array, covariance: Array) -> Array:
    """Each row's squared Mahalanobis distance."""
    whitened = np.einsum("ri,ji->rj", rows - mean, np.linalg.inv(np.linalg.cholesky(covariance)))
    return np.asarray(np.einsum("rj,rj->r", whitened, whitened))


def value_matrix(inputs: Sequence[Feature], stretch: Stretch) -> Array:
    return np.array([stretch[feature].values for feature in inputs]).T


def binary_matrices(inputs: Sequence[Feature], stretch: Stretch) -> tuple[Array, Array]:
    """Per row and input: the tests that came out 1, and the tests made."""
    ones, tests = zip(*(feature.counts(stretch) for feature in inputs))
    return np.array(ones, float).T, np.array(tests, float).T
