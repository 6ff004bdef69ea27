"""Episodes as deviations from normal, and how the rows of a table become them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.compiler import Compiled
from ontodbn.errors import QueryError, ReadingsError, sentence_end, suggest
from ontodbn.jit import Array
from ontodbn.learn.headings import measurement, preview
from ontodbn.signals.exports import Export
from ontodbn.signals.series import Readings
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


class Scale(NamedTuple):
    centre: float
    spread: float
    unit: str


class Normal(NamedTuple):
    """Each column's scale, and the root mean square deviation up to which a row is normal."""

    columns: Mapping[str, Scale]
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
        rows, remarks = (
            _read(exports, {column: each.unit for column, each in normal.columns.items()}, name),
            list[str](),
        )
    else:
        rows = _read(exports, dict.fromkeys(_columns(exports[0], [*ignore, *([name] if name else [])]), ""), name)
        normal, remarks = (_no_reference(rows), []) if normal is None else _reference(_exports(normal), rows)
    centres, spreads, _ = zip(*normal.columns.values())
    deviations = (rows.values - centres) / spreads
    return Episodes(rows.origin, rows.names, list(rows.units), deviations, normal, rows.remarks + remarks)


def _exports(source: "Tables") -> list[Export]:
    listed: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not listed:
        raise ReadingsError("The list of tables is empty; give a file, a DataFrame or a dict.")
    return [each if isinstance(each, Export) else Export(each) for each in listed]


def _columns(export: Export, ignore: Collection[str]) -> list[str]:
    """Those that hold numbers, and neither date nor count the rows."""
    from ontodbn.signals.exports import layouts  # Arrow is slow to import

    grid, anything = preview(export), layouts.Wanted([], [])
    if anything.is_long(grid.headings):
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


class _Rows(NamedTuple):
    origin: str
    names: list[str]
    units: dict[str, str]  # by column
    values: Array
    remarks: list[str]


def _readings(exports: list[Export], units: Mapping[str, str], name: str | None) -> Readings:
    from ontodbn.signals.reader import read_readings

    wanted = [measurement(column, unit) for column, unit in units.items()]
    # Read by time, two episodes of one day would become one.
    rows = [replace(each, time_column=each.time_column or "none") for each in exports]
    [readings] = read_readings(rows, wanted, [name] if name else [], True)
    if lacking := [each for each in (*units, name) if each and each not in {*readings.series, *readings.labels}]:
        raise ReadingsError(f"{readings.origin}: there is no column {listing(lacking)}; give all tables the same ones.")
    return readings


def _read(exports: list[Export], units: Mapping[str, str], name: str | None) -> _Rows:
    """The rows that hold a number. A column without a unit takes the first that a table states."""
    readings = _readings(exports, units, name)
    stated = [(column, unit) for column, _, unit in readings.columns if unit and units.get(column) == ""]
    units = {**units, **dict(reversed(stated))}
    if any(units[column] != unit for column, unit in stated):
        readings = _readings(exports, units, name)
    values = np.full((readings.count, len(units)), np.nan)
    for place, column in enumerate(units):
        values[readings.series[column].rows, place] = readings.series[column].values
    values[np.abs(values) > 1e100] = np.nan
    rows = np.flatnonzero(~np.isnan(values).all(1)).tolist()
    labels = readings.labels[name].tolist() if name else [""] * readings.count
    names = [labels[row] or readings.time(row) or str(row - rows[0] + 1) for row in rows]
    remarks = []
    if gaps := int(np.isnan(values[rows]).sum()):
        bad = (f" {column} {why}." for column in units for why in readings.series[column].rejected.values())
        remarks.append(f"{readings.origin}: took {counted(gaps, 'blank or bad reading')} as unknown.{next(bad, '')}")
    return _Rows(readings.origin, names, units, values[rows], remarks)


def _no_reference(rows: _Rows) -> Normal:
    known = np.ma.masked_invalid(rows.values)
    if len(known) > 1 and np.mean(abs(known.mean(0)) > ABNORMAL * known.std(0)) > 0.5:
        raise ReadingsError(f"{rows.origin}: most columns stay far from 0, as raw readings do; give --normal rows.")
    return Normal({column: Scale(0.0, 1.0, unit) for column, unit in rows.units.items()})


def _reference(exports: list[Export], episodes: _Rows) -> tuple[Normal, list[str]]:
    origin, _, units, values, remarks = _read(exports, episodes.units, None)
    columns = list(units)
    if (few := (~np.isnan(values)).sum(0) < FEWEST_NORMAL).any():
        raise ReadingsError(
            f"{origin}: {columns[few.argmax()]} has under {FEWEST_NORMAL} normal readings; add some, or ignore it."
        )
    centres, spreads = np.nanmean(values, 0), np.nanstd(values, 0, ddof=1)
    for place in np.flatnonzero(np.nanmax(values, 0) == np.nanmin(values, 0)):
        centres[place], spreads[place] = np.nanmax(values[:, place]), 1.0
        if ((changes := np.abs(episodes.values[:, place] - centres[place])) > 0).any():
            spreads[place] = np.median(changes[changes > 0]) / (2 * ABNORMAL)
            remarks.append(f"{columns[place]} is constant in normal rows. If it is a label, ignore it (--ignore).")
    radius = float(np.quantile(_sizes((values - centres) / spreads), NORMAL_SHARE))
    return Normal(dict(zip(columns, map(Scale, centres.tolist(), spreads.tolist(), units.values()))), radius), remarks
