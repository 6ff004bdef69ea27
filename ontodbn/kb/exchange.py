"""A whole knowledge base as an RDF dataset, and back.

Each stored graph is a named graph. The graph urn:ontodbn:tables has a resource for each row of each table, found from
the schema, and ends with the format and the number of quads, by which a cut file is known in any order.
"""

import gzip
import re
import sqlite3
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Triple, parse

from ontodbn.errors import KnowledgeBaseError
from ontodbn.kb.backups import Progress, is_sound, new_file
from ontodbn.kb.database import MIGRATIONS, Database, migrate
from ontodbn.kb.graphs import n_triples, pack
from ontodbn.ontology import XSD
from ontodbn.ontology.blanks import name_blanks, unname_blanks
from ontodbn.wording import printable

SECRET = ("account", "token", "reply")
DERIVED = "search_"  # starts the names of tables that are made again from the others
LONGEST_VALUE = 1 << 20  # a longer one is cut into parts, since parsers limit the length of a literal
_SYNTAXES = {".nq": RdfFormat.N_QUADS, ".trig": RdfFormat.TRIG}
_TABLES, _FORMAT, _QUADS = (NamedNode(f"urn:ontodbn:{name}") for name in ("tables", "format", "quads"))
_ROW, _COLUMN = "urn:ontodbn:row:", "urn:ontodbn:column:"
_READERS: dict[NamedNode, Any] = {XSD.string: str, XSD.integer: int, XSD.double: float, XSD.base64Binary: b64decode}


class _Table(NamedTuple):
    name: str
    columns: list[str]
    has_rowid: bool  # which is kept, since it is the order of the rows


def _tables(connection: sqlite3.Connection) -> Iterator[_Table]:
    """Without secrets, search indexes and generated columns."""
    query = "SELECT name, wr FROM pragma_table_list WHERE schema = 'main' AND type = 'table' ORDER BY name"
    for name, without_rowid in connection.execute(query).fetchall():
        if name not in SECRET and not name.startswith(("sqlite_", DERIVED)):
            columns = connection.execute("SELECT name FROM pragma_table_xinfo(?) WHERE NOT hidden", [name])
            yield _Table(name, [column for (column,) in columns], not without_rowid)


def _syntax(path: Path) -> tuple[RdfFormat, bool]:
    """And whether it is gzipped."""
    if not (found := re.search(r"(\.nq|\.trig)(\.gz)?$", path.name.lower())):
        raise KnowledgeBaseError(f"{path}: the name gives no syntax; end it in .nq, .trig, .nq.gz or .trig.gz.")
    return _SYNTAXES[found[1]], bool(found[2])


def export_rdf(database: Database, target: Path, overwrite: bool, on_progress: Progress) -> int:
    syntax, zipped = _syntax(target)
    with (
        database.reading() as connection,
        new_file(target, overwrite, database.path) as draft,
        draft.open("wb") as raw,
        gzip.GzipFile("", "wb", 3, raw) if zipped else nullcontext(raw) as file,
    ):

        def write(graph: NamedNode, triples: bytes) -> int:
            lines, name = dict.fromkeys(triples.splitlines(keepends=True)), str(graph).encode()
            if syntax == RdfFormat.TRIG:
                file.write(b"%b {\n%b}\n" % (name, b"".join(lines)))
            else:
                file.write(b"".join(lines).replace(b" .\n", b" %b .\n" % name))
            return len(lines)

        count = sum(write(graph, triples) for graph, triples in _pieces(connection, on_progress))
        summary = Triple(_TABLES, _FORMAT, Literal(len(MIGRATIONS))), Triple(_TABLES, _QUADS, Literal(count + 2))
        return count + write(_TABLES, n_triples(summary))


def _pieces(connection: sqlite3.Connection, on_progress: Progress) -> Iterator[tuple[NamedNode, bytes]]:
    tables, done = list(_tables(connection)), 0
    total = sum(connection.execute(f'SELECT count(*) FROM "{table.name}"').fetchone()[0] for table in tables)
    for name, columns, has_rowid in tables:
        number = "rowid" if has_rowid else "row_number() OVER ()"
        for place, *values in connection.execute(f'SELECT {number}, {_quoted(columns)} FROM "{name}"'):
            row = dict(zip(columns, values))
            if name == "graph":
                yield NamedNode(row["iri"]), name_blanks(zlib.decompress(row.pop("triples")), row["iri"])
            yield _TABLES, n_triples(_row_triples(NamedNode(f"{_ROW}{name}:{place}"), row))
            on_progress((done := done + 1) / total)


