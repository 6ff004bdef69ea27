"""Block maxima from a file: a column of them, or raw readings cut into blocks."""

import re
from typing import NamedTuple

import numpy as np

from ontodbn.errors import QueryError, ReadingsError
from ontodbn.jit import Array
from ontodbn.learn.headings import measurement, no_column, preview
from ontodbn.signals.exports import Export
from ontodbn.signals.series import UNITS_OF_TIME, Readings
from ontodbn.wording import counted, listing, printable

CALENDAR = {"year": "Y", "month": "M", "day": "D", "hour": "h"}
FULL_ENOUGH = 0.8  # of the median block's good readings; a block with fewer may have missed its extreme
_COUNTS_ROWS = re.compile(r"(water.?)?year|month|week|day|block|date|time|date.?time|timestamp", re.IGNORECASE)
_NUMBER = re.compile(r"[-+.,\deE]*\d")


class Blocks(NamedTuple):
    extremes: Array
    column: str
    remarks: list[str]  # what was left out


def read_blocks(export: Export, column: str | None, block: str | None, lower: bool, unit: str = "") -> Blocks:
    """Without a `block` length, each row is one block's extreme."""
    from ontodbn.signals.exports.layouts import Wanted  # Arrow is slow to import
    from ontodbn.signals.reader import read_readings

    path, column = export.origin, column or _only_column(export)
    try:
        [readings] = read_readings(export, wanted := [measurement(column, unit)], (), True)
    except ReadingsError as error:  # that of a missing column speaks of a model
        missing = error.args == Wanted(wanted, ()).none_found(path).args
        raise (no_column(path, column, preview(export).headings) if missing else error) from None
    series = readings.series[column]
    good = ~np.isnan(series.values)
    if not block and series.rejected:
        place, reason = min(series.rejected.items())
        raise ReadingsError(f"{path}: value {place + 1} of {column} {reason}; correct it, or leave the cell blank.")
    if _ends_in_total(series.values[good]):
        raise ReadingsError(f"{path}: the last value of {column} is the sum of the others; remove the row of totals.")
    remarks = [] if good.all() else [f"Left out {counted(int((~good).sum()), 'blank or bad reading')}."]
    if not block or not good.any():
        return Blocks(series.values[good], column, remarks)
    values, numbers = series.values[good], _block_numbers(readings, block)[series.rows][good]
    _, starts, sizes = np.unique(numbers, return_index=True, return_counts=True)
    if not (full := sizes >= FULL_ENOUGH * np.median(sizes)).all():
        remarks.append(
            f"Left out {counted(int((~full).sum()), 'block')} with under {FULL_ENOUGH:.0%} of the usual readings."
        )
    return Blocks((np.minimum if lower else np.maximum).reduceat(values, starts)[full], column, remarks)


def _ends_in_total(values: Array) -> bool:
    others = values[:-1]
    return (
        len(others) > 2 and abs(values[-1]) > 2 * np.abs(others).max() and np.isclose(values[-1], others.sum(), 1e-4, 0)
    )


def _only_column(export: Export) -> str:
    """The one column of numbers that does not just date the rows."""
    grid = preview(export)
    names = [
        name
        for k, name in enumerate(map(str.strip, grid.headings))
        if name and not _COUNTS_ROWS.fullmatch(name) and any(_NUMBER.fullmatch(row[k]) for row in grid.sample)
    ]
    if len(names) != 1:
        found = listing([printable(name) for name in grid.headings if name], 12)
        raise ReadingsError(f"{export.origin}: the columns are {found}; use --column to name one with numbers.")
    return names[0]


def _block_numbers(readings: Readings, block: str) -> Array:
    """Each row's block. Lengths of time count from the midnight before the first row."""
    if (text := block.strip().lower()) in CALENDAR:
        return readings.clock("--block").astype("datetime64[ns]").astype(f"datetime64[{CALENDAR[text]}]")
    if length := re.fullmatch(rf"([1-9]\d{{0,4}}) ?({'|'.join(UNITS_OF_TIME)})", text):
        times, day = readings.clock("--block"), UNITS_OF_TIME["d"]
        return np.asarray((times - times[0] // day * day) // (int(length[1]) * UNITS_OF_TIME[length[2]]))
    if re.fullmatch(r"[1-9]\d{0,11}", text):
        return np.arange(readings.count) // int(text)
    raise QueryError(
        f"--block {block} is no length; give a number of rows, a time such as 7d or 8h, or {', '.join(CALENDAR)}."
    )
