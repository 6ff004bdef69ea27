"""An FMEA's failure modes as faults, with their causes, symptoms, consequences, checks and actions."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pyoxigraph import NamedNode

from ontodbn.importing.chances import Chance, Chances
from ontodbn.importing.draft import BASE, Draft, Fact, Imported, camel
from ontodbn.importing.items import Items, Place
from ontodbn.importing.modes import Mode, entries, is_mark, read_modes
from ontodbn.importing.sheets import Columns, File, Row, as_number, numbered, phrase, says_nothing
from ontodbn.ontology import ODB, RDF, RDFS, Ontology, local_name
from ontodbn.wording import counted, listing, printable


def fmea(
    path: File,
    *models: File | Ontology,
    sheet: str | None = None,
    columns: Columns | None = None,
    item: str | None = None,
    mapping: File | None = None,
    scale: int | None = None,
    exposure: float | None = None,
    unit: str | None = None,
    base: str = BASE,
    content: bytes | None = None,
) -> Imported:
    """An FMEA or FMECA sheet as a model. Its items are the types or assets of `models`, or else become assets.

    With `content`, `path` only names the sheet.
    """
    modes, remarks = read_modes(path, columns, sheet, content)
    chances = Chances([row for mode in modes for row in mode.rows], mapping, scale, exposure, unit)
    draft = Draft(path, models, base)
    items = Items(draft, item)
    writer = _Writer(draft, chances)
    writer.write([(mode, items.place(mode)) for mode in modes])
    return draft.finish("fmea", [*remarks, *items.remarks, *chances.remarks, *writer.remarks])


@dataclass
class _Cause:
    """The hazard, −ln(1 − p), with which one cause brings about each mode. Hazards add up."""

    hazards: dict[NamedNode, float] = field(default_factory=dict)
    bases: set[NamedNode | None] = field(default_factory=set)


def _number(predicate: NamedNode, chance: Chance) -> list[Fact]:
    return [(predicate, float(f"{chance.probability:.6g}")), *([(ODB.basis, chance.basis)] if chance.basis else [])]


def _weakest(bases: Iterable[NamedNode | None]) -> NamedNode | None:
    return min(bases, key=[ODB.Assumed, ODB.FailureRate, None].index)


class _Writer:
    def __init__(self, draft: Draft, chances: Chances) -> None:
        self._draft, self._chances = draft, chances
        self._nodes: dict[tuple[object, ...], NamedNode] = {}
        self._known: dict[NamedNode, None] = {}  # the model's own terms that the sheet names
        self._modes: dict[tuple[Place, str], NamedNode] = {}
        self._leads_to: dict[NamedNode, list[NamedNode]] = defaultdict(list)  # among faults with their own priors
        self._links: dict[tuple[NamedNode, NamedNode], Chance] = {}
        self._causes: dict[tuple[NamedNode, Place], _Cause] = defaultdict(_Cause)
        self._unrated: list[int] = []
        self.remarks: list[str] = []

    def write(self, modes: Sequence[tuple[Mode, Place]]) -> None:
        faults = [(self._variable(ODB.Fault, mode.label, place), mode, place) for mode, place in modes]
        self._modes = {(place, phrase(mode.name)): fault for fault, mode, place in faults}
        silent = []
        for fault, mode, place in faults:
            self._occurrence(fault, mode, place)
            if not sum(self._symptoms(fault, row, place) for row in mode.rows) and fault not in self._known:
                silent += [row.number for row in mode.rows]
            for row in mode.rows:
                self._maintenance(fault, mode, row)
        for (node, place), cause in self._causes.items():
            # A cause that leads to several modes brings each about as often as its row says.
            total, basis = -math.expm1(-sum(cause.hazards.values())), _weakest(cause.bases)
            self._prior(node, place, Chance(total, basis))
            for fault, hazard in cause.hazards.items():
                self._link(node, fault, Chance(-math.expm1(-hazard) / total if total else 1, basis))
        self._write_links()
        rows = sum(len(mode.rows) for mode, _ in modes)
        self.remarks.append(f"Read {counted(len(modes), 'failure mode')} from {counted(rows, 'row')}.")
        if self._known:
            self.remarks.append(f"Taken to be the model's own: {listing(list(map(local_name, self._known)), 20)}.")
        if self._unrated:
            self.remarks.append(f"No occurrence or rate is given in {numbered(self._unrated)}.")
        if silent:
            self.remarks.append(f"No effect or symptom reveals the mode in {numbered(silent)}.")

    def _thing(self, kind: NamedNode, label: str, *names: str, scope: object = None) -> NamedNode:
        if (node := self._nodes.get(identity := (kind, phrase(label), scope))) is None:
            node = self._nodes[identity] = self._draft.new(*names)
            self._draft.say(node, (RDF.type, kind), (RDFS.label, printable(label)))
        return node

    def _variable(self, kind: NamedNode, text: str, place: Place, on_machine: bool = False) -> NamedNode:
        """Faults belong to their item. Symptoms with the same words are one term, and on a machine one variable."""
        draft, targets = self._draft, place.machines if on_machine else place.targets
        for node in draft.find(kind, text):
            assets = {asset for target in targets for asset in draft.plant.members(target)}
            if assets and assets <= set(draft.plant.targets(node)) and not draft.ontology.objects(node, ODB.states):
                self._known[node] = None
                return node
        label, name = f"{place.part}: {text}" if place.part and not on_machine else text, camel(text)
        names = [camel(place.part) + name, camel(place.name) + name]
        names = [name, camel(text, 12), f"Overall{name}"] if on_machine else names
        node = self._thing(kind, label, *names, scope=place if kind == ODB.Fault else targets == place.machines)
        draft.say(node, *((ODB.appliesTo, target) for target in targets))
        if kind == ODB.Symptom:
            draft.say(node, *_number(ODB.hasPriorPr, self._chances.assumed("false alarm")))
        return node

    def _prior(self, fault: NamedNode, place: Place, chance: Chance) -> None:
        if fault in self._known:
            override = [(RDF.type, ODB.Override), (ODB.overrides, fault), *((ODB.appliesTo, t) for t in place.targets)]
            self._draft.say(None, *override, *_number(ODB.hasPriorPr, chance))
        else:
            self._draft.say(fault, *_number(ODB.hasPriorPr, chance))

    def _occurrence(self, fault: NamedNode, mode: Mode, place: Place) -> None:
        """Share out how often a mode occurs among its causes, and keep a part for those that are not listed."""
        ways: dict[tuple[NamedNode, ...], Chance | None] = {}
        for row in mode.rows:
            causes = tuple(filter(None, (self._cause(text, fault, place, row) for text in entries(row, "cause"))))
            stated = filter(None, (ways.get(causes), self._chances.occurrence(row)))
            ways[causes] = max(stated, key=lambda chance: chance.probability, default=None)
        if len(ways) > 1 and ways.get((), True) is None:
            del ways[()]  # a row that only adds an effect
        given = [chance for chance in ways.values() if chance]
        if not given and fault in self._known and list(ways) == [()]:
            return
        self._unrated += [] if given else [row.number for row in mode.rows]
        # A rate, or one number for several rows, is the mode's own. Ranks on each row are each cause's.
        whole = len(set(given)) < 2 and (len(given) < 2 or given[0].basis == ODB.FailureRate)
        leak, bases = 0.0, set()
        for causes, chance in ways.items():
            chance = chance or (given[0] if whole and given else self._chances.assumed("occurrence"))
            hazard = -math.log1p(-min(chance.probability, 1 - 1e-12)) / (len(ways) if whole else 1)
            unlisted = self._chances.assumed("unlisted cause").probability if causes else 1
            leak += hazard * unlisted
            bases.add(chance.basis)
            for node in causes:
                cause = self._causes[node, place]
                cause.hazards[fault] = cause.hazards.get(fault, 0) + hazard * (1 - unlisted) / len(causes)
                cause.bases.add(chance.basis)
        self._prior(fault, place, Chance(-math.expm1(-leak), _weakest(bases)))

    def _cause(self, text: str, fault: NamedNode, place: Place, row: Row) -> NamedNode | None:
        """A cause that needs a prior. One that is a mode of the same item, or in the model, has its own."""
        mode = self._modes.get((place, phrase(text)))
        if (node := mode or self._variable(ODB.Fault, text, place)) not in self._known and mode is None:
            return node
        reached = [fault]
        for each in reached:
            reached += [effect for effect in self._leads_to[each] if effect not in reached]
        if node not in reached:
            self._leads_to[node].append(fault)
            self._link(node, fault, self._chances.assumed("shared cause"))
        elif node != fault:
            self.remarks.append(f"Row {row.number}: the cause {text} would close a loop, and is left out.")
        return None

    def _symptoms(self, fault: NamedNode, row: Row, place: Place) -> int:
        """Link a mode to all that shows it, and count them."""
        chances, found = self._chances, list[tuple[NamedNode, Chance]]()
        for role in ("local-effect", "effect"):
            for text in entries(row, role):
                chance = (
                    chances.assumed("effect") if says_nothing(row["beta"]) else Chance(chances.share(row, "beta"), None)
                )
                found.append((self._variable(ODB.Symptom, text, place, role == "effect"), chance))
        for role, wording in (("symptom", "{}"), ("control", "flagged by {}")):
            for text in entries(row, role):
                symptom = self._variable(ODB.Symptom, wording.format(text), place, True)
                found.append((symptom, chances.ranked(row, "detection") or chances.assumed("detection")))
                if role == "control":
                    check = self._thing(ODB.Check, text, f"Check{camel(text)}")
                    self._draft.say(check, (ODB.reveals, symptom))
        for heading, text in row.each("matrix").items():
            if not says_nothing(text):
                chance = (
                    chances.assumed("detection")
                    if is_mark(text)
                    else Chance(chances.share(row, "matrix", heading), None)
                )
                found += [(self._variable(ODB.Symptom, heading, place, True), chance)] if chance.probability else []
        for symptom, chance in found:
            self._link(fault, symptom, chance)
        return len(found)

    def _maintenance(self, fault: NamedNode, mode: Mode, row: Row) -> None:
        draft, severity = self._draft, "" if says_nothing(row["severity"]) else row["severity"]
        severity = f"{rank:g}" if (rank := as_number(severity)) is not None and "%" not in severity else severity
        effects = entries(row, "effect") or entries(row, "local-effect")
        if effects or severity:
            text = "; ".join(effects) or f"the consequence of {mode.name}"
            name = camel(text) + (f"Severity{camel(severity)}" if severity else "Consequence")
            consequence = self._thing(ODB.Consequence, text, name, scope=severity)
            draft.say(fault, (ODB.hasConsequence, consequence))
            if severity:
                category = self._thing(ODB.Category, f"severity {severity}", f"Severity{camel(severity)}")
                draft.say(consequence, (ODB.inCategory, category))
        for text in entries(row, "action"):
            draft.say(self._thing(ODB.Action, text, camel(text)), (ODB.fixes, fault))
        kept = [f"{role} {row[role]}" for role in ("id", "occurrence", "detection", "rate", "mtbf") if row[role]]
        kept += [f"function: {mode.function}"] * bool(mode.function) + list(row.each("note").values())
        draft.say(fault, (RDFS.comment, printable("; ".join([f"Row {row.number}", *kept]))))

    def _link(self, cause: NamedNode, effect: NamedNode, chance: Chance) -> None:
        rival = self._links.get((cause, effect), chance)
        self._links[cause, effect] = max(rival, chance, key=lambda each: each.probability)

    def _write_links(self) -> None:
        ontology = self._draft.ontology
        for (cause, effect), chance in self._links.items():
            if set(ontology.subjects(ODB.cause, cause)).isdisjoint(ontology.subjects(ODB.effect, effect)):
                ends = [(RDF.type, ODB.Link), (ODB.cause, cause), (ODB.effect, effect)]
                self._draft.say(None, *ends, *_number(ODB.hasCondPr, chance))
