"""One run of a process from a file or a frame, through the table reader but with every column wanted."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.signals.exports import Export
from ontodbn.signals.exports.cells import STATES, as_text, distinct, filled, matching
from ontodbn.signals.exports.grids import Grid, open_grid
from ontodbn.signals.exports.layouts import Layout, Wanted, example, find_layouts, long_places, reading_places
from ontodbn.signals.exports.records import Record
from ontodbn.signals.exports.times import Clock, has_date
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.reader import read_records
from ontodbn.signals.series import Readings

JOINT = " | "  # between the rows of a heading that has several
FIGURE = r"^[-+−]?[\d.,'’ ]*\d[.,]?([eE][-+]?\d+)?$"
DRESSED = r"\(?[-+]?\d+([.,]\d+[^\d.,]+|\)|-)"  # a number with a unit, or with its sign as accountants write it
BEFORE_SERIALS = 30_000  # a spreadsheet's dates lie above
TEXT_SHARE = 0.9  # of a tag's cells; with fewer words, they are bad readings among numbers
_LETTER = re.compile(r"[^\W\d]")
_NOTHING = Wanted([], [])


class _Everything(Wanted):
    """Tags under their own spelling, so that two may differ in case alone."""

    def __init__(self, numbers: Sequence[str], texts: Sequence[str], long: bool) -> None:
        plain: dict[str, Any] = {"machine": "", "term": "", "asset": None}
        super().__init__(
            [Measurement(name=tag, label=tag, key=tag, headings=(tag,), **plain) for tag in numbers], texts
        )
        self._tags, self._long = {*numbers, *texts}, long

    def match(self, heading: str) -> tuple[str | None, str]:
        return (heading.strip(), "") if heading.strip() in self._tags else super().match(heading)

    def is_long(self, headings: list[str]) -> bool:
        return self._long


@dataclass(frozen=True)
class Table:
    """An open table. Where tags have times of their own, as in a change log, each value is `held` until the next."""

    export: Export
    grid: Grid
    layouts: list[Layout]
    wanted: Wanted
    held: bool

    def pieces(self, on_progress: Callable[[float], None] | None = None) -> Iterator[Readings]:
        """In time order, with tags of numbers as series, and those of words as labels."""
        records = [Record(self.export, self.grid, layout, self.wanted, True) for layout in self.layouts]
        for piece in read_records(self.export.origin, records, self.wanted, False):
            for tag, series in piece.series.items():
                odd = [reason for reason in series.rejected.values() if re.fullmatch(f"reads '{DRESSED}'", reason)]
                if len(odd) > max(1, len(series.values) / 100):  # as blanks, they would bend the model unseen
                    raise ReadingsError(f"{piece.origin}: {tag} {odd[0]}; write bare numbers, such as -1.5.")
            yield piece
            if on_progress:
                on_progress(piece.progress)

    def row_times(self) -> Array | None:
        """The time of each row as it stands in a frame, which the pieces have sorted and merged."""
        layout = self.layouts[0]
        if not hasattr(self.export.source, "iloc") or not layout.times or layout.skip or len(self.layouts) > 1:
            return None
        heading, cell = self.grid.headings[layout.times[0]], example(self.grid, layout.times[0])
        clock = Clock(self.export.origin, heading, cell, self.export.date_order, layout.time_unit)
        parts = [list(part(dict.fromkeys(layout.times, False))[0].values()) for part in self.grid.parts]
        for columns in parts:
            clock.survey(columns, 0)
        clock.settle()
        return np.concatenate([clock.read(columns) for columns in parts])


@contextmanager
def open_table(source: Any) -> Iterator[Table]:
    export = source if isinstance(source, Export) else Export(source)
    with ExitStack() as files:
        grid = open_grid(replace(export, source=_plain_frame(export.source)), _header_score, [], files)
        if grid is None or not grid.parts:
            raise ReadingsError(
                f"{export.origin}: there are no readings; give a row of tags with rows of values below."
            )
        if any(re.fullmatch(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?", heading) for heading in grid.headings):
            raise ReadingsError(f"{export.origin}: the first row holds readings; put a row of tags above it.")
        grid = _with_joined_headings(grid)
        long = _NOTHING.is_long(grid.headings)
        is_text = _long_tags(grid) if long else _wide_tags(export, grid)
        if not is_text:
            raise ReadingsError(f"{export.origin}: no column holds readings; give each tag a column with its name.")
        wanted = _Everything([tag for tag in is_text if not is_text[tag]], list(filter(is_text.get, is_text)), long)
        layouts = [_in_seconds(grid, layout) for layout in find_layouts(export, grid, wanted)]
        yield Table(export, grid, layouts, wanted, long or len(layouts) > 1)


def _in_seconds(grid: Grid, layout: Layout) -> Layout:
    """Small numbers under a heading of time count seconds, so that it is known how long each value held."""
    cells = [row[place] for row in grid.sample for place in layout.times]
    small = cells and all(re.fullmatch(r"\d+(\.\d+)?", cell) and float(cell) < BEFORE_SERIALS for cell in cells)
    counts = small and (layout.tags is not None or len(set(cells)) == len(cells))
    return replace(layout, time_unit=layout.time_unit or "s") if counts else layout


def _plain_frame(source: Any) -> Any:
    """A frame with one row of headings, and with any elapsed time in its index or a column as seconds."""
    if not hasattr(source, "iloc") or source.ndim != 2:
        return source
    if source.columns.nlevels > 1:
        source = source.set_axis([JOINT.join(map(str, name)) for name in source.columns], axis=1)
    for name in [name for name, kind in source.dtypes.items() if kind.kind == "m"][:1]:
        source = source.set_index(name)
    if source.index.dtype.kind == "m":
        return source.set_axis(source.index.total_seconds().rename("time_s"))
    if source.index.dtype.kind == "f" and source.index.name in (None, "t", "time") and source.index.max() < 6e8:
        return source.rename_axis("time_s")
    return source


def _is_word(cell: str) -> bool:
    return bool(_LETTER.search(cell)) and not re.match(FIGURE, cell) and not has_date(cell)


def _header_score(cells: list[str]) -> float:
    """The header is the fullest row of words, and among such rows the one whose words differ most."""
    given = [cell.strip() for cell in cells if cell.strip()]
    if not given:
        return 0
    words = sum(map(_is_word, given)) / len(given)
    width = len(given) + (len(given) > 1 and not cells[0].strip())  # pandas leaves its index unnamed
    bonus = 0.4 * (words + len(set(given)) / len(given)) + 2 * _NOTHING.is_long(cells)
    return width + bonus if words >= 0.5 else width / 2


def _further_headings(grid: Grid) -> list[list[str]]:
    """The rows of words between the header and the first readings, such as units."""

    def is_heading(row: list[str]) -> bool:
        return not any(re.match(FIGURE, cell) or has_date(cell) or cell.casefold() in STATES for cell in row)

    rows = list(takewhile(is_heading, grid.sample))
    return rows if len(rows) < len(grid.sample) else []


def _with_joined_headings(grid: Grid) -> Grid:
    """Where headings repeat and further rows of words tell them apart, a tag's name is all of them."""
    grid = replace(grid, headings=[re.sub(r"\s*[\r\n]\s*", " ", heading) for heading in grid.headings])
    if len(set(grid.headings)) == len(grid.headings):
        return grid
    above = [row for row in grid.titles if len(row) == len(grid.headings) and all(row[1:])]
    rows = [*above, grid.headings, *_further_headings(grid)]
    names = [JOINT.join(filter(None, parts)) for parts in zip(*rows)]
    if len(set(names)) < len(names):
        return grid
    return replace(grid, headings=[names[0].rpartition(JOINT)[2], *names[1:]])


