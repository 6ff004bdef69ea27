"""Which statement gives a number on a particular asset."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from pyoxigraph import NamedNode

from ontodbn.compiler.assets import Asset, Plant
from ontodbn.compiler.links import Link, read_link
from ontodbn.compiler.terms import Term
from ontodbn.errors import ModelError, Problem
from ontodbn.ontology import ODB, Ontology, Resource, Statement, Value, local_name, same_value

NUMBERS = (ODB.hasPriorPr, ODB.hasPriorDistribution, ODB.hasTable)
TERM_SETTINGS = (*NUMBERS, ODB.isObserved)
TASK_SETTINGS = (ODB.cost, ODB.hours, ODB.needsShutdown)
Subject = Term | Link | Resource  # the last for a task or a consequence


@dataclass(frozen=True)
class _Override:
    target: Value  # the class or asset that it applies to
    statement: Statement


def _slot(key: NamedNode) -> NamedNode:
    return ODB.hasPriorPr if key in NUMBERS else key


def scope(ontology: Ontology, number: Statement) -> list[Value]:
    """The classes and assets that an override's number is for. A variable's or link's own has none."""
    return ontology.objects(number.subject, ODB.appliesTo) if ontology.is_a(number.subject, ODB.Override) else []


def naming(subject: Term | Link) -> list[tuple[NamedNode, Any]]:
    """The facts by which an override names a variable or a link."""
    if isinstance(subject, Term):
        return [(ODB.overrides, subject.node)]
    states = (
        (ODB.causeState, subject.cause_state, subject.cause),
        (ODB.effectState, subject.effect_state, subject.effect),
    )
    facts: list[tuple[NamedNode, Any]] = [(ODB.cause, subject.cause.node), (ODB.effect, subject.effect.node)]
    facts += [(ODB.along, subject.along), (ODB.within, subject.within)]
    facts += [(key, state) for key, state, term in states if len(term.abnormal) > 1]
    return [fact for fact in facts if fact[1] is not None]


class Overrides:
    def __init__(self, plant: Plant, terms: Mapping[Value, Term], links: Mapping[tuple[object, ...], Link]) -> None:
        self._plant, self._terms, self._links = plant, terms, links
        self._found: dict[tuple[Subject, NamedNode], dict[Asset, list[_Override]]] = {}
        self._revised: dict[tuple[Subject, NamedNode], Statement] = {}  # for all assets
        self._learned: dict[tuple[object, ...], Statement] = {}  # by the expert's number that each stands in for
        self._applied: set[Statement] = set()
        self._orphans: list[Problem] = []
        self.refined, self._having = cache(self._refined), cache(lambda term: set(term.assets))

    def read(self, node: Resource) -> None:
        ontology = self._plant.ontology
        try:
            subject = self._subject(node)
        except ModelError as error:
            if not ontology.is_a(node, ODB.LearnedRevision):
                raise
            self._orphans += error.problems  # the expert has removed its variable or link
            return
        if subject is None:
            return
        keys = (
            TERM_SETTINGS
            if isinstance(subject, Term)
            else (ODB.hasCondPr,)
            if isinstance(subject, Link)
            else TASK_SETTINGS
        )
        stated = [key for key in (*TERM_SETTINGS, *TASK_SETTINGS, ODB.hasCondPr) if ontology.objects(node, key)]
        if not stated or not set(stated) <= set(keys):
            raise ontology.error(node, "restates nothing that fits", f"give it {' or '.join(map(local_name, keys))}")
        if ontology.is_a(node, ODB.LearnedRevision):
            new = ontology.required(node, stated[0])
            identity = self._identity(subject, ontology.required(node, ODB.expertValue))
            if not same_value(old := self._learned.setdefault(identity, new), new):
                raise new.error(f"was learned both here and in {old.file}", "keep the newer file")
            return
        if ontology.is_a(node, ODB.Revision) and not ontology.objects(node, ODB.appliesTo):
            for key in stated:
                new = ontology.required(node, key)
                if not same_value(old := self._revised.setdefault((subject, _slot(key)), new), new):
                    raise new.error(f"revises to {new.text} what {old.file} revises to {old.text}", "keep one")
            return
        terms = (
            [subject]
            if isinstance(subject, Term)
            else [subject.cause, subject.effect]
            if isinstance(subject, Link)
            else []
        )
        for target in ontology.statements(node, ODB.appliesTo) or [ontology.required(node, ODB.appliesTo)]:
            assets = self._plant.named_by(target)
            if assets and terms and all(self._having(term).isdisjoint(assets) for term in terms):
                raise target.error(
                    f"applies to {target.text}, which does not have it", "name the asset or class that does"
                )
            for key in stated:
                override = _Override(target.object, ontology.required(node, key))
                for asset in assets:
                    self._found.setdefault((subject, _slot(key)), defaultdict(list))[asset].append(override)

    def _identity(self, subject: Subject, number: Statement) -> tuple[object, ...]:
        try:
            value: object = float(number.text)
        except ValueError:
            value = "".join(number.text.split())
        return subject, frozenset(scope(self._plant.ontology, number)), value

    def _refined(self, subject: Subject, number: Statement) -> Statement:
        """What was learned from this very number of the expert's, or else that number."""
        if not self._learned or (learned := self._learned.get(self._identity(subject, number))) is None:
            return number
        self._applied.add(learned)
        return learned

    def outdated(self) -> Iterator[Problem]:
        message = "was learned from a number that is no longer in force, and so is not used"
        unused: list[Problem | Statement] = [each for each in self._learned.values() if each not in self._applied]
        for each in (*self._orphans, *unused):
            yield Problem(each.file, each.entity, message, "learn the parameters again", "warning")

    def _subject(self, node: Resource) -> Subject | None:
        ontology = self._plant.ontology
        if not ontology.objects(node, ODB.cause):
            named = ontology.required(node, ODB.overrides)
            if ontology.is_a(named.object, ODB.Variable):
                return self._terms.get(named.object)
            if isinstance(named.object, Resource) and any(
                ontology.is_a(named.object, c) for c in (ODB.Task, ODB.Consequence)
            ):
                return named.object
            if not isinstance(named.object, Resource) or not ontology.is_a(named.object, ODB.Link):
                raise named.error("names no variable, link, task or consequence", "correct the name")
            node = named.object
        if (link := read_link(self._plant, self._terms, node)) and link.identity not in self._links:
            raise link.source.error("matches no link", "repeat the link's cause, effect, along, within and states")
        return self._links[link.identity] if link else None

    def find(self, subject: Subject, key: NamedNode, *assets: Asset) -> Statement | None:
        """The most specific override for these assets, if there is one. `hasPriorPr` stands for all the NUMBERS."""
        general = self._revised.get((subject, key)) if self._revised else None
        if not self._found or (found := self._found.get((subject, key))) is None:
            return general
        overrides = [override for asset in assets for override in found.get(asset, ())]
        best = [one for one in overrides if not any(self._plant.is_narrower(o.target, one.target) for o in overrides)]
        best = [one for one in best if self._plant.ontology.is_a(one.statement.subject, ODB.Revision)] or best
        for rival in best[1:]:
            if not same_value(best[0].statement, rival.statement):
                targets = f"{local_name(best[0].target)} and {local_name(rival.target)}"
                name = self._plant.name(assets[-1])
                raise rival.statement.error(f"differs between {targets}, and both cover {name}", f"keep one for {name}")
        return best[0].statement if best else general
