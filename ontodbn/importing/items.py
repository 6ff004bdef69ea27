"""Which types or assets an FMEA's items are."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from pyoxigraph import NamedNode

from ontodbn.errors import suggest
from ontodbn.importing.draft import Draft, camel, is_vocabulary
from ontodbn.importing.modes import Mode
from ontodbn.importing.sheets import key, refuse
from ontodbn.ontology import ODB, OWL, RDF, RDFS, local_name

Nodes = tuple[NamedNode, ...]


@dataclass(frozen=True)
class Place:
    targets: Nodes  # the class, or the assets, that have the item's faults
    machines: Nodes  # those that show its end effects
    name: str
    part: str = ""  # the item, when the model lists only the whole that holds it


class Items:
    """`whole` is what the sheet as a whole is about."""

    def __init__(self, draft: Draft, whole: str | None) -> None:
        self._draft, self._whole, self.remarks = draft, whole or "", list[str]()
        self._assets: dict[tuple[str, ...], NamedNode] = {}
        self._fit, self._narrowed = cache(self._find), cache(self._narrow)
        if draft.models and whole and not self._named(whole):
            raise refuse(str(draft.sheet), f"the model has no type or asset {whole}", self._suggestion(whole))

    def place(self, mode: Mode) -> Place:
        if self._draft.models:
            return self._fit(mode.system, mode.item)
        path = [self._whole or "System", *filter(None, (mode.system, mode.item))]
        node = self._asset(path)
        return Place((node,), (self._asset(path[:1]),), local_name(node))

    def _asset(self, path: list[str]) -> NamedNode:
        """Without a model, the sheet describes one machine, and each item is a part of it."""
        if (identity := tuple(map(key, path))) not in self._assets:
            whole = self._asset(path[:-1]) if path[1:] else None
            node = self._assets[identity] = self._draft.new(camel(path[-1]), "".join(map(camel, path[-2:])))
            self._draft.say(node, (RDF.type, ODB.Component if whole else ODB.Equipment), (RDFS.label, path[-1]))
            self._draft.say(node, *([(ODB.partOf, whole)] if whole else []))
        return self._assets[identity]

    def _named(self, text: str) -> Nodes:
        for name in (text, text.removesuffix("s"), text.removesuffix("es")):
            for cls in (OWL.Class, ODB.Asset):
                if found := [node for node in self._draft.find(cls, name) if self._draft.plant.members(node)]:
                    return tuple(found)
        return ()

    def _suggestion(self, text: str) -> str:
        ontology = self._draft.ontology
        types = [cls for cls in ontology.instances(OWL.Class) if ontology.instances(cls) and not is_vocabulary(cls)]
        return suggest(camel(text), map(local_name, types or ontology.instances(ODB.Asset)))

    def _find(self, system: str, item: str) -> Place:
        wholes = self._named(system) or self._named(self._whole)
        parts, machines = self._narrowed(self._named(item), wholes)
        name, part = item or system or self._whole, ""
        if not parts and not wholes:
            if not name:
                raise refuse(str(self._draft.sheet), "a row names no item", "say with --item which type or asset it is")
            remedy = self._suggestion(name)
            self.remarks.append(
                f"No asset is a {name}, so its modes give no variables; give --item, or rename it: {remedy}."
            )
            cls = self._draft.new(camel(name), camel(system) + camel(name))
            self._draft.say(cls, (RDF.type, OWL.Class), (RDFS.subClassOf, ODB.Component), (RDFS.label, name))
            return Place((cls,), (cls,), name)
        if not parts and (part := item or ("" if self._named(system) else system)):
            self.remarks.append(f"The model lists no {part} in {local_name(wholes[0])}, which takes its modes.")
        return Place(parts or wholes, machines, local_name((parts or wholes)[0]), part)

    def _narrow(self, parts: Nodes, wholes: Nodes) -> tuple[Nodes, Nodes]:
        """The parts that lie in these wholes, and the machines around them."""
        plant = self._draft.plant
        holders = {asset for whole in wholes for asset in plant.members(whole)}
        assets = [asset for part in parts for asset in plant.members(part)]
        if wholes:  # a pump's bearing is not a motor's
            inside = [asset for asset in assets if not holders.isdisjoint(plant.wholes(asset))]
            parts = parts if len(inside) == len(assets) else self._covering(inside)
            assets = inside or list(holders)
        return parts, self._covering([plant.wholes(asset)[-1] for asset in assets])

    def _covering(self, assets: list[Any]) -> Nodes:
        """These assets, by their classes where no other asset is of one, so that assets added later are covered."""
        ontology, chosen, found = self._draft.ontology, set(assets), set[NamedNode]()
        fits = cache(lambda cls: not is_vocabulary(cls) and chosen.issuperset(ontology.instances(cls)))
        for asset in chosen:
            types = [cls for cls in ontology.objects(asset, RDF.type) if isinstance(cls, NamedNode)]
            found.add(types[0] if fits(types[0]) else asset)  # the stated type stands before those inferred
        return tuple(sorted(found, key=str))
