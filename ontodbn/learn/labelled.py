"""Read a table of cases: findings or readings, and the faults that were really there."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ontodbn.bayes.structure import reach
from ontodbn.compiler import Compiled
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.errors import QueryError, TableError, sentence_end, suggest
from ontodbn.jit import Array
from ontodbn.learn.cases import UNSEEN, Cases
from ontodbn.learn.labels import NO_LABEL, Labelling, read_labelling
from ontodbn.signals.detectors import Detector
from ontodbn.signals.recordings import listed
from ontodbn.signals.series import Readings
from ontodbn.wording import counted, listing

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

TRUTH_HEADINGS = ("fault", "faults", "true fault", "true faults", "true_fault", "true_faults")
HEALTHY = ("none", "no fault", "healthy", "normal", "ok")
ABNORMAL = dict.fromkeys(("1", "yes", "true"), True) | dict.fromkeys(("0", "no", "false"), False)


class _Opened(NamedTuple):
    table: Readings
    sensing: Sensing | None
    columns: dict[int, str]  # the heading of each variable that has one
    marks: Array  # [case, fault]: present, absent or UNSEEN
    used: list[str]  # the headings that gave the marks

    def ignored(self, *used: str) -> list[str]:
        read = {*self.used, *used}
        return [*filter(None, self.table.unused), *(each for each in self.table.labels if each not in read)]


def _open(model: Compiled, sources: "Source | Sequence[Source]", truth: str | None, unnamed: int) -> _Opened:
    """`unnamed` is the mark of a fault that a row does not mention."""
    from ontodbn.learn.case_rows import read_rows  # Arrow is slow to import

    names, graded = _names(model), _graded(model)
    lists = [truth] if truth else [heading for heading in TRUTH_HEADINGS if heading not in map(str.casefold, names)]
    grades = [column for _, labelling, copy, _ in graded for column in labelling.columns(copy)]
    table, sensing = read_rows(model, listed(sources), [*names, *lists, *grades])
    columns: dict[int, str] = {}
    for heading in filter(names.__contains__, table.labels):
        if columns.setdefault(names[heading], heading) != heading:
            raise TableError(f"{table.origin}: {columns[names[heading]]} and {heading} are one variable; keep one.")
    marks = np.full((table.count, len(model.faults)), unnamed, np.int8)
    place = {node: k for k, node in enumerate(model.faults)}
    if used := [heading for heading in lists if heading in table.labels][:1]:
        faults = {name: place[node] for name, node in (_classes(model) | names).items() if node in place}
        marks = _decode(table, used[0], _fault_sets(faults, len(place), unnamed))
    elif not truth and (used := [heading for node, heading in columns.items() if node in place]):
        for node in columns.keys() & place.keys():
            states = _decode(table, columns[node], _states(model, node))
            marks[:, place[node]] = np.where(states == UNSEEN, UNSEEN, states != _normal(model, node))
    elif not truth:
        for node, labelling, copy, alone in graded:
            if headings := [each for each in labelling.columns(copy)[: 1 + alone] if each in table.labels][:1]:
                present = [state != copy.states[copy.normal] for state in labelling.states]
                marks[:, place[node]] = np.array([*present, UNSEEN])[labelling.classes(copy, table, alone)]
                used += headings
    return _Opened(table, sensing, columns, marks, used)


def read_known(model: Compiled, sources: "Source | Sequence[Source]", truth: str | None, inspected: bool) -> Cases:
    """Cases to learn from, which need no labels. A fault that a row leaves out is unknown, unless `inspected`."""
    table, sensing, columns, marks, used = opened = _open(model, sources, truth, 0 if inspected else UNSEEN)
    if truth and not used:
        raise TableError(f"{table.origin}: there is no column {truth}; name the one that lists the faults found.")
    if not columns and not used and not sensing:
        raise TableError(f"{table.origin}: no column is one that the model knows; head them by its variables' names.")
    states = {
        node: _decode(table, heading, _states(model, node)) for node, heading in columns.items() if heading != truth
    }
    notes = [f"Columns not used: {listing(ignored)}."] if (ignored := opened.ignored(*columns.values())) else []
    return Cases(model, states, marks if used else marks | UNSEEN, np.ones(table.count), sensing, table.origin, notes)


def read_cases(model: Compiled, sources: "Source | Sequence[Source]", truth: str | None) -> Cases:
    """Cases to score. Those in which a fault is unknown do not count."""
    table, sensing, columns, marks, used = opened = _open(model, sources, truth, 0)
    if not used:
        raise TableError(
            f"{table.origin}: there is no column {truth or 'of true faults'}; head one 'fault', name one with --truth"
            " (truth= in Python), or give each fault a column under its name."
        )
    seen = {node: heading for node, heading in columns.items() if node not in model.faults and heading not in used}
    if not seen and not (sensing and sensing.variables):
        symptoms = listing([element.name for element in model.elements if element.kind == "symptom"], 4)
        raise TableError(f"{table.origin}: no column holds findings or readings; head some by name, as {symptoms}.")
    labelled = (marks != UNSEEN).all(1)
    remedy = "write 'none', or each fault's normal state, where all was well"
    if not labelled.any():
        raise TableError(f"{table.origin}: no row is labelled in {listing(used)}; {remedy}.")
    ignored = opened.ignored(*seen.values())
    notes = {
        f"The true faults are from {listing(used)}.": True,
        f"Columns not used: {listing(ignored)}.": ignored,
        f"Skipped {counted(int((~labelled).sum()), 'row')} with a blank label; {remedy}.": not labelled.all(),
    }
    findings = {node: _decode(table, heading, _states(model, node)) for node, heading in seen.items()}
    return Cases(model, findings, marks > 0, labelled * 1.0, sensing, table.origin, [k for k in notes if notes[k]])


def _names(model: Compiled) -> dict[str, int]:
    """Variables by name, and by their term's name where only one asset has it."""
    copies = defaultdict(list)
    for node, element in enumerate(model.elements):
        copies[element.term.name].append(node)
    return {name: nodes[0] for name, nodes in copies.items() if len(nodes) == 1} | model.network.index


