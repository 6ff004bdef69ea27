"""An order of checks and repairs for trouble that is known to be there, where each repair shows whether it is gone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from statistics import median
from typing import Any

import numpy as np

from ontodbn.compiler.tasks import Task
from ontodbn.diagnosis.advice.checks import MOST_REVEALED, open_checks
from ontodbn.diagnosis.advice.inquiry import Inquiry
from ontodbn.diagnosis.advice.planner import best_move
from ontodbn.errors import QueryError
from ontodbn.jit import Array
from ontodbn.ontology import ODB

MOST_CHECKS, LONGEST_ORDER = 24, 8
MOST_SINGLE_FAULTS = 200  # to troubleshoot among without a finding
UNLIKELY = 1e-4  # a branch this rare is costed by its estimate
FAILED = "not fixed"
Outcome = str | tuple[str, ...]  # a check's state, or states; FAILED for a repair


@dataclass(frozen=True)
class Prices:
    """Costs for what the model does not price. `named` sets that of any check, action or fault's repair.

    By default a check or repair costs the median of those that are priced, and failing that 0.1 or 1.
    """

    check: float | None = None
    repair: float | None = None
    named: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not all(
            isinstance(cost, int | float) and 0 <= cost < np.inf
            for cost in (self.check or 0, self.repair or 0, *self.named.values())
        ):
            raise QueryError("A cost is not a number from 0 up; correct it.")


@dataclass(frozen=True)
class Step:
    """A check or a repair, with the outcomes that leave the trouble still there."""

    task: Task
    is_repair: bool
    outcomes: dict[Outcome, Array] = field(repr=False, compare=False)  # each with its chance in each world

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def label(self) -> str:
        return self.task.label

    @property
    def cost(self) -> float:
        return self.task.cost or 0.0


@dataclass(frozen=True)
class Plan:
    """The state of some troubleshooting. A world is a set of faults, and only its repairs end the trouble."""

    beliefs: Array = field(repr=False)
    needs: tuple[frozenset[Task], ...] = field(repr=False)
    checks: tuple[Step, ...] = field(repr=False)

    @cached_property
    def _choice(self) -> tuple[Step, float]:
        live = self.beliefs > 0
        needs = [need for need, kept in zip(self.needs, live) if kept]
        tasks = sorted(frozenset[Task]().union(*needs), key=lambda task: task.name)
        steps = [Step(task, True, {FAILED: np.array([need != {task} for need in self.needs], float)}) for task in tasks]
        steps += self.checks
        best, cost = best_move(
            self.beliefs[live],
            np.array([[task in need for task in tasks] for need in needs]),
            np.array([step.cost for step in steps]),
            [np.array(list(check.outcomes.values()))[:, live] for check in self.checks],
        )
        return steps[best], cost

    @property
    def step(self) -> Step:
        """What to do next."""
        return self._choice[0]

    @property
    def estimate(self) -> float:
        """The expected cost as far as the look-ahead sees it. With one fault at a time, it is never exceeded."""
        return self._choice[1]

    @cached_property
    def expected_cost(self) -> float:
        """Of following the plan to its end, from planning every branch that is at all likely."""
        return self._cost(1.0)

    def _cost(self, reached: float) -> float:
        if reached < UNLIKELY:
            return self.estimate
        return self.step.cost + sum(p * self.after(outcome)._cost(reached * p) for outcome, p in self.chances.items())

    @property
    def chances(self) -> dict[Outcome, float]:
        """Each outcome of the next step that can occur and leaves work to do."""
        chances = {
            outcome: float(row @ self.beliefs / self.beliefs.sum()) for outcome, row in self.step.outcomes.items()
        }
        return {outcome: chance for outcome, chance in chances.items() if chance > 0}

    def after(self, outcome: Outcome) -> "Plan":
        """The plan once the next step has had this outcome."""
        if outcome not in self.chances:
            raise QueryError(f"{self.step.name} cannot end in {outcome!r} here; use one of {list(self.chances)}.")
        done = {self.step.task}
        checks = tuple(check for check in self.checks if check is not self.step)
        return Plan(self.beliefs * self.step.outcomes[outcome], tuple(need - done for need in self.needs), checks)

    @cached_property
    def order(self) -> list[tuple[Step, Outcome | None]]:
        """The steps as they would go if each check had its likeliest outcome, and no repair worked before the last."""
        plan, order = self, list[tuple[Step, Outcome | None]]()
        while True:
            order.append((plan.step, outcome := max(plan.chances, key=plan.chances.__getitem__, default=None)))
            if outcome is None or len(order) == LONGEST_ORDER:
                return order
            plan = plan.after(outcome)

    def to_dict(self) -> dict[str, Any]:
        steps = [
            {"name": s.name, "label": s.label, "cost": s.cost, "is_repair": s.is_repair, "then": outcome}
            for s, outcome in self.order
        ]
        return {"estimated_cost": self.estimate, "order": steps}


def plan_for_one_fault(inquiry: Inquiry, asset: str | None, prices: Prices) -> Plan:
    """For trouble that no finding shows: exactly one fault is supposed, on the asset and its parts if it is named."""
    model = inquiry.model
    members = model.parts_of(asset) if asset else None
    faults = [node for node in model.faults if members is None or model.elements[node].asset in members]
    if len(faults) > MOST_SINGLE_FAULTS:
        raise QueryError(f"There are {len(faults):,} faults and no abnormal finding; name the asset in trouble.")
    singles, inquiry = [frozenset([node]) for node in faults], inquiry.around([], faults)
    logs = dict(zip(singles, inquiry.log_weights(faults, singles)()))
    worlds = {fault: math.exp(value - max(logs.values())) for fault, value in logs.items() if value > -math.inf}
    return plan_troubleshooting(inquiry, [], faults, worlds, prices)


def plan_troubleshooting(
    inquiry: Inquiry,
    abnormal: Sequence[int],
    suspects: Sequence[int],
    worlds: Mapping[frozenset[int], float],
    prices: Prices,
) -> Plan:
    model, network, limits = inquiry.model, inquiry.network, inquiry.limits
    if not worlds:
        raise QueryError("No modelled fault can be present, so there is nothing to troubleshoot; check the findings.")

    def priced(tasks: Sequence[Task], given: float | None, fallback: float) -> list[Task]:
        usual = median([task.cost for task in tasks if task.cost is not None] or [fallback]) if given is None else given
        return [replace(t, cost=prices.named.get(t.name, usual if t.cost is None else t.cost)) for t in tasks]

    actions = model.tasks.serving(ODB.fixes, suspects, model.elements)
    unserved = sorted(set(suspects).difference(*(action.nodes for action in actions)))
    actions += [Task(model.elements[node].name, f"repair {model.elements[node].label}", (node,)) for node in unserved]
    repairs: dict[int, Task] = {}
    for action in sorted(
        priced(actions, prices.repair, 1.0), key=lambda task: -(task.cost or 0)
    ):  # the cheapest for each fault is written last
        repairs |= dict.fromkeys(action.nodes, action)
    needs = []
    for faults in worlds:
        chosen = {repairs[fault] for fault in faults}
        needs.append(
            frozenset(a for a in chosen if not any(faults & set(a.nodes) < faults & set(b.nodes) for b in chosen))
        )

    tasks = [task for task in open_checks(inquiry, abnormal, suspects) if limits.shutdown or not task.needs_shutdown]
    sets, beliefs = [task.nodes[:MOST_REVEALED] for task in tasks], np.array(list(worlds.values()))
    given = [inquiry.joints_if(sets, suspects, faults) for faults in worlds]
    checks, spreads = [], []
    for place, (task, nodes) in enumerate(zip(priced(tasks, prices.check, 0.1), sets)):
        rows = np.array([joints[place].ravel() for joints in given]).T
        names = (
            states[0] if len(states) == 1 else states
            for states in product(*(network.variables[n].states for n in nodes))
        )
        checks.append(Step(task, False, dict(zip(names, rows))))
        spreads.append(float(np.abs(rows - (rows @ beliefs / beliefs.sum())[:, None]).sum(0) @ beliefs))
    telling = sorted(
        (k for k, spread in enumerate(spreads) if spread > 1e-12), key=lambda k: -spreads[k] / (checks[k].cost + 1e-12)
    )
    return Plan(beliefs, tuple(needs), tuple(checks[k] for k in sorted(telling[:MOST_CHECKS])))
