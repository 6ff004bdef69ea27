"""A model's statements, each with the file or rule that it came from."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode, Quad, Store, Triple

from ontodbn.errors import ModelError, Problem
from ontodbn.ontology.languages import distance
from ontodbn.ontology.namespaces import ODB, PROV, RDF, RDFS, SKOS, Resource, Value, local_name
from ontodbn.wording import printable


@dataclass(frozen=True, slots=True)
class Statement:
    """One thing that a model says, and where. `entity` is its subject in words, since that may have no name."""

    file: str
    entity: str
    subject: Resource
    predicate: NamedNode
    object: Value

    def __str__(self) -> str:
        value = self.text if len(self.text) < 60 else "..."
        return f"{self.file}: {self.entity} {local_name(self.predicate)} {value}"

    @property
    def text(self) -> str:
        return "[...]" if isinstance(self.object, BlankNode) else local_name(self.object).strip()

    def error(self, message: str, remedy: str) -> ModelError:
        return ModelError(Problem(self.file, self.entity, message, remedy))

    def number(self, meaning: str, low: float = -math.inf, high: float = math.inf, text: str | None = None) -> float:
        """The value, or a cell of it given as `text`, which must be a finite number within the bounds."""
        text = self.text if text is None else text
        number = _as_number(text)
        if isinstance(number, float) and low <= number <= high and math.isfinite(number):
            return number
        bounds = f" between {low:g} and {high:g}" if high < math.inf else f" from {low:g} up" if low > -math.inf else ""
        point = ", with a decimal point" if "," in text else ""
        raise self.error(f"has {meaning} {printable(text) or 'left blank'}", f"use a number{bounds}{point}")

    def whole(self, meaning: str, low: float, high: float = math.inf) -> int:
        if not (number := self.number(meaning, low, high)).is_integer():
            raise self.error(f"has {meaning} {self.text}", "use a whole number")
        return int(number)

    def rows(self) -> list[list[str]]:
        """The value as comma-separated rows of equal length, without blank ones."""
        if not isinstance(self.object, Literal):
            raise self.error(
                f"gives {local_name(self.predicate)} a list or a name", "write one text, with commas in it"
            )
        lines = (line.strip() for line in self.object.value.splitlines())
        try:
            rows = [list(map(str.strip, row)) for row in csv.reader(filter(None, lines), skipinitialspace=True)]
        except csv.Error as error:
            raise self.error(f"has an unreadable {local_name(self.predicate)} ({error})", "write it as CSV") from None
        if not rows:
            raise self.error(f"has an empty {local_name(self.predicate)}", "fill it in or remove it")
        for row in rows:
            if len(row) != len(rows[0]):
                message = f"has {len(row)} cells in the row '{', '.join(row)}' of its {local_name(self.predicate)}"
                raise self.error(message, f"give {len(rows[0])}, as in the first row")
        return rows

    def to_dict(self) -> dict[str, str]:
        subject = self.subject.value if isinstance(self.subject, NamedNode) else self.entity
        return {"file": self.file, "subject": subject, "predicate": self.predicate.value, "object": self.object.value}


def _as_number(text: str) -> float | str:
    try:
        return text if "_" in text else float(text)  # Python would read 0_1 as 1
    except ValueError:
        return text


class Ontology:
    """Statements in an index that the compiler reads, and in a store that rules and checks query.

    The index keeps literals as they were written. The store rewrites them, and rounds xsd:float to 32 bits.
    """

    def __init__(self, languages: Sequence[str] = ()) -> None:
        self.languages = languages  # the reader's, best first
        self.store = Store()
        self.files: dict[str, bytes] = {}  # the user's files as read
        self.paths: dict[str, Path] = {}  # where they were, in full
        self.originals: dict[str, bytes] = {}  # of the network files, which `files` holds as Turtle
        self.prefixes: dict[str, str] = {}
        self._facts: dict[Any, dict[NamedNode, dict[Any, str]]] = defaultdict(dict)
        self._subjects: dict[tuple[NamedNode, Any], list[Any]] = defaultdict(list)
        self._rules: set[str] = set()

    def add(self, triples: Iterable[Triple | Quad], source: str, *, inferred: bool = False) -> int:
        """Add the triples that are new, and count them."""
        if inferred:
            self._rules.add(source)
        new = []
        for triple in triples:
            subject, predicate, value = triple.subject, triple.predicate, triple.object
            values = self._facts[subject].setdefault(predicate, {})
            if value not in values:
                values[value] = source
                self._subjects[predicate, value].append(subject)
                new.append(Quad(subject, predicate, value))
        self.store.extend(new)
        return len(new)

    def triples(self) -> Iterator[tuple[Triple, str]]:
        """Every triple as written or inferred, with its source."""
        for subject, facts in self._facts.items():
            for predicate, values in facts.items():
                for value, source in values.items():
                    yield Triple(subject, predicate, value), source

    def facts(self, subject: Value) -> list[tuple[NamedNode, Any, str]]:
        """Each predicate and value of one subject, with its source."""
        return [(key, *each) for key, values in self._facts.get(subject, {}).items() for each in values.items()]

    def is_inferred(self, source: str) -> bool:
        """Whether a triple's source is one of the bundled rules."""
        return source in self._rules

    def objects(self, subject: Value, predicate: NamedNode) -> list[Any]:
        return list(self._facts.get(subject, {}).get(predicate, ()))

    def subjects(self, predicate: NamedNode, value: Value) -> list[Resource]:
        return self._subjects.get((predicate, value), [])

    def instances(self, cls: Value) -> list[Resource]:
        return self.subjects(RDF.type, cls)

    def is_a(self, thing: Value, cls: Value) -> bool:
        return cls in self._facts.get(thing, {}).get(RDF.type, ())

    def knows_property(self, node: NamedNode) -> bool:
        """Whether a property is declared or used."""
        return node in self._facts or self.uses(node)

    def uses(self, predicate: NamedNode) -> bool:
        return any(self.store.quads_for_pattern(None, predicate, None))

    def pairs(self, predicate: NamedNode) -> list[tuple[Any, Any]]:
        return [(quad.subject, quad.object) for quad in self.store.quads_for_pattern(None, predicate, None)]

    def items(self, cell: Value) -> list[Any]:
        """The members of an RDF list, up to where it ends or turns back on itself."""
        cells: dict[Value, Any] = {}
        while cell not in cells and (first := self.objects(cell, RDF.first)):
            cells[cell] = first[0]
            cell = next(iter(self.objects(cell, RDF.rest)), RDF.nil)
        return list(cells.values())

    def statements(self, subject: Resource, predicate: NamedNode) -> list[Statement]:
        values = self._facts.get(subject, {}).get(predicate, {})
        return [
            Statement(
                self.file_of(subject) if file in self._rules else file,
                self.describe(subject),
                subject,
                predicate,
                value,
            )
            for value, file in values.items()
        ]

    def statement(self, subject: Resource, predicate: NamedNode) -> Statement | None:
        """The one statement of this kind. Spellings of the same number count as one."""
        if not (statements := self.statements(subject, predicate)):
            return None
        first, *others = statements
        for other in others:
            if not same_value(first, other):
                elsewhere = f" (in {other.file})" if other.file != first.file else ""
                values = f"{first.text[:30]} and {other.text[:30]}{elsewhere}"
                raise first.error(f"has two values of {local_name(predicate)}, {printable(values)}", "keep one")
        return first

    def required(self, subject: Resource, predicate: NamedNode) -> Statement:
        if statement := self.statement(subject, predicate):
            return statement
        name = f"odb:{local_name(predicate)}" if predicate.value.startswith(ODB.base) else predicate
        raise self.error(subject, f"has no {local_name(predicate)}", f"give it {name}")

    def file_of(self, subject: Value) -> str:
        """The file that first says something about a subject, or about what a rule derived it from."""
        for node in (subject, *self.objects(subject, PROV.wasDerivedFrom)):
            for values in self._facts.get(node, {}).values():
                for source in values.values():
                    if source not in self._rules:
                        return source
        return ""

    def error(self, subject: Value, message: str, remedy: str) -> ModelError:
        return ModelError(Problem(self.file_of(subject), self.describe(subject), message, remedy))

    def describe(self, node: Value) -> str:
        """A thing's name, or for links and overrides what they join."""
        facts = self._facts.get(node, {})
        if ODB.cause in facts or ODB.effect in facts:
            cause, effect = (next(map(local_name, facts.get(end, ())), "?") for end in (ODB.cause, ODB.effect))
            kind = "override of the link" if self.is_a(node, ODB.Override) else "link"
            return printable(f"the {kind} {cause} -> {effect}")
        if ODB.overrides in facts:
            return printable(f"the override of {local_name(next(iter(facts[ODB.overrides])))}")
        if isinstance(node, BlankNode):
            return f"an unnamed {next(map(local_name, facts.get(RDF.type, ())), 'thing')}"
        return printable(local_name(node))

    def label(self, node: Resource) -> str:
        """A thing's label in the reader's language, else in English or untagged, else any label, else its name.

        Names tend to be English, so an asset without a label gains that of its class in the reader's other language.
        """
        if best := self._label(node):
            return printable(best.value)
        kinds = self.objects(node, RDF.type) if self.languages and self.is_a(node, ODB.Asset) else ()
        for label in filter(None, map(self._label, kinds)):
            if distance(label.language, self.languages) < distance("en", self.languages)[:1]:
                return printable(f"{local_name(node)} ({label.value})")
        return printable(local_name(node))

    def _label(self, node: Resource) -> Literal | None:
        labels = [
            (distance(label.language, self.languages), key == RDFS.label, label.value, label)
            for key in (SKOS.prefLabel, RDFS.label)
            for label in self.objects(node, key)
            if isinstance(label, Literal) and printable(label.value).strip()
        ]
        return min(labels, key=lambda ranked: ranked[:3])[3] if labels else None


def same_value(first: Statement, second: Statement) -> bool:
    if isinstance(first.object, Literal) and isinstance(second.object, Literal):
        return _as_number(first.text) == _as_number(second.text)
    return first.object == second.object