def _classes(model: Compiled) -> dict[str, int]:
    """Faults by the class that a detector sorts them into, such as a gas pattern, where no other is linked to it."""
    index, causes = model.network.index, defaultdict(set)
    for element in (model.elements[index[detector.variable]] for detector in model.detectors):
        for cause in element.causes if len(element.term.abnormal) > 1 else ():
            causes[cause.link.effect_state].add(index[cause.name])
    return {state: nodes.pop() for state, nodes in causes.items() if state and len(nodes) == 1}


def _graded(model: Compiled) -> list[tuple[int, Labelling, Detector, bool]]:
    """Detectors whose training labels also grade a fault, because nothing else causes what they detect."""
    network, graded = model.network, []
    for declaration in model.declarations:
        if labelling := read_labelling(model, declaration):
            for copy in declaration.copies:
                if len(faults := reach(network.parents, [network.index[copy.variable]]) & model.faults.keys()) == 1:
                    graded.append((faults.pop(), labelling, copy, len(declaration.copies) == 1))
    return graded


def _decode(table: Readings, heading: str, meaning: Callable[[str], Any]) -> Array:
    """What each cell of a column means. Each distinct text is read once."""
    texts, meanings = table.labels[heading].tolist(), []
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    for text in places:
        try:
            meanings.append(meaning(text.strip()))
        except QueryError as error:
            row = texts.index(text)
            raise TableError(f"{table.origin}: {table.time(row) or f'case {row + 1}'}, {heading}: {error}") from None
    return np.asarray(np.array(meanings, np.int16)[np.fromiter(map(places.get, texts), int, len(texts))])


def _normal(model: Compiled, node: int) -> int:
    return model.network.space.state(node, model.network.variables[node].normal)


def _states(model: Compiled, node: int) -> Callable[[str], int]:
    variable = model.network.variables[node]

    def state(text: str) -> int:
        if text.casefold() not in map(str.casefold, variable.states):
            text = text.casefold().removesuffix(".0")
            if text in NO_LABEL:
                return UNSEEN
            if text in ABNORMAL and variable.states == ("absent", "present"):
                return int(ABNORMAL[text])
        return model.network.space.state(node, text)

    return state


def _fault_sets(faults: Mapping[str, int], count: int, unnamed: int) -> Callable[[str], Array]:
    known = {name.casefold(): place for name, place in faults.items()}

    def fault_set(text: str) -> Array:
        marks = np.full(count, UNSEEN if text.casefold() in NO_LABEL else 0 if text.casefold() in HEALTHY else unnamed)
        for name in [text] if text.casefold() in known else map(str.strip, re.split(r"[,;+|&\n]", text)):
            if name.casefold() in known:
                marks[known[name.casefold()]] = 1
            elif name and text.casefold() not in (*NO_LABEL, *HEALTHY):
                raise QueryError(f"the model has no fault {name!r}; {sentence_end(suggest(name, faults))}")
        return marks

    return fault_set
