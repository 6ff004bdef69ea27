"""The one reader of tables: which sheet of a file, which separator and which row of headings."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ontodbn.errors import TableError, cannot_read
from ontodbn.wording import listing

SEPARATORS = ",;\t|"
WORKBOOK = b"PK\x03\x04"
MOST_TITLE_ROWS = 100
LARGEST_WORKBOOK = 128 * 2**20  # bytes, unpacked
MOST_CELLS = 5_000_000  # in a workbook, with the empty ones before the last of each row
MOST_PADDING = 20_000_000  # cells that short rows leave out

Score = Callable[[list[str]], float]


@dataclass(frozen=True)
class Table:
    """A table's headings, and the rows below them as CSV."""

    origin: str
    headings: list[str]
    body: str
    separator: str
    header_row: int  # from 1, as a spreadsheet counts
    score: float
    sheet: str = ""
    other_sheets: tuple[str, ...] = ()  # those that have such a header too
    titles: Sequence[list[str]] = ()  # the rows above the header

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with its number and one cell per heading."""
        width, number, padding = len(self.headings), self.header_row, 0
        records = csv.reader(io.StringIO(self.body), delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            for number, record in enumerate(records, self.header_row + 1):
                if any((cells := list(map(str.strip, record)))[width:]):
                    raise TableError(
                        f"{self.origin}: row {number} has more cells than the header;"
                        f" quote any with a {self.separator!r}."
                    )
                if any(cells):
                    if (padding := padding + max(width - len(cells), 0)) > MOST_PADDING:
                        raise TableError(f"{self.origin}: the header is far wider than the rows; delete empty columns.")
                    yield number, (cells + [""] * width)[:width]
        except csv.Error as error:
            raise TableError(f"{self.origin}: row {number + 1} cannot be read ({error}); check its quotes.") from None


def read_table(path: Path, score: Score, sheet: str | None = None) -> Table | None:
    """The table under the row that scores highest as a header, and first among equals. None when no row scores."""
    try:
        return parse_table(path, path.read_bytes(), score, sheet)
    except OSError as error:
        raise TableError(cannot_read(path, error)) from None


def parse_table(path: Path, content: bytes, score: Score, sheet: str | None) -> Table | None:
    try:
        if content.startswith(WORKBOOK):
            sheets = _workbook(path, content, sheet)
        elif sheet:
            raise TableError(f"{path}: the file is no workbook, and has no sheet {sheet}; name none.")
        else:
            text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
            return find_header(str(path), text, SEPARATORS, score)
    except UnicodeError as error:
        raise unreadable(path, error) from None
    tables = [
        replace(table, sheet=name)
        for name, text in sheets.items()
        if (table := find_header(f"{path}, sheet {name}" if len(sheets) > 1 else str(path), text, ",", score))
    ]
    best = max(tables, key=lambda table: table.score, default=None)
    return best and replace(best, other_sheets=tuple(table.sheet for table in tables if table is not best))


def unreadable(path: Path | str, error: Exception) -> TableError:
    return TableError(f"{path}: the file is not a readable table ({error}); save it as xlsx, or as CSV in UTF-8.")


def find_header(origin: str, text: str, separators: str, score: Score) -> Table | None:
    candidates = []
    for separator in separators:
        with suppress(csv.Error):  # under the wrong separator, a quote may never close
            for number, (cells, end) in enumerate(islice(_records(text, separator), MOST_TITLE_ROWS), 1):
                candidates.append((score(cells), number, separator, cells, end))
    best = max(candidates, key=lambda candidate: (candidate[0], -candidate[1]), default=None)
    if best is None or not best[0]:
        return None
    points, number, separator, headings, end = best
    titles = [cells for cells, _ in islice(_records(text, separator), number - 1)]
    return Table(origin, headings, text[end:], separator, number, points, titles=titles)


def _records(text: str, separator: str) -> Iterator[tuple[list[str], int]]:
    """Each record and where it ends, without a copy of the text."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|.+", text):
            end = line.end()
            yield line[0]

    for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
        yield cells, end


def _workbook(path: Path, content: bytes, wanted: str | None) -> dict[str, str]:
    """The named sheet, or else each visible one, as CSV."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
                raise TableError(f"{path}: the workbook unpacks to over {LARGEST_WORKBOOK >> 20} MB; save it as CSV.")
            with (
                closing(load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as values,
                closing(load_workbook(io.BytesIO(content), read_only=True)) as formulas,
            ):
                chosen: list[Any] = [
                    sheet
                    for sheet in values.worksheets
                    if (sheet.title.casefold() == wanted.casefold() if wanted else sheet.sheet_state == "visible")
                ]
                if wanted and not chosen:
                    raise TableError(f"{path}: there is no sheet {wanted}; name {listing(values.sheetnames, 20)}.")
                grids = _Grids(path)
                return {
                    sheet.title: grids.as_csv(sheet, formulas[sheet.title], archive.read(sheet._worksheet_path))
                    for sheet in chosen
                }
    except TableError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part raises
        raise unreadable(path, error) from None


class _Grids:
    """Reads a workbook's sheets within one budget of cells."""

    def __init__(self, path: Path) -> None:
        self._path, self._left = path, MOST_CELLS

    def _spend(self, cells: int) -> None:
        self._left -= cells
        if self._left < 0:
            raise TableError(f"{self._path}: the workbook has over {MOST_CELLS:,} cells; save the table as CSV.")

    def _cells(self, sheet: Any) -> list[list[Any]]:
        sheet.reset_dimensions()  # the stated size is often wrong
        rows = []
        for row in sheet.iter_rows(values_only=True):
            self._spend(len(row) or 1)
            rows.append(list(row))
        return rows

    def as_csv(self, sheet: Any, formulas: Any, xml: bytes) -> str:
        from openpyxl.utils import range_boundaries

        rows = self._cells(sheet)
        # A formula that no spreadsheet has worked out shows as itself, and not as a blank.
        if re.search(rb'(?<!t="str")><f>[^<]*</f>(<v ?/>|<v></v>)?</c>', xml):
            both = zip(rows, self._cells(formulas))
            rows = [[raw if cell is None else cell for cell, raw in zip(*pair)] for pair in both]
        # A merged cell counts in each of its rows. The streaming reader does not list them.
        for area in re.findall(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml):
            column, top, _, bottom = (bound or 1 for bound in range_boundaries(area.decode()))
            if top <= len(rows) and column <= len(rows[top - 1]):
                for row in rows[top:bottom]:
                    self._spend(max(column - len(row), 1))
                    row += [None] * (column - len(row))
                    row[column - 1] = rows[top - 1][column - 1]
        width = max((k for row in rows for k, cell in enumerate(row, 1) if cell is not None), default=0)
        self._spend(width * min(len(rows), MOST_TITLE_ROWS))
        for row in rows[:MOST_TITLE_ROWS]:  # so that a column without a heading is still a column
            row += [None] * (width - len(row))
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(row[:width] for row in rows)
        return text.getvalue()
