"""Episodes as deviations from normal, and how the rows of a table become them."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.compiler import Compiled
from ontodbn.errors import QueryError, ReadingsError, sentence_end, suggest
from ontodbn.jit import Array
from ontodbn.signals.exports import Export
from ontodbn.signals.measurements import Measurement
from ontodbn.wording import counted, listing, printable

if TYPE_CHECKING:
    from ontodbn.signals.exports import Plain

    Tables = Plain | Export | Sequence[Plain | Export]

ABNORMAL = 3.0  # spreads from normal
FEWEST_NORMAL, NORMAL_SHARE = 5, 0.99
_NAMES_ROWS = re.compile(
    r"(?i)(.*[ _])?id|no\.?|#|index|row|number|episode|case|cycle|run|sample|unnamed: \d+"
    r"|year|month|week|day|hour|minute|second"
)


class Normal(NamedTuple):
    """Each column's centre and spread, and the root mean square deviation up to which a row is normal."""

    columns: Mapping[str, tuple[float, float]]
    radius: float = 0.0


@dataclass(frozen=True)
class Episodes:
    origin: str
    names: list[str]
    signs: list[str]  # columns, features, or symptoms as NAME=STATE
    deviations: Array  # [episode, sign], NaN where unknown
    normal: Normal | None = None  # of a table
    remarks: list[str] = field(default_factory=list)
    model: Compiled | None = None  # this and the rest are a knowledge base's
    machines: Sequence[str] = ()
    cases: Sequence[NamedNode] = ()

    @property
    def abnormal(self) -> Array:
        return np.asarray(_sizes(self.deviations) > (self.normal.radius if self.normal else 0))


def _sizes(deviations: Array) -> Array:
    return np.asarray(np.sqrt(np.nansum(deviations**2, 1) / np.maximum((~np.isnan(deviations)).sum(1), 1)))


def from_table(
    source: "Tables", normal: "Tables | Normal | None", ignore: Collection[str] = (), name: str | None = None
) -> Episodes:
    """One episode a row. Without `normal`, the numbers are deviations already."""
    exports = _exports(source)
    if isinstance(normal, Normal):
        columns = list(normal.columns)
    else:
        columns = _columns(exports[0], [*ignore, *([name] if name else [])])
    origin, names, values, remarks = _read(exports, columns, name)
    if normal is None:
        normal = _no_reference(origin, columns, values)
    elif not isinstance(normal, Normal):
        normal = _reference(_exports(normal), columns, values, remarks)
    centres, spreads = np.array(list(normal.columns.values())).T
    return Episodes(origin, names, columns, (values - centres) / spreads, normal, remarks)


def _exports(source: "Tables") -> list[Export]:
    listed: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not listed:
        raise ReadingsError("The list of tables is empty; give a file, a DataFrame or a dict.")
    return [each if isinstance(each, Export) else Export(each) for each in listed]


def _columns(export: Export, ignore: Collection[str]) -> list[str]:
    """Those that hold numbers, and neither date nor count the rows."""
    from ontodbn.signals.exports import grids, layouts  # pandas is slow to import

    with ExitStack() as files:
        grid = grids.open_grid(export, lambda row: sum(bool(re.match(r"\s*[^\W\d]", c)) for c in row), [], files)
        if grid is None:
            raise ReadingsError(f"{export.origin}: the table has no header; put each column's name above it.")
        if (anything := layouts.Wanted([], [])).is_long(grid.headings):
            raise ReadingsError(f"{export.origin}: the table has a row for each tag; give each tag a column.")
        untimed = layouts.unknown_headings(grid, anything)
    known = {each.strip().casefold() for heading in grid.headings for each in (heading, layouts.without_unit(heading))}
    if unknown := [each for each in ignore if each.strip().casefold() not in known]:
        remedy = sentence_end(suggest(unknown[0], grid.headings))
        raise QueryError(f"{export.origin}: there is no column {unknown[0]}; {remedy}")
    left_out, columns = {each.strip().casefold() for each in (*ignore, export.time_column or "")}, []
    for place, heading in enumerate(grid.headings):
        name, cells = layouts.without_unit(heading).strip(), [row[place].strip() for row in grid.sample]
        unwanted = left_out & {name.casefold(), heading.strip().casefold()} or _NAMES_ROWS.fullmatch(name)
        if heading in untimed and not unwanted and (not any(cells) or any(map(_is_reading, cells))):
            columns.append(name)
    if len(columns) < 2:
        found = listing([printable(each) for each in grid.headings if each], 12)
        raise ReadingsError(f"{export.origin}: the columns are {found}; give at least two with numbers.")
    return columns


