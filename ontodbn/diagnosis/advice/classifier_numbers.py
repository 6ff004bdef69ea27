"""How a posterior moves with the numbers of the classifiers that gave its findings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.compiler.parameters import Parameter, row_slopes
from ontodbn.diagnosis.findings import Observations
from ontodbn.jit import Array
from ontodbn.ontology import ODB, local_name
from ontodbn.signals.classifiers import LEAST_LIKELIHOOD, Classifier
from ontodbn.signals.detectors import Detector
from ontodbn.signals.features import Stretch

STATED_BY = {"covariance": ODB.hasCovariance, "freedom": ODB.degreesOfFreedom}
Use = tuple[Detector, Classifier, str, tuple[int, ...]]  # with the classifier's field, and the place in it


class ClassifierNumbers:
    """`derivatives` are summed over the assets that share a classifier."""

    def __init__(self, seen: Observations, by_log_weights: Array) -> None:
        self._seen = seen
        self.derivatives: dict[Parameter, float] = defaultdict(float)
        self.probabilities: dict[Parameter, list[Use]] = defaultdict(list)  # those that a tornado can move
        if not seen.sensing:
            return
        network, self._stretch = seen.model.network, seen.sensing.stretch
        for name in seen.sensing.variables:
            span = network.space.span(node := network.index[name])
            detector = seen[node].detector if by_log_weights[span].any() and node in seen else None
            if detector and isinstance(judge := detector.judge, Classifier):
                by_state = by_log_weights[span].copy()
                floored = seen.evidence.weights[span] <= LEAST_LIKELIHOOD  # these move with the greatest
                by_state[seen.evidence.weights[span].argmax()] += by_state[floored].sum()
                for field, slopes in _slopes(detector, judge, self._stretch, seen.row, by_state * ~floored).items():
                    self._add(detector, judge, field, np.asarray(slopes))

    def _add(self, detector: Detector, judge: Classifier, field: str, slopes: Array) -> None:
        node, values = NamedNode(detector.term), np.asarray(getattr(judge, field))
        statement = self._seen.model.ontology.required(node, STATED_BY.get(field, ODB.hasClassTable))
        for place, words in _places(detector, judge, field, slopes.shape):
            parameter = Parameter(statement, f"{words} in {local_name(node)}", float(values[place]))
            self.derivatives[parameter] += float(slopes[place])
            if field in ("chances", "shares"):
                self.probabilities[parameter].append((detector, judge, field, place))

    def moved(self, parameter: Parameter, value: float) -> dict[str, dict[str, dict[str, float]]]:
        """The findings that would differ with one of the `probabilities` at another value."""
        findings = {}
        for detector, judge, field, place in self.probabilities[parameter]:
            numbers = getattr(judge, field).copy()
            slopes = row_slopes(numbers, place[0]) if field == "shares" else _one_at(place, numbers.shape)
            other = replace(judge, **{field: numbers + slopes * (value - parameter.value)})
            if (likelihoods := other.judge(detector, self._stretch, None).likelihoods) is not None:
                weights = dict(zip(detector.states, likelihoods[self._seen.row].tolist()))
                findings[detector.variable] = {"likelihood": weights}
        return findings


def _one_at(place: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    (cells := np.zeros(shape))[place] = 1
    return cells


def _slopes(detector: Detector, judge: Classifier, stretch: Stretch, row: int, by_state: Array) -> dict[str, Array]:
    """A state's likelihood is the mean of its classes' densities, weighed by their shares."""
    logs, states = judge.log_densities(detector.inputs, stretch)[row], judge.states
    densities = np.exp(logs - [logs[states == state].max() for state in states])
    totals = np.bincount(states, judge.shares)[states]
    ratios = densities * totals / np.bincount(states, judge.shares * densities)[states]
    by_share = by_state[states] * (ratios - 1) / totals / (1 - judge.shares)
    by_class = by_state[states] * ratios * judge.shares / totals
    return {"shares": by_share} | judge.pull_back(detector.inputs, stretch, row, by_class)


def _places(
    detector: Detector, judge: Classifier, field: str, shape: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], str]]:
    """Each written number of a field, with what it is."""
    inputs, states = [feature.name for feature in detector.inputs], judge.states.tolist()
    classes = [detector.states[s] + f" (row {k + 1})" * (states.count(s) > 1) for k, s in enumerate(states)]
    for place in np.ndindex(shape):
        if field == "freedom":
            yield place, "the degrees of freedom"
        elif field == "shares":
            yield place, f"the share of {classes[place[0]]}"
        elif field != "covariance":
            yield place, f"the {field.removesuffix('s')} of {inputs[place[1]]} when {classes[place[0]]}"
        elif place[-2] <= place[-1]:
            when = f" when {classes[place[0]]}" * (len(place) == 3)
            yield place, f"the covariance of {inputs[place[-2]]} and {inputs[place[-1]]}{when}"
