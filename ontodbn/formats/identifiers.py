"""Legal identifiers for formats that cannot spell every name, and the properties that bring the names back."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

from ontodbn.formats.document import Node

PROPERTY = "ontodbn_"  # starts the name of each property of ours


def identifiers(names: Iterable[str], legal: str) -> dict[str, str]:
    """A distinct identifier for each name. One that matches `legal` stays as it is."""
    kept = {name: re.fullmatch(legal, name, re.ASCII) is not None for name in names}
    taken = {name for name in kept if kept[name]}
    found, tries = {}, dict[str, int]()
    for name in kept:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W+", "_", plain.replace("<", "lt_").replace(">", "gt_")).strip("_")
        candidate = stem = stem if stem[:1].isalpha() and re.fullmatch(legal, stem) else f"x{stem}"
        while not kept[name] and candidate in taken:
            tries[stem] = tries.get(stem, 1) + 1
            candidate = f"{stem}_{tries[stem]}"
        found[name] = name if kept[name] else candidate
        taken.add(found[name])
    return found


class Spelling:
    """The identifiers of some nodes and of their states."""

    def __init__(self, nodes: Sequence[Node], legal_name: str, legal_state: str) -> None:
        self.names = identifiers((node.variable.name for node in nodes), legal_name)
        spelt = cache(identifiers)
        self.states = {node.variable.name: spelt(node.variable.states, legal_state) for node in nodes}

    def facts(self, node: Node) -> dict[str, str]:
        """All that is known of a node beside its identifiers and numbers."""
        name, states = node.variable.name, self.states[node.variable.name]
        facts = {
            "name": name if self.names[name] != name else "",
            "label": node.label,
            "comment": node.comment,
            "role": node.role,
            "normal": states.get(node.variable.normal or "", ""),
            "observed": states.get(node.observed, ""),
            **{f"state_{spelt}": state for state, spelt in states.items() if spelt != state},
        }
        return {key: value for key, value in facts.items() if value}
