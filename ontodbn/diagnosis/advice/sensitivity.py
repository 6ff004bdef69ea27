"""How a posterior, and the best hypothesis, depend on each number that the engineer wrote."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ontodbn.bayes import Evidence, Network
from ontodbn.bayes.gradients import Gradient, posterior_gradient
from ontodbn.bayes.parts import combine
from ontodbn.compiler.parameters import Parameter
from ontodbn.diagnosis.advice.classifier_numbers import ClassifierNumbers
from ontodbn.diagnosis.advice.inquiry import Inquiry
from ontodbn.errors import ImpossibleFindingsError, QueryError
from ontodbn.figures import new_figure, plain
from ontodbn.jit import Array
from ontodbn.notebook import Rows, html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHANGE = 0.1
ALMOST_ZERO = 1e-30  # stands in for a parameter's zero, which the engine would strike along with its derivative
SCAN, HALVINGS = 12, 24


@dataclass(frozen=True)
class Bar:
    """The target's exact probability with one parameter 10% lower and 10% higher."""

    parameter: Parameter
    derivative: float
    low: float
    high: float
    _holds: Callable[[], tuple[float | None, float | None]]

    @cached_property
    def holds(self) -> tuple[float | None, float | None]:
        """The nearest values below and above at which the best hypothesis changes; None where it never does."""
        return self._holds()

    def to_dict(self) -> dict[str, Any]:
        parameter = {
            "parameter": self.parameter.label,
            "value": self.parameter.value,
            "source": self.parameter.statement.to_dict(),
        }
        return parameter | {
            "derivative": self.derivative,
            "low": self.low,
            "high": self.high,
            "holds": list(self.holds),
        }


