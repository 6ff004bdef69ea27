"""What a network file holds, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from pyoxigraph import Triple

from ontodbn.bayes import Network, Variable
from ontodbn.compiler import Compiled
from ontodbn.errors import ModelError
from ontodbn.ontology import ODB, OWL, RDF, RDFS, local_name

ROLES = ("fault", "symptom", "condition")


@dataclass(frozen=True, slots=True)
class Node:
    """A variable with what a file can say beside its numbers. Blank means unsaid."""

    variable: Variable
    role: str = ""
    label: str = ""
    comment: str = ""
    observed: str = ""


@dataclass(frozen=True)
class Document:
    file: str
    name: str
    nodes: Sequence[Node]
    content: bytes = field(default=b"", repr=False, compare=False)  # of its file

    @cached_property
    def network(self) -> Network:
        try:
            return Network(node.variable for node in self.nodes)
        except ModelError as error:
            raise ModelError(*(replace(problem, file=self.file) for problem in error.problems)) from None


def describe(model: Compiled, name: str) -> Document:
    """A compiled model as a plain network, with a variable for each term on each asset."""
    nodes = []
    for variable, element in zip(model.network.variables, model.elements):
        intended = [local_name(cls).lower() for cls in model.ontology.objects(element.term.node, ODB.intendedRole)]
        role = next((role for role in (element.kind, *intended) if role in ROLES), "")
        comment = "\n".join(each.value for each in model.ontology.objects(element.term.node, RDFS.comment))
        label = element.label if element.label != element.name else ""
        nodes.append(Node(variable, role, label, comment, model.standing.get(element.name, "")))
    return Document("", name, nodes)


def left_out(model: Compiled) -> list[str]:
    """The things in a model that are no part of its network, such as assets, detectors and maintenance actions."""
    ontology, kept = model.ontology, (ODB.Variable, ODB.Link, ODB.Override, OWL.Ontology, OWL.Axiom)
    things = {
        triple.subject: None
        for triple, source in ontology.triples()
        if triple.predicate == RDF.type and source in ontology.files and not isinstance(triple.subject, Triple)
    }
    return [ontology.describe(thing) for thing in things if not any(ontology.is_a(thing, cls) for cls in kept)]
