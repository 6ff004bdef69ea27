"""Networks to and from pgmpy, which is optional and takes seconds to import."""

from typing import Any

import numpy as np

from ontodbn.errors import OntodbnError, import_extra
from ontodbn.formats.chains import as_tables
from ontodbn.formats.document import Document
from ontodbn.formats.draft import Draft


def _part(module: str, name: str) -> Any:
    try:
        return getattr(import_extra(f"pgmpy.{module}", "pgmpy"), name)
    except AttributeError:
        raise OntodbnError("This needs pgmpy 1.1 or later; run `pip install 'ontodbn[pgmpy]'`.") from None


def to_pgmpy(document: Document) -> Any:
    network, make_table = _part("models", "DiscreteBayesianNetwork")(), _part("factors.discrete", "TabularCPD")
    variables = {node.variable.name: node.variable for node in as_tables(document.nodes)}
    network.add_nodes_from(variables)
    network.add_edges_from([(parent, name) for name, variable in variables.items() for parent in variable.parents])
    for name, variable in variables.items():
        table, size = variable.distribution.table(), len(variable.states)
        states = {each: list(variables[each].states) for each in (name, *variable.parents)}
        given = {"evidence": list(variable.parents), "evidence_card": table.shape[:-1]} if variable.parents else {}
        network.add_cpds(make_table(name, size, table.reshape(-1, size).T.copy(), state_names=states, **given))
    return network


def from_pgmpy(network: Any) -> Document:
    draft, tabular = Draft("the pgmpy model"), _part("factors.discrete", "TabularCPD")
    if not hasattr(network, "cpds"):
        raise draft.error(f"the {type(network).__name__}", "is no Bayesian network", "give a DiscreteBayesianNetwork")
    draft.refuse({str(cpd.variable): f"a {type(cpd).__name__}" for cpd in network.cpds if not isinstance(cpd, tabular)})
    cpds = {cpd.variable: cpd for cpd in network.cpds}
    for node in network.nodes:
        if node not in cpds or set(cpds[node].variables[1:]) != set(network.predecessors(node)):
            raise draft.error(str(node), "has no table over its parents", "add a TabularCPD that fits its edges")
        draft.declare(str(node), list(map(str, cpds[node].state_names[node])))
    for node in network.nodes:
        name, *parents = map(str, (cpd := cpds[node]).variables)
        table = np.moveaxis(np.asarray(cpd.values, float), 0, -1)
        for axis, parent in enumerate(cpd.variables[1:]):  # each table has its own order of its parents' states
            if set(states := cpd.state_names[parent]) != set(own := cpds[parent].state_names[parent]):
                raise draft.error(name, f"names other states of {parent} than {parent} does", "make them agree")
            table = table.take([states.index(state) for state in own], axis)
        draft.table(name, parents, table)
    return draft.finish(str(network.name or "pgmpy"))
