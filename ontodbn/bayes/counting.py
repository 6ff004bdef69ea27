"""Expected counts over many cases, which are the E step of EM.

A cell's expected count is its value times the derivative of ln P(evidence) by it. Small networks run one circuit over
eight cases at a time. Large ones, and cases that underflow there, get a plan for each case.
"""

import math
from typing import NamedTuple

import numpy as np

from ontodbn.bayes.circuit import EIGHT_LANES, SAFE_RANGE, differentiate, multiply_add, spell_out
from ontodbn.bayes.contraction import backward, forward
from ontodbn.bayes.engine import prepare
from ontodbn.bayes.gradients import by_logarithms
from ontodbn.bayes.network import Network
from ontodbn.bayes.ordering import find_order
from ontodbn.bayes.reduction import Reduced, reduce
from ontodbn.bayes.tables import Tables, starts
from ontodbn.jit import Array, i64, kernel, u64

LONGEST_TAPE = 500_000


class _Tape(NamedTuple):
    """In order, cells hold the weights, the constants, the open cells, their derivatives, the value, and the rest."""

    rows: Array
    turn: int  # the row that seeds the backward pass
    constants: Array
    opened: Array  # per open cell: its place in the network's tables
    size: int


class Counter:
    """`slots` gives each cell of the tables its place among the numbers to learn, or -1 if it stays as it is.

    Cells that share a slot share their number and their count. Evidence weighs the first `n_states` states.
    """

    def __init__(self, network: Network, slots: Array, n_states: int, longest: int = LONGEST_TAPE) -> None:
        self._network, self._slots = network, slots
        self._tape = _spell(network.tables, slots >= 0, int(n_states), longest)

    def cells(self, numbers: Array) -> Array:
        return np.where(self._slots >= 0, np.append(numbers, 0)[self._slots], self._network.tables.cells)

    def count(self, numbers: Array, weights: Array, shares: Array, apart: bool = False) -> tuple[Array, Array]:
        """Each case's ln P(evidence), and the counts: summed with these shares or, with `apart`, a row per case."""
        counts, logs = np.zeros((len(weights) if apart else 1, len(numbers))), np.full(len(weights), np.nan)
        if tape := self._tape:
            slots = self._slots[tape.opened]
            _count(tape, numbers[slots], slots, weights, shares, logs, counts, EIGHT_LANES)
        if left := np.flatnonzero(np.isnan(logs)).tolist():
            tables = self._network.tables
            tables = tables._replace(cells=self.cells(numbers), quiet=np.full_like(tables.quiet, -1))
            for case in left:
                logs[case], own = _planned(tables, weights[case], self._network.memory_limit)
                counts[case * apart] += shares[case] * np.bincount(self._slots + 1, own, len(numbers) + 1)[1:]
        return logs, counts if apart else counts[0]


def _planned(tables: Tables, given: Array, memory_limit: int) -> tuple[float, Array]:
    """Variables that no evidence depends on count nothing here, which leaves EM's fixed points as they are."""
    weights = np.concatenate([given, np.ones(tables.state_start[-1] - len(given))])
    reduced = reduce(tables, weights, np.zeros(len(tables.quiet), bool))
    if not math.isinf(reduced.log_constant):
        nothing = np.zeros(len(reduced.nodes), bool)
        run = prepare(reduced, find_order(reduced, nothing), nothing, memory_limit)
        if math.isfinite(log_value := reduced.log_constant + forward(run, reduced.cells, True)):
            backward(run, reduced, tables.state_start, posteriors := np.zeros(len(weights)), True)
            return log_value, by_logarithms(tables, reduced, run.cells, posteriors)
    return -math.inf, np.zeros(len(tables.cells))


