"""Gates for formats that have only tables."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from ontodbn.bayes import Gate, Table, Variable
from ontodbn.formats.document import Node

LARGEST_EXPANSION = 4096  # cells; a wider gate becomes a chain


def no_gate(gate: Gate) -> bool:
    return False


def is_split(variable: Variable, keep: Callable[[Gate], bool]) -> bool:
    gate = variable.distribution
    return isinstance(gate, Gate) and not keep(gate) and math.prod(gate.shape) > LARGEST_EXPANSION


def as_tables(nodes: Sequence[Node], keep: Callable[[Gate], bool] = no_gate) -> list[Node]:
    """The same distribution over the same variables, with tables in place of all gates but those to `keep`."""
    taken, result = {node.variable.name for node in nodes}, []
    keep, expanded = cache(keep), cache(lambda gate: Table(gate.table()))  # the assets of one type share their gates
    for node in nodes:
        variable, gate = node.variable, node.variable.distribution
        if not isinstance(gate, Gate) or keep(gate):
            result.append(node)
        elif not is_split(variable, keep):
            result.append(replace(node, variable=replace(variable, distribution=expanded(gate))))
        else:
            *summaries, last = _chain(variable, gate, taken)
            result += [*map(Node, summaries), replace(node, variable=last)]
    return result


def _chain(variable: Variable, gate: Gate, taken: set[str]) -> Iterator[Variable]:
    """A new variable for each summary inside the gate, and then the gate's own."""
    summary: tuple[str, ...] = ()
    for number, (parent, step) in enumerate(zip(variable.parents, gate.steps[:-1]), 1):
        name = f"{variable.name}_step{number}"
        while name in taken:
            name += "_"
        taken.add(name)
        yield Variable(name, tuple(f"s{state}" for state in range(step.shape[-1])), (*summary, parent), Table(step))
        summary = (name,)
    yield replace(variable, parents=(*summary, *variable.parents[-1:]), distribution=Table(gate.steps[-1]))
