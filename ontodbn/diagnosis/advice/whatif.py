"""What would be seen after an intervention: a fault repaired, or one brought about."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ontodbn.bayes import Evidence, Table
from ontodbn.bayes.structure import reach
from ontodbn.compiler import Compiled
from ontodbn.diagnosis.advice.inquiry import Inquiry
from ontodbn.errors import QueryError

LATER = "\0later"  # marks a variable's copy, as no name in a model can


@dataclass(frozen=True)
class Forecast:
    """One variable's states as the findings have them now, and as they would be."""

    name: str
    label: str
    now: dict[str, float]
    then: dict[str, float]
    probability: float  # that it would be abnormal
    probability_now: float
    standard_error: float = 0.0

    def to_dict(self) -> dict[str, Any]:
        return {
            key: getattr(self, key)
            for key in ("name", "label", "probability", "probability_now", "now", "then", "standard_error")
        }


def intervene(inquiry: Inquiry, settings: Mapping[int, str], redrawn: Collection[int]) -> dict[str, Forecast]:
    """Set some variables by force, and draw the `redrawn` afresh from their causes. Likeliest to be abnormal first.

    The findings stay on the variables as they were, and later copies share all other causes with those. So what the
    findings say about the rest of the plant is kept, and the setting itself is evidence of nothing.
    """
    network, changed = inquiry.network, sorted({*settings, *redrawn})
    later = {network.variables[node].name: network.variables[node].name + LATER for node in changed}
    copies = []
    for node in changed:
        variable = network.variables[node]
        variable = replace(
            variable, name=later[variable.name], parents=tuple(later.get(p, p) for p in variable.parents)
        )
        if node in settings:
            certain = np.eye(len(variable.states))[network.space.state(node, settings[node])]
            variable = replace(variable, parents=(), distribution=Table(certain))
        copies.append(variable)
    twin = network.sibling([*network.variables, *copies])
    posteriors = twin.posteriors(
        Evidence(np.append(inquiry.seen.evidence.weights, np.ones(sum(len(v.states) for v in copies))))
    )
    forecasts = []
    for node, element in ((node, inquiry.model.elements[node]) for node in changed):
        then, error = posteriors[later[element.name]], max(posteriors.standard_errors(later[element.name]).values())
        abnormal = sum(p for state, p in then.items() if state != element.term.normal)
        forecasts.append(
            Forecast(
                element.name,
                element.label,
                inquiry.posteriors[element.name],
                then,
                abnormal,
                inquiry.chance(node),
                error,
            )
        )
    return {each.name: each for each in sorted(forecasts, key=lambda each: -round(each.probability, 12))}


def fault_node(model: Compiled, name: str) -> int:
    if (node := model.network.space.node(name)) not in model.faults:
        raise QueryError(f"{name} is a {model.elements[node].kind}, not a fault; name a fault.")
    return node


def after_repair(inquiry: Inquiry, names: Collection[str]) -> dict[str, Forecast]:
    """Damage that a fault has done stays, unless the model says that it clears with its cause."""
    model = inquiry.model
    repaired = [fault_node(model, name) for name in names]
    stays = {node for node in model.faults if model.elements[node].term not in model.tasks.transient}
    effects = {
        node: [c for c in model.network.children[node] if c not in stays]
        for node in reach(model.network.children, repaired)
    }
    return intervene(
        inquiry, {node: model.elements[node].term.normal or "" for node in repaired}, reach(effects, repaired)
    )


def predict(inquiry: Inquiry, faults: Mapping[str, str | None]) -> dict[str, Forecast]:
    """A fault without a state is taken at its worst."""
    model = inquiry.model
    nodes = {fault_node(model, name): state for name, state in faults.items()}
    settings = {node: state or model.elements[node].term.abnormal[-1] for node, state in nodes.items()}
    return intervene(inquiry, settings, reach(model.network.children, nodes))
