"""The queries that a knowledge base answers, which are read-only and cannot reach the network, and their answers."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from pyoxigraph import Literal, NamedNode, QueryBoolean, QuerySolutions, Store, Triple

from ontodbn.errors import SparqlError, sentence_end, suggest
from ontodbn.ontology import XSD
from ontodbn.ontology.guard import Answer, RefusedError, try_query
from ontodbn.resources import KB

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")
_PYTHON_TYPES: dict[NamedNode, Any] = {
    XSD.integer: int,
    XSD.double: float,
    XSD.decimal: float,
    XSD.float: float,
    XSD.boolean: "true".__eq__,
}


class Dataset(NamedTuple):
    """What the SPARQL protocol adds to a query. Any graph that is named here replaces the query's FROM clauses."""

    base: str | None = None
    default: Sequence[str] = ()
    named: Sequence[str] = ()


class Table(NamedTuple):
    """An answer in plain values. ASK gives one cell, and a graph gives a row for each triple."""

    names: list[str]
    rows: list[list[Any]]

    @classmethod
    def of(cls, answer: QuerySolutions | QueryBoolean | Iterable[Any]) -> "Table":
        if isinstance(answer, QueryBoolean):
            return cls(["answer"], [[bool(answer)]])
        if isinstance(answer, QuerySolutions):
            return cls([each.value for each in answer.variables], [list(map(plain, row)) for row in answer])
        rows = [[plain(each.subject), plain(each.predicate), plain(each.object)] for each in answer]
        return cls(["subject", "predicate", "object"], rows)

    def for_spreadsheets(self) -> bytes:
        """CSV in which no text can be taken for a formula. All text is quoted, since some programs split at ; too."""
        writer = csv.writer(file := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
        for row in (self.names, *self.rows):
            writer.writerow(f"'{v}" if isinstance(v, str) and _FORMULA.match(v) else v for v in row)
        return file.getvalue().encode("utf-8-sig")


@cache
def saved_queries() -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted((KB / "queries").glob("*.rq"))}


def check_query(query: str, prefixes: Mapping[str, str], dataset: Dataset | None = None) -> None:
    """Refuse what is not a plain query, before any data is loaded for it."""
    if re.fullmatch(r"[\w-]*", name := query.strip()):
        raise SparqlError(f"There is no saved query '{name[:80]}'; {sentence_end(suggest(name[:80], saved_queries()))}")
    try:
        try_query(query, prefixes, dataset.base if dataset else None)
    except RefusedError as error:
        message, remedy = error.args
        forms = " Only SELECT, ASK, CONSTRUCT and DESCRIBE can run." if "not valid" in message else ""
        raise SparqlError(f"The query {message}; {remedy}.{forms}") from None


def evaluate(store: Store, query: str, prefixes: dict[str, str], dataset: Dataset | None) -> Answer:
    base, default, named = dataset or Dataset()
    try:
        graphs: list[Any] = [[NamedNode(iri) for iri in dict.fromkeys(iris)] for iris in (default, named)]
    except ValueError as error:
        raise SparqlError(f"A graph's name is not valid ({error}); give its full IRI.") from None
    graphs = graphs if default or named else [None, None]
    try:
        return store.query(query, base_iri=base, prefixes=prefixes, default_graph=graphs[0], named_graphs=graphs[1])
    except SyntaxError as error:  # one that the check's misspelling hid
        raise SparqlError(f"The query is not valid ({error}); check its spelling and prefixes.") from None


def shortened(iri: str, prefixes: Mapping[str, str]) -> str:
    spellings = (f"{name}:{iri.removeprefix(base)}" for name, base in prefixes.items() if iri.startswith(base))
    return min(spellings, key=len, default=iri)


def plain(term: Any) -> Any:
    """A number, a bool, or else the text of a literal or IRI."""
    if type(term) is not Literal:
        return term if term is None or type(term) is Triple else term.value
    try:
        return _PYTHON_TYPES.get(term.datatype, str)(term.value)
    except ValueError:
        return term.value
