"""Every kind of source as a grid: headings, and rows in parts that can be read in any order and more than once."""

import csv
import gzip
import io
import json
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from ontodbn import tables
from ontodbn.errors import ReadingsError, TableError, cannot_read
from ontodbn.signals.exports import Export, sosa
from ontodbn.signals.exports.cells import Cells, as_text
from ontodbn.signals.measurements import Measurement
from ontodbn.wording import listing

BYTES_PER_PART, CELLS_PER_PART = 2**23, 2**21
# Each tag in a part costs some calls. So parts grow with the tags, or the time would grow with their square.
BYTES_PER_TAG, CELLS_PER_TAG, LARGEST_PART = 2**13, 2**10, 2**28
HEAD = 2**21  # the bytes in which the header must stand
SAMPLE_ROWS = 20
MOST_LINES_IN_A_CELL = 1000

# Reads some columns by place, each given with whether it should hold numbers. Also tells the usual decimal mark.
Part = Callable[[Mapping[int, bool]], tuple[dict[int, Cells], str | None]]


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    sample: list[list[str]]  # the first rows
    parts: list[Part]
    titles: Sequence[list[str]] = ()  # the rows above the header


def open_grid(export: Export, score: tables.Score, needed: Sequence[Measurement], files: ExitStack) -> Grid | None:
    """None when no row scores as a header. The parts can be read until `files` closes."""
    source = export.source
    if isinstance(source, str | PathLike):
        with _reading(export.origin):
            return _file(export, Path(source), score, needed, files)
    if (rdflib := sys.modules.get("rdflib")) and isinstance(source, rdflib.Graph):
        source = sosa.long_table(export.origin, ((str(s), str(p), str(o)) for s, p, o in source), needed)
    return _frame(source, len(needed))


@contextmanager
def _reading(origin: str) -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise ReadingsError(str(error)) from None
    except (UnicodeError, EOFError, zlib.error, pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise ReadingsError(cannot_read(origin, error)) from None
        raise ReadingsError(str(tables.unreadable(origin, error))) from None


def _file(
    export: Export, path: Path, score: tables.Score, needed: Sequence[Measurement], files: ExitStack
) -> Grid | None:
    opened = files.enter_context(path.open("rb"))
    file: IO[bytes] = opened
    if (zipped := opened.peek(2).startswith(b"\x1f\x8b")) or not opened.seekable():
        file = files.enter_context(TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(gzip.GzipFile(fileobj=opened) if zipped else opened, file)
        file.seek(0)
    head = file.read(HEAD) + file.readline(HEAD)
    file.seek(0)
    if head.startswith(tables.WORKBOOK) or export.sheet:
        if (table := tables.parse_table(path, file.read(), score, export.sheet)) and table.other_sheets:
            sheets = listing([table.sheet, *table.other_sheets])
            raise ReadingsError(f"{path}: the sheets {sheets} all hold readings; choose one with --sheet.")
        return _delimited(table, io.BytesIO(table.body.encode()), export, len(needed)) if table else None
    if head.startswith(b"PAR1"):
        return _parquet(export.origin, file)
    if syntax := sosa.syntax_of(path):
        return _frame(sosa.long_table(export.origin, sosa.triples(path, file, syntax), needed), len(needed))
    if (text := head.decode("utf-8-sig")).lstrip().startswith("{") or re.match(r"\s*\[\s*{", text):
        return _json_lines(export, file, files.enter_context(TemporaryFile()), len(needed))
    if table := tables.find_header(export.origin, text, tables.SEPARATORS, score):
        file.seek(len(head) - len(table.body.encode()))
    return _delimited(table, file, export, len(needed)) if table else None


def _delimited(table: tables.Table, file: IO[bytes], export: Export, tags: int) -> Grid:
    """The rows from where the file stands, to be read for so many `tags`."""
    lock, names = Lock(), [str(place) for place in range(len(table.headings))]

    def parse(block: bytes, places: Mapping[int, bool]) -> Any:
        types = {str(place): pa.float64() if numeric else pa.string() for place, numeric in places.items()}
        return pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            pyarrow.csv.ParseOptions(delimiter=table.separator, newlines_in_values=b'"' in block),
            pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[""]),
        )

    def parse_any(block: bytes, places: Mapping[int, bool], lines_before: Callable[[], int]) -> Any:
        """The quickest way that works: as numbers, as text, or after evening out rows of other widths."""
        texts = dict.fromkeys(places, False)
        for attempt in [] if _open_quote(block) else [places, texts] if places != texts else [texts]:
            with suppress(pa.ArrowInvalid):
                return parse(block, attempt)
        text = io.TextIOWrapper(io.BytesIO(block), "utf-8").read()
        try:
            rows = [cells for _, cells in replace(table, body=text, header_row=0).rows()]
        except TableError:  # again, now that the row's number is worth finding
            rows = [cells for _, cells in replace(table, body=text, header_row=lines_before()).rows()]
        csv.writer(even := io.StringIO(), delimiter=table.separator).writerows(rows)
        return parse(even.getvalue().encode() or b"\n", texts)

    def read(start: int, size: int) -> bytes:
        with lock:
            file.seek(start)
            return file.read(size)

    def part(k: int, places: Mapping[int, bool]) -> tuple[dict[int, Cells], str | None]:
        with _reading(table.origin):
            block, usual = read(*blocks[k]), None
            if table.separator != "," and b"," in block and re.search(rb",(?<=\d,)\d", block):
                usual = "comma" if table.separator == ";" else "either"  # semicolons go with decimal commas
            if usual or export.decimal == "comma":
                places = dict.fromkeys(places, False)
            found = parse_any(block, places, lambda: sum(read(*each).count(b"\n") for each in blocks[:k]))
        return {place: _whole(found[str(place)]) for place in places}, usual

    blocks = list(_blocks(file, min(max(BYTES_PER_PART, BYTES_PER_TAG * max(len(names), tags)), LARGEST_PART)))
    lines = io.TextIOWrapper(io.BytesIO(read(*blocks[0]) if blocks else b""), "utf-8")
    text, sample = "".join(islice(lines, SAMPLE_ROWS * 10)), []
    with suppress(TableError):  # reported when the part is read
        for _, cells in islice(replace(table, body=text).rows(), SAMPLE_ROWS):
            sample.append(cells)
    return Grid(table.headings, sample, [partial(part, k) for k in range(len(blocks))], table.titles)


