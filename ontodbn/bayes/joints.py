"""The joint posteriors of several small sets of variables, from one pass.

Each set gets a factor of ones. That changes nothing, and the derivative by each of its cells is the cell's posterior.
"""

import math
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np

from ontodbn.bayes.contraction import backward, forward
from ontodbn.bayes.engine import prepare
from ontodbn.bayes.ordering import find_order
from ontodbn.bayes.reduction import reduce
from ontodbn.bayes.structure import Adjacency
from ontodbn.bayes.tables import Tables
from ontodbn.jit import Array

CHEAP = 2e6  # cells; when the sets together cost more than this and the query alone, they are taken in halves


def joint_posteriors(
    tables: Tables, weights: Array, sets: Sequence[Sequence[int]], memory_limit: int, base: float = 0
) -> list[Array]:
    """For each set, an array with an axis per variable. The evidence must be possible."""
    wanted = np.zeros(len(tables.restricted), bool)
    wanted[[node for nodes in sets for node in nodes]] = True
    reduced = reduce(tables, weights, wanted)
    free, counts, n_factors = (
        np.flatnonzero(wanted[reduced.nodes]),
        reduced.sizes.tolist(),
        len(reduced.scope_start) - 1,
    )
    place = dict(zip(reduced.nodes[free].tolist(), free.tolist()))
    scopes = [[place[node] for node in nodes if node in place] for nodes in sets]
    added = [scope for scope in scopes if len(scope) > 1]
    sizes = [math.prod(counts[v] for v in scope) for scope in added]
    probed = reduced._replace(
        scope_start=np.append(
            reduced.scope_start, reduced.scope_start[-1] + np.cumsum(list(map(len, added)), dtype=int)
        ),
        scope=np.concatenate([reduced.scope[: reduced.scope_start[-1]], np.fromiter(chain(*added), np.int32)]),
        cell_start=np.append(reduced.cell_start, reduced.cell_start[-1] + np.cumsum(sizes, dtype=int)),
        cells=np.concatenate([reduced.cells, np.ones(sum(sizes))]),
    )
    nothing = np.zeros(len(reduced.nodes), bool)
    if (order := find_order(probed, nothing, most_trials=4)).cost > CHEAP and len(sets) > 1:
        base = (
            base or find_order(alone := reduce(tables, weights, wanted & False), nothing[: len(alone.nodes)]).cost + 1
        )
        if order.cost > CHEAP + len(sets) * base / 2:
            halves = sets[: len(sets) // 2], sets[len(sets) // 2 :]
            return [joint for half in halves for joint in joint_posteriors(tables, weights, half, memory_limit, base)]
    run, marginals = prepare(probed, order, nothing, memory_limit), np.zeros(tables.state_start[-1])
    forward(run, probed.cells, True)
    backward(run, probed, tables.state_start, marginals, True)

    def live(node: int) -> Array:
        return reduced.live[tables.state_start[node] :][: counts[place[node]] if node in place else 1]

    joints, starts = [], iter(probed.cell_start[n_factors:].tolist())
    for nodes, scope in zip(sets, scopes):
        if len(scope) > 1:
            cells = run.cells[next(starts) :][: math.prod(counts[v] for v in scope)]
        else:
            cells = marginals[
                tables.state_start[node := next(filter(place.__contains__, nodes), nodes[0])] + live(node)
            ]
        shape = [tables.state_start.item(node + 1) - tables.state_start.item(node) for node in nodes]
        if len(cells) == math.prod(shape):
            joints.append(cells.reshape(shape) / cells.sum())
            continue
        joints.append(joint := np.zeros(shape))
        joint[np.ix_(*map(live, nodes))] = cells.reshape([len(live(node)) for node in nodes]) / cells.sum()
    return joints


def boundaries(
    tables: Tables, parents: Adjacency, weights: Array, sets: Sequence[Sequence[int]], among: Collection[int]
) -> list[list[int]]:
    """For each set, the members of `among` that it depends on directly. Given those, the others tell nothing of it."""
    wanted = np.zeros(len(tables.restricted), bool)
    wanted[list(among)] = True
    reduced = reduce(tables, weights, wanted)
    members = reduced.nodes[reduced.scope[: reduced.scope_start[-1]]]
    factors = np.repeat(np.arange(len(reduced.scope_start) - 1), np.diff(reduced.scope_start))
    by_node = np.argsort(members, kind="stable")
    first = np.searchsorted(members[by_node], np.arange(len(wanted) + 1))
    found: dict[int, set[int]] = {}

    def touched(start: int) -> set[int]:
        """Those reached from a node through the factors, which is the same for all nodes on the way."""
        if start not in found:
            reached, frontier = found.setdefault(start, set()), [start]
            while frontier:
                node = frontier.pop()
                for factor in factors[by_node[first[node] : first[node + 1]]].tolist():
                    for other in members[reduced.scope_start[factor] : reduced.scope_start[factor + 1]].tolist():
                        if other in among:
                            reached.add(other)
                        elif other not in found:
                            found[other] = reached
                            frontier.append(other)
        return found[start]

    def boundary(nodes: Sequence[int]) -> list[int]:
        reached, seen, frontier = set[int](), set(nodes), list(nodes)
        while frontier:
            if not reduced.relevant[node := frontier.pop()]:
                frontier += (new := set(parents[node]) - seen)
                seen |= new
            elif first[node] < first[node + 1]:
                reached |= {node} if node in among else touched(node)
        return sorted(reached)

    return list(map(boundary, sets))
