"""What rules derive from the records. It is withdrawn and derived again when they change."""

import re
from collections.abc import Callable, Iterable, Mapping

from pyoxigraph import NamedNode, Quad, Store, Triple

from ontodbn.errors import KnowledgeBaseError, ModelError, Problems
from ontodbn.ontology import PREFIXES, Ontology, Value
from ontodbn.ontology.loading import VOCABULARY
from ontodbn.ontology.user_rules import UserRules, acts_on_records
from ontodbn.resources import KB


class _Layer(Ontology):
    """One set of rules with what they have added to the store, in the shape that `UserRules` works on."""

    def __init__(self, store: Store, files: Mapping[str, bytes], prefixes: Mapping[str, str]) -> None:
        super().__init__()
        self.store, self.files, self.prefixes = store, dict(files), dict(prefixes)
        self.rules = UserRules(self, Problems()).rules
        self.reads = [_reads(rule, self.prefixes | PREFIXES) for rule in self.rules.values()]
        self.added, self.stale = set[Quad](), True

    def file_of(self, subject: Value) -> str:
        return VOCABULARY  # the rules' terms were checked with their model

    def add(self, triples: Iterable[Triple | Quad], source: str, *, inferred: bool = False) -> int:
        quads = {Quad(triple.subject, triple.predicate, triple.object) for triple in triples} - self.added
        self.store.extend(new := [quad for quad in quads if quad not in self.store])
        self.added.update(new)
        return len(new)

    def derive(self, on_stage: Callable[[str], None]) -> None:
        rules, again = UserRules(self, Problems()), True
        while again:
            again = False
            for file in list(rules.rules):
                on_stage(f"The rule {file}")
                again |= rules.exhaust(file)
        self.stale = False


def _reads(rule: str, prefixes: Mapping[str, str]) -> set[NamedNode] | None:
    """The predicates in a rule's `# reads:` line. Without one, it may read anything."""
    names = [name.partition(":") for line in re.findall(r"(?m)^# reads: (.+)$", rule) for name in line.split()]
    try:
        return {NamedNode(prefixes[prefix] + name) for prefix, _, name in names} or None
    except (KeyError, ValueError):
        return None


class Derived:
    """The bundled rules come first, and then each model's, which see what those before them derived."""

    def __init__(self, store: Store) -> None:
        self._store, self._layers, self.quads = store, list[_Layer](), set[Quad]()

    def include(self, files: Mapping[str, bytes], prefixes: Mapping[str, str]) -> None:
        """Add a model's rules, unless all of them did their work when it was loaded."""
        if not self._layers:
            bundled = {f"kb/rules/{path.name}": path.read_bytes() for path in (KB / "rules").glob("*.rq")}
            self._layers.append(_Layer(self._store, bundled, {}))
        if any(map(acts_on_records, (layer := _Layer(self._store, files, prefixes)).rules.values())):
            self._layers.append(layer)

    @property
    def has_users_rules(self) -> bool:
        return len(self._layers) > 1

    def notice(self, added: set[Quad], removed: set[Quad]) -> None:
        changed = (
            {quad.predicate for quad in added | removed} if not all(each.stale for each in self._layers) else set()
        )
        self.quads -= added
        for layer in self._layers:
            layer.added -= added  # now stated, and not to be withdrawn
            layer.stale |= any(changed if reads is None else changed & reads for reads in layer.reads)

    def update(self, on_stage: Callable[[str], None]) -> None:
        first = next((number for number, layer in enumerate(self._layers) if layer.stale), None)
        if first is None:
            return
        for layer in self._layers[first:]:
            while layer.added:
                self._store.remove(layer.added.pop())
        try:
            for layer in self._layers[first:]:
                layer.derive(on_stage)
        except ModelError as error:
            raise KnowledgeBaseError(f"No query can be answered until the model is put right. {error}") from None
        self.quads = {quad for layer in self._layers for quad in layer.added}
