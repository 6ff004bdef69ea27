"""Merge tables of readings into pieces of bounded size, in time order.

A survey finds where each part of each table starts in time. The parts are then read in that order, and whatever lies
before the start of the next is complete. So only parts that overlap in time are in memory together.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.signals.exports import Export, Plain
from ontodbn.signals.exports.grids import open_grid
from ontodbn.signals.exports.layouts import Wanted, find_layouts
from ontodbn.signals.exports.records import Block, Record, Values, ahead
from ontodbn.signals.measurements import NO_SERIES, Measurement
from ontodbn.signals.series import EVERY_ROW, Readings, Series
from ontodbn.wording import listing

if TYPE_CHECKING:
    from ontodbn.signals.recordings import Recording

Source: TypeAlias = "Plain | Export | Recording"

FEWEST_ROWS, MOST_ROWS = 2**13, 2**16  # to a piece, where there are that many
ENOUGH_READINGS, FEWEST_OF_EACH = 2**23, 2**10  # for a piece of so many tags that it has fewer rows
END = 2**63 - 1


def read_readings(
    sources: "Source | Sequence[Source]", measurements: Sequence[Measurement], labels: Iterable[str], whole: bool
) -> Iterator[Readings]:
    """The columns of these measurements, under their keys, in time order: in pieces, or with `whole` in one.

    The columns in `labels` are kept as text. Several sources are joined by time, or end to end without one.
    """
    listed: Sequence[Any] = sources if isinstance(sources, list | tuple) else [sources]
    if not listed:
        raise ReadingsError("The list of readings is empty; give a file, a DataFrame or a dict.")
    exports = [source if isinstance(source, Export) else Export(source) for source in listed]
    wanted, records = Wanted(measurements, list(labels)), []
    origin = listing(list(dict.fromkeys(export.origin for export in exports)))
    with ExitStack() as files:
        for export in exports:
            if (grid := open_grid(export, wanted.score, measurements, files)) is None:
                raise wanted.none_found(export.origin)
            records += [Record(export, grid, layout, wanted, whole) for layout in find_layouts(export, grid, wanted)]
        yield from read_records(origin, records, wanted, whole)


def read_records(origin: str, records: Sequence[Record], wanted: Wanted, whole: bool) -> Iterator[Readings]:
    """As `read_readings`, from tables that are already open and surveyed."""
    if len({(record.timed, record.zoned) for record in records}) > 1:
        raise ReadingsError(f"{origin}: only some have times, or time zones; give all the same kind of time column.")
    names = list(dict.fromkeys(name for record in records for name in record.names))
    unused = tuple(dict.fromkeys(heading for record in records for heading in record.unused))
    blank = Readings(origin, {}, 0, None, records[0].zoned, unused=unused)
    with closing(_in_time_order(origin, records, whole)) as pieces:
        for blocks, progress in pieces:
            piece = _merge(blank, blocks, names, wanted)
            columns = tuple(column for record in records for column in record.columns.copy())
            yield replace(piece, times=piece.times if records[0].timed else None, columns=columns, progress=progress)


def _offsets(origin: str, records: Sequence[Record]) -> list[int]:
    """Tables without times follow each other, or else stand side by side."""
    columns = [set(record.names) for record in records]
    if records[0].timed:
        return [0] * len(records)
    if all(each == columns[0] for each in columns):
        return [0, *accumulate(record.length for record in records)]
    if sum(map(len, columns)) == len(set().union(*columns)) and len({record.length for record in records}) == 1:
        return [0] * len(records)
    raise ReadingsError(f"{origin}: the tables' rows cannot be matched; give each a time column, or the same columns.")


def _in_time_order(
    origin: str, records: Sequence[Record], whole: bool
) -> Generator[tuple[list[Block], float], None, None]:
    """The blocks of each piece in the order of their sources, and the share of the work that ends with it."""
    jobs = [
        (start + offset, partial(record.read, part, offset))
        for record, offset in zip(records, _offsets(origin, records))
        for part, start in record.starts.items()
    ]
    order = sorted(range(len(jobs)), key=lambda k: jobs[k][0])
    horizons, waiting, done = [*(jobs[k][0] for k in order[1:]), END], dict[int, list[Block]](), 0.0
    tags = len({name for record in records for name in record.names})
    fewest = min(tags * FEWEST_ROWS, max(ENOUGH_READINGS, tags * FEWEST_OF_EACH))
    with closing(ahead([jobs[k][1] for k in order])) as parts:
        for count, (k, horizon, blocks) in enumerate(zip(order, horizons, parts), 1):
            waiting[k] = [block for block in blocks if len(block.ticks)]
            if horizon != END and (whole or (count % 64 and sum(_sizes(waiting, horizon)) < fewest)):
                continue
            ticks = _timeline([block.ticks[: block.ticks.searchsorted(horizon)] for block in _each(waiting)])
            ends = [*([] if whole else ticks[MOST_ROWS::MOST_ROWS]), horizon] if len(ticks) else []
            for progress, end in zip(np.linspace(done, count / len(jobs), len(ends) + 1)[1:], ends):
                yield _take_before(waiting, end), (done := float(progress))


def _each(waiting: dict[int, list[Block]]) -> Iterator[Block]:
    return (block for blocks in waiting.values() for block in blocks)


def _sizes(waiting: dict[int, list[Block]], end: int) -> Iterator[int]:
    return (int(block.ticks.searchsorted(end)) * len(block.columns) for block in _each(waiting))


def _take_before(waiting: dict[int, list[Block]], end: int) -> list[Block]:
    taken = []
    for k in sorted(waiting):
        cuts = [(block, block.ticks.searchsorted(end)) for block in waiting.pop(k)]
        taken += [block.at(slice(cut)) for block, cut in cuts if cut]
        if rest := [block.at(slice(cut, None)) for block, cut in cuts if cut < len(block.ticks)]:
            waiting[k] = rest
    return taken


def _timeline(ticks: Sequence[Array]) -> Array:
    merged = np.sort(np.concatenate([np.empty(0, int), *ticks]), kind="stable")  # quick on sorted runs
    return merged.compress(np.diff(merged, prepend=merged[:1] - 1) != 0)


def _merge(blank: Readings, blocks: list[Block], names: list[str], wanted: Wanted) -> Readings:
    timeline, series, labels = _timeline([block.ticks for block in blocks]), {}, {}
    by_name: dict[str, list[tuple[Array, Values]]] = {name: [] for name in names}
    for block in blocks:
        for name, column in block.columns.items():
            by_name[name].append((block.ticks, column))
    for name, own in by_name.items():
        if name in wanted.labels:
            labels[name] = np.full(len(timeline), "", object)
        if not own:
            series[name] = NO_SERIES
            continue
        ticks, (values, reasons) = own[0] if len(blocks) == 1 and len(own[0][0]) == len(timeline) else _latest(own)
        rows = EVERY_ROW if len(ticks) == len(timeline) else timeline.searchsorted(ticks)
        rejected = {} if reasons is None else {int(k): reasons[k] for k in np.flatnonzero(reasons)}
        series[name] = Series(values, rows, rejected)
        if name in labels:
            labels[name][rows] = values if values.dtype == object else [f"{v:g}" if v == v else "" for v in values]
    return replace(
        blank,
        series={name: each for name, each in series.items() if name in wanted.units},
        count=len(timeline),
        times=timeline,
        labels=labels,
    )


def _latest(pieces: list[tuple[Array, Values]]) -> tuple[Array, Values]:
    """One column in order. Of the readings for one time, the last that is not blank counts."""
    ticks, reasons = np.concatenate([ticks for ticks, _ in pieces]), None
    if any(each.reasons is not None for _, each in pieces):
        reasons = np.concatenate(
            [np.full(len(t), None) if each.reasons is None else each.reasons for t, each in pieces]
        )
    column = Values(np.concatenate([each.values for _, each in pieces]), reasons)
    if (ticks[1:] > ticks[:-1]).all():
        return ticks, column
    order = np.lexsort((column.given(), ticks))
    order = order[np.append(np.diff(ticks[order]) != 0, True)]
    return ticks[order], column.at(order)
