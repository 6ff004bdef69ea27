"""Readings at any times as one row for each of a process's steps, the same however they are cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ontodbn.jit import Array
from ontodbn.signals.features import Feature, Stretch
from ontodbn.signals.series import SECOND, hold

EARLY = 0.25  # the share of a step by which it starts early, since clocks jitter


class Steps(NamedTuple):
    numbers: Array  # since 1970, or since the first row
    times: Array
    values: Array  # [step, tag]


def in_steps(stretch: Stretch, tags: Sequence[Feature], step: float | None, key: object) -> tuple[Array, Steps]:
    """The steps that end in a stretch, and the row in which each does. `key` is its place in the stretch's memory.

    A step ends as soon as every tag has a reading in it, or else when the next begins.
    """
    count, clock = stretch.readings.count, stretch.readings.times
    start = Steps(np.array([-1.0]), np.zeros(1), np.full((1, len(tags)), np.nan)), np.full(len(tags), -2.0), -1.0
    last, heard, ended = stretch.memory.get(key, start)
    rows = np.arange(count)[stretch.fresh(tags)]
    numbers = last.numbers + hold(np.arange(1, len(rows) + 1), rows, count, 0)
    times = numbers if clock is None else clock / SECOND
    numbers = np.floor(times / step + EARLY) if step and clock is not None else numbers
    heard_in = np.column_stack(
        [hold(numbers[(own := stretch[tag].rows)], own, count, before) for tag, before in zip(tags, heard)]
    )
    new = numbers[rows], times[rows], np.column_stack([stretch[tag].values[rows] for tag in tags])
    seen = Steps(*map(np.concatenate, zip(last, new)))
    whole = np.append(False, (heard_in[rows] == numbers[rows, None]).all(1))
    ends = np.flatnonzero(whole | np.append(np.diff(seen.numbers) != 0, False))
    ends = ends[np.diff(seen.numbers[ends], prepend=ended) != 0]
    ended = seen.numbers[ends[-1]] if len(ends) else ended
    stretch.memory[key] = Steps(*(each[-1:].copy() for each in seen)), heard_in[-1].copy(), ended
    return rows[ends - whole[ends]], Steps(*(each[ends] for each in seen))
