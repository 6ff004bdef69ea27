"""GeNIe's XDSL, with its noisy-MAX gates, deterministic nodes and diagnostic roles."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from graphlib import TopologicalSorter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ontodbn.bayes import Distribution, Gate, NoisyMax
from ontodbn.bayes.structure import reach
from ontodbn.formats.chains import as_tables
from ontodbn.formats.document import Document, Node
from ontodbn.formats.draft import Draft
from ontodbn.formats.identifiers import PROPERTY, Spelling, identifiers
from ontodbn.jit import Array
from ontodbn.ontology.turtle import decimals

_ID = r"[A-Za-z]\w*"
_OTHER_KINDS = {"mau": "utility", "equation": "continuous equation"}
Numbers = tuple[str, dict[str, list[str]]]  # a node's tag, and the words of each element in it


def read(draft: Draft, root: Element) -> None:
    nodes = [(element.get("id", ""), element) for element in root.iterfind("nodes/*")]
    draft.refuse({name: kind for name, element in nodes if (kind := _unfit(element))})
    ours = _facts(draft, root)
    shown = {element.get("id"): element for element in root.iterfind("extensions//node")}
    for name, element in nodes:
        display = shown.get(name, Element("node"))
        facts = {"label": display.findtext("name", ""), "comment": display.findtext("comment", "").replace("\\n", "\n")}
        facts |= ours.get(name, {})
        draft.declare(name, [state.get("id", "") for state in element.iterfind("state")], facts | _normal(element))
    gates: dict[object, NoisyMax] = {}  # a plant repeats a few on every machine
    for name, element in nodes:
        parents = element.findtext("parents", "").split()
        if element.tag == "noisymax":
            sizes, count = [len(draft.states(parent, name)) for parent in parents], len(draft.states(name))
            draft.reserve(name, (sum(sizes) + count) * count**2)  # the cells of its chain
            if (key := (*sizes, count, element.findtext("parameters"), element.findtext("strengths"))) not in gates:
                gates[key] = _gate(draft, name, parents, sizes, element)
            draft.define(name, parents, replace(gates[key]))  # a shared gate would stand for shared parameters
        elif element.tag == "cpt":
            draft.table(name, parents, element.findtext("probabilities", ""))
        else:
            outcomes = draft.words(name, element.findtext("resultingstates", ""), draft.rows(name, parents))
            draft.certain(name, parents, [draft.state(name, outcome) for outcome in outcomes])
    _cast(draft, {name: element.get("diagtype") for name, element in nodes})


def _facts(draft: Draft, root: Element) -> dict[str, dict[str, str]]:
    """What we wrote about each node that XDSL has no place for."""
    try:
        facts = json.loads(root.findtext(f"properties/property[@id='{PROPERTY}nodes']", "{}"))
        return {name: {key: str(text) for key, text in own.items()} for name, own in facts.items()}
    except (ValueError, AttributeError, RecursionError):
        raise draft.error(f"the property {PROPERTY}nodes", "is damaged", "remove it") from None


def _unfit(element: Element) -> str:
    if element.tag not in ("cpt", "deterministic", "noisymax"):
        return f"a {_OTHER_KINDS.get(element.tag, element.tag)} node"
    return "a node of a dynamic network" if element.get("dynamic", "contemporal") != "contemporal" else ""


def _normal(element: Element) -> dict[str, str]:
    """A target's one state that is no fault, or an observation's default state."""
    states, target = element.findall("state"), element.get("diagtype") == "target"
    found = [each for each in states if (each.get("fault") != "true" if target else each.get("default") == "true")]
    return {"normal": found[0].get("id", "")} if len(found) == 1 < len(states) else {}


def _cast(draft: Draft, types: Mapping[str, str | None]) -> None:
    """Targets are faults. An observation is a symptom, unless it only leads to faults and follows from none."""
    place = {name: number for number, name in enumerate(draft.entries)}
    parents = [[place[parent] for parent in entry.parents] for entry in draft.entries.values()]
    children: list[list[int]] = [[] for _ in parents]
    for child, own in enumerate(parents):
        for parent in own:
            children[parent].append(child)
    targets = [place[name] for name, kind in types.items() if kind == "target"]
    conditions = reach(parents, targets) - reach(children, targets)
    for name, entry in draft.entries.items():
        ours = entry.facts.pop("role", "")
        if types[name] == "target":
            entry.facts["role"] = "fault"
        elif types[name] == "observation":
            guessed = "condition" if place[name] in conditions else "symptom"
            entry.facts["role"] = ours if ours in ("symptom", "condition") else guessed


def _gate(draft: Draft, name: str, parents: Sequence[str], sizes: Sequence[int], element: Element) -> NoisyMax:
    """A row for each parent's states in the order of `strengths`, and then the leak. The first state is the worst."""
    count = len(draft.states(name))
    rows = draft.numbers(name, element.findtext("parameters", ""), (sum(sizes) + 1) * count).reshape(-1, count)
    strengths = draft.numbers(name, element.findtext("strengths", ""), sum(sizes))
    effects, ends = [], np.cumsum(sizes)
    for parent, order, effect in zip(parents, np.split(strengths, ends), np.split(rows, ends)):
        if sorted(order) != list(range(len(order))):
            raise draft.error(
                name, f"has strengths that do not order the states of {parent}", "number each once, from 0"
            )
        effects.append(draft.normalised(name, [parent], effect[np.argsort(order)]))
    return NoisyMax(draft.normalised(name, [], rows[-1]), tuple(effects), tuple(reversed(range(count))))


