"""A table's readings, part by part: first a survey of its times and tags, then the readings themselves."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.signals.exports import Export
from ontodbn.signals.exports.cells import (
    Cells,
    as_text,
    distinct,
    filled,
    matching,
    read_categories,
    read_numbers,
    read_quality,
)
from ontodbn.signals.exports.grids import Grid
from ontodbn.signals.exports.layouts import Column, Layout, Wanted, example, given_units
from ontodbn.signals.exports.times import BLANK, COUNTER, SUMMARY, Clock
from ontodbn.signals.exports.units import convert
from ontodbn.wording import printable

Result = TypeVar("Result")
AHEAD = 2


class Values(NamedTuple):
    """Numbers, or a label's texts. `reasons` says why each is rejected, where any is."""

    values: Array
    reasons: Array | None = None

    def at(self, rows: Array | slice) -> "Values":
        return Values(self.values[rows], None if self.reasons is None else self.reasons[rows])

    def given(self) -> Array:
        known = self.values != "" if self.values.dtype == object else ~np.isnan(self.values)
        return np.asarray(known if self.reasons is None else known | self.reasons.astype(bool))


class Block(NamedTuple):
    """Columns with the same ticks, which are times or else only give the order."""

    ticks: Array
    columns: dict[str, Values]

    def at(self, rows: Array | slice) -> "Block":
        return Block(self.ticks[rows], {name: column.at(rows) for name, column in self.columns.items()})


def ahead(jobs: Sequence[Callable[[], Result]]) -> Generator[Result, None, None]:
    """Each job's result in turn, while other threads work on the next few."""
    if len(jobs) == 1:
        yield jobs[0]()
        return
    with ThreadPoolExecutor(AHEAD) as pool:
        running = deque(pool.submit(job) for job in jobs[:AHEAD])
        for job in jobs[AHEAD:]:
            running.append(pool.submit(job))
            yield running.popleft().result()
        yield from (each.result() for each in running)