def _open_quote(text: bytes) -> bool:
    return b'"' in text and text.count(b'"') % 2 == 1


def _blocks(file: IO[bytes], most: int) -> Iterator[tuple[int, int]]:
    """Where each of some about equal runs of whole rows starts, and its size."""
    start, size = file.tell(), -file.tell() + file.seek(0, io.SEEK_END)
    file.seek(start)
    while block := file.read(size // (size // most + 1) + 1):
        quoted = _open_quote(block)
        for line in islice(file, MOST_LINES_IN_A_CELL):
            if not (quoted := quoted != _open_quote(line)):
                break
        yield start, file.tell() - start
        start = file.tell()


def _json_lines(export: Export, file: IO[bytes], spare: IO[bytes], tags: int) -> Grid:
    """Records may differ in their keys and in the types of their values, so they become CSV."""
    keys: dict[str, None] = {}
    writer, decode = csv.writer(text := io.TextIOWrapper(spare, "utf-8", newline="")), _DECODER.decode
    for number, line in enumerate(file, 1):
        if line.strip():
            try:
                record = decode(line.decode("utf-8-sig"))
                if not keys.keys() >= record.keys():
                    keys |= dict.fromkeys(record)
            except (ValueError, AttributeError, RecursionError):
                raise ReadingsError(
                    f"{export.origin}: line {number} is not a JSON object in UTF-8; write one whole object a line."
                ) from None
            writer.writerow(map(record.get, keys))
    text.detach().seek(0)
    return _delimited(tables.Table(export.origin, list(keys), "", ",", 0, 0), spare, export, tags)


_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)


def _whole(column: Any) -> Cells:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _typed(headings: list[str], parts: list[Part], first: Sequence[Cells]) -> Grid:
    return Grid(headings, [list(row) for row in zip(*(as_text(cells).to_pylist() for cells in first))], parts)


def _parquet(origin: str, file: IO[bytes]) -> Grid:
    from pyarrow.parquet import ParquetFile

    lock, parquet = Lock(), ParquetFile(file)
    names = [field.name for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]

    def part(group: int, places: Mapping[int, bool]) -> tuple[dict[int, Cells], None]:
        with lock, _reading(origin):
            found = parquet.read_row_group(group, [names[place] for place in places])
        return {place: _whole(found[names[place]]) for place in places}, None

    first = [cells for batch in islice(parquet.iter_batches(SAMPLE_ROWS, columns=names), 1) for cells in batch.columns]
    return _typed(names, [partial(part, group) for group in range(parquet.num_row_groups)], first)


def _frame(source: Any, tags: int) -> Grid:
    import pandas as pd

    if isinstance(source, Mapping):
        try:
            source = pd.DataFrame(
                {k: each if pd.api.types.is_list_like(each) else [each] for k, each in source.items()}
            )
        except (ValueError, TypeError):
            raise ReadingsError(
                "The readings' columns differ in length or are not flat; give each as many values, with None for gaps."
            ) from None
    if not isinstance(source, pd.DataFrame):
        raise ReadingsError(
            f"Readings cannot be of the type {type(source).__name__}; give a file, a DataFrame or a dict."
        )
    columns = [column for _, column in source.items()]
    headings = [f"{name[0]} [{name[-1]}]" if isinstance(name, tuple) else str(name) for name in source.columns]
    for level, name in reversed(list(enumerate(source.index.names))):  # the times may stand in the index
        if str(name) not in headings:
            columns.insert(0, source.index.get_level_values(level).to_series())
            headings.insert(0, "index" if name is None else str(name))

    def cells(column: "pd.Series[Any]") -> Cells:
        with suppress(pa.ArrowException, OverflowError, TypeError):
            found = pa.array(column, from_pandas=True)
            found = _whole(found) if isinstance(found, pa.ChunkedArray) else found
            if not (pa.types.is_nested(found.type) or isinstance(found.type, pa.BaseExtensionType)):
                return found
        return pa.array(list(map(str, column)), mask=column.isna().to_numpy())

    def part(start: int, places: Mapping[int, bool]) -> tuple[dict[int, Cells], None]:
        return {place: cells(columns[place].iloc[start : start + size]) for place in places}, None

    size = max(CELLS_PER_PART // len(columns), CELLS_PER_TAG * max(tags // len(columns), 1), SAMPLE_ROWS)
    parts: list[Part] = [partial(part, start) for start in range(0, len(source), size)]
    return _typed(headings, parts, [cells(column.iloc[:SAMPLE_ROWS]) for column in columns])
