"""Gaussian Bayesian networks under a class: naive, tree-augmented or full, with one or more clusters per label."""

import warnings
from typing import NamedTuple

import numpy as np

from ontodbn.jit import Array
from ontodbn.learn.gaussians import RIDGE
from ontodbn.signals.classifiers import Gaussian

FEWEST_IN_A_CLUSTER = 8
FILLING_ROUNDS = 15


class Shape(NamedTuple):
    structure: str = "full"
    clusters: int = 1  # per label, at most
    pooling: float = 1.0  # the weight of the pooled covariance against each cluster's own
    ridge: float = 0.0  # added to each variance, as a share of that term's over all rows


class Moments(NamedTuple):
    """Those of each cluster."""

    labels: Array
    sizes: Array
    means: Array
    scatters: Array

    def covariances(self, pooling: float) -> Array:
        """A small cluster leans on the pooled covariance, as if one more row had shown it."""
        pooled = self.scatters.sum(0) / max((self.sizes - 1).sum(), 1)
        own = (self.scatters + pooled * min(pooling * 100, 1)) / self.sizes[:, None, None]
        return np.asarray(pooled if pooling == 1 else own + pooling * (pooled - own))


def moments(rows: Array, labels: Array, clusters: int, seed: int) -> Moments:
    groups = [
        (label, part) for label in range(labels.max() + 1) for part in _split(rows[labels == label], clusters, seed)
    ]
    offsets = [part - part.mean(0) for _, part in groups]
    return Moments(
        np.array([label for label, _ in groups]),
        np.array([len(part) for _, part in groups]),
        np.array([part.mean(0) for _, part in groups]),
        np.array([each.T @ each for each in offsets]),
    )


def _split(rows: Array, most: int, seed: int) -> list[Array]:
    """By k-means. The rows of a cluster that is too small go to the nearest of the others."""
    from scipy.cluster.vq import kmeans2, vq

    if (count := min(most, len(np.unique(rows.sum(1))) // (2 * FEWEST_IN_A_CLUSTER))) < 2:
        return [rows]
    with warnings.catch_warnings(action="ignore"):  # of an empty cluster
        centres, members = kmeans2(rows, count, minit="++", seed=seed)
    members = vq(rows, centres[np.bincount(members, minlength=count) >= FEWEST_IN_A_CLUSTER])[0]
    return [rows[members == k] for k in np.unique(members)]


def noise_floors(rows: Array) -> Array:
    """The variance of rounding each term to its resolution, which no cluster can undercut."""
    steps = (np.diff(np.unique(column[~np.isnan(column)])) for column in rows.T)
    return np.array([each.min() ** 2 / 12 + RIDGE / 100 if len(each) else 1.0 for each in steps])


def network(found: Moments, shape: Shape, floors: Array) -> Gaussian:
    covariance = found.covariances(shape.pooling) + np.diag(floors + shape.ridge)
    if shape.structure == "naive":
        covariance = covariance * np.eye(len(floors))
    elif shape.structure == "tree-augmented":
        covariance = along_tree(covariance.reshape(-1, len(floors), len(floors)), found.sizes).reshape(covariance.shape)
    return Gaussian(found.labels, found.sizes / found.sizes.sum(), 1.0, 1.0, found.means, covariance)


def along_tree(covariances: Array, sizes: Array) -> Array:
    """The covariances when each term depends on the class and on one other term.

    The tree has the most mutual information given the class (Friedman, Geiger and Goldszmidt, 1997).
    """
    spreads = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    correlations = covariances / (scales := spreads[:, :, None] * spreads[:, None, :])
    information = -np.tensordot(sizes[: len(covariances)], np.log(np.maximum(1 - correlations**2, 1e-15)), 1)
    tree, inside = np.zeros_like(covariances) + np.eye(len(information)), np.arange(len(information)) == 0
    while not inside.all():  # Prim's algorithm; correlations multiply along a path
        edges = np.where(inside[:, None] & ~inside, information, -np.inf)
        parent, child = np.unravel_index(edges.argmax(), edges.shape)
        tree[:, child, inside] = tree[:, inside, child] = tree[:, parent, inside] * correlations[:, [parent], child]
        inside[child] = True
    return np.asarray(tree * scales)


def filled(rows: Array, labels: Array, floors: Array, seed: int) -> Array:
    """Training rows with each gap drawn given the label and the rest of its row, by stochastic EM."""
    if not (gaps := np.isnan(rows)).any():
        return rows
    rows, random = np.where(gaps, 0, rows), np.random.default_rng(seed)
    for label in range(labels.max() + 1):
        own = labels == label
        rows[own] += gaps[own] * rows[own].sum(0) / np.maximum((~gaps[own]).sum(0), 1)
    for _ in range(FILLING_ROUNDS):
        found = moments(rows, labels, 1, seed)
        precisions = np.linalg.inv(found.covariances(0.1) + np.diag(floors))
        for k in np.flatnonzero(gaps.any(0)):
            lacking = np.flatnonzero(gaps[:, k])
            precision, offsets = precisions[labels[lacking], k], rows[lacking] - found.means[labels[lacking]]
            noise = random.standard_normal(len(lacking)) * np.sqrt(precision[:, k])
            rows[lacking, k] += (noise - (precision * offsets).sum(1)) / precision[:, k]
    return rows
