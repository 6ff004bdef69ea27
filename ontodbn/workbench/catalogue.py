"""A model by its terms, links and types, with the statements behind their numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from pyoxigraph import BlankNode, NamedNode

from ontodbn.compiler import Compiled, Element
from ontodbn.compiler.links import Link
from ontodbn.compiler.terms import Term
from ontodbn.ontology import ODB, RDF, RDFS, Ontology, Statement, Value, local_name
from ontodbn.ontology.loading import VOCABULARY

Row = dict[str, Any]
Uses = dict[Statement | None, list[Element]]  # the variables on which each statement is in force


class Catalogue:
    """One walk over the variables, made once for each version by `catalogue`."""

    def __init__(self, model: Compiled) -> None:
        self.ontology = model.ontology
        self.copies: dict[Term, list[Element]] = defaultdict(list)
        self.links: dict[Link, Uses] = defaultdict(lambda: defaultdict(list))
        for element in model.elements:
            self.copies[element.term].append(element)
            for cause in element.causes:
                self.links[cause.link][cause.strength].append(element)
        self.terms = {term.name: term for term in sorted(self.copies, key=lambda term: term.label.casefold())}
        self.types = Counter(
            cls
            for asset in model.assets.values()
            for cls in self.ontology.objects(asset, RDF.type)
            if isinstance(cls, NamedNode) and self.ontology.file_of(cls) not in (VOCABULARY, "")
        )

    def applies_to(self, subject: Value) -> list[str]:
        return list(map(self.ontology.label, self.ontology.objects(subject, ODB.appliesTo)))

    def term_row(self, term: Term) -> Row:
        priors = (each.numbers for each in self.copies[term])
        return {
            "name": term.name,
            "label": term.label,
            "kind": term.kind,
            "applies_to": self.applies_to(term.node),
            "copies": len(self.copies[term]),
            "priors": _distinct(each for each in priors if each.predicate == ODB.hasPriorPr),
            "file": term.source.file,
        }

    def link_row(self, link: Link) -> Row:
        route = (("along", link.along), ("within", link.within))
        ends = (("cause", link.cause, link.cause_state), ("effect", link.effect, link.effect_state))
        row: Row = {
            end: {"name": term.name, "label": term.label, "state": state if len(term.abnormal) > 1 else None}
            for end, term, state in ends
        }
        identity = (link.cause.name, link.effect.name, link.along, link.within, link.cause_state, link.effect_state)
        return row | {
            "id": " ".join(str(part) for part in identity),
            "route": ", ".join(f"{word} {local_name(node)}" for word, node in route if node),
            "strengths": _distinct(filter(None, self.links[link])),
            "copies": sum(map(len, self.links[link].values())),
            "file": link.source.file,
        }

    def type_row(self, cls: NamedNode) -> Row:
        ontology = self.ontology
        above = [each for each in ontology.objects(cls, RDFS.subClassOf) if each in self.types and each != cls]
        terms = [term for term in self.terms.values() if {cls, *above} & {*ontology.objects(term.node, ODB.appliesTo)}]
        return {
            "name": local_name(cls),
            "label": ontology.label(cls),
            "kind_of": list(map(ontology.label, above)),
            "copies": self.types[cls],
            "example": min(map(local_name, ontology.instances(cls))),
            "terms": [{"name": term.name, "label": term.label, "kind": term.kind} for term in terms],
            "file": ontology.file_of(cls),
        }

    def number(self, statement: Statement, elements: list[Element]) -> Row:
        """A number in force, with where it is written, on what basis, and the assets that have it."""
        ontology, subject = self.ontology, statement.subject
        is_override = ontology.is_a(subject, ODB.Override)
        return {
            "what": local_name(statement.predicate),
            "value": statement.text,
            "file": statement.file,
            "origin": "revision" if ontology.is_a(subject, ODB.Revision) else "override" if is_override else "own",
            "for": self.applies_to(subject) if is_override else [],
            "basis": list(map(ontology.label, ontology.objects(subject, ODB.basis))),
            "reason": [each.value for each in ontology.objects(subject, RDFS.comment)] if is_override else [],
            "assets": list(dict.fromkeys(local_name(each.asset) for each in elements if each.asset)),
        }


def _distinct(statements: Iterable[Statement]) -> list[float]:
    return sorted(set(map(float, {each.text for each in statements})))


def said_of(ontology: Ontology, subject: Value, depth: int = 4) -> list[Row]:
    """What the files say of a thing, of its unnamed parts, and of the features that it reads."""
    rows, nested = [], []
    for predicate, value, source in ontology.facts(subject):
        if not ontology.is_inferred(source):
            text = "(below)" if isinstance(value, BlankNode) else local_name(value)
            rows.append(
                {
                    "subject": ontology.describe(subject),
                    "predicate": local_name(predicate),
                    "value": text,
                    "file": source,
                }
            )
            if depth and (isinstance(value, BlankNode) or predicate in (ODB.input, ODB.derivedFrom, ODB.validWhen)):
                nested += said_of(ontology, value, depth - 1)
    return rows + nested


_catalogues = WeakKeyDictionary[Compiled, Catalogue]()


def catalogue(model: Compiled) -> Catalogue:
    return _catalogues.get(model) or _catalogues.setdefault(model, Catalogue(model))
