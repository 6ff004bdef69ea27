"""Everything that `ontodbn check` finds out about a model, in one pass."""

import math
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ontodbn.bayes import Network
from ontodbn.bayes.ordering import SWEEP, find_order
from ontodbn.bayes.planning import make_plan
from ontodbn.bayes.reduction import reduce
from ontodbn.compiler import Compiled, translate
from ontodbn.compiler.terms import KINDS
from ontodbn.compiler.variables import Grounding
from ontodbn.errors import Problem, Problems
from ontodbn.ontology import Ontology, run_checks
from ontodbn.workbench.coverage import coverage_problems
from ontodbn.workbench.expectations import Outcome, read_expectations, run_expectations
from ontodbn.workbench.reasoner import check_consistency


@dataclass(frozen=True)
class Review:
    """`problems` has the errors first. `model` is None when they keep it from compiling."""

    problems: list[Problem]
    model: Compiled | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    memory: float = math.inf  # bytes, as `planned_memory` gives them
    consistent: bool = False  # whether HermiT ran and found nothing

    @property
    def errors(self) -> int:
        return sum(problem.severity == "error" for problem in self.problems)

    @property
    def counts(self) -> dict[str, int]:
        if self.model is None:
            return {}
        kinds = Counter(element.kind for element in self.model.elements)
        others = {"link": sum(map(len, self.model.network.parents)), "detector": len(self.model.detectors)}
        if processes := self.model.processes.values():
            others |= {"process tag": sum(len(each.names) for each in processes)}
        return {str(kind): kinds[kind] for kind in KINDS} | others

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": not self.errors,
            "version": self.model.version if self.model else None,
            "counts": self.counts,
            "problems": list(map(asdict, self.problems)),
            "expectations": [outcome.to_dict() for outcome in self.outcomes],
            "inference_bytes": self.memory if math.isfinite(self.memory) else None,
            "hermit_passed": self.consistent,
        }


def review(ontology: Ontology, reasoner: bool) -> Review:
    problems, outcomes, memory, consistent = Problems(), [], math.inf, False

    def cover(grounding: Grounding) -> None:
        problems.add(*coverage_problems(ontology, grounding, problems.errors))

    model = translate(ontology, problems, cover)
    problems.add(*run_checks(ontology, "warning"))
    expectations = read_expectations(ontology, problems)
    if model:
        outcomes = run_expectations(model, expectations)
        problems.add(*(problem for outcome in outcomes for problem in outcome.problems))
        if (memory := planned_memory(model.network)) > model.network.memory_limit:
            problems.add(_too_costly(model, memory))
    if reasoner:
        with problems:
            check_consistency(ontology)
            consistent = True
    return Review(sorted(problems.found, key=lambda problem: problem.severity), model, outcomes, memory, consistent)


def planned_memory(network: Network) -> float:
    """The bytes for all posteriors when no finding simplifies anything, as with a detector on every symptom.

    The tables are planned and never allocated. Infinity stands for terabytes.
    """
    everything = np.arange(len(network.tables.restricted)) < len(network.variables)
    reduced = reduce(network.tables, network.encode({}).weights, everything)
    nothing = np.zeros(len(reduced.nodes), bool)
    order = find_order(reduced, nothing, most_trials=4 * SWEEP)
    plan = None if math.isinf(order.cost) else make_plan(reduced, order, nothing, math.inf)
    return math.inf if plan is None else 8 * (plan.cells + plan.scratch)


def _too_costly(model: Compiled, memory: float) -> Problem:
    widest = max(model.elements, key=lambda element: len(element.causes))
    need = "terabytes" if math.isinf(memory) else f"{memory / 2**20:,.0f} MB"
    message = f"may need {need} for exact inference, so a diagnosis with many abnormal or uncertain findings is sampled"
    remedy = f"drop weak links among faults that share many symptoms ({widest.name} has {len(widest.causes)} causes)"
    return Problem(widest.term.source.file, "the model", message, remedy, "warning")
