"""Compile an ontology into a Bayesian network and its detectors, reporting every problem in one pass."""

import gc
import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ontodbn.bayes import Network, Posteriors
from ontodbn.compiler.assets import Plant
from ontodbn.compiler.detectors import Declaration, detector_problems, read_detector
from ontodbn.compiler.disturbances import Disturbances
from ontodbn.compiler.elements import Element
from ontodbn.compiler.features import Features
from ontodbn.compiler.links import Link, merge, read_link
from ontodbn.compiler.overrides import Overrides
from ontodbn.compiler.parameters import Jacobian
from ontodbn.compiler.parts import Parts
from ontodbn.compiler.processes import LINK_RULES, has_processes, read_link_rules, read_processes
from ontodbn.compiler.tasks import Tasks
from ontodbn.compiler.terms import Term, read_term
from ontodbn.compiler.variables import Grounding
from ontodbn.errors import ModelError, Problem, Problems, QueryError, sentence_end, suggest
from ontodbn.jit import Array
from ontodbn.ontology import ODB, Ontology, Resource, Value, apply_rules, run_checks, unapplied_axioms
from ontodbn.signals.detectors import Detector
from ontodbn.signals.process.following import Disturbance
from ontodbn.signals.process.network import Network as ProcessNetwork
from ontodbn.signals.process.switches import Switches
from ontodbn.wording import listing


@dataclass(frozen=True, eq=False)
class Compiled:
    """A model ready to use. `elements[k]` describes `network.variables[k]`."""

    plant: Plant
    network: Network
    elements: list[Element]
    standing: dict[str, str]  # the findings that the model itself states
    declarations: list[Declaration]
    omissions: list[Problem]  # the links, rules and axioms that have no effect, though results would differ with them
    tasks: Tasks
    part_of: "Compiled | None" = None  # the whole model, when this is only some of its independent parts

    @property
    def whole(self) -> "Compiled":
        return self.part_of or self

    @cached_property
    def parts(self) -> Parts:
        """Those of the whole model."""
        return self.part_of.parts if self.part_of else Parts(self)

    def around(self, names: Iterable[str]) -> "Compiled":
        """The independent parts of the whole model that these variables lie in, as a model of their own."""
        return self.parts.model(map(self.parts.holding, names))

    def including(self, names: Iterable[str]) -> "Compiled":
        """This model, with any further parts that these variables lie in."""
        lacking = [name for name in names if name not in self.network.index]
        return self.around([*self.network.index, *lacking]) if lacking and self.part_of else self

    @cached_property
    def abnormal_standing(self) -> list[str]:
        """The variables that the model itself states to be abnormal."""
        network, slots = self.network, self.normal_slots
        return [n for n, state in self.standing.items() if slots[network.index[n]] >= 0 and state != network[n].normal]

    @property
    def ontology(self) -> Ontology:
        return self.plant.ontology

    @cached_property
    def processes(self) -> dict[Resource, ProcessNetwork | Switches]:
        return self.part_of.processes if self.part_of else read_processes(self.ontology)

    @cached_property
    def detectors(self) -> list[Detector]:
        return [detector for declaration in self.declarations for detector in declaration.copies]

    @cached_property
    def disturbances(self) -> dict[str, Disturbance]:
        """The processes that detectors follow, by name."""
        return {last.name: last for each in self.detectors if isinstance(last := each.inputs[-1], Disturbance)}

    @cached_property
    def detector_named(self) -> dict[str, Detector]:
        return {detector.name: detector for detector in self.detectors}

    @cached_property
    def version(self) -> str:
        """A hash of the files' content, whatever their names and order."""
        if self.part_of:
            return self.part_of.version
        digests = sorted({hashlib.sha256(content).digest() for content in self.ontology.files.values()})
        return hashlib.sha256(b"".join(digests)).hexdigest()[:16]

    @cached_property
    def family(self) -> str:
        """What the versions of one model have in common: the namespaces of their assets, or else of their terms."""
        if self.part_of:
            return self.part_of.family
        things = {element.asset for element in self.elements} - {None} or {
            element.term.node for element in self.elements
        }
        return " ".join(sorted({re.sub("[^#/:]*$", "", thing.value) for thing in things if thing}))

    @cached_property
    def faults(self) -> dict[int, None]:
        """The faults' places in the network, as an ordered set."""
        return {node: None for node, element in enumerate(self.elements) if element.kind == "fault"}

    @cached_property
    def normal_slots(self) -> Array:
        """Per variable: its normal state's place among all states, or -1 for one that is never abnormal."""
        places = np.array(
            [
                -1
                if element.kind == "condition" or (term := element.term).normal is None
                else term.states.index(term.normal)
                for element in self.elements
            ],
            int,
        )
        return np.where(places < 0, -1, places + self.network.space.state_start[: len(places)])

    @cached_property
    def assets(self) -> dict[str, Resource]:
        if self.part_of:
            return self.part_of.assets
        holding = [element.asset for element in self.elements if element.asset]
        return {self.plant.name(asset): asset for asset in {*self.ontology.instances(ODB.Asset), *holding}}

    @cached_property
    def machines(self) -> list[str]:
        """Per variable: the topmost equipment around its asset, or "" if it has none."""
        return [self.plant.machine(element.asset) for element in self.elements]

    @cached_property
    def on_machine(self) -> dict[str, list[int]]:
        nodes: dict[str, list[int]] = {}
        for node, machine in enumerate(self.machines):
            nodes.setdefault(machine, []).append(node)
        return nodes

    @cached_property
    def check_names(self) -> set[str]:
        return {task.name for task in self.tasks.serving(ODB.reveals, range(len(self.elements)), self.elements)}

    @cached_property
    def priors(self) -> Posteriors:
        """Every variable's probabilities before any finding."""
        return self.network.posteriors()

    @cached_property
    def jacobian(self) -> Jacobian:
        return Jacobian(self.ontology, self.network, self.elements)

    def parts_of(self, name: str) -> set[Resource]:
        """An asset and all that it contains."""
        if name not in self.assets:
            raise QueryError(f"The model has no asset {name!r}; {sentence_end(suggest(name, sorted(self.assets)))}")
        return {self.assets[name], *self.ontology.objects(self.assets[name], ODB.contains)}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes many objects that all stay, and the garbage collector would walk them again and again."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # this moves them to the oldest generation without walking them
            gc.freeze()
            gc.unfreeze()
        if running:
            gc.enable()


