"""A generalised extreme value distribution fitted to block maxima, and the levels that follow from it."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ontodbn.errors import QueryError, ReadingsError
from ontodbn.jit import Array
from ontodbn.learn.extremes import gev
from ontodbn.learn.extremes.metropolis import sample
from ontodbn.notebook import Rows, html
from ontodbn.wording import counted

FEWEST, MOST, LONGEST_PERIOD = 10, 20_000, 1e9
WORST_R_HAT, FEWEST_EFFECTIVE = 1.01, 400
POOR_FIT = 1.0  # of √n × the Kolmogorov-Smirnov distance, which a sound fit to the same values seldom passes
FARTHEST_REACH = 4  # times the length of the record
METHODS = {"bayes": "Bayes", "likelihood": "Maximum likelihood", "l_moments": "L-moments"}


class Level(NamedTuple):
    """A return level. `low` and `high` are NaN where the method gives no interval."""

    estimate: float
    low: float = math.nan
    high: float = math.nan


class Parameters(NamedTuple):
    location: float
    scale: float
    shape: float


def limit(
    maxima: ArrayLike, lower: bool = False, seed: int = 0, on_progress: Callable[[float], None] | None = None
) -> "Extremes":
    """Fit the greatest value of each block, or with `lower` the least."""
    return Extremes(_checked(maxima, "minima" if lower else "maxima"), lower, seed, on_progress or (lambda share: None))


def _checked(given: ArrayLike, noun: str) -> Array:
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        values = np.empty(())
    if values.ndim != 1:
        raise ReadingsError(f"The {noun} are not one column of numbers; give a list, an array or a Series.")
    if (bad := ~(np.abs(values) < 1e100)).any():
        raise ReadingsError(f"Value {bad.argmax() + 1} of the {noun} is {values[bad][0]}; correct or remove it.")
    if len(values) < FEWEST:
        raise ReadingsError(f"A fit needs {FEWEST} {noun}, not {len(values)}; give more readings, or shorter blocks.")
    if len(values) > MOST:
        raise ReadingsError(f"A fit takes up to {MOST:,} {noun}, not {len(values):,}; take them from longer blocks.")
    distinct, counts = np.unique(values, return_counts=True)
    if 2 * counts.max() >= len(values):  # from here on, the posterior can be improper as the scale shrinks
        raise ReadingsError(
            f"{counts.max()} of the {len(values)} {noun} are {distinct[counts.argmax()]:g}, which leaves no spread to"
            " fit; check for a stuck, clipped or coarse sensor, or take longer blocks."
        )
    return np.sort(values)


class Extremes:
    """The posterior under priors that are flat in the location, in ln scale, and in the shape between −1 and 1.

    These favour no unit or zero. The fits are made in standard units, in which minima are negated.
    """

    def __init__(self, ordered: Array, lower: bool, seed: int, on_progress: Callable[[float], None]) -> None:
        self.values, self.lower, self.seed, self._sign = ordered, lower, seed, -1 if lower else 1
        self._centre = float(np.median(ordered))
        self._unit = float(np.median(np.abs(ordered - self._centre)))
        self._standard = ((ordered - self._centre) / self._unit * self._sign)[:: self._sign]
        distinct, counts = np.unique(self._standard, return_counts=True)
        self._log_likelihood = partial(gev.log_likelihood, values=distinct, counts=counts.astype(float))
        wide = np.array([0, math.log(np.abs(distinct).max())])  # no value is far out for this location and scale
        self._gumbel = np.append(gev.maximise(lambda two: self._log_likelihood(np.append(two, 0)), wide), 0)
        best = gev.maximise(self._log_likelihood, self._gumbel)
        draws, self.convergence = sample(self._log_likelihood, best, len(ordered), seed, on_progress)
        self._fits = {"bayes": draws, "likelihood": best[None], "l_moments": gev.l_moments(self._standard)[None]}

    def _restore(self, standard: Any) -> Any:
        return self._centre + self._sign * self._unit * standard

    def _fit(self, method: str) -> Array:
        if method not in METHODS:
            raise QueryError(f"There is no method {method}; use one of {', '.join(METHODS)}.")
        return self._fits[method]

    def parameters(self, method: str = "bayes") -> Parameters:
        """For Bayes, the posterior medians. A positive shape is a heavy tail on the side of the limit."""
        location, log_scale, shape = np.median(self._fit(method), 0).tolist()
        return Parameters(self._restore(location), self._unit * math.exp(log_scale), shape)

    def return_level(self, blocks: float, probability: float = 0.95, method: str = "bayes") -> Level:
        """The level that one block in `blocks` passes: its posterior median and equal-tailed credible interval.

        The method "likelihood" gives maximum likelihood with the delta interval, and "l_moments" an estimate alone.
        """
        if not 1 < blocks <= LONGEST_PERIOD:
            raise QueryError(f"No level is passed once in {blocks:g} blocks; give a number above 1, up to a billion.")
        if not 0 < probability < 1:
            raise QueryError(f"An interval cannot have the probability {probability:g}; give one such as 0.95.")
        levels, tail = gev.level(self._fit(method), blocks), (1 - probability) / 2
        estimate, ends = np.median(levels), np.full(2, np.nan)
        if method == "bayes":
            ends = np.quantile(levels, [tail, 1 - tail])
        elif method == "likelihood" and self._covariance is not None:
            slopes = gev.slopes(partial(gev.level, blocks=blocks), self._fits[method][0])
            error = math.sqrt(slopes @ self._covariance @ slopes)
            ends = estimate + np.array([1, -1]) * NormalDist().inv_cdf(tail) * error
        return Level(float(self._restore(estimate)), *np.sort(self._restore(ends)).tolist())

    @cached_property
    def _covariance(self) -> Array | None:
        return gev.covariance_at(self._log_likelihood, self._fits["likelihood"][0])

    def ks_distance(self, method: str = "bayes") -> float:
        """The Kolmogorov-Smirnov distance between the values and a fit."""
        count = len(self.values)
        gaps = gev.cumulative(np.median(self._fit(method), 0), self._standard) - np.arange(count) / count
        return float(max(gaps.max(), 1 / count - gaps.min()))

    @property
    def aic(self) -> dict[str, float]:
        """Akaike's criterion at maximum likelihood, and for the Gumbel distribution, whose shape is 0."""
        change_of_unit = len(self.values) * math.log(self._unit)
        fits = {"gev": (3, self._fits["likelihood"][0]), "gumbel": (2, self._gumbel)}
        return {name: 2 * (k - float(self._log_likelihood(best)) + change_of_unit) for name, (k, best) in fits.items()}

    def doubts(self, blocks: float) -> list[str]:
        """Reasons not to trust the level."""
        count, (r_hat, effective, _) = len(self.values), self.convergence
        checks = {
            "The chains have not converged; give more blocks.": r_hat > WORST_R_HAT or effective < FEWEST_EFFECTIVE,
            "The distribution fits poorly; look for bad or coarse readings, a trend or mixed operating states.": (
                min(map(self.ks_distance, METHODS)) * count**0.5 > POOR_FIT
            ),
            "The likeliest shape is at its bound; look for clipped or wild readings, or give more blocks.": (
                abs(self.parameters("likelihood").shape) > gev.WIDEST_SHAPE - 0.01
            ),
            f"The level lies far beyond a record of {counted(count, 'block')}; heed its interval.": (
                blocks > FARTHEST_REACH * count
            ),
        }
        return [doubt for doubt, holds in checks.items() if holds]

    def to_dict(self, blocks: float = 100, probability: float = 0.95) -> dict[str, Any]:
        def row(method: str) -> dict[str, float | None]:
            figures = self.return_level(blocks, probability, method)._asdict() | self.parameters(method)._asdict()
            figures["ks_distance"] = self.ks_distance(method)
            return {key: None if math.isnan(figure) else figure for key, figure in figures.items()}

        return {
            **self.return_level(blocks, probability)._asdict(),
            "period": blocks,
            "probability": probability,
            "lower": self.lower,
            "blocks": len(self.values),
            "methods": {method: row(method) for method in METHODS},
            "aic": self.aic,
            "convergence": self.convergence._asdict(),
            "seed": self.seed,
            "doubts": self.doubts(blocks),
        }

    def _repr_html_(self) -> str:
        rows = ((f"{blocks:,} blocks", *(f"{x:.6g}" for x in self.return_level(blocks))) for blocks in (10, 100, 1000))
        table = Rows(["Passed once in", "Level", "95% interval from", "to"], rows)
        return html(
            f"{'Lower' if self.lower else 'Upper'} limits from {len(self.values):,} blocks", table, *self.doubts(100)
        )
