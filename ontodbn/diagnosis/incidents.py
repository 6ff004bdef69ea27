"""An incident: abnormal findings, their alternative explanations, and what to make of them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ontodbn.bayes.parts import Part, combine
from ontodbn.diagnosis.advice.doubt import Doubt, assess_doubt
from ontodbn.diagnosis.advice.inquiry import Inquiry
from ontodbn.diagnosis.advice.recommendation import Advice
from ontodbn.diagnosis.advice.troubleshooting import Plan, Prices, plan_troubleshooting
from ontodbn.diagnosis.advice.weights import Contest, Weight, contest, weigh
from ontodbn.diagnosis.findings import Finding
from ontodbn.diagnosis.hypotheses import ALMOST_CERTAIN, NO_FAULT, Hypothesis, Scope
from ontodbn.ontology import ODB
from ontodbn.wording import listing, percent

MOST_WEIGHED, MOST_WORLDS = 4, 16  # faults of the best hypothesis; hypotheses to troubleshoot among


class Incident:
    """Abnormal findings with their alternatives, whose probabilities are summed over everything else in the plant."""

    def __init__(self, scope: Scope, parts: Sequence[Part], top: int, inquiry: Inquiry) -> None:
        self.scope, self._parts, self._top, self._inquiry = scope, parts, top, inquiry
        log_healthy = sum(part.log_reference for part in parts)
        self.fault_probability = 1.0 if math.isinf(log_healthy) else min(abs(math.expm1(log_healthy)), ALMOST_CERTAIN)
        self.missed = max((math.exp(part.log_unexplored) for part in parts), default=0.0)
        self.standard_error = parts[0].errors[-1] if parts and parts[0].errors else 0.0  # of the fault probability

    def __repr__(self) -> str:
        return f"<Incident: {self.conclusion}>"

    @property
    def findings(self) -> list[Finding]:
        return [self.scope.seen[node] for node in self.scope.abnormal]

    @property
    def suspects(self) -> list[str]:
        return [self.scope.seen.model.elements[node].name for node in self.scope.suspects]

    @property
    def machines(self) -> list[str]:
        """The topmost equipment on which the findings were made."""
        model = self.scope.seen.model
        return list(
            filter(None, dict.fromkeys(model.plant.machine(model.elements[n].asset) for n in self.scope.abnormal))
        )

    @cached_property
    def _ranked(self) -> list[Hypothesis]:
        """The best hypotheses, two at least so that one of them names a fault. Ties follow the model's order."""
        parts, elements, top = self._parts, self.scope.seen.model.elements, max(self._top, 2)

        def faulty(place: int, row: int) -> set[int]:
            return {node for node, state in zip(parts[place].nodes, parts[place].states[row]) if state}

        best, ranked = set[int]().union(*(faulty(place, 0) for place in range(len(parts)))), []
        for choice in combine(parts, top):
            nodes = best
            for place, row in choice.departures.items():
                nodes = nodes - faulty(place, 0) | faulty(place, row)
            ranked.append((-choice.log_probability, sorted(nodes), choice.ties, choice.standard_error(parts)))
        return [
            Hypothesis(
                tuple(elements[node].name for node in nodes),
                min(math.exp(-loss), ALMOST_CERTAIN if len(ranked) > 1 else 1.0),
                ties,
                listing([elements[node].label for node in nodes]) or NO_FAULT,
                error,
                self.scope,
            )
            for loss, nodes, ties, error in sorted(ranked)[:top]
        ]

    @property
    def hypotheses(self) -> list[Hypothesis]:
        return self._ranked[: self._top]

    @property
    def best_fault(self) -> Hypothesis | None:
        """The likeliest hypothesis that names a fault."""
        return next((hypothesis for hypothesis in self._ranked if hypothesis.faults), None)

    @property
    def conclusion(self) -> str:
        """Leads with the chance of any fault, because "none" can rank first while some fault is all but certain."""
        chance = percent(self.fault_probability)
        if (best := self.best_fault) is None:
            return "No modelled fault can account for these findings."
        tie = f", tied with {best.ties} more" if best.ties else ""
        likeliest = f"{best.label} ({percent(best.probability)}{tie})"
        if self.fault_probability < 0.5:
            return f"A fault is only {chance} likely, so: {NO_FAULT}. If there is one, it is most likely {likeliest}."
        return f"A fault is {chance} likely. The best explanation is {likeliest}."

    def _nodes(self, hypothesis: Hypothesis | None) -> list[int]:
        return [self._inquiry.network.index[name] for name in (hypothesis.faults if hypothesis else ())]

    @cached_property
    def _nearby(self) -> Inquiry:
        return self._inquiry.around(self.scope.abnormal, self.scope.suspects)

    @cached_property
    def weights(self) -> list[Weight]:
        """What each finding does to each fault of the best explanation."""
        faults = self._nodes(self.best_fault)[:MOST_WEIGHED]
        return [weight for fault in faults for weight in weigh(self._nearby, fault, self.scope.suspects)]

    @cached_property
    def contest(self) -> Contest | None:
        """Why the first hypothesis beats the second, unless they tie or there is no second."""
        if len(rivals := self._ranked[:2]) < 2 or rivals[0].ties:
            return None
        first, second = (set(self._nodes(each)) for each in rivals)
        return contest(self._nearby, self.scope.suspects, first, second)

    @cached_property
    def doubt(self) -> Doubt:
        explained = self.fault_probability >= 0.5 and not (self.best_fault and self.best_fault.unexplained)
        return assess_doubt(self._nearby, self.scope.abnormal, self.scope.suspects, explained)

    @cached_property
    def advice(self) -> Advice:
        """The next check and the action."""
        likely = self._nodes(self.best_fault) if self.fault_probability >= 0.5 else []
        return Advice(self._nearby, self.scope.abnormal, self.scope.suspects, likely)

    def troubleshoot(self, prices: Prices | None = None) -> Plan:
        """An order of checks and repairs, supposing that one of the likeliest sets of faults is really there."""
        inquiry, scope = self._inquiry, self.scope
        parts = inquiry.network.rank_abnormal(
            inquiry.seen.evidence, scope.suspects, MOST_WORLDS + 1, inquiry.posteriors, False
        )
        hypotheses = Incident(scope, parts, MOST_WORLDS + 1, inquiry).hypotheses
        worlds = {frozenset(self._nodes(each)): each.probability for each in hypotheses if each.faults}
        return plan_troubleshooting(self._nearby, scope.abnormal, scope.suspects, worlds, prices or Prices())

    @cached_property
    def plan(self) -> Plan | None:
        """The troubleshooting order, where a fault is likely and the model prices a repair for every suspect."""
        model = self._inquiry.model
        actions = model.tasks.serving(ODB.fixes, self.scope.suspects, model.elements)
        priced = {node for action in actions if action.cost is not None for node in action.nodes}
        return self.troubleshoot() if self.fault_probability >= 0.5 and priced == set(self.scope.suspects) else None

    def support(self) -> dict[str, Any]:
        """The decision support, as `to_dict` gives the rest."""
        parts = {"contest": self.contest, "doubt": self.doubt, "advice": self.advice, "plan": self.plan}
        weights = [weight.to_dict() for weight in self.weights]
        return {"weights": weights} | {key: part.to_dict() if part else None for key, part in parts.items()}

    def to_dict(self) -> dict[str, Any]:
        return {
            "conclusion": self.conclusion,
            "fault_probability": self.fault_probability,
            "machines": self.machines,
            "findings": [finding.name for finding in self.findings],
            "suspects": self.suspects,
            "hypotheses": [hypothesis.to_dict() for hypothesis in self.hypotheses],
        } | ({"fault_probability_standard_error": self.standard_error} if self.standard_error else {})
