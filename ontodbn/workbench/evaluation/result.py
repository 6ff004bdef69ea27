"""The figures of an evaluation. The terminal, JSON and plots are views of them."""

from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import numpy as np

from ontodbn.jit import Array
from ontodbn.notebook import Rows, html
from ontodbn.wording import counted, listing, percent

NO_FAULT, ELSEWHERE = "no fault", "same, elsewhere"  # the second is the right kind of fault on the wrong asset


@dataclass(frozen=True)
class Rate:
    """A weighted mean over `count` machines or faults. Its standard error takes whole cases to be independent."""

    value: float
    standard_error: float
    count: int

    def __str__(self) -> str:
        places = 1 if self.standard_error >= 0.001 else 2
        return f"{self.value:.{places}%} ± {max(self.standard_error, 0.0001):.{places}%}"


def rate(sums: Array, counts: Array, shares: Array) -> Rate | None:
    """A ratio of weighted totals, with the delta method's error, which is never less than one example's share."""
    if not (total := shares @ counts):
        return None
    value, shares = shares @ sums / total, shares / total
    error = max(float(np.linalg.norm(shares * (sums - value * counts))), shares**2 @ counts)
    return Rate(float(value), float(error), int(counts.sum()))


@dataclass(frozen=True)
class Bin:
    """The faults given a probability from `low` up to `high`: its mean, and how often they were present."""

    low: float
    high: float
    predicted: float
    present: Rate


@dataclass(frozen=True)
class Confusions:
    """What was named when this kind of fault, or no fault, was there `count` times. The shares sum to 1."""

    count: int
    named: dict[str, float]


@dataclass(frozen=True)
class Sensor:
    """What also observing these variables adds to the top-1 hit rate, on the same simulated cases."""

    name: str
    variables: list[str]
    gain: Rate


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How well a model diagnosed some cases. A rate is None when no case bears on it."""

    simulated: bool
    cases: int
    machines: int
    observed: list[str]
    hit_rates: dict[int, Rate]  # by the length of the list
    all_right: Rate | None
    silent: Rate | None
    detected: Rate | None
    false_alarms: Rate | None
    brier: Rate | None
    calibration: list[Bin]
    confusion: dict[str, Confusions]
    sensors: list[Sensor]
    exact: bool
    notes: list[str]
    model_version: str

    def __repr__(self) -> str:
        first = f", top-1 {percent(self.hit_rates[1].value)}" if self.hit_rates else ""
        return f"<Evaluation on {self.cases:,} cases{first}>"

    @property
    def kinds(self) -> list[str]:
        """The kinds of fault that were there or were named, and last "no fault"."""
        named = (kind for row in self.confusion.values() for kind in row.named)
        return [*(kind for kind in dict.fromkeys([*self.confusion, *named]) if kind != NO_FAULT), NO_FAULT]

    @property
    def summary(self) -> Rows:
        rates = {
            "Top-1 hit rate": (self.hit_rates.get(1), "faulty"),
            "Top-3 hit rate": (self.hit_rates.get(3), "faulty"),
            "Exactly the true faults": (self.all_right, "faulty"),
            "Alarm raised": (self.detected, "faulty"),
            "No sign of the fault": (self.silent, "faulty"),
            "False alarms": (self.false_alarms, "healthy"),
        }
        rows = [[name, str(rate or "-"), f"{rate.count if rate else 0:,} {of}"] for name, (rate, of) in rates.items()]
        return Rows(["", "Rate ± standard error", "Of"], rows)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"hit_rates": {str(top): asdict(each) for top, each in self.hit_rates.items()}}

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw the hit rates, calibration, confusions and sensors into one .png, .svg or .pdf file."""
        from ontodbn.workbench.evaluation.plots import plot  # matplotlib is slow to import

        plot(self, path)

    def _repr_html_(self) -> str:
        return html(
            counted(self.cases, "simulated case" if self.simulated else "labelled case"),
            f"Observing {listing(self.observed, 4)}.",
            *self.notes,
            None if self.exact else "Not exact: some cases' probabilities were sampled.",
            self.summary,
            Rows(
                ["One more sensor", "Gain in top-1, simulated"], ((each.name, str(each.gain)) for each in self.sensors)
            ),
        )
