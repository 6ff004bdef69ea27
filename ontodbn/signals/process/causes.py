"""Ranking the tags at which a fault may have begun."""

from functools import cache, cached_property

import numpy as np

from ontodbn.signals.process.blocks import Floats, Mask
from ontodbn.signals.process.gaussian import Gaussian
from ontodbn.signals.process.paths import best_parents, routes

ABNORMAL = 3.0  # spreads
DISTURBED = 2.0  # spreads, enough to pass a fault on
NORMAL_RANGE = 4.0  # spreads, beyond which a link's gain was never seen
MOVED = 30.0  # the most for a constant tag, whose spread is nominal: that it moved says much, how far says little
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


def strength(scores: Floats, wander: Floats) -> Floats:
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
        self.residuals = gaussian.misses(self.values, expected[rows], spread[rows]) / np.hypot(
            1, self._doubt() / spread[rows]
        )
        self.counts = np.maximum((~np.isnan(self.values)).sum(0), 1)
        self.deviations = np.sqrt(np.nansum(self.values**2, 0) / self.counts)
        self.strengths = strength(self.residuals, gaussian.wander)
        for tag in np.argsort(-self.strengths)[:10].tolist():
            self._reorient(tag)
        self.shares, self.upstream = cache(self._shares), cache(self._upstream)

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
                if (found := strength(residuals[:, None], self.gaussian.wander[tag])[0]) > self.strengths[tag]:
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

    def _shares(self, target: int) -> Floats:
        return self.gaussian.shares(self.history, target, len(self.window))

    def _upstream(self, target: int) -> dict[int, list[int]]:
        """A route from the target to each tag that can affect it, by the parents that account for each step."""
        gaussian = self.gaussian

        def steps(tag: int) -> dict[int, float]:
            parents = {column % gaussian.size for column in gaussian.parents[tag]}.union(gaussian.unoriented[tag])
            abnormal = self.deviations[tag] > DISTURBED
            chosen = best_parents(gaussian, tag, self.window) if abnormal and len(parents) > 1 else parents
            return {up: (1 if up in chosen else DETOUR) / (1 + min(self.deviations[up], 10)) for up in parents}

        return routes(target, steps)

    @cached_property
    def children(self) -> list[dict[int, float]]:
        """Each tag's children that lie off their means, or are blank and so may."""
        gaussian = self.gaussian
        children: list[dict[int, float]] = [{} for _ in gaussian.parents]
        for tag in np.flatnonzero((self.deviations > DISTURBED) | np.isnan(self.values).all(0)).tolist():
            for column in gaussian.parents[tag]:
                children[column % gaussian.size][tag] = 1.0
        return children

    def downstream(self, root: int) -> int:
        """The tag that lies furthest off among those that the root has disturbed, or else the root."""
        return max(routes(root, self.children.__getitem__), key=lambda tag: (tag != root, self.deviations[tag]))

    def scores(self, target: int | None = None) -> Floats:
        """Each tag's departure, lessened for a late onset and for leaving other abnormal tags unexplained.

        Given a target, it is also lessened for a small share in the target's deviation, and for having no way there.
        """
        scores = np.where(self.gaussian.constant, np.minimum(self.strengths, MOVED), self.strengths)
        reached = {tag: routes(tag, self.children.__getitem__) for tag in np.flatnonzero(scores > ABNORMAL).tolist()}
        surprise = np.log(np.maximum(self.deviations / NORMAL_RANGE, 1))
        if target is not None:
            upstream = self.upstream(target)
            doors = {target, *(column % len(scores) for column in self.gaussian.parents[target])}
            for tag, disturbed in reached.items():
                if doors.isdisjoint(disturbed) or self._standing(tag, target):
                    scores[tag], surprise[tag] = _muted(scores[tag]), 0
            # A slight fault's share is mostly the other tags' noise, so it counts for less.
            weight = np.where(scores.max() > 4 * ABNORMAL, 0.4, 0.15)
            scores *= np.where(
                self.gaussian.constant, self._likeness(target), 1 - weight * (1 - self.shares(target).clip(0, 1))
            )
            scores *= [1 if tag in upstream else 0.3 for tag in range(len(scores))]
        unexplained = np.full(len(scores), surprise.sum())
        for tag, disturbed in reached.items():
            unexplained[tag] -= surprise[list(disturbed)].sum()
        first = np.fmin.reduce(self.onsets[scores >= scores.max() / 2])
        delays = np.nan_to_num(self.onsets - first, nan=len(self.window) - 1).clip(0)
        scores *= 1 - 0.5 * delays / (delays + ONSET_ROWS)
        return np.asarray(scores * (1 - 0.5 * unexplained / (surprise.sum() + 1)))

    def _likeness(self, target: int) -> Floats:
        """How well each tag's course, at any gain, gives the target's. It stands in for a constant tag's share."""
        values = np.nan_to_num(self.values)
        sizes = np.linalg.norm(values, axis=0)
        return np.asarray(
            (values[:, target] @ values / np.maximum(sizes * sizes[target], 1e-12)) ** 2 if sizes[target] else 1.0
        )

    def _standing(self, tag: int, target: int) -> bool:
        """Whether the tag stayed about as far off throughout, while the target came or went."""
        values = self.values[:, [tag, target]]
        swings = np.fmax.reduce(values) - np.fmin.reduce(values)
        parts = swings / np.maximum(np.fmax.reduce(np.abs(values)), 1)
        return bool(parts[0] < 0.25 and parts[1] > 0.5 and swings[1] > ABNORMAL)


def _muted(score: float) -> float:
    """However far off a bystander lies, it counts as little more than plainly abnormal."""
    return float(min(score, 2 * ABNORMAL + np.log(score / (2 * ABNORMAL))))
