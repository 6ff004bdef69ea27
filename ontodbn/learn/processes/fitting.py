"""From normal rows to a network with limits."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ontodbn.errors import QueryError, ReadingsError
from ontodbn.learn.processes.constraints import Constraints
from ontodbn.learn.processes.moments import LAGS, Moments, Survey
from ontodbn.learn.processes.structure import LEAST_VARIANCE, Search, eliminate, reversible
from ontodbn.learn.threads import one_thread
from ontodbn.signals.process.blocks import Block, Floats, windows
from ontodbn.signals.process.detection import bounded, charts, drifts, limits_for, repeats, white_limits, widened
from ontodbn.signals.process.gaussian import Gaussian
from ontodbn.signals.process.network import Link, Network, Tag

FEWEST_ROWS = 10
SHORT_RECORD = 1000  # rows too few to show that limits may be tighter than for white noise
FOLDS = 5
NOMINAL_SPREAD = 1e-4  # of a constant tag, as a part of its value


def fit(blocks: Iterable[Block], constraints: Constraints | None = None, false_alarm_rate: float = 0.01) -> Network:
    """Passes over the blocks once, in memory that does not grow with their number."""
    if not 0 < false_alarm_rate < 0.5:
        raise QueryError(f"The false-alarm rate is {false_alarm_rate}; use a share of rows between 0 and 0.5.")
    with one_thread():
        fitter = Fitter(Survey(blocks), constraints or Constraints())
        network = fitter.network(fitter.survey.moments, fitter.survey.kept)
        return _calibrated(replace(network, false_alarm_rate=false_alarm_rate), fitter)


class Fitter:
    """Settles the tags and their order once, and then fits networks to all or part of the rows."""

    def __init__(self, survey: Survey, constraints: Constraints) -> None:
        self.survey, moments = survey, survey.moments
        counts = moments.counts.sum(0)[: len(survey.tags)]
        self.used = np.flatnonzero(counts >= FEWEST_ROWS)
        if not len(self.used):
            raise ReadingsError(f"No tag has {FEWEST_ROWS} readings; give a longer record of normal running.")
        self.names = [survey.tags[place] for place in self.used]
        self.columns = np.concatenate([self.used + lag * len(survey.tags) for lag in range(LAGS + 1)])
        self.varies = (moments.high - moments.low > 1e-12 * np.abs(moments.high))[self.used]
        self.required, self.allowed = constraints.masks(self.names)
        self.holds = np.max([repeats(values[:, self.used]).max(0) for values in survey.kept], axis=0)
        self.order = self._search(moments)[0].order()

    def _search(self, moments: Moments) -> tuple[Search, Floats, Floats]:
        size = len(self.used)
        means, counts, covariance = moments.summary()
        means, covariance = means[self.columns], covariance[np.ix_(self.columns, self.columns)]
        # The network has one mean a tag, though a trend gives each lag its own.
        offsets = means - np.tile(means[:size], LAGS + 1)
        covariance += np.outer(offsets, offsets)
        spreads = np.sqrt(np.maximum(covariance.diagonal(), 0))
        live = self.varies & (spreads[:size] > 1e-12 * np.abs(means[:size]))
        spreads = np.where(np.tile(live, LAGS + 1) & (spreads > 0), spreads, np.inf)
        correlation = covariance / np.outer(spreads, spreads)
        np.fill_diagonal(correlation, 1)
        if moments.patchy:
            values, vectors = np.linalg.eigh(correlation)
            correlation = (vectors * np.maximum(values, 0)) @ vectors.T
        spreads = np.where(live, spreads[:size], NOMINAL_SPREAD * np.where(means[:size], np.abs(means[:size]), 1))
        search = Search(correlation, np.maximum(counts[self.columns], 2), self.required, self.allowed, live)
        return search, means[:size], spreads

    def network(self, moments: Moments, kept: Sequence[Floats]) -> Network:
        search, means, spreads = self._search(moments)
        size, order = len(means), self.order
        parents = [search.family(tag, order[: order.index(tag)], search.past(tag))[1] for tag in range(size)]
        sample = None
        if moments.patchy:
            sample = np.concatenate([windows((values[:, self.used] - means) / spreads, LAGS) for values in kept])
        fitted = [_regression(search, tag, parents[tag], sample) for tag in range(size)]
        free = reversible([list(weights) for weights, _ in fitted], ~self.allowed.T)
        tags, links = [], []
        for tag, name in enumerate(self.names):
            weights, noise = fitted[tag]
            # A required link stays though it has no gain to measure. One that closes a cycle acts a row later.
            for cause in np.flatnonzero(self.required[tag]).tolist():
                if all(column % size != cause for column in weights):
                    weights[cause if order.index(cause) < order.index(tag) else cause + size] = 0.0
            for column, weight in sorted(weights.items()):
                lag, cause = divmod(column, size)
                coefficient, stated = float(weight * spreads[tag] / spreads[cause]), bool(self.required[tag, cause])
                links.append(Link(self.names[cause], name, lag, coefficient, (column, tag) not in free, stated))
            mean, spread = float(means[tag]), float(spreads[tag])
            tags.append(Tag(name, mean, spread, noise * spread, not search.live[tag], int(self.holds[tag])))
        return Network(tuple(tags), tuple(links), step=self.survey.step, rows=self.survey.rows)


def _regression(search: Search, tag: int, parents: list[int], sample: Floats | None) -> tuple[dict[int, float], float]:
    """Weights by column, and the noise. Patchy data use the rows that hold the family, less its rarest members."""
    among = search.correlation[np.ix_([*parents, tag], [*parents, tag])]
    if sample is not None and parents:
        rows = sample[:, [*parents, tag]][~np.isnan(sample[:, tag])]
        rarest = np.argsort(-np.isnan(rows[:, :-1]).sum(0), kind="stable").tolist()
        keep = list(range(len(parents) + 1))
        while rarest and (~np.isnan(rows[:, keep]).any(1)).sum() < max(5 * len(keep), min(len(rows) / 2, 200)):
            keep.remove(rarest.pop(0))
        if len(keep) == 1:
            return {}, 1.0
        parents, rows = [parents[at] for at in keep[:-1]], rows[:, keep]
        rows = rows[~np.isnan(rows).any(1)]
        among = rows.T @ rows / len(rows) + LEAST_VARIANCE * np.eye(len(keep))
        # Blanks weakened the true parents, so others were chosen to make up for them.
        forced = sum(parent < search.size and bool(search.required[tag, parent]) for parent in parents)
        _, chosen = eliminate(among, search.costs[parents], forced)
        parents, among = [parents[at] for at in chosen], among[np.ix_([*chosen, -1], [*chosen, -1])]
    weights = np.linalg.solve(among[:-1, :-1], among[-1, :-1])
    variance = max(float(among[-1, -1] - weights @ among[-1, :-1]), LEAST_VARIANCE)
    # Akaike's final prediction error: new rows miss by more than those that were fitted.
    count = search.counts[tag]
    return dict(zip(parents, weights.tolist())), float(
        variance * (count + len(parents)) / max(count - len(parents), 1)
    ) ** 0.5


def _calibrated(network: Network, fitter: Fitter) -> Network:
    """Set the limits by the residuals of rows that were held out, as new rows will be."""
    kept = fitter.survey.kept
    length = -(-sum(map(len, kept)) // FOLDS)
    starts = np.cumsum([0, *map(len, kept)])
    live = np.array([not tag.constant for tag in network.tags])
    if not live.any():
        return network
    pieces = []
    for fold in range(FOLDS):
        cuts = [
            np.split(values, (np.array([fold, fold + 1]) * length - at).clip(0)) for values, at in zip(kept, starts)
        ]
        rest = [values for before, _, after in cuts for values in (before, after) if len(values)]
        moments = Moments(fitter.survey.moments.origin)
        for values in rest:
            moments.add(values)
        partial = fitter.network(moments, rest)
        gaussian = Gaussian(partial)
        if not (held := [values for _, values, _ in cuts if len(values)]):
            break
        values = gaussian.standardised(Block(fitter.survey.tags, np.concatenate(held)))
        residuals = gaussian.residuals(values, np.cumsum([len(piece) for piece in held[:-1]], dtype=int).tolist())
        pieces.append(np.where([tag.constant for tag in partial.tags], np.nan, residuals))
    residuals = np.concatenate(pieces)
    seen = np.maximum((~np.isnan(residuals)).sum(0), 1)
    wander = np.maximum(np.sqrt((drifts(bounded(residuals)) ** 2).sum(0) / seen), 1)
    limits = limits_for(charts(residuals[:, live], wander[live]), network.false_alarm_rate)
    if len(residuals) < SHORT_RECORD:
        limits = tuple(map(max, limits, white_limits(int(live.sum()), network.false_alarm_rate)))
    tags = tuple(replace(tag, wander=float(value)) for tag, value in zip(network.tags, wander))
    return replace(network, tags=tags, limits=widened(limits, len(residuals)))
