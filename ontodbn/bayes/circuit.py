"""A small network as one fixed list of multiply-adds, which gives all posteriors with no planning per query.

The list is the plan for no evidence, forward and backward, spelt out cell by cell with the tables' zeros dropped. It
runs on one case, or on several at once in the lanes of a vector register.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from ontodbn.bayes.contraction import Run, forward
from ontodbn.bayes.engine import prepare
from ontodbn.bayes.ordering import find_order
from ontodbn.bayes.reduction import live_states, reduce
from ontodbn.bayes.tables import Tables
from ontodbn.jit import Array, kernel, u64

# A tuple's length is part of its type, so each of these compiles a loop of that fixed width.
ONE_LANE, EIGHT_LANES = (0,), (0,) * 8
# Nothing is rescaled here, so outside this range underflow may have mattered and the planned path must answer.
SAFE_RANGE = (1e-200, 1e200)


class Circuit(NamedTuple):
    """In order, cells hold the constants, each state's weight, each state's derivative, the value, and the rest."""

    tape: Array  # rows of (target, x, y): cell[target] += cell[x] * cell[y]
    constants: Array
    size: int
    state_start: Array  # of the variables


def build_circuit(tables: Tables, wanted: Array, n_states: int, longest: int) -> Circuit | None:
    """The circuit for the wanted nodes, which own the first `n_states` states, unless its tape would be too long."""
    if 24 * len(wanted) > longest:  # what a node of two states takes, forward and back
        return None
    reduced = reduce(tables, np.ones(n_states), wanted)
    everything = np.ones(len(reduced.nodes), bool)  # so that lone nodes get a step too
    if (order := find_order(reduced, everything)).cost > longest:
        return None
    run = prepare(reduced, order, everything, 2**30)
    forward(run, reduced.cells, True)
    live, own = live_states(reduced, tables), np.arange(reduced.sizes.sum())
    one, weight = len(reduced.cells), run.plan.cells  # the plan's cells keep their numbers, and new ones follow
    weighted, spare = weight + n_states, weight + n_states + len(own)
    renamed = np.concatenate([np.where(live < n_states, weighted + own, own), np.arange(len(own), run.plan.cells)])
    pieces = [np.column_stack([weighted + own, own, weight + live])[live < n_states]]
    pieces += [renamed[spell_out(run, step)] for step in run.plan.steps]

    # The value is the product of the independent parts, and of the weights of variables that have one possible state.
    settled = np.setdiff1d(np.flatnonzero(tables.state_start[:-1] < n_states), reduced.nodes)
    results = run.plan.tensors[run.plan.steps["result"]]
    factors = np.concatenate(
        [
            results["start"][results["consumer"] < 0],
            weight + tables.state_start[settled] + reduced.live[tables.state_start[settled]],
        ]
    )
    products = spare + np.arange(len(factors) + 1)
    pieces.append(np.column_stack([products[1:], products[:-1], factors]))
    constants = {cell: value for cell, value in enumerate([*reduced.cells.tolist(), 1.0]) if value}
    constants[spare] = float(np.exp(reduced.log_constant))
    tape, size = differentiate(np.concatenate(pieces), list(constants), weight + np.arange(n_states), products[-1], one)
    starts = tables.state_start[tables.state_start <= n_states]
    return Circuit(tape, np.array(list(constants.values())), size, starts) if len(tape) <= longest else None


def spell_out(run: Run, step: Any) -> Array:
    """A step's (result, small, large) cells, wherever the product can be other than zero."""
    middle = step["loops"] + step["inner"]
    inner, outer = run.offsets[step["loops"] : middle], run.offsets[middle : middle + step["outer"]]
    starts = run.plan.tensors["start"][[step["small"], step["large"], step["result"]]]
    cells = (starts + outer[:, None, None] + inner[:, None] + np.arange(step["run"])[:, None] * [0, 1, 1]).reshape(
        -1, 3
    )
    return np.asarray(cells[(run.cells[cells[:, 0]] > 0) & (run.cells[cells[:, 1]] > 0)][:, [2, 0, 1]])


