"""The one result object. The terminal, JSON and RDF are views of it."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import asdict
from functools import cached_property
from typing import Any, Literal

from ontodbn.bayes import Findings
from ontodbn.bayes.network import checked_top
from ontodbn.bayes.parts import Part
from ontodbn.diagnosis.advice import whatif
from ontodbn.diagnosis.advice.checks import Check
from ontodbn.diagnosis.advice.inquiry import Constraints, Inquiry
from ontodbn.diagnosis.advice.sensitivity import Sensitivity
from ontodbn.diagnosis.advice.troubleshooting import Plan, Prices, plan_for_one_fault
from ontodbn.diagnosis.advice.weights import Weight, weigh
from ontodbn.diagnosis.advice.whatif import Forecast
from ontodbn.diagnosis.faults import FaultProbability, rank_faults
from ontodbn.diagnosis.findings import Finding, Observations
from ontodbn.diagnosis.grouping import find_foreground, find_scope, parts_by_incident, split_scope
from ontodbn.diagnosis.hypotheses import NO_FAULT, Hypothesis
from ontodbn.diagnosis.incidents import Incident
from ontodbn.diagnosis.inference import Solution
from ontodbn.errors import QueryError, sentence_end, suggest
from ontodbn.notebook import Rows, html
from ontodbn.wording import counted, listing, percent

MOST_NAMED = 4  # incidents in a conclusion
MOST_ADVISED = 10  # incidents whose decision support goes into a view unasked


class Diagnosis:
    """What a model makes of some findings. Hypotheses and reasons are worked out when first asked for."""

    def __init__(
        self, seen: Observations, solution: Solution, asset: str | None, top: int, limits: Constraints | None = None
    ) -> None:
        self._limits, self._advising = limits or Constraints(), True
        self.focus: frozenset[str] | None = None
        self.model, self.asset, self._seen, self._top = seen.model, asset, seen, checked_top(top)
        self._scope, self._solution, self.posteriors = find_scope(seen, asset), solution, solution.posteriors
        self.log_evidence = self.posteriors.log_evidence
        self.row = seen.sensing.rows_before + seen.row + 1 if seen.sensing else None
        self.time = seen.time

    def __repr__(self) -> str:
        return f"<Diagnosis: {self.conclusion}>"

    @cached_property
    def _inquiry(self) -> Inquiry:
        return Inquiry(self._seen, self._solution.network, self.posteriors, self._limits)

    def _rank(self, suspects: list[int]) -> list[Part]:
        return self._solution.rank(self._scope, suspects, max(self._top, 2))

    @cached_property
    def _parts(self) -> list[Part]:
        return self._rank(self._scope.suspects)

    @cached_property
    def _whole(self) -> Incident:
        return Incident(self._scope, self._parts, self._top, self._inquiry)

    @property
    def hypotheses(self) -> list[Hypothesis]:
        """The likeliest sets of faulty suspects, over all incidents at once. None without an abnormal finding."""
        return self._whole.hypotheses if self._scope.abnormal else []

    @cached_property
    def incidents(self) -> list[Incident]:
        """The groups of abnormal findings that share no suspect, the likeliest to hide a fault first."""
        if len(scopes := split_scope(self._scope)) == 1:
            return [self._whole]
        parts = parts_by_incident(scopes, self._parts, self._rank)
        incidents = (Incident(scope, own, self._top, self._inquiry) for scope, own in zip(scopes, parts))
        return sorted(incidents, key=lambda incident: -round(incident.fault_probability, 12))

    @property
    def fault_probability(self) -> float:
        """The probability that at least one suspect is faulty."""
        return self._whole.fault_probability

    @property
    def exact(self) -> bool:
        return self.caveat is None

    @cached_property
    def caveat(self) -> str | None:
        """Why the result is not exact, and how far it may be off."""
        method, views, doubts = self._solution.method, (self._whole, *self.incidents), []
        if method.name == "clusters":
            doubts.append(f"links weaker than {method.weak_link:g} were replaced by their average effect")
        errors = [view.standard_error for view in views] + [h.standard_error for v in views for h in v.hypotheses]
        if not self.posteriors.exact:
            errors += [fault.standard_error for fault in self.faults]
        if max(errors):
            doubts.append(f"the figures are sampled, with standard errors of up to {max(errors):.2g}")
        if method.name == "greedy" or any(view.missed for view in views):
            search = "the greedy cover" if method.name == "greedy" else "the search stopped at its budget, and"
            doubts.append(f"{search} may have missed a hypothesis of up to {percent(max(v.missed for v in views))}")
        return f"{'; '.join(doubts)}." if doubts else None

    @cached_property
    def faults(self) -> list[FaultProbability]:
        """Every fault in the model, or in those of its parts that were diagnosed, likeliest first."""
        return rank_faults(self._scope, self.posteriors, self.model.faults)

    @cached_property
    def nearby_faults(self) -> list[FaultProbability]:
        """The suspects, and the other faults of the machines that have findings, or of those in focus."""
        model = self.model
        machines = {model.machines[node] for node in self._seen} if self.focus is None else self.focus
        near = (node for machine in machines for node in model.on_machine[machine])
        nodes = sorted({*self._scope.suspects, *filter(model.faults.__contains__, near)})
        return rank_faults(self._scope, self.posteriors, nodes)

    @property
    def findings(self) -> list[Finding]:
        return list(self._seen.values())

    def focused_on(self, machines: Iterable[str] | None) -> "Diagnosis":
        """The same diagnosis, to be stored as news of these machines and of those in any incident, or of all."""
        troubled = (self.model.machines[node] for node in (*self._seen.abnormal, *self._scope.suspects))
        focused, known = copy(self), self.model.on_machine.keys()
        focus = known if machines is None else known & {*machines, *troubled}
        focused.focus = None if focus == known else frozenset(focus)
        for narrowed in ("foreground", "background", "nearby_faults"):
            vars(focused).pop(narrowed, None)
        return focused

    @cached_property
    def foreground(self) -> list[Finding]:
        """The findings that are stored in full. Without a focus, that is all of them."""
        if self.focus is None:
            return self.findings
        return [self._seen[node] for node in find_foreground(self._scope, self.focus)]

    @cached_property
    def background(self) -> Findings:
        """The others, of which only the evidence is stored."""
        if self.focus is None:
            return {}
        names = {each.name for each in self.foreground}
        return {name: each for name, each in self._seen.given.items() if each is not None and name not in names}

    @property
    def observations(self) -> Observations:
        return self._seen

    def finding(self, name: str) -> Finding:
        return self._seen[self.model.network.index[name]]

    @property
    def unknown(self) -> dict[str, str]:
        """The variables whose readings were missing, bad or not valid, each with the reason."""
        return self._seen.unknown

    @property
    def conclusion(self) -> str:
        if not self._scope.abnormal:
            where = f" on {self.asset}" if self.asset else ""
            doubt = f" The readings cannot settle {counted(len(self.unknown), 'symptom')}." if self.unknown else ""
            return (f"No finding{where} is abnormal." if self._seen else "There are no findings.") + doubt
        if len(self.incidents) == 1:
            return self._whole.conclusion
        chance, best = percent(self.fault_probability), (each.best_fault for each in self.incidents)
        named = [f"{each.label} ({percent(each.probability)})" for each in best if each]
        incidents = f"{len(self.incidents)} separate incidents"
        if self.fault_probability < 0.5:
            return f"A fault is only {chance} likely, over {incidents}, so: {NO_FAULT}."
        shown = named[:MOST_NAMED] + [f"and {len(named) - MOST_NAMED} more"] * (len(named) > MOST_NAMED)
        return f"A fault is {chance} likely. In {incidents}, the best explanations are {'; '.join(shown)}."

    @property
    def advised(self) -> list[Incident]:
        """The incidents that views give decision support for. It takes many queries, so none when those are sampled."""
        return self.incidents[:MOST_ADVISED] if self._advising and self.posteriors.exact else []

    def without_advice(self) -> "Diagnosis":
        """The same diagnosis, whose views and record leave out the decision support, which is most of their cost."""
        (brief := copy(self))._advising = False
        return brief

    @property
    def checks(self) -> list[Check]:
        """What would tell most about all the suspects together, best first. Each incident has its own `advice`."""
        return self._whole.advice.checks

    def weights(self, fault: str) -> list[Weight]:
        """A fault's probability without each finding that bears on it."""
        node = whatif.fault_node(self.model, fault)
        rivals = next((each.scope.suspects for each in self.incidents if node in each.scope.suspects), [])
        return weigh(self._inquiry.around([], [node, *rivals]), node, rivals)

    def under(
        self, per: Literal["cost", "hours"] = "cost", shutdown: bool = False, cannot: Collection[str] = ()
    ) -> "Diagnosis":
        """The same diagnosis, with checks ranked `per` cost or hours, a shutdown allowed, or checks out of reach."""
        names, whole = tuple([cannot] if isinstance(cannot, str) else cannot), self.model.whole
        for name in names:
            if name not in whole.network.index and name not in whole.check_names:
                remedy = suggest(name, [*sorted(whole.check_names), *whole.network.index])
                raise QueryError(f"The model has no check or variable {name!r}; {sentence_end(remedy)}")
        limited = copy(self)
        limited._limits, limited._advising = Constraints(per, shutdown, names), True
        for advised in ("_inquiry", "_whole", "incidents"):  # the scope and the ranking do not depend on the limits
            vars(limited).pop(advised, None)
        return limited

    def assume(self, findings: Findings) -> "Diagnosis":
        """The diagnosis with more findings, or other ones. None withdraws a finding."""
        seen, method = self._seen.extended(findings), self._solution.method
        network = self._solution.network if seen.model is self.model else method.adapt(seen.model.network)
        assumed = Diagnosis(seen, Solution(method, network, seen), self.asset, self._top, self._limits)
        machines = (seen.model.machines[seen.model.network.index[name]] for name in findings)
        return assumed if self.focus is None else assumed.focused_on([*self.focus, *machines])

    def predict(self, faults: str | Collection[str] | Mapping[str, str]) -> dict[str, Forecast]:
        """What would be seen if these faults came about. A mapping gives their states, by default the worst."""
        named = (
            dict(faults)
            if isinstance(faults, Mapping)
            else dict.fromkeys([faults] if isinstance(faults, str) else faults)
        )
        return whatif.predict(self._inquiry, named)

    def after_repair(self, faults: str | Collection[str]) -> dict[str, Forecast]:
        """What would be seen once these faults are removed, given what the findings say of everything else."""
        return whatif.after_repair(self._inquiry, [faults] if isinstance(faults, str) else faults)

    def troubleshoot(self, prices: Prices | None = None) -> Plan:
        """The first incident's order of checks and repairs. With no abnormal finding, exactly one fault is supposed."""
        if self.incidents:
            return self.incidents[0].troubleshoot(prices)
        return plan_for_one_fault(self._inquiry, self.asset, prices or Prices())

    def sensitivity(self, target: str | None = None) -> Sensitivity:
        """How one posterior depends on the model's numbers: NAME, NAME=STATE, or by default the likeliest fault."""
        if target is None and not self.faults:
            raise QueryError("The model has no fault to take as the target; name one as NAME=STATE.")
        return Sensitivity(self._inquiry, self._scope.suspects, target or self.faults[0].name)

    def to_dict(self, support: bool = True) -> dict[str, Any]:
        """Without `support`, the checks and each incident's decision support are left out, which is much quicker."""
        return self._as_dict(support, self.faults, self.findings)

    def to_record(self) -> dict[str, Any]:
        """What a knowledge base keeps: `to_dict` without the faults of other machines, and how it was asked for."""
        withdrawn = [name for name, finding in self._seen.reported.items() if finding is None]
        request = {"method": asdict(self._solution.method), "limits": asdict(self._limits), "top": self._top}
        record = self._as_dict(True, self.nearby_faults, self.foreground)
        rest = {} if self.focus is None else {"focus": sorted(self.focus), "background": self.background}
        return record | rest | {"request": request | {"withdrawn": withdrawn}}

    def _as_dict(self, support: bool, faults: list[FaultProbability], findings: list[Finding]) -> dict[str, Any]:
        advised = self.advised if (support := support and self._advising) else []
        errors = {
            "fault_probability_standard_error": self._whole.standard_error,
            "log_evidence_standard_error": getattr(self.log_evidence, "standard_error", 0.0),
        }
        return {key: error for key, error in errors.items() if error} | {
            "conclusion": self.conclusion,
            "fault_probability": self.fault_probability,
            "hypotheses": [hypothesis.to_dict() for hypothesis in self.hypotheses],
            "incidents": [each.to_dict() | (each.support() if each in advised else {}) for each in self.incidents],
            **({"checks": [check.to_dict() for check in self.checks]} if support else {}),
            "faults": [fault.to_dict() for fault in faults],
            "findings": [finding.to_dict() for finding in findings],
            "unknown": self.unknown,
            "log_evidence": self.log_evidence,
            "exact": self.exact,
            "caveat": self.caveat,
            "asset": self.asset,
            "row": self.row,
            "time": self.time,
            "model_version": self.model.version,
        }

    def _repr_html_(self) -> str:
        parts: list[str | Rows | None] = [self.caveat and f"Not exact: {self.caveat}"]
        for incident in self.incidents[:MOST_NAMED]:
            rows = (
                (percent(each.probability), each.label, listing([finding.label for finding in each.unexplained]))
                for each in incident.hypotheses
            )
            parts += [incident.conclusion if len(self.incidents) > 1 else None]
            parts += [Rows(["Probability", "Hypothesis", "Does not explain"], rows)]
        if not self.incidents:
            parts += [Rows(["Probability", "Fault"], ((percent(each.probability), each.label) for each in self.faults))]
        findings = ((each.label, each.state) for each in sorted(self.findings, key=lambda each: not each.abnormal))
        return html(self.conclusion, *parts, Rows(["Finding", "State"], findings))
