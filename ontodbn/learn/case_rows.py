"""The rows of some tables of cases, with the named columns as text."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Any

import numpy as np

from ontodbn.compiler import Compiled
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.errors import TableError
from ontodbn.signals.exports import Export
from ontodbn.signals.exports.cells import distinct
from ontodbn.signals.exports.grids import Grid, open_grid
from ontodbn.signals.exports.layouts import Wanted
from ontodbn.signals.feeds import Feed
from ontodbn.signals.reader import Source
from ontodbn.signals.series import Readings
from ontodbn.wording import listing


def read_rows(model: Compiled, sources: list[Source], headings: Sequence[str]) -> tuple[Readings, Sensing | None]:
    """Readings follow a timeline. Rows of findings do not: two cases may share a date."""
    measurements = [measurement for detector in model.detectors for measurement in detector.measurements]
    tags = Wanted(measurements, [])
    wanted = Wanted(measurements, [heading for heading in headings if not tags.match(heading)[0]])
    plain = [each.source if isinstance(each, Export) else each for each in sources]
    origin = listing([str(each) if isinstance(each, str | PathLike) else "The cases" for each in plain])
    tables = []
    for source in sources:
        if (table := _findings(source, wanted)) is None:
            feed = Feed(model.detectors)
            [stretch] = feed.read(sources, wanted.labels, whole=True)
            return stretch.readings, Sensing(stretch, feed.detectors)
        tables.append(table)
    if not (count := sum(each.count for each in tables)):
        raise TableError(f"{origin or 'The cases'}: there is no case; add a row below the header.")
    labels = {
        name: np.concatenate([each.labels.get(name, np.full(each.count, "", object)) for each in tables])
        for name in dict.fromkeys(name for each in tables for name in each.labels)
    }
    unused = tuple(dict.fromkeys(heading for each in tables for heading in each.unused))
    return Readings(origin, {}, count, labels=labels, unused=unused), None


def _findings(source: Any, wanted: Wanted) -> Readings | None:
    """A plain table without readings, or None for what the reader of readings must see."""
    export = source if isinstance(source, Export) else Export(source)
    is_file = isinstance(export.source, str | PathLike)
    with ExitStack() as files:
        try:
            grid = open_grid(export if is_file else Export(_frame(export.source)), wanted.score, (), files)
        except TableError:
            if wanted.units:
                return None
            raise
        if wanted.units and (
            not grid or any(wanted.match(h)[0] in wanted.units for h in grid.headings) or wanted.is_long(grid.headings)
        ):
            return None
        if not grid:
            raise TableError(
                f"{export.origin}: no column is one that the model knows; head them by its variables' names."
            )
        return _texts(grid, wanted, export.origin if is_file else "The cases", is_file)


def _frame(source: Any) -> Any:
    import pandas as pd

    try:
        return pd.DataFrame(source)
    except (ValueError, TypeError):
        raise TableError("The cases are no table; give a file, a DataFrame or a dict of columns.") from None


def _texts(grid: Grid, wanted: Wanted, origin: str, is_file: bool) -> Readings:
    """A file's blank rows are no cases."""
    names = [wanted.match(heading)[0] for heading in grid.headings]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise TableError(f"{origin}: two columns hold {twice[0]}; remove or rename one.")
    parts = [np.empty((len(names), 0), object)]
    for part in grid.parts:
        coded = map(distinct, part(dict.fromkeys(range(len(names)), False))[0].values())
        cells = np.array([np.array(texts, object)[codes] for texts, codes in coded])
        parts.append(cells[:, cells.astype(bool).any(0)] if is_file else cells)
    cells = np.hstack(parts)
    unused = tuple(each for each, name in zip(grid.headings, names) if not name and (is_file or each != "index"))
    return Readings(origin, {}, cells.shape[1], labels={n: each for n, each in zip(names, cells) if n}, unused=unused)
