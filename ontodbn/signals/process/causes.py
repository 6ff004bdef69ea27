"""Ranking the tags at which a fault may have begun."""

from functools import cached_property

import numpy as np

from ontodbn.signals.process.blocks import Floats, Mask
from ontodbn.signals.process.gaussian import Gaussian
from ontodbn.signals.process.paths import best_parents, routes

ABNORMAL = 3.0  # spreads
NORMAL_RANGE = 4.0  # spreads, beyond which a link's gain was never seen
GAIN_DOUBT = 0.3
EARLY_ROWS = 20  # later, control loops have spread a fault everywhere
RUN_UP = 200  # earlier rows whose noise still counts in a share
ONSET_ROWS = 5  # a tag that departs this many rows late keeps three quarters of its score
DETOUR = 4.0  # the cost of a step to a parent that does not account for its child


def episode(flags: Mask) -> slice | None:
    """The stretch in which alarms most outweigh quiet rows, so that stray false alarms do not set the onset."""
    if not flags.any():
        return None
    sums = np.concatenate([[0], np.cumsum(np.where(flags, 2, -1))])
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    return slice(stop - int(np.argmin(sums[stop::-1])), stop)


def strength(scores: Floats, wander: Floats | float = 1.0) -> Floats:
    """The size of each column of standard scores, as a lasting shift or as scatter; 1 or less is usual."""
    counts = np.maximum((~np.isnan(scores)).sum(0), 1)
    shift = np.abs(np.nansum(scores, 0)) / np.sqrt(counts) / np.minimum(wander, np.sqrt(counts))
    return np.asarray(np.maximum(shift, np.sqrt(np.maximum(np.nansum(scores**2, 0) - counts + 1, 0)) - np.log(counts)))


class Inquiry:
    """The evidence in the first `rows` of a fault, from standardised windows and their predictions."""

    def __init__(self, gaussian: Gaussian, window: Floats, expected: Floats, spread: Floats, rows: slice) -> None:
        self.gaussian, self.window = gaussian, window[rows]
        self.history = window[max(rows.start - RUN_UP * bool(gaussian.lags), 0) : rows.stop, : gaussian.size]
        self.values = self.window[:, : gaussian.size]
        self.residuals = (self.values - expected[rows]) / np.hypot(spread[rows], self._doubt())
        self.counts = np.maximum((~np.isnan(self.values)).sum(0), 1)
        self.deviations = np.sqrt(np.nansum(self.values**2, 0) / self.counts)
        self.strengths = strength(self.residuals)
        for tag in np.argsort(-self.strengths)[:10].tolist():
            self._reorient(tag)

    def _doubt(self) -> Floats:
        """The error to allow for parents far out of range. A stated link may then pass on a deviation in full."""
        gaussian = self.gaussian
        gains = np.maximum(GAIN_DOUBT * np.abs(gaussian.weights), gaussian.stated)
        gains[np.tile(np.eye(gaussian.size, dtype=bool), gaussian.lags + 1)] = 0
        return np.asarray(np.sqrt(np.fmax(np.abs(self.window) - NORMAL_RANGE, 0) ** 2 @ gains.T**2))

    def _reorient(self, tag: int) -> None:
        """Where links may run either way, let the tag have the parents under which it best explains the fault."""
        if not (neighbours := self.gaussian.unoriented[tag]):
            return
        present = self.gaussian.parents[tag]
        certain = [column for column in present if column not in neighbours]
        for parents in [certain, *([*certain, neighbour] for neighbour in neighbours)]:
            if set(parents) != set(present):
                mean, spread = self.gaussian.given(tag, parents, self.window)
                residuals = (self.values[:, tag] - mean) / spread
                if (found := strength(residuals[:, None])[0]) > self.strengths[tag]:
                    self.strengths[tag], self.residuals[:, tag] = found, residuals

    @cached_property
    def departures(self) -> Floats:
        return np.asarray(np.sqrt(np.nansum(self.residuals**2, 0) / self.counts))

    @cached_property
    def onsets(self) -> Floats:
        """The row at which each tag's evidence first stands out, or NaN."""
        excess = np.nancumsum(self.residuals**2 - 2, axis=0)
        clear = excess - np.minimum(np.minimum.accumulate(excess), 0) > ABNORMAL**2
        return np.where(clear.any(0), clear.argmax(0), np.nan)

    def shares(self, target: int) -> Floats:
        parts = self.gaussian.contributions(self.history, target, len(self.window))
        return parts / parts.sum() if abs(parts.sum()) > 1e-12 else np.zeros_like(parts)

    def upstream(self, target: int) -> dict[int, list[int]]:
        """A route from the target to each tag that can affect it, by the parents that account for each step."""
        gaussian = self.gaussian

        def steps(tag: int) -> dict[int, float]:
            parents = {column % gaussian.size for column in gaussian.parents[tag]}.union(gaussian.unoriented[tag])
            abnormal = self.deviations[tag] > ABNORMAL - 1
            chosen = best_parents(gaussian, tag, self.window) if abnormal and len(parents) > 1 else parents
            return {up: (1 if up in chosen else DETOUR) / (1 + min(self.deviations[up], 10)) for up in parents}

        return routes(target, steps)

    def downstream(self, root: int) -> int:
        """The tag that lies furthest off among those that the root can affect, or else the root."""
        linked = (self.gaussian.weights != 0) | self.gaussian.stated
        linked = linked.reshape(self.gaussian.size, -1, self.gaussian.size).any(1) & (self.deviations > 2)[:, None]
        reached = routes(root, lambda tag: dict.fromkeys(np.flatnonzero(linked[:, tag]).tolist(), 1.0))
        return max(reached, key=lambda tag: (tag != root, self.deviations[tag]))

    def scores(self, shares: Floats | None = None, upstream: dict[int, list[int]] | None = None) -> Floats:
        """Each tag's departure, lessened for a late onset and, given a target, for having no part in its deviation."""
        delays = np.nan_to_num(self.onsets - np.fmin.reduce(self.onsets), nan=len(self.window) - 1)
        scores = self.strengths * (0.5 + 0.5 / (1 + delays / ONSET_ROWS))
        if shares is not None and upstream is not None:
            scores *= 0.85 + 0.15 * shares.clip(0, 1)
            scores *= [1 if tag in upstream else 0.3 for tag in range(len(scores))]
        return np.asarray(scores)
