"""An asset register as assets, with their types, parts, connections and sensor tags."""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.errors import suggest
from ontodbn.importing.draft import BASE, Draft, Imported, camel
from ontodbn.importing.sheets import Columns, File, Row, Sheet, key, numbered, says_nothing, words
from ontodbn.jit import Array
from ontodbn.ontology import ODB, OWL, RDF, RDFS, SOSA, local_name
from ontodbn.resources import ONTOLOGIES
from ontodbn.wording import counted, listing, printable

ROLES = {
    "asset": "asset,asset id,id,asset number,asset no,asset tag,equipment id,equipment number,equipment no,"
    "equipment tag,equipment,functional location,tag number,tag no",
    "label": "description,name,asset name,equipment name,label,asset description",
    "type": "type,asset type,equipment type,class,asset class,equipment class,kind",
    "parent": "parent,parent id,parent asset,parent tag,part of,belongs to,superior equipment,"
    "superior functional location",
    "site": "site,location,plant,area",
    "category": "criticality,category",
    "to": "feeds,drives,supplies,powers,cools,connected to,connects to,connections,downstream",
    "from": "fed by,fed from,driven by,supplied by,powered by,cooled by,upstream",
    "tags": "tags,tag,sensor tag,sensor tags,sensors,historian tag,instrument tag",
    "quantity": "measurement,quantity,measures,feature",
    "unit": "unit,units",
    "note": "remark,remarks,comment,comments,note,notes",
}
SITES = ("site", "plant", "area", "building", "room", "location", "facility", "station")
_CONNECTIONS = {"fe": "feeds", "dri": "drives", "sup": "supplies", "pow": "powers", "coo": "cools"}
_CONNECTIONS |= {"ups": "feeds", "dow": "feeds", "con": "connectedTo"}
MISSPELT = 0.7  # the likeness to an asset's name from which an unlisted parent is no site
LIBRARY = ONTOLOGIES / "library"


def assets(
    path: File,
    *models: File,
    sheet: str | None = None,
    columns: Columns | None = None,
    library: bool = True,
    base: str = BASE,
) -> Imported:
    """A register with a row per asset. Its types may be those of `models` or, with `library`, of the library."""
    register = Sheet(path, ROLES, "asset", columns, sheet, stand_ins=("tag", "name", "asset name", "equipment name"))
    for place, heading in enumerate(register.headings):
        if not register.roles[place] and re.search(r"\S tags?\b", heading.casefold()):
            register.roles[place] = "tags"
    rows = register.rows(("category", "to", "from", "tags", "note"))
    draft = Draft(path, [*models, *([LIBRARY] if library else [])], base)
    return draft.finish("assets", [*register.remarks, *_Register(draft, rows).write()])


def _listed(text: str) -> list[str]:
    return [printable(part.strip()) for part in re.split(r"[;,|\n]", text) if not says_nothing(part.strip())]


def _letter_counts(name: str) -> Array:
    """Letters that fall together only make names look more alike."""
    return np.bincount([ord(letter) % 48 for letter in name], minlength=48).astype(np.int32)


