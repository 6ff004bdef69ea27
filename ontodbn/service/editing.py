"""The files that a changed probability or an FMEA sheet comes to, for `propose`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyoxigraph import Literal, NamedNode

from ontodbn.compiler import Compiled
from ontodbn.compiler.links import Link
from ontodbn.compiler.overrides import NUMBERS, naming
from ontodbn.compiler.terms import Term
from ontodbn.errors import ConflictError, OntodbnError
from ontodbn.ontology import ODB, RDF, RDFS, XSD, Value
from ontodbn.ontology.syntaxes import read_file
from ontodbn.ontology.turtle import Description, Object, write_turtle
from ontodbn.service.proposals import named, rebuilt
from ontodbn.wording import printable

REVISIONS = "revisions.ttl"
_HEADING = "Probabilities changed on the pages. Beside the model's other files, this gives the served model."


def revised(
    model: Compiled, subject: Term | Link, target: Value | None, value: str | None, why: str
) -> dict[str, bytes]:
    """The revisions with a new prior or strength for a class or asset, or for all. No value withdraws the revision."""
    key = naming(subject) + [(ODB.appliesTo, target)] * (target is not None)
    predicate = (
        ODB.hasCondPr if isinstance(subject, Link) else ODB.hasPriorPr if len(subject.abnormal) == 1 else NUMBERS[1]
    )
    things, others = _revisions(model), (RDF.type, RDFS.comment, ODB.hasCondPr, ODB.basis, *NUMBERS)
    kept = [facts for facts in things if {fact for fact in facts if fact[0] not in others} != set(key)]
    if value is not None:
        number: Object = value if predicate == NUMBERS[1] else _number(value)
        kept.append([(RDF.type, ODB.Revision), *key, (predicate, number), (RDFS.comment, printable(why))])
    elif len(kept) == len(things):
        raise ConflictError("This number has not been changed here, so there is nothing to withdraw; give a value.")
    return {REVISIONS: write_turtle(_HEADING, [(None, facts) for facts in kept], model.ontology.prefixes).encode()}


def _number(text: str) -> float:
    try:
        if "_" not in text and 0 <= (number := float(re.sub(r"\s*%$", "e-2", text).replace(",", "."))) <= 1:
            return number
    except ValueError:
        pass
    raise OntodbnError(f"{text[:40]!r} is no probability; give a number between 0 and 1, such as 0.05 or 5%.")


def _revisions(model: Compiled) -> list[Description]:
    things: dict[object, list[tuple[NamedNode, Any]]] = defaultdict(list)
    for name in named(model.ontology, REVISIONS):
        for triple in read_file(Path(name), model.ontology.files[name]).triples:
            value: Any = triple.object
            if isinstance(value, Literal) and not value.language:
                plain = {XSD.decimal: float, XSD.double: float, XSD.string: str}.get(value.datatype)
                value = plain(value.value) if plain else value
            things[triple.subject].append((triple.predicate, value))
        if any(isinstance(node, NamedNode) or (RDF.type, ODB.Revision) not in facts for node, facts in things.items()):
            raise ConflictError(f"{name} holds more than unnamed revisions; move the rest to another file.")
    return list(things.values())


def imported_sheet(
    model: Compiled, name: str, content: bytes, alone: bool = False, **options: Any
) -> tuple[dict[str, bytes], Sequence[str]]:
    """An FMEA as Turtle, with remarks on how it was read. Its items are the model's types and assets unless `alone`."""
    from ontodbn.importing import fmea

    turtle, ontology = f"{Path(name).stem}.fmea.ttl", model.ontology
    earlier = named(ontology, turtle)  # an import of the same sheet, which this one replaces
    fitted = [] if alone else [rebuilt(ontology, {n: c for n, c in ontology.files.items() if n not in earlier})]
    imported = fmea(name, *fitted, content=content, **options)
    return {turtle: imported.turtle.encode()}, [
        re.sub(r"--(?=[a-z])", "the option ", remark) for remark in imported.remarks
    ]
