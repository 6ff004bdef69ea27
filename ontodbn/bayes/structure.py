"""The network as a graph: whether it is well formed, and what lies upstream or downstream of what."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain

from ontodbn.bayes.distributions import Variable
from ontodbn.errors import ModelError, Problem

Adjacency = Sequence[Sequence[int]]


def validate(variables: Sequence[Variable], index: Mapping[str, int]) -> list[list[int]]:
    """Each variable's parents by number, once it is sure that the kernels, which check nothing, can take them."""

    def refuse(name: str, message: str, remedy: str) -> ModelError:
        return ModelError(Problem("", name, message, remedy))

    if len(index) < len(variables):
        twice = Counter(variable.name for variable in variables).most_common(1)[0][0]
        raise refuse(twice, "is defined twice", "give each variable its own name")
    parents, sizes = [], [len(variable.states) for variable in variables]
    for variable in variables:
        nodes = [index.get(parent, -1) for parent in variable.parents]
        if -1 in nodes or len(set(nodes)) < len(nodes):
            raise refuse(variable.name, f"has the parents {', '.join(variable.parents)}", "name distinct variables")
        if len(set(variable.states)) < max(len(variable.states), 1) or variable.normal not in (None, *variable.states):
            raise refuse(variable.name, f"has the states {variable.states}", "list each once, the normal one included")
        shape = (*[sizes[node] for node in nodes], len(variable.states))
        if variable.distribution.shape != shape:
            raise refuse(variable.name, f"has a distribution of shape {variable.distribution.shape}", f"give {shape}")
        if not variable.distribution.is_proper:
            raise refuse(variable.name, "has a row that is not a distribution", "use numbers from 0 up that sum to 1")
        parents.append(nodes)
    if cycle := find_cycle(parents):
        path = " -> ".join(variables[node].name for node in cycle)
        raise refuse(variables[cycle[0]].name, f"causes itself: {path}", "remove one of these links")
    return parents


def find_cycle(parents: Adjacency) -> list[int]:
    """One cycle from cause to effect, ending where it starts, or an empty list."""
    causes = set(chain.from_iterable(parents))  # most variables cause nothing, and so lie on no cycle
    try:
        TopologicalSorter({node: each for node, each in enumerate(parents) if each and node in causes}).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def reach(neighbours: Adjacency | Mapping[int, Sequence[int]], starts: Iterable[int]) -> set[int]:
    """The starting nodes and all that can be reached from them: ancestors along parents, descendants along children."""
    reached = set(starts)
    frontier = list(reached)
    while frontier:
        for node in neighbours[frontier.pop()]:
            if node not in reached:
                reached.add(node)
                frontier.append(node)
    return reached


def d_separated(parents: Adjacency, children: Adjacency, first: set[int], second: set[int], given: set[int]) -> bool:
    """Whether every path between two sets of nodes is blocked by the given ones (Shachter's Bayes ball, 1998)."""
    frontier = [(node, True) for node in first - given]  # and whether the ball came from a child
    visited = set(frontier)
    while frontier:
        node, from_child = frontier.pop()
        if node in second and node not in given:
            return False
        upward = [(parent, True) for parent in parents[node]] if from_child != (node in given) else []
        downward = [(child, False) for child in children[node]] if node not in given else []
        frontier += (moves := set(upward + downward) - visited)
        visited |= moves
    return True
