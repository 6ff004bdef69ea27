"""What a diagnosis means for cases: the trouble that it shows on each machine, and the flags that are down."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ontodbn.bayes.structure import reach
from ontodbn.compiler import Compiled
from ontodbn.diagnosis import Diagnosis, Finding, Incident
from ontodbn.kb.rdf import node_iri
from ontodbn.wording import listing

Nodes = dict[str, str]  # variables' names, with their IRIs


@dataclass(frozen=True)
class Episode:
    """An incident with a flag up, or a flag that the costs raised although its finding leans to normal."""

    asset: str  # the machine of its root cause
    place: str  # that machine's IRI, or the model's family when it has no assets
    machines: list[str]
    findings: Nodes
    conclusion: str
    probability: float
    faults: Nodes
    label: str
    risk: float | None = None
    next_step: str = ""
    brief_step: str = ""
    label_probability: float = 0.0
    signs: str = ""


def nodes_named(model: Compiled, names: Iterable[str]) -> Nodes:
    return {name: node_iri(model.elements[model.network.index[name]]).value for name in names}


def is_flagged(model: Compiled, finding: Finding) -> bool:
    """A detector's costs decide its flag. What a person reports is flagged when it is abnormal."""
    element = model.elements[model.network.index[finding.name]]
    return (
        finding.abnormal
        if finding.flag is None
        else finding.flag != element.term.normal and element.kind != "condition"
    )


def find_episodes(diagnosis: Diagnosis, every: bool = False) -> Iterator[Episode]:
    """With `every`, incidents without a flag too."""
    model = diagnosis.model
    for incident in diagnosis.incidents:
        flagged = [finding.name for finding in incident.findings if is_flagged(model, finding)]
        if flagged or every:
            yield _episode(model, incident, flagged, incident in diagnosis.advised)
    for finding in diagnosis.foreground:
        if finding.flag and not finding.abnormal and is_flagged(model, finding):
            machine, flagged_nodes = (
                model.machines[model.network.index[finding.name]],
                nodes_named(model, [finding.name]),
            )
            place, text = _place(model, machine), f"{finding.text}."
            yield Episode(machine, place, [machine], flagged_nodes, text, 0.0, {}, "", signs=finding.label)


def _place(model: Compiled, machine: str) -> str:
    return model.assets[machine].value if machine else model.family


def _episode(model: Compiled, incident: Incident, flagged: list[str], advised: bool) -> Episode:
    best, abnormal = incident.best_fault, set(incident.scope.abnormal)
    likely = [model.network.index[name] for name in best.faults] if best and incident.fault_probability >= 0.5 else []
    likely.sort(key=lambda node: -len(abnormal & reach(model.network.children, [node])))
    machine = next(filter(None, (model.machines[node] for node in (*likely, *incident.scope.abnormal))), "")
    risks = incident.advice.risks
    return Episode(
        machine,
        _place(model, machine),
        incident.machines,
        nodes_named(model, flagged),
        incident.conclusion,
        incident.fault_probability,
        nodes_named(model, best.faults if best else ()),
        best.label if best else "",
        sum(each.risk for each in risks) if risks else None,
        incident.advice.text if advised else "",
        _brief_step(incident) if advised else "",
        best.probability if best else 0.0,
        listing(list(dict.fromkeys(model.elements[model.network.index[name]].term.label for name in flagged)), 3),
    )


def _brief_step(incident: Incident) -> str:
    if check := incident.advice.next_check:
        return check.task.label
    return listing([action.label for action in incident.advice.actions], 2)


def merged(episodes: Sequence[Episode]) -> Episode:
    """Several incidents on one machine, led by the riskiest. The likely ones all name their faults."""
    lead, *others = ranked = sorted(episodes, key=lambda each: (-(each.risk or 0), -each.probability))
    if not others:
        return lead
    told = [each for each in ranked if each.probability >= 0.5] or [lead]
    risks = [each.risk for each in ranked if each.risk is not None]
    return Episode(
        lead.asset,
        lead.place,
        list(dict.fromkeys(machine for each in ranked for machine in each.machines)),
        {name: iri for each in ranked for name, iri in each.findings.items()},
        " Separately: ".join(each.conclusion for each in told),
        max(each.probability for each in ranked),
        {name: iri for each in told for name, iri in each.faults.items()},
        listing([each.label for each in told if each.label]),
        sum(risks) if risks else None,
        told[0].next_step,
        told[0].brief_step,
        min(each.label_probability for each in told),
        told[0].signs,
    )
