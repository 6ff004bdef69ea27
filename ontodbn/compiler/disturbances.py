"""What a trace detector reads: the tags that count as its root, and the process that they lie in."""

from functools import cached_property

from ontodbn.compiler.features import Features
from ontodbn.compiler.processes import read_processes
from ontodbn.ontology import Ontology, Resource, local_name
from ontodbn.signals.features import Feature
from ontodbn.signals.process.following import Disturbance
from ontodbn.signals.process.network import Network
from ontodbn.signals.process.process import Process
from ontodbn.wording import listing


class Disturbances:
    """One for each process of analog tags, so that it is followed once however many detectors ask."""

    def __init__(self, ontology: Ontology, features: Features) -> None:
        self._ontology, self._features = ontology, features

    @cached_property
    def _all(self) -> list[Disturbance | None]:
        return [
            self._read(node, network) if isinstance(network, Network) else None
            for node, network in read_processes(self._ontology).items()
        ]

    def _read(self, node: Resource, network: Network) -> Disturbance:
        tags = tuple(map(self._features.tagged, network.names))
        return Disturbance(name=local_name(node), label="the process", sources=tags, process=Process(network))

    def inputs(self, detector: Resource, roots: tuple[Feature, ...]) -> tuple[Feature, ...]:
        """Until a process is learned, the roots alone."""
        holding = [each for each in self._all if each and set(roots) <= set(each.sources)]
        if self._all and len(holding) != 1:
            named = listing([getattr(root, "key", root.name) for root in roots])
            message = f"reads {named}, which {'several processes have' if holding else 'no process of analog tags has'}"
            raise self._ontology.error(detector, message, "name measured features whose odb:tag is in one process")
        return (*roots, *holding)
