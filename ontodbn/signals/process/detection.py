"""Control charts on the residuals of the predictive distribution, and sensors that have stopped moving."""

from collections.abc import Sequence

import numpy as np

from ontodbn.signals.process.blocks import Floats, Mask
from ontodbn.signals.process.network import Network

QUICK, SLOW = 0.15, 0.03  # the weight of the newest row in the moving averages
RECALL = 256  # rows, after which the slow average has kept under a thousandth
TYPICAL_LIMIT = 4.0
SHORT = 60  # rows, below which a record has hardly seen how far slow tags roam
CLIP = 5.0  # so that one wild reading is soon forgotten
SHORTEST_FREEZE = 8
CHARTS = 6


def smoothed(values: Floats, weight: float) -> Floats:
    """The exponentially weighted moving average of each column, from zero, by doubling the span that is summed."""
    total, span = weight * values, 1
    while span < min(len(values), RECALL) and (decay := (1 - weight) ** span) > 1e-3:
        total[span:] += decay * total[:-span]
        span *= 2
    return total


def bounded(residuals: Floats) -> Floats:
    return np.where(np.isnan(residuals), 0, residuals).clip(-CLIP, CLIP)


def drifts(residuals: Floats, weight: float = SLOW) -> Floats:
    """Moving averages of the residuals, scaled to the unit spread that they have for white noise."""
    return smoothed(residuals, weight) * float(np.sqrt(2 / weight - 1))


def charts(residuals: Floats, wander: Floats, memory: bool = True) -> Floats:
    """For each row: the worst residual, their energy now and lately, and the worst lasting scatter and shift."""
    seen = ~np.isnan(residuals)
    squares = np.where(seen, residuals, 0) ** 2
    excess = np.minimum(squares, CLIP**2) - seen
    energy = excess.sum(1) / np.sqrt(2 * np.maximum(seen.sum(1), 1))
    shifts = bounded(residuals) / wander
    return np.column_stack(
        [
            np.sqrt(squares.max(1)),
            energy,
            smoothed(energy, QUICK),
            smoothed(excess, QUICK).max(1),
            np.abs(drifts(shifts, QUICK)).max(1),
            np.abs(drifts(shifts)).max(1),
        ]
    )


def limits_for(statistics: Floats, rate: float) -> tuple[float, ...]:
    """A limit for each chart, such that together they pass at most about `rate` of rows like these.

    Far quantiles of a smoothed chart rest on few excursions, so the tail is also extended as an exponential one
    from quantiles that are well known, and the higher limit holds.
    """
    each = min(rate / statistics.shape[1], 0.03)
    body, tail, far = np.quantile(statistics, [0.7, 0.97, 1 - each], axis=0)
    return tuple(np.maximum(far, tail + (tail - body) * np.log10(0.03 / each)).tolist())


def widened(limits: Sequence[float], rows: int) -> tuple[float, ...]:
    """Limits that allow for the few independent averages behind them, as Student's t does to first order."""
    averages = rows * np.array([1, 1, 1, 1, QUICK, SLOW])
    return tuple((np.array(limits) * (1 + TYPICAL_LIMIT**2 / (4 * averages) + (SHORT / rows) ** 2)).tolist())


def white_limits(tags: int, rate: float) -> tuple[float, ...]:
    """The limits for independent Gaussian residuals."""
    return limits_for(charts(np.random.default_rng(0).normal(size=(10_000, max(tags, 1))), np.ones(1)), rate)


def alarms(residuals: Floats, network: Network, limits: Sequence[float]) -> Mask:
    """Whether each of some consecutive rows passes a limit."""
    live = [not tag.constant for tag in network.tags]
    if not any(live) or not len(residuals):
        return np.zeros(len(residuals), bool)
    wander = np.array([tag.wander for tag in network.tags])[live]
    statistics = charts(residuals[:, live], wander)
    return np.asarray((statistics > limits).any(1) & ~np.isnan(residuals).all(1))


def repeats(values: Floats) -> Floats:
    """For each reading, the length of the stretch of equal readings in which it lies."""
    by_tag = np.ascontiguousarray(values.T)
    fresh = np.ones(by_tag.shape, bool)
    fresh[:, 1:] = by_tag[:, 1:] != by_tag[:, :-1]
    lengths = np.diff(np.flatnonzero(fresh), append=fresh.size)
    return np.repeat(lengths.astype(float), lengths).reshape(by_tag.shape).T


def freezes_after(network: Network) -> Floats:
    """For each tag, how many equal readings are far more than normal."""
    return np.array([np.inf if tag.constant else max(SHORTEST_FREEZE, 3 * tag.hold) for tag in network.tags])


def frozen(values: Floats, network: Network) -> Mask:
    """Readings that repeat for far longer than normal. When many tags do so at once, the plant has stopped."""
    still = repeats(values) >= freezes_after(network)
    return np.asarray(still & (still.sum(1, keepdims=True) <= max(1, len(network.tags) // 8)))
