"""What a trace found."""

import json
import uuid
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ontodbn.errors import QueryError, sentence_end, suggest
from ontodbn.signals.process.blocks import Floats, Mask
from ontodbn.signals.process.drawing import draw
from ontodbn.signals.process.sketches import sketch
from ontodbn.wording import listing


@dataclass(frozen=True)
class Cause:
    tag: str
    score: float
    departure: float  # of its own mechanism, in predictive spreads
    onset: int | None  # the row at which it first departs
    share: float  # of the target's deviation; all tags' shares sum to 1
    alike: tuple[str, ...] = ()  # neighbours whose link with it has no known direction
    reason: str = ""  # what an on/off signal did


class Trend(NamedTuple):
    """A tag's readings in its own units, with the mean and spread that its parents predict."""

    observed: Floats
    expected: Floats
    spread: Floats


@dataclass(frozen=True, eq=False)
class Trace:
    """`onset` is a row, or None if the process stayed normal. `paths` run from a root to the target, best first."""

    ranking: tuple[Cause, ...]
    paths: list[list[str]]
    target: str | None
    onset: int | None
    sensors: list[str]
    unoriented: list[tuple[str, str]]  # steps of the paths that may run the other way
    tags: tuple[str, ...] = field(repr=False)
    times: Floats = field(repr=False)  # row numbers where the table has no times
    dated: bool = field(repr=False)
    flags: Mask = field(repr=False)
    trends: Trend = field(repr=False)  # a column for each tag
    strangers: tuple[str, ...] = ()  # targets that are no tags, such as another unit's alarms
    missing: tuple[str, ...] = ()  # the process's tags that the table has no column for

    @property
    def causes(self) -> list[str]:
        return [cause.tag for cause in self.ranking]

    @property
    def root(self) -> str | None:
        """The first cause that is no dead sensor, if the process went wrong."""
        return None if self.onset is None else next((tag for tag in self.causes if tag not in self.sensors), None)

    @property
    def steps(self) -> list[tuple[str, str]]:
        """The links on the paths, each once."""
        return list(dict.fromkeys(step for path in self.paths for step in pairwise(path)))

    @cached_property
    def id(self) -> str:
        """A UUID made from what it found, and so the same whenever the same readings are traced."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(self.to_record())))

    def to_record(self) -> dict[str, Any]:
        """What a knowledge base keeps: `to_dict`, with the trends that `svg` draws."""
        return self.to_dict() | {"root": self.root, "chart": sketch(self)}

    def svg(self) -> str:
        """The paths, with each tag's observed and expected trend."""
        return draw(self.to_record())

    _repr_svg_ = svg

    def trend(self, tag: str) -> Trend:
        if tag not in self.tags:
            raise QueryError(f"The process has no tag {tag}; {sentence_end(suggest(tag, self.tags))}")
        return Trend(*(series[:, self.tags.index(tag)] for series in self.trends))

    def when(self, row: int) -> str:
        if self.dated:
            return datetime.fromtimestamp(self.times[row], UTC).strftime("%Y-%m-%d %H:%M:%S")
        return (
            f"row {row + 1}" if np.array_equal(self.times, range(len(self.times))) else f"time {self.times[row]:.12g}"
        )

    @property
    def conclusion(self) -> str:
        sentences = [f"The sensor {tag} is stuck, and was left out." for tag in self.sensors]
        sentences += [f"{tag} is no tag of this process, and was not traced." for tag in self.strangers]
        if self.missing:
            sentences.append(f"The readings lack {listing(self.missing, 3)}, where a fault would go unseen.")
        first = next((cause for cause in self.ranking if cause.tag not in self.sensors), None)
        if self.onset is None or first is None:
            return " ".join([*sentences, f"The process {'otherwise ' if sentences else ''}ran normally."])
        path = next((path for path in self.paths if path[0] == first.tag), [])
        route = f", and reached {self.target} by {' → '.join(path)}" if len(path) > 1 else ""
        sentences.insert(0, f"The process went wrong at {self.when(self.onset)}. It began at {first.tag}{route}.")
        if first.alike:
            sentences.append(f"Normal data cannot tell whether {first.tag} drives or follows {', '.join(first.alike)}.")
        if steps := [" and ".join(step) for step in self.unoriented if set(step) <= set(path[1:])]:
            sentences.append(f"Normal data cannot tell the direction between {'; '.join(steps)}.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        return {
            "conclusion": self.conclusion,
            "target": self.target,
            "onset": self.onset,
            "onset_time": None if self.onset is None else self.when(self.onset),
            "causes": [{**asdict(cause), "alike": list(cause.alike)} for cause in self.ranking],
            "paths": self.paths,
            "unoriented": [list(step) for step in self.unoriented],
            "sensors": self.sensors,
        }
