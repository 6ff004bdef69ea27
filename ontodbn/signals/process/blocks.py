"""Rows of a process's tags as plain arrays."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
GAP_STEPS = 2.5  # jitter and one lost row are no gap


@dataclass(frozen=True, eq=False)
class Block:
    """Rows in time order, with NaN for blanks. `times` are seconds, or the table's own numbers if not `dated`."""

    tags: tuple[str, ...]
    values: Floats
    times: Floats | None = None
    continues: bool = False  # the same run as the block before it
    dated: bool = False
    rows: NDArray[np.intp] | None = None  # where each row of a frame went, if it had to be sorted or sampled

    def columns(self, tags: Sequence[str]) -> Floats:
        """The values of these tags, blank where the block lacks one."""
        values = self.values
        if tuple(tags) != self.tags:
            places = {name: self.tags.index(tag) for tag, name in matched(self.tags, tags).items()}
            values = np.column_stack([values, np.full(len(values), np.nan)])[:, [places.get(tag, -1) for tag in tags]]
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    @property
    def step(self) -> float | None:
        """The usual time between rows."""
        steps = np.diff(self.times) if self.times is not None else np.empty(0)
        return float(np.median(steps[steps > 0])) if (steps > 0).any() else None

    def gaps(self) -> list[int]:
        """The rows that do not follow on from the row before."""
        if self.times is None or (step := self.step) is None:
            return []
        steps = np.diff(self.times)
        return [int(row) + 1 for row in np.flatnonzero((steps > GAP_STEPS * step) | (steps < 0))]


def matched(found: Collection[str], known: Collection[str]) -> dict[str, str]:
    """Each found tag under its known name, whatever its letter case or unit in brackets, or else under its own."""

    def plain(tag: str) -> str:
        return re.sub(r"\s+(\[.*\]|\(.*\))$", "", tag.strip()).casefold()

    lacking, spare = set(known).difference(found), set(found).difference(known)
    names = {plain(tag): tag for tag in lacking}
    counts = Counter(map(plain, [*lacking, *spare]))
    return {tag: names.get(plain(tag), tag) if tag in spare and counts[plain(tag)] == 2 else tag for tag in found}


def windows(values: Floats, lags: int, gaps: Sequence[int] = ()) -> Floats:
    """Each row with the `lags` rows before it to its right, blank where they lie before the start or a gap."""
    rows, width = values.shape
    stacked = np.empty((rows, lags + 1, width))
    for lag in range(lags + 1):
        stacked[lag:, lag] = values[: max(rows - lag, 0)]
        for start in (0, *gaps):
            stacked[start : start + lag, lag] = np.nan
    return stacked.reshape(rows, (lags + 1) * width)
