"""What each column of a wide or long table holds, from its heading and its first rows."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

from ontodbn.errors import ReadingsError, sentence_end, suggest
from ontodbn.signals.exports import Export
from ontodbn.signals.exports.cells import STATES, distinct
from ontodbn.signals.exports.grids import Grid
from ontodbn.signals.exports.times import UNITS, has_clock, has_date
from ontodbn.signals.exports.units import is_unit
from ontodbn.signals.measurements import Measurement
from ontodbn.wording import listing

# Headings without their case, spaces and punctuation, the surest first.
_SURE_TAG = ("tag", "tagname", "tagid", "tagpath", "point", "pointname", "item", "itemid", "nodeid", "node", "signal")
TAG = (*_SURE_TAG, "variable", "feature", "sensor", "sensorid", "channel", "parameter", "metric", "measurement", "name")
VALUE = ("value", "val", "reading", "result")
UNIT = ("unit", "units", "uom", "engunits", "engineeringunits")
QUALITY = ("opcquality", "statuscode", "quality", "qualitycode", "qual", "status", "q")
_TIME = re.compile(rf"(?:source|event|unix)?(?:timestamp|time|datetime|date|ts|epoch)(?:utc|({'|'.join(UNITS)}))?")
_BRACKETED = re.compile(r"(.*?)\s*(?:\[(.*)\]|\((.*)\))", re.DOTALL)
_FLAGS_OF = re.compile(rf"(.*?)[\s._:\[(-]+({'|'.join(QUALITY)})[\])]?", re.IGNORECASE)


def _plain(heading: str) -> str:
    return re.sub(r"\.\d+$|[\W_]", "", heading.casefold())  # pandas numbers the headings that repeat


class Wanted:
    """The columns that are asked for: measurements, and labels that stay text."""

    def __init__(self, measurements: Sequence[Measurement], labels: Sequence[str]) -> None:
        self.measurements, self.labels = measurements, labels
        self.units = {each.key: each.unit for each in measurements}
        self.categories = {each.key: each.categories for each in measurements if each.categories}
        self._names = {label.strip().casefold(): label for label in labels}
        self._names |= {heading.strip().casefold(): each.key for each in measurements for heading in each.headings}

    def match(self, heading: str) -> tuple[str | None, str]:
        """The name that a heading or tag is wanted under, and the unit that it states."""
        if (name := self._names.get(heading.strip().casefold())) or not heading.rstrip().endswith((")", "]")):
            return name, ""
        parts = _BRACKETED.fullmatch(heading.strip()[:300])
        if not parts or _plain(unit := parts[2] or parts[3] or "") in QUALITY:
            return None, ""
        return self._names.get(parts[1].casefold()), unit

    def tag(self, heading: str) -> str:
        """A heading without its unit."""
        return heading[: heading.rindex(unit) - 1].strip() if (unit := self.match(heading)[1]) else heading

    def score(self, cells: list[str]) -> float:
        """How much a row looks like the header. A long table's outweighs a row below it, which names one tag."""
        return sum(bool(self.match(cell)[0]) for cell in cells) + 2.5 * self.is_long(cells)

    def is_long(self, headings: list[str]) -> bool:
        if not any(word in "".join(headings).casefold() for word in VALUE):
            return False
        if any(self.match(heading)[0] in self.units for heading in headings):
            return False
        others = {_plain(heading) for heading in headings if not self.match(heading)[0]}
        return bool(others.intersection(TAG) and others.intersection(VALUE))

    def none_found(self, origin: str, kind: str = "column") -> ReadingsError:
        names = listing(list(dict.fromkeys([*self.units, *self.labels])))
        return ReadingsError(
            f"{origin}: no {kind} is one that the model reads; name them {names}, or give their tags in the model."
        )


@dataclass(frozen=True)
class Column:
    """The places of some readings and of what qualifies them. In a long table, `name` is blank."""

    name: str
    place: int
    unit: str = ""
    quality: int | None = None
    quality_heading: str = ""


@dataclass(frozen=True)
class Layout:
    """Columns that share their times."""

    columns: list[Column]
    times: list[int] = field(default_factory=list)
    time_unit: str | None = None
    tags: int | None = None
    units: int | None = None
    skip: int = 0  # the rows of units and descriptions below the header