def _quoted(columns: list[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def _row_triples(subject: NamedNode, row: dict[str, Any]) -> Iterator[Triple]:
    for column, value in row.items():
        if isinstance(value, str | bytes):
            for part, start in enumerate(range(0, len(value) or 1, LONGEST_VALUE)):
                piece = value[start : start + LONGEST_VALUE]
                literal = (
                    Literal(piece)
                    if isinstance(piece, str)
                    else Literal(b64encode(piece).decode(), datatype=XSD.base64Binary)
                )
                yield Triple(subject, NamedNode(_COLUMN + column + (f":{part}" if part else "")), literal)
        elif value is not None:
            yield Triple(subject, NamedNode(_COLUMN + column), Literal(value))


def import_rdf(source: Path, target: Path, on_progress: Progress) -> int:
    """Quads may come in any order, so they are first gathered by graph and by row in a scratch file."""
    with (
        new_file(target, overwrite=False) as draft,
        closing(sqlite3.connect(draft.with_name("scratch"))) as scratch,
        closing(sqlite3.connect(draft, isolation_level=None)) as connection,
    ):
        scratch.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; CREATE TABLE piece (key, triples)")
        try:
            scratch.executemany("INSERT INTO piece VALUES (?, ?)", _read(source, lambda done: on_progress(0.7 * done)))
            scratch.execute("CREATE INDEX piece_by_key ON piece (key)")
            importer = _Importer(scratch, connection)
            version, quads = importer.summary()
            if version > len(MIGRATIONS):
                raise KnowledgeBaseError(f"{source}: a newer ontodbn wrote it (format {version}); upgrade ontodbn.")
            migrate(connection, target, version)  # and from there to the newest when it is first opened
            importer.fill(quads, lambda done: on_progress(0.7 + 0.3 * done))
        except (SyntaxError, EOFError, MemoryError, OverflowError, ValueError, zlib.error, sqlite3.IntegrityError) as e:
            message = printable(f"the file is not a whole export of a knowledge base ({e})")
            raise KnowledgeBaseError(f"{source}: {message}; copy it again, or use `ontodbn kb export`.") from None
    return quads


def _read(source: Path, on_progress: Progress) -> Iterator[tuple[str, bytes]]:
    def key(quad: Quad) -> Any:
        return quad.subject if (graph := quad.graph_name) == _TABLES else graph

    syntax, zipped = _syntax(source)
    try:
        with source.open("rb") as raw:
            size, file = source.stat().st_size, gzip.GzipFile(fileobj=raw) if zipped else raw
            for name, quads in groupby(parse(file, syntax), key):  # type: ignore[arg-type]
                yield str(name)[1:-1], pack(n_triples(quad.triple for quad in quads))
                on_progress(raw.tell() / size)
    except OSError as error:
        raise KnowledgeBaseError(f"{source}: the file cannot be read ({error.strerror or error}); check it.") from None


class _Importer:
    """What does not fit is a ValueError."""

    def __init__(self, scratch: sqlite3.Connection, connection: sqlite3.Connection) -> None:
        self._scratch, self._connection, self._quads, self._pieces = scratch, connection, 0, 0

    def summary(self) -> tuple[int, int]:
        said = self._cells(_TABLES.value)
        version, quads = said.get(_FORMAT.value), said.get(_QUADS.value)
        if not (isinstance(version, int) and isinstance(quads, int) and version >= 2 and quads > 0):
            raise ValueError("it does not state its format and size")
        return version, quads

    def fill(self, quads: int, on_progress: Progress) -> None:
        self._connection.execute("BEGIN")
        for table in list(_tables(self._connection)):
            self._connection.execute(f'DELETE FROM "{table.name}"')  # the rows that a migration starts it with
            query = "SELECT DISTINCT key FROM piece WHERE key > ?1 || ':' AND key < ?1 || ';' ORDER BY length(key), key"
            for (key,) in self._scratch.execute(query, [_ROW + table.name]):
                self._insert(table, key)
                on_progress(min(self._quads / quads, 1))
        self._connection.execute("COMMIT")
        if self._quads != quads:
            raise ValueError(f"it states {quads} quads, and {self._quads} were found")
        if (self._pieces,) != self._scratch.execute("SELECT count(*) FROM piece").fetchone():
            raise ValueError("it has statements that belong to no stored graph or row")
        if not is_sound(self._connection):
            raise ValueError("a row refers to one that is missing")

    def _insert(self, table: _Table, key: str) -> None:
        parts: dict[str, dict[int, Any]] = defaultdict(dict)
        for predicate, value in self._cells(key).items():
            column, _, part = predicate.removeprefix(_COLUMN).partition(":")
            if column not in table.columns:
                raise ValueError(f"{key} has the unknown property {predicate}")
            parts[column][int(part or 0)] = value
        row = {column: _joined(values) for column, values in parts.items()}
        if table.name == "graph":
            row["triples"] = pack(unname_blanks(self._triples(str(row.get("iri")))))
        columns, values = table.columns, [row.get(column) for column in table.columns]
        if table.has_rowid:
            columns, values = ["rowid", *columns], [int(key.rpartition(":")[2]), *values]
        marks = ", ".join("?" * len(values))
        self._connection.execute(f'INSERT INTO "{table.name}" ({_quoted(columns)}) VALUES ({marks})', values)

    def _triples(self, key: str) -> bytes:
        pieces = self._scratch.execute("SELECT triples FROM piece WHERE key = ? ORDER BY rowid", [key]).fetchall()
        lines = dict.fromkeys(line for (piece,) in pieces for line in zlib.decompress(piece).splitlines(keepends=True))
        self._quads, self._pieces = self._quads + len(lines), self._pieces + len(pieces)
        return b"".join(lines)

    def _cells(self, key: str) -> dict[str, Any]:
        cells = {}
        for _, predicate, value, _ in parse(self._triples(key), RdfFormat.N_TRIPLES, lenient=True):
            if not isinstance(value, Literal) or value.datatype not in _READERS or predicate.value in cells:
                raise ValueError(f"{key} has a bad value for {predicate}")
            cells[predicate.value] = _READERS[value.datatype](value.value)
        return cells


def _joined(parts: dict[int, Any]) -> Any:
    first, *others = (parts[number] for number in sorted(parts))
    if others and {type(first), *map(type, others)} not in ({str}, {bytes}):
        raise ValueError("a value has parts of different types")
    return first[:0].join([first, *others]) if others else first
