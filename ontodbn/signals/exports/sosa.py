"""SOSA observations as a long table."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import IO

from pyoxigraph import RdfFormat, parse

from ontodbn.errors import ModelError, ReadingsError
from ontodbn.markup import Scanner
from ontodbn.signals.measurements import Measurement

SOSA = "http://www.w3.org/ns/sosa/"
_SYNTAXES = {
    ".ttl": "ttl",
    ".nt": "nt",
    ".nq": "nq",
    ".trig": "trig",
    ".jsonld": "jsonld",
    ".rdf": "rdf",
    ".owl": "rdf",
}
_QUDT = {"SEC": "s", "HR": "h", "M": "m", "PA": "Pa", "HZ": "Hz", "DEG_C": "degC", "DEG_F": "degF", "GM": "gram"}
_QUDT_PREFIXES = {"Micro": "u", "Milli": "m", "Centi": "c", "Hecto": "h", "Kilo": "k", "Mega": "M", "": ""}


def syntax_of(path: Path) -> RdfFormat | None:
    return RdfFormat.from_extension(_SYNTAXES.get(Path(path.name.lower().removesuffix(".gz")).suffix, ""))


def triples(path: Path, file: IO[bytes], syntax: RdfFormat) -> Iterator[tuple[str, str, str]]:
    content = file.read().removeprefix(BOM_UTF8)
    try:
        if syntax == RdfFormat.RDF_XML:  # Oxigraph would expand entities without a limit
            Scanner(str(path), content, entities=True).scan(lambda tag, attributes: None, len, len)
        for quad in parse(content, syntax, base_iri=path.resolve().as_uri()):
            yield getattr(quad.subject, "value", ""), quad.predicate.value, getattr(quad.object, "value", "")
    except ModelError as error:
        raise ReadingsError(str(error)) from None
    except SyntaxError as error:
        raise ReadingsError(f"{path}: the file is not {syntax.name} ({error.msg}); correct it.") from None


def long_table(
    origin: str, statements: Iterable[tuple[str, str, str]], needed: Sequence[Measurement]
) -> dict[str, list[str]]:
    """An observation belongs to the feature and asset that it names, or else to the tag or name of its sensor."""
    things: dict[str, dict[str, str]] = defaultdict(dict)
    observations = []
    for subject, predicate, value in statements:
        things[subject][_local(predicate)] = value  # QUDT has had several namespaces
        if predicate in (f"{SOSA}hasSimpleResult", f"{SOSA}hasResult"):
            observations.append(subject)
    if not observations:
        raise ReadingsError(f"{origin}: there is no observation; give each a sosa:hasSimpleResult or sosa:hasResult.")
    keys = {(each.term, each.asset or ""): each.key for each in needed}
    sensors = {sensor: each.key for each in needed for sensor in each.sensors}
    tags = {heading.casefold() for each in needed for heading in each.headings}
    assets, rows = {each.asset for each in needed}, []
    for seen in map(things.__getitem__, dict.fromkeys(observations)):
        sensor, result = things[seen.get("madeBySensor", "")], things[seen.get("hasResult", "")]
        term = _first(seen, "observedProperty") or _first(sensor, "observes")
        asset = _first(seen, "hasFeatureOfInterest") or _first(sensor, "isHostedBy")
        maker = _first(seen, "madeBySensor")
        names = [sensors.get(maker) or _first(sensor, "tag"), _local(maker), _first(sensor, "label")]
        names += [f"{_local(asset)}.{_local(term)}", *[_local(term)] * (not asset or None in assets)]
        tag = keys.get((term, asset)) or next((name for name in names if name.casefold() in tags), names[3])
        time = _first(seen, "phenomenonTime")
        time = time if re.match(r"\d{4}-", time) else _first(things[time], "inXSDDateTimeStamp", "inXSDDateTime")
        value = _first(seen, "hasSimpleResult") or _first(result, "numericValue", "value", "hasNumericalValue")
        unit = _qudt(_local(_first(result, "unit", "hasUnit") or _first(seen, "unit", "hasUnit")))
        if quantity := re.fullmatch(r"([-+]?[\d.]+(?:[eE][-+]?\d+)?) (\D.*)", value):  # such as "71.4 Cel"
            value, unit = quantity.groups()
        rows.append((time or _first(seen, "resultTime"), tag, value, unit))
    columns = dict(zip(("time", "tag", "value", "unit"), map(list, zip(*rows))))
    return {heading: cells for heading, cells in columns.items() if heading != "time" or any(cells)}


def _first(thing: dict[str, str], *properties: str) -> str:
    for name in properties:
        if name in thing:
            return thing[name]
    return ""


@lru_cache(2**16)
def _local(iri: str) -> str:
    return re.split("[#/]", iri)[-1] if "://" in iri else iri


@lru_cache(1024)
def _qudt(name: str) -> str:
    """A QUDT unit's name, such as MilliM-PER-SEC, in symbols."""

    def symbol(match: re.Match[str]) -> str:
        return _QUDT_PREFIXES[match[1]] + _QUDT.get(match[2], match[2])

    words = re.sub(rf"\b({'|'.join(_QUDT_PREFIXES)})([A-Z_]+)(?![a-zA-Z])", symbol, name)
    return words.replace("-PER-", "/").replace("-", " ")
