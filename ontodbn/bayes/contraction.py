"""Run a plan: forward for its value, then backward for posteriors.

The backward pass differentiates the forward one. A state's posterior is its weight times the derivative of the log
value by that weight (Darwiche, "A differential approach to inference in Bayesian networks", 2003).
"""

from typing import NamedTuple

import numpy as np

from ontodbn.bayes.loops import LARGE, RESULT, SMALL
from ontodbn.bayes.planning import Plan
from ontodbn.bayes.reduction import Reduced
from ontodbn.jit import Array, inner, kernel, u64

NEGLIGIBLE = 1e-280


class Run(NamedTuple):
    plan: Plan
    offsets: Array
    cells: Array
    log_scales: Array  # per tensor: the log of the factor that was taken out of it against underflow


@inner
def run_step(run: Run, number: int, maximise: bool) -> None:
    step, tensors, offsets, cells = run.plan.steps[number], run.plan.tensors, run.offsets, run.cells
    start, size, length = u64(tensors[step["result"]]["start"]), u64(tensors[step["result"]]["size"]), u64(step["run"])
    first, middle = u64(step["loops"]), u64(step["loops"] + step["inner"])
    for cell in range(start, start + size):
        cells[cell] = 0.0
    for outer in range(middle, middle + u64(step["outer"])):
        small = u64(tensors[step["small"]]["start"]) + offsets[outer, SMALL]
        large = u64(tensors[step["large"]]["start"]) + offsets[outer, LARGE]
        result = start + offsets[outer, RESULT]
        if length == 1:
            for row in range(first, middle):
                product = cells[small + offsets[row, SMALL]] * cells[large + offsets[row, LARGE]]
                target = result + offsets[row, RESULT]
                cells[target] = max(cells[target], product) if maximise else cells[target] + product
            continue
        for row in range(first, middle):
            factor = cells[small + offsets[row, SMALL]]
            if factor != 0:
                source, target = large + offsets[row, LARGE], result + offsets[row, RESULT]
                for k in range(length):
                    product = factor * cells[source + k]
                    cells[target + k] = max(cells[target + k], product) if maximise else cells[target + k] + product
    total = 0.0
    for cell in range(start, start + size):
        total += cells[cell]
    log_scale = run.log_scales[step["small"]] + run.log_scales[step["large"]]
    if 0 < total < 1e-30 or total > 1e30:
        log_scale += np.log(total)
        for cell in range(start, start + size):
            cells[cell] /= total
    run.log_scales[step["result"]] = log_scale


@inner
def log_value(run: Run, tensor: int) -> float:
    return float(np.log(run.cells[run.plan.tensors[tensor]["start"]]) + run.log_scales[tensor])


@kernel
def forward(run: Run, factors: Array, summing: bool) -> float:
    """The log of the plan's value. With `summing`, steps that would maximise sum as well."""
    for cell in range(len(factors)):
        run.cells[cell] = factors[cell]
    run.cells[len(factors)] = 1.0
    total, product = 0.0, 1.0
    for tensor in run.plan.tensors:
        if tensor["rank"] != 1:
            break
        if tensor["consumer"] < 0:
            weight = 0.0
            for cell in range(tensor["start"], tensor["start"] + tensor["size"]):
                weight += factors[cell]
            product *= weight  # at least one, since each node's greatest weight is
            if product > 1e200:
                total, product = total + np.log(product), 1.0
    total += np.log(product)
    for number in range(len(run.plan.steps)):
        step = run.plan.steps[number]
        run_step(run, number, step["maximise"] != 0 and not summing)
        if run.plan.tensors[step["result"]]["consumer"] < 0:
            total += log_value(run, step["result"])
    return float(total)


@inner
def _differentiate(run: Run, number: int, small_slope: int, large_slope: int) -> None:
    """Add up the derivatives by a step's two tensors, from those that now stand in its result's cells."""
    step, tensors, offsets, cells = run.plan.steps[number], run.plan.tensors, run.offsets, run.cells
    first, middle, length = u64(step["loops"]), u64(step["loops"] + step["inner"]), u64(step["run"])
    small, large = u64(tensors[step["small"]]["start"]), u64(tensors[step["large"]]["start"])
    for outer in range(middle, middle + u64(step["outer"])):
        a_base, b_base = u64(offsets[outer, SMALL]), u64(offsets[outer, LARGE])
        result = u64(tensors[step["result"]]["start"]) + offsets[outer, RESULT]
        if length == 1:
            for row in range(first, middle):
                a, b, slope = (
                    a_base + offsets[row, SMALL],
                    b_base + offsets[row, LARGE],
                    cells[result + offsets[row, RESULT]],
                )
                cells[small_slope + a] += slope * cells[large + b]
                cells[large_slope + b] += slope * cells[small + a]
            continue
        for row in range(first, middle):
            a, b, source = a_base + offsets[row, SMALL], b_base + offsets[row, LARGE], result + offsets[row, RESULT]
            factor, total = cells[small + a], 0.0
            if factor != 0:
                for k in range(length):
                    total += cells[source + k] * cells[large + b + k]
                    cells[large_slope + b + k] += cells[source + k] * factor
                cells[small_slope + a] += total


@kernel
def backward(run: Run, reduced: Reduced, state_start: Array, posteriors: Array, by_factors: bool) -> None:
    """Write the posteriors of the relevant nodes that fit in `posteriors`.

    Derivatives overwrite the forward values: with `by_factors`, those of the factors with several nodes too.
    """
    plan, cells = run.plan, run.cells
    n_free, n_factors = len(reduced.nodes), len(reduced.scope_start) - 1
    for number in range(len(plan.steps) - 1, -1, -1):
        step = plan.steps[number]
        small, large, result = plan.tensors[step["small"]], plan.tensors[step["large"]], plan.tensors[step["result"]]
        if result["consumer"] < 0:
            cells[result["start"]] = 1 / cells[result["start"]]
        for cell in range(u64(plan.cells), u64(plan.cells + small["size"] + large["size"])):
            cells[cell] = 0.0
        _differentiate(run, number, u64(plan.cells), u64(plan.cells + small["size"]))
        log_scale = run.log_scales[step["small"]] + run.log_scales[step["large"]] - run.log_scales[step["result"]]
        scale = np.exp(log_scale) if log_scale else 1.0
        for tensor, slopes in ((step["small"], u64(plan.cells)), (step["large"], u64(plan.cells + small["size"]))):
            if tensor != n_factors and (by_factors or not n_free <= tensor < n_factors):
                start = u64(plan.tensors[tensor]["start"])
                for k in range(u64(plan.tensors[tensor]["size"])):
                    # The derivative by an empty cell is never used, and could overflow.
                    cells[start + k] = cells[slopes + k] * scale if abs(cells[start + k]) > NEGLIGIBLE else 0.0
    for node in range(len(reduced.relevant)):
        if reduced.relevant[node] and state_start[node] < len(posteriors):
            for state in range(state_start[node], state_start[node + 1]):
                posteriors[state] = state == state_start[node] + reduced.live[state_start[node]]
    for v in range(n_free):
        first, start, total = state_start[reduced.nodes[v]], reduced.cell_start[v], 0.0
        if first < len(posteriors):
            for k in range(reduced.sizes[v]):
                if plan.tensors[v]["consumer"] < 0:
                    cells[start + k] = 1.0
                total += reduced.cells[start + k] * cells[start + k]
            for k in range(reduced.sizes[v]):
                posteriors[first + reduced.live[first + k]] = reduced.cells[start + k] * cells[start + k] / total
