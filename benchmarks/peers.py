"""The peers, given the same float64 tables as ontodbn. Nothing of ontodbn is imported, so their memory is their own."""

from collections.abc import Callable

import numpy as np
from harness import seconds

Tables = list[tuple[str, tuple[str, ...], tuple[str, ...], np.ndarray]]  # name, states, parents, probabilities
Timer = Callable[[dict[str, str]], float]
FORBIDDEN = 1e7


def pyagrum_network(tables: Tables) -> object:
    import pyagrum as gum

    gum.setNumberOfThreads(1)
    network = gum.BayesNet()
    for name, states, _, _ in tables:
        network.add(gum.LabelizedVariable(name, "", list(states)))
    for name, _, parents, table in tables:
        for parent in reversed(parents):
            network.addArc(parent, name)
        network.cpt(name).fillWith(table.ravel().tolist())
    return network


def pyagrum_timer(tables: Tables, engine_name: str) -> Timer:
    """Times all posteriors, with one engine reused."""
    import pyagrum as gum

    engine = getattr(gum, engine_name)(network := pyagrum_network(tables))

    def answer(evidence: dict[str, str]) -> object:
        engine.setEvidence(evidence)
        engine.makeInference()
        return [engine.posterior(node) for node in range(network.size())]

    return lambda evidence: seconds(answer, evidence)


def toulbar2_timer(tables: Tables) -> Timer:
    """Times the solve alone. Building the cost network, of negative logs to nine places, is not counted."""
    import pytoulbar2

    index = {table[0]: node for node, table in enumerate(tables)}

    def time_one(evidence: dict[str, str]) -> float:
        problem = pytoulbar2.CFN(FORBIDDEN, resolution=9)
        for node, (_, states, _, _) in enumerate(tables):
            problem.AddVariable(f"v{node}", range(len(states)))
        for name, states, parents, table in tables:
            costs = np.where(table > 0, -np.log(np.maximum(table, 1e-300)), FORBIDDEN)
            problem.AddFunction([index[each] for each in (*parents, name)], costs.ravel().tolist())
            if name in evidence:
                problem.AddFunction([index[name]], [0 if state == evidence[name] else FORBIDDEN for state in states])
        return seconds(lambda: problem.Solve(timeLimit=10))

    return time_one
