"""A stored diagnosis as people see it: one case's incidents or all, as they were stored or under a what-if."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, pairwise
from typing import Self

from ontodbn.compiler import Compiled, Element
from ontodbn.diagnosis import Diagnosis, Incident
from ontodbn.diagnosis.records import Record
from ontodbn.kb import Case
from ontodbn.kb.diagnoses import Diagnoses
from ontodbn.web.context import service
from ontodbn.workbench.incident_diagram import best_explanation

MOST_EXPLAINED = 3  # incidents in full on one page
MOST_SUGGESTED = 4  # checks whose variables are offered for a what-if
Assumed = tuple[tuple[str, str | None], ...]  # a state of None withdraws a finding


@dataclass(frozen=True)
class Focus:
    """The incidents that share a finding with a case, or whose likely cause is on its machine."""

    machine: str
    names: frozenset[str]

    @classmethod
    def on(cls, case: Case) -> Self:
        return cls(case.asset, frozenset([*case.findings, *case.answers]))

    def holds(self, model: Compiled, incident: Record) -> bool:
        best = best_explanation(incident) if incident["fault_probability"] >= 0.5 else None
        roots = best["faults"] if best else incident["findings"][:1]
        on_machine = any(model.machines[model.network.index[name]] == self.machine for name in roots)
        return on_machine or not self.names.isdisjoint(incident["findings"])

    def among(self, diagnosis: Diagnosis) -> list[Incident]:
        return [each for each in diagnosis.incidents if self.holds(diagnosis.model, each.to_dict())]


class Explanation:
    """`incidents` are the likeliest first, or from the one that holds the finding `first`."""

    def __init__(self, name: str, focus: Focus | None = None, assumed: Assumed = (), first: str | None = None) -> None:
        self._diagnoses, self._assumed = (kb := service().kb).diagnoses, assumed
        self.stored = record = kb.diagnoses.get(name)
        self.model = kb.versions.compiled(record["model_version"])
        if assumed:
            record = _made_again(kb.diagnoses, record["id"], assumed).without_advice().to_record()
            focus = focus and replace(focus, names=focus.names | dict(assumed).keys())
        self.caveat, self.unknown = record["caveat"], record["unknown"]
        self.findings = {each["name"]: each for each in record["findings"]}
        self.faults = {each["name"]: each for each in record["faults"]}
        own = (each for each in record["incidents"] if focus is None or focus.holds(self.model, each))
        self.incidents = sorted(own, key=lambda each: first not in each["findings"])
        self.conclusion = " Separately: ".join(each["conclusion"] for each in self.incidents[:MOST_EXPLAINED]) or (
            "No finding is abnormal." if focus else record["conclusion"]
        )

    def __getitem__(self, name: str) -> Element:
        return self.model.elements[self.model.network.index[name]]

    @property
    def recorded(self) -> dict[str, str]:
        """The stored findings' states. Those of the background are worked out only where a what-if shows them."""
        states = {each["name"]: each["state"] for each in self.stored["findings"]}
        for name in {*self.findings, *dict(self._assumed)}.intersection(self.stored.get("background", ())):
            states[name] = _made_again(self._diagnoses, self.stored["id"], ()).finding(name).state
        return states

    def advised(self) -> list[Record]:
        """The leading incidents, with their decision support worked out where it was not stored."""
        name, leading = self.stored["id"], self.incidents[:MOST_EXPLAINED]
        return [
            each if "advice" in each else each | _support(self._diagnoses, name, self._assumed, each["findings"][0])
            for each in leading
        ]

    def evidence(self, incident: Record) -> dict[str, list[Record]]:
        """The variables that bear on an incident's best explanation, by what they say of it. `row` fills each in."""
        best = best_explanation(incident) or {"unexplained": incident["findings"]}
        groups: dict[str, list[Record]] = {
            "for": [{"name": each["finding"], "reason": each} for each in best.get("explains", ())],
            "against": [{"name": each["finding"], "reason": each} for each in best.get("against", ())],
            "unexplained": [{"name": name} for name in best["unexplained"]],
            "unmeasured": [{"name": name, "expected": p} for name, p in best.get("unmeasured", {}).items()],
        }
        told = {each["name"] for rows in groups.values() for each in rows}
        checks = (incident.get("advice") or {}).get("checks", [])[:MOST_SUGGESTED]
        others = [
            *(weight["finding"] for weight in incident.get("weights", ())),
            *(name for check in checks for name in check["reveals"]),
            *self.nearby(incident["machines"] or [""]),
        ]
        return groups | {"other": [{"name": name} for name in dict.fromkeys(others) if name not in told]}

    def nearby(self, machines: Collection[str] | None) -> list[str]:
        """The variables that have a finding or a reason for none, on these machines or on any."""
        on, index, wanted = self.model.machines, self.model.network.index, set(machines or ())
        return [name for name in (*self.findings, *self.unknown) if machines is None or on[index[name]] in wanted]

    def rows(
        self, variables: Iterable[Record], weights: Sequence[Record] = (), most: int | None = None
    ) -> list[Record]:
        return [self._row(each, weights) for each in islice(variables, most)]

    def _row(self, variable: Record, weights: Sequence[Record]) -> Record:
        name, reason = variable["name"], variable.get("reason", {})
        finding: Record = self.findings.get(name, {"state": None, "text": self[name].label})
        return finding | {
            "name": name,
            "label": self[name].label,
            "machine": self.model.machines[self.model.network.index[name]],
            "states": self[name].term.states,
            "unknown": self.unknown.get(name),
            "expected": variable.get("expected"),
            "because": reason.get("text", "").removeprefix(f"{finding['text']}. "),
            "statements": [
                source | {"cause": cause, "effect": effect}
                for (cause, effect), source in zip(pairwise(reason.get("chain", ())), reason.get("sources", ()))
            ],
            "weight": next((each for each in weights if each["finding"] == name), None),
        }


@lru_cache(8)
def _made_again(diagnoses: Diagnoses, name: str, assumed: Assumed) -> Diagnosis:
    diagnosis = diagnoses.reproduce(name)
    return diagnosis.assume(dict(assumed)) if assumed else diagnosis


@lru_cache(128)
def _support(diagnoses: Diagnoses, name: str, assumed: Assumed, finding: str) -> Record:
    """That of the incident which holds a finding. A sampled diagnosis has none, since it takes many queries."""
    diagnosis = _made_again(diagnoses, name, assumed)
    holding = (each for each in diagnosis.incidents if any(own.name == finding for own in each.findings))
    return next(holding).support() if diagnosis.posteriors.exact else {}
