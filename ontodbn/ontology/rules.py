"""Run the bundled rules, and then the user's, until nothing new follows.

A rule that applies to every asset leaves out what is already known, since returning a triple is slow.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle

from pyoxigraph import NamedNode, QueryTriples

from ontodbn.errors import Problems
from ontodbn.ontology.graph import Ontology
from ontodbn.ontology.namespaces import OWL, PREFIXES
from ontodbn.ontology.queries import Query, bundled
from ontodbn.ontology.user_rules import UserRules, acts_on_records

LONGEST_CHAIN = 100  # properties; Oxigraph recurses once for each


def apply_rules(ontology: Ontology, problems: Problems) -> None:
    """Each of the user's rules sees all that follows from the axioms, and from the rules before it."""
    rules = [*_chains(ontology), *bundled("infer")]
    _saturate(ontology, rules)
    users, added = UserRules(ontology, problems), True
    while added:
        added = False
        for file in [file for file, rule in users.rules.items() if not acts_on_records(rule)]:
            with problems:
                if users.exhaust(file):
                    _saturate(ontology, rules)
                    added = True


def _saturate(ontology: Ontology, rules: Sequence[Query]) -> None:
    """These rules name no new things, so they come to an end. One with `repeat: no` finds all its triples at once."""
    idle, turns = 0, cycle(rules)
    while idle < len(rules):
        rule, idle = next(turns), idle + 1
        if rule.concerns(ontology):
            triples = ontology.store.query(rule.text, prefixes=PREFIXES)
            assert isinstance(triples, QueryTriples)
            if ontology.add(triples, rule.file, inferred=True):
                idle = int(rule.header.get("repeat") == "no")


def chain_path(ontology: Ontology, steps: Sequence[NamedNode]) -> str | None:
    """A chain of properties as a SPARQL path, or None when it cannot be one."""
    path = []
    for step in steps:
        named = [step] if isinstance(step, NamedNode) else ontology.objects(step, OWL.inverseOf)
        if not named or not isinstance(named[0], NamedNode):
            return None
        path.append(f"{'' if named[0] == step else '^'}{named[0]}")
    return "/".join(path) if 0 < len(path) <= LONGEST_CHAIN else None


def _chains(ontology: Ontology) -> Iterator[Query]:
    """A rule for each property chain. No one query can follow a list of any length."""
    for implied, steps in ontology.pairs(OWL.propertyChainAxiom):
        if isinstance(implied, NamedNode) and (path := chain_path(ontology, ontology.items(steps))):
            statement = f"{{ ?first {implied} ?last }}"
            rule = f"CONSTRUCT {statement} WHERE {{ ?first {path} ?last FILTER NOT EXISTS {statement} }}"
            yield Query("a property chain", rule, {})
