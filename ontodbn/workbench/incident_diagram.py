"""One incident of a diagnosis's record as a causal diagram, with its faults coloured by probability."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ontodbn.bayes.structure import reach
from ontodbn.compiler import Compiled
from ontodbn.diagnosis.records import Record
from ontodbn.wording import percent
from ontodbn.workbench.diagram import STYLES, add_link, as_label, as_svg, canvas, strengths_of

MOST_RIVALS, MOST_BOXES = 4, 16  # kinds of fault beside the best explanation; boxes of faults, and of the rest
FEWEST_MERGED = 3  # copies of one term that are drawn as one box
SHADES = ((0.8, "#a8321f"), (0.5, "#ee9480"), (0.2, "#f7bfb2"), (0.05, "#fde2dd"), (0.0, "#ffffff"))


class _Box(NamedTuple):
    lines: tuple[str, ...]
    link: str
    style: tuple[tuple[str, str], ...]


def best_explanation(incident: Record) -> Record | None:
    return next((each for each in incident["hypotheses"] if each["faults"]), None)


def draw_incident(
    model: Compiled,
    incident: Record,
    chances: Mapping[str, float],
    findings: Mapping[str, Record],
    link: Callable[[str], str],
    name: str,
) -> str:
    """The best explanation with its chains, and its likeliest rivals. `link` gives each variable's address."""
    index, (merged, told) = model.network.index, _choose(model, incident, chances, findings)
    faults = [names for names in merged if index[names[0]] in model.faults]
    shown = faults[:MOST_BOXES] + [names for names in merged if index[names[0]] not in model.faults][:MOST_BOXES]
    box_of = {index[each]: number for number, names in enumerate(shown) for each in names}
    links: dict[tuple[int, int, bool], set[float]] = {}
    for node, box in box_of.items():
        for parent in filter(box_of.__contains__, model.network.parents[node]):
            source = model.elements[parent].name
            causes = (cause for cause in model.elements[node].causes if cause.name == source)
            links.setdefault((box_of[parent], box, source in told), set()).update(strengths_of(causes))
    repeated = len({model.elements[index[names[0]]].term for names in shown}) < len(shown)
    places = repeated or len({model.machines[node] for node in box_of}) > 1
    boxes = tuple(_box(model, list(names), chances, findings, link(names[0]), places) for names in shown)
    key = f"{len(merged) - len(shown):,} more are left out." * (len(merged) > len(shown))
    return _lay_out(name, key, boxes, tuple((*ends, frozenset(each)) for ends, each in links.items()))


def _choose(
    model: Compiled, incident: Record, chances: Mapping[str, float], findings: Mapping[str, Record]
) -> tuple[list[Sequence[str]], Collection[str]]:
    """The variables of each box, the most telling first, and those on the best explanation's chains."""
    best = best_explanation(incident) or defaultdict(list)
    reasons, index = [*best["explains"], *best["against"]], model.network.index
    told = dict.fromkeys([*best["faults"], *(each for reason in reasons for each in reason["chain"])])
    rivals = sorted((each for each in incident["suspects"] if each not in told), key=lambda each: -chances[each])
    leading = list(dict.fromkeys(model.elements[index[each]].term for each in rivals))[:MOST_RIVALS]
    drawn = [index[each] for each in rivals if model.elements[index[each]].term in leading]
    upstream = reach(model.network.parents, [index[each] for each in incident["findings"]])
    between = sorted(upstream & reach(model.network.children, drawn))  # so that no rival hangs in the air
    rivals = [model.elements[node].name for node in (*drawn, *between)]
    groups: dict[object, list[str]] = defaultdict(list)
    for each in dict.fromkeys([*incident["findings"], *told, *rivals, *best["unmeasured"]]):
        groups[model.elements[index[each]].term, findings.get(each, {}).get("state"), each in told].append(each)
    merged: list[Sequence[str]] = [
        part for names in groups.values() for part in ([names] if len(names) >= FEWEST_MERGED else zip(names))
    ]
    return merged, told


def _box(
    model: Compiled,
    names: list[str],
    chances: Mapping[str, float],
    findings: Mapping[str, Record],
    link: str,
    places: bool,
) -> _Box:
    element = model.elements[model.network.index[names[0]]]
    style, finding = dict(STYLES[element.kind]), findings.get(element.name)
    if known := sorted(chances[each] for each in names if each in chances):
        said = " to ".join(dict.fromkeys(map(percent, (known[0], known[-1]))))
        style["fillcolor"] = next(shade for least, shade in SHADES if known[-1] >= least)
        style["fontcolor"] = "white" if style["fillcolor"] == SHADES[0][1] else "black"
    elif finding:
        said = finding["state"]
        style |= {"penwidth": "2"} if finding["abnormal"] else {"fillcolor": "white"}
    else:
        said = "not measured"
        style |= {"style": style.get("style", "filled") + ",dashed", "fillcolor": "white", "fontcolor": "#555555"}
    label = f"{element.term.label} × {len(names):,}" if names[1:] else element.label if places else element.term.label
    return _Box((*textwrap.wrap(label, 20, break_on_hyphens=False), said), link, tuple(style.items()))


@lru_cache(256)
def _lay_out(
    name: str, key: str, boxes: tuple[_Box, ...], links: tuple[tuple[int, int, bool, frozenset[float]], ...]
) -> str:
    with canvas(name, key) as graph:
        graph.graph_attr.update(nodesep=0.2, ranksep=0.3, pad=0.05)
        for number, box in enumerate(boxes):
            tooltip = as_label(" ".join(box.lines))
            graph.add_node(f"n{number}", label=as_label(*box.lines), URL=box.link, tooltip=tooltip, **dict(box.style))
        for source, target, leading, strengths in links:
            colours = {"color": "#333333"} if leading else {"color": "#b4bac1", "fontcolor": "#666666"}
            add_link(graph, f"n{source}", f"n{target}", strengths, **colours)
        return as_svg(graph)