class _Register:
    def __init__(self, draft: Draft, rows: list[Row]) -> None:
        self._draft, self._remarks = draft, list[str]()
        self._rows: dict[str, list[Row]] = defaultdict(list)
        self._made: dict[tuple[NamedNode, str], NamedNode] = {}
        self._unlisted: list[str] = []  # parents without a row
        name, nameless = "", []
        for row in rows:
            # A row with no asset and no type goes on with the one above, as for a further tag.
            if name := self._identity(row["asset"]) or ("" if row["type"] or row["label"] else name):
                self._rows[name].append(row)
            else:
                nameless.append(row.number)
        if not self._rows:
            raise rows[0].error("names no asset, and nor does any other", "fill in that column")
        if nameless:
            self._remarks.append(f"Left out, with no asset's name: {numbered(nameless)}.")
        self._nodes = {name: self._asset(rows[0]["asset"]) for name, rows in self._rows.items()}
        self._tags: dict[str, tuple[NamedNode, NamedNode]] = {}

    @staticmethod
    def _identity(text: str) -> str:
        """P-101 is p 101 and P101, but 1.11 is not 11.1."""
        return key(re.sub(r"(?<=\d)[\W_]+(?=\d)", "·x", text))

    def _asset(self, text: str) -> NamedNode:
        name = re.sub(r"[^\w-]+", "_", text).strip("_") if " " not in text or len(words(text)) > 6 else camel(text)
        return next(iter(self._draft.find(ODB.Asset, text)), None) or self._draft.new(name)

    def _one(self, name: str, role: str) -> str:
        """What an asset's rows say in a column where they must agree."""
        rows = [row for row in self._rows[name] if not says_nothing(row[role])]
        for row in rows:
            if key(row[role]) != key(rows[0][role]):
                message = f"gives {self._rows[name][0]['asset']} another {role} than row {rows[0].number}"
                raise row.error(message, "keep one, or give each asset its own name")
        return rows[0][role] if rows else ""

    def _make(self, kind: NamedNode, text: str, name: str, *others: str) -> NamedNode:
        if (identity := (kind, key(text))) not in self._made:
            self._made[identity] = node = self._draft.new(name, *others)
            self._draft.say(node, (RDF.type, kind), (RDFS.label, text))
        return self._made[identity]

    def _listed_asset(self, text: str) -> NamedNode | None:
        return self._nodes.get(self._identity(text)) or next(iter(self._draft.find(ODB.Asset, text)), None)

    def write(self) -> list[str]:
        draft = self._draft
        sites = {name for name in self._rows if key(self._one(name, "type")) in SITES}
        whole_types = {
            key(self._one(name, "type"))
            for name in self._rows
            if (parent := self._identity(self._one(name, "parent"))) in sites or parent not in self._rows
        }
        for name, node in self._nodes.items():
            text, rows = self._one(name, "type"), self._rows[name]
            kind = ODB.Equipment if key(text) in whole_types else ODB.Component
            cls = ODB.Site if name in sites else self._type(text, kind) if text else kind
            draft.say(node, (RDF.type, cls))
            # A diagnosis shows the label, and descriptions repeat.
            label = " ".join(dict.fromkeys(filter(None, (self._one(name, "label"), rows[0]["asset"]))))
            draft.say(node, *([(RDFS.label, label)] if label != local_name(node) else []))
            if whole := self._whole(name):
                draft.say(node, (ODB.partOf, whole))
            for row in rows:
                self._details(node, row)
                for quantity, tag in _tags(row):
                    self._sensor(node, cls, row, quantity or tag, tag)
        if self._unlisted:
            self._remarks.append(f"Parents without a row are taken to be sites: {listing(self._unlisted, 20)}.")
        return [*self._remarks, f"Read {counted(len(self._nodes), 'asset')} and {counted(len(self._tags), 'tag')}."]

    def _type(self, text: str, kind: NamedNode) -> NamedNode:
        draft = self._draft
        if made := self._made.get((OWL.Class, key(text))):
            return made
        if not (found := draft.find(OWL.Class, text)):
            near = get_close_matches(key(text), known := draft.index(OWL.Class), 1, 0.8)
            if near := near or [name for name in known if name.endswith(key(text))]:
                self._remarks.append(
                    f"{text} is a new type; to have its faults, write {local_name(known[near[0]][0])}."
                )
            cls = self._make(OWL.Class, text, camel(text), f"{camel(text)}Type")
            draft.say(cls, (RDFS.subClassOf, kind))
            return cls
        files = {draft.ontology.file_of(cls): cls for cls in found}
        file = min(files, key=lambda file: Path(file).parent == LIBRARY)  # the model's own type comes first
        if Path(file).parent == LIBRARY:
            draft.imports += [it for it in draft.ontology.instances(OWL.Ontology) if draft.ontology.file_of(it) == file]
            self._remarks.append(f"{text} is the library's {local_name(files[file])}, with its faults and symptoms.")
        return self._made.setdefault((OWL.Class, key(text)), files[file])

    def _whole(self, name: str) -> NamedNode | None:
        parent, row = self._one(name, "parent"), self._rows[name][0]
        if not (text := parent or self._one(name, "site")):
            return None
        if whole := self._listed_asset(text):
            return whole if parent or whole != self._nodes[name] else None
        if parent and (ODB.Site, key(text)) not in self._made:
            if near := self._resembling(self._identity(text)):
                meant = listing([self._rows[each][0]["asset"] for each in near])
                raise row.error(f"has the parent {text}, which has no row", f"add one, or correct it: there is {meant}")
            self._unlisted.append(text)
        return self._make(ODB.Site, text, camel(text), f"{camel(text)}Site")

    @cached_property
    def _letters(self) -> Array:
        return np.array(list(map(_letter_counts, self._rows)))

    def _resembling(self, name: str) -> list[str]:
        """Names that share too few letters cannot match, and are struck out at once: difflib would try each."""
        shared = np.minimum(self._letters, _letter_counts(name)).sum(1)
        possible = 2 * shared / (self._letters.sum(1) + len(name)) >= MISSPELT
        return get_close_matches(name, list(compress(self._rows, possible.tolist())), 3, MISSPELT)

    def _details(self, node: NamedNode, row: Row) -> None:
        draft = self._draft
        for heading, text in row.each("category").items():
            label = printable(f"{heading} {text}")
            draft.say(node, (ODB.inCategory, self._make(ODB.Category, label, camel(label))))
        draft.say(node, *((RDFS.comment, printable(text)) for text in row.each("note").values()))
        for role in ("to", "from"):
            for heading, text in row.each(role).items():
                usual = key(heading) in map(key, ROLES[role].split(","))
                name = next((it for stem, it in _CONNECTIONS.items() if usual and key(heading).startswith(stem)), "")
                name = name or camel(heading)[:1].lower() + camel(heading)[1:]
                for other_name in _listed(text):
                    if (other := self._listed_asset(other_name)) is None:
                        remedy = suggest(other_name, (rows[0]["asset"] for rows in self._rows.values()))
                        raise row.error(f"has {other_name} under {heading}, which has no row", f"add one, or {remedy}")
                    known = draft.find(OWL.ObjectProperty, name)
                    link = known[0] if known else self._make(OWL.ObjectProperty, name, name)
                    draft.say(node if role == "to" else other, (link, other if role == "to" else node))

    def _sensor(self, asset: NamedNode, cls: NamedNode, row: Row, quantity: str, tag: str) -> None:
        draft, ontology = self._draft, self._draft.ontology
        types = [cls]
        for each in types:
            types += [parent for parent in ontology.objects(each, RDFS.subClassOf) if parent not in types]
        known = [
            it for it in draft.find(ODB.Feature, quantity) if set(types) & set(ontology.objects(it, ODB.appliesTo))
        ]
        label = f"{quantity} in {row['unit']}" if row["unit"] else quantity
        feature = known[0] if known else self._make(ODB.Feature, label, camel(quantity), camel(label))
        if not known:
            draft.say(feature, (ODB.appliesTo, asset), *([(ODB.unit, row["unit"])] if row["unit"] else []))
        if tag.casefold() not in self._tags:
            draft.say(None, (RDF.type, ODB.Sensor), (ODB.tag, tag), (SOSA.observes, feature), (SOSA.isHostedBy, asset))
        if self._tags.setdefault(tag.casefold(), (asset, feature)) != (asset, feature):
            raise row.error(f"has the tag {tag}, as {local_name(self._tags[tag.casefold()][0])} does", "keep one")


def _tags(row: Row) -> Iterator[tuple[str, str]]:
    """Each tag with what it measures: from "Current=IT103", a heading "Current tag", or the quantity's column."""
    for heading, text in row.each("tags").items():
        usual = key(heading) in map(key, ROLES["tags"].split(","))
        quantity = row["quantity"] if usual else re.sub(r"(?i)\s*\btags?\b", "", heading)
        for entry in _listed(text):
            named = re.fullmatch(r"([^=]{3,}?)\s*(?:=|: )\s*(.+)", entry)
            yield (named[1], named[2]) if named else (quantity, entry)
