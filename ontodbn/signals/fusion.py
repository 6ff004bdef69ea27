"""A Gaussian Bayesian network that sets implausible readings aside, and its fusion with a small neural network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ontodbn.jit import Array
from ontodbn.signals.classifiers import MOST_FEATURES_DESCRIBED, Classifier, Gaussian, value_matrix
from ontodbn.signals.detectors import Detector
from ontodbn.signals.features import Feature, Stretch
from ontodbn.wording import listing

FORMS = ("plain", "log", "share", "is")
MOST_SET_ASIDE = 3
ALWAYS = 0.0  # as a limit of surprise: such a reading is set aside whatever the others are
FARTHEST = 1e4  # spreads; clipping here keeps differences of squares accurate
SEVEREST = 30.0  # spreads; up to here a reading beyond a class may be a worse case of that class
CONTRADICTED = 5.0  # nats by which the other readings must prefer another class
LEAST_PROBABILITY = 1e-9


def softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def tempered(scores: Array, priors: Array, power: float) -> Array:
    """Posteriors from log likelihoods that count `power` times."""
    return softmax(power * scores + np.log(priors))


@dataclass(frozen=True, eq=False)
class Terms:
    """What is made of the inputs. Each field has one entry per term.

    The forms are x, ln(x + offset), ln(x / total + offset) with the total of all such inputs, and whether x = offset.
    """

    inputs: Array
    forms: Array
    offsets: Array
    centres: Array
    spreads: Array
    limits: Array  # the surprise past which a reading is set aside
    zero_limits: Array  # likewise for a reading of exactly zero

    @cached_property
    def _places(self) -> list[Array]:
        return [np.flatnonzero(self.forms == form) for form in FORMS[1:]]

    def of(self, rows: Array) -> Array:
        """Each row's terms, in spreads from their centres."""
        terms, (logs, shares, flags) = rows.take(self.inputs, 1), self._places
        if len(logs):
            terms[:, logs] = np.log(np.maximum(terms[:, logs] + self.offsets[logs], self.offsets[logs] / 100))
        if len(shares):
            parts = np.maximum(terms.take(shares, 1), 0)
            # A part that is missing is taken to have had its usual share of the total.
            usual = softmax(self.centres[shares])
            totals = np.nansum(parts, 1) / np.maximum((~np.isnan(parts) * usual).sum(1), LEAST_PROBABILITY)
            terms[:, shares] = np.log(parts / np.where(totals > 0, totals, np.nan)[:, None] + self.offsets[shares])
        if len(flags):
            terms[:, flags] = np.where(np.isnan(terms[:, flags]), np.nan, terms[:, flags] == self.offsets[flags])
        return np.asarray(np.minimum(np.maximum((terms - self.centres) / self.spreads, -FARTHEST), FARTHEST))


class Fusion(NamedTuple):
    """The neural network has `weight` while the two disagree by at most `low`, and none from `high` on.

    Disagreement is the total variation distance between their posteriors. The powers calibrate.
    """

    bayes_power: float = 1.0
    weight: float = 0.0
    low: float = 1.0
    high: float = 2.0
    power: float = 1.0

    def fuse(self, bayes: Array, neural: Array, priors: Array) -> Array:
        apart = np.abs(bayes - neural).sum(1, keepdims=True) / 2
        weight = self.weight * np.minimum(np.maximum((self.high - apart) / (self.high - self.low), 0), 1)
        return tempered(np.log((bayes + weight * (neural - bayes) + LEAST_PROBABILITY) / priors), priors, self.power)


class Layers(NamedTuple):
    """A neural network with one layer of rectified linear units. The last row of each matrix holds the biases."""

    hidden: Array
    output: Array

    def units(self, terms: Array) -> Array:
        return np.asarray(np.maximum(terms @ self.hidden[:-1] + self.hidden[-1], 0))

    def scores(self, units: Array) -> Array:
        return np.asarray(units @ self.output[:-1] + self.output[-1])


class Opinions(NamedTuple):
    """Each row's posteriors over the labels, and which of its terms were set aside."""

    fused: Array
    bayes: Array
    neural: Array
    aside: Array