def find_layouts(export: Export, grid: Grid, wanted: Wanted) -> list[Layout]:
    """One layout, or several where each tag has a time column of its own."""
    matches = [wanted.match(heading) for heading in grid.headings]
    plain = ["" if name else _plain(heading) for heading, (name, _) in zip(grid.headings, matches)]

    def first(options: Sequence[str]) -> int | None:
        return next((plain.index(option) for option in options if option in plain), None)

    if wanted.is_long(grid.headings):
        flags = first(QUALITY)
        column = Column("", first(VALUE) or 0, "", flags, "" if flags is None else plain[flags])
        clocks = _clocks(export, grid, plain, len(plain))
        layout = _with_units(grid, _timed(grid, plain, clocks, [column]), wanted)
        return [replace(layout, tags=first(TAG), units=first(UNIT))]
    columns = [Column(name, place, unit) for place, (name, unit) in enumerate(matches) if name]
    if not columns:
        raise wanted.none_found(export.origin)
    if twice := [name for name, count in Counter(column.name for column in columns).items() if count > 1]:
        raise ReadingsError(f"{export.origin}: two columns hold {twice[0]}; remove or rename one.")
    columns = _with_quality(grid, plain, columns, wanted)
    clocks = _clocks(export, grid, plain, columns[0].place)
    starts = [now for before, now in pairwise(clocks) if now > before + 1 and plain[now] == plain[clocks[0]]]
    layouts = [
        _timed(grid, plain, [place for place in clocks if start <= place < end], own)
        for start, end in pairwise([0, *starts, len(plain)])
        if (own := [column for column in columns if start <= column.place < end])
    ]
    units = first(UNIT) if len(columns) == 1 else None
    return [replace(_with_units(grid, layout, wanted), units=units) for layout in layouts]


def _clocks(export: Export, grid: Grid, plain: list[str], first_reading: int) -> list[int]:
    """The columns headed as times, and those before the first reading that hold times under another heading."""
    if named := (export.time_column or "").strip().casefold():
        places = [place for place, heading in enumerate(grid.headings) if heading.strip().casefold() == named]
        if not places and named != "none":
            raise ReadingsError(
                f"{export.origin}: there is no column {export.time_column} for --time-column;"
                f" {suggest(export.time_column, grid.headings)}, or none."
            )
        return places
    return [
        place
        for place, heading in enumerate(plain)
        if _TIME.fullmatch(heading)
        or (place < first_reading and any(has_date(row[place]) or has_clock(row[place]) for row in grid.sample[:5]))
    ]


def example(grid: Grid, place: int) -> str:
    return next((row[place] for row in grid.sample if re.match(r"[-+.]?\d|\w+,? \w+.*\d", row[place])), "")


def _timed(grid: Grid, plain: list[str], clocks: list[int], columns: list[Column]) -> Layout:
    """Of several columns of times, the one with both day and time of day counts, or else a pair that gives them."""
    cells = {place: example(grid, place) for place in clocks}
    dated = [place for place in clocks if has_date(cells[place])]
    daily = [place for place in clocks if re.match(r"\d\d?:", cells[place])]
    full = [place for place in dated if has_clock(cells[place])]
    if dated and daily and all(re.search(r"[ T]0?0:00", cells[place]) for place in full):
        return Layout(columns, [dated[0], daily[0]])
    times = (full or [place for place in clocks if cells[place] and place not in dated + daily] or clocks)[:1]
    if dated and not full and not _TIME.fullmatch(plain[times[0]]):
        times = dated[:1]
    heading = _TIME.fullmatch(plain[times[0]]) if times else None
    # "Times" and "dates" are not in seconds.
    unit = heading[1] if heading and re.search(r"(?i)[\W_][a-z]", grid.headings[times[0]].strip()) else None
    return Layout(columns, times, unit)


def _with_quality(grid: Grid, plain: list[str], columns: list[Column], wanted: Wanted) -> list[Column]:
    """Flags are headed by their tag, or else follow it. A lone column of them speaks for the whole row."""
    flags: dict[str | None, tuple[int, str]] = {}
    bare = [place for place, heading in enumerate(plain) if heading in QUALITY]
    for place in bare:
        if len(bare) > 1:
            flags[wanted.match(grid.headings[place - 1])[0]] = place, plain[place]
        elif any(re.match(r"(?i)good|bad|uncertain|192$", row[place]) for row in grid.sample) or "code" in plain[place]:
            flags = {column.name: (place, plain[place]) for column in columns}
    for place, heading in enumerate(grid.headings):
        if plain[place] and (parts := _FLAGS_OF.fullmatch(heading.strip()[:300])):
            flags[wanted.match(parts[1])[0]] = place, parts[2].casefold()
    return [Column(each.name, each.place, each.unit, *flags.get(each.name, ())) for each in columns]


