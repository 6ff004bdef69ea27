"""The derivatives of a posterior by every cell of every table and by every weight, from one backward pass.

With P the posterior of some states of a node, dP = Σ (1[state] − P) dP(x, evidence) / P(evidence). The node is
eliminated last, so the bracket can seed the backward pass once the forward pass has given P.
"""

from typing import NamedTuple

import numpy as np

from ontodbn.bayes.contraction import Run, backward, forward
from ontodbn.bayes.engine import prepare
from ontodbn.bayes.ordering import find_order
from ontodbn.bayes.reduction import Domains, Reduced, list_rows, live_states, reduce
from ontodbn.bayes.tables import Tables
from ontodbn.jit import Array, kernel


class Gradient(NamedTuple):
    probability: float
    by_cells: Array  # zero for a cell that is zero
    by_log_weights: Array  # per state


@kernel
def by_logarithms(tables: Tables, reduced: Reduced, slopes: Array, by_weights: Array) -> Array:
    """The derivatives by the log of each cell, summed over the nodes that share it, given those by each weight's."""
    domains = Domains(reduced.live, np.ones(len(reduced.relevant), np.int32), np.empty(tables.most_rows, np.uint32))
    by_cells = np.zeros(len(tables.cells))
    for v in range(len(reduced.nodes)):
        domains.counts[reduced.nodes[v]] = reduced.sizes[v]
    cell = reduced.cell_start[len(reduced.nodes)]
    for node in range(len(reduced.relevant)):
        if not reduced.relevant[node]:
            continue
        rank, free, k = 0, tables.state_start[node], 0
        for member in tables.family[tables.family_start[node] : tables.family_start[node + 1]]:
            if domains.counts[member] > 1:
                rank, free = rank + 1, tables.state_start[member]
        for row in range(list_rows(tables, domains, node)):
            for slot in range(tables.state_start[node], tables.state_start[node] + domains.counts[node]):
                if rank > 1:
                    share, cell = reduced.cells[cell] * slopes[cell], cell + 1
                else:
                    share, k = by_weights[free + domains.live[free + k]], k + 1
                by_cells[domains.rows[row] + domains.live[slot]] += share
    return by_cells


def posterior_gradient(tables: Tables, weights: Array, node: int, states: Array, memory_limit: int) -> Gradient:
    """Of the posterior that `node` is in one of the marked `states`. The evidence must be possible."""
    tables = tables._replace(quiet=np.full_like(tables.quiet, -1))  # so that each step of a gate is a table of its own
    reduced = reduce(tables, weights, np.arange(len(tables.quiet)) == node)
    last, live = reduced.nodes == node, reduced.live[tables.state_start[node] :]
    if not last.any():
        return Gradient(float(states[live[0]]), np.zeros(len(tables.cells)), np.zeros(tables.state_start[-1]))
    order = find_order(reduced, np.zeros_like(last))
    order = order._replace(nodes=order.nodes[np.argsort(last[order.nodes], kind="stable")], width=order.width + 1)
    run = prepare(reduced, order, last, memory_limit)
    forward(run, reduced.cells, True)
    probability = _seeded_backward(run, reduced, tables.state_start, states[live[: reduced.sizes[last][0]]])
    by_weights, own = np.zeros(tables.state_start[-1]), reduced.sizes.sum()
    by_weights[live_states(reduced, tables)] = reduced.cells[:own] * run.cells[:own]
    by_cells = by_logarithms(tables, reduced, run.cells, by_weights)
    return Gradient(probability, np.divide(by_cells, tables.cells, out=by_cells, where=tables.cells > 0), by_weights)


def _seeded_backward(run: Run, reduced: Reduced, state_start: Array, states: Array) -> float:
    """Leave the posterior's derivatives in the factors' cells. The last step multiplies two tensors over the node."""
    tensors, step = run.plan.tensors, run.plan.steps[-1]
    small, large = (run.cells[each["start"] :][: each["size"]] for each in tensors[[step["small"], step["large"]]])
    joint = small * large
    seed = states - (probability := float(joint @ states / joint.sum()))
    # Independent parts have no bearing on it. Their derivatives start from one over their value.
    parts = tensors[:-1][tensors["consumer"][:-1] < 0]
    run.cells[parts["start"][parts["start"] > len(reduced.cells)]] = np.inf
    if alone := len(small) == 1:
        seed = seed / joint.sum()
    else:
        small *= seed
        large *= seed
    backward(run, reduced, state_start, np.empty(0), True)
    unlinked = tensors["consumer"][: len(reduced.nodes)] < 0
    run.cells[np.flatnonzero(np.repeat(unlinked, reduced.sizes))] = 0
    if alone:
        large[:] = seed
    return probability


def step_starts(tables: Tables, node: int, count: int) -> list[int]:
    """Where the cells of each of a variable's `count` steps start, first step first."""
    chain = [node]
    while len(chain) < count:
        chain.append(int(tables.family[tables.family_start[chain[-1]]]))
    return list(tables.cell_start[chain[::-1]].tolist())
