"""Fault modes as directions, and which of them an episode fits."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ontodbn.errors import QueryError
from ontodbn.jit import Array
from ontodbn.kb import KnowledgeBase
from ontodbn.learn.discovery.cases import from_cases
from ontodbn.learn.discovery.clustering import unit
from ontodbn.learn.discovery.episodes import Episodes, Normal, Scale, from_table
from ontodbn.ontology import ODB, Statement, local_name, read_ontology
from ontodbn.wording import listing, printable

if TYPE_CHECKING:
    from ontodbn.learn.discovery.episodes import Tables

LEAST_KNOWN = 0.5  # of a signature's squared length; an episode that shows less of it counts as less similar
LEADING_SHARE, MOST_LEADING = 0.9, 6


def unseen(share: float) -> None:
    pass


@dataclass(frozen=True)
class Mode:
    name: str
    signature: dict[str, float]  # a direction of length 1, its largest parts first
    least_similarity: float  # the cosine from which an episode belongs
    members: tuple[str, ...] = ()  # case numbers, or rows' names or numbers

    @property
    def leading(self) -> list[str]:
        """The signs that make up most of the signature."""
        shares = np.cumsum(np.square(list(self.signature.values())))
        return list(self.signature)[: min(int(shares.searchsorted(LEADING_SHARE)) + 1, MOST_LEADING)]

    @property
    def label(self) -> str:
        return listing([in_words(sign, self.signature[sign]) for sign in self.leading])


def in_words(sign: str, deviation: float) -> str:
    words = sign.removesuffix("=present") if "=" in sign else f"{sign} {'high' if deviation > 0 else 'low'}"
    return printable(words)


class Assignment(NamedTuple):
    episode: str
    mode: str | None  # None when it is normal, or fits no mode
    similarity: float  # the cosine with its mode, or else with the nearest
    abnormal: bool


def similarities(deviations: Array, directions: Array) -> Array:
    """Cosines as [episode, direction], each over the signs that the episode has."""
    known = np.sqrt(np.maximum(~np.isnan(deviations) @ directions.T**2, LEAST_KNOWN))
    return np.asarray(np.clip(unit(np.nan_to_num(deviations)) @ directions.T / known, -1, 1))


def nearest(cosines: Array, least: Array) -> Array:
    """Each episode's most similar mode among those that admit it, or -1."""
    return np.where((fits := cosines >= least).any(1), np.where(fits, cosines, -2).argmax(1), -1)


@dataclass(frozen=True)
class Modes:
    modes: list[Mode]
    normal: Normal | None  # None for modes of cases

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "Modes":
        """From saved drafts, under the names that they have now."""
        ontology = read_ontology([path])
        modes = [
            Mode(
                local_name(node),
                _signature(ontology.required(node, ODB.hasSignature)),
                ontology.required(node, ODB.leastSimilarity).number("the least similarity", -1, 1),
            )
            for node, _ in ontology.pairs(ODB.hasSignature)
        ]
        if not modes:
            raise QueryError(f"{path}: the file holds no modes; name one that `ontodbn learn modes` wrote.")
        normals = [
            Normal(
                _normal_columns(ontology.required(node, ODB.hasNormalTable)),
                ontology.required(node, ODB.normalRadius).number("the radius", 0),
            )
            for node, _ in ontology.pairs(ODB.hasNormalTable)
        ]
        if len(normals) > 1:
            raise QueryError(f"{path}: the modes come from several tables; keep each table's in a file of its own.")
        return Modes(modes, next(iter(normals), None))

    def assign(
        self, source: "KnowledgeBase | Tables", name: str | None = None, on_progress: Callable[[float], None] = unseen
    ) -> list[Assignment]:
        """The mode of each row of a table, or of each unexplained case. `name` is the column that names the rows."""
        if isinstance(source, KnowledgeBase) == bool(self.normal):
            kind = "table" if self.normal else "knowledge base"
            raise QueryError(f"These modes were found in a {kind}; give a {kind} to assign.")
        if isinstance(source, KnowledgeBase):
            return self._assign(from_cases(source, on_progress))
        return self._assign(from_table(source, self.normal, name=name))

    def _assign(self, episodes: Episodes) -> list[Assignment]:
        signs = list(dict.fromkeys([*episodes.signs, *(sign for mode in self.modes for sign in mode.signature)]))
        deviations = np.pad(episodes.deviations, ((0, 0), (0, len(signs) - len(episodes.signs))))
        cosines = similarities(deviations, np.array([[m.signature.get(s, 0.0) for s in signs] for m in self.modes]))
        abnormal, names = episodes.abnormal, [*(mode.name for mode in self.modes), None]
        places = np.where(abnormal, nearest(cosines, np.array([mode.least_similarity for mode in self.modes])), -1)
        best = np.where(places < 0, cosines.max(1), cosines[np.arange(len(places)), places])
        return list(map(Assignment, episodes.names, [names[k] for k in places], best.tolist(), abnormal.tolist()))


def _body(table: Statement, *headings: str) -> list[list[str]]:
    header, *rows = table.rows()
    if tuple(header) != headings or not rows:
        raise table.error("has a table of another shape", f"give rows under the header {', '.join(headings)}")
    return rows


def _signature(table: Statement) -> dict[str, float]:
    weights = {sign: table.number("a weight", text=text) for sign, text in _body(table, "sign", "weight")}
    return dict(zip(weights, unit(np.array(list(weights.values()))).tolist()))


def _normal_columns(table: Statement) -> dict[str, Scale]:
    return {
        column: Scale(table.number("a centre", text=centre), table.number("a spread", 1e-300, text=spread), stated)
        for column, centre, spread, stated in _body(table, "column", "centre", "spread", "unit")
    }
