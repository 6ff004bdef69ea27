"""A model, one asset or one variable's surroundings as a causal diagram in SVG, which a page can hold inline."""

import html
import os
import textwrap
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryFile
from typing import Any

from ontodbn.compiler import Cause, Compiled, Element
from ontodbn.errors import TooLargeError
from ontodbn.ontology import ODB
from ontodbn.wording import listing

MOST_COPIES = 80  # variables that are drawn one by one; a larger plant is drawn by type
MOST_NODES, MOST_EDGES = 500, 1500  # beyond these a drawing is unreadable, and takes minutes to lay out
STYLES = {  # the shape says the kind too, for those who cannot tell the colours apart
    "fault": {"shape": "box", "fillcolor": "#fde2dd", "color": "#b3412e"},
    "symptom": {"shape": "box", "style": "rounded,filled", "fillcolor": "#dfecfa", "color": "#2f6399"},
    "condition": {"shape": "hexagon", "fillcolor": "#fcf2d0", "color": "#94791a"},
    "variable": {"shape": "ellipse", "fillcolor": "#eeeeee", "color": "#666666"},
}
KEY = "Square: fault.  Rounded: symptom.  Hexagon: condition.  Dashed: a neighbour.  Numbers: priors and strengths."
_GRAPHVIZ = threading.Lock()  # it keeps its state in globals


def draw(model: Compiled, asset: str | None = None, around: str | None = None) -> str:
    """The SVG of a whole model, of an asset with its parts, or of one variable, each with its direct neighbours."""
    network, focus = model.network, set(range(len(model.elements)))
    if asset is not None:
        members = model.parts_of(asset)
        focus = {node for node in focus if model.elements[node].asset in members}
    if around is not None:
        focus = {network.space.node(around)}
    edges = [
        (network.index[cause.name], node, cause)
        for node, element in enumerate(model.elements)
        for cause in element.causes
        if node in focus or network.index[cause.name] in focus
    ]
    shown = sorted(focus.union(*((source, target) for source, target, _ in edges)))
    by_type = len(shown) > MOST_COPIES and around is None
    key = {node: (model.elements[node].term, node in focus) if by_type else node for node in shown}
    nodes: dict[object, list[int]] = defaultdict(list)
    for node in shown:
        nodes[key[node]].append(node)
    links: dict[tuple[object, object], list[Cause]] = defaultdict(list)
    for source, target, cause in edges:
        links[key[source], key[target]].append(cause)
    if len(nodes) > MOST_NODES or len(links) > MOST_EDGES:
        raise TooLargeError(
            f"The diagram would have {len(nodes):,} variables and {len(links):,} links, and the limits are {MOST_NODES}"
            f" and {MOST_EDGES:,}; draw one --asset, or what lies --around one variable."
        )
    with canvas("model", KEY) as graph:
        _fill(graph, model, nodes, links, focus)
        return as_svg(graph)


@contextmanager
def canvas(name: str, key: str = "") -> Iterator[Any]:
    """An empty graph. Its `name` starts every id in the SVG, so that several can share a page."""
    import pygraphviz

    with _GRAPHVIZ:
        _load_fonts()
        graph = pygraphviz.AGraph(
            name=name, directed=True, strict=False, id=name, rankdir="LR", newrank=True, ranksep=0.7, pad=0.2
        )
        try:
            graph.graph_attr.update(label=key, tooltip=" ", fontname="Helvetica", fontsize=10, fontcolor="#555555")
            graph.node_attr.update(fontname="Helvetica", fontsize=11, style="filled", margin="0.12,0.05")
            graph.edge_attr.update(fontname="Helvetica", fontsize=9, color="#555555", arrowsize=0.7)
            yield graph
        finally:
            graph.close()


@cache
def _load_fonts() -> None:
    """The Fontconfig in pygraphviz's wheels warns, on its first use, about a newer system's settings."""
    import pygraphviz

    with TemporaryFile() as said, os.fdopen(os.dup(2), "wb") as terminal:
        os.dup2(said.fileno(), 2)
        try:
            pygraphviz.AGraph(string="graph { a }").draw(format="svg", prog="dot")
        finally:
            os.dup2(terminal.fileno(), 2)
            said.seek(0)
            terminal.writelines(line for line in said if not line.startswith(b"Fontconfig warning"))


def as_svg(graph: Any) -> str:
    """The svg element alone. Graphviz writes presentation attributes and no styles, as the pages' policy needs."""
    document = str(graph.draw(format="svg", prog="dot").decode())
    return document[document.index("<svg") :]


def strengths_of(causes: Iterable[Cause]) -> list[float]:
    return [float(cause.strength.text) for cause in causes if cause.strength]


def add_link(graph: Any, source: str, target: str, strengths: Collection[float], **style: str) -> None:
    width = 0.6 + 1.6 * max(strengths, default=0.25)
    graph.add_edge(source, target, label=_range(strengths), penwidth=f"{width:.2f}", tooltip=" ", **style)


def _fill(
    graph: Any,
    model: Compiled,
    nodes: dict[object, list[int]],
    links: dict[tuple[object, object], list[Cause]],
    focus: set[int],
) -> None:
    ids, groups = {key: f"n{number}" for number, key in enumerate(nodes)}, defaultdict(list)
    for key, copies in nodes.items():
        elements = [model.elements[node] for node in copies]
        style: dict[str, Any] = dict(STYLES[elements[0].kind])
        if copies[0] not in focus:
            style |= {"style": style.get("style", "filled") + ",dashed", "fillcolor": "white"}
        priors = _range(float(each.numbers.text) for each in elements if each.numbers.predicate == ODB.hasPriorPr)
        label = as_label(*textwrap.wrap(elements[0].term.label, 24), priors)
        graph.add_node(ids[key], label=label, tooltip=as_label(listing([each.name for each in elements])), **style)
        groups[_place(model, elements)].append(ids[key])
    for number, (place, members) in enumerate(groups.items()):
        if place:
            graph.add_subgraph(
                members, f"cluster{number}", label=as_label(place), fontsize=12, style="rounded", color="#bbbbbb"
            )
    for (source, target), causes in links.items():
        add_link(graph, ids[source], ids[target], strengths_of(causes))


def _place(model: Compiled, elements: list[Element]) -> str:
    """The asset that a node is on, or the type and number of those that it stands for."""
    if len(elements) == 1:
        return elements[0].asset_label
    types = [model.ontology.label(each) for each in model.ontology.objects(elements[0].term.node, ODB.appliesTo)]
    return f"{listing(types)} × {len(elements):,}"


def _range(numbers: Iterable[float]) -> str:
    ordered = sorted(numbers)
    return " to ".join(dict.fromkeys(f"{number:.3g}" for number in ordered[:1] + ordered[-1:]))


def as_label(*lines: str) -> str:
    """Graphviz obeys backslashes, entities and text in angle brackets, none of which a label may trigger."""
    return "\\n".join(html.escape(line).replace("\\", "\\\\") for line in lines if line)
