"""Spherical k-means (Dhillon and Modha, 2001), and the choice of k. Points and centres are rows of unit length."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ontodbn.jit import Array

MOST_STEPS, SETTLED = 100, 1e-6  # the gain in fitness below which k-means stops
MOST_MODES, FEWEST_MEMBERS = 30, 3
SAMPLE, TRIAL_STARTS = 2000, 3  # for trying each number of modes
WEAKEST_SILHOUETTE = 0.25  # Kaufman and Rousseeuw's bound for "no substantial structure"
ALIKE = math.cos(math.radians(20))  # directions closer than this are one mode


class Clustering(NamedTuple):
    fitness: float  # the mean cosine between a point and its centre
    centres: Array
    labels: Array


def unit(rows: Array) -> Array:
    """Each row at length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))


def _sums(points: Array, labels: Array, count: int) -> Array:
    return np.asarray((labels == np.arange(count)[:, None]).astype(float) @ points)


def k_means(points: Array, centres: Array) -> Clustering:
    """Climb from these centres. One that loses all its points moves to the point that fits worst."""
    before, rows = -math.inf, np.arange(len(points))
    for _ in range(MOST_STEPS):
        cosines = points @ centres.T
        labels = cosines.argmax(1)
        sums = _sums(points, labels, len(centres))
        fitness, centres = float(np.linalg.norm(sums, axis=1).sum() / len(points)), unit(sums)
        if (empty := ~centres.any(1)).any():
            centres[empty] = points[cosines[rows, labels].argsort()[: empty.sum()]]
        if fitness - before < SETTLED:
            break
        before = fitness
    return Clustering(fitness, centres, labels)


def start(points: Array, count: int, rng: np.random.Generator) -> Clustering:
    """One run from greedy k-means++ seeds (Arthur and Vassilvitskii, 2007)."""
    seeds, gaps = [], np.full(len(points), 2.0)
    for _ in range(count):
        weights = np.maximum(gaps, 1e-12).cumsum()
        tries = weights.searchsorted(rng.random(2 + int(math.log(count))) * weights[-1])
        left = np.minimum(gaps, 1 - points[tries] @ points.T)
        best = left.sum(1).argmin()
        seeds.append(tries[best])
        gaps = left[best]
    return k_means(points, points[seeds])


def fittest(solutions: list[Clustering]) -> Clustering:
    return max(solutions, key=lambda solution: solution.fitness)


def silhouette(points: Array, labels: Array) -> float:
    """Rousseeuw's mean silhouette under cosine distance. A cluster's sum gives all distances to it, in linear time."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return 0.0
    own, distances = (np.arange(len(points)), labels), 1 - points @ _sums(points, labels, len(sizes)).T / sizes
    within = distances[own] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
    distances[own] = np.inf
    between = distances.min(1)
    return float(np.mean((sizes[labels] > 1) * (between - within) / np.maximum(np.maximum(within, between), 1e-12)))


def choose_count(points: Array, rng: np.random.Generator, on_progress: Callable[[float], None]) -> int:
    """The number of distinct directions with the best silhouette, or 1 when none shows a structure."""
    points, scores = points[rng.permutation(len(points))[:SAMPLE]], {1: WEAKEST_SILHOUETTE}
    most = min(MOST_MODES, len(points) // FEWEST_MEMBERS)
    for count in range(2, most + 1):
        _, centres, labels = fittest([start(points, count, rng) for _ in range(TRIAL_STARTS)])
        if np.triu(centres @ centres.T, 1).max() < ALIKE:
            scores[count] = silhouette(points, labels)
        on_progress(count / most)
    return max(scores, key=scores.__getitem__)
