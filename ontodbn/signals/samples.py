"""One measurement's readings on a clock of their own, and several of them on a shared timeline."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ontodbn.jit import Array
from ontodbn.signals.measurements import NO_SERIES
from ontodbn.signals.series import EVERY_ROW, Readings, Series

EARLIEST, LATEST = -(2**63) + 1, 2**63 - 2  # times
CELLS_PER_PIECE, FEWEST_ROWS, MOST_ROWS = 2**21, 2**8, 2**16


@dataclass(frozen=True)
class Samples:
    """In time order, each time once. A NaN is a bad reading if it has a reason, and otherwise a blank."""

    times: Array
    values: Array
    reasons: Array | None = None  # objects, None for each that is not bad

    @classmethod
    def of(cls, series: Series, clock: Array) -> "Samples":
        reasons = np.full(len(series.values), None) if series.rejected else None
        if reasons is not None:
            reasons[list(series.rejected)] = list(series.rejected.values())
        return cls(clock[series.rows], series.values, reasons)

    @classmethod
    def joined(cls, pieces: Sequence["Samples"]) -> "Samples":
        if len(pieces := [each for each in pieces if len(each)]) < 2:
            return pieces[0] if pieces else NO_SAMPLES
        return cls(
            np.concatenate([each.times for each in pieces]),
            np.concatenate([each.values for each in pieces]),
            np.concatenate([each.why for each in pieces]) if any(each.reasons is not None for each in pieces) else None,
        )

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Array | slice) -> "Samples":
        return Samples(self.times[rows], self.values[rows], None if self.reasons is None else self.reasons[rows])

    @property
    def why(self) -> Array:
        return np.full(len(self), None) if self.reasons is None else self.reasons

    @property
    def rejected(self) -> dict[int, str]:
        return {} if self.reasons is None else {k: self.reasons[k] for k in np.flatnonzero(self.reasons).tolist()}

    @property
    def given(self) -> Array:
        """Which are not blank."""
        known = ~np.isnan(self.values)
        return np.asarray(known if self.reasons is None else known | self.reasons.astype(bool))

    def between(self, start: int, end: int) -> "Samples":
        return self[self.times.searchsorted(start) : self.times.searchsorted(end, "right")]

    def thinned(self, spans: int) -> "Samples":
        """Of each of some equal spans of time: the lowest reading, the highest, and the first without a value."""
        if len(self) <= 3 * spans:
            return self
        edges = np.linspace(float(self.times[0]), float(self.times[-1]), spans + 1)[1:-1].astype(np.int64)
        starts = np.unique(np.append(0, self.times.searchsorted(edges).clip(max=len(self) - 1)))
        sizes = np.diff(starts, append=len(self))
        marks = [self.values == np.repeat(pick.reduceat(self.values, starts), sizes) for pick in (np.fmin, np.fmax)]
        kept = [np.array([0, len(self) - 1])]
        for rows in map(np.flatnonzero, (*marks, np.isnan(self.values))):
            kept.append(rows[(firsts := rows.searchsorted(starts))[firsts < len(rows)]])
        return self[np.unique(np.concatenate(kept))]


NO_SAMPLES = Samples(np.empty(0, np.int64), np.empty(0))


def on_timeline(
    streams: Mapping[str, Iterator[Samples]], zoned: bool, most: Mapping[str, int], starts: Collection[int]
) -> Iterator[Readings]:
    """Merge streams into pieces of bounded size, with at `most` so many of some. Each of `starts` begins a piece."""
    size = min(max(CELLS_PER_PIECE // len(streams), FEWEST_ROWS), MOST_ROWS)
    waiting = dict.fromkeys(streams, NO_SAMPLES)
    while True:
        for key, stream in streams.items():
            chunks, count = [waiting[key]], len(waiting[key])
            while count < size and (chunk := next(stream, None)) is not None:
                chunks.append(chunk)
                count += len(chunk)
            waiting[key] = Samples.joined(chunks)
        if not (live := {key: own for key, own in waiting.items() if len(own)}):
            return
        times, *others = (own.times[:size] for own in live.values())
        if not all(np.array_equal(times, other) for other in others):
            times = np.unique(np.concatenate([times, *others]))[:size]
        ends = [live[key].times[count] for key, count in most.items() if len(waiting[key]) > count]
        times = times[: times.searchsorted(min([*ends, *(each for each in starts if times[0] < each), LATEST]))]
        series = dict.fromkeys(streams, NO_SERIES)
        for key, own in live.items():
            cut = own.times.searchsorted(times[-1], "right")
            own, waiting[key] = own[:cut], own[cut:]
            rows = EVERY_ROW if cut == len(times) else times.searchsorted(own.times)
            series[key] = Series(own.values, rows, own.rejected)
        yield Readings("The stored readings", series, len(times), times, zoned)
