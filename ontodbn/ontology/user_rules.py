"""The CONSTRUCT rules beside a model. They can name new things for ever, so they run within limits."""

import hashlib
import re
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import Future
from functools import cache
from typing import Any

from pyoxigraph import BlankNode, NamedNode, QueryTriples, Triple

from ontodbn.errors import ModelError, Problem, Problems
from ontodbn.ontology.checks import unknown_term
from ontodbn.ontology.graph import Ontology
from ontodbn.ontology.guard import RefusedError, bare, try_query
from ontodbn.ontology.loading import VOCABULARY
from ontodbn.ontology.namespaces import ODB, PREFIXES
from ontodbn.resources import ONTOLOGIES

# Each limit holds for one rule.
MOST_ROUNDS = 200
MOST_TRIPLES = 500_000
MOST_CHARACTERS = 100_000_000
MOST_SECONDS = 60


def acts_on_records(rule: str) -> bool:
    """Whether a rule names a term of stored diagnoses and cases. It then runs in the knowledge base alone."""
    names = re.findall(r"(?<![\w.-])(?:odb|prov):(\w+)", bare(rule)) + re.findall(rf"<{ODB.base}(\w+)>", rule)
    return not _record_terms().isdisjoint(names)


@cache
def _record_terms() -> set[str]:
    return {"generatedAtTime", *re.findall(r"(?m)^odb:(\w+) a ", (ONTOLOGIES / "records.ttl").read_text("utf-8"))}


class UserRules:
    """The sound rules by file, in the order of their names. One that passes a limit raises an error and is dropped."""

    def __init__(self, ontology: Ontology, problems: Problems) -> None:
        self._ontology, self._prefixes = ontology, ontology.prefixes | PREFIXES
        self._spent: dict[str, Counter[str]] = defaultdict(Counter)
        self.rules: dict[str, str] = {}
        for file in sorted(file for file in ontology.files if file.lower().endswith(".rq")):
            with problems:
                self.rules[file] = self._read(file)

    def _read(self, file: str) -> str:
        try:
            rule = self._ontology.files[file].decode("utf-8-sig")
            answer = try_query(rule, self._prefixes)
        except UnicodeError:
            raise ModelError(Problem(file, "the rule", "is not text in UTF-8", "save it as that")) from None
        except RefusedError as error:
            raise ModelError(Problem(file, "the rule", *error.args)) from None
        if not isinstance(answer, QueryTriples):
            remedy = "write it as one, or keep it apart from the model"
            raise ModelError(Problem(file, "the query", "is no CONSTRUCT rule, and is not applied", remedy, "warning"))
        if misspelt := [
            unknown_term(self._ontology, name, f"{file}, line {number}")
            for number, line in enumerate(bare(rule).split("\n"), 1)
            for name in re.findall(r"(?<![\w.-])odb:([A-Za-z0-9]+)", line)
            if self._ontology.file_of(NamedNode(ODB.base + name)) != VOCABULARY
        ]:
            raise ModelError(*misspelt)
        return rule

    def exhaust(self, file: str) -> bool:
        """Run a rule until it adds nothing, and say whether it added anything. Its statements count as the file's."""
        rule, spent = self.rules.pop(file), self._spent[file]
        before = spent["rounds"]
        while added := self._ontology.add(_named_by_content(self._ontology, self._run(file, rule)), file):
            spent.update(rounds=1, triples=added)
            if spent["rounds"] > MOST_ROUNDS or spent["triples"] > MOST_TRIPLES:
                message = f"does not come to an end within {MOST_ROUNDS} rounds and {MOST_TRIPLES:,} triples"
                raise ModelError(Problem(file, "the rule", message, "keep it from matching what it has itself made"))
        self.rules[file] = rule
        return spent["rounds"] > before

    def _run(self, file: str, rule: str) -> list[Triple]:
        """Oxigraph cannot cancel a query, so it runs in a thread that can be left behind."""
        result, spent, start = Future[list[Triple]](), self._spent[file], time.monotonic()
        threading.Thread(target=self._construct, args=(rule, result), daemon=True).start()
        try:
            return result.result(MOST_SECONDS - spent["milliseconds"] / 1000)
        except TimeoutError:
            message, remedy = f"takes over {MOST_SECONDS} seconds", "join its patterns by shared variables"
        except RefusedError as error:
            message, remedy = error.args
        finally:
            spent["milliseconds"] += round((time.monotonic() - start) * 1000)
        raise ModelError(Problem(file, "the rule", message, remedy))

    def _construct(self, rule: str, result: Future[list[Triple]]) -> None:
        triples: list[Triple] = []
        try:
            answer, characters = self._ontology.store.query(rule, prefixes=self._prefixes), 0
            assert isinstance(answer, QueryTriples)
            for triple in answer:
                triples.append(triple)
                if len(triples) > MOST_TRIPLES or (characters := characters + len(str(triple))) > MOST_CHARACTERS:
                    limits = f"{MOST_TRIPLES:,} triples or {MOST_CHARACTERS:,} characters"
                    raise RefusedError(f"makes over {limits}", "narrow its WHERE clause")
        except Exception as error:
            answer = None  # an answer may be freed only by the thread that made it
            result.set_exception(error)
        else:
            result.set_result(triples)


def _named_by_content(ontology: Ontology, triples: list[Triple]) -> list[Triple]:
    """A template's blank nodes are new in each run. Named by all that is said of them, they are added only once."""

    @cache
    def is_new(node: BlankNode) -> bool:
        find = ontology.store.quads_for_pattern
        return not any(find(node, None, None)) and not any(find(None, None, node))

    around: dict[Any, list[tuple[str, Any]]] = defaultdict(list)
    for triple in triples:
        for node, way, other in ((triple.subject, ">", triple.object), (triple.object, "<", triple.subject)):
            if isinstance(node, BlankNode) and is_new(node):
                around[node].append((f"{way}{triple.predicate}", other))
    # Each solution's nodes are refined on their own, so that a name never depends on what else matched.
    names: dict[Any, Any] = {}
    for start in around:
        group = [] if start in names else [start]
        for node in group:
            group += {other for _, other in around[node] if other in around} - set(group)
        own = dict.fromkeys(group, "")
        for _ in group:
            said = {node: sorted(f"{edge} {own.get(other, other)}" for edge, other in around[node]) for node in group}
            own = {node: hashlib.sha256(repr(said[node]).encode()).hexdigest()[:32] for node in group}
        names |= {node: BlankNode(f"r{name}") for node, name in own.items()}
    return [Triple(names.get(t.subject, t.subject), t.predicate, names.get(t.object, t.object)) for t in triples]
