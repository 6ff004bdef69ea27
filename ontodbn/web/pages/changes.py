"""Change the model: one probability, or files that are shown before they are served."""

import secrets
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import PureWindowsPath
from typing import Any, cast

from flask import current_app, request
from flask.typing import ResponseReturnValue
from pydantic import Field

from ontodbn.compiler import Compiled, Element
from ontodbn.compiler.links import Link
from ontodbn.compiler.terms import Term
from ontodbn.errors import NotFoundError, OntodbnError, sentence_end, suggest
from ontodbn.ontology import ODB, RDF, Value, local_name
from ontodbn.service.editing import imported_sheet, revised
from ontodbn.service.proposals import Proposal, propose
from ontodbn.web.context import account, service
from ontodbn.web.pages.model import Paged, about, find
from ontodbn.web.pages.versions import Reasoned, differences
from ontodbn.web.pages.views import Data, Fields, action, done, page
from ontodbn.wording import printable
from ontodbn.workbench.catalogue import Uses, catalogue
from ontodbn.workbench.meaning import network_facts

MOST_WAITING = 4  # proposals, each of which holds a whole model
SHEETS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")


class Which(Fields):
    link: str | None = None


class Revision(Reasoned):
    value: str = ""
    scope: str = ""  # the name of a class or asset; without one, all
    withdraw: bool = False


class Upload(Fields):
    base: str
    alone: bool = False
    item: str | None = None
    sheet: str | None = None
    scale: int | None = Field(None, ge=2)
    exposure: float | None = Field(None, gt=0)


def _subject(compiled: Compiled, name: str, link: str | None) -> tuple[Term | Link, Uses]:
    """A term's prior, or the link with this id, with the statements in force on all its assets."""
    known, (term, _) = catalogue(compiled), find(compiled, name)
    subject: Term | Link | None = term
    uses: Uses = {}
    if link:
        near = (each for each in known.links if term in (each.cause, each.effect))
        subject = next((each for each in near if known.link_row(each)["id"] == link), None)
        uses = known.links[subject] if subject else {}
    else:
        for element in known.copies[term]:
            uses.setdefault(element.numbers, []).append(element)
    if subject is None or any(each is None or each.predicate in (ODB.hasTable, ODB.gate) for each in uses):
        raise NotFoundError(f"{name} has no such prior or strength; to change a table, upload its file.")
    return subject, uses


def _scopes(compiled: Compiled, subject: Term | Link) -> dict[str, Value]:
    """The assets that have the number, and their classes."""
    terms = [subject] if isinstance(subject, Term) else [subject.cause, subject.effect]
    assets = list(dict.fromkeys(asset for term in terms for asset in term.assets if asset))
    types = catalogue(compiled).types
    classes = {cls for asset in assets for cls in compiled.ontology.objects(asset, RDF.type) if cls in types}
    return {local_name(each): each for each in (*sorted(classes, key=local_name), *assets)}


@page("/model/change/<path:name>", "model/change.html")
def change(name: str, query: Which) -> Data:
    known, (term, elements) = catalogue(compiled := service().model.compiled), find(compiled, name)
    subject, uses = _subject(compiled, name, query.link)
    one: Element | None = elements[0] if elements[0].name == name else None
    return about(compiled) | {
        "name": name,
        "label": term.label,
        "states": term.states if subject is term and len(term.abnormal) != 1 else None,
        "link": known.link_row(subject) if isinstance(subject, Link) else None,
        "numbers": [known.number(statement, on) for statement, on in uses.items() if statement],
        "asset": local_name(one.asset) if one and one.asset else "",
        "scopes": list(_scopes(compiled, subject)),
    }


@action("/model/change/<path:name>", "engineer", change)
def revise(name: str, form: Revision) -> ResponseReturnValue:
    versions, why = service().kb.versions, form.why
    subject, _ = _subject(compiled := versions.compiled(form.base), name, request.args.get("link"))
    if form.scope and form.scope not in (scopes := _scopes(compiled, subject)):
        raise NotFoundError(
            f"No asset or type {form.scope!r} has this number; {sentence_end(suggest(form.scope, scopes))}"
        )
    target = scopes[form.scope] if form.scope else None
    files = revised(compiled, subject, target, None if form.withdraw else form.value, why)
    proposal = propose(versions, form.base, files)
    if not form.withdraw and (new := proposal.review.model) and network_facts(new) == network_facts(compiled):
        raise OntodbnError("This changes no number: it has that value, or a more specific one wins; name its asset.")
    version = service().serving.approve(proposal, account().name, why)
    return done(f"Version {version[:8]} is now served.", "pages.model_version", name=version, against=form.base)


def offer(proposal: Proposal, remarks: Sequence[str] = (), learned: Data | None = None) -> ResponseReturnValue:
    """Go on to the page where a proposal is looked at and approved."""
    _waiting().append((key := secrets.token_hex(8), proposal, remarks, learned))
    return done(None, "pages.proposal", key=key)


def _waiting() -> deque[tuple[str, Proposal, Sequence[str], Data | None]]:
    return cast(deque[Any], current_app.extensions.setdefault("ontodbn.proposals", deque(maxlen=MOST_WAITING)))


def _offered(key: str) -> tuple[Proposal, Sequence[str], Data | None]:
    for each, offered, remarks, learned in list(_waiting()):
        if each == key:
            return offered, remarks, learned
    raise NotFoundError("This preview has expired; upload the files or learn again.")


@page("/model/upload", "model/upload.html")
def model_upload() -> Data:
    return about(service().model.compiled)


@action("/model/upload", "engineer", model_upload)
def upload_model(form: Upload) -> ResponseReturnValue:
    versions, files, remarks = service().kb.versions, dict[str, bytes](), list[str]()
    for file in filter(None, request.files.getlist("files")):
        name = printable(PureWindowsPath(file.filename or "").name)[-60:]
        if name.lower().endswith(SHEETS):
            options = form.model_dump(exclude={"base"})
            turtle, told = imported_sheet(versions.compiled(form.base), name, file.read(), **options)
            files, remarks = files | turtle, [*remarks, *told]
        else:
            files[name] = file.read()
    if not files:
        raise OntodbnError("No file was sent; choose an ontology or an FMEA sheet.")
    return offer(propose(versions, form.base, files), remarks)


@page("/model/proposals/<key>", "model/proposal.html")
def proposal(key: str, query: Paged) -> Data:
    offered, remarks, learned = _offered(key)
    return about(service().model.compiled) | {
        "base": offered.base,
        "proposed": offered.review.model and offered.review.model.version,
        "ok": not offered.errors,
        "files": offered.files,
        "remarks": remarks,
        "learned": learned,
        "problems": list(map(asdict, offered.review.problems)),
        "difference": offered.difference and differences(offered.difference, query.page),
    }


@action("/model/proposals/<key>", "engineer", proposal)
def approve(key: str, form: Reasoned) -> ResponseReturnValue:
    version = service().serving.approve(offered := _offered(key)[0], account().name, form.why)
    return done(f"Version {version[:8]} is now served.", "pages.model_version", name=version, against=offered.base)
