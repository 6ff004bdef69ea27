"""Whether to trust a diagnosis: how badly the findings fit the model, and what would account for that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ontodbn.diagnosis.advice.inquiry import Inquiry
from ontodbn.diagnosis.advice.weights import MOST_FINDINGS
from ontodbn.diagnosis.findings import Finding
from ontodbn.wording import percent

# Assumed, since no model states them: that a finding is recorded at random, and that a cause is missing from the model.
WRONG_FINDING, MISSING_CAUSE = 0.01, 0.001
NOTABLE_CONFLICT = 1.0  # bits


@dataclass(frozen=True)
class Doubt:
    """`conflict` is log₂ of the findings' probabilities multiplied, over their joint (Jensen, 1990). Above 0 is odd."""

    conflict: float
    suspect_finding: Finding  # the one that the others make least likely
    wrong_probability: float
    outside_model: bool

    @property
    def text(self) -> str | None:
        """Nothing when there is no cause for doubt."""
        finding = f"{self.suspect_finding.label} being {self.suspect_finding.state}"
        remarks = {
            "The cause is probably not in the model.": self.outside_model,
            f"The findings fit the model badly (conflict {self.conflict:.1f} bits).": self.conflict > NOTABLE_CONFLICT,
        }
        if said := [remark for remark, holds in remarks.items() if holds]:
            said.append(f"The finding most likely to be wrong is {finding} ({percent(self.wrong_probability)}).")
        return " ".join(said) or None

    def to_dict(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in ("text", "conflict", "wrong_probability", "outside_model")}
        return own | {"suspect_finding": self.suspect_finding.name}


def assess_doubt(inquiry: Inquiry, abnormal: Sequence[int], suspects: Sequence[int], explained: bool) -> Doubt:
    """Doubt about the findings of an incident and of its machines. `explained` is whether a likely fault covers it."""
    model, space, weights = inquiry.model, inquiry.network.space, inquiry.seen.evidence.weights
    machines = {model.plant.machine(model.elements[node].asset) for node in abnormal}
    own = [node for machine in sorted(machines) for node in model.on_machine[machine] if node in inquiry.seen]
    related = list(dict.fromkeys([*abnormal, *inquiry.findings_around(suspects)]))
    kept = np.ones(len(weights))
    for span in map(space.span, own):
        kept[span] = weights[span]
    log_joint, priors = inquiry.network.log_weight(kept), model.priors
    alone = {node: math.log(priors.vector(node) @ weights[space.span(node)]) for node in own}
    conflict = (sum(alone.values()) - log_joint) / math.log(2)

    def wrong(node: int) -> float:
        seen = weights[space.span(node)]
        by_chance, by_model = WRONG_FINDING * seen.sum() / len(seen), inquiry.without(node, node) @ seen
        return float(by_chance / (by_chance + (1 - WRONG_FINDING) * by_model))

    chances = {node: wrong(node) for node in related[:MOST_FINDINGS]}
    likeliest = max(chances, key=lambda node: round(chances[node], 12))
    signs = [node for node in own if model.normal_slots[node] >= 0]
    several = len(set(signs) & set(inquiry.seen.abnormal)) > 1
    log_given = sum(alone[node] for node in own if node not in signs)
    unmodelled = several and not explained and _log_unmodelled(inquiry, signs) + log_given > log_joint
    return Doubt(conflict, inquiry.seen[likeliest], chances[likeliest], unmodelled or not suspects)


def _log_unmodelled(inquiry: Inquiry, nodes: Sequence[int]) -> float:
    """That an unknown cause is at work, and makes each variable abnormal with one chance that could be anything."""
    chances, logs, weights = (np.arange(200) + 0.5) / 200, np.zeros(200), inquiry.seen.evidence.weights
    for node in nodes:
        seen, normal = weights[inquiry.network.space.span(node)], weights[inquiry.model.normal_slots[node]]
        logs += np.log((1 - chances) * normal + chances * (seen.sum() - normal) / (len(seen) - 1))
    return float(np.logaddexp.reduce(logs) - math.log(200) + math.log(MISSING_CAUSE / (1 - MISSING_CAUSE)))