@dataclass(frozen=True, eq=False)
class Scorer:
    """From readings to posteriors. The `states` of the clusters are the numbers of their labels."""

    terms: Terms
    clusters: Gaussian
    layers: Layers | None
    fusion: Fusion

    @cached_property
    def priors(self) -> Array:
        return np.bincount(self.clusters.states, self.clusters.shares)

    def opinions(self, rows: Array) -> Opinions:
        """A row without any usable reading gets the priors."""
        parts = [self._opinions(rows[part]) for part in self.clusters.parts(len(rows) or 1)]
        return parts[0] if len(parts) == 1 else Opinions(*map(np.concatenate, zip(*parts)))

    def _opinions(self, rows: Array) -> Opinions:
        terms, zero = self.terms.of(rows), rows[:, self.terms.inputs] == 0
        limits = np.where(zero, self.terms.zero_limits, self.terms.limits)
        terms[aside := limits == ALWAYS] = np.nan
        joints, pulls, without = weigh(self.clusters, terms)
        active = np.arange(len(terms))
        for _ in range(MOST_SET_ASIDE):
            found, places = self._implausible(terms[active], zero[active], limits[active], joints[active], without)
            if not len(active := active[found]):
                break
            terms[active, places], aside[active, places] = np.nan, True
            joints[active], pulls[active], without = weigh(self.clusters, terms[active])
        bayes = neural = tempered(by_label(self.clusters, joints), self.priors, self.fusion.bayes_power)
        if self.layers:
            gaps = np.isnan(terms)
            filled = self.clusters.completed(terms, pulls, softmax(joints)) if gaps.any() else terms
            # Row by row, or the last digits would depend on where the readings were cut.
            neural = softmax(self.layers.scores(self.layers.units(filled[:, None]))[:, 0])
            neural[gaps.all(1)] = self.priors
        return Opinions(self.fusion.fuse(bayes, neural, self.priors), bayes, neural, aside)

    def _implausible(
        self, terms: Array, zero: Array, limits: Array, joints: Array, without: Array
    ) -> tuple[Array, Array]:
        """The rows with a reading that no class accounts for, and the worst such reading of each."""
        excess = np.where(np.isnan(terms), -1, surprises(joints, without) - limits)
        if not len(rows := np.flatnonzero(excess.max(1) > 0)):
            return rows, rows
        places, means = excess[rows].argmax(1), self.clusters.means
        others, values = without[rows, :, places], terms[rows, places]
        # A fault that is worse than any in training must not be explained away as a bad sensor.
        named, instead = joints[rows].argmax(1), others.argmax(1)
        severe = (
            (self.clusters.states[named] != self.clusters.states[instead])
            & ((values - means[named, places]) * (means[named, places] - means[instead, places]) > 0)
            & (others.max(1) - others[np.arange(len(rows)), named] < CONTRADICTED)
            & (np.abs(values) < SEVEREST)
            & ~zero[rows, places]
        )
        return rows[~severe], places[~severe]


def weigh(clusters: Gaussian, terms: Array) -> tuple[Array, Array, Array]:
    """ln p(row, cluster); the pulls; and ln p(row, cluster) with each term in turn left out."""
    squares, logs, pulls, diagonals = clusters.measure(terms)
    sizes, shares = (terms == terms).sum(1, keepdims=True), np.log(clusters.shares)
    without = clusters.density(
        squares[..., None] - pulls**2 / diagonals, logs[..., None] + np.log(diagonals), sizes[..., None] - 1
    )
    return clusters.density(squares, logs, sizes) + shares, pulls, without + shares[:, None]


def surprises(joints: Array, without: Array) -> Array:
    """−ln p(term | the other terms) up to a constant, by the cluster that best accounts for each."""
    return np.asarray(without.max(1) - joints.max(1, keepdims=True))


def by_label(clusters: Gaussian, joints: Array) -> Array:
    """ln p(row | label), from ln p(row, cluster). The clusters of a label follow each other."""
    starts = clusters.states.searchsorted(np.arange(clusters.states[-1] + 1))
    return np.asarray(np.logaddexp.reduceat(joints, starts, 1) - np.log(np.add.reduceat(clusters.shares, starts)))


@dataclass(frozen=True, eq=False)
class Fused(Classifier):
    """A scorer as a detector. Each class takes its likelihood from one of the scorer's `labels`."""

    scorer: Scorer
    labels: Array

    def log_densities(self, inputs: Sequence[Feature], stretch: Stretch) -> Array:
        opinions = self.scorer.opinions(rows := value_matrix(inputs, stretch))
        blind = (opinions.aside | np.isnan(rows[:, self.scorer.terms.inputs])).all(1, keepdims=True)
        return np.where(blind, np.nan, np.log(opinions.fused / self.scorer.priors)[:, self.labels])

    def pull_back(self, inputs: Sequence[Feature], stretch: Stretch, row: int, by_class: Array) -> dict[str, Array]:
        return {}  # nobody states these numbers, so nobody would revise one

    def describe(self, detector: Detector, stretch: Stretch, row: int, flag: int) -> list[str]:
        """The readings that were set aside, those that most favour the best label, and those that are missing."""
        inputs, scorer = detector.inputs, self.scorer
        values = np.array([[stretch[feature].values[row] for feature in inputs]])
        opinions, terms = scorer.opinions(values), scorer.terms.of(values)
        terms[opinions.aside] = np.nan
        best = scorer.clusters.states == opinions.fused.argmax()
        without = weigh(scorer.clusters, terms)[2][0]
        ranked = np.argsort(without[best].max(0) - without[~best].max(0), kind="stable")
        telling = list(dict.fromkeys(scorer.terms.inputs[ranked[~np.isnan(terms[0, ranked])]]))
        return [
            *(
                f"{inputs[k].describe(stretch, row)}, which is implausible and was set aside: check its sensor"
                for k in scorer.terms.inputs[opinions.aside[0]]
            ),
            *(inputs[k].describe(stretch, row) for k in telling[:MOST_FEATURES_DESCRIBED]),
            *(inputs[k].describe(stretch, row) for k in np.flatnonzero(np.isnan(values[0]))),
        ]

    def why_unknown(self, detector: Detector, stretch: Stretch, row: int) -> str:
        return f"the readings of {listing([feature.label for feature in detector.inputs])} are all implausible"
