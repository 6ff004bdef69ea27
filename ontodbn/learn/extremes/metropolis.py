"""Metropolis-Hastings on many chains at once, and whether they have converged."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ontodbn.jit import Array

CHAINS, FEWEST_STEPS, MOST_STEPS = 32, 500, 3000
TUNING_ROUNDS, TUNING_STEPS = 5, 60
PROPOSAL_FREEDOM = 4


class Convergence(NamedTuple):
    """The worst parameter's split R-hat and effective sample size, and the share of proposals accepted."""

    r_hat: float
    effective_size: float
    acceptance: float


def sample(
    log_density: Callable[[Array], Array],
    mode: Array,
    count: int,
    seed: int,
    on_progress: Callable[[float], None] = lambda share: None,
) -> tuple[Array, Convergence]:
    """Draws as [draw, parameter], from a posterior of `count` observations in standard units.

    The proposals are tuned on rounds that are thrown away, and then fixed. Few observations give an awkward posterior
    but cheap steps, so they get more.
    """
    spread, steps = count**-0.5, min(max(100 * (1000 // count), FEWEST_STEPS), MOST_STEPS)
    rng, covariance = np.random.default_rng(seed), spread**2 * np.eye(len(mode))
    done = itertools.count(1)

    def on_step() -> None:
        on_progress(next(done) / (TUNING_ROUNDS * TUNING_STEPS + steps))

    points = mode + 3 * spread * rng.normal(size=(CHAINS, len(mode)))
    points[np.isinf(log_density(points))] = centre = mode
    for _ in range(TUNING_ROUNDS):
        draws = _walk(log_density, points, centre, covariance, TUNING_STEPS, rng, on_step)
        points, recent = draws[-1], np.concatenate(list(draws[TUNING_STEPS // 2 :]))
        # A round in which nothing moved shrinks the proposal, and does not collapse it.
        centre, covariance = recent.mean(0), np.cov(recent.T) + covariance / 100
    draws = _walk(log_density, points, centre, covariance, steps, rng, on_step)
    return draws.reshape(-1, len(mode)), convergence(draws)


def _walk(
    log_density: Callable[[Array], Array],
    points: Array,
    centre: Array,
    covariance: Array,
    steps: int,
    rng: np.random.Generator,
    on_step: Callable[[], None],
) -> Array:
    """Steps of a random walk, which copes with any posterior, alternate with Student's t leaps, which mix fast."""
    root, size = np.linalg.cholesky(covariance), len(centre)
    whiten = np.linalg.inv(root).T

    def log_proposal(points: Array) -> Array:
        squares = (((points - centre) @ whiten) ** 2).sum(-1)
        return np.asarray(-(PROPOSAL_FREEDOM + size) / 2 * np.log1p(squares / PROPOSAL_FREEDOM))

    draws, here = np.empty((steps, *points.shape)), log_density(points)
    moves, thresholds = rng.normal(size=draws.shape) @ root.T, -rng.exponential(size=(steps, CHAINS))
    leaps = centre + moves / np.sqrt(rng.chisquare(PROPOSAL_FREEDOM, (steps, CHAINS, 1)) / PROPOSAL_FREEDOM)
    for step in range(steps):
        proposed = leaps[step] if step % 2 else points + moves[step] * 2.38 / size**0.5
        there, hastings = log_density(proposed), log_proposal(points) - log_proposal(proposed) if step % 2 else 0
        accepted = there - here + hastings > thresholds[step]
        draws[step] = points = np.where(accepted[:, None], proposed, points)
        here = np.where(accepted, there, here)
        on_step()
    return draws


def convergence(draws: Array) -> Convergence:
    """Of draws as [step, chain, parameter]. Each chain is split in two, so that a drift counts as disagreement."""
    halves = np.concatenate(np.split(draws, 2), axis=1)
    steps, chains, _ = halves.shape
    power = np.abs(np.fft.rfft(halves - halves.mean(0), 2 * steps, axis=0)) ** 2
    lagged = np.fft.irfft(power.mean(1), axis=0)[:steps] / (steps - 1)
    within = lagged[0]
    total = within * (steps - 1) / steps + halves.mean(0).var(0, ddof=1)
    # Geyer's rule: add up the autocorrelations in pairs, until a pair is negative.
    pairs = (1 - (within - lagged) / total).reshape(steps // 2, 2, -1).sum(1)
    memory = 2 * (pairs * np.logical_and.accumulate(pairs > 0)).sum(0) - 1
    moved = np.diff(draws, axis=0).any(-1).mean()
    return Convergence(float(np.sqrt(total / within).max()), float(steps * chains / memory.max()), float(moved))
