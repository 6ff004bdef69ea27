"""Trace detectors: the model's process as one more input, beside the tags that count as their root."""

from collections.abc import Sequence

from ontodbn.compiler.features import Features
from ontodbn.ontology import Ontology, Resource
from ontodbn.signals.features import Feature
from ontodbn.signals.process.following import Disturbance
from ontodbn.signals.process.process import Process


def read_disturbance(features: Features, process: Process) -> Disturbance:
    tags = tuple(map(features.tagged, process.network.names))
    return Disturbance(name="process", label="the process", sources=tags, process=process)


def with_disturbance(
    ontology: Ontology, node: Resource, roots: Sequence[Feature], disturbance: Disturbance | None
) -> tuple[Feature, ...]:
    if disturbance is None:
        return tuple(roots)
    if strangers := [each for each in roots if each not in disturbance.sources]:
        message = f"reads {getattr(strangers[0], 'key', strangers[0].name)}, which is no tag of the process"
        raise ontology.error(node, message, "name a measured feature, and give it the odb:tag that heads its column")
    return (*roots, disturbance)
