"""A process followed row by row, so that its traced root cause can be a symptom.

Each row's answer rests on the rows up to it alone, and so does not depend on how readings are cut.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from ontodbn.jit import Array
from ontodbn.signals import features
from ontodbn.signals.detectors import UNKNOWN, Detector, Judge, Verdict
from ontodbn.signals.features import Feature, Stretch
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.process.blocks import GAP_STEPS, Block
from ontodbn.signals.process.causes import EARLY_ROWS
from ontodbn.signals.process.detection import freezes_after
from ontodbn.signals.process.pacing import in_steps
from ontodbn.signals.process.process import Process
from ontodbn.signals.process.traces import Trace
from ontodbn.signals.series import hold

# A disturbance begins when this many of the recent rows are flagged: enough to tell it from false alarms and from a
# sensor that has just died. It ends when none is.
RECENT, FLAGGED = 12, 10
REMEMBERED = 300  # rows, which outlast the memory of the control charts
TRACED = 120  # rows in a trace, and between later looks at a disturbance that lasts
MENDED = 1.5  # spreads, as a root mean square
CALM = -1


class _Rows(NamedTuple):
    """The process's latest rows, one a step and without a gap."""

    steps: Array  # since 1970, or since the first row
    times: Array
    values: Array
    repeats: Array  # how many equal readings each one ends


class _State(NamedTuple):
    since: int | None = None  # the step at which the disturbance was confirmed
    trace: Trace | None = None


