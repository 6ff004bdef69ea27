"""Give each asset its variables, lay the links between them, and work out their distributions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain

from pyoxigraph import NamedNode

from ontodbn.bayes import Distribution, Table, Variable
from ontodbn.bayes.structure import find_cycle
from ontodbn.compiler.assets import Asset, Plant
from ontodbn.compiler.elements import Cause, Element
from ontodbn.compiler.gates import RANKED, build_gate, read_prior
from ontodbn.compiler.links import Link
from ontodbn.compiler.overrides import NUMBERS, Overrides
from ontodbn.compiler.tables import TableText
from ontodbn.compiler.terms import Term
from ontodbn.errors import Problem, Problems
from ontodbn.ontology import ODB, Statement, local_name


class Grounding:
    """Variables are ordered by machine, asset and term, so the order of statements never affects a result."""

    def __init__(self, plant: Plant, terms: Iterable[Term], overrides: Overrides, problems: Problems) -> None:
        self._plant, self._overrides, self._problems = plant, overrides, problems
        self._stated = cache(plant.ontology.statement)
        self._own_numbers = cache(self._read_numbers)
        self._term_causes: dict[Term, list[Term]] = defaultdict(list)
        self._label = cache(plant.ontology.label)
        self._table = cache(TableText)
        self._distributions: dict[tuple[object, ...], Distribution] = {}
        by_asset: dict[Asset, list[Term]] = defaultdict(list)
        for term in sorted(terms, key=lambda term: term.name):
            for asset in term.assets:
                by_asset[asset].append(term)
        assets = sorted(by_asset, key=lambda asset: (plant.machine(asset), plant.name(asset)))
        self.copies = [(term, asset) for asset in assets for term in by_asset[asset]]
        self.names = [plant.qualified(asset, term.name) for term, asset in self.copies]
        self._node = {copy: node for node, copy in enumerate(self.copies)}
        self.causes: list[dict[int, list[Cause]]] = [{} for _ in self.copies]
        self._check_names()

    def _check_names(self) -> None:
        first: dict[str, tuple[Term, Asset]] = {}
        for name, (term, asset) in zip(self.names, self.copies):
            other_term, other_asset = first.setdefault(name, (term, asset))
            if other_term is not term or other_asset is not asset:
                mine, other = (asset, other_asset) if other_term is term and asset else (term.node, other_term.node)
                message = f"is the name of both {other} and {mine}"
                self._problems.add(Problem(self._plant.ontology.file_of(mine), local_name(mine), message, "rename one"))

    def lay(self, link: Link) -> None:
        pairs = self._plant.pairs(link.cause.assets, link.effect.assets, link.along, link.within)
        if not pairs and self._should_join(link):
            remedy = "make its two ends parts of one piece of equipment, or say which property it runs odb:along"
            if link.within:
                remedy = f"if it should act here, make its two ends parts of one {local_name(link.within)}"
            self._problems.add(Problem(link.source.file, link.source.entity, "joins no assets", remedy, "warning"))
        self._term_causes[link.effect].append(link.cause)
        for cause_asset, effect_asset in pairs:
            parent = self._node[link.cause, cause_asset]
            strength = self._overrides.find(link, ODB.hasCondPr, cause_asset, effect_asset) or link.strength
            strength = strength and self._overrides.refined(link, strength)
            causes = self.causes[self._node[link.effect, effect_asset]]
            causes.setdefault(parent, []).append(Cause(self.names[parent], link, strength))

    def _should_join(self, link: Link) -> bool:
        """A library links all the parts that its machines may have, so only a part outside them all is doubtful."""
        plant, ontology = self._plant, self._plant.ontology
        if not link.cause.assets or not link.effect.assets:
            return False
        ends = list(filter(None, (*link.cause.assets, *link.effect.assets)))
        if link.within is None or link.source.file in map(ontology.file_of, ends):
            return True
        loose = (end for end in ends if len(plant.wholes(end)) == 1 and not ontology.is_a(end, ODB.Equipment))
        machines = {cls for _, cls in ontology.pairs(ODB.within)}
        return (bool(ontology.instances(link.within)) and any(loose)) or not all(
            any(plant.lie_within(pair, cls) for cls in machines)
            for pair in plant.pairs(link.cause.assets, link.effect.assets, link.along, None)
        )

    def cycles(self) -> Iterator[list[int]]:
        """A cycle of variables for each link that has to go. It takes a cycle among the terms, which are far fewer."""
        place = {term: k for k, term in enumerate(self._term_causes)}
        if not find_cycle([[place[term] for term in causes if term in place] for causes in self._term_causes.values()]):
            return
        left = self.causes
        while cycle := find_cycle([list(causes) for causes in left]):
            yield cycle
            closing = left[cycle[1]][cycle[0]][0].link
            left = [{node: links for node, links in causes.items() if links[0].link is not closing} for causes in left]

    def setting(self, node: int, key: NamedNode) -> Statement | None:
        term, asset = self.copies[node]
        return self._overrides.find(term, key, asset) or self._stated(term.node, key)

    def _read_numbers(self, term: Term) -> Statement:
        """The prior, table or ranked gate that holds where no override does."""
        stated = [each for key in NUMBERS if (each := self._stated(term.node, key))]
        if len(stated) > 1:
            raise stated[0].error(f"has both {' and '.join(local_name(each.predicate) for each in stated)}", "keep one")
        if not stated and (gate := self._stated(term.node, ODB.gate)) and gate.object in RANKED:
            return gate
        if not stated:
            key = "hasPriorPr" if len(term.abnormal) == 1 else "hasPriorDistribution"
            raise term.source.error(
                "has no prior", f"give it odb:{key}, its probability when no modelled cause is present"
            )
        if stated[0].predicate == ODB.hasTable and (gate := self._stated(term.node, ODB.gate)):
            raise gate.error("has both a gate and a table", "keep one")
        return stated[0]

    def build(self, node: int) -> tuple[Variable, Element]:
        (term, asset), name = self.copies[node], self.names[node]
        numbers = self._overrides.find(term, ODB.hasPriorPr, asset) or self._own_numbers(term)
        numbers = self._overrides.refined(term, numbers)
        causes: Sequence[Sequence[Cause]] = [links for _, links in sorted(self.causes[node].items())]
        if numbers.predicate == ODB.hasTable:
            causes = self._table(term, numbers).arrange(name, causes)
        # Assets of one type share one distribution, which is then built, checked and stored once.
        every_cause = tuple(chain.from_iterable(causes))
        key = (term, id(numbers), *map(len, causes), *[(cause.link, id(cause.strength)) for cause in every_cause])
        if (distribution := self._distributions.get(key)) is None:
            distribution = self._distributions[key] = self._distribution(term, numbers, causes)
        parents = tuple([links[0].name for links in causes])
        return (
            Variable(name, term.states, parents, distribution, term.normal),
            Element(name, term, asset, self._label(asset) if asset else "", numbers, every_cause),
        )

    def _distribution(self, term: Term, numbers: Statement, causes: Sequence[Sequence[Cause]]) -> Distribution:
        if numbers.predicate == ODB.hasTable:
            return self._table(term, numbers).build([links[0].link.cause for links in causes])
        return build_gate(self._plant.ontology, term, numbers, causes) if causes else Table(read_prior(term, numbers))
