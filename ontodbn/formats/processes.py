"""A process as Turtle, and linear Gaussian networks as bnlearn and pgmpy keep them in JSON."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple
from graphlib import TopologicalSorter
from urllib.parse import quote

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.compiler import processes as headers
from ontodbn.formats.draft import Draft
from ontodbn.ontology import ODB, PROV, RDF, RDFS
from ontodbn.ontology.turtle import Description, cells, write_turtle
from ontodbn.signals.process.network import Link, Network, Tag
from ontodbn.signals.process.switches import Switches

BASE = "https://w3id.org/ontodbn/processes#"
HEADING = "A process's normal running, written by ontodbn. Learning again replaces this file."
BLANK = " "  # an empty cell would be written in quotes
INTERCEPT = "(Intercept)"


def process_turtle(
    network: Network | Switches, name: str = "Process", sources: Sequence[str] = (), credit: str = ""
) -> str:
    """Numbers keep every digit, so that the file loads as the same process. `name` may be a whole IRI."""
    facts = list(_gaussian(network) if isinstance(network, Network) else _switching(network))
    node = NamedNode(quote(name, ":/#%") if "://" in name else BASE + quote(name, ""))
    facts[1:1] = [(PROV.wasDerivedFrom, NamedNode(f"urn:ontodbn:file:{quote(source, '')}")) for source in sources]
    facts[1:1] = [(RDFS.comment, credit)] * bool(credit)
    return write_turtle(HEADING, [(node, facts)], {"process": BASE})


def _table(key: NamedNode, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Description:
    """Not aligned, so that a changed row is one changed line."""
    body = [[("no", "yes")[int(cell)] if isinstance(cell, bool | np.bool_) else cell for cell in row] for row in rows]
    return [(key, cells([header, *body]))] if body else []


def _gaussian(network: Network) -> Description:
    return [
        (RDF.type, ODB.GaussianProcess),
        (ODB.falseAlarmRate, network.false_alarm_rate),
        *([(ODB.fittedRows, network.rows)] if network.rows else []),
        *([(ODB.rowInterval, network.step)] if network.step is not None else []),
        *([(ODB.hasChartLimits, cells([network.limits]))] if network.limits else []),
        *_table(ODB.hasTagTable, headers.TAGS, map(astuple, network.tags)),
        *_table(ODB.hasLinkTable, headers.LINKS, map(astuple, network.links)),
    ]


def _switching(model: Switches) -> Description:
    tags: list[Sequence[object]] = [
        (tag, state, BLANK, BLANK) for tag, states in model.states.items() for state in states
    ]
    tags += [(tag, BLANK, *span) for tag, span in model.ranges.items()] + [
        (tag, BLANK, BLANK, BLANK) for tag in model.free
    ]
    stays = [
        (1 + [each.tag for each in model.limits[:k]].count(limit.tag), limit.tag, limit.state, limit.longest, *given)
        for k, limit in enumerate(model.limits)
        for given in limit.given
    ]
    links = [(*link, link not in model.undirected) for link in model.links]
    return [
        (RDF.type, ODB.SwitchingProcess),
        (ODB.countsSeconds, model.timed),
        (ODB.hasAllLinks, model.complete),
        *_table(ODB.hasTagTable, headers.SWITCH_TAGS, tags),
        *_table(ODB.hasLinkTable, headers.SWITCH_LINKS, links),
        *_table(ODB.hasStayTable, headers.STAYS, stays),
    ]


def read_gaussian(draft: Draft, content: bytes) -> Network:
    try:
        cpds = dict(json.loads(content)["cpds"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise draft.error("the file", "is JSON, which is no model format", "use Turtle or a network file") from None
    gains: dict[str, dict[str, float]] = {}
    variances = {}
    for name, cpd in cpds.items():
        try:
            gains[name] = {parent: float(np.ravel(value).item()) for parent, value in cpd["coefficients"].items()}
            variances[name] = float(np.ravel(cpd["variance"]).item())
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise draft.error(name, "is no linear Gaussian node", "give it coefficients and a variance") from None
        if not (variances[name] > 0 and math.isfinite(variances[name] + sum(gains[name].values()))):
            raise draft.error(name, "has a number out of range", "use finite coefficients and a variance above 0")
        if unknown := gains[name].keys() - cpds.keys() - {INTERCEPT}:
            raise draft.error(name, f"has the unknown parent {min(unknown)}", "add that node")
    try:
        TopologicalSorter(gains).prepare()
    except ValueError as error:
        raise draft.error("the network", f"has the cycle {' -> '.join(error.args[1])}", "remove one link") from None
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        network = _from_equations(gains, variances)
        if all(math.isfinite(tag.mean + tag.spread) for tag in network.tags):
            return network
    raise draft.error("the network", "has means or variances too large to work out", "use larger units")


def _from_equations(gains: Mapping[str, Mapping[str, float]], variances: Mapping[str, float]) -> Network:
    names, noise = list(gains), np.sqrt(list(variances.values()))
    weights = np.array([[gains[effect].get(cause, 0.0) for cause in names] for effect in names])
    effects = np.linalg.inv(np.eye(len(names)) - weights.reshape(len(names), len(names)))
    means = effects @ np.array([gains[name].get(INTERCEPT, 0.0) for name in names])
    tags = map(Tag, names, means.tolist(), np.linalg.norm(effects * noise, axis=1).tolist(), noise.tolist())
    links = [(cause, effect, gain) for effect in names for cause, gain in gains[effect].items() if cause != INTERCEPT]
    return Network(tuple(tags), tuple(Link(cause, effect, 0, gain, stated=True) for cause, effect, gain in links))
