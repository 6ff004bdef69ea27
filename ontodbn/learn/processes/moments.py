"""All that fitting keeps of the normal rows: their moments, and a bounded sample of stretches."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.signals.process.blocks import Block, Floats, windows

LAGS = 2
STRETCH = 2000
MOST_KEPT = 24_000
START_UP_SPREADS = 6.0


class Moments:
    """Sums over windows of rows, taken about `origin` so that large means cost no precision."""

    def __init__(self, origin: Floats) -> None:
        self.origin = origin
        width = (LAGS + 1) * len(origin)
        # Windows without a blank are kept apart from the others, in which a blank counts as zero.
        self.products, self.sums, self.counts = np.zeros((2, width, width)), np.zeros((2, width)), np.zeros((2, width))
        self.low, self.high = np.full(len(origin), np.inf), np.full(len(origin), -np.inf)

    def add(self, values: Floats, lead: int = 0) -> None:
        """Count consecutive rows, of which the first `lead` were counted before."""
        self.low, self.high = np.fmin(self.low, np.fmin.reduce(values)), np.fmax(self.high, np.fmax.reduce(values))
        values = values - self.origin
        if lead == LAGS < len(values) and not np.isnan(total := values.sum(0)).any():
            self._add_whole(values, total)
            return
        window = windows(values, LAGS)[lead:]
        partial = np.isnan(window.sum(1))
        for kind, rows in enumerate((window[~partial], window[partial]) if partial.any() else (window,)):
            self.counts[kind] += (~np.isnan(rows)).sum(0) if kind else len(rows)
            rows = np.nan_to_num(rows) if kind else rows
            self.products[kind] += rows.T @ rows
            self.sums[kind] += rows.sum(0)

    def _add_whole(self, values: Floats, total: Floats) -> None:
        """With zeros around the rows, products depend on the difference of two lags alone, which halves the work."""
        apart = [values[lag:].T @ values[: len(values) - lag] for lag in range(LAGS + 1)]
        lags, zeros = range(LAGS + 1), np.zeros_like(values[:LAGS])
        ends = [np.concatenate(rows) for rows in ((zeros, values[:LAGS]), (values[-LAGS:], zeros))]
        overhang = np.concatenate([windows(rows, LAGS)[LAGS:] for rows in ends])
        self.products[0] += np.block([[apart[j - i] if j >= i else apart[i - j].T for j in lags] for i in lags])
        self.products[0] -= overhang.T @ overhang
        self.sums[0] += np.tile(total, LAGS + 1) - overhang.sum(0)
        self.counts[0] += len(values) - LAGS

    @property
    def patchy(self) -> bool:
        """Whether too few windows are whole to fit on those alone."""
        return bool(self.counts[0, 0] < min(0.7 * self.counts.sum(0).max(), 50 * len(self.counts[0])))

    def summary(self) -> tuple[Floats, Floats, Floats]:
        """The mean and count of each column, and their covariance, which blanks weaken if the data are patchy."""
        kinds = 2 if self.patchy else 1
        counts = np.maximum(self.counts[:kinds].sum(0), 1)
        sums = self.sums[:kinds].sum(0)
        covariance = self.products[:kinds].sum(0) / np.sqrt(np.outer(counts, counts))
        covariance -= np.outer(sums, sums) / np.outer(counts, counts) * _overlap(counts)
        return np.tile(self.origin, LAGS + 1) + sums / counts, counts, covariance


def _overlap(counts: Floats) -> Floats:
    return np.asarray(np.minimum.outer(counts, counts) / np.sqrt(np.outer(counts, counts)))


class Survey:
    """One pass over the blocks. The first names the tags."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        filled = (block for block in blocks if block.values.size)
        if (first := next(filled, None)) is None:
            raise ReadingsError("There are no readings to learn from; give a table with a column of numbers a tag.")
        self.tags, self.step = first.tags, first.step
        start = np.ma.masked_invalid(first.values[-STRETCH:])
        self.moments = Moments(start.mean(0).filled(0.0))
        self.kept: list[Floats] = []
        self.rows, stride, held = 0, 1, 0
        for number, (values, lead) in enumerate(self._stretches(chain([first], filled))):
            self.moments.add(values, lead)
            self.rows += len(values) - lead
            if number % stride == 0:
                self.kept.append(values.copy())
                if (held := held + len(values)) > MOST_KEPT:
                    self.kept, stride = self.kept[::2], stride * 2
                    held = sum(map(len, self.kept))

    def _stretches(self, blocks: Iterable[Block]) -> Iterator[tuple[Floats, int]]:
        """Consecutive rows, each time with the number of earlier rows that lead them in."""
        tail = np.empty((0, len(self.tags)))
        for block in blocks:
            for number, values in enumerate(np.split(block.columns(self.tags), block.gaps())):
                if number or not block.continues:
                    values, tail = values[start_up(values) :], tail[:0]
                for start in range(0, len(values), STRETCH):
                    stretch = np.concatenate([tail, values[start : start + STRETCH]])
                    yield stretch, len(tail)
                    tail = stretch[-LAGS:]


def start_up(values: Floats) -> int:
    """How many rows pass before the tags that start far from their later range have settled in it."""
    half = len(values) // 2
    if half < 20:
        return 0
    later = np.ma.masked_invalid(values[half : half + 10 * STRETCH])
    mean, spread = later.mean(0).filled(np.nan), later.std(0).filled(np.nan)
    far = (np.abs(values[:3] - mean) > START_UP_SPREADS * spread).all(0) & (spread > 1e-9 * np.abs(mean))
    settled = np.abs(values[:half, far] - mean[far]) < spread[far]
    return int(settled.argmax(0).max(initial=0))
