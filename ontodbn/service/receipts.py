"""Store readings, and account for each of them."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from ontodbn.jit import Array
from ontodbn.kb import Case, KnowledgeBase
from ontodbn.kb.machines import note_readings
from ontodbn.kb.readings import screened
from ontodbn.service.arrivals import Arrival
from ontodbn.signals.samples import EARLIEST, Samples
from ontodbn.signals.series import UNITS_OF_TIME, iso_time

MOST_LISTED = 100
DIFFERS, AHEAD = "differs from the stored reading for its time", "lies more than a day in the future"


@dataclass(frozen=True)
class Rejection:
    measurement: str
    reason: str
    count: int


@dataclass(frozen=True)
class Rejected:
    time: str
    measurement: str
    value: float | None
    reason: str


@dataclass(frozen=True)
class Diagnosed:
    id: str
    time: str | None
    conclusion: str
    events: list[str]


@dataclass
class Receipt:
    """Each reading that is not blank counts as taken, repeated or rejected. Long lists are cut to 100."""

    taken: int = 0
    repeated: int = 0
    rejected: int = 0
    reasons: list[Rejection] = field(default_factory=list)  # the commonest
    unused: list[str] = field(default_factory=list)  # columns and tags that the model does not read
    diagnosed: int = 0
    diagnoses: list[Diagnosed] = field(default_factory=list)  # the last ones
    cases: list[Case] = field(default_factory=list)  # the newest of those that the diagnoses belong to
    troubles: list[str] = field(default_factory=list)  # rows that were stored, but that the model rules out

    def count_rejected(self, reasons: Counter[tuple[str, str]]) -> None:
        self.rejected = reasons.total()
        self.reasons = [Rejection(*cause, count) for cause, count in (+reasons).most_common(MOST_LISTED)]


def store(
    kb: KnowledgeBase,
    arrival: Arrival,
    correct: bool,
    receipt: Receipt,
    reasons: Counter[tuple[str, str]],
    listed: list[Rejected] | None = None,
) -> Array:
    """Returns the times of the readings that were new, and adds the first rejected ones to `listed`."""
    measurement, samples, zoned, waves = arrival
    # One wrong date would make all true readings look late. A day leaves room for every time zone.
    timely = samples.between(EARLIEST, time.time_ns() + UNITS_OF_TIME["d"])
    reasons[measurement.key, AHEAD] += int(samples[len(timely) :].given.sum())
    if listed is not None:
        listed += _rejected(arrival, (ahead := samples[len(timely) :])[ahead.given], repeat(AHEAD))
    if not len(timely):
        return timely.times
    new, differing = kb.readings.add(measurement, timely, zoned, waves, correct)
    fresh = screened(measurement, timely[new])
    receipt.taken += int((~np.isnan(fresh.values)).sum())
    receipt.repeated += int((timely.given & ~new & ~differing).sum())
    reasons[measurement.key, DIFFERS] += int(differing.sum())
    reasons.update((measurement.key, reason) for reason in fresh.rejected.values())
    with kb.database.writing() as connection:
        note_readings(connection, measurement, fresh.times[~np.isnan(fresh.values)], zoned)
    if listed is not None:
        listed += _rejected(arrival, timely[differing], repeat(DIFFERS))
        listed += _rejected(arrival, timely[new][fresh.why.astype(bool)], fresh.rejected.values())
    return fresh.times


def _rejected(arrival: Arrival, samples: Samples, reasons: Iterable[str]) -> Iterator[Rejected]:
    for moment, value, reason in zip(samples.times[:MOST_LISTED].tolist(), samples.values, reasons):
        number = None if np.isnan(value) else float(value)
        yield Rejected(iso_time(moment, arrival.zoned), arrival.measurement.key, number, reason)
