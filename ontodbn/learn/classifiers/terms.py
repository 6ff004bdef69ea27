"""The transforms that are worth trying on some readings."""

from dataclasses import replace

import numpy as np

from ontodbn.jit import Array
from ontodbn.signals.fusion import Terms

SKEWED = 5  # the 95th percentile as a multiple of the median, from which a logarithm may help
SHARE_FLOORS = (0.003, 0.03)  # added to a share, so that a trace and a zero look alike
WILD = 30  # times the usual range: a training value so far from its label's median is a spike


def transforms(values: Array, labels: Array, categories: list[int]) -> dict[str, tuple[Terms, Array]]:
    """Each transform's terms, with the rows' values of them. `categories` counts each input's, or is 0 for numbers."""
    known = [column[~np.isnan(column)] for column in values.T]
    plain, flags, floors = [], [], {}
    for k, (column, count) in enumerate(zip(known, categories)):
        if count or len(np.unique(column)) == 2:
            kinds = np.unique(column)
            flags += [(k, "is", kind) for kind in kinds[int(len(kinds) == 2) :]]
            continue
        plain.append(k)
        if column.min() >= 0 and np.quantile(column, 0.95) > SKEWED * np.median(column[column > 0]):
            floors[k] = np.median(column[column > 0]) / 30
    options = {"plain": [(k, "plain", 0.0) for k in plain]}
    if floors:
        options["log"] = [(k, "log", floors[k]) if k in floors else (k, "plain", 0.0) for k in plain]
    parts = [k for k in plain if known[k].min() >= 0]
    if len(parts) > 2 and len(floors) > len(parts) / 2:
        for floor in SHARE_FLOORS:
            options[f"log(share + {floor})"] = [(k, "share", floor) if k in parts else (k, "plain", 0.0) for k in plain]
    return {name: _standardised(listed + flags, values, labels) for name, listed in options.items()}


def _standardised(listed: list[tuple[int, str, float]], values: Array, labels: Array) -> tuple[Terms, Array]:
    (inputs, forms, offsets), never = map(np.array, zip(*listed)), np.full(len(listed), np.inf)
    # Any scale that keeps the values from being clipped will do to begin with.
    scales = np.where(forms == "plain", np.nanmax(np.abs(values[:, inputs]), 0), 1)
    terms = Terms(inputs, forms, offsets, np.zeros(len(listed)), scales, never, never)
    rows = terms.of(values) * scales
    for column in (rows[:, k] for k in np.flatnonzero(forms == "plain")):
        groups = [column[(labels == label) & ~np.isnan(column)] for label in range(labels.max() + 1)]
        low, middle, high = np.array([np.quantile(g if len(g) else 0, [0.05, 0.5, 0.95]) for g in groups]).T
        if usual := max((high - low).max(), np.ptp(middle)):
            column[np.abs(column - middle[labels]) > WILD * usual] = np.nan
    spreads = np.nanstd(rows, 0)
    terms = replace(terms, centres=np.nanmean(rows, 0), spreads=np.where(spreads > 0, spreads, 1))
    return terms, np.where(np.isnan(rows), np.nan, terms.of(values))
