"""A measurement's trend, laid out for a light SVG. Positions are percentages, from the top left."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from statistics import median_low

import numpy as np

from ontodbn.kb import Case
from ontodbn.kb.machines import seconds
from ontodbn.kb.readings import Trend
from ontodbn.signals.classifiers import Classifier
from ontodbn.signals.detectors import UNKNOWN, Detector
from ontodbn.signals.features import Feature, Latest, Stretch
from ontodbn.signals.limits import Limits
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.series import Readings, Series
from ontodbn.signals.waveforms import Waveform

POINTS, GRID = 400, 10_000
GAP_STEPS = 3  # usual steps without a reading, after which the line is broken


@dataclass(frozen=True)
class Chart:
    path: str
    levels: list[tuple[float, str]]  # the lowest and the highest reading
    limits: list[tuple[float, str]]
    repairs: list[tuple[float, Case]]
    ticks: list[tuple[float, str]]


def _reads(feature: Feature, measurement: Measurement) -> bool:
    return feature is measurement or (isinstance(feature, Latest) and _reads(feature.sources[0], measurement))


def limits_on(measurement: Measurement, detectors: Iterable[Detector], trend: Trend) -> list[float]:
    """The limits on the reading itself. Those on its slope or the like have another scale."""
    limits: set[float | None] = set()
    for detector in detectors:
        for feature in (each for each in detector.inputs if _reads(each, measurement)):
            limits |= {feature.above, feature.below}
            if isinstance(detector.judge, Limits):
                limits.update(zone.limit for zone in detector.judge.zones)
            elif len(detector.inputs) == 1 and not feature.has_limit:
                limits.update(_boundaries(detector, measurement, [each for each in trend.values if each is not None]))
    return sorted(limit for limit in limits if limit is not None)


def _boundaries(detector: Detector, measurement: Measurement, values: list[float]) -> list[float]:
    """Where a classifier of this one reading changes its flag, in and around the range of the values."""
    if not values or not isinstance(detector.judge, Classifier) or isinstance(measurement, Waveform):
        return []
    reach = max(map(abs, values))
    grid = np.linspace(min(values) - reach, max(values) + reach, GRID)
    alone = replace(detector, inputs=(replace(measurement, sources=()),))
    flags = detector.judge.judge(alone, Stretch(Readings("", {measurement.key: Series(grid)}, GRID)), None).flags
    changes = np.flatnonzero((flags[1:] != flags[:-1]) & (flags[1:] != UNKNOWN) & (flags[:-1] != UNKNOWN))
    return [float(f"{(grid[k] + grid[k + 1]) / 2:.4g}") for k in changes]


def chart(trend: Trend, limits: Sequence[float], repairs: Iterable[Case], start: float, end: float) -> Chart | None:
    if not (known := [value for value in trend.values if value is not None]):
        return None
    low, high = min([*known, *limits]), max([*known, *limits])

    def x(moment: float) -> float:
        return round(100 * (moment - start) / (end - start), 2)

    def y(value: float) -> float:
        return round(92 - 80 * (value - low) / (high - low), 1) if high > low else 50

    times = list(map(seconds, trend.times))
    steps = [later - earlier for earlier, later in pairwise(times)] or [0]
    # Thinning leaves up to two of its spans between readings that had no gap.
    longest = max(GAP_STEPS * median_low(steps), 6.5 * (times[-1] - times[0]) / POINTS)
    path, last = [], None
    for moment, value in zip(times, trend.values):
        if value is not None:
            joined = last is not None and moment - last <= longest
            path.append(f"L{x(moment)} {y(value)}" if joined else f"M{x(moment)} {y(value)}h0")
        last = None if value is None else moment
    style = "%a %H:%M" if end - start < 3 * 86_400 else "%d %b" if end - start < 200 * 86_400 else "%b %Y"
    marks = ((x(seconds(case.closed_at)), case) for case in repairs if case.closed_at)
    extremes = [max(known), min(known)][: 1 + (y(min(known)) - y(max(known)) > 12)]
    return Chart(
        "".join(path),
        [(y(value), f"{value:.4g}") for value in extremes],
        [(y(limit), f"{limit:.5g}") for limit in limits],
        [(place, case) for place, case in marks if 0 <= place <= 100],
        [(at, f"{datetime.fromtimestamp(start + (end - start) * at / 100):{style}}") for at in (0, 50, 100)],
    )
