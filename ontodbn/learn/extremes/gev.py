"""The generalised extreme value distribution, and its classical fits.

Parameters are location, ln scale and shape, on the last axis. A positive shape is a heavy tail, as in Coles (2001).
"""

import math
from collections.abc import Callable

import numpy as np

from ontodbn.jit import Array

WIDEST_SHAPE = 1.0  # below −1 the likelihood has no maximum, and above 1 the distribution has no mean
LEAST_REGULAR_SHAPE = -0.5  # below it, maximum likelihood is not asymptotically normal


def _unpack(parameters: Array) -> tuple[Array, Array, Array]:
    """With log1p and expm1, a tiny shape gives the Gumbel limit to full precision."""
    shape = parameters[..., 2:]
    return parameters[..., :1], parameters[..., 1:2], np.where(shape == 0, 1e-100, shape)


def log_likelihood(parameters: Array, values: Array, counts: Array) -> Array:
    """ln p of values that occur `counts` times; −∞ when one is out of reach, or the shape is out of bounds."""
    location, log_scale, shape = _unpack(parameters)
    with np.errstate(all="ignore"):
        # All in one array: for a long record, fresh memory at each step costs more than the arithmetic.
        work = values - location
        work *= shape / np.exp(log_scale)
        np.log1p(work, out=work)
        work *= -1 / shape
        total = (1 + shape[..., 0]) * np.einsum("...v,v", work, counts) - log_scale[..., 0] * counts.sum()
        total -= np.einsum("...v,v", np.exp(work, out=work), counts)  # BLAS would start threads for this
    return np.where(np.isfinite(total) & (np.abs(shape[..., 0]) < WIDEST_SHAPE), total, -np.inf)


def cumulative(parameters: Array, values: Array) -> Array:
    location, log_scale, shape = _unpack(parameters)
    with np.errstate(all="ignore"):
        reduced = np.log1p(np.maximum((values - location) * shape / np.exp(log_scale), -1)) / shape
        return np.asarray(np.exp(-np.exp(-reduced)))


def level(parameters: Array, blocks: float) -> Array:
    """What a block's maximum exceeds with probability 1 / blocks."""
    location, log_scale, shape = _unpack(parameters)
    reduced = -math.log(-math.log1p(-1 / blocks))
    return np.asarray(location + np.exp(log_scale) * np.expm1(shape * reduced) / shape)[..., 0]


def l_moments(ordered: Array) -> Array:
    """The parameters whose first three L-moments are those of the sorted values."""
    from scipy.optimize import brentq

    rank, last = np.arange(len(ordered)), len(ordered) - 1
    b0, b1, b2 = (np.mean(ordered * w) for w in (1, rank / last, rank * (rank - 1) / (last * (last - 1))))
    spread, skew = 2 * b1 - b0, (6 * b2 - 6 * b1 + b0) / (2 * b1 - b0)

    def growth(base: float, shape: float) -> float:
        return math.expm1(shape * math.log(base)) / shape if shape else math.log(base)

    shape = brentq(lambda shape: 2 * growth(3, shape) / growth(2, shape) - 3 - np.clip(skew, -0.999, 0.999), -20, 1)
    scale = spread / (growth(2, shape) * (gamma := math.gamma(1 - shape)))
    offset = (gamma - 1) / shape if abs(shape) > 1e-8 else np.euler_gamma
    return np.array([b0 - scale * offset, math.log(scale), shape])


def maximise(log_density: Callable[[Array], Array], start: Array) -> Array:
    """By the simplex method, which copes with the edge of the support. A second run frees a simplex that collapsed."""
    from scipy.optimize import minimize

    for step in (0.2, 0.01):
        simplex = start + step * np.eye(len(start) + 1, len(start), -1)
        options = {"initial_simplex": simplex, "xatol": 1e-8, "fatol": 1e-8, "maxfev": 2000}
        start = minimize(lambda point: -log_density(point), start, method="Nelder-Mead", options=options).x
    return start


def covariance_at(log_density: Callable[[Array], Array], best: Array) -> Array | None:
    """The inverse of the observed information, where that describes the estimate's scatter."""
    if not LEAST_REGULAR_SHAPE < best[2] < WIDEST_SHAPE - 1e-3:
        return None
    with np.errstate(invalid="ignore"):
        information = -slopes(lambda points: slopes(log_density, points), best)
    usable = np.isfinite(information).all() and np.linalg.eigvalsh(information)[0] > 0
    return np.linalg.inv(information) if usable else None


def slopes(function: Callable[[Array], Array], points: Array, step: float = 1e-4) -> Array:
    """The gradient by central differences, for parameters in standard units."""
    steps, points = step * np.eye(3), points[..., None, :]
    return np.asarray((function(points + steps) - function(points - steps)) / (2 * step))