@_collector_paused()
def translate(
    ontology: Ontology,
    problems: Problems,
    review: Callable[[Grounding], None] | None = None,
    without: Collection[Resource] = (),
) -> Compiled | None:
    """The compiled model, or None when `problems` has gained an error. `review` sees the variables either way.

    `without` holds links and overrides to leave out.
    """
    apply_rules(ontology, problems)
    problems.add(*run_checks(ontology, "error"), *unapplied_axioms(ontology))
    plant = Plant(ontology)
    terms: dict[Value, Term] = {}
    for node in ontology.instances(ODB.Variable):
        with problems:
            terms[node] = read_term(plant, node)
    links = _read_links(plant, terms, problems, without)
    overrides = Overrides(plant, terms, links)
    for node in ontology.instances(ODB.Override):
        with problems:
            if node not in without:
                overrides.read(node)
    grounding = Grounding(plant, terms.values(), overrides, problems)
    for link in links.values():
        with problems:
            grounding.lay(link)
    problems.add(*_shape_problems(ontology, grounding, problems))
    omissions = [problem for problem in problems.found if problem.severity == "warning"]
    built, standing = [], {}
    failures: dict[tuple[Term, str], ModelError] = {}  # one for all the assets on which a term fails in one way
    for number, (term, asset) in enumerate(grounding.copies):
        try:
            built.append(grounding.build(number))
            if observed := grounding.setting(number, ODB.isObserved):
                standing[grounding.names[number]] = term.observed(observed)
        except ModelError as error:
            failures.setdefault((term, re.sub(rf"\b{re.escape(plant.name(asset))}\b", "", str(error))), error)
    problems.add(*(problem for error in failures.values() for problem in error.problems))
    problems.add(*overrides.outdated())
    with problems:
        read_processes(ontology)
        for kind in LINK_RULES:
            read_link_rules(ontology, kind)
    declarations = _read_detectors(plant, terms, problems)
    tasks = Tasks(plant, terms, overrides, problems)
    if review:
        review(grounding)
    if problems.errors:
        return None
    network = Network(variable for variable, _ in built)
    return Compiled(plant, network, [element for _, element in built], standing, declarations, omissions, tasks)


def compile_ontology(ontology: Ontology) -> Compiled:
    """The compiled model, or a ModelError with everything that stops it."""
    if (compiled := translate(ontology, problems := Problems())) is None:
        raise ModelError(*problems.errors)
    return compiled


def _read_links(
    plant: Plant, terms: dict[Value, Term], problems: Problems, without: Collection[Resource]
) -> dict[tuple[object, ...], Link]:
    links: dict[tuple[object, ...], Link] = {}
    for node in plant.ontology.instances(ODB.Link):
        with problems:
            if (
                node not in without
                and not plant.ontology.is_a(node, ODB.Override)
                and (link := read_link(plant, terms, node))
            ):
                links[link.identity] = merge(links[link.identity], link) if link.identity in links else link
    return links


def _read_detectors(plant: Plant, terms: dict[Value, Term], problems: Problems) -> list[Declaration]:
    features, declarations = Features(plant), []
    disturbances = Disturbances(plant.ontology, features)
    for node in plant.ontology.instances(ODB.Sensor):
        with problems:
            features.read_sensor(node)
    for node in sorted(plant.ontology.instances(ODB.Detector), key=str):
        with problems:
            if declaration := read_detector(plant, terms, features, disturbances, node):
                declarations.append(declaration)
    problems.add(*detector_problems(plant.ontology, declarations))
    return declarations


def _shape_problems(ontology: Ontology, grounding: Grounding, problems: Problems) -> Iterable[Problem]:
    if not grounding.copies and not problems.errors and not has_processes(ontology):
        remedy = "declare faults and symptoms, and at least one asset of a class that they apply to"
        yield Problem(listing(list(ontology.files)), "the model", "has no variables", remedy)
    for cycle in grounding.cycles():
        closing = grounding.causes[cycle[1]][cycle[0]][0].link.source
        path = " -> ".join(grounding.names[node] for node in cycle)
        yield Problem(closing.file, grounding.names[cycle[0]], f"causes itself: {path}", "remove one of these links")
