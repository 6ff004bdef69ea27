"""Choose a Bayesian network, its fusion with a neural network and their calibration, all on held-out rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ontodbn.jit import Array
from ontodbn.learn.classifiers import bayes, neural
from ontodbn.learn.classifiers.bayes import Shape
from ontodbn.learn.classifiers.terms import transforms
from ontodbn.signals.classifiers import Gaussian
from ontodbn.signals.fusion import ALWAYS, Fusion, Scorer, Terms, by_label, softmax, surprises, tempered, weigh

FREEDOMS = (4.0, 15.0, 60.0)
POOLINGS = (1.0, 0.5, 0.1, 0.01, 0.0001)
RIDGES = (0.0001, 0.001, 0.01, 0.1)
CLUSTERS = (3, 6, 12)
MOST_CELLS = 200_000  # in all covariances together, when labels are split into clusters
MOST_HELD_OUT = 3000
WEIGHTS, SHIFTS = (0.25, 0.5, 0.75, 0.9), ((0.2, 0.6), (0.5, 0.9), (0.8, 1.0), (0.9, 1.5))
# The least surprises, in nats, at which a reading is set aside, and the margin over those of held-out rows.
LEAST_LIMIT, LEAST_ZERO_LIMIT, MARGIN = 12.0, 5.0, 3.0


class Trial(NamedTuple):
    """A Bayesian network and how it did on the held-out rows."""

    transform: str
    shape: Shape
    freedom: float
    power: float
    posteriors: Array
    loss: float

    @property
    def name(self) -> str:
        structure, clusters, pooling, ridge = self.shape
        return ", ".join(
            [
                f"{structure} network on {self.transform} readings",
                "shared covariance" if pooling == 1 else f"per-class covariance with pooling {pooling:g}",
                *[f"up to {clusters} clusters a label"] * (clusters > 1),
                *[f"ridge {ridge:g}"] * (ridge > 0),
                f"{self.freedom:g} degrees of freedom",
            ]
        )


class Score(NamedTuple):
    """On held-out rows, with every label counting equally."""

    name: str
    accuracy: float
    brier: float


@dataclass(frozen=True)
class Choice:
    scorer: Scorer
    scores: list[Score]  # of the Bayesian network, the neural network and their fusion
    tried: list[Score]  # every Bayesian network, best first


class Search:
    """`categories` counts each input's, or is 0 for numbers."""

    def __init__(self, values: Array, labels: Array, categories: list[int], folds: Array, seed: int) -> None:
        self._values, self._labels, self._seed = values, labels, seed
        self._priors = np.bincount(labels) / len(labels)
        self._transforms = transforms(values, labels, categories)
        self._floors = {name: bayes.noise_floors(rows) for name, (_, rows) in self._transforms.items()}
        # Of a long table, evenly spaced rows of each label are scored.
        own = [np.flatnonzero(labels == label) for label in range(len(self._priors))]
        scored = np.concatenate([rows[:: math.ceil(len(rows) * len(own) / MOST_HELD_OUT)] for rows in own])
        self._held = {int(k): scored[folds[scored] == k] for k in np.unique(folds[scored])}
        self._folds, self._truth = folds, labels[np.concatenate(list(self._held.values()))]
        self._balanced = 1 / (len(own) * np.bincount(self._truth)[self._truth])
        self._training, self._moments = cache(self._fill), cache(self._find_moments)

    def choose(self, on_progress: Callable[[float], None]) -> Choice:
        trials: dict[tuple[str, Shape], Trial] = {}
        for done, stage in enumerate((self._structures, self._mixtures, self._ridges)):
            for place, key in enumerate(keys := list(stage(sorted(trials.values(), key=lambda trial: trial.loss))), 1):
                if key not in trials:
                    trials[key] = self._try(*key)
                on_progress(0.2 * (done + place / len(keys)))
        best, *_ = ranked = sorted(trials.values(), key=lambda trial: trial.loss)
        terms = self._transforms[best.transform][0]
        scores, surprised = self._second_look(best, lambda share: on_progress(0.6 + 0.35 * share))
        power = self._calibrate(scores, np.ones_like(self._priors))
        fusion = self._fuse(best, opinion := softmax(power * scores))
        layers = neural.train(*self._training(best.transform, None), self._seed)
        scorer = Scorer(
            self._with_limits(terms, surprised),
            self._network(best.transform, best.shape, None, best.freedom),
            layers._replace(output=layers.output * power),
            fusion,
        )
        fused = fusion.fuse(best.posteriors, opinion, self._priors)
        named = (best.name, best.posteriors), ("neural network", opinion), ("fusion", fused)
        return Choice(
            scorer, [self._score(*each) for each in named], [self._score(t.name, t.posteriors) for t in ranked]
        )

    def _structures(self, _: list[Trial]) -> Iterator[tuple[str, Shape]]:
        for name in self._transforms:
            yield from (
                (name, Shape(kind, 1, pooling)) for kind in ("naive", "tree-augmented") for pooling in (1, 0.01)
            )
            yield from ((name, Shape(pooling=pooling)) for pooling in POOLINGS)

    def _mixtures(self, ranked: list[Trial]) -> Iterator[tuple[str, Shape]]:
        cells = len(self._priors) * len(self._floors[name := ranked[0].transform]) ** 2
        for clusters, pooling in product(CLUSTERS, POOLINGS[:3]):
            if clusters * cells <= MOST_CELLS and len(self._labels) * self._priors.max() >= 20 * clusters:
                yield name, Shape("full", clusters, pooling)

    def _ridges(self, ranked: list[Trial]) -> Iterator[tuple[str, Shape]]:
        return ((trial.transform, trial.shape._replace(ridge=ridge)) for trial in ranked[:2] for ridge in RIDGES)

    def _fill(self, transform: str, fold: int | None) -> tuple[Array, Array]:
        """The rows outside a fold, without gaps, and their labels."""
        rows, labels = self._transforms[transform][1][kept := self._folds != fold], self._labels[kept]
        return bayes.filled(rows, labels, self._floors[transform], self._seed), labels

    def _find_moments(self, transform: str, clusters: int, fold: int | None) -> bayes.Moments:
        return bayes.moments(*self._training(transform, fold), clusters, self._seed)

    def _network(self, transform: str, shape: Shape, fold: int | None, freedom: float) -> Gaussian:
        found = self._moments(transform, shape.clusters, fold)
        return replace(bayes.network(found, shape, self._floors[transform]), freedom=freedom)

    def _try(self, transform: str, shape: Shape) -> Trial:
        """With the best of the degrees of freedom, which share their distances."""
        scores: dict[float, list[Array]] = {freedom: [] for freedom in FREEDOMS}
        for fold, held in self._held.items():
            network, rows = self._network(transform, shape, fold, math.inf), self._transforms[transform][1][held]
            squares, logs = map(np.concatenate, zip(*(network.measure(rows[p])[:2] for p in network.parts(len(rows)))))
            for freedom, found in scores.items():
                densities = replace(network, freedom=freedom).density(squares, logs, (rows == rows).sum(1)[:, None])
                found.append(by_label(network, densities + np.log(network.shares)))
        trials = []
        for freedom, found in scores.items():
            power = self._calibrate(joined := np.concatenate(found), self._priors)
            posteriors = tempered(joined, self._priors, power)
            trials.append(Trial(transform, shape, freedom, power, posteriors, self._loss(posteriors)))
        return min(trials, key=lambda trial: trial.loss)

    def _second_look(self, trial: Trial, on_progress: Callable[[float], None]) -> tuple[Array, Array]:
        """For the held-out rows: the neural network's scores, and how much each term surprises the Bayesian one."""
        scores, surprised = [], []
        for done, (fold, held) in enumerate(self._held.items(), 1):
            network = self._network(trial.transform, trial.shape, fold, trial.freedom)
            layers = neural.train(*self._training(trial.transform, fold), self._seed)
            for part in network.parts(len(held)):
                joints, pulls, without = weigh(network, rows := self._transforms[trial.transform][1][held[part]])
                scores.append(layers.scores(layers.units(network.completed(rows, pulls, softmax(joints)))))
                surprised.append(np.where(np.isnan(rows), 0, surprises(joints, without)))
            on_progress(done / len(self._held))
        return np.concatenate(scores), np.concatenate(surprised)

    def _with_limits(self, terms: Terms, surprised: Array) -> Terms:
        """A zero is the usual sign of a dead sensor, so it needs less surprise, and none if no reading came near it."""
        values, checked = self._values[:, terms.inputs], np.isin(terms.forms, ("plain", "log"))
        limits = np.maximum(np.quantile(surprised, 0.998, 0) + MARGIN, LEAST_LIMIT)
        zeros = values[np.concatenate(list(self._held.values()))] == 0
        at_zero = [
            np.quantile(own[zero], 0.95) + MARGIN if zero.any() else 0 for own, zero in zip(surprised.T, zeros.T)
        ]
        nearest, near = np.nanquantile(np.abs(values), [0, 0.1], 0)
        zero_limits = np.where(nearest > near - nearest, ALWAYS, np.maximum(at_zero, LEAST_ZERO_LIMIT))
        return replace(
            terms, limits=np.where(checked, limits, np.inf), zero_limits=np.where(checked, zero_limits, np.inf)
        )

    def _fuse(self, trial: Trial, opinion: Array) -> Fusion:
        options = [Fusion(trial.power), *(Fusion(trial.power, w, *shift) for w, shift in product(WEIGHTS, SHIFTS))]
        best = min(options, key=lambda fusion: self._loss(fusion.fuse(trial.posteriors, opinion, self._priors)))
        fused = best.fuse(trial.posteriors, opinion, self._priors)
        return best._replace(power=self._calibrate(np.log(fused / self._priors), self._priors))

    def _calibrate(self, scores: Array, priors: Array) -> float:
        """The power of least Brier score, which a few wild rows cannot sway as they do the log loss.

        The targets are softened as in Platt's scaling, since some rows without a mistake do not prove certainty.
        """
        from scipy.optimize import minimize_scalar

        doubt = 1 / (np.bincount(self._truth)[self._truth, None] + 2)
        targets = np.where(np.eye(len(priors))[self._truth], 1 - doubt, doubt / (len(priors) - 1))
        weights = self._balanced * self._priors[self._truth]

        def loss(log_power: float) -> float:
            return float(weights @ ((tempered(scores, priors, math.exp(log_power)) - targets) ** 2).sum(1))

        return math.exp(minimize_scalar(loss, bounds=(-5, 0.7), options={"xatol": 0.05}).x)

    def _loss(self, posteriors: Array) -> float:
        return self._score("", posteriors).brier

    def _score(self, name: str, posteriors: Array) -> Score:
        errors = posteriors - np.eye(len(self._priors))[self._truth]
        right = posteriors.argmax(1) == self._truth
        return Score(name, float(self._balanced @ right), float(self._balanced @ (errors**2).sum(1)))
