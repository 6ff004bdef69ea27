"""Make diagnoses with one model: of the latest row of some readings, or of many rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ontodbn.bayes import Findings
from ontodbn.compiler import Compiled
from ontodbn.diagnosis.findings import Observations
from ontodbn.diagnosis.inference import Method, MethodName, Solution, solve_each
from ontodbn.diagnosis.result import Diagnosis
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.errors import QueryError
from ontodbn.jit import Array
from ontodbn.signals.feeds import Feed

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

STATES_PER_BATCH = 2**19
MOST_ROWS_PER_BATCH = 1024


@dataclass(frozen=True)
class Request:
    findings: Findings
    asset: str | None
    top: int
    method: Method | MethodName
    on_progress: Callable[[float], None] | None = None  # told the share of the readings that is done

    @property
    def how(self) -> Method:
        return self.method if isinstance(self.method, Method) else Method(self.method)


class Diagnoser:
    def __init__(self, model: Compiled) -> None:
        self.model = model
        self._network = lru_cache(8)(lambda method: method.adapt(model.network))

    def feed(self) -> Feed:
        return Feed(self.model.detectors)

    def _sense(self, readings: "Source | Sequence[Source]") -> Iterator[Sensing]:
        feed = self.feed()
        return (Sensing(stretch, feed.detectors, feed.rows) for stretch in feed.read(readings))

    def latest(self, request: Request, readings: "Source | Sequence[Source] | None" = None) -> Diagnosis:
        sensing = None
        for sensing in [] if readings is None else self._sense(readings):
            if request.on_progress:
                request.on_progress(sensing.readings.progress)
        seen = Observations(self.model, request.findings, sensing, sensing.readings.count - 1 if sensing else 0)
        return Diagnosis(seen, Solution(request.how, self._network(request.how), seen), request.asset, request.top)

    def each_row(self, request: Request, readings: "Source | Sequence[Source]") -> Iterator[Diagnosis]:
        done = 0.0
        for sensing in self._sense(readings):
            count, share = sensing.readings.count, sensing.readings.progress - done
            for diagnosis in self.at_rows(request, sensing, range(count)):
                done += share / count
                if request.on_progress:
                    request.on_progress(done)
                yield diagnosis

    def at_rows(self, request: Request, sensing: Sensing, rows: Sequence[int]) -> Iterator[Diagnosis]:
        size = min(max(STATES_PER_BATCH // len(self.model.network.space.owner), 2), MOST_ROWS_PER_BATCH)
        for start in range(0, len(rows), size):
            some, base = rows[start : start + size], Observations(self.model, request.findings).evidence
            weights = sensing.weights(self.model.network, base.weights, np.array(some), request.findings)
            # A fixed probability's weights depend on all other findings, so each row must then fit its own.
            batch = [
                Observations(
                    self.model, request.findings, sensing, row, None if base.fitted else base._replace(weights=own)
                )
                for row, own in zip(some, weights)
            ]
            solutions = solve_each(request.how, self._network(request.how), batch)
            for seen in batch:
                try:
                    solution = next(solutions)
                except QueryError as error:
                    error.args = (f"In row {sensing.rows_before + seen.row + 1}: {error}",)
                    raise
                yield Diagnosis(seen, solution, request.asset, request.top)

    def screen(self, request: Request, sensing: Sensing, rows: Array, states: Array) -> Array:
        """The posteriors of some states in some rows, without a diagnosis of each. NaN where a row has none."""
        base = Observations(self.model, request.findings).evidence.weights
        weights = sensing.weights(self.model.network, base, rows, request.findings)
        return np.asarray(self._network(request.how).posteriors_of_weights(weights, states))