class Record:
    """The readings of one layout. `starts` has the first tick of each part that has any, and `length` ends the last."""

    def __init__(self, export: Export, grid: Grid, layout: Layout, wanted: Wanted, any_order: bool) -> None:
        self._export, self._grid, self._layout, self._wanted = export, grid, layout, wanted
        self._origin, self._units, self._clock = export.origin, given_units(export, wanted), None
        if layout.times:
            heading, cell = grid.headings[layout.times[0]], example(grid, layout.times[0])
            self._clock = Clock(self._origin, heading, cell, export.date_order, layout.time_unit)
        # Without times, only all the columns can tell a blank row from one of blank readings.
        self._keys = layout.times or list(range(len(grid.headings)))
        self._rows_before: list[int] = []
        self._first_row = 0
        self.columns: dict[tuple[str, str, str], None] = {}  # as in Readings
        if layout.skip:
            top, _ = grid.parts[0](dict.fromkeys(range(len(grid.headings)), False))
            self._first_row = np.flatnonzero(_given(list(top.values())))[layout.skip - 1] + 1
        tags, spans, rising = self._survey()
        way = self._clock.settle() if self._clock else COUNTER
        self.timed, self.zoned = way != COUNTER, bool(self._clock and self._clock.zoned)
        self._numbered = not self.timed and layout.tags is None
        if self._numbered and not (rising or any_order):
            raise ReadingsError(
                f"{self._origin}: the numbers in column {grid.headings[layout.times[0]]!r} are no dates and do not"
                " rise; sort the rows by time, or give --time-column none to take them as they stand."
            )
        self.starts, self.length = {}, 0
        for part, (count, low, high) in ((part, span[way]) for part, span in enumerate(spans) if span):
            self.starts[part] = self.length if self._numbered else low
            self.length = self.length + count if self._numbered else max(self.length, high + 1)
        if not self.starts:
            raise ReadingsError(f"{self._origin}: there is no row of readings; add one below the header.")
        names = {tag: wanted.match(tag)[0] for tag in (grid.headings if layout.tags is None else tags)}
        others = (*layout.times, layout.units, *(column.quality for column in layout.columns))
        used = {grid.headings[place] for place in others if place is not None}
        self.unused = [printable(tag) for tag, name in names.items() if not name and tag not in used]
        self.names = [each.name for each in layout.columns if each.name] or list(filter(None, names.values()))
        if not self.names:
            raise wanted.none_found(self._origin, "tag")

    def _cells(self, part: int, places: Mapping[int, bool]) -> tuple[dict[int, Cells], str | None]:
        columns, usual = self._grid.parts[part](places)
        return {place: cells[0 if part else self._first_row :] for place, cells in columns.items()}, usual

    def _untimed(self, keys: Sequence[Cells]) -> Array:
        """The rows that count in a table without times."""
        titled = all(column.place for column in self._layout.columns)
        return np.asarray(_given(keys) & ~matching(as_text(keys[0]), SUMMARY) if titled else _given(keys))

    def _survey(self) -> tuple[dict[str, None], list[dict[str, tuple[int, int, int]]], bool]:
        """The tags; each part's count, first and last tick in each way to read them; and whether a counter rises."""
        layout, rows, last, rising = self._layout, 0, BLANK, True
        places = dict.fromkeys(self._keys + ([] if layout.tags is None else [layout.tags]), False)
        tags, spans = dict[str, None](), []
        for columns, _ in ahead([partial(self._cells, part, places) for part in range(len(self._grid.parts))]):
            keys = [columns[place] for place in self._keys]
            options = (
                self._clock.survey(keys, rows) if self._clock else {COUNTER: np.zeros(self._untimed(keys).sum(), int)}
            )
            spans.append({way: (len(t), int(t.min()), int(t.max())) for way, t in options.items() if len(t)})
            if len(counter := options.get(COUNTER, np.empty(0))):
                rising, last = rising and counter[0] >= last and bool((np.diff(counter) >= 0).all()), counter[-1]
            if layout.tags is not None:
                tags |= dict.fromkeys(distinct(columns[layout.tags])[0])
            self._rows_before.append(rows)
            rows += len(keys[0])
        return tags, spans, rising

    def read(self, part: int, offset: int) -> list[Block]:
        """A part's readings, each block in order. `offset` is added to the ticks."""
        layout, labels = self._layout, self._wanted.labels
        others = (*self._keys, layout.tags, layout.units, *(column.quality for column in layout.columns))
        places = {place: False for place in others if place is not None}
        places |= {each.place: each.name not in labels and bool(each.name or not labels) for each in layout.columns}
        cells, usual = self._cells(part, places)
        keys = [cells[place] for place in self._keys]
        ticks = self._clock.read(keys) if self._clock else np.where(self._untimed(keys), 0, BLANK)
        blank = ticks == BLANK
        if blank.any() and (odd := ~_given(keys) & _given([cells[column.place] for column in layout.columns])).any():
            raise ReadingsError(
                f"{self._origin}: row {self._rows_before[part] + odd.argmax() + 1} has no time;"
                " write each time like 2026-03-14 08:00:00."
            )
        ticks = offset + (self.starts[part] + np.cumsum(~blank) - 1 if self._numbered else ticks)
        if layout.tags is not None:
            return [self._in_order(block) for block in self._by_tag(ticks, blank, cells, usual)]
        columns = {
            each.name: self._values(each, self._grid.headings[each.place].strip(), cells, usual)
            for each in layout.columns
        }
        return [self._in_order(Block(ticks, columns).at(~blank if blank.any() else slice(None)))]

    def _by_tag(self, ticks: Array, blank: Array, cells: dict[int, Cells], usual: str | None) -> Iterator[Block]:
        layout, column = self._layout, self._layout.columns[0]
        tags, codes = distinct(cells[layout.tags or 0])
        matches = [self._wanted.match(tag) for tag in tags]
        firsts: dict[tuple[str | None, str], int] = {}  # all spellings of a tag are one, so its rows keep their order
        places = [firsts.setdefault(match, code) for code, match in enumerate(matches)]
        codes = np.array(places, np.min_scalar_type(len(tags)))[codes]
        order = np.flatnonzero(~blank)
        order = order[np.argsort(codes[order], kind="stable")]
        bounds = np.searchsorted(codes[order], np.arange(len(tags) + 1)).tolist()
        used = (place for place in (column.place, column.quality, layout.units) if place is not None)
        ordered = {place: cells[place].take(order) for place in used}
        for tag, (name, unit), start, end in zip(tags, matches, bounds, bounds[1:]):
            if name and end > start:
                own = {place: each[start:end] for place, each in ordered.items()}
                tagged = Column(name, column.place, unit or column.unit, column.quality, column.quality_heading)
                values = self._values(tagged, tag, own, usual)
                yield Block(ticks[order[start:end]], {name: values})

    def _values(self, column: Column, heading: str, cells: dict[int, Cells], usual: str | None) -> Values:
        if column.name not in self._wanted.units:
            texts, codes = distinct(cells[column.place])
            return Values(np.array(texts, object)[codes])
        where, export = f"{self._origin}: column {heading}", self._export
        if categories := self._wanted.categories.get(column.name):
            values, reasons = read_categories(cells[column.place], categories)
        else:
            values, reasons = read_numbers(where, cells[column.place], export.decimal, usual)
        if column.quality is not None:
            flagged = read_quality(cells[column.quality], column.quality_heading, export.good_quality)
            if flagged is not None:
                values[flagged.astype(bool)] = np.nan
                reasons = flagged if reasons is None else np.where(reasons.astype(bool), reasons, flagged)
        tag, wanted = self._wanted.tag(heading), self._wanted.units[column.name]
        if self._layout.units is None or column.name in self._units:
            self.columns[column.name, heading, stated := self._units.get(column.name, column.unit)] = None
            return Values(convert(self._origin, tag, values, stated, wanted), reasons)
        units, codes = distinct(cells[self._layout.units])
        for code, unit in enumerate(units):
            if (rows := (codes == code) & ~np.isnan(values)).any():
                self.columns[column.name, heading, unit or column.unit] = None
                values[rows] = convert(self._origin, tag, values[rows], unit or column.unit, wanted)
        return Values(values, reasons)

    def _in_order(self, block: Block) -> Block:
        """A few repeated times are corrections. Many mean that the times do not tell the rows apart."""
        if (block.ticks[1:] > block.ticks[:-1]).all():
            return block
        block = block.at(np.argsort(block.ticks, kind="stable"))
        for column in block.columns.values() if (block.ticks[1:] == block.ticks[:-1]).any() else ():
            ticks, values = block.ticks[given := column.given()], column.values[given]
            repeated = ticks[1:] == ticks[:-1]
            replaced = repeated & (values[1:] != values[:-1]) & (values[1:] == values[1:])
            if replaced.sum() > max(1, (len(ticks) - repeated.sum() + replaced.sum()) / 4):
                time = np.datetime64(int(ticks[replaced.argmax()]) // 10**9, "s")
                raise ReadingsError(
                    f"{self._origin}: many rows share a time{f', such as {time},' * self.timed} but differ in their"
                    " readings; give each row its own time and each asset its own tags, or give --time-column none."
                )
        return block


def _given(columns: Sequence[Cells]) -> Array:
    return np.asarray(np.logical_or.reduce([filled(cells) for cells in columns]))