def _idle(gate: NoisyMax, effect: Array) -> Array:
    """Per state of a parent: whether it does nothing."""
    return np.asarray(effect[:, gate.severity[1:]].sum(1) == 0)


def fits(gate: Gate) -> bool:
    """GeNIe's gate needs a state of each parent in which it does nothing."""
    return isinstance(gate, NoisyMax) and all(_idle(gate, effect).any() for effect in gate.effects)


def write(document: Document) -> Iterator[str]:
    nodes = {node.variable.name: node for node in as_tables(document.nodes, keep=fits)}
    spelling = Spelling(list(nodes.values()), _ID, _ID)
    # A gate's states must run from the worst to the one that it rests in, and parents must come before children.
    orders = {
        name: gate.severity[::-1] if isinstance(gate := node.variable.distribution, NoisyMax) else range(gate.shape[-1])
        for name, node in nodes.items()
    }
    graph = {name: node.variable.parents for name, node in nodes.items()}
    root = Element("smile", version="1.0", id=identifiers([document.name], _ID)[document.name], numsamples="10000")
    if facts := {spelling.names[name]: own for name, node in nodes.items() if (own := _unspoken(node, spelling))}:
        SubElement(SubElement(root, "properties"), "property", id=f"{PROPERTY}nodes").text = json.dumps(facts)
    listed = SubElement(root, "nodes")
    shown = SubElement(
        SubElement(root, "extensions"), "genie", version="1.0", app="ontodbn", name=_legible(document.name)
    )
    levels, filled, numbers = dict[str, int](), dict[int, int](), cache(_numbers)
    for name in TopologicalSorter(graph).static_order():
        listed.append(_definition(nodes[name], spelling, orders, numbers))
        level = levels[name] = max((levels[parent] + 1 for parent in graph[name]), default=0)
        filled[level] = filled.get(level, -1) + 1
        shown.append(_display(nodes[name], spelling.names[name], 20 + 160 * filled[level], 20 + 120 * level))
    indent(root, "\t")
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield tostring(root, "unicode")


def _unspoken(node: Node, spelling: Spelling) -> dict[str, str]:
    """What XDSL has no place for. A symptom's normal state is no default state, which GeNIe takes for a finding."""
    spoken = ("label", "comment", "role", "normal") if node.role == "fault" else ("label", "comment")
    return {key: text for key, text in spelling.facts(node).items() if key not in spoken}


def _definition(
    node: Node, spelling: Spelling, orders: Mapping[str, Sequence[int]], worded: Callable[..., Numbers]
) -> Element:
    variable = node.variable
    spelt = spelling.states[variable.name]
    states = [variable.states[state] for state in orders[variable.name]]
    axes = tuple(orders[name] for name in (*variable.parents, variable.name))
    tag, numbers = worded(variable.distribution, tuple(spelt[state] for state in states), axes)
    element = Element(tag, id=spelling.names[variable.name])
    if node.role:
        element.attrib |= {"diagtype": "target" if node.role == "fault" else "observation", "ranked": "true"}
    for state in states:
        faulty = node.role == "fault" and variable.normal not in (None, state)
        SubElement(element, "state", {"id": spelt[state]} | ({"fault": "true"} if faulty else {}))
    for key, words in {"parents": [spelling.names[parent] for parent in variable.parents], **numbers}.items():
        if words:
            SubElement(element, key).text = " ".join(words)
    return element


def _numbers(gate: Distribution, states: Sequence[str], axes: Sequence[Sequence[int]]) -> Numbers:
    """`axes` has the order of each parent's states, and then of the variable's own."""
    if not isinstance(gate, NoisyMax):
        table = gate.table()[np.ix_(*axes)]
        if len(axes) > 1 and np.count_nonzero(table) == math.prod(table.shape[:-1]):
            return "deterministic", {"resultingstates": [states[state] for state in table.argmax(-1).ravel()]}
        return "cpt", {"probabilities": decimals(table.ravel())[0]}
    effects = [effect[list(order)] for order, effect in zip(axes, gate.effects)]
    strengths = [np.argsort(_idle(gate, effect), kind="stable") for effect in effects]
    rows = np.vstack([*(effect[order] for effect, order in zip(effects, strengths)), gate.leak])[:, list(axes[-1])]
    return "noisymax", {
        "strengths": [str(state) for order in strengths for state in order],
        "parameters": decimals(rows.ravel())[0],
    }


def _display(node: Node, identifier: str, left: int, top: int) -> Element:
    element = Element("node", id=identifier)
    SubElement(element, "name").text = _legible(node.label or node.variable.name)
    SubElement(element, "interior", color="e5f6f7")
    SubElement(element, "outline", color="000080")
    SubElement(element, "font", color="000000", name="Arial", size="8")
    SubElement(element, "position").text = f"{left} {top} {left + 130} {top + 60}"
    if node.comment:
        SubElement(element, "comment").text = _legible(node.comment.replace("\n", "\\n"))
    return element


def _legible(text: str) -> str:
    """Without the control characters that XML cannot hold."""
    return re.sub("[\0-\x08\x0b-\x1f\ufffe\uffff]", " ", text)
