"""Modes as draft faults in Turtle."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.compiler import Compiled
from ontodbn.jit import Array
from ontodbn.learn.discovery.episodes import ABNORMAL, Episodes
from ontodbn.learn.discovery.modes import Mode, in_words
from ontodbn.learn.fitting import Fitted
from ontodbn.ontology import ODB, PREFIXES, PROV, RDF, RDFS, Resource
from ontodbn.ontology.turtle import Description, cells, write_turtle
from ontodbn.wording import counted, listing, printable

HEADING = "Drafts written by `ontodbn learn modes`. Name each fault, set its prior, and remove its odb:isDraft."
BASE = "https://w3id.org/ontodbn/drafts#"
PRIOR, FALSE_ALARMS = 0.001, 0.01  # placeholders: episodes do not say how long the machines ran without one
Thing = tuple[NamedNode | None, Description]


def write_drafts(episodes: Episodes, modes: Sequence[Mode], labels: Array, prefix: str, method: str) -> Fitted:
    digest = hashlib.sha256(episodes.deviations.round(9).tobytes()).hexdigest()
    data, things, symptoms = NamedNode(f"{BASE}{prefix}Data{digest[:8]}"), list[Thing](), dict[NamedNode, Description]()
    for place, mode in enumerate(modes):
        node, rows = NamedNode(BASE + mode.name), np.flatnonzero(labels == place).tolist()
        scope = _scope(episodes.model, {episodes.machines[row] for row in rows}) if episodes.model else []
        members = f"{counted(len(rows), 'case' if episodes.model else 'row')}: {listing(mode.members, 20)}"
        fault: Description = [
            (RDF.type, ODB.Fault),
            (ODB.isDraft, True),
            (RDFS.label, f"draft fault with {mode.label}"),
            (RDFS.comment, f"Seen in {printable(members)}. The prior is a placeholder."),
            *((ODB.appliesTo, each) for each in scope),
            (ODB.hasPriorPr, PRIOR),
            (ODB.hasSignature, cells([("sign", "weight"), *mode.signature.items()], aligned=True)),
            (ODB.leastSimilarity, mode.least_similarity),
            (PROV.wasDerivedFrom, data),
            *((PROV.wasDerivedFrom, episodes.cases[row]) for row in rows if episodes.cases),
        ]
        things.append((node, fault))
        for sign in mode.leading:
            values = episodes.deviations[rows, episodes.signs.index(sign)] * np.sign(mode.signature[sign])
            values = values[~np.isnan(values)]
            if episodes.model:
                shown, effect = values > 0, list(_modelled_effect(episodes.model, sign))
            else:
                symptom, symptoms[symptom], limit = _new_symptom(episodes, sign, mode.signature[sign], prefix)
                shown, effect = values > limit, [(ODB.effect, symptom)]
            if effect:  # with Laplace's rule of succession
                strength = round(float(shown.sum() + 1) / (len(shown) + 2), 4)
                things.append((None, [(RDF.type, ODB.Link), (ODB.cause, node), *effect, (ODB.hasCondPr, strength)]))
    origin = re.sub(r"[^\s,]*[/\\]", "", episodes.origin)
    source = f"{counted(len(episodes.names), 'episode')} from {origin}.\nSHA-256 of the deviations {digest}\n{method}"
    provenance: Description = [(RDF.type, PROV.Entity), (RDFS.comment, source.strip())]
    reference: Description = []
    if normal := episodes.normal:
        table = [("column", "centre", "spread", "unit"), *((name, *scale) for name, scale in normal.columns.items())]
        reference = [(ODB.hasNormalTable, cells(table, aligned=True)), (ODB.normalRadius, normal.radius)]
    prefixes = {**(episodes.model.ontology.prefixes if episodes.model else {}), "draft": BASE}
    turtle = write_turtle(HEADING, [*things, *symptoms.items(), (data, [*provenance, *reference])], prefixes)
    return Fitted(turtle, {mode.name: len(mode.members) for mode in modes})


def _scope(model: Compiled, machines: set[str]) -> list[NamedNode]:
    """The narrowest of the model's own classes that holds all these machines, or else the machines."""
    ontology, assets = model.ontology, [model.assets[name] for name in sorted(machines) if name in model.assets]
    shared = [
        each
        for each in (ontology.objects(assets[0], RDF.type) if assets else ())
        if isinstance(each, NamedNode) and not each.value.startswith(tuple(PREFIXES.values()))
        if all(ontology.is_a(asset, each) for asset in assets)
    ]
    shared.sort(key=lambda c: (len(ontology.instances(c)), -len(ontology.objects(c, RDFS.subClassOf)), c.value))
    scope: Sequence[Resource] = shared[:1] or assets
    return [each for each in scope if isinstance(each, NamedNode)]


def _modelled_effect(model: Compiled, sign: str) -> Iterator[tuple[NamedNode, NamedNode | str]]:
    """Nothing for a reading, or for a symptom whose table or ranked gate a further cause would invalidate."""
    name, _, state = sign.partition("=")
    elements = [each for each in model.elements if each.term.name == name and state in each.term.abnormal]
    if elements and all(each.numbers.predicate in (ODB.hasPriorPr, ODB.hasPriorDistribution) for each in elements):
        yield ODB.effect, elements[0].term.node
        if len(elements[0].term.abnormal) > 1:
            yield ODB.effectState, state


def _new_symptom(episodes: Episodes, sign: str, weight: float, prefix: str) -> tuple[NamedNode, Description, float]:
    """A column's draft symptom, and the deviation from which it is present."""
    assert episodes.normal
    (centre, spread, unit), side = episodes.normal.columns[sign], "High" if weight > 0 else "Low"
    limit = ABNORMAL if episodes.normal.radius else float(np.nanmax(np.abs(episodes.deviations))) / (2 * ABNORMAL)
    bound = f"{'above' if weight > 0 else 'below'} {centre + np.sign(weight) * limit * spread:.6g} {unit}".strip()
    description: Description = [
        (RDF.type, ODB.Symptom),
        (ODB.isDraft, True),
        (RDFS.label, in_words(sign, weight)),
        (RDFS.comment, f"{printable(sign)} is {bound}. The false-alarm rate is a placeholder."),
        (ODB.hasPriorPr, FALSE_ALARMS),
    ]
    return NamedNode(f"{BASE}{prefix}{quote(sign.replace(' ', '_'), '')}{side}"), description, limit
