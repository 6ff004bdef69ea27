"""A feature that is read from a column, and the checks that make a doubtful reading unknown."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ontodbn.jit import Array, kernel
from ontodbn.signals.features import Feature, Stretch, Trace
from ontodbn.signals.series import DISTRUSTED, Series, Span, duration, hold, taken_by

NEVER = Span(0)
# Unless the model says otherwise, a value is stuck when it repeats this often, right after changing this often.
STUCK_REPEATS, LIVELY_CHANGES = 30, 10
# Likewise, it is stale once it is this many times older than the longest gap between earlier readings.
STALE_GAPS, FEWEST_GAPS = 10, 2
NO_SERIES = Series(np.empty(0), np.empty(0, int))


@dataclass(frozen=True)
class _Past:
    """What the checks remember of earlier readings."""

    value: float = math.nan
    reason: str = "has no reading"
    faulty: bool = False
    time: int = 0
    count: int = 0
    longest_gap: int = 0
    run: tuple[float, int, int] = (math.nan, 0, 0)  # the value that repeats, since which tick, after how many changes


@kernel
def _stuck(
    values: Array, ticks: Array, run: tuple[float, int, int], span: int, lively: int
) -> tuple[Array, tuple[float, int, int]]:
    stuck, (repeated, since, changes) = np.zeros(len(values), np.bool_), run
    for k in range(len(values)):
        if values[k] == repeated:
            changes = -abs(changes)  # negative while the value repeats, so that the next change starts the count again
            stuck[k] = repeated != 0 and ticks[k] - since >= span and -changes >= lively
        elif values[k] == values[k]:
            repeated, since, changes = values[k], ticks[k], max(changes, 0) + 1
    return stuck, (repeated, since, changes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurement(Feature):
    """A quantity that is read on one asset. Its `sources` are conditions, such as running, without which it is unknown.

    Zero is never stuck, since idle flows and pressures truly are zero. Where a zero means a dead sensor, `possible`
    leaves it out.
    """

    key: str  # such as Gearbox4.OilTemperature
    headings: tuple[str, ...]  # any of these names its column
    machine: str  # the topmost equipment around its asset
    term: str  # the IRI of the feature
    asset: str | None  # the IRI of the asset
    sensors: tuple[str, ...] = ()  # the IRIs of those that observe it
    possible: tuple[float, float] = (-math.inf, math.inf)
    stuck_after: Span | None = None
    stale_after: Span | None = None
    categories: tuple[str, ...] = ()  # the texts that its column holds, if not numbers; the value is the text's place

    def quantity(self, value: float) -> str:
        return self.categories[int(value)] if self.categories else super().quantity(value)

    def trace(self, stretch: Stretch) -> Trace:
        readings, past = stretch.readings, stretch.memory.get(self, _Past())
        series = readings.series.get(self.key, NO_SERIES)
        raw, rows = series.values, series.rows
        impossible = (raw < self.possible[0]) | (raw > self.possible[1])
        stuck, run = self._find_stuck(stretch, series, past)
        faulty = impossible | stuck
        faulty[np.fromiter(series.rejected, int)] = True
        own = np.where(faulty, np.nan, raw)

        def reason(place: int) -> str:
            if place < 0:
                return str(past.reason)
            if impossible[place]:
                return f"reads {self.quantity(raw[place])}, which is not possible"
            return (
                f"is stuck at {self.quantity(raw[place])}"
                if stuck[place]
                else series.rejected.get(place, "has no reading")
            )

        values, faulty_rows = (
            hold(own, rows, readings.count, past.value),
            hold(faulty, rows, readings.count, past.faulty),
        )
        ages, later = self._overdue(stretch, series, past)
        if ages is not None:
            values, faulty_rows = np.where(ages > 0, np.nan, values), faulty_rows | (ages > 0)
        if (was := past.reason.startswith(DISTRUSTED)) or series.rejected:  # its fault is known, and so no news
            aside = np.zeros(len(raw), bool)
            aside[[place for place, why in series.rejected.items() if why.startswith(DISTRUSTED)]] = True
            faulty_rows = faulty_rows & ~hold(aside, rows, readings.count, was)
        if self.sources:
            values = np.where(counted := stretch.all_hold(self.sources), values, np.nan)
            faulty_rows = faulty_rows & counted
        if len(raw):
            later = replace(
                later,
                value=own[-1],
                reason=reason(len(raw) - 1),
                faulty=faulty[-1],
                count=past.count + len(raw),
                run=run,
            )
        stretch.memory[self] = later

        def words(row: int) -> str:
            if not math.isnan(values[row]):
                return f"{self.label} is {self.quantity(values[row])}"
            stale = f"has had no new reading for {duration(ages[row])}" if ages is not None and ages[row] else None
            return f"{self.label} {stretch.why_not(self.sources, row) or stale or reason(taken_by(rows, row) - 1)}"

        return Trace(values, rows, words, faulty=faulty_rows)

    def _find_stuck(self, stretch: Stretch, series: Series, past: _Past) -> tuple[Array, tuple[float, int, int]]:
        span = self.stuck_after or Span(STUCK_REPEATS)
        if not span.length:
            return np.zeros(len(series.values), bool), past.run
        ticks = (
            stretch.readings.clock(self.key)[series.rows] if span.timed else past.count + np.arange(len(series.values))
        )
        lively = 0 if self.stuck_after else LIVELY_CHANGES
        # A copy is contiguous and writable, as the kernel was compiled for.
        return _stuck(series.values.copy(), ticks.copy(), past.run, span.length - (not span.timed), lively)

    def _overdue(self, stretch: Stretch, series: Series, past: _Past) -> tuple[Array | None, _Past]:
        """Per row, the age of a held reading that is stale and otherwise 0; and the past with these readings' times."""
        clock, rows, count = stretch.readings.times, series.rows, stretch.readings.count
        if clock is None or self.stale_after == NEVER:
            return None, past
        times = clock[rows]
        gaps = times - np.concatenate([[past.time] if past.count else times[:1], times])[:-1]
        later = (
            replace(past, time=int(times[-1]), longest_gap=max(past.longest_gap, int(gaps.max())))
            if len(times)
            else past
        )
        if isinstance(rows, slice):
            return None, later
        ages = clock - hold(times, rows, count, past.time)
        seen = past.count + hold(np.arange(1, len(times) + 1), rows, count, 0)
        if self.stale_after:
            return np.where((seen > 0) & (ages > self.stale_after.length), ages, 0), later
        longest = np.maximum(hold(np.maximum.accumulate(gaps), rows, count, 0), past.longest_gap)
        return np.where((seen > FEWEST_GAPS) & (ages // STALE_GAPS > longest), ages, 0), later
