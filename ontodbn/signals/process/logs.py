"""A run as changes: each tag's value holds until its next, whether the table was long or wide."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ontodbn.jit import Array
from ontodbn.signals.process.blocks import Block
from ontodbn.signals.series import SECOND, Readings, Series

ON, OFF = "on", "off"


class Changes(NamedTuple):
    ticks: Array
    values: Array  # numbers, or the names of states

    @property
    def discrete(self) -> bool:
        return self.values.dtype == object or bool(np.isin(self.values, (0, 1)).all())

    def states(self) -> Array:
        if self.values.dtype == object:
            return self.values
        distinct, places = np.unique(self.values, return_inverse=True)
        return np.array([_state(number) for number in distinct.tolist()], object)[places]

    def places(self, ticks: Array) -> Array:
        """Which change holds at each of some ticks, or -1 before the first."""
        return np.asarray(self.ticks.searchsorted(ticks, "right") - 1)


class Stays(NamedTuple):
    """The stretches in which none of some tags changes. `states` has a row for each tag."""

    starts: Array
    ends: Array
    states: list[Array]


@dataclass(frozen=True)
class Log:
    """`ticks` are those of all rows: nanoseconds where `timed`, or else the rows' numbers."""

    origin: str
    tags: dict[str, Changes]
    ticks: Array
    timed: bool
    zoned: bool

    @property
    def end(self) -> int:
        """Just past the last row, so that its values hold for a moment."""
        return int(self.ticks[-1]) + 1

    def stays(self, tags: Sequence[str]) -> Stays:
        """From when all these tags have a value."""
        own = [self.tags[tag] for tag in tags]
        starts = np.unique(np.concatenate([each.ticks for each in own]))
        starts = starts[starts >= max(each.ticks[0] for each in own)]
        return Stays(starts, np.append(starts[1:], self.end), [each.states()[each.places(starts)] for each in own])


def _state(number: float) -> str:
    return ON if number == 1 else OFF if number == 0 else f"{number:.15g}"


def columns(piece: Readings, blanks: bool = False) -> Iterator[tuple[str, Array, Array]]:
    """Each tag with the rows that give it a value, and those values. All spellings of on and off are one."""
    from ontodbn.signals.exports.cells import STATES  # Arrow is slow to import

    every = np.arange(piece.count)
    for tag, series in piece.series.items():
        known = slice(None) if blanks else ~np.isnan(series.values)
        yield tag, every[series.rows][known], series.values[known]
    for tag, texts in piece.labels.items():
        rows = np.flatnonzero(texts != "")
        words = {text: text.casefold() for text in set(texts[rows])}
        states = {text: _state(STATES[word]) if word in STATES else word for text, word in words.items()}
        values = np.array([states[text] for text in texts[rows]], object)
        yield tag, rows[values != "nan"], values[values != "nan"]


def _changed(ticks: Array, values: Array) -> Changes:
    new = np.append(True, values[1:] != values[:-1])
    return Changes(ticks[new], values[new])


def read_log(pieces: Iterable[Readings]) -> Log:
    found, timeline, count = defaultdict[str, list[Changes]](list), [], 0
    for piece in pieces:
        timeline.append(count + np.arange(piece.count) if piece.times is None else piece.times)
        count += piece.count
        for tag, rows, values in columns(piece):
            if len(rows):
                found[tag].append(_changed(timeline[-1][rows], values))
    tags = {tag: _changed(*map(np.concatenate, zip(*parts))) for tag, parts in found.items()}
    return Log(piece.origin, tags, np.concatenate(timeline), piece.times is not None, piece.zoned)


def log_of_block(block: Block, timed: bool) -> Log:
    times = np.rint(block.times * SECOND).astype(int) if timed and block.times is not None else None
    series = {tag: Series(values) for tag, values in zip(block.tags, block.values.T)}
    return read_log([Readings("The readings", series, len(block.values), times)])


def holds_states(logs: Sequence[Log]) -> bool:
    """Whether the tags are mostly on/off signals and other states. Idle analog tags alone do not make them so."""
    tags = {tag: [log.tags[tag] for log in logs if tag in log.tags] for log in logs for tag in log.tags}
    discrete = {tag for tag, runs in tags.items() if all(run.discrete for run in runs)}
    varying = {tag for tag, runs in tags.items() if any(len(run.ticks) > 1 for run in runs)}
    return 2 * len(discrete) > len(tags) and 3 * len(discrete & varying) >= len(varying)