@dataclass(frozen=True, kw_only=True)
class Followed(features.Trace):
    """Its values are the place of the root among the tags, or CALM."""

    heard: Array  # [row, tag]: whether the tag has a reading that is not frozen
    traced: Callable[[int], Trace | None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Disturbance(Feature):
    """Where the process is disturbed. Its `sources` are the process's tags, and all trace detectors share it."""

    process: Process = field(repr=False)

    @property
    def measurements(self) -> list[Measurement]:
        return [each for each in self.sources if isinstance(each, Measurement)]

    def trace(self, stretch: Stretch) -> Followed:
        count, width = stretch.readings.count, len(self.sources)
        nothing = _Rows(np.empty(0, int), np.empty(0), np.empty((0, width)), np.empty((0, width), int))
        past, state, last = stretch.memory.get(self, (nothing, _State(), (np.nan, np.zeros(width, bool))))
        rows, new = in_steps(stretch, self.sources, self.process.network.step, (self, "steps"))
        (steps, times, values), old = map(np.concatenate, zip(past, new)), len(past.steps)
        whole = _Rows(steps, times, values, _repeats(values, past.repeats))
        roots, start = np.full(len(steps), np.nan), 0
        changes: list[tuple[int, Trace | None]] = [(-1, state.trace)]
        gaps = np.flatnonzero(np.diff(steps) > GAP_STEPS) + 1
        for start, stop in pairwise([0, *gaps.tolist(), len(steps)] if len(rows) else []):
            run, state = _Rows(*(each[start:stop] for each in whole)), _State() if start else state
            seen = max(old - start, 0)
            roots[start:stop], found, state = self._follow(run, seen, state, stretch.readings.times is not None)
            changes += [(int(rows[start + row - old]), trace) for row, trace in found]
        roots, heard = np.append(last[0], roots[old:]), np.vstack([last[1], ~np.isnan(self._lively(whole)[old:])])
        kept = _Rows(*(each[start:][-REMEMBERED:].copy() for each in whole))
        stretch.memory[self] = kept, state, (roots[-1], heard[-1])
        latest = hold(np.arange(1, len(rows) + 1), rows, count, 0)

        def traced(row: int) -> Trace | None:
            return changes[bisect_right(changes, row, key=lambda change: change[0]) - 1][1]

        def words(row: int) -> str:
            if np.isnan(root := roots[latest[row]]):
                return f"the process needs {RECENT} rows without a gap, at the pace at which it was learned"
            trace = traced(row) if root != CALM else None
            return _in_words(trace) if trace else "the process runs normally"

        return Followed(roots[latest], np.unique(rows), words, heard=heard[latest], traced=traced)

    @cached_property
    def _longest_repeats(self) -> Array:
        return freezes_after(self.process.network)

    def _lively(self, rows: _Rows) -> Array:
        """Blank once frozen. Left to itself, the process would blank a frozen reading's first rows in hindsight."""
        return np.where(rows.repeats >= self._longest_repeats, np.nan, rows.values)

    def _follow(
        self, run: _Rows, seen: int, state: _State, dated: bool
    ) -> tuple[Array, list[tuple[int, Trace | None]], _State]:
        """The root in each row after those `seen`, the rows in which the trace changes, and the state at the end."""
        names, lively = self.process.network.names, self._lively(run)
        flagged = np.convolve(self.process.flags(Block(names, lively)), np.ones(RECENT, int))[: len(lively)]
        roots, changes = np.full(len(lively), float(CALM)), list[tuple[int, Trace | None]]()
        for row in range(seen, len(lively)):
            before, step = state, int(run.steps[row])
            if state.since is None and flagged[row] < FLAGGED:
                continue
            state = state._replace(since=step) if state.since is None else state if flagged[row] else _State()
            if state.since is not None:
                # Once at the start, again with all the early rows, and then now and then in case the fault is another.
                ages = (int(run.steps[row - 1]) - state.since, step - state.since)
                early = before.since is None or ages[0] < EARLY_ROWS - FLAGGED <= ages[1]
                if early or step // TRACED != run.steps[row - 1] // TRACED:
                    part = slice(max(row + 1 - TRACED, 0), row + 1)
                    new = self.process.trace(Block(names, run.values[part], run.times[part], dated=dated))
                    if early or not state.trace or _supersedes(new, state.trace):
                        state = state._replace(trace=new if new.root else None)
            if state.trace is not before.trace:
                changes.append((row, state.trace))
            if state.trace:
                roots[row] = names.index(state.trace.root)
        roots[: RECENT - 1][roots[: RECENT - 1] == CALM] = np.nan
        return roots, changes, state


def _supersedes(new: Trace, old: Trace) -> bool:
    """Late in a fault its effects outrank its origin, so a root stands until it behaves normally again."""
    if not new.root or not old.root or old.root in new.causes[:3]:
        return False
    observed, expected, spread = new.trend(old.root)
    return bool(np.mean(((observed - expected) / spread)[-EARLY_ROWS:] ** 2) < MENDED**2)


def _repeats(values: Array, known: Array) -> Array:
    """For each reading, how many equal ones it ends. Those of the first rows are `known`."""
    rows = np.arange(len(values))[:, None]
    began = np.where(np.diff(values, axis=0, prepend=np.nan) != 0, rows, -np.inf)
    began[: len(known)] = rows[: len(known)] + 1 - known
    return np.asarray(rows + 1 - np.maximum.accumulate(began))


def _in_words(trace: Trace) -> str:
    return trace.conclusion[0].lower() + trace.conclusion[1:].removesuffix(".")


@dataclass(frozen=True)
class Rooted(Judge):
    """Abnormal while the disturbance, which is the last input, has one of the other inputs as its root."""

    abnormal: int

    def _followed(self, detector: Detector, stretch: Stretch) -> tuple[Followed, list[int]]:
        *roots, disturbance = detector.inputs
        return cast(Followed, stretch[disturbance]), [disturbance.sources.index(root) for root in roots]

    def judge(self, detector: Detector, stretch: Stretch, counted: Array | None) -> Verdict:
        followed, places = self._followed(detector, stretch)
        known = ~np.isnan(followed.values) & followed.heard[:, places].any(1)
        otherwise = np.where(known, detector.normal, UNKNOWN)
        return Verdict(np.where(np.isin(followed.values, places), self.abnormal, otherwise))

    def describe(self, detector: Detector, stretch: Stretch, row: int, flag: int) -> list[str]:
        followed, places = self._followed(detector, stretch)
        if (trace := followed.traced(row)) and followed.values[row] not in (*places, CALM):
            return [f"the disturbance began at {trace.root}"]
        return [followed.words(row)]

    def why_unknown(self, detector: Detector, stretch: Stretch, row: int) -> str:
        return f"{detector.inputs[0].label} is frozen"

    def trace(self, detector: Detector, stretch: Stretch, row: int) -> Trace | None:
        followed, places = self._followed(detector, stretch)
        return followed.traced(row) if followed.values[row] in places else None