class Sensitivity:
    """`target` is NAME=STATE, or a name alone for any state but the normal one."""

    def __init__(self, inquiry: Inquiry, suspects: Sequence[int], target: str) -> None:
        self.target, self.suspects, self._seen = target, suspects, inquiry.seen
        self._network, self._jacobian = (network := inquiry.model.network), inquiry.model.jacobian
        name, _, state = (target, "", "") if target in network.index else target.partition("=")
        variable = network.variables[node := network.space.node(name.strip())]
        if not state and variable.normal is None:
            raise QueryError(f"{variable.name} has no normal state; write {variable.name}=STATE.")
        state = state and variable.states[network.space.state(node, state)]
        self._node, self._states = (
            node,
            np.array([each == state if state else each != variable.normal for each in variable.states]),
        )
        self._memory_limit = inquiry.network.memory_limit
        self.probability, by_cells, by_log_weights = self._gradient()
        self._derivatives = self._jacobian.pull_back(by_cells)
        self._classifiers = ClassifierNumbers(self._seen, by_log_weights)

    def _gradient(self) -> Gradient:
        network, evidence = self._network, self._seen.evidence
        tables = network.tables._replace(cells=(cells := network.tables.cells.copy()))
        cells[self._jacobian.cells] = np.maximum(cells[self._jacobian.cells], ALMOST_ZERO)

        def of(node: int, states: Array) -> Gradient:
            return posterior_gradient(tables, evidence.weights, node, states, self._memory_limit)

        target = of(self._node, self._states)
        if not evidence.fitted:
            return target
        # A finding given as a probability stays at it, so its weights move to undo each parameter's effect on it.
        slots = np.r_[tuple(network.space.span(node) for node in evidence.fitted)]
        held = [of(node, row) for node in evidence.fitted for row in np.eye(len(network.variables[node].states))]
        _, by_cells, by_weights = map(np.array, zip(*held))
        undo = np.linalg.lstsq(by_weights[:, slots].T, target.by_log_weights[slots], 1e-10)[0]
        return Gradient(
            target.probability, target.by_cells - undo @ by_cells, target.by_log_weights - undo @ by_weights
        )

    @property
    def derivatives(self) -> dict[Parameter, float]:
        """Of the target's probability by every parameter, summed over the assets that share it."""
        return dict(zip(self._jacobian.parameters, self._derivatives.tolist())) | self._classifiers.derivatives

    def tornado(self, count: int = 10) -> list[Bar]:
        """The probabilities that move the target most for a change of 10%, widest bar first."""
        parameters = [*self._jacobian.parameters, *(sensed := self._classifiers.probabilities)]
        slopes = np.concatenate([self._derivatives, [self._classifiers.derivatives[each] for each in sensed]])
        sizes = np.abs(slopes * [0 if parameter.normal else parameter.value for parameter in parameters])
        largest = [k for k in np.argsort(-sizes.round(14), kind="stable")[:count].tolist() if sizes[k] > 1e-13]
        bars = [self._bar(k, parameters[k], float(slopes[k])) for k in largest]
        return sorted(bars, key=lambda bar: -round(abs(bar.high - bar.low), 12))

    def _bar(self, k: int, parameter: Parameter, slope: float) -> Bar:
        in_network, value = k < len(self._jacobian.parameters), parameter.value
        limit = self._ceiling(k) if in_network else 1 - 1e-12

        def at(value: float) -> tuple[Network, Evidence]:
            network, seen = self._network, self._seen
            if not in_network:
                return network, seen.extended(self._classifiers.moved(parameter, value)).evidence
            network = network.with_cells(np.maximum(self._jacobian.moved(network.tables.cells, k, value), 0))
            return network, network.encode(seen.given) if seen.evidence.fitted else seen.evidence

        low, high = (self._target(*at(min(value * factor, limit))) for factor in (1 - CHANGE, 1 + CHANGE))
        return Bar(parameter, slope, low, high, lambda: (self._edge(at, value, 0.0), self._edge(at, value, limit)))

    def _target(self, network: Network, evidence: Evidence) -> float:
        return float(network.posteriors_for(evidence, [self._node], exact=True).vector(self._node) @ self._states)

    def _ceiling(self, k: int) -> float:
        """Just under the highest value that leaves every cell a probability."""
        value, cells = self._jacobian.parameters[k].value, self._network.tables.cells
        falls = cells - self._jacobian.moved(cells, k, value + 1)
        return max(min(value + float((cells[falls > 0] / falls[falls > 0]).min(initial=1)), 1) - 1e-12, value)

    def _edge(self, at: Callable[[float], tuple[Network, Evidence]], held: float, end: float) -> float | None:
        """Scan from a parameter's value to `end` in steps of the odds, then halve the step where the best changes."""
        if not self.suspects:
            return None

        def best_at(value: float) -> dict[int, int] | None:
            try:
                network, evidence = at(value)
                parts = network.rank_abnormal(evidence, self.suspects, 1, None, True)
            except ImpossibleFindingsError:
                return None
            return combine(parts, 1)[0].states(parts)

        best = best_at(held)
        logits = [math.log(p / (1 - p)) for p in np.clip([held, end], 1e-9, 1 - 1e-9)]
        for trial in (1 / (1 + np.exp(-np.linspace(logits[0], logits[1], SCAN + 1)[1:]))).tolist():
            if best_at(trial) != best:
                for _ in range(HALVINGS):
                    middle = (held + trial) / 2
                    held, trial = (middle, trial) if best_at(middle) == best else (held, middle)
                return float(trial)
            held = trial
        return None

    def plot(self) -> "Figure":
        """The tornado chart."""
        bars, centre = self.tornado(), self.probability
        axes = (figure := new_figure(9, 1.6 + 0.38 * len(bars))).subplots()
        ends = np.array([(bar.low, bar.high) for bar in bars]).reshape(-1, 2).T - centre
        for widths, name, colour in zip(ends, ("10% lower", "10% higher"), ("#c6dbef", "#2f6399")):
            axes.barh(range(len(bars)), widths, 0.6, centre, label=name, color=colour, edgecolor="#2f6399")
        axes.axvline(centre, color="black", linewidth=1)
        axes.set_yticks(range(len(bars)), [plain(f"{bar.parameter.label} ({bar.parameter.value:.3g})") for bar in bars])
        axes.set(xlabel=plain(f"P({self.target}), now {centre:.3f}"), ylim=(len(bars) - 0.4, -0.6))
        figure.legend(loc="outside upper right", ncols=2, frameon=False)
        return figure

    def to_dict(self, on_progress: Callable[[float], None] | None = None) -> dict[str, Any]:
        """`on_progress` is told the share that is done, since each bar's `holds` takes dozens of queries."""
        rows = []
        for bar in (bars := self.tornado()):
            rows.append(bar.to_dict())
            if on_progress:
                on_progress(len(rows) / len(bars))
        return {
            "target": self.target,
            "probability": self.probability,
            "tornado": rows,
            "derivatives": [
                {"parameter": each.label, "value": each.value, "derivative": slope, "source": each.statement.to_dict()}
                for each, slope in self.derivatives.items()
                if slope
            ],
        }

    def _repr_html_(self) -> str:
        rows = (
            (bar.parameter.label, f"{bar.parameter.value:.3g}", f"{bar.low:.4f}", f"{bar.high:.4f}")
            for bar in self.tornado()
        )
        headings = ["Number", "Value", "With it 10% lower", "10% higher"]
        return html(f"P({self.target}) is {self.probability:.4f}", Rows(headings, rows))
