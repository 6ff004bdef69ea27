"""The queries that a knowledge base answers: read-only ones that cannot reach the network."""

import json
import re
import zlib
from collections.abc import Mapping
from typing import Any

from pyoxigraph import Literal, NamedNode, RdfFormat, Store, Triple

from ontodbn.errors import KnowledgeBaseError, sentence_end, suggest
from ontodbn.kb.database import Database
from ontodbn.kb.rdf import model_iri
from ontodbn.ontology import PREFIXES, XSD
from ontodbn.ontology.guard import Answer, RefusedError, try_query
from ontodbn.resources import KB

_PYTHON_TYPES: dict[NamedNode, Any] = {
    XSD.integer: int,
    XSD.double: float,
    XSD.decimal: float,
    XSD.float: float,
    XSD.boolean: "true".__eq__,
}


def saved_queries() -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted((KB / "queries").glob("*.rq"))}


def check_query(query: str, prefixes: Mapping[str, str]) -> None:
    """Refuse what is not a plain query, before any data is loaded for it."""
    if re.fullmatch(r"[\w-]*", query):
        raise KnowledgeBaseError(f"There is no saved query '{query}'; {sentence_end(suggest(query, saved_queries()))}")
    try:
        try_query(query, prefixes)
    except RefusedError as error:
        message, remedy = error.args
        forms = " Only SELECT, ASK, CONSTRUCT and DESCRIBE can run." if "not valid" in message else ""
        raise KnowledgeBaseError(f"The query {message}; {remedy}.{forms}") from None


def answer(database: Database, query: str) -> Answer:
    query, store = saved_queries().get(query, query), Store()
    with database.reading() as connection:
        models = connection.execute("SELECT version, prefixes FROM model WHERE in_use").fetchall()
        prefixes = {name: iri for model in models for name, iri in json.loads(model[1]).items()} | PREFIXES
        check_query(query, prefixes)
        in_use = {model_iri(version).value for version, _ in models}
        for iri, kind, triples in connection.execute("SELECT iri, kind, triples FROM graph"):
            if kind != "model" or iri in in_use:
                store.load(zlib.decompress(triples), RdfFormat.N_TRIPLES, lenient=True)
            if kind == "model":
                store.load(zlib.decompress(triples), RdfFormat.N_TRIPLES, to_graph=NamedNode(iri))
    return store.query(query, prefixes=prefixes)


def plain(term: Any) -> Any:
    """A number, a bool, or else the text of a literal or IRI."""
    if isinstance(term, Literal) and term.datatype in _PYTHON_TYPES:
        try:
            return _PYTHON_TYPES[term.datatype](term.value)
        except ValueError:
            return term.value
    return term if term is None or isinstance(term, Triple) else term.value
