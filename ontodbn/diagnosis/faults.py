"""Each fault's own probability, whatever the others are."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ontodbn.bayes import Posteriors
from ontodbn.diagnosis.hypotheses import ALMOST_CERTAIN, Scope


@dataclass(frozen=True, slots=True)
class FaultProbability:
    """The posterior probability that one fault is in any abnormal state, and of each of its states."""

    name: str
    label: str
    probability: float
    states: dict[str, float]
    suspect: bool
    standard_error: float = 0.0  # of a sampled probability

    def to_dict(self) -> dict[str, Any]:
        exact = {key: getattr(self, key) for key in ("name", "probability", "label", "states", "suspect")}
        return exact | ({"standard_error": self.standard_error} if self.standard_error else {})


def rank_faults(scope: Scope, posteriors: Posteriors, nodes: Iterable[int]) -> list[FaultProbability]:
    """These faults, likeliest first."""
    suspects, faults = set(scope.suspects), []
    for node in nodes:
        element = scope.seen.model.elements[node]
        states, normal = posteriors[element.name], element.term.normal or ""
        error = 0.0 if posteriors.exact else posteriors.standard_errors(element.name)[normal]
        chance = min(
            sum(p for state, p in states.items() if state != normal),
            ALMOST_CERTAIN if states[normal] or error else 1.0,
        )
        faults.append(FaultProbability(element.name, element.label, chance, states, node in suspects, error))
    return sorted(faults, key=lambda fault: -float(f"{fault.probability:.11e}"))
