"""A stretch of readings: one series per column, on a shared timeline."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array

SECOND = 10**9  # times count nanoseconds from 1970
DISTRUSTED = "was marked as bad"  # starts the reason of a reading whose sensor a person has set aside
EVERY_ROW = slice(None)
Rows = Array | slice  # ascending rows of the timeline, or EVERY_ROW


@dataclass(frozen=True)
class Series:
    """One column's readings in time order. A blank or bad one is NaN."""

    values: Array
    rows: Rows = field(default_factory=lambda: EVERY_ROW)  # where on the timeline each was taken
    rejected: Mapping[int, str] = field(default_factory=dict)  # why a reading is bad, such as "reads 'I/O Timeout'"

    def between(self, start: int, stop: int) -> Self:
        """Those on the rows from `start` up to `stop`, which are numbered afresh."""
        own = self._places(start, stop)
        rejected = {place - own.start: why for place, why in self.rejected.items() if own.start <= place < own.stop}
        rows = self.rows if isinstance(self.rows, slice) else self.rows[own] - start
        return replace(self, values=self.values[own], rows=rows, rejected=rejected)

    def _places(self, start: int, stop: int) -> slice:
        return slice(taken_by(self.rows, start - 1), taken_by(self.rows, stop - 1))


@dataclass(frozen=True)
class Readings:
    """Consecutive rows of the columns that were asked for and found, under the names that they were asked for by."""

    origin: str
    series: Mapping[str, Series]
    count: int
    times: Array | None = None
    zoned: bool = False  # whether the times are UTC, or else local to the plant
    labels: Mapping[str, Array] = field(default_factory=dict)  # columns kept as text, blank where missing
    unused: tuple[str, ...] = ()  # the other columns' headings
    columns: tuple[tuple[str, str, str], ...] = ()  # those read so far: each one's name, heading and stated unit
    progress: float = 1.0  # the share of all the readings that ends with these

    def time(self, row: int) -> str | None:
        """A row's time in ISO 8601, where the readings have times."""
        return None if self.times is None else iso_time(int(self.times[row]), self.zoned)

    def between(self, start: int, stop: int) -> "Readings":
        """The rows from `start` up to `stop`."""
        if stop - start == self.count:
            return self
        return replace(
            self,
            series={key: each.between(start, stop) for key, each in self.series.items()},
            count=stop - start,
            times=None if self.times is None else self.times[start:stop],
            labels={name: each[start:stop] for name, each in self.labels.items()},
        )

    def clock(self, needed_by: str) -> Array:
        if self.times is None:
            raise ReadingsError(
                f"{self.origin}: {needed_by} depends on time, but the rows have none; add a time column."
            )
        return self.times


def iso_time(time: int, zoned: bool) -> str:
    return (datetime(1970, 1, 1, tzinfo=UTC if zoned else None) + timedelta(microseconds=time // 1000)).isoformat()


class Span(NamedTuple):
    """A number of readings, or with `timed` a number of nanoseconds."""

    length: int
    timed: bool = False

    def __str__(self) -> str:
        return duration(self.length) if self.timed else f"{self.length} reading{'s' * (self.length != 1)}"


UNITS_OF_TIME = {"d": 86_400 * SECOND, "h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND}


def duration(nanoseconds: int) -> str:
    unit = next(
        (unit for unit, size in UNITS_OF_TIME.items() if nanoseconds >= (1 if nanoseconds % size == 0 else 2) * size),
        "s",
    )
    return f"{nanoseconds / UNITS_OF_TIME[unit]:.3g} {unit}"


def taken_by(rows: Rows, row: int) -> int:
    """How many of some readings had been taken by a row."""
    return row + 1 if isinstance(rows, slice) else int(np.searchsorted(rows, row, side="right"))


def hold(values: Array, rows: Rows, count: int, before: float) -> Array:
    """Spread one figure per reading over the timeline. Each holds until the next, and `before` until the first."""
    if isinstance(rows, slice):
        return values
    if not len(rows):  # as for most tags in a small post
        return np.full(count, before, values.dtype)
    edges = np.concatenate([[0], rows, [count]])  # np.diff would take several times as long over a few rows
    return np.concatenate([np.array([before], values.dtype), values]).repeat(edges[1:] - edges[:-1])
