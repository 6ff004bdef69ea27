"""Browse the model: its terms, links and types, what lies behind each, its diagram and its check findings."""

from collections import defaultdict
from functools import lru_cache
from typing import Any, Literal

from flask import Response, request
from markupsafe import Markup

from ontodbn.compiler import Compiled, Element
from ontodbn.compiler.terms import Term
from ontodbn.errors import NotFoundError, OntodbnError, sentence_end, suggest
from ontodbn.kb.versions import Versions
from ontodbn.model import Model
from ontodbn.ontology import ODB, local_name
from ontodbn.service.proposals import rebuilt
from ontodbn.web.context import service
from ontodbn.web.pages.paging import Listing, paged
from ontodbn.web.pages.views import Data, Fields, page, pages
from ontodbn.workbench.catalogue import Row, Uses, catalogue, said_of
from ontodbn.workbench.review import review


class OfVersion(Fields):
    version: str | None = None

    @property
    def compiled(self) -> Compiled:
        return service().kb.versions.compiled(self.version) if self.version else service().model.compiled


class Paged(OfVersion, Listing):
    pass


class Browse(Paged):
    show: Literal["fault", "symptom", "condition", "variable", "link", "type"] | None = None
    q: str = ""


class Drawing(OfVersion):
    asset: str | None = None
    around: str | None = None


def about(compiled: Compiled) -> Data:
    return {"version": compiled.version, "served": compiled.version == service().model.version}


@page("/model", "model/browse.html")
def model(query: Browse) -> Data:
    known, words = catalogue(compiled := query.compiled), query.q.casefold().split()
    found: dict[str, list[Any]] = {each.kind: [] for each in known.terms.values()} | {"link": [], "type": []}

    def offer(kind: str, thing: object, *texts: str) -> None:
        if all(word in " ".join(texts).casefold() for word in words):
            found[kind].append(thing)

    for term in known.terms.values():
        offer(term.kind, term, term.name, term.label, *(known.applies_to(term.node) if words else ()))
    for link in sorted(known.links, key=lambda link: (link.cause.label.casefold(), link.effect.label.casefold())):
        offer("link", link, link.cause.name, link.cause.label, link.effect.name, link.effect.label)
    for cls in sorted(known.types, key=lambda cls: known.ontology.label(cls).casefold()):
        offer("type", cls, local_name(cls), known.ontology.label(cls))
    kinds = ("fault", "symptom", "condition", "variable", "link", "type")
    counts = {kind: len(found[kind]) for kind in kinds if kind in found}
    show: str = query.show or next((kind for kind in counts if counts[kind]), "link")
    things, paging = paged(found.get(show, []), query.page)
    describe: Any = {"link": known.link_row, "type": known.type_row}.get(show, known.term_row)
    exact = query.q if query.q in compiled.network.index else None
    return about(compiled) | {
        "variables": len(compiled.elements),
        "counts": counts,
        "show": show,
        "exact": exact,
        "rows": list(map(describe, things)),
        "paging": paging,
    }


def find(compiled: Compiled, name: str) -> tuple[Term, list[Element]]:
    """A variable, or a term with all its copies."""
    known = catalogue(compiled)
    if (node := compiled.network.index.get(name)) is not None:
        return compiled.elements[node].term, [compiled.elements[node]]
    if name not in known.terms:
        remedy = sentence_end(suggest(name[:200].rpartition(".")[2], known.terms))
        raise NotFoundError(f"Version {compiled.version} has no variable {name[:200]!r}; {remedy}")
    return known.terms[name], known.copies[known.terms[name]]


@page("/model/variables/<path:name>", "model/variable.html")
def variable(name: str, query: Paged) -> Data:
    known, (term, elements) = catalogue(compiled := query.compiled), find(compiled, name)
    ontology, names, first = compiled.ontology, {each.name for each in elements}, elements[0]
    priors, causes, effects = defaultdict(list), [], []
    for element in elements:
        priors[element.numbers].append(element)

    def link_row(link: Any, uses: Uses) -> list[Row]:
        numbers = [known.number(statement, on) for statement, on in uses.items() if statement and on]
        return [known.link_row(link) | {"numbers": numbers}] if any(uses.values()) else []

    for link, uses in known.links.items():
        if link.effect is term:
            causes += link_row(link, {key: [each for each in on if each.name in names] for key, on in uses.items()})
        if link.cause is term:
            reached = {
                key: [each for each in on if any(c.name in names and c[1:] == (link, key) for c in each.causes)]
                for key, on in uses.items()
            }
            effects += link_row(link, reached)
    detectors = [
        {"name": local_name(each.node), "kind": ontology.label(each.kind), "statements": said_of(ontology, each.node)}
        for each in compiled.declarations
        if each.term is term and any(copy.variable in names for copy in each.copies)
    ]
    checks, actions = (
        [
            task.to_dict()
            for task in compiled.tasks.serving(key, [compiled.network.index[first.name]], compiled.elements)
        ]
        for key in (ODB.reveals, ODB.fixes)
    )
    copies, paging = paged([each.name for each in known.copies[term]], query.page)
    consequences, cost = compiled.tasks.consequence(first)
    return about(compiled) | {
        "name": name,
        "label": first.label if name == first.name else term.label,
        "term": known.term_row(term) | {"iri": term.node.value, "states": term.states, "normal": term.normal},
        "asset": local_name(first.asset) if first.asset and name == first.name else None,
        "standing": compiled.standing.get(name),
        "priors": [known.number(statement, on) for statement, on in priors.items()],
        "causes": causes,
        "effects": effects,
        "detectors": detectors,
        "checks": checks,
        "actions": actions,
        "consequences": {"labels": consequences, "cost": cost},
        "statements": said_of(ontology, term.node),
        "example": first.name,
        "copies": copies,
        "paging": paging,
    }


@page("/model/diagram", "model/diagram.html")
def model_diagram(query: Drawing) -> Data:
    data = about(compiled := query.compiled) | {"asset": query.asset, "around": query.around}
    try:
        svg = _drawn(query)
    except OntodbnError as error:
        return data | {"trouble": str(error).replace("--", "")}
    return data | {"svg": svg, "_drawing": Markup(svg[svg.index("<svg") :]), "_machines": list(compiled.on_machine)}


@pages.get("/model/diagram.svg")
def model_diagram_file() -> Response:
    svg = _drawn(Drawing.model_validate({key: value for key, value in request.args.items() if value}))
    return Response(svg, mimetype="image/svg+xml", headers={"Content-Disposition": "attachment; filename=model.svg"})


def _drawn(query: Drawing) -> str:
    around = query.around and find(query.compiled, query.around)[1][0].name
    return Model(query.compiled).diagram(query.asset, around)


@page("/model/checks", "model/checks.html")
def model_checks(query: Paged) -> Data:
    serving, found = service().serving, _checked(service().kb.versions, (compiled := query.compiled).version)
    problems, paging = paged(found["problems"], query.page)
    files = serving.problems if serving.errors else [each for each in serving.problems if not each.file]
    return (
        found | about(compiled) | {"problems": problems, "paging": paging, "files": files, "clash": bool(serving.held)}
    )


@lru_cache(4)
def _checked(versions: Versions, version: str) -> Data:
    ontology = versions.compiled(version).ontology
    return review(rebuilt(ontology, ontology.files), False).to_dict()