def _with_units(grid: Grid, layout: Layout, wanted: Wanted) -> Layout:
    """Take units from a row below the header that has no time and no number, or from one above that is so titled."""
    columns = [column for column in layout.columns if column.name not in wanted.labels]

    def units_in(row: list[str]) -> int:
        return sum(is_unit(row[column.place], wanted.units.get(column.name, "")) for column in columns)

    def titled(row: list[str]) -> bool:
        return len(row) > layout.columns[-1].place and _plain(row[0]) in UNIT

    def is_remark(row: list[str]) -> bool:
        cells = [row[column.place] for column in columns]
        if any(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell) or cell.casefold() in STATES for cell in cells):
            return False
        return not re.search(r"\d", row[layout.times[0]]) if layout.times else units_in(row) > 0

    remarks = list(takewhile(is_remark, grid.sample))
    rows = [row for row in (*grid.titles, *remarks) if titled(row)] or remarks
    if not rows:
        return layout
    row = rows[0] if len(rows) == 1 else max(rows, key=units_in)
    stated = [replace(column, unit=column.unit or row[column.place].strip()) for column in layout.columns]
    return replace(layout, columns=stated, skip=len(remarks))


def unknown_headings(grid: Grid, wanted: Wanted) -> list[str]:
    """The headings that are neither wanted nor times, or such tags from the start of a long table."""
    if wanted.is_long(names := grid.headings):
        place = long_places(grid)[0]
        names = distinct(grid.parts[0]({place: False})[0][place])[0]
    return [name for name in names if name.strip() and not wanted.match(name)[0] and not _TIME.fullmatch(_plain(name))]


def is_clock(heading: str) -> bool:
    """Whether a heading names times, or a count of time or of rows. TS and TSH are instruments."""
    plain = "" if re.fullmatch("TS[A-Z]?", heading.strip()) else _plain(heading)
    return bool(_TIME.fullmatch(plain) or re.fullmatch("(second|minute|hour|day|sample|row)s?|index", plain))


def reading_places(export: Export, grid: Grid) -> list[int]:
    """The columns of a wide table that hold readings: all but its times, row numbers and flags of quality."""
    plain = list(map(_plain, grid.headings))
    clocks = _clocks(export, grid, [""] * len(plain), len(plain))

    def qualifies(place: int) -> bool:
        cells = [row[place] for row in grid.sample]
        if plain[place] in QUALITY or _FLAGS_OF.fullmatch(grid.headings[place].strip()[:300]):
            return any(re.match(r"(?i)good|bad|uncertain|192$", cell) for cell in cells)
        counts = not place and len(cells) > 2 and all(cell.isdecimal() and len(cell) < 19 for cell in cells)
        return plain[place] in UNIT or (counts and all(int(b) == int(a) + 1 for a, b in pairwise(cells)))

    return [
        place
        for place, heading in enumerate(grid.headings)
        if heading.strip() not in ("", "Unnamed: 0") and not (is_clock(heading) or place in clocks or qualifies(place))
    ]


def long_places(grid: Grid) -> tuple[int, int]:
    """The columns of a long table's tags and values."""
    plain = list(map(_plain, grid.headings))
    tags, values = (next(plain.index(each) for each in options if each in plain) for options in (TAG, VALUE))
    return tags, values


def without_unit(heading: str) -> str:
    """A heading without the unit in brackets that ends it, if one does."""
    parts = _BRACKETED.fullmatch(heading.strip()[:300])
    return parts[1] if parts and parts[1] and is_unit(parts[2] or parts[3] or "", "") else heading


def given_units(export: Export, wanted: Wanted) -> Mapping[str, str]:
    """The units that the user gave, by name."""
    for tag in export.units:
        if wanted.match(tag)[0] not in wanted.units:
            known = (heading for each in wanted.measurements for heading in each.headings)
            near = suggest(tag, known)
            raise ReadingsError(f"--unit names {tag}, which the model does not read; {sentence_end(near)}")
    return {wanted.match(tag)[0] or "": unit for tag, unit in export.units.items()}
