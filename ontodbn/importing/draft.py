"""The statements that an import gathers, beside those of a model that it must fit."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from urllib.parse import quote

from pyoxigraph import NamedNode

from ontodbn.compiler.assets import Plant
from ontodbn.errors import ModelError, Problems, TableError
from ontodbn.formats.writing import write_file
from ontodbn.importing.sheets import File, key, words
from ontodbn.ontology import ODB, OWL, PREFIXES, RDF, RDFS, Ontology, Resource, apply_rules, local_name, read_ontology
from ontodbn.ontology.namespaces import SKOS
from ontodbn.ontology.turtle import LETTERS, Description, Object, write_turtle
from ontodbn.wording import printable

BASE = "https://example.org/plant#"
MOST_WORDS = 6  # in a name; the label has them all
Fact = tuple[NamedNode, Object]


@dataclass(frozen=True)
class Imported:
    """A sheet as Turtle, with remarks on how it was read and on each row or column that was not."""

    turtle: str
    remarks: Sequence[str]
    inputs: Sequence[Path] = ()

    def save(self, path: File, overwrite: bool = False) -> None:
        """Only with `overwrite` is a file replaced, and never one that was read."""
        if Path(path).suffix.lower() != ".ttl":
            raise TableError(f"{path}: an import is written as Turtle; end the name in .ttl.")
        write_file(Path(path), self.turtle.encode(), self.inputs, overwrite)


def camel(text: str, most: int = MOST_WORDS) -> str:
    found = words(text.replace("'", "").replace("<", " below ").replace(">", " above "))
    kept = [word for word in found if word not in ("a", "an", "the", "The", "is", "are")] or found
    while len(kept) > most > 1 and kept[most - 1] in ("and", "or", "of", "on", "in", "to", "by", "with", "from"):
        most -= 1
    return "".join(word[0].upper() + word[1:] for word in kept[:most])


class Draft:
    def __init__(self, sheet: File, models: Iterable[File | Ontology], base: str = BASE) -> None:
        if not re.fullmatch(r"[A-Za-z][\w+.-]*:[^\s<>\"{}|\\^`#%\[\]]+[#/]", base):
            raise TableError(f"{base} cannot start a name; give an IRI that ends in # or /, such as {BASE}.")
        self.sheet, self.base, self.models = Path(sheet), base, list(models)
        read = [each for each in self.models if isinstance(each, Ontology)]
        self.ontology = read[0] if read else read_ontology(m for m in self.models if not isinstance(m, Ontology))
        apply_rules(self.ontology, problems := Problems())
        if problems.errors:
            raise ModelError(*problems.errors)
        self.plant = Plant(self.ontology)
        self.imports: list[Resource] = [NamedNode(ODB.base.rstrip("#"))]
        self.index = cache(self._index)
        self._things: dict[NamedNode | int, dict[NamedNode, dict[Object, None]]] = {}
        # Variables and columns are named by local names, so those must differ even between namespaces.
        self._taken = {
            local_name(triple.subject).casefold()
            for triple, _ in self.ontology.triples()
            if triple.predicate == RDF.type
            and (triple.object in (ODB.Variable, ODB.Feature, ODB.Asset) or str(triple.subject).startswith(f"<{base}"))
        }
        self._numbers: dict[str, count[int]] = defaultdict(lambda: count(2))

    def _index(self, cls: NamedNode) -> dict[str, list[NamedNode]]:
        """The model's own members of a class, by the key of each of their names and labels."""
        index: dict[str, list[NamedNode]] = defaultdict(list)
        for node in self.ontology.instances(cls):
            if isinstance(node, NamedNode) and not is_vocabulary(node):
                keys = (RDFS.label, SKOS.prefLabel, SKOS.altLabel)
                labels = [label for each in keys for label in self.ontology.objects(node, each)]
                for name in {key(local_name(name)) for name in (node, *labels)}:
                    index[name].append(node)
        return index

    def find(self, cls: NamedNode, text: str) -> list[NamedNode]:
        """The model's members of a class that have this name, or else this label."""
        found = self.index(cls).get(key(text), [])
        return [node for node in found if key(local_name(node)) == key(text)] or found

    def new(self, *names: str) -> NamedNode:
        """A node with the first of these names that is free, or else a number after the first."""
        free = [name for name in names if name and name.casefold() not in self._taken]
        name = free[0] if free else ""
        while not name or name.casefold() in self._taken:
            name = f"{names[0]}_{next(self._numbers[names[0]])}"
        self._taken.add(name.casefold())
        return NamedNode(self.base + re.sub(rf"[^{LETTERS}0-9_-]", lambda odd: quote(odd[0], safe=""), name))

    def say(self, node: NamedNode | None, *facts: Fact) -> None:
        """Add to a thing's paragraph, or without a node start a nameless one."""
        said = self._things.setdefault(len(self._things) if node is None else node, {})
        for predicate, value in facts:
            said.setdefault(predicate, {})[value] = None

    def finish(self, what: str, remarks: Sequence[str]) -> Imported:
        name = NamedNode(f"{self.base[:-1]}/{what}/{quote(self.sheet.stem, safe='', errors='replace')}")
        things: list[tuple[NamedNode | None, Description]] = [
            (
                name,
                [(RDF.type, OWL.Ontology), *((OWL.imports, NamedNode(it.value)) for it in dict.fromkeys(self.imports))],
            )
        ]
        for node, said in self._things.items():
            facts = [(predicate, value) for predicate, values in said.items() for value in values]
            things.append((node if isinstance(node, NamedNode) else None, facts))
        remarks = list(map(printable, remarks))
        heading = [f"Imported from {printable(self.sheet.name)} by `ontodbn import {what}`.", *remarks]
        prefixes = {prefix or "model": base for prefix, base in self.ontology.prefixes.items() if base != self.base}
        if self.base not in self.ontology.prefixes.values() and not self._uses_base():
            prefixes = self.ontology.prefixes
        else:
            prefixes[""] = self.base
        inputs = [self.sheet, *map(Path, self.ontology.files)]
        return Imported(write_turtle("\n".join(heading), things, prefixes), remarks, inputs)

    def _uses_base(self) -> bool:
        return any(isinstance(node, NamedNode) and node.value.startswith(self.base) for node in self._things)


def is_vocabulary(node: Resource) -> bool:
    return node.value.startswith(tuple(PREFIXES.values()))