def _spell(tables: Tables, is_open: Array, n_states: int, longest: int) -> _Tape | None:
    """The plan for the network with nothing folded, so that each of its factors' cells is one of the tables'."""
    count, sizes = len(tables.quiet), np.diff(tables.state_start).astype(int)
    if 24 * count > longest:
        return None
    lengths = np.multiply.reduceat(sizes[tables.family], tables.family_start[:-1])
    places = np.concatenate([start + np.arange(length) for start, length in zip(tables.cell_start.tolist(), lengths)])
    like, n_own = reduce(tables, np.ones(n_states), np.zeros(count, bool)), int(sizes.sum())
    whole: Reduced = like._replace(
        nodes=np.arange(count, dtype=like.nodes.dtype),
        sizes=sizes.astype(like.sizes.dtype),
        scope_start=np.concatenate([np.arange(count), count + tables.family_start]).astype(like.scope_start.dtype),
        scope=np.concatenate([np.arange(count), tables.family]).astype(like.scope.dtype),
        cell_start=starts(np.concatenate([sizes, lengths])).astype(like.cell_start.dtype),
        cells=np.concatenate([np.ones(n_own), tables.cells[places]]),
    )
    if (order := find_order(whole, nothing := np.zeros(count, bool))).cost > longest:
        return None
    run = prepare(whole, order, nothing, 2**30)
    forward(run, whole.cells, True)
    one, results = len(whole.cells), run.plan.tensors[run.plan.steps["result"]]
    parts = results["start"][results["consumer"] < 0]
    products = np.append(one, run.plan.cells + np.arange(len(parts)))
    rows = np.concatenate(
        [*(spell_out(run, step) for step in run.plan.steps), np.column_stack([products[1:], products[:-1], parts])]
    )
    opened = n_own + np.flatnonzero(is_open[places])
    fixed = np.setdiff1d(np.append(np.flatnonzero(whole.cells), one), opened)
    tape, size = differentiate(rows, fixed.tolist(), opened, products[-1], one)
    constants = np.append(whole.cells, 1.0)[fixed[n_states:]]
    return _Tape(tape, len(rows), constants, places[opened - n_own], size) if len(tape) <= longest else None


@kernel
def _count(
    tape: _Tape,
    numbers: Array,
    slots: Array,
    weights: Array,
    shares: Array,
    logs: Array,
    counts: Array,
    lanes: tuple[int, ...],
) -> None:
    """The backward pass starts from a case's share over its value, so derivatives add up in place from case to case."""
    width, (count, n_states), apart = len(lanes), weights.shape, len(counts) > 1
    room = np.zeros((tape.size + 1) * width)
    cells = room[(-room.ctypes.data % (8 * width)) // 8 :]
    opened = n_states + len(tape.constants)
    slopes, value = opened + len(numbers), opened + 2 * len(numbers)
    for cell in range(len(tape.constants) * width):
        cells[n_states * width + cell] = tape.constants[cell // width]
    for cell in range(len(numbers) * width):
        cells[opened * width + cell] = numbers[cell // width]
    end = len(tape.rows) * shares.any()  # without shares only the values are wanted
    for first in range(0, count, width):
        used = min(width, count - first)
        for lane in range(used):
            for state in range(n_states):
                cells[u64(state * width + lane)] = weights[u64(first + lane), state]
        for cell in range(u64((slopes if apart else value) * width), u64(tape.size * width)):
            cells[cell] = 0.0
        for row in range(tape.turn):
            multiply_add(cells, tape.rows[row, 0], tape.rows[row, 1], tape.rows[row, 2], lanes)
        for lane in range(used):
            total = cells[value * width + lane]
            if total > SAFE_RANGE[0]:
                logs[first + lane] = np.log(total)
                cells[i64(tape.rows[tape.turn, 0]) * width + lane] = shares[first + lane] / total
        for row in range(tape.turn + 1, end):
            multiply_add(cells, tape.rows[row, 0], tape.rows[row, 1], tape.rows[row, 2], lanes)
        if apart or first + width >= count:
            for lane in range(used if apart else width):
                for k in range(len(numbers)):
                    counts[(first + lane) * apart, slots[k]] += numbers[k] * cells[(slopes + k) * width + lane]
