"""Which columns of a labelled table are readings, which only name or date its rows, and how to fold it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.learn.classifiers.columns import Column, Columns
from ontodbn.learn.labels import NO_LABEL, label_key
from ontodbn.signals.exports import Export
from ontodbn.signals.exports.cells import as_text, distinct
from ontodbn.signals.exports.times import Clock, has_clock, has_date

FOLDS = 5
MOST_LABELS, MOST_CATEGORIES, MOST_INPUTS = 100, 30, 300
FEWEST_TO_COUNT = 20  # rows, before a column that only rises is taken for a counter
_RUN = re.compile(
    r"(.* )?(run|session|batch|lot|clip|episode|trial|experiment|recording|file|id)( (no|nr|number|name))?"
    r"|(asset|machine|unit|serial|group)( (no|nr|number|name))?"
)
_TIME = re.compile(
    r"(time ?stamp|date ?time|date|time|ts|epoch|minute|second|day|cycle|sample|step|index|(.* )?row)"
    r"( (utc|s|ms|min|h|no|nr|number|index))?|unnamed \d+|"
)


@dataclass(frozen=True)
class Examples:
    """The labelled rows, each run in time order."""

    origin: str
    columns: list[Column]
    values: Array  # [row, column]
    labels: Array  # each row's number among the `names`
    names: list[str]
    firsts: Array  # per label, a row of the table that has it
    folds: Array
    left_out: dict[str, str]  # why, by heading
    unreadable: dict[str, int]  # how many of an input's cells, which count as blank


def read_examples(
    export: Export, label: str, inputs: Sequence[str], ignore: Sequence[str], run: str | None
) -> Examples:
    if export.units:
        raise ReadingsError(
            f"{export.origin}: a classifier takes the numbers as they stand; convert them, and give no unit."
        )
    table = Columns(export, [label])
    names, labels, firsts = _labels(table, label)
    rows, origin = np.flatnonzero(labels >= 0), table.origin
    timed = export.time_column if (export.time_column or "").casefold() != "none" else None
    given = dict.fromkeys(inputs, "reading") | dict.fromkeys(ignore, "ignored")
    given |= {name: role for name, role in ((run, "run"), (timed, "time"), (label, "label")) if name}
    stated = {table.place(name): role for name, role in given.items()}
    columns, values, left_out, unreadable = [], [], {}, dict[str, int]()
    for place, heading in enumerate(table.headings):
        role = stated.get(place)
        if role in (None, "reading"):
            column, numbers, rejected = _read(table, heading, rows)
            role = _role(table, column, numbers, labels[rows], rows, role is None)
            role = "ignored" if inputs and place not in stated and role == "reading" else role
            role = "ignored" if (run and role == "run") or (export.time_column and role == "time") else role
        if role == "reading":
            columns.append(column)
            values.append(numbers)
            unreadable |= {heading: rejected} if rejected else {}
        elif role != "label":
            left_out[heading] = role
    if not 0 < len(columns) <= MOST_INPUTS:
        raise ReadingsError(f"{origin}: {len(columns)} columns hold readings; name 1 to {MOST_INPUTS} as the inputs.")
    named = [distinct(table.cells(heading))[1][rows] for heading, role in left_out.items() if role == "run"]
    runs = np.unique([np.zeros(len(rows)), *named], axis=1, return_inverse=True)[1].ravel()
    if runs.max() >= len(rows) / 2:  # these name rows, not runs
        runs[:] = 0
    clocks = [heading for heading, role in left_out.items() if role == "time" and heading not in ("", "index")]
    order = _in_order(labels[rows], runs, [_ticks(table, heading)[rows] for heading in clocks])
    labels, left_out = labels[rows][order], {name: role for name, role in left_out.items() if name not in ("", "index")}
    return Examples(
        origin,
        columns,
        np.array(values).T[order],
        labels,
        names,
        firsts,
        fold(labels, runs[order]),
        left_out,
        unreadable,
    )


def _labels(table: Columns, label: str) -> tuple[list[str], Array, Array]:
    """The labels in order; each row's number among them, or -1; and the first row of each."""
    texts, codes = distinct(table.cells(label))
    keys = list(map(label_key, texts))
    kinds = sorted(set(keys).difference(NO_LABEL), key=lambda key: (isinstance(key, str), key))
    if not 2 <= len(kinds) <= MOST_LABELS:
        raise ReadingsError(
            f"{table.origin}: the column {label} has {len(kinds)} different labels; name one with 2 to {MOST_LABELS}."
        )
    labels = np.array([kinds.index(key) if key in kinds else -1 for key in keys])[codes]
    firsts = np.array([np.argmax(labels == k) for k in range(len(kinds))])
    names = [texts[code] for code in codes[firsts]]
    if (counts := np.bincount(labels[labels >= 0])).min() < 2:
        raise ReadingsError(
            f"{table.origin}: only row {firsts[counts.argmin()] + 1} has the {label} {names[counts.argmin()]!r};"
            " correct it, add more such rows, or leave it blank."
        )
    return names, labels, firsts


