"""How much each finding counts: for or against a fault, and between two hypotheses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ontodbn.diagnosis.advice.inquiry import Inquiry
from ontodbn.diagnosis.findings import Finding
from ontodbn.wording import odds, percent

MOST_FINDINGS = 40  # weighed for one question, since each takes a query
FAINT = 1.05  # a factor nearer to one than this is not worth a mention


@dataclass(frozen=True)
class Weight:
    """A fault's probability with every finding, and with all but this one."""

    fault: str
    finding: Finding
    probability: float
    without: float

    @property
    def text(self) -> str:
        verb = "raises" if self.probability > self.without else "lowers"
        change = f"from {percent(self.without)} to {percent(self.probability)}"
        return f"{self.finding.label} being {self.finding.state} {verb} it {change}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "fault": self.fault,
            "finding": self.finding.name,
            "probability": self.probability,
            "without": self.without,
        }


def weigh(inquiry: Inquiry, fault: int, rivals: Sequence[int]) -> list[Weight]:
    """The findings that move a fault, most first: its own, then those of the `rivals` that could explain it away."""
    nodes = list(dict.fromkeys([*inquiry.findings_around([fault]), *inquiry.findings_around(rivals)]))[:MOST_FINDINGS]
    name, chance = inquiry.model.elements[fault].name, inquiry.chance(fault)
    weights = (Weight(name, inquiry.seen[node], chance, inquiry.chance(fault, without=node)) for node in nodes)
    moving = (weight for weight in weights if abs(weight.without - chance) > 1e-9)
    return sorted(moving, key=lambda weight: -round(abs(weight.without - chance), 12))


@dataclass(frozen=True)
class Contest:
    """Why one hypothesis beats another. A factor is their odds, divided by what those would be without that finding."""

    odds: float
    prior_odds: float  # without any of the findings that tell them apart
    factors: list[tuple[Finding, float]]

    @property
    def text(self) -> str:
        def side(ratio: float) -> str:
            return f"the first by {odds(ratio, 1)}" if ratio >= 1 else f"the second by {odds(1, ratio)}"

        reasons = [f"{each.label} being {each.state} favours {side(factor)}" for each, factor in self.factors[:3]]
        even = 1 / FAINT < self.prior_odds < FAINT
        reasons += [] if even else [f"the priors favour {side(self.prior_odds)}"]
        decided = "; ".join(reasons) if self.factors else "no single finding tells them apart"
        return f"The first hypothesis beats the second by {odds(self.odds, 1)}: {decided}."

    def to_dict(self) -> dict[str, Any]:
        factors = {finding.name: factor for finding, factor in self.factors}
        return {"text": self.text, "odds": self.odds, "prior_odds": self.prior_odds, "factors": factors}


def contest(inquiry: Inquiry, suspects: Sequence[int], first: set[int], second: set[int]) -> Contest:
    log_weights = inquiry.log_weights(suspects, [first, second])

    def ratio(*left_out: int) -> float:
        logs = log_weights(*left_out)
        return math.exp(max(min(logs[0] - logs[1], 700), -700))

    nodes, overall = inquiry.findings_around(first ^ second), ratio()
    factors = ((inquiry.seen[node], overall / ratio(node)) for node in nodes[:MOST_FINDINGS])
    telling = [pair for pair in factors if not 1 / FAINT < pair[1] < FAINT]
    telling.sort(key=lambda pair: -round(abs(math.log(pair[1])), 9))
    return Contest(overall, ratio(*nodes), telling)
