"""Why a hypothesis fits the findings or does not: the causal chains from its faults down to each of them."""

import heapq
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ontodbn.bayes import AtLeast, Table
from ontodbn.compiler import Compiled
from ontodbn.diagnosis.findings import Finding, Observations
from ontodbn.ontology import Statement
from ontodbn.wording import percent

EXPECTED = 0.5  # the strength from which a symptom is expected of a fault
LARGEST_TABLE_READ = 4096  # cells of a gate that are written out to see what one cause does


@dataclass(frozen=True)
class _Step:
    """One way for a variable to make another abnormal. A state of None stands for any abnormal one."""

    cause: int
    effect: int
    chance: float
    source: Statement
    phrase: str  # with a place for the effect and the chance
    cause_state: str | None = None
    effect_state: str | None = None


Path = tuple[_Step, ...]


@dataclass(frozen=True)
class Reason:
    """A finding, and the chain of variables that leads to it from one of a hypothesis's faults."""

    finding: Finding
    chain: tuple[str, ...]
    strength: float  # the chance that every link of the chain acts
    because: str  # the chain in words
    sources: tuple[Statement, ...]  # the statement behind each link

    @property
    def text(self) -> str:
        return f"{self.finding.text}. {self.because}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "finding": self.finding.name,
            "chain": list(self.chain),
            "strength": self.strength,
            "text": self.text,
            "sources": [source.to_dict() for source in self.sources],
        }


_STEPS = WeakKeyDictionary[Compiled, dict[int, list[_Step]]]()  # those that leave each variable


@dataclass(frozen=True)
class Reasons:
    explains: list[Reason]  # abnormal findings that the faults lead to
    against: list[Reason]  # normal findings that the faults would have made abnormal
    unexplained: list[Finding]  # abnormal findings that they do not lead to
    unmeasured: dict[str, float]  # symptoms without a finding that they would cause, with the chance
    consequences: dict[str, str]  # each of the faults that another of them causes, with that other


def find_reasons(
    seen: Observations, faulty: Sequence[int], suspects: Collection[int], abnormal: Sequence[int]
) -> Reasons:
    """The reasons for and against exactly `faulty` among the suspects, as an account of the `abnormal` findings."""
    healthy = set(suspects) - set(faulty)
    best: dict[int, Path] = {}
    for fault in faulty:
        for node, path in _strongest_paths(seen, fault, healthy).items():
            if node not in best or _strength(path) > _strength(best[node]):
                best[node] = path
    explains, against = [], []
    for node in sorted({*best, *faulty}):
        if node in seen and seen.model.normal_slots[node] >= 0:
            reason = _reason(seen, node, best)
            if reason.finding.abnormal:
                explains.append(reason)
            elif seen.evidence.weights[seen.model.network.space.span(node)].min() < 1:
                against.append(reason)
    unexplained = [seen[node] for node in abnormal if node not in best and node not in faulty]
    elements = seen.model.elements
    unseen = {n: _strength(path) for n, path in sorted(best.items()) if n not in seen and elements[n].kind == "symptom"}
    unmeasured = {
        elements[n].name: unseen[n] for n in sorted(unseen, key=lambda n: -unseen[n]) if unseen[n] >= EXPECTED
    }
    consequences = {elements[n].name: elements[best[n][0].cause].name for n in faulty if n in best}
    explains.sort(key=lambda reason: len(reason.chain))  # the root cause's own signs before those far downstream
    return Reasons(
        explains, sorted(against, key=lambda reason: -reason.strength), unexplained, unmeasured, consequences
    )


def _strength(path: Path) -> float:
    return math.prod(step.chance for step in path) if path else 1.0


def _agree(state: object, other: object) -> bool:
    """Whether two states can be the same. Anything but a name, such as a likelihood, leaves the state open."""
    return state == other or not (isinstance(state, str) and isinstance(other, str))


