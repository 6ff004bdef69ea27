"""The one interface between readings and findings: a likelihood for the network, and a flag for people."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array, kernel
from ontodbn.signals.features import Feature, Stretch
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.series import Span, hold

if TYPE_CHECKING:
    from ontodbn.signals.process.traces import Trace

UNKNOWN = -1
AT_ONCE = Span(1)


@dataclass(frozen=True)
class Verdict:
    """A detector's answer for each row of a stretch."""

    flags: Array  # the state decided on, or UNKNOWN
    likelihoods: Array | None = None  # [row, state], the greatest scaled to one; without them the flag is the evidence


class Judge(ABC):
    """What differs between kinds of detector."""

    @abstractmethod
    def judge(self, detector: "Detector", stretch: Stretch, counted: Array | None) -> Verdict:
        """The verdict before any delay. A judge with a memory must not learn from rows that are not `counted`."""

    @abstractmethod
    def describe(self, detector: "Detector", stretch: Stretch, row: int, flag: int) -> list[str]:
        """The deciding readings and limits, in words."""

    def why_unknown(self, detector: "Detector", stretch: Stretch, row: int) -> str:
        """Why there is no verdict though every input is known."""
        return "its readings cannot be judged"

    def trace(self, detector: "Detector", stretch: Stretch, row: int) -> "Trace | None":
        """The trace through a process that a row's verdict rests on."""
        return None


@kernel
def _delay(flags: Array, normal: int, ticks: Array, delays: Array, state: Array) -> None:
    """Hold each change of flag until it has lasted. `ticks` and `delays` have a row for rising and one for falling.

    `state` is the flag in force, the direction of the change that is waiting or -1, and the tick when that began.
    """
    for row in range(len(flags)):
        if flags[row] == UNKNOWN or flags[row] == state[0]:
            state[1] = -1
            continue
        falling = int(flags[row] == normal or (state[0] != normal and flags[row] < state[0]))
        if state[1] != falling:
            state[1], state[2] = falling, ticks[falling, row]
        if ticks[falling, row] - state[2] >= delays[falling]:
            state[0], state[1] = flags[row], -1
        flags[row] = state[0]


@dataclass(frozen=True, eq=False)
class Detector:
    """Judges one variable on one asset, while its `conditions` hold. It has no judge until it has been fitted."""

    name: str
    term: str  # the IRI of its declaration
    variable: str
    states: tuple[str, ...]
    normal: int
    inputs: tuple[Feature, ...]
    judge: Judge | None
    conditions: tuple[Feature, ...] = ()
    on_delay: Span = AT_ONCE
    off_delay: Span = AT_ONCE
    fitted_by: str = "detectors"  # the `ontodbn learn` command that gives it a judge

    @cached_property
    def measurements(self) -> list[Measurement]:
        """Every column that it depends on."""
        features = (each for feature in (*self.inputs, *self.conditions) for each in feature.lineage())
        return list(dict.fromkeys(feature for feature in features if isinstance(feature, Measurement)))

    def detect(self, stretch: Stretch) -> Verdict:
        counted = stretch.all_hold(self.conditions) if self.conditions else None
        verdict = self._fitted().judge(self, stretch, counted)
        if counted is not None:
            verdict.flags[~counted] = UNKNOWN
        if (self.on_delay, self.off_delay) != (AT_ONCE, AT_ONCE):
            self._hold_changes(stretch, verdict.flags)
        return verdict

    def _hold_changes(self, stretch: Stretch, flags: Array) -> None:
        state, seen = stretch.memory.get(self, (np.array([self.normal, -1, 0]), 0))
        fresh, spans = stretch.fresh(self.inputs), (self.on_delay, self.off_delay)
        counts = seen + hold(np.arange(1, len(flags[fresh]) + 1), fresh, len(flags), 0)
        ticks = np.array([stretch.readings.clock(self.name) if span.timed else counts for span in spans])
        _delay(flags, self.normal, ticks, np.array([span.length - (not span.timed) for span in spans]), state)
        stretch.memory[self] = state, counts[-1]

    def describe(self, stretch: Stretch, row: int, flag: int) -> list[str]:
        """The readings behind a row's flag, or why there is none."""
        if flag != UNKNOWN:
            return self._fitted().describe(self, stretch, row, flag)
        if reason := stretch.why_not(self.conditions, row):
            return [f"it {reason}"]
        gaps = (stretch[each].words(row) for each in self.inputs if math.isnan(stretch[each].values[row]))
        return list(dict.fromkeys(gaps)) or [self._fitted().why_unknown(self, stretch, row)]

    def _fitted(self) -> Judge:
        if self.judge is None:
            raise ReadingsError(f"The detector {self.name} is not fitted; run `ontodbn learn {self.fitted_by}` first.")
        return self.judge
