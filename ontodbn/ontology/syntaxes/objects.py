"""Read an rdflib graph or an owlready2 ontology. Neither library is imported here, and neither reads a file."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, TypeAlias

from pyoxigraph import BlankNode

from ontodbn.ontology.syntaxes.reading import Parsed, read_file

InMemory: TypeAlias = Any  # an rdflib.Graph, an owlready2.Ontology, or what an endpoint sent


def _is(source: object, module: str, name: str) -> bool:
    return isinstance(source, getattr(sys.modules.get(module), name, ()))


def is_in_memory(source: object) -> bool:
    return isinstance(source, Parsed) or _is(source, "rdflib", "Graph") or _is(source, "owlready2", "Ontology")


def read_object(source: InMemory, present: Collection[str]) -> Iterator[Parsed]:
    """The object's statements, and those that owlready2 holds for its imports, unless their IRIs are `present`."""
    if isinstance(source, Parsed):
        yield source
        return
    if _is(source, "rdflib", "Graph"):
        graph = sys.modules["rdflib"].Graph()
        graph += (quad[:3] for quad in source.quads((None, None, None, None))) if source.context_aware else source
        yield _parsed("an rdflib graph", graph.serialize(format="nt", encoding="utf-8"), dict(source.namespaces()))
        return
    for ontology in dict.fromkeys([source, *source.indirectly_imported_ontologies()]):
        if ontology is source or (len(ontology.graph) > 1 and ontology.base_iri.rstrip("#/") not in present):
            ontology.save(buffer := BytesIO(), "ntriples")
            yield _parsed(f"the ontology {ontology.name}", buffer.getvalue().replace(b"\r", rb"\r"), {})


def _parsed(name: str, triples: bytes, prefixes: dict[str, Any]) -> Parsed:
    """The content is sorted, with unnamed things numbered by what is said of them, so that the version is stable."""
    parsed, about = read_file(Path(name), triples), defaultdict(list)
    for triple in parsed.triples:
        for node in (node for node in triple if isinstance(node, BlankNode)):
            about[node].append([str(term) for term in triple.triple if not isinstance(term, BlankNode)])
    labels = {node: f"_:b{k}" for k, node in enumerate(sorted(about, key=lambda node: sorted(about[node])))}
    lines = sorted(" ".join(labels.get(term) or str(term) for term in each.triple) + " .\n" for each in parsed.triples)
    content = "".join(lines).encode()
    used = {prefix: str(base) for prefix, base in prefixes.items() if f"<{base}".encode() in content}
    return replace(parsed, path=None, content=content, prefixes=used)