def _is_reading(cell: str) -> bool:
    from ontodbn.signals.exports.cells import STATES
    from ontodbn.signals.exports.times import has_date

    return cell.casefold() in STATES or bool(
        re.fullmatch(r"[-+−]?[\d.,' ]*\d([eE][-+]?\d+)?", cell) and not has_date(cell)
    )


def _read(exports: list[Export], columns: list[str], name: str | None) -> tuple[str, list[str], Array, list[str]]:
    from ontodbn.signals.reader import read_readings

    wanted = [
        Measurement(name=each, label=each, unit="", key=each, headings=(each,), machine="", term="", asset=None)
        for each in columns
    ]
    # Read by time, two episodes of one day would become one.
    rows = [replace(each, time_column=each.time_column or "none") for each in exports]
    if not (pieces := list(read_readings(rows, wanted, [name] if name else [], True))):
        raise ReadingsError(f"{exports[0].origin}: the table has no rows; add some.")
    [readings] = pieces
    if lacking := [each for each in (*columns, name) if each and each not in {*readings.series, *readings.labels}]:
        raise ReadingsError(f"{readings.origin}: there is no column {listing(lacking)}; give all tables the same ones.")
    values = np.full((readings.count, len(columns)), np.nan)
    for place, column in enumerate(columns):
        values[readings.series[column].rows, place] = readings.series[column].values
    values[np.abs(values) > 1e100] = np.nan
    labels = readings.labels[name].tolist() if name else [""] * readings.count
    names = [label or readings.time(row) or str(row + 1) for row, label in enumerate(labels)]
    gaps = int(np.isnan(values).sum())
    remark = f"{readings.origin}: took {counted(gaps, 'blank or bad reading')} as unknown."
    return readings.origin, names, values, [remark] * bool(gaps)


def _no_reference(origin: str, columns: list[str], values: Array) -> Normal:
    known = np.ma.masked_invalid(values)
    if len(values) > 1 and np.mean(abs(known.mean(0)) > ABNORMAL * known.std(0)) > 0.5:
        raise ReadingsError(f"{origin}: most columns stay far from 0, as raw readings do; give normal rows (--normal).")
    return Normal(dict.fromkeys(columns, (0.0, 1.0)))


def _reference(exports: list[Export], columns: list[str], episodes: Array, remarks: list[str]) -> Normal:
    origin, _, values, gaps = _read(exports, columns, None)
    if (few := (~np.isnan(values)).sum(0) < FEWEST_NORMAL).any():
        raise ReadingsError(
            f"{origin}: {columns[few.argmax()]} has under {FEWEST_NORMAL} normal readings; add some, or ignore it."
        )
    centres, spreads = np.nanmean(values, 0), np.nanstd(values, 0, ddof=1)
    remarks += gaps
    for place in np.flatnonzero(np.nanmax(values, 0) == np.nanmin(values, 0)):
        centres[place] = np.nanmax(values[:, place])
        changes = np.abs(episodes[:, place] - centres[place])
        spreads[place] = np.median(changes[changes > 0]) / (2 * ABNORMAL) if (changes > 0).any() else 1.0
        if (changes > 0).any():
            remarks.append(f"{columns[place]} is constant in normal rows. If it is a label, ignore it (--ignore).")
    radius = float(np.quantile(_sizes((values - centres) / spreads), NORMAL_SHARE))
    return Normal(dict(zip(columns, zip(centres.tolist(), spreads.tolist()))), radius)
