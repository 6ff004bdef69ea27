"""Frames, files and change logs as blocks of rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ontodbn.signals.process.blocks import Block, Floats
from ontodbn.signals.process.logs import OFF, ON, columns
from ontodbn.signals.series import SECOND, Readings, hold


def block_of(source: Any, step: float | None = None, on_progress: Callable[[float], None] | None = None) -> Block:
    """A whole run. A change log is sampled every `step` seconds, or else as often as its tags are usually logged."""
    if block := plain_block(source):
        return block
    from ontodbn.signals.process.sources import open_table  # Arrow is slow to import

    with open_table(source) as table:
        pieces = list(table.pieces(on_progress))
        first, *_ = blocks = list(blocks_of(pieces, table.held, step))
        block = replace(first, values=np.concatenate([each.values for each in blocks]))
        if first.times is None:
            return block
        times = np.concatenate([each.times for each in blocks if each.times is not None])
        own = table.row_times()
        return replace(block, times=times, rows=None if own is None else times.searchsorted(own / SECOND - 1e-6))


def plain_block(frame: Any) -> Block | None:
    """A frame of numbers in time order, which needs no reader."""
    if isinstance(frame, Block):
        return frame
    if not hasattr(frame, "iloc") or frame.ndim != 2 or frame.columns.nlevels > 1 or not frame.columns.is_unique:
        return None
    from ontodbn.signals.exports.layouts import Wanted, is_clock
    from ontodbn.signals.exports.times import PLAUSIBLE

    kinds = [kind.kind for kind in frame.dtypes]
    if not set(kinds) <= set("fiubMm") or frame.index.dtype.kind not in "fiuMm":
        return None
    if Wanted([], []).is_long(list(map(str, frame.columns))):
        return None
    clocks = [name for name, kind in zip(frame.columns, kinds) if kind in "Mm" or is_clock(str(name))]
    indexed = frame.index.dtype.kind in "Mm" or is_clock(str(frame.index.name))
    clock = frame.index if indexed else frame[clocks[0]] if clocks else None
    times, dated = None, False
    if clock is not None:
        if not clock.is_monotonic_increasing:
            return None
        if clock.dtype.kind in "Mm":
            times, dated = (
                clock.values.astype(f"{clock.dtype.kind}8[us]").astype(np.int64) / 1e6,
                clock.dtype.kind == "M",
            )
        else:
            times = clock.to_numpy(float)
            dated = bool(len(times) and PLAUSIBLE[0] < times[0] * SECOND < PLAUSIBLE[1])
    if others := [*clocks, *{"Unnamed: 0"}.intersection(frame.columns)]:
        frame = frame.drop(columns=others)
    return Block(tuple(map(str, frame.columns)), frame.to_numpy(float, na_value=np.nan), times, dated=dated)


def blocks_of(pieces: Iterable[Readings], held: bool, step: float | None = None) -> Iterator[Block]:
    """One run's blocks. On and off become 1 and 0, and other words blank. `held` values last until their next."""
    from ontodbn.signals.exports.times import PLAUSIBLE

    last: dict[str, float] = {}
    for number, piece in enumerate(pieces):
        tags = (*piece.series, *piece.labels)
        values, intervals = np.empty((len(tags), piece.count)), []
        for line, (tag, rows, own) in zip(values, columns(piece, blanks=True)):
            own = np.select([own == ON, own == OFF], [1.0, 0.0], np.nan) if own.dtype == object else own
            if held:
                line[:] = hold(own, rows, piece.count, last.get(tag, np.nan))
                last[tag] = line[-1]
                if piece.times is not None and len(logged := piece.times[rows]) > 1:
                    intervals.append(np.median(np.diff(logged)) / SECOND)
            elif len(own) == piece.count:
                line[:] = own
            else:
                line[:], line[rows] = np.nan, own
        times = None if piece.times is None else piece.times / SECOND
        block = Block(tags, values.T, times, number > 0, piece.times is not None and piece.times[0] > PLAUSIBLE[0])
        if held and times is not None and (step := step or (float(np.median(intervals)) if intervals else None)):
            block = _sampled(block, times, step)
        yield block


def _sampled(block: Block, times: Floats, step: float) -> Block:
    """The last row of each step in which anything was logged."""
    steps = np.floor((times - times[0]) / step + 1e-3)
    last = np.append(np.diff(steps) > 0, True)
    return replace(block, values=block.values[last], times=times[last])
