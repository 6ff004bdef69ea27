"""Which check would tell most about the suspects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import numpy as np

from ontodbn.bayes.structure import reach
from ontodbn.compiler.tasks import Task
from ontodbn.diagnosis.advice.inquiry import Inquiry
from ontodbn.jit import Array
from ontodbn.ontology import ODB

MOST_REVEALED, MOST_SUSPECTS = 6, 12  # in one joint table
FAINT_BITS = 1e-9
FEW_CELLS = 32  # up to which numpy's overhead outweighs its speed


@dataclass(frozen=True)
class Check:
    """`bits` is the mutual information of its result with the suspects. When not `exact`, it is at least that."""

    task: Task
    reveals: tuple[str, ...]
    bits: float
    exact: bool
    allowed: bool  # False when it needs a shutdown and none is allowed

    @property
    def name(self) -> str:
        return self.task.name

    def to_dict(self) -> dict[str, Any]:
        return self.task.to_dict() | {
            "reveals": list(self.reveals),
            "bits": self.bits,
            "exact": self.exact,
            "allowed": self.allowed,
        }


def open_checks(inquiry: Inquiry, abnormal: Sequence[int], suspects: Sequence[int]) -> list[Task]:
    """The declared checks that bear on the suspects, and a plain look at each symptom or condition that has none."""
    model, network, cannot = inquiry.model, inquiry.model.network, inquiry.limits.cannot
    near = sorted(reach(network.children, suspects) | reach(network.parents, abnormal))
    unseen = [n for n in near if n not in inquiry.seen and model.elements[n].name not in cannot]
    unseen = [node for node in unseen if model.elements[node].term not in model.tasks.unchecked]
    declared = model.tasks.serving(ODB.reveals, unseen, model.elements)
    covered = {node for task in declared for node in task.nodes}
    plain = [
        Task(element.name, f"look for {element.label}", (node,))
        for node in unseen
        if node not in covered and (element := model.elements[node]).kind in ("symptom", "condition")
    ]
    return [task for task in declared if task.name not in cannot] + plain


def entropy(probabilities: Array) -> float:
    if probabilities.size <= FEW_CELLS:
        return -sum([p * math.log2(p) for p in probabilities.ravel().tolist() if p > 0])
    positive = probabilities[probabilities > 0]
    return float(-positive @ np.log2(positive))


def rank_checks(inquiry: Inquiry, abnormal: Sequence[int], suspects: Sequence[int]) -> list[Check]:
    """Those that are allowed come first, by information per cost. One without a cost counts as of the median cost."""
    tasks, limits = open_checks(inquiry, abnormal, suspects) if suspects else [], inquiry.limits

    def most_open(nodes: Sequence[int], count: int) -> list[int]:
        return (
            list(nodes)
            if len(nodes) <= count
            else sorted(nodes, key=lambda n: -entropy(inquiry.posteriors.vector(n)))[:count]
        )

    revealed = [most_open(task.nodes, MOST_REVEALED) for task in tasks]
    bounds = inquiry.boundaries(revealed, suspects) if tasks else []
    asked = [most_open(bound, MOST_SUSPECTS) for bound in bounds]
    sets = [list(dict.fromkeys([*nodes, *bound])) for nodes, bound in zip(revealed, asked)]
    joints, proven = inquiry.joints(sets)
    checks = []
    for task, nodes, bound, given, members, joint in zip(tasks, revealed, bounds, asked, sets, joints):
        result, faults = (
            joint.sum(tuple(k for k, n in enumerate(members) if n not in kept)) for kept in (nodes, given)
        )
        if (bits := entropy(result) + entropy(faults) - entropy(joint)) > FAINT_BITS:
            names = tuple(inquiry.model.elements[node].name for node in task.nodes)
            exact = proven and len(given) == len(bound) and len(nodes) == len(task.nodes)
            task = task if task.nodes == tuple(nodes) else replace(task, nodes=tuple(nodes))
            checks.append(Check(task, names, bits, exact, limits.shutdown or not task.needs_shutdown))
    prices = [getattr(check.task, limits.per) for check in checks]
    usual = median([price for price in prices if price is not None] or [1])
    rates = [check.bits / max(usual if price is None else price, 1e-9) for check, price in zip(checks, prices)]
    order = sorted(range(len(checks)), key=lambda k: (not checks[k].allowed, -float(f"{rates[k]:.10e}")))
    return [checks[k] for k in order]
