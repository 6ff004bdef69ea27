"""Every variable's distribution and band, before and after some findings. It needs no faults or normal states."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from ontodbn.bayes import Findings
from ontodbn.compiler import Compiled
from ontodbn.compiler.bands import Band
from ontodbn.diagnosis.findings import Observations
from ontodbn.notebook import Rows, html
from ontodbn.wording import counted, percent

ROUND_OFF = 1e-9  # a score that is on a band's edge but for this lies in the band


@dataclass(frozen=True)
class Level:
    """Where one variable stands. `states` has each state's probability, in the listed order."""

    states: dict[str, float]
    bands: tuple[Band, ...]

    @property
    def score(self) -> float:
        """The expected place among the states, from 0 for the first to 1 for the last."""
        return sum(place * p for place, p in enumerate(self.states.values())) / max(len(self.states) - 1, 1)

    @property
    def band(self) -> str | None:
        return next((band.label for band in reversed(self.bands) if self.score >= band.start - ROUND_OFF), None)

    def to_dict(self) -> dict[str, Any]:
        return {"states": self.states, "score": self.score, "band": self.band}


@dataclass(frozen=True)
class Rating(Level):
    """A variable's level given the findings. `before` is its level given only those that the model itself states."""

    name: str
    label: str
    observed: bool
    before: Level
    standard_error: float  # the largest of any state's, before or after; 0 when exact

    @property
    def shift(self) -> float:
        """How much probability the findings moved from some states to others: the total variation distance."""
        return sum(abs(p - self.before.states[state]) for state, p in self.states.items()) / 2

    def to_dict(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in ("name", "label", "observed", "shift", "standard_error")}
        return own | super().to_dict() | {"before": self.before.to_dict()}


class Assessment(Mapping[str, Rating]):
    """Ratings by name: results first, then their causes level by level, and within a level the most moved first."""

    def __init__(self, model: Compiled, findings: Findings) -> None:
        self.model, seen, network = model, Observations(model, findings), model.network
        after = network.posteriors(seen.evidence)
        before = network.posteriors(model.standing) if findings else after
        ratings = [
            Rating(
                _normalised(after[element.name]),
                element.term.bands,
                element.name,
                element.label,
                node in seen,
                Level(_normalised(before[element.name]), element.term.bands),
                float(max(after.errors(node).max(), before.errors(node).max())),
            )
            for node, element in enumerate(model.elements)
        ]
        depths = _depths(network.children)
        order = sorted(range(len(ratings)), key=lambda node: (depths[node], -round(ratings[node].shift, 9)))
        self._ratings = {ratings[node].name: ratings[node] for node in order}
        self.findings = list(seen.values())
        self.log_evidence, self.exact = after.log_evidence, after.exact and before.exact

    def __getitem__(self, name: str) -> Rating:
        return self._ratings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ratings)

    def __len__(self) -> int:
        return len(self._ratings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "variables": [rating.to_dict() for rating in self.values()],
            "findings": [finding.to_dict() for finding in self.findings],
            "log_evidence": self.log_evidence,
            "exact": self.exact,
            "model": self.model.version,
        }

    def _repr_html_(self) -> str:
        def row(rating: Rating) -> list[str]:
            now, before = (
                ", ".join(f"{state} {percent(p)}" for state, p in level.states.items())
                + f" ({level.band})" * bool(level.band)
                for level in (rating, rating.before)
            )
            return [rating.label, now + " (observed)" * rating.observed, before]

        return html(
            f"{counted(len(self), 'variable')}, given {counted(len(self.findings), 'finding')}",
            None if self.exact else "Not exact: the figures are sampled.",
            Rows(["Variable", "Distribution", "Before the findings"], map(row, self.values())),
        )


def _normalised(states: dict[str, float]) -> dict[str, float]:
    """So that a certain state reads 100%, whatever the round-off."""
    total = sum(states.values())
    return {state: p / total for state, p in states.items()}


def _depths(children: list[list[int]]) -> dict[int, int]:
    """Each variable's longest way down to one that causes nothing."""
    depths: dict[int, int] = {}
    for node in TopologicalSorter(dict(enumerate(children))).static_order():
        depths[node] = max((depths[child] + 1 for child in children[node]), default=0)
    return depths
