"""The greedy cover, a quick stand-in for the search over hypotheses."""

import math
from dataclasses import replace

from ontodbn.bayes import Evidence, Network
from ontodbn.bayes.excerpts import Excerpt
from ontodbn.bayes.parts import Part
from ontodbn.bayes.structure import reach
from ontodbn.diagnosis.hypotheses import Scope


def greedy_cover(network: Network, scopes: list[Scope]) -> set[int]:
    """Take each incident's likeliest fault, forget the findings that it explains, and repeat until none is left."""
    chosen: set[int] = set()
    evidence = scopes[0].seen.evidence if scopes else None
    while evidence and (scopes := [scope for scope in scopes if scope.suspects]):
        posteriors, weights, left = network.posteriors(evidence), evidence.weights.copy(), []
        for scope in scopes:
            health = {
                node: posteriors[network.variables[node].name][network.variables[node].normal or ""]
                for node in scope.suspects
            }
            chosen.add(fault := min(health, key=health.__getitem__))
            explained = reach(network.children, [fault]).intersection(scope.abnormal)
            for node in explained:
                weights[network.space.span(node)] = 1
            abnormal = [node for node in scope.abnormal if node not in explained]
            left.append(
                replace(scope, abnormal=abnormal, suspects=sorted(reach(network.parents, abnormal) & health.keys()))
            )
        evidence, scopes = Evidence(weights), left
    return chosen


def as_part(network: Network, scope: Scope, suspects: list[int], faulty: set[int], log_evidence: float) -> Part:
    """One hypothesis with its true probability. Any other may be as likely as all the rest together."""
    whole = Excerpt.whole(network, evidence := scope.seen.evidence)

    def log_probability(present: set[int]) -> float:
        log_joint = network.log_weight(whole.weights * whole.exactly(suspects, present)) + evidence.log_scale
        return min(log_joint - log_evidence, 0.0)

    found = log_probability(faulty)
    rest = math.log(max(-math.expm1(found), 1e-300))
    return Part(suspects, [[int(node in faulty) for node in suspects]], [found], log_probability(set()), rest)