def differentiate(tape: Array, constants: list[int], weights: Array, value: int, one: int) -> tuple[Array, int]:
    """Append the backward pass, in which cell c's derivative is cell `slope + c`, and number the cells compactly."""
    slope, fixed = value + 1, np.array(constants)
    target, x, y = tape[::-1].T
    backward = np.column_stack([slope + x, slope + target, y, slope + y, slope + target, x]).reshape(-1, 3)
    tape = np.concatenate([tape, [[slope + value, one, one]], backward[~np.isin(backward[:, 0] - slope, fixed)]])
    first = np.concatenate([fixed, weights, slope + weights, [value]])
    used = np.zeros(2 * slope, bool)
    used[tape], used[first] = True, False
    cells, numbers = np.concatenate([first, np.flatnonzero(used)]), np.empty(2 * slope, np.uint32)
    numbers[cells] = np.arange(len(cells))
    return numbers[tape], len(cells)


@intrinsic  # type: ignore[untyped-decorator]
def multiply_add(typing: Any, cells: Any, target: Any, x: Any, y: Any, lanes: Any) -> Any:
    """cells[target] += cells[x] * cells[y] in every lane, as one vector instruction. numba will not find it unaided."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(cells)(context, builder, arguments[0]).data
        rows = builder.bitcast(data, ir.VectorType(ir.DoubleType(), len(lanes)).as_pointer())
        places = [builder.gep(rows, [builder.zext(index, ir.IntType(64))]) for index in arguments[1:4]]
        total, left, right = (builder.load(place, align=8) for place in places)
        product = builder.fmul(left, right, flags=["contract"])
        builder.store(builder.fadd(total, product, flags=["contract"]), places[0], align=8)
        return context.get_dummy_value()

    return types.none(cells, target, x, y, lanes), generate


@kernel
def evaluate(circuit: Circuit, weights: Array, posteriors: Array, lanes: tuple[int, ...]) -> Array:
    """Fill `posteriors` from `weights`, a row per case, and return each log value: NaN where out of range."""
    width, (count, n_states), n_constants = len(lanes), weights.shape, len(circuit.constants)
    room, log_values = np.empty((circuit.size + 1) * width), np.empty(count)
    cells = room[(-room.ctypes.data % (8 * width)) // 8 :]  # no vector straddles two cache lines
    slopes, value = n_constants + n_states, n_constants + 2 * n_states
    for cell in range(u64(n_constants * width)):
        cells[cell] = circuit.constants[cell // u64(width)]
    for first in range(0, count, width):
        for lane in range(width):
            for state in range(n_states):
                cells[u64((n_constants + state) * width + lane)] = weights[min(first + lane, count - 1), state]
        for cell in range(u64(slopes * width), u64(circuit.size * width)):
            cells[cell] = 0.0
        for row in range(len(circuit.tape)):
            multiply_add(cells, circuit.tape[row, 0], circuit.tape[row, 1], circuit.tape[row, 2], lanes)
        for lane in range(min(width, count - first)):
            total, case = cells[value * width + lane], u64(first + lane)
            log_values[case] = np.log(total) if SAFE_RANGE[0] < total < SAFE_RANGE[1] else np.nan
            for variable in range(len(circuit.state_start) - 1):
                states, total = range(circuit.state_start[variable], circuit.state_start[variable + 1]), 0.0
                for state in states:
                    posteriors[case, state] = weights[case, state] * cells[u64((slopes + state) * width + lane)]
                for state in states:  # beside the stores, the order of adding would depend on where the arrays lie
                    total += posteriors[case, state]
                for state in states:  # by its own total, so that a certain state is exactly one
                    posteriors[case, state] /= total
    return log_values
