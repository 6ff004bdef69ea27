"""All of a table's columns by heading, each read as numbers or as categories."""

from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack
from typing import NamedTuple

import pyarrow as pa

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.learn.headings import no_column, preview
from ontodbn.signals.exports import Export
from ontodbn.signals.exports.cells import Cells, as_text, read_categories, read_numbers
from ontodbn.signals.exports.grids import open_grid


class Column(NamedTuple):
    heading: str
    categories: tuple[str, ...] = ()


class Columns:
    """Every column of a table whose header has one of some headings."""

    def __init__(self, export: Export, headings: Collection[str]) -> None:
        self.export, self.origin, wanted = export, export.origin, {each.strip().casefold() for each in headings}
        with ExitStack() as files:
            grid = open_grid(export, lambda row: sum(cell.strip().casefold() in wanted for cell in row), (), files)
            if grid is None:
                raise no_column(self.origin, next(iter(headings)), preview(export).headings)
            parts = [part(dict.fromkeys(range(len(grid.headings)), False)) for part in grid.parts]
        if not parts:
            raise ReadingsError(f"{self.origin}: there is no row of readings; add one below the header.")
        self.headings = [heading.strip() for heading in grid.headings]
        self._keys = [heading.casefold() for heading in self.headings]
        if twice := [key for key, count in Counter(self._keys).items() if key and count > 1]:
            raise ReadingsError(f"{self.origin}: two columns are headed {twice[0]}; remove or rename one.")
        self._usual = next((usual for _, usual in parts if usual), None)
        self._cells = [_joined([cells[k] for cells, _ in parts]) for k in range(len(self._keys))]

    def place(self, heading: str) -> int:
        if (key := heading.strip().casefold()) not in self._keys:
            raise no_column(self.origin, heading, self.headings)
        return self._keys.index(key)

    def cells(self, heading: str) -> Cells:
        return self._cells[self.place(heading)]

    def read(self, column: Column) -> tuple[Array, Array | None]:
        """The values, and the reasons for any that were rejected."""
        if column.categories:
            return read_categories(self.cells(column.heading), column.categories)
        where = f"{self.origin}: column {column.heading}"
        return read_numbers(where, self.cells(column.heading), self.export.decimal, self._usual)


def _joined(parts: list[Cells]) -> Cells:
    """Numbers stay numbers, which spares writing and parsing them."""
    typed = all(part.type == pa.float64() for part in parts) or all(part.type == pa.int64() for part in parts)
    return pa.concat_arrays(parts if typed else list(map(as_text, parts)))