def _read(table: Columns, heading: str, rows: Array) -> tuple[Column, Array, int]:
    """As numbers, unless most of its cells hold other text. Also counts the cells that could not be read."""

    def read(column: Column) -> tuple[Column, Array, int]:
        values, reasons = table.read(column)
        return column, values[rows], 0 if reasons is None else int(reasons[rows].astype(bool).sum())

    _, values, rejected = as_numbers = read(Column(heading))
    if rejected <= np.isfinite(values).sum() / 2:
        return as_numbers
    texts, codes = distinct(table.cells(heading))
    spelt = {texts[k].casefold(): texts[k] for k in np.unique(codes[rows])[::-1]}
    return read(Column(heading, tuple(spelt[key] for key in sorted(spelt) if key not in NO_LABEL)))


def _role(table: Columns, column: Column, values: Array, labels: Array, rows: Array, guess: bool) -> str:
    """What a column is. Only with `guess` may one that could serve as a reading be taken for something else."""
    kinds, steps = np.unique(values[~np.isnan(values)]), np.diff(values)
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.heading))).casefold()
    if len(kinds) < 2:
        return "constant"
    if guess and column.categories:
        if has_date(column.categories[0]) or has_clock(column.categories[0]):
            return "time"
        # Each name stands in one stretch of rows with one label, as those of recordings do.
        if (changes := steps != 0).sum() == len(kinds) - 1 and not np.diff(labels)[~changes].any():
            return "run"
    if guess and _RUN.fullmatch(words) and (column.categories or not (kinds % 1).any()) and len(kinds) > 2:
        return "run"
    if guess and _TIME.fullmatch(words):
        return "time"
    if column.categories:
        return "reading" if len(kinds) <= min(MOST_CATEGORIES, len(rows) / 2) else "free text"
    counts = (
        len(rows) >= FEWEST_TO_COUNT and (steps > 0).all() and (np.allclose(steps, steps[0]) or not (kinds % 1).any())
    )
    return "time" if guess and counts else "reading"


def _ticks(table: Columns, heading: str) -> Array:
    """Times that cannot be read leave the rows as they stand."""
    with suppress(ReadingsError):
        values, reasons = table.read(Column(heading))
        if reasons is None:
            return values
        example = next(filter(None, distinct(cells := as_text(table.cells(heading)))[0]))
        clock = Clock(table.origin, heading, example, table.export.date_order, None)
        clock.survey([cells], 0)
        clock.settle()
        return clock.read([cells])
    return np.zeros(len(table.cells(heading)))


def _in_order(labels: Array, runs: Array, clocks: list[Array]) -> Array:
    order = np.lexsort((*clocks[::-1], runs))
    tied = np.logical_and.reduce([np.diff(each[order]) == 0 for each in (runs, *clocks)])
    restarts = clocks and (tied & (np.diff(labels[order]) != 0)).mean() > 0.25  # each label has a clock of its own
    return np.lexsort((*clocks[::-1], labels, runs)) if restarts else order


def fold(labels: Array, runs: Array) -> Array:
    """Each row's fold. Neighbouring rows are alike, so they are held out together, and no fold takes a whole label.

    Runs stay whole if they can. Else each stretch of one label does, and a label with few stretches has each cut up.
    """
    _, starts = np.unique(runs, return_index=True)
    folds = np.argsort(np.argsort(labels[starts], kind="stable"))[runs] % FOLDS
    own = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if all(np.ptp(folds[rows]) for rows in own):
        return np.asarray(folds)
    stretches = np.append(0, np.cumsum((np.diff(labels) | np.diff(runs)) != 0))
    for rows in own:
        _, firsts, numbers, sizes = np.unique(stretches[rows], True, True, True)
        cuts = (np.arange(len(rows)) - firsts[numbers]) * FOLDS // sizes[numbers]
        folds[rows] = (numbers + cuts * (len(sizes) < 2 * FOLDS)) % FOLDS
    return np.asarray(folds)
