"""Find the suspects, and split them into incidents."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ontodbn.bayes.parts import Part
from ontodbn.bayes.structure import reach
from ontodbn.diagnosis.findings import Observations
from ontodbn.diagnosis.hypotheses import Scope


def find_scope(seen: Observations, asset: str | None) -> Scope:
    """The abnormal findings, on one asset and its parts if it is named, and the faults at or upstream of them."""
    model, abnormal = seen.model, seen.abnormal
    if asset is not None:
        members = model.parts_of(asset)
        abnormal = [node for node in abnormal if model.elements[node].asset in members]
    return Scope(seen, abnormal, sorted(reach(model.network.parents, abnormal) & model.faults.keys()))


def find_foreground(scope: Scope, machines: Iterable[str]) -> list[int]:
    """The findings on these machines or on none, the model's own, and all that a reason or a weight could cite.

    A shared condition is among them in every state, or learning would see it in a case only when it is present.
    """
    model, network = scope.seen.model, scope.seen.model.network
    nodes = {node for machine in (*machines, "") for node in model.on_machine.get(machine, ())}
    nodes.update(map(network.index.__getitem__, model.standing))
    nodes |= reach(network.children, scope.suspects) | reach(network.parents, scope.abnormal)
    return sorted(filter(scope.seen.__contains__, nodes))


def split_scope(scope: Scope) -> list[Scope]:
    """The groups of findings that share no suspect with each other."""
    network = scope.seen.model.network
    upstream = reach(network.parents, scope.abnormal)
    # A shared condition joins nothing, so only what lies on a path from a suspect to a finding counts.
    children: dict[int, list[int]] = defaultdict(list)
    for node in upstream:
        for parent in network.parents[node]:
            children[parent].append(node)
    between = reach(children, scope.suspects)
    neighbours = {node: [*children[node], *between.intersection(network.parents[node])] for node in between}
    abnormal, suspects, groups, done = set(scope.abnormal), set(scope.suspects), [], set[int]()
    for node in scope.abnormal:
        if node not in done:
            group = reach(neighbours, [node]) if node in between else {node}
            groups.append(Scope(scope.seen, sorted(group & abnormal), sorted(group & suspects)))
            done |= group
    return groups


def parts_by_incident(
    scopes: Sequence[Scope], parts: Sequence[Part], rank: Callable[[list[int]], list[Part]]
) -> list[list[Part]]:
    """Each incident's own parts, given those of all suspects together.

    Incidents that share a part depend on each other, through a condition or a normal finding. Each is ranked again
    with the other summed out, and those that share nothing are ranked in one query.
    """
    incident = {node: number for number, scope in enumerate(scopes) for node in scope.suspects}
    grouped: list[list[Part]] = [[] for _ in scopes]
    waiting = [parts]
    while waiting:
        ranked, rivals = waiting.pop(), defaultdict[int, set[int]](set)
        for part in ranked:
            if len(sharing := {incident[node] for node in part.nodes}) > 1:
                for number in sharing:
                    rivals[number] |= sharing
        for part in ranked:
            if (number := incident[part.nodes[0]]) not in rivals:
                grouped[number].append(part)
        while rivals:
            batch: set[int] = set()
            for number in sorted(rivals):
                if batch.isdisjoint(rivals[number]):
                    batch.add(number)
                    del rivals[number]
            waiting.append(rank([node for number in batch for node in scopes[number].suspects]))
    return grouped
