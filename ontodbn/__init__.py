"""Fault diagnosis from OWL ontologies, with exact Bayesian inference and explained results."""

from ontodbn import importing, learn
from ontodbn.bayes import Network
from ontodbn.diagnosis import Assessment, Diagnosis, Method
from ontodbn.diagnosis.advice.troubleshooting import Prices
from ontodbn.errors import (
    ImpossibleFindingsError,
    KnowledgeBaseError,
    ModelError,
    OntodbnError,
    Problem,
    QueryError,
    ReadingsError,
    RemoteError,
    TableError,
    TooLargeError,
)
from ontodbn.kb import KnowledgeBase
from ontodbn.model import Model, check, from_pgmpy, load, to_pgmpy
from ontodbn.signals.exports import Export
from ontodbn.signals.recordings import Recording

__all__ = [
    "Assessment",
    "Diagnosis",
    "Export",
    "ImpossibleFindingsError",
    "KnowledgeBase",
    "KnowledgeBaseError",
    "Method",
    "Model",
    "ModelError",
    "Network",
    "OntodbnError",
    "Prices",
    "Problem",
    "QueryError",
    "ReadingsError",
    "Recording",
    "RemoteError",
    "TableError",
    "TooLargeError",
    "check",
    "from_pgmpy",
    "importing",
    "learn",
    "load",
    "to_pgmpy",
]
