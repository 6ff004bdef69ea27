"""What each variable of the network is, and the statements that it and its numbers came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from ontodbn.compiler.assets import Asset
from ontodbn.compiler.links import Link
from ontodbn.compiler.terms import Term
from ontodbn.ontology import Statement


class Cause(NamedTuple):
    """A link as laid between two variables. `strength` is the statement in force, which may be an override's."""

    name: str
    link: Link
    strength: Statement | None


@dataclass(frozen=True, slots=True)
class Element:
    """One variable: a term on an asset. `numbers` is the statement of its prior, table or ranked gate.

    `causes` follow the order of the variable's parents.
    """

    name: str
    term: Term
    asset: Asset
    asset_label: str
    numbers: Statement
    causes: tuple[Cause, ...]

    @property
    def kind(self) -> str:
        return self.term.kind

    @property
    def label(self) -> str:
        return f"{self.term.label} on {self.asset_label}" if self.asset_label else self.term.label

    def in_order_of(self, parents: Sequence[str]) -> Self:
        place = {name: k for k, name in enumerate(parents)}
        return replace(self, causes=tuple(sorted(self.causes, key=lambda cause: place.get(cause.name, 0))))

    @property
    def sources(self) -> list[Statement]:
        """Every statement behind the variable, its links and its numbers."""
        links = [statement for cause in self.causes for statement in (cause.link.source, cause.strength) if statement]
        return list(dict.fromkeys([self.term.source, self.numbers, *links]))
