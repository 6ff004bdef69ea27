"""A process's normal running as plain numbers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tag:
    """A signal in its own units. A constant one has a nominal spread and raises no alarm."""

    name: str
    mean: float
    spread: float  # its standard deviation
    noise: float  # the standard deviation that its parents leave
    constant: bool = False
    hold: int = 1  # the most rows for which it normally repeats one value
    wander: float = 1.0  # how much more its slowly averaged residual varies than white noise would


@dataclass(frozen=True)
class Link:
    """`effect` moves by `coefficient` for each unit that `cause` lay off its mean `lag` rows earlier."""

    cause: str
    effect: str
    lag: int
    coefficient: float
    oriented: bool = True  # False where normal data fit the other direction as well
    stated: bool = False  # given by a graph or the ontology


@dataclass(frozen=True)
class Network:
    """Links without lag form no cycle. With no `limits`, those of independent Gaussian residuals apply."""

    tags: tuple[Tag, ...]
    links: tuple[Link, ...]
    limits: tuple[float, ...] = ()  # one for each chart of the detection
    false_alarm_rate: float = 0.01
    step: float | None = None  # the time between rows
    rows: int = 0  # how many it was fitted on

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(tag.name for tag in self.tags)

    @property
    def lags(self) -> int:
        return max((link.lag for link in self.links), default=0)
