"""What users know of a process's links, from a graph in any usual form and from the ontology."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from ontodbn import tables
from ontodbn.compiler.processes import LINK_RULES, read_link_rules, read_processes
from ontodbn.errors import QueryError, TableError, cannot_read
from ontodbn.formats import as_statements
from ontodbn.learn.processes.constraints import Constraints
from ontodbn.ontology import Ontology
from ontodbn.signals.process.network import Network

Pair = tuple[str, str]
_ENDS = [("cause", "effect"), ("source", "target"), ("from", "to"), ("parent", "child")]
_TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_FORMS = "give a DiGraph, pairs of cause and effect, or an edge list or adjacency table as a frame or a file"


def read_graph(graph: Any = None, model: Any = None) -> Constraints:
    """`graph` holds all the links among its nodes. `model`, loaded or as files, has rules for single links."""
    known = graph if isinstance(graph, Constraints) else Constraints() if graph is None else _whole(graph)
    if model is None:
        return known
    files = model if isinstance(model, list | tuple) else [model]
    rules = _rules(model.compiled.ontology if hasattr(model, "compiled") else as_statements(files))
    return replace(
        known,
        required=(known.required - rules.forbidden) | rules.required,
        forbidden=known.forbidden | rules.forbidden,
        oriented=known.oriented | rules.oriented,
    )


def _rules(ontology: Ontology) -> Constraints:
    required, forbidden, oriented = (read_link_rules(ontology, kind) for kind in LINK_RULES)
    return Constraints(required, forbidden, oriented)


def _closed(edges: Iterable[Sequence[Any]], nodes: Iterable[Any] = ()) -> Constraints:
    pairs = frozenset((str(edge[0]), str(edge[1])) for edge in edges)
    return Constraints(required=pairs, closed=frozenset(map(str, nodes)).union(*pairs))


def _whole(graph: Any) -> Constraints:
    if isinstance(graph, str | PathLike):
        return _file(Path(graph))
    if hasattr(graph, "iloc"):
        rows = [["" if cell != cell else str(cell) for cell in row] for row in graph.itertuples()]
        indexed = set(map(str, graph.index)) == set(map(str, graph.columns))
        return _table("The graph", [row[not indexed :] for row in [["", *map(str, graph.columns)], *rows]])
    if hasattr(graph, "edges"):
        if hasattr(graph, "is_directed") and not graph.is_directed():
            raise QueryError("The graph's links have no direction; give a DiGraph, from cause to effect.")
        return _closed(graph.edges, graph.nodes)
    if isinstance(graph, Mapping):
        return _closed([(cause, effect) for cause, effects in graph.items() for effect in effects], graph)
    edges = list(graph) if isinstance(graph, Iterable) else [graph]
    if not all(isinstance(edge, tuple | list) and len(edge) >= 2 for edge in edges):
        raise QueryError(f"The graph cannot be read from this {type(graph).__name__}; {_FORMS}.")
    return _closed(edges)


def _file(path: Path) -> Constraints:
    if path.suffix.lower() == ".gml":
        return _gml(path)
    if path.suffix.lower() in _TABLES:
        if not (table := tables.read_table(path, lambda cells: sum(map(bool, cells[1:])))):
            raise TableError(f"{path}: the file holds no graph; {_FORMS}.")
        return _table(str(path), [[cell.strip() for cell in table.headings], *(row for _, row in table.rows())])
    ontology = as_statements([path])
    rules = _rules(ontology)
    edges, nodes = set(rules.required), set[str]()
    for network in read_processes(ontology).values():
        nodes.update(network.names)
        edges.update(
            [(link.cause, link.effect) for link in network.links] if isinstance(network, Network) else network.links
        )
    if not (edges or rules.forbidden or rules.oriented):
        raise QueryError(f"{path}: the file states no link between tags; add an odb:RequiredLink for each.")
    return replace(_closed(edges, nodes), forbidden=rules.forbidden, oriented=rules.oriented)


def _table(origin: str, rows: list[list[str]]) -> Constraints:
    """An adjacency table has a row for each cause and a column for each effect."""
    header, *body = rows
    if body and len(header) > 2 and sorted(row[0] for row in body) == sorted(header[1:]):
        linked = [(row[0], effect, cell) for row in body for effect, cell in zip(header[1:], row[1:])]
        return _closed([edge for edge in linked if not re.fullmatch(r"(?i)[-0.,]*|false|no", edge[2])], header[1:])
    plain = [re.sub(r"[\W_]", "", heading.casefold()) for heading in header]
    for ending in ("label", "name", "tag", "", "id"):
        for cause, effect in _ENDS:
            if cause + ending in plain and effect + ending in plain:
                edges = [(row[plain.index(cause + ending)], row[plain.index(effect + ending)]) for row in body]
                return _closed(filter(all, edges))
    raise TableError(
        f"{origin}: the table is no graph; head two columns cause and effect, or name the same tags in its first row"
        " and first column."
    )


def _gml(path: Path) -> Constraints:
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise TableError(cannot_read(path, error)) from None
    except UnicodeError:
        raise TableError(f"{path}: the file is not in UTF-8; save it so.") from None
    stack: list[dict[str, str]] = [{}]
    records: list[dict[str, str]] = []
    for key, value, closing in re.findall(r'#.*|(\w+)\s+("[^"]*"|\[|[^\s\]]+)|(\])', text):
        if value == "[":
            records.append({"": key})
            stack.append(records[-1])
        elif closing and len(stack) > 1:
            stack.pop()
        elif key:
            stack[-1][key] = html.unescape(value.strip('"'))
    names = {each.get("id"): each.get("label", each.get("id")) for each in records if each[""] == "node"}
    edges = [(names.get(each.get("source")), names.get(each.get("target"))) for each in records if each[""] == "edge"]
    if len(stack) > 1 or not names or records[0].get("directed") != "1" or not all(map(all, edges)):
        raise TableError(f"{path}: the file is no whole, directed graph in GML; save it again, with 'directed 1'.")
    return _closed(edges, names.values())