def _wide_tags(export: Export, grid: Grid) -> dict[str, bool]:
    """Each tag, and whether its values are words."""
    places = reading_places(export, grid)
    doubtful = [place for place in places if not any(re.match(FIGURE, row[place]) for row in grid.sample)]
    counts, skipped = np.zeros((len(grid.headings), 2)), len(_further_headings(grid))
    for part in grid.parts[:: max(len(grid.parts) // 4, 1)] if doubtful else ():
        for place, cells in part(dict.fromkeys(doubtful, False))[0].items():
            counts[place] += [each.sum() for each in _words(cells[skipped:])]
    return {grid.headings[place].strip(): bool(counts[place, 0] > TEXT_SHARE * counts[place, 1]) for place in places}


def _long_tags(grid: Grid) -> dict[str, bool]:
    (tag_place, value_place), words, given = long_places(grid), Counter[str](), Counter[str]()
    for part in grid.parts:
        cells = part({tag_place: False, value_place: False})[0]
        tags, codes = distinct(cells[tag_place])
        for counter, rows in zip((words, given), _words(cells[value_place])):
            counter.update(dict(zip(tags, np.bincount(codes[rows], minlength=len(tags)).tolist())))
    return {tag: words[tag] > TEXT_SHARE * count for tag, count in given.items() if tag and count}


def _words(cells: Any) -> tuple[Array, Array]:
    """Which cells hold words, and which hold anything."""
    given = filled(cells)
    return given & ~matching(as_text(cells), f"{FIGURE}|^{DRESSED}$"), given