def _strongest_paths(seen: Observations, fault: int, healthy: Collection[int]) -> dict[int, Path]:
    """The strongest path to each descendant. None runs through a variable that is held, or seen, to be normal.

    Each step starts in the state that the one before brought about, so mild wear never acts as severe wear.
    """
    model, order, visited = seen.model, count(1), set()
    paths, leaving = dict[int, Path](), _STEPS.setdefault(model, {})
    heap: list[tuple[float, int, Path]] = [(-1.0, 0, ())]
    while heap:
        negated, _, path = heapq.heappop(heap)
        node, state = (path[-1].effect, path[-1].effect_state) if path else (fault, None)
        observed, normal = seen.given.get(model.elements[node].name), model.elements[node].term.normal
        seen_normal = normal is not None and observed == normal
        if (node, state) in visited or not (seen_normal or _agree(state, observed)):
            continue
        visited.add((node, state))
        paths.setdefault(node, path)
        if path and (node in healthy or seen_normal):
            continue
        if node not in leaving:
            leaving[node] = [
                s for child in model.network.children[node] for s in _steps(model, node, child) if s.chance > 0
            ]
        for step in leaving[node]:
            if _agree(step.cause_state, state or observed):
                heapq.heappush(heap, (negated * step.chance, next(order), (*path, step)))
    return {node: path for node, path in paths.items() if path and not (node in healthy and node not in seen)}


def _steps(model: Compiled, parent: int, child: int) -> Iterator[_Step]:
    element, cause, variable = model.elements[child], model.elements[parent], model.network.variables[child]
    distribution = variable.distribution
    if stated := [(each.link, each.strength) for each in element.causes if each.name == cause.name and each.strength]:
        alone = not isinstance(distribution, AtLeast) or distribution.count == 1
        phrase = "causes {} {} of the time" if alone else "counts toward {} {} of the time, but is not enough alone"
        for link, strength in stated:
            if link.cause_state != cause.term.normal:  # else it acts when the cause is healthy
                yield _Step(parent, child, float(strength.text), strength, phrase, link.cause_state, link.effect_state)
    elif (
        variable.normal is None
        or cause.term.normal is None
        or not (isinstance(distribution, Table) or math.prod(distribution.shape) <= LARGEST_TABLE_READ)
    ):
        yield _Step(parent, child, 1.0, element.numbers, "bears on {}")
    else:
        normal = distribution.table()[..., variable.states.index(variable.normal)]
        by_parent = np.moveaxis(normal, variable.parents.index(cause.name), 0)
        rise = float((by_parent[cause.term.states.index(cause.term.normal)] - by_parent).max())
        yield _Step(parent, child, rise, element.numbers, "adds up to {1} to the chance of {0}")


def _reason(seen: Observations, node: int, best: dict[int, Path]) -> Reason:
    model, finding, path = seen.model, seen[node], best.get(node, ())
    # The fault may itself be a consequence of another in the hypothesis.
    while path and (before := best.get(path[0].cause)) and _agree(before[-1].effect_state, path[0].cause_state):
        path = before + path
    names = tuple(model.elements[each].name for each in (*(step.cause for step in path), node))
    because = _in_words(model, path, finding) if path else "It concerns the fault itself."
    return Reason(finding, names, _strength(path), because, tuple(step.source for step in path))


def _in_words(model: Compiled, path: Path, finding: Finding) -> str:
    clauses, state = [], None
    for step in path:
        cause, effect = model.elements[step.cause], model.elements[step.effect]
        when = f", when {step.cause_state}," if step.cause_state and not state and len(cause.term.states) > 2 else ""
        state = step.effect_state if len(effect.term.states) > 2 else None
        name, said = ("this", finding.state) if step is path[-1] else (effect.label, None)
        named = name if state in (None, said) else f"{name} ({state})"
        clauses.append(f"{when} {step.phrase.format(named, percent(step.chance))}")
    sentence = model.elements[path[0].cause].label + ", which".join(clauses)
    return f"{sentence[:1].upper()}{sentence[1:]}."
