"""The distribution that a network implies, in units of each tag's spread.

A *column* is a place in a window of rows: tag `i` at lag `k` of `n` tags is column `k * n + i`.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ontodbn.signals.process.blocks import Block, Floats, Mask, windows
from ontodbn.signals.process.network import Network

MOST_STAND_INS = 10
LEAST_TRUST = 0.35
PATTERNS_AT_ONCE = 2048
JITTER = 1e-10
DOUBLINGS = 14  # sums the effects of the last 16,384 rows


class Gaussian:
    def __init__(self, network: Network) -> None:
        self.places = {name: place for place, name in enumerate(network.names)}
        self.size, self.lags = len(network.tags), network.lags
        self.means: Floats = np.array([tag.mean for tag in network.tags])
        self.spreads: Floats = np.array([tag.spread for tag in network.tags])
        self.noise: Floats = np.array([tag.noise for tag in network.tags]) / self.spreads
        self.constant = np.array([tag.constant for tag in network.tags])
        self.wander = np.array([tag.wander for tag in network.tags])
        self.weights = np.zeros((self.size, (self.lags + 1) * self.size))
        self.stated = np.zeros(self.weights.shape, bool)
        self.parents: list[list[int]] = [[] for _ in network.tags]
        self.unoriented: list[list[int]] = [[] for _ in network.tags]
        for link in network.links:
            cause, effect = self.places[link.cause], self.places[link.effect]
            column = link.lag * self.size + cause
            self.weights[effect, column] = link.coefficient * self.spreads[cause] / self.spreads[effect]
            self.stated[effect, column] = link.stated
            self.parents[effect].append(column)
            if not link.oriented:
                self.unoriented[effect].append(cause)
                self.unoriented[cause].append(effect)

    def standardised(self, block: Block) -> Floats:
        return (block.columns(list(self.places)) - self.means) / self.spreads

    def windows(self, values: Floats, gaps: Sequence[int] = ()) -> Floats:
        return windows(values, self.lags, gaps)

    @cached_property
    def effects(self) -> Floats:
        """How far each tag moves, within the row, for a unit of each tag's noise."""
        return np.linalg.inv(np.eye(self.size) - self.weights[:, : self.size]).astype(np.float64)

    @cached_property
    def covariance(self) -> Floats:
        """Of a window's columns in steady running, by doubling the sum that solves the Lyapunov equation."""
        size, width = self.weights.shape
        total = np.zeros((width, width))
        total[:size, :size] = (self.effects * self.noise**2) @ self.effects.T
        if not self.lags:
            return total
        advance = np.eye(width, k=-size)
        advance[:size, :-size] = self.effects @ self.weights[:, size:]
        # Only the columns that reach a later row carry the state, and the full window follows in a few steps.
        used = np.count_nonzero(self.weights[:, size:], axis=0).reshape(self.lags, size) > 0
        state = np.flatnonzero(np.logical_or.accumulate(used[::-1])[::-1])
        among = np.ix_(state, state)
        power, steady = advance[among], total[among]
        # A drifting plant can give a fit with no steady state, which is damped until it has one.
        damping = max(1.0, np.abs(np.linalg.eigvals(power)).max(initial=0) / 0.9995)
        power /= damping
        for _ in range(DOUBLINGS):
            steady += power @ steady @ power.T
            power = power @ power
            if np.abs(power).max(initial=0) < 1e-8:
                break
        fresh, total, advance = total, np.zeros_like(total), advance / damping
        total[among] = steady
        for _ in range(self.lags + 1):
            total = advance @ total @ advance.T + fresh
        return total

    def regressions(self, tag: int, columns: Sequence[int], used: Mask) -> tuple[Floats, Floats]:
        """For each row of `used`, the tag's weights on those of the columns, and the spread that they leave."""
        among = self.covariance[np.ix_(columns, columns)] * (used[:, :, None] & used[:, None, :])
        among += np.eye(len(columns)) * (~used[:, None, :] + JITTER)
        toward = self.covariance[tag, columns] * used
        weights = np.linalg.solve(among, toward[:, :, None])[:, :, 0].astype(np.float64)
        return weights, np.sqrt(np.maximum(self.covariance[tag, tag] - (weights * toward).sum(1), JITTER))

    def given(self, tag: int, columns: Sequence[int], window: Floats) -> tuple[Floats, Floats]:
        """The tag's mean and spread in each row, given those of the columns that are not blank there."""
        values = window[:, columns]
        seen = ~np.isnan(values)
        keys = np.ascontiguousarray(np.packbits(np.column_stack([seen, np.ones(len(seen), bool)]), axis=1))
        _, firsts, pattern = np.unique(keys.view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        batches = np.split(firsts, range(PATTERNS_AT_ONCE, len(firsts), PATTERNS_AT_ONCE))
        weights, spreads = map(np.concatenate, zip(*(self.regressions(tag, columns, seen[rows]) for rows in batches)))
        return (weights[pattern] * np.where(seen, values, 0)).sum(1), spreads[pattern]

    def informants(self, tag: int) -> list[int]:
        """The tag's parents, and as stand-ins for blank ones, the nearest of their parents and of its own past."""
        parents = self.parents[tag]
        above = {column - column % self.size + up for column in parents for up in self.parents[column % self.size]}
        above.update(range(tag + self.size, self.weights.shape[1], self.size))
        others = sorted(column for column in above.difference(parents) if column < self.weights.shape[1])
        return parents + sorted(others, key=lambda column: -abs(self.covariance[tag, column]))[:MOST_STAND_INS]

    def predict(self, window: Floats) -> tuple[Floats, Floats]:
        """Each tag's mean and spread in each row, given its parents. Blank parents are integrated out."""
        blank = np.isnan(window)
        expected = np.where(blank, 0, window) @ self.weights.T
        spread = np.tile(self.noise, (len(window), 1))
        if len(partial := np.flatnonzero(blank.any(1))):
            lacking = blank[partial].astype(np.float32) @ (self.weights != 0).T.astype(np.float32) > 0
            window = window[partial]
            for tag in np.flatnonzero(lacking.any(0)).tolist():
                rows, columns = lacking[:, tag], self.informants(tag)
                mean, width = self.given(tag, columns, window if rows.all() else window[rows])
                expected[partial[rows], tag], spread[partial[rows], tag] = mean, np.maximum(width, self.noise[tag])
        return expected, spread

    def residuals(self, values: Floats, gaps: Sequence[int] = ()) -> Floats:
        return self.misses(values, *self.predict(self.windows(values, gaps)))

    def misses(self, values: Floats, expected: Floats, spread: Floats) -> Floats:
        """How many spreads each reading lies off. A prediction from stand-ins is trusted less: its errors linger."""
        return (values - expected) / spread * (LEAST_TRUST + (1 - LEAST_TRUST) * self.noise / spread)

    def shares(self, values: Floats, target: int, last: int) -> Floats:
        """The part of the target's deviation in the `last` rows that each tag's own noise makes. They sum to 1.

        Rows count by the target's deviation in them, so that a swing does not cancel. The process is taken to rest
        at its means before the first row, and a blank to be as expected. One backward pass serves all tags.
        """
        size, rows = self.size, len(values)
        now, past = self.weights[:, :size], self.weights[:, size:]
        noises, history = np.empty_like(values), np.zeros(self.lags * size)
        pulls = np.zeros((self.lags + rows, size))
        for row, readings in enumerate(values):
            blank, carried = np.isnan(readings), past @ history
            filled = np.where(blank, 0, readings)
            if blank.any():
                among = np.eye(blank.sum()) - now[np.ix_(blank, blank)]
                filled[blank] = np.linalg.solve(among, (now @ filled + carried)[blank])
            noises[row] = filled - now @ filled - carried
            history = np.concatenate([filled, history])[: len(history)]
            pulls[self.lags + row, target] = filled[target] * (row >= rows - last)
        pulls /= max((pulls**2).sum(), 1e-300)
        total = np.zeros(size)
        for row in reversed(range(rows)):
            sensitivity = pulls[self.lags + row] @ self.effects
            total += sensitivity * noises[row]
            pulls[row : row + self.lags] += (sensitivity @ past).reshape(self.lags, size)[::-1]
        return total
