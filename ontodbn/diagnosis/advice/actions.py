"""The action of least expected cost. A fault that is left costs its consequence, and such costs add up."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ontodbn.compiler.tasks import Task
from ontodbn.diagnosis.advice.inquiry import Inquiry
from ontodbn.jit import Array
from ontodbn.ontology import ODB
from ontodbn.wording import listing

KEEP_RUNNING = "keep running"
MOST_COMBINED = 12  # actions on one asset whose every combination is tried


@dataclass(frozen=True)
class Risk:
    fault: str
    probability: float
    consequences: list[str]
    cost: float

    @property
    def risk(self) -> float:
        return self.probability * self.cost

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("fault", "probability", "consequences", "cost", "risk")}


@dataclass(frozen=True)
class Option:
    """Some actions, or none. `expected_cost` is their cost and the risk of the faults that they leave."""

    actions: tuple[Task, ...]
    expected_cost: float

    @property
    def label(self) -> str:
        return listing([action.label for action in self.actions]) or KEEP_RUNNING

    def to_dict(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "expected_cost": self.expected_cost,
            "actions": [each.to_dict() for each in self.actions],
        }


class Decision:
    """The suspects whose consequences have a cost, and the actions with a cost that fix them."""

    def __init__(self, inquiry: Inquiry, suspects: Sequence[int]) -> None:
        self._inquiry, model = inquiry, inquiry.model
        stated = {node: model.tasks.consequence(model.elements[node]) for node in suspects}
        risks = {
            n: Risk(model.elements[n].name, inquiry.chance(n), named, cost)
            for n, (named, cost) in stated.items()
            if cost is not None
        }
        self._nodes, self._costs = list(risks), np.array([risk.cost for risk in risks.values()])
        self._risks = np.array([risk.risk for risk in risks.values()])
        self.risks = sorted(risks.values(), key=lambda risk: -risk.risk)
        self._actions = [
            task for task in model.tasks.serving(ODB.fixes, risks, model.elements) if task.cost is not None
        ]
        self._prices = np.array([task.cost for task in self._actions], float)
        self._fixes = np.array([[n in task.nodes for n in risks] for task in self._actions], bool).reshape(
            len(self._actions), len(risks)
        )

    def _least(self, risks: Array) -> list[int]:
        """The best set of actions, most worthwhile first. Those on different assets are chosen apart."""
        gains, by_asset, chosen = self._fixes @ risks - self._prices, defaultdict(list), []
        for k in np.argsort(-gains, kind="stable").tolist():
            if gains[k] > 0:  # one that does not pay alone pays still less beside others
                by_asset[self._inquiry.model.elements[self._actions[k].nodes[0]].asset].append(k)
        for group in (np.array(each[:MOST_COMBINED]) for each in by_asset.values()):
            subsets = np.arange(2 ** len(group))[:, None] >> np.arange(len(group)) & 1
            best = np.argmin(subsets @ self._prices[group] - (subsets @ self._fixes[group] > 0) @ risks)
            chosen += group[subsets[best] > 0].tolist()
        return sorted(chosen, key=lambda k: -gains[k])

    def _cost(self, chosen: list[int], risks: Array) -> float:
        return float(self._prices[chosen].sum() + risks[~self._fixes[chosen].any(0)].sum())

    @property
    def options(self) -> list[Option]:
        """The best set of actions, keeping on running, and each action alone, cheapest first. None without risks."""
        sets = dict.fromkeys([tuple(self._least(self._risks)), (), *((k,) for k in range(len(self._actions)))])
        options = (Option(tuple(self._actions[k] for k in each), self._cost(list(each), self._risks)) for each in sets)
        return sorted(options, key=lambda option: option.expected_cost) if self.risks else []

    def savings(self, checks: Sequence[Task]) -> list[float]:
        """For each check, how much less the best action is expected to cost when chosen after its result."""
        inquiry, now = self._inquiry, self._cost(self._least(self._risks), self._risks)
        sets = [list(dict.fromkeys([*check.nodes, fault])) for check in checks for fault in self._nodes]
        joints, savings = zip(sets, inquiry.joints(sets)[0]), []
        for check in checks:
            faulty = []
            for fault, (members, joint) in zip(self._nodes, joints):
                outcomes = joint.reshape(*joint.shape[: len(check.nodes)], -1).sum(-1).ravel()
                variable, axis = inquiry.network.variables[fault], members.index(fault)
                abnormal = np.moveaxis(
                    np.moveaxis(joint, axis, -1) * [state != variable.normal for state in variable.states], -1, axis
                )
                faulty.append(abnormal.reshape(len(outcomes), -1).sum(1))
            after = [(p, row / p * self._costs) for p, row in zip(outcomes, np.transpose(faulty)) if p > 0]
            savings.append(max(now - math.fsum(p * self._cost(self._least(risks), risks) for p, risks in after), 0.0))
        return savings
